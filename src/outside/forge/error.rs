//! Why a forge did not do something, and whether trying again may help.

use std::time::Duration;

use crate::config::forge::Kind;
use crate::config::{Secret, SecretError};
use crate::failure::{Classified, ErrorKind};
use crate::outside::http;

/// Why a forge did not do something. The caller adds the repository's name.
#[derive(Debug, Clone, thiserror::Error)]
#[error("cannot {action} on {forge} at {host}: {cause}")]
pub struct Error {
    pub(super) action: &'static str,
    pub(super) forge: Kind,
    pub(super) host: String,
    #[source]
    pub(super) cause: Cause,
}

/// What went wrong, and what the user should check. A `message` is the forge's own explanation,
/// already made safe to show.
#[derive(Debug, Clone, thiserror::Error)]
pub(super) enum Cause {
    // No request could be sent.
    #[error("{0}")]
    UnreadableSecret(#[source] SecretError),
    #[error("the token has a line break or a control character in it; check `auth.token`")]
    UnusableToken,
    /// The parser's error is not kept, because it may quote the key.
    #[error(
        "{0} holds no RSA private key in PEM; give `privateKey` the whole file that GitHub made"
    )]
    UnusablePrivateKey(Secret),
    #[error("{0}; check `caFile`")]
    Tls(#[source] http::Error),

    // It is not known what became of the request.
    #[error("{0}; check the network and the server")]
    NoResponse(#[source] http::Error),
    #[error("{message}; check the network and the server")]
    ServerFailed { message: String },

    // The forge did not carry the request out.
    #[error(
        "its rate limit is reached; nothing more is asked for {}",
        humantime::format_duration(*.0)
    )]
    RateLimited(Duration),
    #[error(
        "it answered with a redirect ({message}); if the repository has moved, change `url`, or \
         else check `forge.api`"
    )]
    Redirected { message: String },
    #[error(
        "it did not accept the credential ({message}); check `auth`, and that the token or key \
         has not expired"
    )]
    BadCredential { message: String },
    #[error("a permission is missing ({message}); the credential needs {permission}")]
    Denied {
        message: String,
        permission: &'static str,
    },
    #[error(
        "it found nothing there ({message}); check `url` and `forge`, and that the credential \
         has {permission}"
    )]
    NotFound {
        message: String,
        permission: &'static str,
    },
    #[error("it refused ({message}); check the repository's settings there")]
    Refused { status: u16, message: String },
    #[error("somebody else changed the pull request meanwhile; the next pass looks again")]
    ChangedMeanwhile,

    // The forge answered, but tagpin cannot go on.
    #[error("its answer is not what this API gives ({0}); check `forge.kind` and `forge.api`")]
    Malformed(#[source] MalformedBody),
    #[error("the list is longer than the limit of {limit} pages; use `publish: push` here")]
    TooManyPages { limit: usize },
    #[error("the repository is archived; unarchive it, or remove it from the config")]
    Archived,
    #[error("they are turned off; turn them on in the repository's settings")]
    PullsTurnedOff,
    #[error("the repository is still empty; push its first commit")]
    EmptyRepository,
    #[error("it is still set to merge; cancel that by hand")]
    StillArmed,
    #[error("it has no labels; remove `labels`")]
    NoLabels,
    #[error("{label:?} has a comma, which no label there can; change `labels`")]
    CommaInLabel { label: String },
    #[error("it dropped {label:?}; check that no other in `labels` excludes it")]
    LabelDropped { label: String },
}

/// What is wrong with the body of a response. serde's error is never kept, because it quotes the
/// body, which may hold a token.
#[derive(Debug, Clone, thiserror::Error)]
pub(super) enum MalformedBody {
    #[error("{0}")]
    TooLarge(#[source] http::Error),
    #[error("it is not JSON")]
    NotJson,
    #[error("a field is missing or wrong at {path}")]
    WrongField { path: String },
    #[error("it names no viewer")]
    NoViewer,
}

impl From<http::Error> for Cause {
    fn from(error: http::Error) -> Self {
        match error {
            http::Error::Timeout(_) | http::Error::Connection(_) | http::Error::Spool(_) => {
                Self::NoResponse(error)
            }
            http::Error::TooLarge(_) => Self::Malformed(MalformedBody::TooLarge(error)),
            // `Local` does not occur, because a forge may be at any address.
            http::Error::Setup(_) | http::Error::Certificate(_) | http::Error::Local { .. } => {
                Self::Tls(error)
            }
        }
    }
}

impl Cause {
    /// True if the forge never said whether it carried the request out. A write may have been done.
    pub fn is_unanswered(&self) -> bool {
        matches!(self, Self::NoResponse(_) | Self::ServerFailed { .. })
    }
}

impl Classified for Cause {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::NoResponse(_) | Self::ServerFailed { .. } | Self::RateLimited(_) => {
                ErrorKind::Passing
            }
            Self::NotFound { .. } => ErrorKind::Absent,
            // A proxy serves a page of its own while the forge restarts.
            Self::Malformed(MalformedBody::NotJson) => ErrorKind::Passing,
            // Gitea calls a repository empty for some seconds after its first push.
            Self::EmptyRepository | Self::StillArmed => ErrorKind::Passing,
            Self::ChangedMeanwhile => ErrorKind::Passing,
            Self::UnreadableSecret(error) => error.kind(),
            Self::UnusableToken
            | Self::UnusablePrivateKey(_)
            | Self::Tls(_)
            | Self::Redirected { .. }
            | Self::BadCredential { .. }
            | Self::Denied { .. }
            | Self::Refused { .. }
            | Self::Malformed(_)
            | Self::TooManyPages { .. }
            | Self::Archived
            | Self::PullsTurnedOff
            | Self::NoLabels
            | Self::CommaInLabel { .. }
            | Self::LabelDropped { .. } => ErrorKind::Lasting,
        }
    }
}

impl Classified for Error {
    fn kind(&self) -> ErrorKind {
        self.cause.kind()
    }
}

impl Error {
    /// Whether the forge rejected the credential itself. Trying it again may lock the account.
    pub fn is_wrong_login(&self) -> bool {
        self.has_status(401)
    }

    /// See [`Cause::is_unanswered`].
    pub(super) fn is_unanswered(&self) -> bool {
        self.cause.is_unanswered()
    }

    /// The forge's message, if it understood the request and said no.
    pub(super) fn refusal(&self) -> Option<&str> {
        match &self.cause {
            Cause::Refused { message, .. } | Cause::NotFound { message, .. } => Some(message),
            _ => None,
        }
    }

    /// Whether the forge rejected the request with this 4xx status. A rate limit never counts.
    pub(super) fn has_status(&self, wanted: u16) -> bool {
        match self.cause {
            Cause::BadCredential { .. } => wanted == 401,
            Cause::Denied { .. } => wanted == 403,
            Cause::NotFound { .. } => wanted == 404,
            Cause::Refused { status, .. } => wanted == status,
            _ => false,
        }
    }
}

#[cfg(test)]
mod tests {
    use std::error::Error as _;

    use super::*;

    #[test]
    fn a_failed_request_keeps_the_kind_and_the_source_that_http_gave() {
        for http_error in [
            http::Error::Timeout(Duration::from_secs(30)),
            http::Error::Connection("reset".into()),
            http::Error::Certificate("expired".into()),
            http::Error::Setup("no CA".into()),
            http::Error::TooLarge(1),
        ] {
            let error = Error {
                action: "try",
                forge: Kind::Gitea,
                host: "forge.example".into(),
                cause: http_error.clone().into(),
            };
            assert_eq!(error.kind(), http_error.kind(), "{error}");
            let mut sources = std::iter::successors(error.source(), |&error| error.source());
            let kept = sources.find_map(|source| source.downcast_ref::<http::Error>());
            assert_eq!(kept, Some(&http_error));
        }
    }
}
