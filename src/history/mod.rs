//! What the git history and the stored state say: which images people rolled back, and how long
//! each digest has been available. Nothing here does I/O. `pass::log` reads the history, and
//! `pass::state_store` reads and writes the state.
//!
//! From the history:
//! - `moves` are the changes of a file's images, and a `site_timeline` has those of one site.
//! - `replay` finds in a timeline what people have replaced, and `holds` says what that keeps out.
//! - `analysed` gathers the holds of one file, and `hold_index` those of the whole repository.
//! - `seen_tip` finds what a forced push replaced, which no commit shows.
//! - `timeline` lists where an image has stood, for `tagpin history`, and `earlier_versions` what
//!   one site ran, for `tagpin rollback`.
//! - `own_updates` lists what an automatic rollback may undo.
//! - `edited_tags` finds a tag that a person changed beside its old digest.
//! - `trailers` recognises tagpin's own commits, and `object_id` names commits and blobs.
//!
//! In the stored state:
//! - `state_file` is the format of `state.json`, which has a `branch_state` for each branch.
//! - `sightings` records since when a tag or a promotion's source has held a digest.
//! - `builds` sums up each image that is held, in case it is deleted from its registry.
//! - `signers` records who signed each pinned image.
//! - `seen_edits` records what a source in another repository held when a person edited a site.
//! - `kept_digests` records for which pins `keep` has made its tags.
//! - `next_state` and `kept_holds` work out the state that a pass leaves behind.
//!
//! `rejections` has what people refused by closing pull requests.
//! `sources` says what the sources of each promotion hold now: `source_sites` finds their sites,
//! `stage_sites` also in the `source_repositories`, and `counterparts` those that each promoted site
//! follows. `memory` gathers all of the above for `decide`.

mod analysed;
mod branch_state;
mod builds;
mod counterparts;
mod earlier_versions;
mod edited_tags;
mod hold_index;
mod holds;
mod kept_digests;
mod kept_holds;
mod memory;
mod moves;
mod next_state;
mod object_id;
mod own_updates;
mod rejections;
mod replay;
mod seen_edits;
mod seen_tip;
mod sightings;
mod signers;
mod site_timeline;
mod source_repositories;
mod source_sites;
mod sources;
mod stage_sites;
mod state_file;
mod timeline;
pub mod trailers;

use chrono::{DateTime, Utc};

pub use analysed::AnalysedHistory;
pub use branch_state::BranchState;
pub use builds::BuildSummary;
pub use earlier_versions::{EarlierVersion, EarlierVersions};
pub use edited_tags::{CommittedTags, tag_before_logged_edit};
pub use holds::{Hold, HoldCause, TagOrder, is_of_line};
pub use kept_digests::{KeepRecord, KeepRecords};
pub use memory::{LoadedHistory, Memory, MissingHistory, StoredState};
pub use moves::{Commit, Contents, FileHistory, Move, Version};
pub use next_state::{PassSummary, Waiters, WaitersByTarget};
pub use object_id::ObjectId;
pub use own_updates::OwnUpdate;
pub use rejections::{Closing, RejectedChange, RejectedPin, Rejection, Rejections};
pub use seen_edits::SeenEdit;
pub use seen_tip::{Difference, SeenTip};
pub use sightings::{Observed, SightingLog, Watched};
pub use signers::{DigestsInUse, KnownSigners};
pub use site_timeline::{Place, SiteTimeline, Step, StepKind};
pub use source_repositories::{SourceRepositories, SourceRepository};
pub use source_sites::NoSourcePin;
pub use sources::{Source, Sources};
pub use state_file::{InvalidStateFile, StateFile};
pub use timeline::{Stay, Timeline, stays};

/// Formats a time for the reason of a decision.
pub fn format_time(time: DateTime<Utc>) -> String {
    time.format("%Y-%m-%d %H:%M:%S UTC").to_string()
}

/// The name in a commit's author, which git writes as `Name <email>`.
pub fn author_name(author: &str) -> &str {
    author
        .split_once(" <")
        .map_or(author, |(name, _email)| name)
}
