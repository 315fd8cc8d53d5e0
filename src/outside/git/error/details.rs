//! The finer errors inside the variants of [`Error`](super::Error), each with its advice.

use std::path::PathBuf;

use reqwest::StatusCode;

use super::Cause;
use crate::failure::{Classified, ErrorKind};
use crate::history::ObjectId;

/// An HTTP answer that git cannot use. Each message continues "`url` answered".
#[derive(Debug, Clone, thiserror::Error)]
pub enum AnswerError {
    #[error("{description}; {advice}")]
    Status {
        status: StatusCode,
        /// The status and the server's own words, made safe to print.
        description: String,
        advice: &'static str,
    },
    #[error("with something that is not git; check that `url` is the clone address")]
    NotGit,
    #[error("with more than 128 MiB of refs; delete old branches and tags")]
    TooManyRefs,
    #[error(
        "with a redirect to {target}; if the repository is there now, change `url`; if that is a \
         login page, check `auth`"
    )]
    Redirect { target: String },
    #[error("with endless redirects; check `url`")]
    EndlessRedirects,
}

impl Classified for AnswerError {
    fn kind(&self) -> ErrorKind {
        let Self::Status { status, .. } = self else {
            return ErrorKind::Lasting;
        };
        match *status {
            StatusCode::TOO_MANY_REQUESTS => ErrorKind::Passing,
            StatusCode::NOT_FOUND => ErrorKind::Absent,
            _ => ErrorKind::Lasting,
        }
    }
}

/// A way of storing a repository that libgit2 cannot read. Each message follows the repository's URL
/// or path.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum FormatError {
    #[error(
        "is a SHA-256 repository, which tagpin cannot read; move its history to one that is made \
         with `git init --object-format=sha1`"
    )]
    Sha256,
    #[error(
        "keeps its refs as a reftable, which tagpin cannot read; run \
         `git refs migrate --ref-format=files` there"
    )]
    Reftable,
}

/// Why an SSH server's key is not trusted. `key` names the host and the key's fingerprint, and
/// `known_hosts` says where the trusted keys were read. `scan_command` prints the missing lines.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum HostKeyError {
    #[error("{key} is revoked in {known_hosts}; ask the server's owner for its new key")]
    Revoked { key: String, known_hosts: String },
    #[error(
        "{key} is not in {known_hosts}; check it with the server's owner, then add it to \
         `auth.knownHosts`, as `{scan_command}` prints it"
    )]
    Unknown {
        key: String,
        known_hosts: String,
        scan_command: String,
    },
    #[error(
        "{key} is not in {known_hosts}, and tagpin cannot use the `@cert-authority` line there; \
         check the key with the server's owner, then add it to `auth.knownHosts`, as \
         `{scan_command}` prints it"
    )]
    OnlyAuthority {
        key: String,
        known_hosts: String,
        scan_command: String,
    },
    #[error(
        "{key} does not match {known_hosts}; somebody may be posing as the server, so check it \
         with the server's owner before you change `auth.knownHosts`"
    )]
    Mismatch { key: String, known_hosts: String },
}

/// Something that the config names cannot be used. `location` is the file or variable that holds a
/// key. No error about a key keeps a source, because a parser's error may quote the key.
#[derive(Debug, Clone, thiserror::Error)]
pub enum SettingError {
    #[error("cannot connect to {url}: {cause}; check `caFile`")]
    HttpClient {
        url: String,
        #[source]
        cause: Cause,
    },
    #[error("cannot push to {}: {reason}", path.display())]
    CannotPush { path: PathBuf, reason: &'static str },
    #[error("cannot read {}: {cause}; check `auth.knownHosts`", path.display())]
    UnreadableKnownHosts {
        path: PathBuf,
        #[source]
        cause: Cause,
    },
    #[error("the SSH key in {location} has a passphrase; use a key with none")]
    EncryptedSshKey { location: String },
    #[error(
        "{location} holds no private SSH key; give `auth.sshKey` the whole key with its line \
         breaks, not the `.pub` file"
    )]
    NotAnSshKey { location: String },
    #[error(
        "{url} does not take push options; remove `pushOptions`, or set \
         `receive.advertisePushOptions` to true on the server"
    )]
    NoPushOptions { url: String },
}

/// The repository holds something that tagpin cannot read. Fetching it again would not help.
#[derive(Debug, Clone, thiserror::Error)]
pub enum TreeError {
    #[error("{path:?} is larger than the limit of 16 MiB; make it smaller")]
    FileTooLarge { path: String },
    #[error("{path:?} is a link or a submodule; make it a file")]
    NotAFile { path: String },
    #[error(
        "the repository is past the limit of {most_paths} paths or {deepest_folder} nested \
         folders; split it"
    )]
    TooManyPaths {
        most_paths: usize,
        deepest_folder: usize,
    },
    #[error("a tree object is malformed; run `git fsck` on the repository")]
    MalformedTree,
    #[error("tree {tree} has two entries of one name; run `git fsck` on the repository")]
    DuplicateName { tree: ObjectId },
    #[error("commit {commit} is malformed; run `git fsck` on the repository")]
    MalformedCommit { commit: ObjectId },
    #[error("{id} is a {found}, not a {wanted}; run `git fsck` on the repository")]
    WrongObjectType {
        id: ObjectId,
        found: &'static str,
        wanted: &'static str,
    },
    #[error(
        "cannot read the history of {}: {cause}; if this is a partial clone, clone without \
         `--filter`, or else run `git fsck`",
        root.display()
    )]
    UnreadableCheckout {
        root: PathBuf,
        #[source]
        cause: Cause,
    },
}

/// Something that should never happen, and that no setting can mend.
#[derive(Debug, Clone, thiserror::Error)]
pub enum InternalError {
    #[error(transparent)]
    Libgit2Setup(Cause),
    #[error(transparent)]
    NoThread(Cause),
    #[error(transparent)]
    Comparison(Cause),
    #[error("it panicked")]
    Panicked,
    #[error("{0:?} is not a ref that tagpin may replace")]
    NotOwnRef(String),
    #[error("{new} does not descend from {expected}")]
    NotFastForward { new: ObjectId, expected: ObjectId },
    #[error("{0:?} is not a file name")]
    BadFileName(String),
    #[error("{0:?} is not a regular file or folder of the parent commit")]
    NotInParent(String),
}

impl Classified for InternalError {
    fn kind(&self) -> ErrorKind {
        match self {
            // The machine may be short of threads or memory, and a panic takes its cache with it.
            Self::NoThread(_) | Self::Comparison(_) | Self::Panicked => ErrorKind::Passing,
            Self::Libgit2Setup(_)
            | Self::NotOwnRef(_)
            | Self::NotFastForward { .. }
            | Self::BadFileName(_)
            | Self::NotInParent(_) => ErrorKind::Lasting,
        }
    }
}
