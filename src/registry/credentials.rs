//! Finding the login for a registry. It is looked up on each use, so rotating it needs no restart.

use std::sync::Arc;

use secrecy::{ExposeSecret, SecretString};

use super::docker_config::DockerConfig;
use super::error::{Error, Fault, said};
use crate::config::Secret;
use crate::config::registry::Registry;
use crate::http::Response;
use crate::image::Digest;

#[derive(Debug, Clone)]
pub enum Proof {
    Anonymous,
    Password {
        username: String,
        password: SecretString,
    },
    /// An OAuth refresh token, which the token service exchanges.
    IdentityToken(SecretString),
    /// A token that the registry takes as it is.
    RegistryToken(SecretString),
}

#[derive(Debug, Clone)]
pub struct Login {
    pub proof: Proof,
    /// Where it came from or, if there is none, where it was looked for.
    pub source: String,
}

/// The source of logins for one host.
pub enum Credentials {
    Configured { username: String, password: Secret },
    Docker { host: String, config: Arc<DockerConfig> },
}

impl Credentials {
    /// `host` is the one that is asked, so a mirror never gets the login of the registry that it stands for.
    pub fn new(host: &str, entry: Option<&Registry>, config: Arc<DockerConfig>) -> Self {
        match entry.and_then(|entry| entry.username.clone().zip(entry.password.clone())) {
            Some((username, password)) => Self::Configured { username, password },
            None => Self::Docker { host: host.into(), config },
        }
    }

    pub async fn login(&self, repository: &str) -> Result<Login, Error> {
        match self {
            Self::Configured { username, password: place } => {
                let unreadable =
                    |cause| Error::Config(format!("no password for the registry user {username}: {cause}"));
                let proof = Proof::Password { username: username.clone(), password: place.read().map_err(unreadable)? };
                Ok(Login { proof, source: place.to_string() })
            }
            Self::Docker { host, config } => Ok(config.login(host, repository)),
        }
    }
}

impl Login {
    pub fn is_anonymous(&self) -> bool {
        matches!(self.proof, Proof::Anonymous)
    }

    pub fn secret(&self) -> &str {
        match &self.proof {
            Proof::Anonymous => "",
            Proof::Password { password: secret, .. } | Proof::IdentityToken(secret) | Proof::RegistryToken(secret) => {
                secret.expose_secret()
            }
        }
    }

    /// Tells logins apart without holding on to their secrets.
    pub fn fingerprint(&self) -> Digest {
        let username = if let Proof::Password { username, .. } = &self.proof { username } else { "" };
        Digest::of(format!("{username}:{}", self.secret()).as_bytes())
    }

    /// The fault when `server` turns a request down. It `saw_login` if it was sent the login itself, not a token.
    pub fn denied(&self, server: &str, response: &Response, saw_login: bool) -> Fault {
        let (source, said) = (&self.source, said(response));
        let error = Error::Denied(if self.is_anonymous() {
            format!(
                "{server} answered {said}, and there is no login for it in {source}; check the image's name, \
                 then run `docker login` or set `username` and `password` under `registries`"
            )
        } else {
            format!(
                "{server} answered {said} to the login from {source}; \
                 check the image's name, and that the login is current and may pull it"
            )
        });
        let is_wrong = saw_login && !self.is_anonymous() && response.status == reqwest::StatusCode::UNAUTHORIZED;
        if is_wrong { Fault::WrongLogin(error) } else { Fault::Lasting(error) }
    }
}
