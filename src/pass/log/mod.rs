//! Reads and writes what `memory` holds: the branch's history, and the state ref.

mod commits;
mod reader;
mod renames;
mod splits;
pub mod timeline;

pub use commits::Log;
pub use reader::Historian;
