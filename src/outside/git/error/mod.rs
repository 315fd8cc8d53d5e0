//! Why git work failed, and whether trying again may help.
//!
//! [`Error`] is the only error that leaves this door. `details` has the finer errors inside some of
//! its variants, as does `app_commit`. `cause` makes the words of libraries and servers safe to print.

mod app_commit;
mod cause;
mod details;
mod wording;

use std::path::{Path, PathBuf};
use std::time::Duration;

pub use self::app_commit::AppCommitError;
pub use self::cause::{Cause, printable};
pub use self::details::{
    AnswerError, FormatError, HostKeyError, InternalError, SettingError, TreeError,
};
pub use self::wording::{
    is_broken_ssh_login, is_shallow_fetch_unusable, kind_of_refusal, lacks_push_options,
    refuses_every_push, unsupported_format,
};
use super::signing::KeyError;
use crate::config::{Secret, SecretError};
use crate::failure::{Classified, ErrorKind};
use crate::outside::forge;

/// How the system says that a disk cannot be written to. libgit2 passes on the system's words, but
/// not its error number.
const UNWRITABLE_DISK_PHRASES: [&str; 4] = [
    "no space left",
    "quota exceeded",
    "file too large",
    "read-only file system",
];

/// Why git work failed. The caller adds the repository's name.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    /// The network or the server failed. An HTTP 408 or 5xx answer counts as this.
    #[error("cannot talk to {url}: {cause}; check `url`, the network and the server")]
    Connection {
        url: String,
        #[source]
        cause: Cause,
    },
    #[error(
        "{url} did not finish answering within {}; check the network and the server",
        humantime::format_duration(*.after)
    )]
    TimedOut { url: String, after: Duration },
    /// An HTTP server answered, but not with what git needs.
    #[error("{url} answered {answer}")]
    Answer {
        url: String,
        #[source]
        answer: AnswerError,
    },
    #[error("{url} denied access: {cause}; {advice}")]
    Denied {
        url: String,
        #[source]
        cause: Cause,
        advice: &'static str,
        /// True if the token or key itself was rejected, as opposed to lacking a permission.
        is_wrong_login: bool,
    },
    #[error(
        "cannot trust {url}: {cause}; if a private CA signed its certificate, put that CA in \
         `caFile`"
    )]
    Certificate {
        url: String,
        #[source]
        cause: Cause,
    },
    #[error(transparent)]
    HostKey(#[from] HostKeyError),
    #[error(transparent)]
    Setting(#[from] SettingError),
    #[error(transparent)]
    Secret(#[from] SecretError),
    #[error("{location} {problem}")]
    SigningKey {
        location: Secret,
        #[source]
        problem: KeyError,
    },
    /// GitHub would not make a commit for the App, and says why. A smaller one may be accepted.
    #[error("GitHub refused to make the commit: {0}; check the repository's rules there")]
    CommitRefused(String),
    #[error(transparent)]
    AppCommit(#[from] AppCommitError),
    /// The GitHub App could not get a token, or make a commit.
    #[error(transparent)]
    App(#[from] forge::Error),
    /// `location` is the repository's URL or path.
    #[error("{location} {format}")]
    Format {
        location: String,
        #[source]
        format: FormatError,
    },
    #[error(
        "cannot create the branch {branch}, because {url} has a branch named {other:?} and git \
         cannot keep both; rename or delete {other:?}"
    )]
    BranchInTheWay {
        url: String,
        branch: String,
        other: String,
    },
    #[error("{url} is empty; push a first commit to it")]
    Empty { url: String },
    #[error("{url} has no branch {branch:?}; create it, or change `branch`")]
    NoBranch { url: String, branch: String },
    #[error("{url} names no default branch that exists; set `branch`")]
    NoDefaultBranch { url: String },
    #[error("{name} of {url} was rewritten while it was being read; the next pass reads it again")]
    Moved { url: String, name: String },
    #[error("{} has no commit {revision:?}; {advice}", path.display())]
    NoRevision {
        path: PathBuf,
        revision: String,
        advice: &'static str,
        #[source]
        cause: Cause,
    },
    /// A repository on this machine, other than the cache, cannot be read or written.
    #[error(
        "cannot use the repository at {}: {cause}; check the path and its permissions",
        path.display()
    )]
    Local {
        path: PathBuf,
        #[source]
        cause: Cause,
    },
    #[error(
        "the git cache is damaged: {0}; it will be rebuilt, but if this keeps happening, check \
         the disk"
    )]
    DamagedCache(#[source] Cause),
    #[error("cannot write the git cache: {0}; give `stateDir` a writable disk with free space")]
    UnwritableCache(#[source] Cause),
    /// The shallow cache has been discarded, and the next one will hold the whole history.
    #[error("{url} cannot send part of a history, so the git cache will hold all of it")]
    NoShallowFetch { url: String },
    #[error(transparent)]
    Tree(#[from] TreeError),
    #[error("git work stopped unexpectedly: {0}; if this keeps happening, report it as a bug")]
    Internal(#[from] InternalError),
}

impl Classified for Error {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Connection { .. } | Self::TimedOut { .. } | Self::Moved { .. } => {
                ErrorKind::Passing
            }
            // The next try gets a new cache, in a temporary directory if need be.
            Self::DamagedCache(_) | Self::UnwritableCache(_) | Self::NoShallowFetch { .. } => {
                ErrorKind::Passing
            }
            Self::Empty { .. }
            | Self::NoBranch { .. }
            | Self::NoDefaultBranch { .. }
            | Self::NoRevision { .. } => ErrorKind::Absent,
            Self::Denied { .. }
            | Self::Certificate { .. }
            | Self::HostKey(_)
            | Self::Setting(_)
            | Self::CommitRefused(_)
            | Self::Format { .. }
            | Self::BranchInTheWay { .. }
            | Self::Local { .. }
            | Self::Tree(_) => ErrorKind::Lasting,
            Self::Answer { answer, .. } => answer.kind(),
            Self::Secret(error) => error.kind(),
            Self::SigningKey { problem, .. } => problem.kind(),
            Self::AppCommit(error) => error.kind(),
            Self::App(error) => error.kind(),
            Self::Internal(error) => error.kind(),
        }
    }
}

impl Error {
    /// Whether the cache was at fault. It has then been discarded, and starting again from a fetch
    /// should work.
    pub fn is_damaged_cache(&self) -> bool {
        matches!(
            self,
            Self::DamagedCache(_) | Self::UnwritableCache(_) | Self::NoShallowFetch { .. }
        )
    }

    /// Whether the server rejected the token or key itself. Trying it again may lock the account.
    pub fn is_wrong_login(&self) -> bool {
        match self {
            Self::Denied { is_wrong_login, .. } => *is_wrong_login,
            Self::App(error) => error.is_wrong_login(),
            _ => false,
        }
    }

    /// For a libgit2 call on the cache that failed. A full disk is told apart from damage, because
    /// a cache that is rebuilt in the same place would fail again.
    pub(super) fn damaged(error: git2::Error) -> Self {
        let message = error.message().to_ascii_lowercase();
        let is_unwritable = UNWRITABLE_DISK_PHRASES
            .iter()
            .any(|phrase| message.contains(phrase));
        let cause = Cause::from_libgit2(error);
        if is_unwritable {
            Self::UnwritableCache(cause)
        } else {
            Self::DamagedCache(cause)
        }
    }

    /// For a write to the cache that failed.
    pub(super) fn unwritable(error: impl std::error::Error + Send + Sync + 'static) -> Self {
        Self::UnwritableCache(Cause::from_error(error))
    }

    /// For a libgit2 call that failed on the repository at `path`, which is not the cache.
    pub(super) fn local(path: &Path, error: git2::Error) -> Self {
        if let Some(format) = unsupported_format(error.message()) {
            let location = path.display().to_string();
            return Self::Format { location, format };
        }
        Self::Local {
            path: path.into(),
            cause: Cause::from_libgit2(error),
        }
    }
}

#[cfg(test)]
mod tests {
    use std::error::Error as _;
    use std::io;

    use super::*;

    fn original<T: std::error::Error + 'static>(error: &Error) -> Option<&T> {
        let mut chain = std::iter::successors(error.source(), |&cause| cause.source());
        chain.find_map(|cause| cause.downcast_ref())
    }

    #[test]
    fn the_error_of_libgit2_or_the_system_stays_in_the_chain() {
        let damaged = Error::damaged(git2::Error::from_str("bad pack"));
        assert_eq!(
            original::<git2::Error>(&damaged).unwrap().message(),
            "bad pack"
        );

        let unwritable = Error::unwritable(io::Error::from(io::ErrorKind::StorageFull));
        assert_eq!(
            original::<io::Error>(&unwritable).unwrap().kind(),
            io::ErrorKind::StorageFull
        );
    }

    #[test]
    fn only_trouble_that_may_end_by_itself_is_passing() {
        let timed_out = Error::TimedOut {
            url: "url".into(),
            after: Duration::ZERO,
        };
        let damaged = Error::damaged(git2::Error::from_str("bad pack"));
        let no_thread = InternalError::NoThread(Cause::from_text("too many"));
        let foreign_ref = InternalError::NotOwnRef("refs/heads/main".into());
        let untrusted = Error::Certificate {
            url: "url".into(),
            cause: Cause::from_text("unknown issuer"),
        };
        for (error, kind) in [
            (timed_out, ErrorKind::Passing),
            (damaged, ErrorKind::Passing),
            (no_thread.into(), ErrorKind::Passing),
            (foreign_ref.into(), ErrorKind::Lasting),
            (untrusted, ErrorKind::Lasting),
            (TreeError::MalformedTree.into(), ErrorKind::Lasting),
            (Error::Empty { url: "url".into() }, ErrorKind::Absent),
        ] {
            assert_eq!(error.kind(), kind, "{error}");
        }
    }
}
