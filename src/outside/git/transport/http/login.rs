//! Gets the user name and token that git requests over HTTP carry.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use reqwest::RequestBuilder;
use secrecy::{ExposeSecret, SecretString};
use tokio::runtime::Handle;
use url::Url;

use crate::config::abilities::GitLogin;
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

/// How the `Authorization` header carries a token.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Scheme {
    /// As a user's password, which is how git sends it.
    Basic,
    /// On its own. Bitbucket Data Center takes its project and repository tokens in no other way.
    Bearer,
}

impl Scheme {
    /// The scheme to try first. A server may lock an account after a few wrong logins.
    pub fn first_for(settings: &RemoteSettings) -> Self {
        if settings.git_login == GitLogin::Bearer && settings.http_user().is_none() {
            Self::Bearer
        } else {
            Self::Basic
        }
    }

    pub fn other(self) -> Self {
        match self {
            Self::Basic => Self::Bearer,
            Self::Bearer => Self::Basic,
        }
    }
}

/// A token, and the user that it belongs to. Each session reads its own, so that a token can be
/// rotated.
pub struct Login {
    /// `None` if the config names no user.
    user: Option<String>,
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
        Self {
            user: settings.http_user().map(String::from),
            token,
            source,
        }
    }

    /// A secret that comes with a user's name is that user's password, and a GitHub App's token is
    /// known to be one.
    pub fn may_be_bearer_token(&self) -> bool {
        self.user.is_none() && self.source == TokenSource::Config
    }

    pub fn add_to(&self, request: RequestBuilder, scheme: Scheme) -> RequestBuilder {
        let token = self.token.expose_secret();
        match scheme {
            Scheme::Basic => request.basic_auth(self.user(), Some(token)),
            Scheme::Bearer => request.bearer_auth(token),
        }
    }

    fn user(&self) -> &str {
        self.user.as_deref().unwrap_or(DEFAULT_USER)
    }

    /// A server's words without the token, whether plain or as the `Authorization` header has it.
    pub fn redact(&self, words: &str) -> String {
        let token = self.token.expose_secret();
        let header_value = BASE64_STANDARD.encode(format!("{}:{token}", self.user()));
        printable(words, &[&header_value, token])
    }
}
