//! Why each tag lost, in a few lines however many there are.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

use super::contest::{Contest, MOST_CANDIDATES};
use super::key::{self, Key};
use crate::config::tags::{Order, Tags};
use crate::decide::{Fact, Facts, MissingFacts};
use crate::image::order::Bump;
use crate::image::order::Rejection;
use crate::image::order::number::{Number, runs};
use crate::image::{Name, Tag};

const MOST_EXAMPLES: usize = 5;

/// Every listed tag but the current one is in `better`, or is counted in `lost`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Explanation {
    pub listed: usize,
    /// Best first.
    pub better: Vec<Tag>,
    /// The nearest misses first.
    pub lost: Vec<Lost>,
}

/// The tags that lost for one reason.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Lost {
    pub reason: String,
    pub count: usize,
    /// The highest few.
    pub examples: Vec<Tag>,
}

pub fn explain(
    rule: &Tags,
    name: &Name,
    current: &Tag,
    facts: &Facts,
) -> Result<Fact<Explanation>, MissingFacts> {
    let contest = known!(Contest::new(rule, name, current, facts)?);
    let better = contest.winners();
    let mut losers = BTreeMap::<Rejection, Vec<&Tag>>::new();
    for (key, tag) in contest
        .ranking
        .iter()
        .filter(|(_, tag)| tag != current && !better.contains(tag))
    {
        losers
            .entry(contest.loss(key, tag).unwrap_or(Rejection::Outranked))
            .or_default()
            .push(tag);
    }
    let ranked: HashSet<&Tag> = contest.ranking.iter().map(|(_, tag)| tag).collect();
    for tag in contest
        .listing
        .tags()
        .iter()
        .filter(|tag| *tag != current && !ranked.contains(tag))
    {
        let loss = match rule.order() {
            None => Some(Rejection::NoOrder),
            Some(Order::Newest) => key::filter(rule, tag).err(),
            Some(_) => Key::of_candidate(rule, tag).err(),
        };
        losers
            .entry(loss.unwrap_or(Rejection::Unreadable))
            .or_default()
            .push(tag);
    }
    let lost = losers.into_iter().map(|(loss, mut tags)| {
        if !matches!(loss, Rejection::Outranked | Rejection::Lower) {
            tags.sort_by_cached_key(|tag| Reverse(prominence(tag)));
        }
        let examples = tags
            .iter()
            .take(MOST_EXAMPLES)
            .map(|tag| (*tag).clone())
            .collect();
        Lost {
            reason: loss.describe(rule, current),
            count: tags.len(),
            examples,
        }
    });
    Ok(Fact::Known(Explanation {
        listed: contest.listing.tags().len(),
        better,
        lost: lost.collect(),
    }))
}

/// A high version is what a reader looks for, so tags with a dot come before hashes and dates.
fn prominence(tag: &Tag) -> (bool, Vec<Number>) {
    (
        tag.as_str().contains('.'),
        runs(tag.as_str()).filter_map(Number::parse).collect(),
    )
}

impl Rejection {
    pub(super) fn describe(self, rule: &Tags, current: &Tag) -> String {
        match (self, rule.order()) {
            (Self::NoOrder, _) => "`tags` sets no order".into(),
            (Self::NoShape, _) => {
                format!("`bump` finds no version in {current}; write a versioned tag once by hand")
            }
            (Self::CurrentIsGone, _) => {
                format!(
                    "{current} is gone, and its build time with it; set `allowDowngrade`, or edit the tag"
                )
            }
            (Self::Outranked, _) => format!("not among the {MOST_CANDIDATES} best"),
            (Self::BeyondBump, Some(Order::Bump(Bump::Patch))) => {
                "`bump: patch` keeps the first two parts".into()
            }
            (Self::BeyondBump, _) => "`bump: minor` keeps the first part".into(),
            (Self::OutOfRange, Some(Order::Semver(range))) => {
                format!("outside the range `{range}`")
            }
            (Self::OutOfRange, _) => "outside the range".into(),
            (Self::Excluded, _) => "matches `exclude`".into(),
            (Self::Prerelease, Some(Order::Semver(_))) => {
                "any suffix is a prerelease, which only a range with `-0` admits".into()
            }
            (Self::Prerelease, _) => format!("a prerelease, and {current} is not"),
            (Self::Tie, _) => format!("ties with {current}, which stays"),
            (Self::Lower, Some(Order::Newest)) => format!("built before {current}"),
            (Self::Lower, _) => format!("ranks below {current}"),
            (Self::OtherMagnitude, _) => {
                format!("its numbers are of another size than those of {current}: a date or build")
            }
            (Self::OtherVariant, _) => format!("another variant than {current}"),
            (Self::OtherParts, _) => format!("another number of parts than {current}"),
            (Self::OtherPrefix, _) => format!("another prefix than {current}"),
            (Self::Unreadable, Some(Order::Semver(_))) => {
                "not a semantic version of three parts".into()
            }
            (Self::Unreadable, Some(Order::Numerical(_))) => "not a number".into(),
            (Self::Unreadable, Some(Order::Newest)) => "has no build time".into(),
            (Self::Unreadable, _) => "not a version".into(),
            (Self::Unmatched, _) => "does not match `pattern`".into(),
            (Self::Attachment, _) => "a signature or other attachment".into(),
        }
    }
}
