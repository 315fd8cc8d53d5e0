//! What can go wrong in a pass, besides the errors of the doors.

use std::io;

use super::recovery::MOST_RACES;
use super::state_store::STATE_REF;
use crate::failure::{Classified, ErrorKind, Failure};
use crate::history::InvalidStateFile;
use crate::outside::git;
use crate::scan::rewrite;

/// A step of a pass that failed. The report adds the repository's name.
#[derive(Debug, thiserror::Error)]
pub enum PassError {
    #[error(
        "the state on {STATE_REF} {0}; upgrade tagpin if a newer one wrote it, or else restart \
         every `minAge` and promotion wait with `git push origin --delete {STATE_REF}`"
    )]
    ReadState(#[source] InvalidStateFile),
    #[error("cannot read the history to look for rollbacks: {0}")]
    ReadHistory(#[source] git::Error),
    #[error(
        "cannot read the history to look for rollbacks: the remote did not send it; \
         check the git server"
    )]
    HistoryNotSent,
    #[error("{0}")]
    Rewrite(#[source] rewrite::Error),
    #[error("cannot replace the file: {0}; check that its folder is writable and has room")]
    ReplaceFile(#[source] io::Error),
    /// A user sees this only after the last try, since every lost race starts the pass again.
    #[error("the branch moved before each of {MOST_RACES} pushes; the next pass tries again")]
    LostRace,
    #[error(
        "the push to {branch} was refused: {words}; let tagpin's user push there, \
         or set `publish: pullRequest`"
    )]
    PushRefused { branch: String, words: String },
    #[error(
        "`publish: pullRequest` needs a forge; add `forge: {{kind: github}}` (or gitlab, gitea) \
         to the repository"
    )]
    NoForge,
    #[error("cannot write the state ref, so new `minAge` and promotion waits have not begun: {0}")]
    WriteState(#[source] git::Error),
    #[error("cannot read its source, repository {repository}: {cause}")]
    ReadSource {
        repository: String,
        #[source]
        cause: Failure,
    },
    #[error("its .tagpin.yaml has a mistake; run `tagpin check` there, and correct it")]
    InvalidOwnConfig,
}

impl Classified for PassError {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::ReadHistory(error) | Self::WriteState(error) => error.kind(),
            Self::ReadSource { cause, .. } => cause.kind(),
            Self::InvalidOwnConfig => ErrorKind::Lasting,
            Self::PushRefused { words, .. } => git::kind_of_refusal(words),
            Self::HistoryNotSent | Self::LostRace => ErrorKind::Passing,
            Self::ReadState(_) | Self::Rewrite(_) | Self::ReplaceFile(_) | Self::NoForge => {
                ErrorKind::Lasting
            }
        }
    }
}
