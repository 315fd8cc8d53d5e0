//! Joins Flux's image objects from all the files of a tree, so that a marker finds its ImagePolicy.

mod catalog;
#[cfg(test)]
mod tests;
mod tracked;

pub use catalog::Catalog;
pub use tracked::Tracked;
