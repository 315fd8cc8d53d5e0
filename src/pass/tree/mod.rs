//! Where the files of a survey come from: a commit, or a checkout on disk.
//!
//! The daemon reads a commit, with `commit` and `commit_tree`. The commands read a checkout, with `disk`, which has
//! `named_path` find the checkout of each path argument and `listing` list the checkout's files.

mod commit;
mod commit_tree;
mod disk;
mod listing;
mod named_path;

pub use commit::{CommitScanner, ScannedCommit};
pub use commit_tree::CommitTree;
pub use disk::{Checkout, Exemptions};
pub use named_path::ResolvePathError;
