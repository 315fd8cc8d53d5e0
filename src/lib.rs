//! Keeps `name:tag@sha256:…` current in git.

mod config;
mod git;
mod http;
mod image;
mod registry;
mod rewrite;
mod scan;
#[cfg(test)]
mod testing;

pub use image::{Digest, Name, ParseError, Reference, Tag};
