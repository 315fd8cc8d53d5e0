//! Why a cloud gave no login for its registry.

use std::io;
use std::sync::Arc;

use crate::config::registry::Cloud;
use crate::failure::{Classified, ErrorKind};
use crate::outside::http;
use crate::outside::registry::response::ResponseSummary;

/// A failed login to a cloud's registry. Its message ends with that cloud's usual remedy.
#[derive(Debug, Clone, thiserror::Error)]
#[error("no login for {host}: {cause}; {}", next_step(*cloud))]
pub struct CloudLoginError {
    pub cloud: Cloud,
    pub host: String,
    #[source]
    pub cause: CloudStepError,
}

/// The step of a cloud login that failed.
#[derive(Debug, Clone, thiserror::Error)]
pub enum CloudStepError {
    #[error("{name} is not set")]
    VariableNotSet { name: &'static str },

    /// `setting` says where the URL came from. The URL is not kept, since it may hold a secret.
    #[error("{setting} does not make an HTTP URL")]
    NotHttpUrl { setting: &'static str },

    #[error("cannot read {path}: {cause}")]
    ReadFile {
        path: String,
        #[source]
        cause: Arc<io::Error>,
    },

    #[error(transparent)]
    BuildRequest(Arc<::http::Error>),

    /// The request brought no response.
    #[error("{server}: {cause}")]
    Request {
        server: String,
        #[source]
        cause: http::Error,
    },

    #[error("{server} answered {response}")]
    FailedResponse {
        server: String,
        response: ResponseSummary,
    },

    /// The JSON error is not kept, since the reply is secret.
    #[error("{server} sent no token")]
    NoTokenInReply { server: String },

    /// The `reqsign` library failed by itself. Its error may quote a secret, so only its message
    /// is kept, with the secrets removed.
    #[error("{message}")]
    Reqsign { message: String, is_retryable: bool },

    #[error("it is not an ECR host")]
    NotEcrHost,

    #[error("there are no AWS credentials in the environment")]
    NoAwsCredentials,

    /// The decoding error is not kept, since it may quote the token.
    #[error("ECR sent a malformed token")]
    MalformedEcrToken,

    /// Google's credentials file gives neither a token nor a service account's key.
    #[error("{path} leads to no token")]
    NoTokenInFile { path: String },
}

impl Classified for CloudLoginError {
    fn kind(&self) -> ErrorKind {
        match &self.cause {
            CloudStepError::Request { cause, .. } => cause.kind(),
            CloudStepError::FailedResponse { response, .. } => response.error_kind(),
            CloudStepError::Reqsign {
                is_retryable: true, ..
            } => ErrorKind::Passing,
            _ => ErrorKind::Lasting,
        }
    }
}

fn next_step(cloud: Cloud) -> &'static str {
    match cloud {
        Cloud::Aws => {
            "give the Pod a role that has `ecr:GetAuthorizationToken`, by Pod Identity or IRSA"
        }
        Cloud::Gcp => {
            "check the Pod's workload identity, or the file in GOOGLE_APPLICATION_CREDENTIALS"
        }
        Cloud::Azure => {
            "check the Pod's `azure.workload.identity/use` label, and its federated credential"
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::outside::registry::Error;
    use crate::outside::registry::fixtures::{connection_error, response, timeout_error};

    fn kind_of(cause: CloudStepError) -> ErrorKind {
        let error = Error::CloudLogin(Box::new(CloudLoginError {
            cloud: Cloud::Aws,
            host: "registry.example".into(),
            cause,
        }));
        error.kind()
    }

    fn answered(status: u16) -> CloudStepError {
        CloudStepError::FailedResponse {
            server: "https://sts.example".into(),
            response: ResponseSummary::of(&response(status, "")),
        }
    }

    #[tokio::test]
    async fn a_token_service_that_is_down_or_busy_is_passing() {
        for cause in [connection_error().await, timeout_error().await] {
            let server = "https://sts.example".into();
            let outage = CloudStepError::Request { server, cause };
            assert_eq!(kind_of(outage), ErrorKind::Passing);
        }
        for status in [429, 500, 503] {
            assert_eq!(kind_of(answered(status)), ErrorKind::Passing, "{status}");
        }
    }

    #[test]
    fn a_denied_or_missing_identity_is_lasting() {
        for status in [400, 401, 403] {
            assert_eq!(kind_of(answered(status)), ErrorKind::Lasting, "{status}");
        }
        let missing = CloudStepError::NoAwsCredentials;
        assert_eq!(kind_of(missing), ErrorKind::Lasting);
    }
}
