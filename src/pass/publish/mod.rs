//! Turns a plan into changed files and commits.

pub mod commits;
mod files;

pub use commits::{commit_updates, read_for_edit};
pub use files::{Rewritten, diff_of, rewrite_files};
