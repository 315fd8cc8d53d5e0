use std::time::Duration;

use crate::config::forge::Kind;
use crate::failure::{Classified, ErrorKind};

/// Why a forge did not do something. The caller adds the repository's name.
#[derive(Debug, Clone, thiserror::Error)]
#[error("cannot {action} on {kind} at {host}: {cause}")]
pub struct Error {
    pub(super) action: &'static str,
    pub(super) kind: Kind,
    pub(super) host: String,
    pub(super) cause: Cause,
}

#[derive(Debug, Clone, thiserror::Error)]
pub(super) enum Cause {
    /// A write may have been done all the same.
    #[error("{0}; check the network and the server")]
    Unanswered(String),
    #[error("its rate limit is reached; nothing more is asked for {}", humantime::format_duration(*.0))]
    RateLimited(Duration),
    #[error(
        "it did not accept the credential ({0}); check `auth`, and that the token or key has not expired"
    )]
    BadCredential(String),
    #[error("a permission is missing ({words}); the credential needs {permission}")]
    Denied {
        words: String,
        permission: &'static str,
    },
    #[error(
        "it found nothing there ({words}); check `url` and `forge`, and that the credential has {permission}"
    )]
    NotFound {
        words: String,
        permission: &'static str,
    },
    #[error("it refused ({words}); check the repository's settings there")]
    Refused { status: u16, words: String },
    #[error("its answer is not what this API gives ({0}); check `forge.kind` and `forge.api`")]
    Malformed(String),
    /// With its own advice.
    #[error("{0}")]
    Other(String),
}

impl Classified for Error {
    fn kind(&self) -> ErrorKind {
        match self.cause {
            Cause::Unanswered(_) | Cause::RateLimited(_) => ErrorKind::Passing,
            Cause::NotFound { .. } => ErrorKind::Absent,
            Cause::BadCredential(_)
            | Cause::Denied { .. }
            | Cause::Refused { .. }
            | Cause::Malformed(_)
            | Cause::Other(_) => ErrorKind::Lasting,
        }
    }
}

impl Error {
    pub(super) fn is_unanswered(&self) -> bool {
        matches!(self.cause, Cause::Unanswered(_))
    }

    /// The server's words, if it understood the request and said no.
    pub(super) fn refusal(&self) -> Option<&str> {
        match &self.cause {
            Cause::Refused { words, .. } | Cause::NotFound { words, .. } => Some(words),
            _ => None,
        }
    }

    pub(super) fn has_status(&self, wanted: u16) -> bool {
        match self.cause {
            Cause::BadCredential(_) => wanted == 401,
            Cause::Denied { .. } => wanted == 403,
            Cause::NotFound { .. } => wanted == 404,
            Cause::Refused { status, .. } => wanted == status,
            _ => false,
        }
    }
}
