//! Reads and writes what `memory` holds: the branch's history, and the state ref.

mod historian;
mod keeper;
mod log;
mod renames;
pub mod timeline;

pub use historian::Historian;
pub use keeper::Keeper;
pub use log::Log;
