//! Says why each tag was not chosen, in a few lines however many tags there are.

use std::cmp::Reverse;
use std::collections::{BTreeMap, HashSet};

use serde::Serialize;

use super::choice::{MAX_CANDIDATES, TagChoice};
use super::sort_key::{self, SortKey};
use crate::config::tags::{Order, Tags};
use crate::decide::facts::known_or_return;
use crate::decide::{Fact, Facts, MissingFacts};
use crate::image::order::number::{Number, runs};
use crate::image::order::{Bump, Rejection};
use crate::image::{Reference, Tag};

/// How many tags are shown for each reason.
const MAX_EXAMPLES: usize = 5;

/// What a rule made of an image's tags, for `tagpin explain`. Every listed tag but the current one
/// is in `better`, or is counted in `lost`.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct Explanation {
    /// How many tags the registry lists.
    pub listed: usize,
    /// The tags that may replace the current one, best first.
    pub better: Vec<Tag>,
    /// The other tags, by reason. Those that came closest to being chosen are first.
    pub lost: Vec<RejectedTags>,
}

/// The tags that were not chosen for one reason.
#[derive(Debug, Clone, PartialEq, Eq, Serialize)]
pub struct RejectedTags {
    pub reason: String,
    pub count: usize,
    /// The highest few of the tags.
    pub examples: Vec<Tag>,
}

/// Explains the choice of a tag for a site that has `image`.
pub fn explain(
    rule: &Tags,
    image: &Reference,
    facts: &Facts,
) -> Result<Fact<Explanation>, MissingFacts> {
    let choice = known_or_return!(TagChoice::new(rule, image, facts)?);
    let current = &choice.current;
    let better = choice.best_tags(MAX_CANDIDATES);

    let mut by_rejection = BTreeMap::<Rejection, Vec<Tag>>::new();
    let mut ranked_tags = HashSet::new();
    for ranked in choice.ranking.iter() {
        ranked_tags.insert(ranked.tag.clone());
        if ranked.tag != *current && !better.contains(&ranked.tag) {
            let rejection = choice.rejection(&ranked).unwrap_or(Rejection::Outranked);
            by_rejection.entry(rejection).or_default().push(ranked.tag);
        }
    }
    for tag in choice.listing.tags() {
        if tag != *current && !ranked_tags.contains(&tag) {
            let rejection = why_unranked(rule, &tag);
            by_rejection.entry(rejection).or_default().push(tag);
        }
    }

    let mut lost = Vec::new();
    for (rejection, tags) in by_rejection {
        lost.push(RejectedTags {
            reason: rejection.describe(rule, current),
            count: tags.len(),
            examples: examples(rejection, tags),
        });
    }
    Ok(Fact::Known(Explanation {
        listed: choice.listing.count(),
        better,
        lost,
    }))
}

/// Why a listed tag is not in the rule's ranking.
fn why_unranked(rule: &Tags, tag: &Tag) -> Rejection {
    let by_name = match rule.order() {
        None => Some(Rejection::NoOrder),
        Some(Order::Newest) => sort_key::check_patterns(rule, tag).err(),
        Some(_) => SortKey::of_candidate(rule, tag).err(),
    };
    // If nothing is wrong with the name, the image has no build time.
    by_name.unwrap_or(Rejection::Unreadable)
}

fn examples(rejection: Rejection, mut tags: Vec<Tag>) -> Vec<Tag> {
    let is_in_rule_order = matches!(rejection, Rejection::Outranked | Rejection::Lower);
    if !is_in_rule_order {
        tags.sort_by_cached_key(|tag| Reverse(Prominence::of(tag)));
    }
    tags.into_iter().take(MAX_EXAMPLES).collect()
}

/// How good an example a tag is. A reader looks for a high version, so tags with a dot come before
/// hashes and dates.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Prominence {
    has_dot: bool,
    numbers: Vec<Number>,
}

impl Prominence {
    fn of(tag: &Tag) -> Self {
        Self {
            has_dot: tag.as_str().contains('.'),
            numbers: runs(tag.as_str()).filter_map(Number::parse).collect(),
        }
    }
}

impl Rejection {
    /// The reason in words, for a site that has this rule and the tag `current`.
    pub(super) fn describe(self, rule: &Tags, current: &Tag) -> String {
        match (self, rule.order()) {
            (Self::NoOrder, _) => "`tags` sets no order".into(),
            (Self::NoShape, _) => {
                format!("`bump` finds no version in {current}; write a versioned tag once by hand")
            }
            (Self::CurrentIsGone, _) => {
                format!(
                    "the registry no longer tells when {current} was built; set \
                     `allowDowngrade`, or edit the tag"
                )
            }
            (Self::Outranked, _) => format!("not among the {MAX_CANDIDATES} best"),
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
                format!("looks like a date or build number, unlike {current}")
            }
            (Self::OtherRuntime, _) => format!("for another runtime than {current}"),
            (Self::OtherVariant, _) => format!("another variant than {current}"),
            (Self::OtherParts, _) => format!("another number of parts than {current}"),
            (Self::OtherPrefix, _) => format!("another prefix than {current}"),
            (Self::Unreadable, Some(Order::Semver(_))) => {
                "not a semantic version of three parts".into()
            }
            (Self::Unreadable, Some(Order::Numerical(_))) => "not a number".into(),
            (Self::Unreadable, Some(Order::Newest)) => {
                "has no build time, or cannot be read".into()
            }
            (Self::Unreadable, _) => "not a version".into(),
            (Self::Unmatched, _) => "does not match `pattern`".into(),
            (Self::Attachment, _) => "a signature or other attachment".into(),
        }
    }
}
