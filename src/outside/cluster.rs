//! The one door to Kubernetes, for `drift` and leader election.

use std::time::Duration;

use kube::client::AuthError;
use kube::config::{KubeConfigOptions, KubeconfigError};
use kube::{Client, Config};

use super::http::quotable;

const CONNECT_DEADLINE: Duration = Duration::from_secs(10);
const CALL_DEADLINE: Duration = Duration::from_secs(30);
/// A credential plugin may be waiting for a person to log in.
const LOGIN_DEADLINE: Duration = Duration::from_secs(120);

/// What a call needs from RBAC.
#[derive(Debug, Clone, Copy)]
pub struct Access<'a> {
    pub verb: &'a str,
    /// As kubectl spells it: `pods`, `leases.coordination.k8s.io`.
    pub resource: &'a str,
    /// With none, the whole cluster.
    pub namespace: Option<&'a str>,
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error(
        "no cluster is configured; set KUBECONFIG, or run in a Pod that mounts its service account's token"
    )]
    Unconfigured,
    #[error(
        "cannot log in to the cluster: {0}; check that `kubectl version` works with the same KUBECONFIG"
    )]
    Login(String),
    #[error(
        "cannot {action}: {cause}; check the cluster's address, and that it can be reached with no proxy"
    )]
    Unreachable { action: String, cause: String },
    #[error("cannot {action}: the apiserver answered {code}: {message}; {advice}")]
    Refused {
        action: String,
        code: u16,
        message: String,
        advice: String,
    },
}

impl Error {
    /// The apiserver's HTTP status, if it answered.
    pub fn status(&self) -> Option<u16> {
        match self {
            Self::Refused { code, .. } => Some(*code),
            _ => None,
        }
    }
}

/// A client for the kubeconfig's current context or, with no kubeconfig, for the Pod's service account.
pub async fn client() -> Result<Client, Error> {
    client_for(None).await
}

/// As [`client`], but for the named context if there is one.
pub async fn client_for(context: Option<&str>) -> Result<Client, Error> {
    let mut config = config(context).await?;
    config.connect_timeout = Some(CONNECT_DEADLINE);
    // Callers have their own schedules, and a Lease's renewal must not wait out a backoff.
    config.default_retry = false;
    // HTTPS_PROXY is there for registries and forges.
    let from_environment =
        ["HTTPS_PROXY", "https_proxy"].map(|name| std::env::var(name).ok()?.parse().ok());
    if config
        .proxy_url
        .take()
        .is_some_and(|proxy| !from_environment.contains(&Some(proxy)))
    {
        return Err(Error::Login(
            "tagpin cannot use a kubeconfig's `proxy-url`, but can use `kubectl proxy`".into(),
        ));
    }
    match tokio::time::timeout(
        LOGIN_DEADLINE,
        tokio::task::spawn_blocking(|| Client::try_from(config)),
    )
    .await
    {
        Ok(Ok(client)) => client.map_err(|error| Error::Login(cause(&error))),
        _ => Err(Error::Login("the credential plugin gave no answer".into())),
    }
}

/// Makes one call with a deadline. A refusal names the permission that is missing.
pub async fn call<T>(
    access: Access<'_>,
    request: impl Future<Output = kube::Result<T>>,
) -> Result<T, Error> {
    match tokio::time::timeout(CALL_DEADLINE, request).await {
        Ok(result) => result.map_err(|error| access.explain(&error)),
        Err(_) => {
            let cause = format!("no answer in {} seconds", CALL_DEADLINE.as_secs());
            Err(Error::Unreachable {
                action: access.action(),
                cause,
            })
        }
    }
}

impl Access<'_> {
    fn action(&self) -> String {
        let scope = self
            .namespace
            .map_or("all namespaces".into(), |name| format!("namespace {name}"));
        format!("{} {} in {scope}", self.verb, self.resource)
    }

    fn explain(&self, error: &kube::Error) -> Error {
        let status = match error {
            kube::Error::Api(status) => status,
            kube::Error::Auth(_) => return Error::Login(cause(error)),
            _ => {
                return Error::Unreachable {
                    action: self.action(),
                    cause: cause(error),
                };
            }
        };
        let role = if self.namespace.is_some() {
            "Role"
        } else {
            "ClusterRole"
        };
        let advice = match status.code {
            401 => "renew the credentials".into(),
            403 => format!(
                "grant the RBAC verb `{}` on `{}` in a {role}",
                self.verb, self.resource
            ),
            404 => "check that the namespace exists".into(),
            _ => "try again".into(),
        };
        Error::Refused {
            action: self.action(),
            code: status.code,
            message: quotable(&status.message, &[]),
            advice,
        }
    }
}

/// A kubeconfig that is there but broken is an error, and never a reason to try another cluster.
async fn config(context: Option<&str>) -> Result<Config, Error> {
    let is_set = |name| std::env::var_os(name).is_some_and(|value| !value.is_empty());
    if context.is_some()
        || is_set("KUBECONFIG")
        || dirs::home_dir().is_some_and(|home| home.join(".kube/config").exists())
    {
        let options = KubeConfigOptions {
            context: context.map(String::from),
            ..KubeConfigOptions::default()
        };
        return Config::from_kubeconfig(&options)
            .await
            .map_err(|error| match error {
                // The parser quotes the lines around a mistake, and they may hold a token.
                KubeconfigError::Parse(_) => Error::Login("the kubeconfig is not valid".into()),
                error => Error::Login(quotable(&error.to_string(), &[])),
            });
    }
    Config::incluster().map_err(|_| Error::Unconfigured)
}

/// The innermost cause. What a credential plugin printed is left out, since it may be a token.
fn cause(error: &kube::Error) -> String {
    let mut inner: &(dyn std::error::Error + 'static) = error;
    loop {
        match (inner.downcast_ref(), inner.source()) {
            (
                Some(
                    AuthError::AuthExecRun { .. }
                    | AuthError::AuthExecParse(_)
                    | AuthError::AuthExec(_),
                ),
                _,
            ) => {
                return "the kubeconfig's credential plugin failed".into();
            }
            (None, Some(source)) => inner = source,
            _ => return quotable(&inner.to_string(), &[]),
        }
    }
}
