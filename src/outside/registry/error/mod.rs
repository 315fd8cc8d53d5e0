//! Why a registry lookup failed, and whether trying again may help.
//!
//! [`Error`] is what callers get. `denial` and `content` hold the details of two of its variants.
//! Inside this module, `attempt` adds to an error how the request should be retried.

mod attempt;
mod content;
mod denial;
mod json;
#[cfg(test)]
mod tests;

use std::sync::Arc;
use std::time::Duration;

pub use self::attempt::AttemptError;
pub use self::content::BadContent;
pub use self::denial::Denial;
pub use self::json::InvalidJson;
use super::cloud::CloudLoginError;
use super::login::HelperError;
use super::response::{PullLimit, ResponseSummary};
use super::signatures::RootError;
use super::tags::PagingError;
use super::transport::{Referral, UnsafeUrl};
use crate::config::SecretError;
use crate::config::signature::SignerError;
use crate::failure::{Classified, ErrorKind};
use crate::outside::http::{self, Response};

/// Why a lookup has no answer. Each message names the host, the cause and the next step.
///
/// A `host` is the registry's host. A `server` is that too, or words such as "ghcr.io's token
/// service `https://ghcr.io`". The large variants are boxed, because thousands of queued lookups
/// each have room for an error.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// No URL can be made from the image's host.
    #[error("{host} is not a host that can be reached; correct the image")]
    InvalidHost { host: String },

    /// The `password` of a `registries` entry cannot be read.
    #[error("no password for the registry user {username}: {cause}")]
    ReadPassword {
        username: String,
        #[source]
        cause: Arc<SecretError>,
    },

    /// A key under `signedBy` cannot be read.
    #[error(transparent)]
    ReadSigningKey(Arc<SignerError>),

    #[error(transparent)]
    TrustedRoot(Arc<RootError>),

    #[error(transparent)]
    CredentialHelper(Box<HelperError>),

    #[error(transparent)]
    CloudLogin(Box<CloudLoginError>),

    /// The request brought no response.
    #[error("{server}: {cause}; {}", next_step_after(cause))]
    Request {
        server: String,
        #[source]
        cause: http::Error,
    },

    /// A server named a token service or a redirect to which tagpin sends no request.
    #[error("{host}'s {referral} {url} is refused: {reason}")]
    RefusedUrl {
        host: String,
        referral: Referral,
        /// The URL, without the parts that may be secret.
        url: String,
        reason: UnsafeUrl,
    },

    /// The URL of a file on a web server is one to which tagpin sends no request.
    #[error("{url} is refused: {reason}")]
    RefusedFileUrl {
        /// The URL, without the parts that may be secret.
        url: String,
        reason: UnsafeUrl,
    },

    /// A web server answered with neither the file nor 404.
    #[error("{url} answered {response}; check the URL")]
    NotAFile {
        /// The URL, without the parts that may be secret.
        url: String,
        response: ResponseSummary,
    },

    #[error("{host} redirects without end; check its set-up")]
    EndlessRedirects { host: String },

    /// The login is a cloud's, and the registry named a token service outside that cloud.
    #[error(
        "{server} is not the cloud's own, so it does not get the login from `cloud`; \
         check `endpoint` and any proxy"
    )]
    ForeignTokenService { server: String },

    /// The token service's reply holds no token. The JSON error is not kept, since the reply is
    /// secret.
    #[error("{server} sent no token; check the registry's set-up")]
    NoToken { server: String },

    /// The login is missing, wrong or not enough.
    #[error(transparent)]
    Denied(Box<Denial>),

    #[error(
        "{server}: rate limit{} reached, {response}; \
         log in, ask less often, or use a mirror as `endpoint`",
        limit.map(|limit| format!(" of {limit}")).unwrap_or_default()
    )]
    RateLimited {
        server: String,
        /// The limit, if the server states it as Docker Hub does.
        limit: Option<PullLimit>,
        response: ResponseSummary,
    },

    /// tagpin did not download a manifest, because few of the registry's pulls are left.
    #[error(
        "{host} has only {remaining} left of its rate limit of {limit}, and tagpin leaves those \
         to your nodes; wait for a later pass, log in, or use a mirror as `endpoint`"
    )]
    PullsReserved {
        host: String,
        remaining: u64,
        limit: PullLimit,
    },

    /// The server says that it has failed or is overloaded.
    #[error("{server} answered {response}; check the registry's health")]
    Unavailable {
        server: String,
        response: ResponseSummary,
    },

    /// Requests to the host are suspended for a while, because of an earlier error.
    #[error("{cause} (not asked again for {})", humantime::format_duration(*remaining))]
    Suspended {
        #[source]
        cause: Arc<Error>,
        remaining: Duration,
    },

    /// No registry would answer the request with this response.
    #[error("{server} answered {response}; check the image's name, and that this is a registry")]
    UnexpectedResponse {
        server: String,
        response: ResponseSummary,
    },

    /// The registry let the login in, and did not make or remove a keep-tag.
    #[error(
        "{host} answered {response}; check that it takes pushes, and that no quota or rule \
         forbids tags such as `sha256-….keep-…`"
    )]
    WriteRefused {
        host: String,
        response: ResponseSummary,
    },

    /// A manifest or a blob cannot be used.
    #[error("{host} sent {cause}; push the image again, or check any proxy before the registry")]
    BadContent {
        host: String,
        #[source]
        cause: BadContent,
    },

    #[error(
        "{host} sent something that is not a list of tags; check any proxy before the registry"
    )]
    NotATagList {
        host: String,
        /// `None` if the body is a JSON object, but has neither `name` nor `tags`.
        #[source]
        cause: Option<InvalidJson>,
    },

    /// The `Link` header of a list leads away from the registry.
    #[error(
        "{host} names {} as a list's next page; check its external URL",
        url.as_deref().unwrap_or("something that is no URL")
    )]
    BadNextPage {
        host: String,
        /// The URL, without the parts that may be secret. `None` if the link is no URL.
        url: Option<String>,
    },

    /// The pages of a tag list do not come to an end.
    #[error("{host}'s list of {repository}'s tags {cause}")]
    TagPaging {
        host: String,
        repository: String,
        #[source]
        cause: PagingError,
    },
}

impl Error {
    pub(super) fn unexpected_response(server: &str, response: &Response) -> Self {
        Self::UnexpectedResponse {
            server: server.into(),
            response: ResponseSummary::of(response),
        }
    }

    /// True if the registry denied access or the cloud gave no login, so that the error does not
    /// show that the registry is down.
    pub fn is_about_access(&self) -> bool {
        match self {
            Self::Denied(_) | Self::CloudLogin(_) => true,
            Self::Suspended { cause, .. } => cause.is_about_access(),
            _ => false,
        }
    }

    /// True if the server answered that it has failed or is overloaded.
    pub(super) fn is_unavailable(&self) -> bool {
        match self {
            Self::Unavailable { .. } => true,
            Self::Suspended { cause, .. } => cause.is_unavailable(),
            _ => false,
        }
    }
}

impl Classified for Error {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::RateLimited { .. } | Self::PullsReserved { .. } | Self::Unavailable { .. } => {
                ErrorKind::Passing
            }

            Self::CredentialHelper(error) => error.kind(),
            Self::CloudLogin(error) => error.kind(),
            Self::ReadPassword { cause, .. } => cause.kind(),
            Self::Request { cause, .. } => cause.kind(),
            Self::Denied(denial) => denial.kind(),
            Self::Suspended { cause, .. } => cause.kind(),
            Self::UnexpectedResponse { response, .. }
            | Self::NotAFile { response, .. }
            | Self::WriteRefused { response, .. } => response.error_kind(),

            Self::InvalidHost { .. }
            | Self::ReadSigningKey(_)
            | Self::TrustedRoot(_)
            | Self::RefusedUrl { .. }
            | Self::RefusedFileUrl { .. }
            | Self::EndlessRedirects { .. }
            | Self::ForeignTokenService { .. }
            | Self::NoToken { .. }
            | Self::BadContent { .. }
            | Self::NotATagList { .. }
            | Self::BadNextPage { .. }
            | Self::TagPaging { .. } => ErrorKind::Lasting,
        }
    }
}

impl From<RootError> for Error {
    fn from(error: RootError) -> Self {
        Self::TrustedRoot(Arc::new(error))
    }
}

impl From<Denial> for Error {
    fn from(denial: Denial) -> Self {
        Self::Denied(Box::new(denial))
    }
}

/// True if the server could not be reached or did not answer in time.
pub fn is_outage(error: &http::Error) -> bool {
    matches!(error, http::Error::Timeout(_) | http::Error::Connection(_))
}

/// What the operator can do about a request that brought no response.
fn next_step_after(error: &http::Error) -> &'static str {
    match error {
        http::Error::Timeout(_) => "check that it is up, or raise `timeout` under `registries`",
        http::Error::Connection(_) => {
            "check the name, the network and any proxy \
             (plain HTTP needs `insecure: true` under `registries`)"
        }
        http::Error::Certificate(_) => "if its CA is a private one, name it in `caFile`",
        http::Error::Setup(_) => "check `caFile`, `clientCert` and the system's CA certificates",
        http::Error::Local { .. } => {
            "to allow it, add a `registries` entry with exactly that `host` and port"
        }
        http::Error::TooLarge(_) => "check what was pushed there",
        http::Error::Spool(_) => "check that the temporary folder (TMPDIR, or /tmp) has room",
    }
}
