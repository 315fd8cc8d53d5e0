//! Flux's image objects, as they stand in a tree. Nothing here does I/O.

pub mod labels;
pub mod objects;
pub mod patches;
pub mod place;

pub use objects::{Automation, ImagePolicy, ImageRepository, Objects};
pub use place::{Meta, Namesakes};
