//! The one door to git. No other module knows libgit2.
//!
//! A [`Remote`] keeps the tip of one branch in a shallow bare cache. Its [`Store`] reads files and builds commits
//! there with no checkout, and every push is a compare-and-swap.

mod cache;
pub mod checkout;
mod deadline;
mod error;
mod http;
mod known_hosts;
mod local;
mod network;
mod pack;
mod remote;
pub mod scratch;
mod setup;
mod ssh;
mod store;
mod tree;

use std::fmt;

pub use self::error::Error;
pub use self::remote::{Remote, RemoteSettings};
pub use self::setup::configure;
pub use self::store::Store;

/// The name of a commit or a blob.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub struct Id(git2::Oid);

impl Id {
    /// The first seven digits, as git shows them.
    pub fn short(self) -> String {
        self.to_string().chars().take(7).collect()
    }
}

impl fmt::Display for Id {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.fmt(f)
    }
}

/// Where the tracked branch stands on the remote.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tip {
    /// Without `refs/heads/`.
    pub branch: String,
    pub commit: Id,
}

/// Moves a ref forward to `new`, if the remote still has it at `expected`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct RefUpdate {
    /// In full: `refs/heads/main`.
    pub name: String,
    /// `None` if the ref must not exist yet.
    pub expected: Option<Id>,
    pub new: Id,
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

impl RefUpdate {
    /// The outcome, if a remote that has the ref at `present` leaves nothing to send.
    fn settled_by(&self, present: Option<Id>) -> Option<Pushed> {
        if present == Some(self.new) {
            return Some(Pushed::Done);
        }
        (present != self.expected).then_some(Pushed::LostRace)
    }
}
