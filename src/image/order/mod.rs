//! The order of tags: how a tag reads as a number, a semantic version or a shape, and which ranges admit it.

pub mod number;
mod range;
mod shape;
pub mod version;

use std::cmp::Ordering;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use range::Range;
pub use shape::Shaped;

use super::Tag;

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Bump {
    /// Keeps the first two parts.
    Patch,
    /// Keeps the first part.
    Minor,
    /// Lets every part rise.
    Major,
}

/// Why a tag is not chosen. The nearest misses come first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Loss {
    NoOrder,
    NoShape,
    CurrentIsGone,
    Outranked,
    BeyondBump,
    OutOfRange,
    Excluded,
    Prerelease,
    Tie,
    Lower,
    OtherMagnitude,
    OtherVariant,
    OtherParts,
    OtherPrefix,
    Unreadable,
    Unmatched,
    Attachment,
}

/// Compares tags under no rule: only versions of one shape, and never what may be commit hashes.
pub fn compare_versions(one: &Tag, another: &Tag) -> Option<Ordering> {
    let read = |tag: &Tag| Shaped::parse(tag.as_str()).filter(|shaped| !shaped.may_hold_a_hash());
    let (one, another) = (read(one)?, read(another)?);
    one.is_comparable_to(&another).then(|| one.cmp(&another))
}
