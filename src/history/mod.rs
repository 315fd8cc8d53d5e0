//! What git remembers: the past of each file, and the notes on the state ref. Nothing here does I/O; `archive`
//! reads and writes it.

mod holds;
mod moves;
mod notes;
mod object_id;
mod sightings;
mod sources;
mod timeline;
pub mod trailers;
mod update;

use std::collections::HashMap;
use std::sync::Arc;

use chrono::{DateTime, Utc};

pub use holds::{Departure, Hold, Order, departures};
pub use moves::{Commit, Contents, FileHistory, Move, Version, moves_between};
pub use notes::{BranchState, InvalidStateFile, StateFile};
pub use object_id::ObjectId;
pub use sightings::{Place, Track};
pub use sources::{Source, Sources};
pub use timeline::{Stay, Timeline, stays};
pub use update::{Interest, Interests, Lessons};

use crate::failure::Failure;
use crate::image::{Digest, Name};
use crate::scan::{Site, SiteId};

/// What is remembered of one branch, as far as a pass has needed it.
#[derive(Debug, Default)]
pub struct Memory {
    pub state: StoredState,
    pub sources: Sources,
    pasts: HashMap<Arc<str>, Result<Past, Failure>>,
    /// Why a digest was refused, at a site.
    refusals: HashMap<(SiteId, Digest), String>,
}

#[derive(Debug, Clone, Default)]
pub enum StoredState {
    /// Only the daemon keeps notes.
    #[default]
    NotRead,
    Readable(Arc<BranchState>),
    /// The state is corrupt or too new. This says how to recover.
    Unreadable(Failure),
}

/// One file's history, and what people took back there.
#[derive(Debug, Default)]
pub struct Past {
    pub history: FileHistory,
    departures: HashMap<Name, Vec<Departure>>,
}

/// The files whose history must be read before a decision can go on.
#[derive(Debug, PartialEq, Eq)]
pub struct MissingHistory(pub Vec<Arc<str>>);

impl Memory {
    pub fn new(state: StoredState, sources: Sources) -> Self {
        Self {
            state,
            sources,
            ..Self::default()
        }
    }

    /// A file's past, or why it could not be read.
    pub fn past(&self, path: &Arc<str>) -> Result<&Result<Past, Failure>, MissingHistory> {
        self.pasts
            .get(path)
            .ok_or_else(|| MissingHistory(vec![Arc::clone(path)]))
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

    pub fn learn(&mut self, path: Arc<str>, history: Result<FileHistory, Failure>) {
        let remembered = match &self.state {
            StoredState::Readable(notes) => &notes.holds[..],
            _ => &[],
        };
        let past = history.map(|history| Past {
            departures: departures(&path, &history, remembered),
            history,
        });
        self.pasts.insert(path, past);
    }
}

impl StoredState {
    /// Why the state cannot be read, if it cannot.
    pub fn failure(&self) -> Option<&Failure> {
        match self {
            Self::Unreadable(failure) => Some(failure),
            Self::NotRead | Self::Readable(_) => None,
        }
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
