//! A tag as `bump` reads it: a version, and the text around it that must stay the same.
//!
//! `v1.27.3-rc.2-alpine` has the prefix `v`, the parts 1, 27 and 3, the prerelease `-rc.2` and the
//! variant `-alpine`. Its shape is its prefix, its number of parts and its variant. `bump` moves a
//! site only between tags of one shape.

use std::sync::LazyLock;

use regex::Regex;

use super::number::{Number, runs};
use super::prefix::{length_of_dotted_numbers, start_of_version};
use super::suffix::{COUNTER_PLACEHOLDER, Stage, Suffix};
use super::{Bump, Rejection};

/// A first number with this many digits may be a date or a build number.
pub(super) const LONG_FIRST_NUMBER: usize = 3;
/// A later number with this many digits may be a date or a build number.
const LONG_LATER_NUMBER: usize = 6;

/// A tag, split into its shape and the numbers that rank it. Tag choice uses it for `bump`, and to
/// compare tags where no policy orders them.
///
/// The fields are in order of rank, so tags of one shape sort together, and by version.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct ShapedTag {
    pub(super) shape: Shape,
    pub(super) parts: Vec<Number>,
    pub(super) stage: Stage,
    /// The 2 of `-rc.2`.
    prerelease_number: Option<Number>,
    /// The numbers that count builds of one version, such as the 4 of `-r4`.
    pub(super) counters: Vec<Number>,
}

/// What two tags must share for one to replace the other.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub(super) struct Shape {
    /// The text before the version.
    pub prefix: Box<str>,
    part_count: usize,
    /// Whether the version is a date with dashes or with a time, rather than dotted numbers.
    is_date: bool,
    /// The text after the version, as [`Suffix::variant`] gives it.
    pub variant: String,
}

impl ShapedTag {
    /// `None` if the tag holds no version.
    pub fn parse(text: &str) -> Option<Self> {
        let (prefix, rest) = text.split_at(start_of_version(text)?);
        let date_length = length_of_date(rest);
        let version_length = date_length.unwrap_or_else(|| length_of_dotted_numbers(rest));
        let (version, suffix) = rest.split_at(version_length);
        let parts: Vec<Number> = runs(version).filter_map(Number::parse).collect();
        let suffix = Suffix::parse(suffix);
        Some(Self {
            shape: Shape {
                prefix: prefix.into(),
                part_count: parts.len(),
                is_date: date_length.is_some(),
                variant: suffix.variant,
            },
            parts,
            stage: suffix.stage,
            prerelease_number: suffix.prerelease_number,
            counters: suffix.counters,
        })
    }

    /// Why `bump` may not go from `current` to this tag, or `None` if it may. `None` does not say
    /// that this tag is the higher one.
    pub fn objection(&self, current: &Self, bump: Bump) -> Option<Rejection> {
        if let Some(difference) = self.shape.difference_from(&current.shape) {
            return Some(difference);
        }
        if !self.is_comparable_to(current) {
            return Some(Rejection::OtherMagnitude);
        }
        if self.stage != Stage::Release && current.stage == Stage::Release {
            return Some(Rejection::Prerelease);
        }
        if self.parts_kept_by(bump).eq(current.parts_kept_by(bump)) {
            return None;
        }
        if self > current {
            Some(Rejection::BeyondBump)
        } else {
            Some(Rejection::Lower)
        }
    }

    /// Whether both tags number the same thing: they have one shape, and neither has a date or a
    /// build number where the other has a version.
    pub fn is_comparable_to(&self, other: &Self) -> bool {
        if self.shape != other.shape {
            return false;
        }
        have_like_sizes(self.numbers(), other.numbers())
    }

    /// The number that follows the version after a dash alone, as the 22 of `4.0.13-22-trixie`
    /// does. The tag itself does not tell whether that is a revision or a runtime's version.
    pub fn bare_number(&self) -> Option<&Number> {
        let after_dash = self.shape.variant.strip_prefix('-')?;
        if !after_dash.starts_with(COUNTER_PLACEHOLDER) {
            return None;
        }
        self.counters.first()
    }

    /// Whether this tag sorts above all that `bump` can reach from `current`. If so, so does every
    /// tag that sorts higher, and a search through sorted tags can stop.
    pub fn is_out_of_reach(&self, current: &Self, bump: Bump) -> bool {
        if self.shape != current.shape {
            return self.shape > current.shape;
        }
        if self.parts_kept_by(bump).gt(current.parts_kept_by(bump)) {
            return true;
        }
        match (self.parts.first(), current.parts.first()) {
            (Some(ours), Some(theirs)) => ours.is_far_above(theirs, LONG_FIRST_NUMBER),
            _ => false,
        }
    }

    pub fn is_prerelease(&self) -> bool {
        self.stage != Stage::Release
    }

    /// Whether one of the tag's numbers could be a commit hash that happens to have no letter.
    pub fn may_hold_a_hash(&self) -> bool {
        self.numbers()
            .any(|number| number.length() >= LONG_LATER_NUMBER && !looks_like_time(number))
    }

    /// The first part of the version. `None` for a date or a build number.
    pub(super) fn major(&self) -> Option<&Number> {
        let first = self.parts.first()?;
        let is_build_number = self.parts.len() == 1 && first.length() >= LONG_FIRST_NUMBER;
        let is_major = !self.shape.is_date && !is_build_number && !looks_like_time(first);
        is_major.then_some(first)
    }

    /// Whether this version is the lower one, by the parts that both have, whatever their shapes.
    pub(super) fn is_below(&self, other: &Self) -> bool {
        if self.is_comparable_to(other) {
            return self < other;
        }
        if self.major().is_some() != other.major().is_some() {
            return false;
        }
        let mut pairs = self.parts.iter().zip(&other.parts);
        match pairs.find(|(ours, theirs)| ours != theirs) {
            Some((ours, theirs)) => ours < theirs && !theirs.is_far_above(ours, LONG_FIRST_NUMBER),
            None => self.stage < other.stage,
        }
    }

    /// The parts of the version, then the counters.
    fn numbers(&self) -> impl Iterator<Item = &Number> {
        self.parts.iter().chain(&self.counters)
    }

    /// The leading parts of the version, which `bump` does not let change.
    pub(super) fn parts_kept_by(&self, bump: Bump) -> impl Iterator<Item = &Number> {
        let count = match bump {
            Bump::Major => 0,
            Bump::Minor => 1,
            Bump::Patch => 2,
        };
        self.parts.iter().take(count)
    }
}

impl Shape {
    /// The first way in which the two shapes differ, or `None` if they are the same.
    fn difference_from(&self, other: &Self) -> Option<Rejection> {
        if self.prefix != other.prefix {
            Some(Rejection::OtherPrefix)
        } else if self.part_count != other.part_count || self.is_date != other.is_date {
            Some(Rejection::OtherParts)
        } else if self.variant != other.variant {
            Some(Rejection::OtherVariant)
        } else {
            None
        }
    }
}

/// False if one of the lists has a date or a build number where the other has a small number.
pub(super) fn have_like_sizes<'a>(
    one: impl IntoIterator<Item = &'a Number>,
    another: impl IntoIterator<Item = &'a Number>,
) -> bool {
    for (position, (ours, theirs)) in one.into_iter().zip(another).enumerate() {
        let long = match position {
            0 => LONG_FIRST_NUMBER,
            _ => LONG_LATER_NUMBER,
        };
        if ours.is_far_above(theirs, long) || theirs.is_far_above(ours, long) {
            return false;
        }
    }
    true
}

pub(super) fn looks_like_time(number: &Number) -> bool {
    match number.length() {
        // A date such as 20240330, alone or with minutes or seconds.
        8 | 12 | 14 => number.digits().starts_with("20"),
        // A Unix time in seconds or milliseconds.
        10 | 13 => number.digits().starts_with(['1', '2']),
        _ => false,
    }
}

/// The length of the date that `text` starts with, if it does. A date with dashes, or any date with
/// a time, is one version: `2024-03-30`, `2024-03-30T09-41-56Z`, `20240330T094156Z`.
fn length_of_date(text: &str) -> Option<usize> {
    static DATE: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"(?-u)^20\d\d(-\d\d-\d\d(T\d\d(-?\d\d){1,2}|\b)|\d{4}T\d{4,6})").ok()
    });
    // Most tags are no date, and this test is much quicker than the regular expression.
    if !text.starts_with("20") {
        return None;
    }
    let date = DATE.as_ref()?.find(text)?;
    Some(date.end())
}
