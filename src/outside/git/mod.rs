//! The one door to git. No other module knows libgit2.
//!
//! A [`Remote`] keeps the tip of one branch in a shallow bare cache. Its [`Store`] reads files and builds commits
//! there with no checkout, and every push is a compare-and-swap.

mod cache;
pub mod checkout;
mod deadline;
mod depth;
mod error;
mod http;
mod known_hosts;
mod local;
mod network;
mod pack;
mod refs;
mod remote;
pub mod scratch;
mod settings;
mod setup;
mod shelf;
mod signing;
mod ssh;
mod store;
mod thread;
mod tree;
mod upkeep;

use std::collections::BTreeMap;
use std::sync::Arc;

pub use self::error::Error;
pub use self::remote::Remote;
pub use self::setup::configure;
pub use self::signing::SigningKey;
pub use self::store::{CommitInfo, FileChange, Store};
use crate::history::ObjectId;

/// The refs that are tagpin's own. No other is ever forced or deleted.
const OWN_REFS: [&str; 2] = ["refs/tagpin/", "refs/heads/tagpin/"];

fn is_own_ref(name: &str) -> bool {
    OWN_REFS.iter().any(|prefix| name.starts_with(prefix))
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

/// Where the tracked branch stands on the remote.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tip {
    /// Without `refs/heads/`.
    pub branch: String,
    pub commit: ObjectId,
    /// Every `refs/tagpin/*` and `refs/heads/tagpin/*` of the same listing, by its full name.
    pub refs: Arc<BTreeMap<String, ObjectId>>,
}

/// Moves a ref forward to `new`, if the remote still has it at `expected`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RefUpdate {
    /// In full: `refs/heads/main`.
    pub name: String,
    /// `None` if the ref must not exist yet.
    pub expected: Option<ObjectId>,
    pub new: ObjectId,
}

/// How a push ended, if the remote answered.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Pushed {
    Done,
    /// The ref is no longer where it was expected. Fetch and plan again.
    LostRace,
    /// With the server's own words, made safe to print.
    Refused(String),
}

/// Any compare-and-swap of a ref.
#[derive(Debug, Clone)]
struct Swap {
    name: String,
    expected: Option<ObjectId>,
    /// `None` deletes the ref.
    new: Option<ObjectId>,
    /// Whether `new` need not descend from `expected`.
    forced: bool,
}

impl Swap {
    /// The outcome, if a remote that has the ref at `present` leaves nothing to send.
    fn settled_by(&self, present: Option<ObjectId>) -> Option<Pushed> {
        if present == self.new {
            return Some(Pushed::Done);
        }
        (present != self.expected).then_some(Pushed::LostRace)
    }

    fn refspec(&self) -> String {
        let new = self.new.map(|id| id.to_string()).unwrap_or_default();
        format!("{}{new}:{}", if self.forced { "+" } else { "" }, self.name)
    }
}
