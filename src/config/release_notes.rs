//! The operator's `releaseNotes`: which release notes pull requests quote, and where they are read.

use schemars::JsonSchema;
use serde::Deserialize;

use super::forge::ApiUrl;
use super::{Glob, Globs};

/// Which release notes pull requests quote, and where they are read.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ReleaseNotes {
    /// With `false`, pull requests quote no release notes, and tagpin asks no server for them. Default: `true`.
    pub enabled: Option<bool>,
    /// The private projects on a repository's own forge whose notes may be read with its token, such as
    /// `[acme/cart, "shop/*"]`. Everybody who can read the pull request then sees those notes. By default these
    /// are the projects of a private repository's own owner, and none for any other repository.
    pub private_sources: Option<Globs<Glob>>,
    /// Where the releases of projects on github.com are read, such as `https://proxy.acme.example/github`.
    /// No token is sent there. Default: `https://api.github.com`.
    pub github_api: Option<ApiUrl>,
    /// Where the releases of projects on gitlab.com are read, such as `https://proxy.acme.example/gitlab`.
    /// No token is sent there. Default: `https://gitlab.com/api/v4`.
    pub gitlab_api: Option<ApiUrl>,
}
