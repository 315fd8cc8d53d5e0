//! Turns a plan's updates into changed files (`files`), and those into commits (`commits`) or
//! writes to a checkout (`checkout`). Each function takes a plan, and returns it without the change
//! sets that could not be written.

mod checkout;
mod commits;
mod files;

pub use checkout::write_to_checkout;
pub use commits::{commit_pushes, commit_rewritten, read_for_edit, read_regular_file};
pub use files::{RewrittenFile, diff_of, rewrite_updates};
