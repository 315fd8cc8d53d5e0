//! Finds out why a site that has no better tag may still not be up to date.

use super::build_time::stated_time_of_tag;
use super::choice::{CurrentRank, TagChoice};
use super::sort_key;
use crate::config::tags::{Order, Tags};
use crate::decide::{Fact, Facts, MissingFacts};
use crate::image::order::{Rejection, names_a_commit};
use crate::image::{Reference, Tag};

/// What keeps a rule from moving a site, apart from its having the best tag.
#[derive(Debug, PartialEq, Eq)]
pub enum Standstill {
    /// `bump` cannot reach these later tags, the best first.
    OtherShape(Vec<Tag>),
    /// The rule cannot rank the current tag against the others, for this reason.
    NoOrder(String),
    /// `newest` cannot read a matching tag, for this reason. It may well be an old one.
    BrokenTag(String),
}

/// `None` if nothing suggests that a later image exists. This needs no fact beyond those that the
/// choice of a tag has needed.
pub fn standstill(
    rule: &Tags,
    image: &Reference,
    facts: &Facts,
) -> Result<Option<Standstill>, MissingFacts> {
    let current = image.tag_or_latest();
    if super::is_fixed(rule, &current) {
        // A tag such as `latest` moves by itself, but that of one commit never does.
        if rule.bump.is_some() && names_a_commit(current.as_str()) {
            return Ok(Some(Standstill::NoOrder(format!(
                "`bump` finds no version in {current}, so it never moves; use `newest` or \
                 `numerical`, or `tags: {{}}` to keep this tag"
            ))));
        }
        return Ok(None);
    }
    let Fact::Known(choice) = TagChoice::new(rule, image, facts)? else {
        return Ok(None);
    };
    if matches!(rule.order(), Some(Order::Newest)) {
        return under_newest(&choice, rule, image, facts);
    }
    let successors = choice.successors();
    if successors.is_empty() {
        return Ok(None);
    }
    Ok(Some(Standstill::OtherShape(successors)))
}

fn under_newest(
    choice: &TagChoice,
    rule: &Tags,
    image: &Reference,
    facts: &Facts,
) -> Result<Option<Standstill>, MissingFacts> {
    let name = image.name();
    let current = &choice.current;
    if let CurrentRank::CannotMove(_) | CurrentRank::Forbidden = choice.current_rank {
        let reason = Rejection::CurrentIsGone.describe(rule, current);
        return Ok(Some(Standstill::NoOrder(reason)));
    }
    if let Some(tag) = choice.built_at_once(name, facts)?.other_images.first() {
        return Ok(Some(no_order(tag, current, "state the same build time")));
    }
    let is_undated = matches!(choice.current_rank, CurrentRank::Unranked);
    let mut broken = None;
    for tag in choice.listing.tags() {
        if tag == *current || sort_key::check_patterns(rule, &tag).is_err() {
            continue;
        }
        match stated_time_of_tag(name, &tag, facts)? {
            Fact::Known(None) if is_undated => {
                return Ok(Some(no_order(&tag, current, "state no build time")));
            }
            Fact::Unknown(error) if broken.is_none() => {
                broken = Some(Standstill::BrokenTag(format!(
                    "{tag} cannot be read: {error}"
                )));
            }
            _ => {}
        }
    }
    Ok(broken)
}

fn no_order(tag: &Tag, current: &Tag, problem: &str) -> Standstill {
    Standstill::NoOrder(format!(
        "{tag} and {current} {problem}, so `newest` cannot tell which is later; put a timestamp in \
         the tag and use `numerical`, or narrow `pattern`"
    ))
}
