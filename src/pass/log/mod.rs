//! Reads the history of files from git's log, for `history` to interpret.
//!
//! - `reader` is the entry point for a pass, and fetches more commits when they are needed.
//! - `timeline` is the entry point for `tagpin history`.
//! - `commits` caches the branch's first-parent commits, each with the files that it changed.
//! - `revisions` follows one file back through those commits, with `renames` and `splits` to find
//!   where an added file came from.
//! - `file_history` turns a file's revisions into moves of images, which `context` scans them for.
//! - `merges` looks into the branches that merge commits bring in.

mod commits;
mod context;
mod file_history;
mod merges;
mod reader;
mod renames;
mod revisions;
mod splits;
pub mod timeline;

pub use commits::Log;
pub use reader::{read_from_checkout, read_from_remote};
