//! Reads the history of files from git's log, for `history` to interpret.

mod commits;
mod reader;
mod renames;
mod splits;
pub mod timeline;

pub use commits::Log;
pub use reader::{read_from_checkout, read_from_remote};
