//! Turns a plan's updates into changed files (`files`), and those into commits (`commits`) or
//! writes to a checkout (`checkout`). Each function takes a plan, and returns it without the change
//! sets that could not be written. `push` sends the commits to the branch, in `parts` if need be.

mod checkout;
mod commits;
mod files;
mod parts;
mod push;

pub use checkout::write_to_checkout;
pub use commits::{CommitBase, commit_pushes, commit_rewritten, read_for_edit, read_regular_file};
pub use files::{RewrittenFile, diff_of, rewrite_updates};
pub use push::{PushResult, push_updates};
