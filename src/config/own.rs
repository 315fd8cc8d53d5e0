//! A `.tagpin.yaml`, at the root of a repository or in one of its folders.

use std::sync::Arc;

use schemars::JsonSchema;
use serde::Deserialize;

use super::file_version::FileVersion;
use super::glob::GlobError;
use super::load::{self, Invalid};
use super::nested::{climbing_glob, globs_inside};
use super::policy::Policy;
use super::repository::Repository;
use super::{Glob, Globs, ImageFields, Mistake, Origin, Policies};

/// A `.tagpin.yaml`, which governs its own folder and all below it. Anyone who can commit can write it, so it names
/// no file, secret or address.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct OwnConfig {
    /// The version of this file's format.
    #[serde(rename = "version")]
    _version: FileVersion,
    /// The paths to work on, starting at this file's folder, such as `[apps]`. Default: all.
    pub include: Option<Globs<Glob>>,
    /// The paths that tagpin leaves alone, starting at this file's folder, such as `[examples]`.
    /// Default: none.
    pub exclude: Option<Globs<Glob>>,
    /// More fields of Kubernetes objects that hold images, such as those of a custom resource.
    /// Default: none.
    #[serde(default)]
    pub image_fields: Vec<ImageFields>,
    /// This file's policies. They apply after the operator's `defaults` and the files of the
    /// folders above. The operator's `policies` apply last, and so overrule them.
    #[serde(default)]
    #[schemars(with = "Vec<Policy>")]
    pub policies: Policies,
    // `None` if there is no file.
    #[serde(skip)]
    path: Option<Arc<str>>,
    /// The file's content, which gives a line to a mistake that only a certain forge makes one.
    #[serde(skip)]
    bytes: Arc<[u8]>,
}

impl OwnConfig {
    /// The file's name, and its path at the root of a repository.
    pub const PATH: &str = ".tagpin.yaml";

    /// The other name that the file may have.
    pub const SHORT_PATH: &str = ".tagpin.yml";

    /// Whether this is one of the two paths of the root's file.
    pub fn is_at(path: &str) -> bool {
        path == Self::PATH || path == Self::SHORT_PATH
    }

    /// Whether this is the path of a folder's file.
    pub fn is_nested_at(path: &str) -> bool {
        path.rsplit_once('/')
            .is_some_and(|(_, name)| Self::is_at(name))
    }

    /// Reads the content of the file at `path`. In the result, all paths start at the root.
    pub fn parse(path: &str, bytes: &[u8]) -> Result<Self, Invalid> {
        let Some((folder, _)) = path.rsplit_once('/') else {
            let mut config: Self = load::parse(path, bytes, None, Self::mistakes)?;
            let origin = Origin::Root { file: path.into() };
            config.policies = config.policies.with_origin(&origin).as_slice().into();
            config.path = Some(path.into());
            config.bytes = bytes.into();
            return Ok(config);
        };
        let mut config: Self = load::parse(path, bytes, None, Self::mistakes_in_folder)?;
        config.bytes = bytes.into();
        config
            .inside(folder, path)
            .map_err(|error| Invalid::whole_file(path, error.to_string()))
    }

    fn inside(self, folder: &str, path: &str) -> Result<Self, GlobError> {
        let mut policies = Vec::new();
        for policy in self.policies.iter() {
            policies.push(Arc::new(policy.inside(folder, path)?));
        }
        Ok(Self {
            include: globs_inside(folder, self.include.as_ref())?,
            exclude: globs_inside(folder, self.exclude.as_ref())?,
            policies: policies.as_slice().into(),
            path: Some(path.into()),
            ..self
        })
    }

    /// The path that it was read from.
    pub fn path(&self) -> &str {
        self.path.as_deref().unwrap_or(Self::PATH)
    }

    /// The same file, with no setting in it.
    pub fn emptied(&self) -> Self {
        Self {
            path: self.path.clone(),
            ..Self::default()
        }
    }

    /// These settings, but as strict for `check` as the `earlier` ones were. What describes the
    /// tree, such as `chart` and `resolveAs`, stays as it is now.
    pub fn with_exemptions_of(&self, earlier: &Self) -> Self {
        Self {
            include: earlier.include.clone(),
            exclude: earlier.exclude.clone(),
            image_fields: [&self.image_fields[..], &earlier.image_fields].concat(),
            policies: self.policies.with_exemptions_of(&earlier.policies),
            ..self.clone()
        }
    }

    /// Fails if the file has a key that the forge of `repository` cannot honour.
    pub fn check_forge_of(&self, repository: &Repository) -> Result<(), Invalid> {
        let mistakes = |config: &Self| {
            Mistake::in_each("policies", &config.policies, |policy| {
                policy.mistakes_on_forge_of(repository)
            })
        };
        if mistakes(self).is_empty() {
            return Ok(());
        }
        load::parse(self.path(), &self.bytes, None, mistakes).map(drop)
    }

    fn mistakes_in_folder(&self) -> Vec<Mistake> {
        let mut mistakes = self.mistakes();
        mistakes.extend(climbing_glob("include", self.include.as_ref()));
        mistakes.extend(climbing_glob("exclude", self.exclude.as_ref()));
        mistakes.extend(Mistake::in_each("policies", &self.policies, |policy| {
            policy.mistakes_in_folder()
        }));
        mistakes
    }

    fn mistakes(&self) -> Vec<Mistake> {
        let mut mistakes = Mistake::in_each("policies", &self.policies, |policy| {
            policy.mistakes_in_own_config()
        });
        mistakes.extend(ImageFields::mistakes_in(&self.image_fields));
        mistakes
    }
}
