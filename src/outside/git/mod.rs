//! The one door to git. No other module knows libgit2.
//!
//! A [`Remote`] keeps the tip of one branch in a shallow bare cache. Its [`Store`] reads files and
//! builds commits there with no checkout, and every push is a compare-and-swap. Where a server
//! cannot send part of a history, the cache holds all of it.
//!
//! - `remote` is what a pass calls. It adds deadlines, retries and recovery to the three below.
//! - `transport` fetches and pushes, over HTTP, SSH or the file system.
//! - `cache` owns the bare repository on disk.
//! - `store` reads and writes the objects in it, and `signing` signs its commits with a key.
//! - `checkout` reads a user's work tree, and `scratch` makes the demo's repository.
//! - `compare` asks libgit2 whether versions of a file conflict, or are alike.
//! - `settings` is one remote's part of the config, and `setup` starts libgit2.

mod cache;
pub mod checkout;
pub mod compare;
mod error;
mod remote;
pub mod scratch;
mod settings;
mod setup;
mod signing;
mod store;
mod transport;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use self::error::{Error, kind_of_refusal, refuses_every_push};
pub use self::remote::{Remote, SignedCopies};
pub use self::setup::configure;
pub use self::signing::{KeyLoader, SigningKey};
pub use self::store::{CommitInfo, FileChange, Store};
use crate::history::ObjectId;

/// The refs that are tagpin's own start like this. No other ref is ever forced or deleted.
const OWN_REF_PREFIXES: [&str; 2] = ["refs/tagpin/", "refs/heads/tagpin/"];

fn is_own_ref(name: &str) -> bool {
    OWN_REF_PREFIXES
        .iter()
        .any(|prefix| name.starts_with(prefix))
}

// Both sides hold the 20 bytes of a SHA-1, so neither conversion can fall back to zeros.
impl From<git2::Oid> for ObjectId {
    fn from(oid: git2::Oid) -> Self {
        Self(oid.as_bytes().try_into().unwrap_or_default())
    }
}

impl From<ObjectId> for git2::Oid {
    fn from(id: ObjectId) -> Self {
        Self::from_bytes(&id.0).unwrap_or(Self::ZERO_SHA1)
    }
}

/// Where the tracked branch stands on the remote. [`Remote::fetch`] gives one, and a pass builds
/// its commits on it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tip {
    /// The branch's name, without `refs/heads/`.
    pub branch: String,
    pub commit: ObjectId,
    /// Every `refs/tagpin/*` and `refs/heads/tagpin/*` of the same listing, by its full name.
    pub refs: Arc<BTreeMap<String, ObjectId>>,
}

/// A request to move a ref forward to `new`, if the remote still has it at `expected`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RefUpdate {
    /// The ref's full name, such as `refs/heads/main`.
    pub name: String,
    /// `None` if the ref must not exist yet.
    pub expected: Option<ObjectId>,
    pub new: ObjectId,
}

/// How a push ended, if the remote answered.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum PushOutcome {
    Done,
    /// The ref is no longer where it was expected. The caller must fetch and plan again.
    LostRace,
    /// The server refused the push. This holds its own words, made safe to print.
    Refused(String),
}
