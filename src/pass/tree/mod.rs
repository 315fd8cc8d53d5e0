//! Where the files of a survey come from: a commit, or a checkout on disk.

mod commit;
mod disk;

pub use commit::CommitScanner;
pub use disk::Checkout;
