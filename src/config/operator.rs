//! The operator's config file: its top-level keys, and the rules that relate its sections.

use std::collections::HashSet;
use std::io;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::file_version::FileVersion;
use super::health::Cluster;
use super::load::{self, Invalid};
use super::policy::Policy;
use super::registry::Registry;
use super::release_notes::ReleaseNotes;
use super::repository::Repository;
use super::service::{LeaderElection, Receiver, Webhooks};
use super::signature::Sigstore;
use super::{ImageFields, Mistake, Origin, Policies};

/// tagpin's configuration.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Config {
    /// The version of this file's format.
    #[serde(rename = "version")]
    _version: FileVersion,
    /// The folder in which tagpin caches clones and manifests. It can be deleted at any time.
    /// Default: the user's cache directory.
    state_dir: Option<PathBuf>,
    /// A PEM file of more certificate authorities to trust, for git, forges and registries.
    /// Default: only the system's.
    pub ca_file: Option<PathBuf>,
    /// The address of the daemon's status port, such as `127.0.0.1:8080`. Without it, none is opened.
    pub listen: Option<SocketAddr>,
    /// A port for events from registries and forges. Without it, none is opened.
    #[serde(default, deserialize_with = "not_blank")]
    pub webhooks: Option<Webhooks>,
    /// The services that tagpin notifies of updates and failures. Default: none.
    #[serde(default)]
    pub notify: Vec<Receiver>,
    /// Elects one of several replicas through a Kubernetes Lease. Without it, `run` needs no cluster access.
    #[serde(default, deserialize_with = "not_blank")]
    pub leader_election: Option<LeaderElection>,
    /// The git repositories that `tagpin run` keeps current.
    #[serde(default)]
    pub repositories: Vec<Repository>,
    /// The logins and connection settings of registries. The first entry whose `host` matches an
    /// image applies.
    #[serde(default)]
    pub registries: Vec<Registry>,
    /// Your own Sigstore, for keyless signatures. Default: the public Sigstore, and GitHub's for
    /// private repositories.
    #[serde(default, deserialize_with = "not_blank")]
    pub sigstore: Option<Sigstore>,
    /// The clusters in which a policy's `health` looks for workloads. Default: none.
    #[serde(default)]
    pub clusters: Vec<Cluster>,
    /// Which release notes pull requests quote. By default those of public projects on the repository's own
    /// forge, github.com and gitlab.com; `{enabled: false}` switches them off.
    #[serde(default)]
    pub release_notes: ReleaseNotes,
    /// More fields of Kubernetes objects that hold images, such as those of a custom resource.
    /// Default: none.
    #[serde(default)]
    pub image_fields: Vec<ImageFields>,
    /// Policies that teams may change. They apply first, before any `.tagpin.yaml`. An example is
    /// `[{name: all, tags: {bump: minor}}]`.
    #[serde(default)]
    #[schemars(with = "Vec<Policy>")]
    defaults: Policies,
    /// The policies, which choose the images that tagpin updates, and how. Every policy that
    /// matches applies, in order, and a later one wins. These apply last, so no `.tagpin.yaml` can
    /// change a key that they set.
    // Once the file is read, this list starts with the `defaults`. Their origin tells them apart.
    #[serde(default)]
    #[schemars(with = "Vec<Policy>")]
    pub policies: Policies,
    /// The names that `run --repository` gave. If there are none, `run` serves every repository.
    #[serde(skip)]
    served_names: Vec<String>,
    #[serde(skip)]
    written: serde_yaml::Value,
}

/// Deserializes an optional section, but refuses its key with nothing under it. Such a key is a
/// slip, and must not read as "switched off".
pub(super) fn not_blank<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

#[derive(Debug, thiserror::Error)]
#[error("the config has no `repositories`; add one with a `name` and a `url`")]
pub struct NoRepositories;

#[derive(Debug, thiserror::Error)]
#[error("the config has no repository named {name:?}; give --repository one of: {}", known.join(", "))]
pub struct UnknownRepository {
    name: String,
    known: Vec<String>,
}

impl Config {
    /// Reads the file at `path`. Relative paths in it start at its folder.
    pub fn load(path: &Path) -> Result<Self, Invalid> {
        let name = path.display().to_string();
        let bytes = std::fs::read(path).map_err(|cause| unreadable(&name, &cause))?;
        let path = std::path::absolute(path).map_err(|cause| unreadable(&name, &cause))?;
        let folder = path.parent().unwrap_or(&path);
        Self::parse(&name, &bytes, folder)
    }

    /// Reads a file's content. Errors call the file `name`, and relative paths start at `folder`.
    pub fn parse(name: &str, bytes: &[u8], folder: &Path) -> Result<Self, Invalid> {
        let mut config = load::parse(name, bytes, Some(folder), Self::mistakes)?;
        config.repositories = config
            .repositories
            .into_iter()
            .map(|repository| repository.anchored(folder))
            .collect();
        let mut policies = std::mem::take(&mut config.defaults).with_origin(&Origin::Defaults);
        policies.extend(config.policies.with_origin(&Origin::Operator));
        config.policies = policies.as_slice().into();
        config.written = load::as_written(bytes);
        Ok(config)
    }

    /// This config, but as strict for `check` as the `earlier` one was.
    pub fn with_exemptions_of(&self, earlier: &Self) -> Self {
        let mut strict = self.clone();
        strict.policies = self.policies.with_exemptions_of(&earlier.policies);
        for entry in &mut strict.repositories {
            let mut earlier_entries = earlier.repositories.iter();
            let earlier_entry = earlier_entries.find(|other| other.name == entry.name);
            entry.include = earlier_entry.and_then(|other| other.include.clone());
            entry.exclude = earlier_entry.and_then(|other| other.exclude.clone());
        }
        strict
    }

    /// The file's YAML, by which a reload tells what has changed.
    pub fn written(&self) -> &serde_yaml::Value {
        &self.written
    }

    /// Only `run` needs a repository, so a config without one is valid.
    pub fn require_repositories(&self) -> Result<(), NoRepositories> {
        if self.repositories.is_empty() {
            return Err(NoRepositories);
        }
        Ok(())
    }

    /// The same config, in which `run` serves only the repositories with these names, if any.
    pub fn serving(mut self, names: &[String]) -> Result<Self, UnknownRepository> {
        let known = Vec::from_iter(self.repositories.iter().map(|one| one.name.clone()));
        if let Some(name) = names.iter().find(|name| !known.contains(name)) {
            let name = name.clone();
            return Err(UnknownRepository { name, known });
        }
        self.served_names = names.to_vec();
        Ok(self)
    }

    /// What [`Self::serving`] was given.
    pub fn served_names(&self) -> &[String] {
        &self.served_names
    }

    /// The repositories that `run` keeps current.
    pub fn served_repositories(&self) -> impl Iterator<Item = &Repository> {
        let names = &self.served_names;
        let all = self.repositories.iter();
        all.filter(|repository| names.is_empty() || names.contains(&repository.name))
    }

    /// The configured directory, or else one in the user's cache. `None` if there is neither.
    pub fn state_dir(&self) -> Option<PathBuf> {
        if let Some(configured) = &self.state_dir {
            return Some(configured.clone());
        }
        dirs::cache_dir().map(|cache| cache.join("tagpin"))
    }

    fn mistakes(&self) -> Vec<Mistake> {
        let mut mistakes = self.repository_mistakes();
        mistakes.extend(Mistake::in_each(
            "registries",
            &self.registries,
            Registry::mistakes,
        ));
        for (key, policies) in [("defaults", &self.defaults), ("policies", &self.policies)] {
            mistakes.extend(Mistake::in_each(key, policies, |policy| {
                self.policy_mistakes(policy)
            }));
        }
        mistakes.extend(Cluster::mistakes_in(&self.clusters));
        mistakes.extend(ImageFields::mistakes_in(&self.image_fields));
        mistakes.extend(self.receiver_mistakes());
        if let Some(election) = &self.leader_election {
            mistakes.extend(Mistake::all_under("leaderElection", election.mistakes()));
        }
        if let Some(status_address) = self.listen
            && let Some(webhooks) = &self.webhooks
            && are_same_port(status_address, webhooks.listen)
        {
            mistakes.push(Mistake::at(
                "webhooks.listen",
                "the status page has this port; give webhooks their own",
            ));
        }
        mistakes
    }

    fn policy_mistakes(&self, policy: &Policy) -> Vec<Mistake> {
        let mut mistakes = policy.mistakes();
        for repository in &self.repositories {
            mistakes.extend(policy.mistakes_on_forge_of(repository));
        }
        if let Some(health) = &policy.health {
            mistakes.extend(health.mistakes(&self.clusters));
        }
        mistakes.extend(super::review::missing_forge(policy, &self.repositories));
        if let Some(promote) = &policy.promote {
            let known = Vec::from_iter(self.repositories.iter().map(|one| one.name.as_str()));
            mistakes.extend(promote.unknown_repository(&known));
        }
        mistakes
    }

    fn repository_mistakes(&self) -> Vec<Mistake> {
        let mut seen_names = HashSet::new();
        Mistake::in_each("repositories", &self.repositories, |repository| {
            let mut mistakes = repository.mistakes();
            let is_new_name = seen_names.insert(repository.name.clone());
            if !is_new_name {
                mistakes.push(Mistake::at(
                    "name",
                    "another repository has this name; give each its own",
                ));
            }
            mistakes
        })
    }

    fn receiver_mistakes(&self) -> Vec<Mistake> {
        let repository_names: Vec<&str> = self
            .repositories
            .iter()
            .map(|repository| repository.name.as_str())
            .collect();
        let mut seen_names = HashSet::new();
        Mistake::in_each("notify", &self.notify, |receiver| {
            let mut mistakes = receiver.mistakes(&repository_names);
            let is_new_name = seen_names.insert(receiver.name().to_owned());
            if !is_new_name {
                mistakes.push(Mistake::at(
                    "name",
                    "another receiver has this name or kind; give each its own `name`",
                ));
            }
            mistakes
        })
    }
}

fn unreadable(file: &str, cause: &io::Error) -> Invalid {
    let message = format!("cannot read it: {cause}; `tagpin init` prints a starter");
    Invalid::whole_file(file, message)
}

/// Whether listening on one address would keep the daemon from listening on the other.
fn are_same_port(one: SocketAddr, other: SocketAddr) -> bool {
    // Port 0 asks the system for any free port.
    if one.port() != other.port() || one.port() == 0 {
        return false;
    }
    one.ip() == other.ip() || one.ip().is_unspecified() || other.ip().is_unspecified()
}
