//! One entry of `repositories`: a branch to keep current, and how to commit to it.

use std::num::NonZeroUsize;
use std::path::Path;

use schemars::JsonSchema;
use serde::Deserialize;

use super::abilities::GitLogin;
use super::commit::Commit;
use super::forge::{Forge, Kind};
use super::mistake::is_one_line_name;
use super::remote::{self, Auth, Branch, PushOption, Url};
use super::{Glob, Globs, Mistake, Schedule};

/// The default of `maxChanges` under `signWithApp`. A commit then takes two of the 500 writes that
/// GitHub allows in an hour, so this many can be made every five minutes. With no limit, a pass
/// that needs more would fail halfway each time.
const MOST_APP_COMMITS: usize = 20;

/// A branch of a git repository to keep current.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Repository {
    /// The repository's name, as reports, metrics and policies use it, such as `fleet`.
    pub name: String,
    /// The address that `git clone` takes: an https, ssh or scp-like URL, or a local path.
    pub url: Url,
    /// The branch to keep current, such as `main`. Default: the remote's default branch.
    pub branch: Option<Branch>,
    /// With `true`, tagpin may use plain HTTP to a host other than this machine. Default: `false`.
    #[serde(default)]
    pub insecure: bool,
    /// When tagpin looks for updates, as a duration such as `90s` or as a crontab. Default: every
    /// five minutes.
    #[serde(default)]
    pub schedule: Schedule,
    /// The paths that tagpin works on, such as `[clusters]`. Default: the whole repository.
    pub include: Option<Globs<Glob>>,
    /// The paths that tagpin leaves alone, such as `[vendor]`. Default: none.
    pub exclude: Option<Globs<Glob>>,
    /// The most images that one pass pushes; the rest are held for the next. Default: no limit, or 20 under `commit.signWithApp`.
    pub max_changes: Option<NonZeroUsize>,
    /// How to log in to the remote.
    #[serde(default)]
    pub auth: Auth,
    /// The forge on which tagpin opens pull requests, such as `{kind: github}`.
    /// `publish: pullRequest` and `review` need it. Default: none.
    pub forge: Option<Forge>,
    /// The author, message and signature of tagpin's commits.
    #[serde(default)]
    pub commit: Commit,
    /// Options to send with each push to a branch, as `git push --push-option` does, such as `[ci.skip]`. The server must accept push options. Default: none.
    #[serde(default)]
    pub push_options: Vec<PushOption>,
}

impl Repository {
    /// The most images that one pass pushes to the branch: `maxChanges`, or its default.
    pub fn most_pushed_changes(&self) -> Option<NonZeroUsize> {
        if self.max_changes.is_none() && self.commit.sign_with_app {
            return NonZeroUsize::new(MOST_APP_COMMITS);
        }
        self.max_changes
    }

    /// The forge that holds the repository, if the config or the URL tells it.
    pub fn forge_kind(&self) -> Option<Kind> {
        match &self.forge {
            Some(forge) => Some(forge.kind),
            None if self.auth.github_app.is_some() => Some(Kind::Github),
            None => self.url.known_forge(),
        }
    }

    /// How the git server takes a token over HTTP.
    pub fn git_login(&self) -> GitLogin {
        match self.forge_kind() {
            Some(kind) => kind.abilities().git_login,
            None => GitLogin::Password,
        }
    }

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
        let of_commit = self.commit.mistakes(&self.auth);
        mistakes.extend(Mistake::all_under("commit", of_commit));
        let check_option = |option: &PushOption| option.mistakes(&self.url, self.forge.is_some());
        mistakes.extend(Mistake::in_each(
            "pushOptions",
            &self.push_options,
            check_option,
        ));
        if !is_one_line_name(&self.name) {
            mistakes.push(Mistake::at(
                "name",
                "give the repository a name of one line, such as `fleet`",
            ));
        }
        mistakes
    }
}
