//! Gets the user name and token that git requests over HTTP carry.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::RequestBuilder;
use secrecy::{ExposeSecret, SecretString};
use tokio::runtime::Handle;
use url::Url;

use crate::outside::git::Error;
use crate::outside::git::error::printable;
use crate::outside::git::settings::RemoteSettings;
use crate::outside::git::transport::deadline::Deadline;

/// The user name to send with a token if the config gives none.
const DEFAULT_USER: &str = "x-access-token";

/// Where a token came from, which decides what a user is advised when it is rejected.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TokenSource {
    /// `auth.token`.
    Config,
    GitHubApp,
}

/// A login for HTTP basic authentication. Each session reads its own, so that a token can be
/// rotated.
pub struct Login {
    user: String,
    token: SecretString,
    pub source: TokenSource,
}

impl Login {
    /// `None` if the config gives no token. This blocks while a GitHub App asks for one.
    pub fn read(
        settings: &RemoteSettings,
        url: &Url,
        runtime: &Handle,
        deadline: &Deadline,
    ) -> Result<Option<Self>, Error> {
        if let Some(app) = &settings.app {
            let Some(token) = runtime.block_on(deadline.limit(app.token())) else {
                return Err(deadline.timeout_error(url));
            };
            return Ok(Some(Self::new(settings, token?, TokenSource::GitHubApp)));
        }
        let Some(secret) = &settings.auth.token else {
            return Ok(None);
        };
        let token = secret.read()?;
        Ok(Some(Self::new(settings, token, TokenSource::Config)))
    }

    fn new(settings: &RemoteSettings, token: SecretString, source: TokenSource) -> Self {
        let configured_user = settings.auth.username.as_deref().or(settings.url.user());
        Self {
            user: configured_user.unwrap_or(DEFAULT_USER).into(),
            token,
            source,
        }
    }

    pub fn add_to(&self, request: RequestBuilder) -> RequestBuilder {
        request.basic_auth(&self.user, Some(self.token.expose_secret()))
    }

    /// A server's words without the token, whether plain or as the `Authorization` header has it.
    pub fn redact(&self, words: &str) -> String {
        let token = self.token.expose_secret();
        let header_value = BASE64_STANDARD.encode(format!("{}:{token}", self.user));
        printable(words, &[&header_value, token])
    }
}
