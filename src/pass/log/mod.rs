//! Reads the history of files from git's log, for `history` to interpret.
//!
//! - `reader` is the entry point for a pass, and fetches more commits when they are needed.
//! - `timeline` is the entry point for `tagpin history`.
//! - `recent` lists the latest commits for the status page, and needs none of the rest.
//! - `commits` caches the branch's commits, each with the files that it changed, and `branches`
//!   finds those that a merge brings in.
//! - `file_history` follows the sites of one file through those commits, and caches how far it got.
//!   `saved` keeps that for the next process, and `context` scans the old versions.
//! - `origins` finds where a site that is new to a file came from, and `merges` adds what happened
//!   to it on a merged branch. `overrides` adds what a new overlay replaced, and `authors` tells a
//!   person's move from tagpin's where a commit's trailers mislead.

mod authors;
mod branches;
mod commits;
mod context;
mod file_history;
mod merges;
mod origins;
mod overrides;
mod reader;
mod recent;
mod saved;
pub mod timeline;

pub use reader::{HistoryCache, HistoryRequest, read_from_checkout};
pub use recent::{RecentChange, read_recent_changes};
pub use saved::SavedHistories;
