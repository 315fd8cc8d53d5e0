//! The order of tags: the ways to read a tag so that it can be compared with another.
//!
//! `number` reads digits of any length, and the other files build on it. `version` reads a semantic
//! version and `range` says which versions a policy's `semver` admits. `shape` reads a tag for a
//! policy's `bump`, with the help of `prefix`, `suffix` and `runtime`, and `successor` recognises
//! the later tags of another shape. The choice among the tags that a registry lists is made in
//! `decide::tags`. `line` compares tags loosely, for promotions. `size` tells a patch from a minor
//! or a major update.

mod line;
pub mod number;
mod prefix;
mod range;
pub mod runtime;
mod shape;
mod size;
mod successor;
mod suffix;
pub mod version;

use std::cmp::Ordering;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

pub use self::line::{Line, has_lower_version, names_a_commit};
pub use self::range::{Range, RangeError};
pub use self::shape::ShapedTag;
pub use self::size::UpdateSize;
pub use self::successor::Successor;
use super::Tag;

// How far a policy's `bump` lets a version rise. A doc comment here would enter the schema.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Bump {
    /// Only the patch version may rise, as from 1.2.3 to 1.2.9.
    Patch,
    /// The minor and patch versions may rise, as from 1.2.3 to 1.9.0.
    Minor,
    /// Every part of the version may rise, as from 1.2.3 to 2.0.0.
    Major,
}

/// Why a tag is not chosen to replace the current one. `tagpin explain` lists the reasons in this
/// order, so those of the tags that came closest to being chosen are first.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Rejection {
    /// The policy's `tags` sets no order, so the site keeps its tag.
    NoOrder,
    /// `bump` finds no version in the current tag.
    NoShape,
    /// `newest` needs the build time of the current tag, which the registry no longer tells.
    CurrentIsGone,
    /// The tag is better than the current one, but not among the best few.
    Outranked,
    /// The tag raises a part of the version that `bump` keeps.
    BeyondBump,
    /// The version is outside the `semver` range.
    OutOfRange,
    /// The tag matches `exclude`.
    Excluded,
    /// The tag is a prerelease, and neither the current tag nor the range allows one.
    Prerelease,
    /// The tag ranks the same as the current one.
    Tie,
    /// The tag ranks below the current one.
    Lower,
    /// One tag has a date or a build number where the other has a small number.
    OtherMagnitude,
    /// The bare number after the version differs, and is the version of a runtime.
    OtherRuntime,
    /// The text after the version differs, as `-alpine` does from `-slim`.
    OtherVariant,
    /// The version has another number of parts, as `1.2` has from `1.2.3`.
    OtherParts,
    /// The text before the version differs, as in `v1.2` and `1.2`.
    OtherPrefix,
    /// The order finds no version, number or build time for the tag.
    Unreadable,
    /// The tag does not match `pattern`.
    Unmatched,
    /// The tag names a signature or another attachment, not an image.
    Attachment,
}

/// Compares two tags where no policy gives an order. `None` unless both are versions of one shape
/// and neither may be a commit hash.
pub fn compare_versions(one: &Tag, another: &Tag) -> Option<Ordering> {
    let one = certain_version(one)?;
    let another = certain_version(another)?;
    if !one.is_comparable_to(&another) {
        return None;
    }
    Some(one.cmp(&another))
}

/// `None` if the tag has no version, or if what looks like one may be a commit hash.
fn certain_version(tag: &Tag) -> Option<ShapedTag> {
    ShapedTag::parse(tag.as_str()).filter(|shaped| !shaped.may_hold_a_hash())
}
