//! Chooses the tags that a site may move to, by its policy's `tags` rule.
//!
//! The order is total, so the same tags give the same choice in whatever order a registry lists
//! them.
//!
//! - `sort_key` says whether a rule admits a tag, and what it sorts the tag by.
//! - `listing` holds an image's tags, which are `packed`, and keeps each rule's `ranking` of them.
//! - `choice` compares that ranking with a site's current tag.
//! - `explanation` says why each of the other tags was not chosen.
//! - `standstill` says why a site with no better tag may still not be up to date.
//! - `build_time` reads when an image was built.

mod build_time;
mod choice;
mod explanation;
mod listing;
mod packed;
mod ranking;
mod sort_key;
mod standstill;
#[cfg(test)]
mod tests;

use std::cmp::Ordering;

pub use build_time::build_time;
pub use choice::MAX_CANDIDATES;
pub use explanation::{Explanation, explain};
pub use listing::Listing;
pub use sort_key::version_text;
pub use standstill::{Standstill, standstill};

use super::facts::known_or_return;
use super::{Fact, Facts, MissingFacts};
use crate::config::tags::{Order, Tags};
use crate::image::order::{Bump, Rejection, has_lower_version};
use crate::image::{Reference, Tag};
use choice::TagChoice;
use sort_key::SortKey;

/// The tags that are better than that of `image`, best first and `limit` at most. The fact is absent
/// if the registry has no such image.
pub fn candidates(
    rule: &Tags,
    image: &Reference,
    limit: usize,
    facts: &Facts,
) -> Result<Fact<Vec<Tag>>, MissingFacts> {
    if is_fixed(rule, &image.tag_or_latest()) {
        return Ok(Fact::Known(Vec::new()));
    }
    let choice = known_or_return!(TagChoice::new(rule, image, facts)?);
    Ok(Fact::Known(choice.best_tags(limit)))
}

/// The tags that lie between that of `image` and `to`, best first. With no rule, those are the
/// versions of the same shape. There are none if the image's tags cannot be listed.
pub fn passed_over(
    rule: Option<&Tags>,
    image: &Reference,
    to: &Tag,
    facts: &Facts,
) -> Result<Vec<Tag>, MissingFacts> {
    let any_version = Tags {
        bump: Some(Bump::Major),
        ..Tags::default()
    };
    let rule = rule.unwrap_or(&any_version);
    let Fact::Known(better) = candidates(rule, image, usize::MAX, facts)? else {
        return Ok(Vec::new());
    };
    let current = image.tag_or_latest();
    let below = better.into_iter().skip_while(|tag| tag != to).skip(1);
    Ok(below
        .filter(|tag| !has_lower_version(tag, &current))
        .collect())
}

/// Whether no tag can be better than `current`, so that the registry need not be asked for a list.
fn is_fixed(rule: &Tags, current: &Tag) -> bool {
    let has_no_version_to_bump =
        rule.bump.is_some() && SortKey::of_written(rule, current).is_none();
    rule.order().is_none() || has_no_version_to_bump
}

/// The `wanted` tags that are better than that of `image`, best first, even if they are not among
/// the best ten. There are none if the image's tags cannot be listed.
pub fn better_among(
    wanted: impl Fn(&Tag) -> bool,
    rule: &Tags,
    image: &Reference,
    facts: &Facts,
) -> Result<Vec<Tag>, MissingFacts> {
    let Fact::Known(choice) = TagChoice::new(rule, image, facts)? else {
        return Ok(Vec::new());
    };
    Ok(choice.better_among(wanted))
}

/// Why the rule would not go from `current` to `tag`, as far as their names can tell. `None` if it
/// would.
pub fn objection(rule: &Tags, current: &Tag, tag: &Tag) -> Option<String> {
    if let Some(rejection) = rejection_by_name(rule, current, tag) {
        return Some(rejection.describe(rule, current));
    }
    let is_lower = compare(rule, tag, current) == Some(Ordering::Less);
    if is_lower && rule.allow_downgrade != Some(true) {
        return Some(Rejection::Lower.describe(rule, current));
    }
    None
}

/// Compares two tags by the rule's order, whether or not the rule admits them. The greater is the
/// one that it prefers. `None` if the names cannot tell.
pub fn compare(rule: &Tags, one: &Tag, another: &Tag) -> Option<Ordering> {
    let one = SortKey::of_written(rule, one)?;
    let another = SortKey::of_written(rule, another)?;
    if let (SortKey::Shaped(one), SortKey::Shaped(another)) = (&one, &another)
        && !one.is_comparable_to(another)
    {
        return None;
    }
    Some(one.cmp(&another))
}

/// Why the rule does not admit `tag`, or why `bump` cannot reach it from `current`.
fn rejection_by_name(rule: &Tags, current: &Tag, tag: &Tag) -> Option<Rejection> {
    let key = match rule.order() {
        None => return Some(Rejection::NoOrder),
        Some(Order::Newest) => return sort_key::check_patterns(rule, tag).err(),
        Some(_) => match SortKey::of_candidate(rule, tag) {
            Ok(key) => key,
            Err(rejection) => return Some(rejection),
        },
    };
    let bump = rule.bump?;
    match (key, SortKey::of_written(rule, current)) {
        (SortKey::Shaped(new), Some(SortKey::Shaped(old))) => new.objection(&old, bump),
        _ => Some(Rejection::NoShape),
    }
}
