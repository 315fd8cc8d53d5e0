//! One entry of `repositories`: a branch to keep current, and how to commit to it.

use std::num::NonZeroUsize;
use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

use super::commit_template::Template;
use super::forge::Forge;
use super::mistake::is_one_line_name;
use super::remote::{self, Auth, Author, Branch, Url};
use super::{Glob, Globs, Mistake, Schedule, Secret};

/// A branch of a git repository to keep current.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Repository {
    /// What reports, metrics and policies call it.
    pub name: String,
    /// An https, ssh or scp-like URL, or a local path.
    pub url: Url,
    /// Default: the remote's HEAD.
    pub branch: Option<Branch>,
    /// Allows plain HTTP to a host that is not loopback.
    #[serde(default)]
    pub insecure: bool,
    /// When to make a pass. Default: every five minutes.
    #[serde(default)]
    pub schedule: Schedule,
    /// The paths to work on. Default: all.
    pub include: Option<Globs<Glob>>,
    /// Paths to leave alone.
    pub exclude: Option<Globs<Glob>>,
    /// The most images that one pass pushes; the rest are held for the next. Default: no limit.
    pub max_changes: Option<NonZeroUsize>,
    /// How to log in to the remote.
    #[serde(default)]
    pub auth: Auth,
    /// Where pull requests are opened. `publish: pullRequest` needs it.
    pub forge: Option<Forge>,
    /// What tagpin's commits look like.
    #[serde(default)]
    pub commit: Commit,
}

// The value of a repository's `commit`.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Commit {
    /// The author and committer, as `Name <email>`.
    #[serde(default)]
    pub author: Author,
    /// Replaces the subject and body. The trailers are always added.
    pub message: Option<Template>,
    /// An OpenSSH private key with no passphrase. Every commit is signed with it.
    pub signing_key: Option<Secret>,
}

impl Repository {
    /// Makes a relative local `url` or `knownHosts` path start at the config file's folder. The
    /// loader does this for the other paths, which it knows by the names of their keys.
    pub(super) fn anchored(self, config_dir: &Path) -> Self {
        Self {
            url: self.url.anchored(config_dir),
            auth: self.auth.anchored(config_dir),
            ..self
        }
    }

    pub(super) fn mistakes(&self) -> Vec<Mistake> {
        let access = remote::Access {
            url: &self.url,
            auth: &self.auth,
            forge: self.forge.as_ref(),
            insecure: self.insecure,
        };
        let mut mistakes = access.mistakes();
        if !is_one_line_name(&self.name) {
            mistakes.push(Mistake::at(
                "name",
                "give the repository a name of one line, such as `fleet`",
            ));
        }
        mistakes
    }
}
