//! What git remembers: the past of each file, and the notes on the state ref. Nothing here does I/O; `archive`
//! reads and writes it.

mod holds;
mod moves;
mod notes;
mod object_id;
mod sightings;
mod sources;
mod timeline;
mod update;

use std::collections::HashMap;
use std::sync::Arc;

use chrono::{DateTime, Utc};

pub use holds::{Departure, Hold, Order, departures};
pub use moves::{Commit, Contents, History, Move, TRAILER, Version, moves_between};
pub use notes::{Notes, State};
pub use object_id::ObjectId;
pub use sightings::{Place, Track};
pub use sources::{Source, Sources};
pub use timeline::{Stay, Timeline, stays};
pub use update::{Interest, Interests, Lessons};

use crate::image::{Digest, Name};
use crate::scan::{Site, SiteId};

/// What is remembered of one branch, as far as a pass has needed it.
#[derive(Debug, Default)]
pub struct Memory {
    pub notes: Recall,
    pub sources: Sources,
    pasts: HashMap<Arc<str>, Result<Past, Arc<str>>>,
    /// Why a digest was refused, at a site.
    refusals: HashMap<(SiteId, Digest), String>,
}

#[derive(Debug, Clone, Default)]
pub enum Recall {
    /// Only the daemon keeps notes.
    #[default]
    Nothing,
    Notes(Arc<Notes>),
    /// The state is corrupt or too new. This says how to recover.
    Unreadable(Arc<str>),
}

/// One file's history, and what people took back there.
#[derive(Debug, Default)]
pub struct Past {
    pub history: History,
    departures: HashMap<Name, Vec<Departure>>,
}

/// The files whose history must be read before a decision can go on.
#[derive(Debug, PartialEq, Eq)]
pub struct Unread(pub Vec<Arc<str>>);

impl Memory {
    pub fn new(notes: Recall, sources: Sources) -> Self {
        Self {
            notes,
            sources,
            ..Self::default()
        }
    }

    /// A file's past, or why it could not be read.
    pub fn past(&self, path: &Arc<str>) -> Result<&Result<Past, Arc<str>>, Unread> {
        self.pasts
            .get(path)
            .ok_or_else(|| Unread(vec![Arc::clone(path)]))
    }

    pub fn refusal(&self, site: &Site, digest: &Digest) -> Option<&str> {
        self.refusals
            .get(&(site.id(), digest.clone()))
            .map(String::as_str)
    }

    /// Notes that a person refused this digest here, and says whether that is news.
    pub fn refuse(&mut self, site: &Site, digest: &Digest, reason: String) -> bool {
        self.refusals
            .insert((site.id(), digest.clone()), reason)
            .is_none()
    }

    pub fn learn(&mut self, path: Arc<str>, history: Result<History, Arc<str>>) {
        let remembered = match &self.notes {
            Recall::Notes(notes) => &notes.holds[..],
            _ => &[],
        };
        let past = history.map(|history| Past {
            departures: departures(&path, &history, remembered),
            history,
        });
        self.pasts.insert(path, past);
    }
}

impl Past {
    pub fn departures(&self, image: &Name) -> &[Departure] {
        self.departures.get(image).map_or(&[], Vec::as_slice)
    }
}

/// A time as reasons give it.
pub fn shown(time: DateTime<Utc>) -> String {
    time.format("%Y-%m-%d %H:%M:%S UTC").to_string()
}
