//! Turns a plan into changed files and commits.

mod commits;
mod files;
pub mod pulls;

pub use commits::{Commit, build_commits};
pub use files::{Rewritten, rewrite_files};
