//! Says whether two renderings of a chart differ only as an edit of its values meant them to.
//!
//! - `rendering` parses what Helm printed, and lists its images and its differences from another.
//! - `effect` traces each difference to the edit whose digest it holds, and names any `harm`.
//! - `candidates` lists the places where a person's image map might take a digest, and `spots` the
//!   values that might pin one of a chart's default images.
//!
//! `pass::render` runs the programs, and tries those candidates in turn.

pub mod candidates;
mod effect;
mod harm;
mod rendering;
pub mod spots;
#[cfg(test)]
mod tests;

pub use effect::{Copies, Effect, Intent, Strictness, trace};
pub use harm::Harm;
pub use rendering::{Field, ImagePlace, Rendering, RenderingError};
