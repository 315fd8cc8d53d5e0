//! Flux's image objects, as they stand in a tree. Nothing here does I/O.

mod catalog;
pub mod labels;
mod objects;
mod patches;
mod place;
#[cfg(test)]
mod tests;
mod tracked;

pub use catalog::Catalog;
pub use objects::{Automation, ImagePolicy, ImageRepository, Objects};
pub use place::{Meta, Namesakes};
pub use tracked::Tracked;
