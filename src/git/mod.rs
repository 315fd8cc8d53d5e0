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
use std::fmt;
use std::str::FromStr;
use std::sync::Arc;

use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

pub use self::error::Error;
pub use self::remote::Remote;
pub use self::setup::configure;
pub use self::signing::SigningKey;
pub use self::store::{CommitInfo, FileChange, Store};

/// The refs that are tagpin's own. No other is ever forced or deleted.
const OWN_REFS: [&str; 2] = ["refs/tagpin/", "refs/heads/tagpin/"];

fn is_own_ref(name: &str) -> bool {
    OWN_REFS.iter().any(|prefix| name.starts_with(prefix))
}

/// The name of a commit or a blob.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, PartialOrd, Ord)]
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

impl FromStr for Id {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let id = hex::decode(text).ok().and_then(|bytes| git2::Oid::from_bytes(&bytes).ok());
        id.map(Self).ok_or("a git id is 40 hexadecimal digits")
    }
}

impl Serialize for Id {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_str(self)
    }
}

impl<'de> Deserialize<'de> for Id {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        String::deserialize(deserializer)?.parse().map_err(de::Error::custom)
    }
}

/// Where the tracked branch stands on the remote.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tip {
    /// Without `refs/heads/`.
    pub branch: String,
    pub commit: Id,
    /// Every `refs/tagpin/*` and `refs/heads/tagpin/*` of the same listing, by its full name.
    pub refs: Arc<BTreeMap<String, Id>>,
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

/// Any compare-and-swap of a ref.
#[derive(Debug, Clone)]
struct Swap {
    name: String,
    expected: Option<Id>,
    /// `None` deletes the ref.
    new: Option<Id>,
    /// Whether `new` need not descend from `expected`.
    forced: bool,
}

impl Swap {
    /// The outcome, if a remote that has the ref at `present` leaves nothing to send.
    fn settled_by(&self, present: Option<Id>) -> Option<Pushed> {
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
