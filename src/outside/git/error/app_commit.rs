//! Why tagpin does not push a commit that GitHub has made for it.

use crate::failure::{Classified, ErrorKind};
use crate::history::ObjectId;

/// What is wrong with GitHub's signed copy of a commit.
#[derive(Debug, Clone, thiserror::Error)]
pub enum AppCommitError {
    #[error(
        "GitHub did not verify the commit that it made ({reason}), so it was not pushed; on \
         Enterprise Server, turn on web commit signing, or else use `commit.signingKey`"
    )]
    Unverified { reason: String },
    #[error(
        "GitHub made a commit with another {part} than tagpin asked for, so it was not pushed; use \
         `commit.signingKey` in place of `signWithApp`"
    )]
    Differs { part: &'static str },
    #[error(
        "what GitHub says of the commit {id} does not fit that id, so it was not pushed; check \
         `forge.api`, or use `commit.signingKey` in place of `signWithApp`"
    )]
    WrongId { id: ObjectId },
}

impl Classified for AppCommitError {
    fn kind(&self) -> ErrorKind {
        match self {
            // These reasons tell of a fault in GitHub's own service for signatures.
            Self::Unverified { reason } if reason.starts_with("gpgverify_") => ErrorKind::Passing,
            _ => ErrorKind::Lasting,
        }
    }
}
