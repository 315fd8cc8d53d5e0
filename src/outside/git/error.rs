use std::fmt::Display;
use std::path::PathBuf;
use std::time::Duration;

use crate::config::SecretError;
use crate::failure::{Classified, ErrorKind};
use crate::outside::http::quotable;

/// Why git work failed. The caller adds the repository's name.
#[derive(Debug, Clone, thiserror::Error)]
pub enum Error {
    #[error("cannot talk to {url}: {cause}; check `url`, the network and the server")]
    Connection { url: String, cause: String },
    #[error("{url} did not finish answering within {}; check the network and the server", humantime::format_duration(*.after))]
    TimedOut { url: String, after: Duration },
    #[error("{url} answered {answer}; {advice}")]
    Answer {
        url: String,
        answer: String,
        advice: &'static str,
    },
    #[error("{url} denied access: {cause}; {advice}")]
    Denied {
        url: String,
        cause: String,
        advice: &'static str,
    },
    #[error(
        "cannot trust {url}: {cause}; if a private CA signed its certificate, put that CA in `caFile`"
    )]
    Certificate { url: String, cause: String },
    #[error("{0}")]
    HostKey(String),
    #[error("{0}")]
    Setting(String),
    #[error(transparent)]
    Secret(#[from] SecretError),
    #[error(transparent)]
    App(#[from] crate::outside::forge::Error),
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
    },
    #[error("cannot use the repository at {}: {cause}; check the path and its permissions", path.display())]
    Local { path: PathBuf, cause: String },
    #[error(
        "the git cache is damaged: {0}; it will be rebuilt, but if this keeps happening, check the disk"
    )]
    DamagedCache(String),
    #[error("cannot write the git cache: {0}; give `stateDir` a writable disk with free space")]
    UnwritableCache(String),
    #[error("{0}")]
    Tree(String),
    #[error("git work stopped unexpectedly: {0}; if this keeps happening, report it as a bug")]
    Stopped(String),
}

impl Classified for Error {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Connection { .. }
            | Self::TimedOut { .. }
            | Self::Answer { .. }
            | Self::Moved { .. }
            | Self::DamagedCache(_)
            | Self::UnwritableCache(_)
            | Self::Stopped(_) => ErrorKind::Passing,
            Self::Empty { .. }
            | Self::NoBranch { .. }
            | Self::NoDefaultBranch { .. }
            | Self::NoRevision { .. } => ErrorKind::Absent,
            Self::Denied { .. }
            | Self::Certificate { .. }
            | Self::HostKey(_)
            | Self::Setting(_)
            | Self::Secret(_)
            | Self::Local { .. }
            | Self::Tree(_) => ErrorKind::Lasting,
            Self::App(error) => error.kind(),
        }
    }
}

impl Error {
    /// Whether the cache was at fault. It has then been dropped, and starting again from a fetch should work.
    pub fn is_damaged_cache(&self) -> bool {
        matches!(self, Self::DamagedCache(_) | Self::UnwritableCache(_))
    }

    /// A cache that has no room would fail again if it were rebuilt in the same place, so that is told apart.
    pub(super) fn damaged(error: git2::Error) -> Self {
        // libgit2 passes on the system's words, but not its error number.
        const NO_ROOM: [&str; 4] = [
            "no space left",
            "quota exceeded",
            "file too large",
            "read-only file system",
        ];
        let (cause, lower_case) = (
            printable(error.message(), &[]),
            error.message().to_ascii_lowercase(),
        );
        let has_no_room = NO_ROOM.iter().any(|words| lower_case.contains(words));
        if has_no_room {
            Self::UnwritableCache(cause)
        } else {
            Self::DamagedCache(cause)
        }
    }

    pub(super) fn unwritable(cause: impl Display) -> Self {
        Self::UnwritableCache(cause.to_string())
    }

    pub(super) fn local(path: impl Into<PathBuf>, error: &git2::Error) -> Self {
        Self::Local {
            path: path.into(),
            cause: printable(error.message(), &[]),
        }
    }
}

/// A server's words as one bounded line, without colours or any of the `secrets` that it was sent.
pub(super) fn printable(words: &str, secrets: &[&str]) -> String {
    const MOST_LINES: usize = 12;
    let plain = |line| quotable(&anstream::adapter::strip_str(line).to_string(), secrets);
    let lines = words
        .split(['\n', '\r'])
        .map(plain)
        .filter(|line| !line.is_empty());
    lines.take(MOST_LINES).collect::<Vec<_>>().join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_servers_words_become_one_short_plain_line() {
        assert_eq!(
            printable(
                "\x1b[31mfrozen\x1b[0m  \r\n\nask\u{202e}ops s3cret\0",
                &["s3cret"]
            ),
            "frozen ask ops ***"
        );
        assert_eq!(printable(&"no\n".repeat(5000), &[]).split(' ').count(), 12);
    }
}
