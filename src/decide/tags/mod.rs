//! Choosing a tag. The order is total, so the same tags in any order give the same choice.

/// A fact's value. If it is absent or unknown, then so is the result of the function that needs it.
macro_rules! known {
    ($fact:expr) => {
        match $fact {
            Fact::Known(value) => value,
            Fact::Absent => return Ok(Fact::Absent),
            Fact::Unknown(error) => return Ok(Fact::Unknown(error.clone())),
        }
    };
}

mod contest;
mod explanation;
mod key;
mod listing;
#[cfg(test)]
mod tests;

use std::cmp::Ordering;
use std::collections::HashSet;
use std::sync::Arc;

use contest::Contest;
pub use explanation::{Explanation, explain};
use key::Key;
pub use listing::Listing;

use super::{Fact, Facts, MissingFacts};
use crate::config::tags::{Order, Tags};
use crate::image::order::Rejection;
use crate::image::{Name, Tag};

/// The tags that beat `current`, best first, ten at most; none if it stays. Absent if there is no such image.
pub fn candidates(
    rule: &Tags,
    name: &Name,
    current: &Tag,
    facts: &Facts,
) -> Result<Fact<Arc<[Tag]>>, MissingFacts> {
    if rule.order().is_none() || (rule.bump.is_some() && Key::of_written(rule, current).is_none()) {
        return Ok(Fact::Known(Arc::default()));
    }
    Ok(Fact::Known(
        known!(Contest::new(rule, name, current, facts)?)
            .winners()
            .into(),
    ))
}

/// Those of `few` that beat `current`, best first, however many others do.
pub fn winners_among(
    few: &HashSet<&Tag>,
    rule: &Tags,
    name: &Name,
    current: &Tag,
    facts: &Facts,
) -> Result<Vec<Tag>, MissingFacts> {
    let Fact::Known(contest) = Contest::new(rule, name, current, facts)? else {
        return Ok(Vec::new());
    };
    Ok(contest.winners_among(few))
}

/// Why the rule would not go from `current` to `tag`, as far as their names can tell.
pub fn objection(rule: &Tags, current: &Tag, tag: &Tag) -> Option<String> {
    let is_lower =
        rule.allow_downgrade != Some(true) && compare(rule, tag, current) == Some(Ordering::Less);
    let loss = match rule.order() {
        None => Some(Rejection::NoOrder),
        Some(Order::Newest) => key::filter(rule, tag).err(),
        Some(_) => match (
            Key::of_candidate(rule, tag),
            Key::of_written(rule, current),
            rule.bump,
        ) {
            (Err(loss), ..) => Some(loss),
            (Ok(Key::Shaped(new)), Some(Key::Shaped(old)), Some(bump)) => new.objection(&old, bump),
            (Ok(_), _, bump) => bump.map(|_| Rejection::NoShape),
        },
    };
    let loss = loss.or(is_lower.then_some(Rejection::Lower))?;
    Some(loss.describe(rule, current))
}

/// The greater is the one that the rule prefers, whether or not it admits them. `None` if the names cannot tell.
pub fn compare(rule: &Tags, one: &Tag, another: &Tag) -> Option<Ordering> {
    match (Key::of_written(rule, one)?, Key::of_written(rule, another)?) {
        (Key::Shaped(one), Key::Shaped(another)) if !one.is_comparable_to(&another) => None,
        (one, another) => Some(one.cmp(&another)),
    }
}
