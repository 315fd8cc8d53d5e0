//! What the git history and the stored state say: which images people rolled back, and how long
//! each digest has been available. Nothing here does I/O. `pass::log` reads the history, and
//! `pass::state_store` reads and writes the state.
//!
//! From the history:
//! - `moves` turns two versions of a file into the changes of its images.
//! - `rollbacks` finds the rollbacks among those changes, and `holds` says what a rollback keeps
//!   out.
//! - `timeline` lists where an image has stood, for `tagpin history`.
//! - `edited_tags` finds a tag that a person changed beside its old digest.
//! - `trailers` recognises tagpin's own commits, and `object_id` names commits and blobs.
//!
//! In the stored state:
//! - `state_file` is the format of `state.json`, which has a `branch_state` for each branch.
//! - `sightings` records since when a tag or a promotion's source has held a digest.
//! - `next_state` and `kept_holds` work out the state that a pass leaves behind.
//!
//! `rejections` has what people refused by closing pull requests.
//! `sources` says what the sources of each promotion hold now: `source_sites` finds their sites,
//! and `counterparts` those that each promoted site follows. `memory` gathers all of the above for
//! `decide`.

mod branch_state;
mod counterparts;
mod edited_tags;
mod holds;
mod kept_holds;
mod memory;
mod moves;
mod next_state;
mod object_id;
mod rejections;
mod rollbacks;
mod sightings;
mod source_sites;
mod sources;
mod state_file;
mod timeline;
pub mod trailers;

use chrono::{DateTime, Utc};

pub use branch_state::BranchState;
pub use edited_tags::{CommittedTags, tag_before_logged_edit};
pub use holds::{AnalysedHistory, Hold, TagOrder};
pub use memory::{LoadedHistory, Memory, MissingHistory, StoredState};
pub use moves::{Commit, Contents, FileHistory, Move, Version, moves_between};
pub use next_state::{PassSummary, Waiters, WaitersByTarget};
pub use object_id::ObjectId;
pub use rejections::{RejectedChange, RejectedPin, Rejection, Rejections};
pub use sightings::{Observed, SightingLog, Watched};
pub use source_sites::NoSourcePin;
pub use sources::{Source, Sources};
pub use state_file::{InvalidStateFile, StateFile};
pub use timeline::{Stay, Timeline, stays};

/// Formats a time for the reason of a decision.
pub fn format_time(time: DateTime<Utc>) -> String {
    time.format("%Y-%m-%d %H:%M:%S UTC").to_string()
}
