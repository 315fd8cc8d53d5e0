//! Finding the login for a registry. It is looked up on each use, so rotating it needs no restart.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use secrecy::{ExposeSecret, SecretString};

use super::cloud::Identity;
use super::docker_config::{DockerConfig, Stored};
use super::error::{Error, Fault, said};
use super::renewal::Renewal;
use super::transport::Transport;
use super::{helper, locked};
use crate::config::Secret;
use crate::config::registry::{Cloud, Registry, canonical_host};
use crate::image::Digest;
use crate::outside::http::Response;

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
    /// The cloud that issued it, whose hosts alone may see it.
    pub cloud: Option<Cloud>,
}

/// The source of logins for one host.
pub enum Credentials {
    Configured {
        username: String,
        password: Secret,
    },
    Cloud(Identity, Box<Renewal>),
    Docker {
        host: String,
        config: Arc<DockerConfig>,
        deadline: Duration,
        helpers: Mutex<HashMap<String, Arc<Renewal>>>,
    },
}

impl Credentials {
    /// `host` is the one that is asked, so a mirror never gets the login of the registry that it stands for.
    pub fn new(
        host: &str,
        entry: Option<&Registry>,
        identity: Option<Identity>,
        config: Arc<DockerConfig>,
    ) -> Self {
        let deadline = entry
            .and_then(|entry| entry.timeout)
            .map_or(helper::DEFAULT_DEADLINE, |timeout| timeout.get());
        match (
            identity,
            entry.and_then(|entry| entry.username.clone().zip(entry.password.clone())),
        ) {
            (Some(identity), _) => Self::Cloud(identity, Box::default()),
            (_, Some((username, password))) => Self::Configured { username, password },
            _ => Self::Docker {
                host: canonical_host(host),
                config,
                deadline,
                helpers: Mutex::default(),
            },
        }
    }

    /// The present login. If that is the one that was just `refused`, its source is asked for a newer.
    pub async fn login(
        &self,
        registry: &Transport,
        repository: &str,
        refused: Option<&Login>,
    ) -> Result<Login, Fault> {
        match self {
            Self::Configured {
                username,
                password: place,
            } => {
                let unreadable = |cause| {
                    Error::Config(format!(
                        "no password for the registry user {username}: {cause}"
                    ))
                };
                Ok(Login::with_password(
                    username,
                    place.read().map_err(unreadable)?.expose_secret(),
                    place.to_string(),
                ))
            }
            Self::Cloud(identity, renewal) => {
                renewal.get(refused, || identity.fetch(registry)).await
            }
            Self::Docker {
                host,
                config,
                deadline,
                helpers,
            } => match config.look_up(host, repository) {
                Stored::Login(login) => Ok(login),
                Stored::Helper(name) => {
                    let renewal = Arc::clone(locked(helpers).entry(name.clone()).or_default());
                    renewal
                        .get(refused, || async {
                            Ok(helper::run(&name, host, *deadline).await?)
                        })
                        .await
                }
            },
        }
    }
}

impl Login {
    pub fn new(proof: Proof, source: String) -> Self {
        Self {
            proof,
            source,
            cloud: None,
        }
    }

    pub fn with_password(username: &str, password: &str, source: String) -> Self {
        Self::new(
            Proof::Password {
                username: username.into(),
                password: password.into(),
            },
            source,
        )
    }

    pub fn is_anonymous(&self) -> bool {
        matches!(self.proof, Proof::Anonymous)
    }

    pub fn secret(&self) -> &str {
        match &self.proof {
            Proof::Anonymous => "",
            Proof::Password {
                password: secret, ..
            }
            | Proof::IdentityToken(secret)
            | Proof::RegistryToken(secret) => secret.expose_secret(),
        }
    }

    /// Tells logins apart without holding on to their secrets.
    pub fn fingerprint(&self) -> Digest {
        let username = if let Proof::Password { username, .. } = &self.proof {
            username
        } else {
            ""
        };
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
        let is_wrong = saw_login
            && !self.is_anonymous()
            && response.status == reqwest::StatusCode::UNAUTHORIZED;
        if is_wrong {
            Fault::WrongLogin(error)
        } else {
            Fault::Lasting(error)
        }
    }
}
