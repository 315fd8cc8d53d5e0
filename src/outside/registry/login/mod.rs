//! Finds the login for a registry.
//!
//! This file says what a [`Login`] is, and `source` chooses where it comes from: the config, a
//! cloud, or Docker's `config.json` (`docker_config`), which may name a credential `helper` to run.
//! `renewal` caches the logins that are costly to get.

mod docker_config;
mod helper;
mod renewal;
mod source;

use reqwest::StatusCode;
use secrecy::{ExposeSecret, SecretString};

pub use self::docker_config::DockerConfig;
pub use self::helper::HelperError;
pub use self::renewal::TemporaryLogin;
pub use self::source::LoginSource;
use super::error::{AttemptError, Denial};
use super::response::ResponseSummary;
use crate::config::registry::Cloud;
use crate::image::Digest;
use crate::outside::http::Response;

/// The username by which Docker's tools mark a secret as an identity token.
pub const IDENTITY_TOKEN_USER: &str = "<token>";

/// What tagpin presents to prove who it is.
#[derive(Debug, Clone)]
pub enum Credential {
    Anonymous,
    Password {
        username: String,
        password: SecretString,
    },
    /// An OAuth refresh token, which the token service exchanges for a bearer token.
    IdentityToken(SecretString),
    /// A bearer token that the registry takes as it is.
    RegistryToken(SecretString),
}

/// A credential, and where it came from. A [`LoginSource`] gives one, and the registry's `Session`
/// answers challenges with it.
#[derive(Debug, Clone)]
pub struct Login {
    pub credential: Credential,
    /// For messages: where the login came from or, if it is anonymous, where one was looked for.
    pub origin: String,
    /// The cloud that issued the login, if one did. Only that cloud's hosts may see it.
    pub cloud: Option<Cloud>,
}

impl Login {
    pub fn new(credential: Credential, origin: String) -> Self {
        Self {
            credential,
            origin,
            cloud: None,
        }
    }

    pub fn with_password(username: &str, password: &str, origin: String) -> Self {
        let credential = Credential::Password {
            username: username.into(),
            password: password.into(),
        };
        Self::new(credential, origin)
    }

    pub fn is_anonymous(&self) -> bool {
        matches!(self.credential, Credential::Anonymous)
    }

    /// The password or the token. It is empty for the anonymous login.
    pub fn secret(&self) -> &str {
        match &self.credential {
            Credential::Anonymous => "",
            Credential::Password { password, .. } => password.expose_secret(),
            Credential::IdentityToken(token) | Credential::RegistryToken(token) => {
                token.expose_secret()
            }
        }
    }

    /// A hash that tells logins apart without holding on to their secrets.
    pub fn fingerprint(&self) -> Digest {
        let username = match &self.credential {
            Credential::Password { username, .. } => username,
            _ => "",
        };
        Digest::of(format!("{username}:{}", self.secret()).as_bytes())
    }

    /// Explains that `server` has denied a request which was made with this login.
    pub fn denial(&self, server: &str, response: &Response) -> Denial {
        let server = server.to_owned();
        let response = ResponseSummary::of(response);
        if self.is_anonymous() {
            Denial::NoLogin {
                server,
                response,
                searched: self.origin.clone(),
            }
        } else {
            Denial::LoginRejected {
                server,
                response,
                login_origin: self.origin.clone(),
            }
        }
    }

    /// As [`Self::denial`], for a server that was sent the login itself and not a token bought
    /// with it. Its 401 then means that the login is wrong, whatever the image.
    pub fn rejected_by(&self, server: &str, response: &Response) -> AttemptError {
        let error = self.denial(server, response).into();
        if response.status == StatusCode::UNAUTHORIZED && !self.is_anonymous() {
            AttemptError::WrongLogin(error)
        } else {
            AttemptError::Final(error)
        }
    }
}
