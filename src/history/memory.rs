//! Everything about the past of one branch that a decision may consult.

use std::collections::HashMap;
use std::sync::Arc;

use chrono::{DateTime, Utc};

use super::hold_index::HoldIndex;
use super::{
    AnalysedHistory, BranchState, BuildSummary, FileHistory, Hold, KnownSigners, Rejections,
    Sources,
};
use crate::failure::Failure;
use crate::image::Digest;

/// What one pass knows of a branch's past: the stored state, the histories of files, and the pull
/// requests that people closed. `decide` reads it, and the pass adds each file's history when a
/// decision asks for that.
#[derive(Debug, Default)]
pub struct Memory {
    pub state: StoredState,
    /// The stored state, if it was read. Unlike `state`, it is there for a command that counts no
    /// waits too.
    pub(super) stored: Option<Arc<BranchState>>,
    pub sources: Sources,
    /// Empty unless the sites are those of a working tree.
    pub committed_tags: super::CommittedTags,
    histories: HashMap<Arc<str>, Arc<LoadedHistory>>,
    /// The history that was added last. The next one shares it if both are empty, as those of most
    /// files in a large repository are.
    last_added: Option<Arc<LoadedHistory>>,
    pub rejections: Rejections,
    /// What people have replaced, in all the files whose history was read and in the stored state.
    pub holds: HoldIndex,
}

/// The branch's part of `state.json`, if there is one to use.
#[derive(Debug, Clone, Default)]
pub enum StoredState {
    /// The command does not read the state. Only the daemon keeps one.
    #[default]
    NotRead,
    Readable(Arc<BranchState>),
    /// The state is corrupt or too new. The message says how to recover.
    Unreadable(Failure),
}

/// What came of reading one file's history.
#[derive(Debug)]
pub enum LoadedHistory {
    Readable(AnalysedHistory),
    Unreadable(Failure),
}

/// The files whose history must be read before a decision can go on.
#[derive(Debug, PartialEq, Eq)]
pub struct MissingHistory(pub Vec<Arc<str>>);

impl Memory {
    pub fn new(state: StoredState, sources: Sources) -> Self {
        let stored = match &state {
            StoredState::Readable(stored) => Some(Arc::clone(stored)),
            StoredState::NotRead | StoredState::Unreadable(_) => None,
        };
        Self {
            holds: HoldIndex::of(&state),
            stored,
            state,
            sources,
            ..Self::default()
        }
    }

    /// For a command that obeys what the stored state says of people, but leaves waits to the daemon.
    pub fn without_waits(self) -> Self {
        Self {
            state: StoredState::NotRead,
            ..self
        }
    }

    /// For a command that overrules waits and holds, but not `signer: same`.
    pub fn of_signers(signers: KnownSigners) -> Self {
        let state = BranchState {
            signers,
            ..BranchState::default()
        };
        Self {
            stored: Some(Arc::new(state)),
            ..Self::default()
        }
    }

    /// Who signed the pinned images, as far as the stored state was read and says so.
    pub fn known_signers(&self) -> &KnownSigners {
        static NONE: KnownSigners = KnownSigners::new();
        self.stored.as_ref().map_or(&NONE, |state| &state.signers)
    }

    /// The stored summary of an image that a hold keeps out.
    pub fn held_build(&self, digest: &Digest) -> Option<&BuildSummary> {
        self.stored.as_ref()?.held_builds.get(digest)
    }

    /// The history of a file. The error asks the pass to read it, and to decide again.
    pub fn history(&self, path: &Arc<str>) -> Result<&LoadedHistory, MissingHistory> {
        self.histories
            .get(path)
            .map(Arc::as_ref)
            .ok_or_else(|| MissingHistory(vec![Arc::clone(path)]))
    }

    /// When the person made the commit that causes a hold. `None` if no history shows that commit.
    pub fn time_of(&self, hold: &Hold) -> Option<DateTime<Utc>> {
        let LoadedHistory::Readable(file) = self.histories.get(&hold.path)?.as_ref() else {
            return None;
        };
        let mut steps = file.history.timelines.iter().flat_map(|one| &one.steps);
        let cause = steps.find(|step| step.change.commit.id == hold.commit)?;
        Some(cause.change.commit.time)
    }

    /// The history of a file, if that has been read.
    pub fn loaded_history(&self, path: &str) -> Option<&FileHistory> {
        match self.histories.get(path)?.as_ref() {
            LoadedHistory::Readable(file) => Some(&file.history),
            LoadedHistory::Unreadable(_) => None,
        }
    }

    /// Adds the history of a file, or the error that reading it gave.
    pub fn add_history(&mut self, path: Arc<str>, history: Result<FileHistory, Failure>) {
        let loaded = match history {
            Ok(history) => LoadedHistory::Readable(self.holds.analyse(&path, history)),
            Err(failure) => LoadedHistory::Unreadable(failure),
        };
        let shared = match self.last_added.take() {
            Some(last) if are_equally_empty(&last, &loaded) => last,
            _ => Arc::new(loaded),
        };
        self.histories.insert(path, Arc::clone(&shared));
        self.last_added = Some(shared);
    }
}

/// Whether both histories were read from the same log, and have no timeline and no hold.
fn are_equally_empty(one: &LoadedHistory, other: &LoadedHistory) -> bool {
    let (LoadedHistory::Readable(one), LoadedHistory::Readable(other)) = (one, other) else {
        return false;
    };
    let is_empty =
        |file: &AnalysedHistory| file.history.timelines.is_empty() && file.holds.is_empty();
    is_empty(one)
        && is_empty(other)
        && one.history.is_whole == other.history.is_whole
        && Arc::ptr_eq(&one.history.commit_ages, &other.history.commit_ages)
        && Arc::ptr_eq(&one.history.last_changes, &other.history.last_changes)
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
