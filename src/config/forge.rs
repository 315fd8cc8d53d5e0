//! Where a repository's pull requests are opened.

use std::num::NonZeroU64;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::Deserialize;

use super::Secret;

/// The server that keeps the repository's pull requests.
#[derive(Debug, Clone, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Forge {
    /// Which API it speaks.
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

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Kind {
    /// GitHub, or GitHub Enterprise Server.
    Github,
    /// GitLab.
    Gitlab,
    /// Gitea or Forgejo.
    #[serde(alias = "forgejo")]
    Gitea,
}

/// An HTTP URL with no login or query.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ApiUrl(url::Url);

parsed_from_text!(
    ApiUrl,
    "The root of a forge's API, such as `https://git.acme.example/api/v4`."
);

impl ApiUrl {
    pub fn url(&self) -> &url::Url {
        &self.0
    }
}

impl FromStr for ApiUrl {
    type Err = &'static str;

    // No message quotes the text, which may hold a secret.
    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url = url::Url::parse(text)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let url = url.ok_or("this is not the URL of an API; write it as `https://host/api/v4`")?;
        if text.contains(['@', '?', '#']) {
            return Err("this URL may hold no login or query; put the secret in `auth.token`");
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
    /// Default: the installation that covers the repository.
    pub installation_id: Option<NonZeroU64>,
}
