//! Joins Flux's image objects from all the files of a tree, so that a marker finds its ImagePolicy.
//!
//! `catalog` collects the objects and answers for a marker. On the way, `patches` applies or
//! detects the patches of overlays, and `tracked` translates an ImagePolicy and its ImageRepository
//! into a policy of ours. `error` says why an ImagePolicy cannot be used.

mod catalog;
mod error;
mod patches;
#[cfg(test)]
mod tests;
mod tracked;

pub use catalog::{Catalog, PolicyLookup};
pub use error::UnusablePolicy;
pub use tracked::Tracked;
