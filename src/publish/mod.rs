//! Turns a plan into changed files and commits.

mod commits;
mod files;
pub mod pulls;

pub use commits::commit_updates;
pub use files::{Rewritten, diff_of, rewrite_files};
