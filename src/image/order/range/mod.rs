//! The range language that Flux and Argo CD Image Updater share. Its quirks are kept, so that a
//! range carries over from either with the same meaning.
//!
//! This file reads how comparators are joined: by a space or comma ("and"), by `||` ("or"), and as
//! `a - b`. `comparator` reads and applies a single one, such as `>=1.2`.

mod comparator;
#[cfg(test)]
mod tests;

use std::fmt;
use std::str::FromStr;

use self::comparator::{Comparator, Operator};
use super::version::Version;

/// The semantic versions that a policy's `semver` admits, such as `>=1.2 <2 || 3.x`. It prints as
/// it was written.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Range {
    text: String,
    /// The groups between the `||`. A version must satisfy every comparator of one group.
    groups: Vec<Vec<Comparator>>,
}

/// Text that is not a [`Range`].
#[derive(Debug, thiserror::Error)]
#[error("{text:?} is not a range: {source}; write it like `1.x`, `~1.2` or `>=1.2 <2`")]
pub struct RangeError {
    text: String,
    source: SyntaxError,
}

/// What is wrong within the text of a range.
#[derive(Debug, thiserror::Error)]
enum SyntaxError {
    #[error("a version is missing")]
    MissingVersion,
    #[error("{word:?} is not a version")]
    NotAVersion { word: String },
    #[error("the two ends of `a - b` take no operator")]
    OperatorInInterval,
}

impl FromStr for Range {
    type Err = RangeError;

    fn from_str(text: &str) -> Result<Self, RangeError> {
        let groups: Result<_, _> = text.split("||").map(read_group).collect();
        let groups = groups.map_err(|source| RangeError {
            text: text.into(),
            source,
        })?;
        Ok(Self {
            text: text.into(),
            groups,
        })
    }
}

impl Range {
    /// Whether `version` is in the range.
    pub fn admits(&self, version: &Version) -> bool {
        self.groups.iter().any(|group| group_admits(group, version))
    }
}

fn group_admits(group: &[Comparator], version: &Version) -> bool {
    // One comparator with a prerelease opens its whole group to every prerelease.
    if version.is_prerelease() && !group.iter().any(Comparator::names_a_prerelease) {
        return false;
    }
    group.iter().all(|comparator| comparator.admits(version))
}

/// Reads one or more comparators that are joined by spaces or commas.
fn read_group(text: &str) -> Result<Vec<Comparator>, SyntaxError> {
    let mut group = Vec::new();
    let mut rest = text.trim();
    loop {
        let first = Comparator::read(&mut rest)?;
        if let Some(after_dash) = rest.strip_prefix("- ") {
            rest = after_dash.trim_start();
            let last = Comparator::read(&mut rest)?;
            group.extend(interval(first, last)?);
        } else {
            group.push(first);
        }
        if rest.is_empty() {
            return Ok(group);
        }
        rest = rest.strip_prefix(',').unwrap_or(rest).trim_start();
    }
}

/// Turns `lower - upper` into `>=lower <=upper`.
fn interval(mut lower: Comparator, mut upper: Comparator) -> Result<[Comparator; 2], SyntaxError> {
    // A version with no operator is read as `=`.
    if lower.operator != Operator::Equal || upper.operator != Operator::Equal {
        return Err(SyntaxError::OperatorInInterval);
    }
    lower.operator = Operator::AtLeast;
    upper.operator = Operator::AtMost;
    Ok([lower, upper])
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl serde::Serialize for Range {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}
