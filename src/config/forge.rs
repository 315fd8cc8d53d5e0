//! A repository's `forge` and `auth.githubApp`: where and as whom its pull requests are opened.

use std::fmt;
use std::num::NonZeroU64;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::Secret;
use super::http_url::{self, HttpUrlError};

/// The server that keeps the repository's pull requests.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Forge {
    /// Which forge it is, such as `gitlab`. It may be left out for Azure DevOps, github.com, gitlab.com,
    /// codeberg.org and bitbucket.org, where `url` tells it.
    #[schemars(with = "Option<Kind>")]
    pub kind: Kind,
    /// The root of the API, such as `https://git.acme.example/api/v4`. Default: its usual place on the host of `url`.
    pub api: Option<ApiUrl>,
}

impl Forge {
    /// What `auth.githubApp` implies where there is no `forge`.
    pub const GITHUB: Self = Self {
        kind: Kind::Github,
        api: None,
    };
}

// The value of `forge.kind`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Kind {
    /// GitHub, or GitHub Enterprise Server.
    Github,
    /// GitLab.
    Gitlab,
    /// Gitea or Forgejo.
    #[serde(alias = "forgejo")]
    Gitea,
    /// Bitbucket Cloud, at bitbucket.org.
    BitbucketCloud,
    /// Bitbucket Data Center, which was called Bitbucket Server.
    BitbucketDataCenter,
    /// Azure DevOps Services, or Azure DevOps Server 2022.1 and later.
    AzureDevOps,
}

impl fmt::Display for Kind {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.abilities().name)
    }
}

/// The root of a forge's API: an HTTP URL with no login or query.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ApiUrl(url::Url);

parsed_from_text!(
    ApiUrl,
    "The root of a forge's API, such as `https://git.acme.example/api/v4`."
);

/// Why text is not an [`ApiUrl`]. No variant holds the text, which may include a secret.
#[derive(Debug, thiserror::Error)]
pub enum ApiUrlError {
    #[error("this is not the URL of an API; write it as `https://host/api/v4`")]
    NotHttp(#[from] HttpUrlError),
    #[error("this URL may hold no login or query; put the secret in `auth.token`")]
    HasLoginOrQuery,
}

impl ApiUrl {
    pub fn url(&self) -> &url::Url {
        &self.0
    }
}

impl FromStr for ApiUrl {
    type Err = ApiUrlError;

    fn from_str(text: &str) -> Result<Self, ApiUrlError> {
        let url = http_url::parse(text)?;
        if text.contains(['@', '?', '#']) {
            return Err(ApiUrlError::HasLoginOrQuery);
        }
        Ok(Self(url))
    }
}

/// A GitHub App that is installed on the repository.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct GithubApp {
    /// The App ID, from the App's settings page.
    pub app_id: NonZeroU64,
    /// The App's private key, in PEM.
    pub private_key: Secret,
    /// The ID of the App's installation. Default: the installation that covers the repository.
    pub installation_id: Option<NonZeroU64>,
}
