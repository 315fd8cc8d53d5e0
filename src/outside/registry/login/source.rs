//! Chooses where a host's logins come from, and gets the current one.

use std::collections::HashMap;
use std::sync::{Arc, Mutex};
use std::time::Duration;

use secrecy::ExposeSecret;

use super::docker_config::{DockerConfig, DockerLogin};
use super::renewal::LoginCache;
use super::{Login, helper};
use crate::config::Secret;
use crate::config::registry::{Registry, canonical_host};
use crate::outside::registry::cloud::CloudIdentity;
use crate::outside::registry::error::{AttemptError, Error};
use crate::outside::registry::locked;
use crate::outside::registry::transport::Transport;

/// Where one host's logins come from. Its `Session` asks on each use, so a login can be rotated
/// without a restart.
pub enum LoginSource {
    /// The `username` and `password` of a `registries` entry.
    Configured { username: String, password: Secret },
    /// The `cloud` of a `registries` entry.
    Cloud {
        identity: CloudIdentity,
        cache: Box<LoginCache>,
    },
    /// Docker's `config.json`, for a host whose entry has no login or that has no entry.
    Docker(DockerSource),
}

/// What it takes to get one host's logins from Docker's config and its credential helpers.
pub struct DockerSource {
    host: String,
    config: Arc<DockerConfig>,
    helper_timeout: Duration,
    /// The login from each credential helper, by the helper's name.
    helper_logins: Mutex<HashMap<String, Arc<LoginCache>>>,
}

impl LoginSource {
    pub fn from_cloud(identity: CloudIdentity) -> Self {
        Self::Cloud {
            identity,
            cache: Box::default(),
        }
    }

    /// The entry's own login, or else Docker's. `api_host` is the host that gets the requests, so
    /// a mirror never gets the login of the registry that it stands for.
    pub fn from_config(
        api_host: &str,
        entry: Option<&Registry>,
        docker_config: Arc<DockerConfig>,
    ) -> Self {
        if let Some(entry) = entry
            && let Some(username) = &entry.username
            && let Some(password) = &entry.password
        {
            return Self::Configured {
                username: username.clone(),
                password: password.clone(),
            };
        }
        let helper_timeout = entry
            .and_then(|entry| entry.timeout)
            .map_or(helper::DEFAULT_TIMEOUT, |timeout| timeout.get());
        Self::Docker(DockerSource {
            host: canonical_host(api_host),
            config: docker_config,
            helper_timeout,
            helper_logins: Mutex::default(),
        })
    }

    /// The current login. If that is the one that the registry has just `rejected`, a cloud or a
    /// credential helper is asked for a newer one.
    pub async fn login(
        &self,
        transport: &Transport,
        repository: &str,
        rejected: Option<&Login>,
    ) -> Result<Login, AttemptError> {
        match self {
            Self::Configured { username, password } => Ok(read_configured(username, password)?),
            Self::Cloud { identity, cache } => {
                cache.get(rejected, || identity.log_in(transport)).await
            }
            Self::Docker(docker) => docker.login(repository, rejected).await,
        }
    }
}

fn read_configured(username: &str, password: &Secret) -> Result<Login, Error> {
    let secret = password.read().map_err(|cause| Error::ReadPassword {
        username: username.into(),
        cause: Arc::new(cause),
    })?;
    // A `Secret` displays the file or the variable that holds it, never its value.
    let origin = password.to_string();
    let login = Login::with_password(username, secret.expose_secret(), origin);
    Ok(login)
}

impl DockerSource {
    async fn login(
        &self,
        repository: &str,
        rejected: Option<&Login>,
    ) -> Result<Login, AttemptError> {
        let name = match self.config.look_up(&self.host, repository) {
            DockerLogin::InFile(login) => return Ok(login),
            DockerLogin::FromHelper { name } => name,
        };
        let cache = Arc::clone(locked(&self.helper_logins).entry(name.clone()).or_default());
        let run_helper = || async {
            let outcome = helper::get_login(&name, &self.host, self.helper_timeout).await;
            outcome.map_err(|error| AttemptError::Final(Error::CredentialHelper(error)))
        };
        cache.get(rejected, run_helper).await
    }
}
