//! What can go wrong in the work on one pull request.

use crate::failure::{Classified, ErrorKind};
use crate::outside::{forge, git};

#[derive(Debug, thiserror::Error)]
pub enum WriteError {
    #[error("{0}")]
    Git(#[from] git::Error),
    #[error("{0}")]
    Forge(#[from] forge::Error),
    /// The pull request may merge by itself until this succeeds, so it is always tried again soon.
    #[error("{0}")]
    Disarm(#[source] forge::Error),
    #[error(
        "the push to {branch} was refused: {message}; \
         let tagpin's user create, force and delete `tagpin/**`"
    )]
    PushRefused { branch: String, message: String },
    /// Somebody changed this branch or pull request after the pass read it, so the plan is out of
    /// date.
    #[error("{0} changed during this pass; the next pass tries again")]
    ChangedMeanwhile(String),
}

impl Classified for WriteError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Git(error) => error.kind(),
            Self::Forge(error) => error.kind(),
            Self::PushRefused { message, .. } => git::kind_of_refusal(message),
            Self::Disarm(_) | Self::ChangedMeanwhile(_) => ErrorKind::Passing,
        }
    }
}
