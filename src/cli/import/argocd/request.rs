//! What Image Updater was asked to do with one image, however that was written down.

use super::application::Application;

/// Image Updater's settings for one image of one Application. `annotations` and `updater` make
/// these, and `policy` translates each into a policy.
pub struct ImageRequest<'a> {
    /// The object that makes the request, as a note names it.
    pub origin: String,
    /// `None` if the Application is not in the checkout.
    pub application: Option<&'a Application<'a>>,
    /// The Application's name or, if it is not in the checkout, the pattern for its name.
    pub application_name: &'a str,
    pub alias: Option<&'a str>,
    /// `name[:constraint]`, where the constraint is a version range or a tag.
    pub image: &'a str,
    pub strategy: Strategy,
    pub allow_tags: Option<&'a str>,
    /// Globs of tags.
    pub ignore_tags: Vec<&'a str>,
    pub platforms: Vec<&'a str>,
    pub has_pull_secret: bool,
    pub verifies_signatures: bool,
    pub write_back: WriteBack<'a>,
}

/// How Image Updater chooses the image to deploy.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Strategy {
    Semver,
    Alphabetical,
    NewestBuild,
    /// It follows the digest of one tag.
    Digest,
    /// An ApplicationSet fills the strategy in.
    Template,
    /// Image Updater treats a name that it does not know as `semver`.
    Unknown,
}

impl Strategy {
    /// Like Image Updater, this ignores case and takes `semver` as the default.
    pub fn named(name: Option<&str>) -> Self {
        let Some(name) = name else {
            return Self::Semver;
        };
        match name.to_lowercase().as_str() {
            "semver" => Self::Semver,
            "alphabetical" | "name" => Self::Alphabetical,
            "newest-build" | "latest" => Self::NewestBuild,
            "digest" => Self::Digest,
            other if other.contains("{{") => Self::Template,
            _ => Self::Unknown,
        }
    }
}

/// Where Image Updater records an update.
pub struct WriteBack<'a> {
    /// It starts with `git` if updates are committed. Otherwise they change the live Application.
    pub method: Option<&'a str>,
    /// The file to edit, such as `helmvalues:values.yaml` or `kustomization:../base`.
    pub target: Option<&'a str>,
    /// `base`, or `base:other` to read one branch and push to another.
    pub branch: Option<&'a str>,
    /// The labels of its pull requests, or `None` if it opens none.
    pub pull_request_labels: Option<Vec<&'a str>>,
}

impl WriteBack<'_> {
    pub fn is_to_git(&self) -> bool {
        self.method.is_some_and(|method| method.starts_with("git"))
    }

    /// True if updates wait for a review, in a pull request or on another branch.
    pub fn needs_review(&self) -> bool {
        let branches = self.branch.and_then(|branch| branch.split_once(':'));
        let is_to_other_branch = branches.is_some_and(|(base, other)| base != other);
        is_to_other_branch || self.pull_request_labels.is_some()
    }

    /// The branch that is read, or `None` if that is left to the Application.
    pub fn base_branch(&self) -> Option<&str> {
        let base = self.branch?.split(':').next()?;
        if base.is_empty() { None } else { Some(base) }
    }
}
