//! Finds candidates for a site whose image gets new tags faster than `minAge` lets them through.
//!
//! Only the best few tags are candidates. With a new tag every minute and a `minAge` of an hour,
//! those would always be too young. So with `allowSuperseded`, the tags that were among the best in
//! earlier passes are tried too.
//!
//! After a rollback the best few may all be held, so the patches of the running line are tried too.

use std::collections::HashMap;

use chrono::{DateTime, Utc};

use super::gates::tag_order;
use super::tags::better_among;
use super::{Facts, Missing, MissingFacts, SiteContext};
use crate::history::{BranchState, LoadedHistory, StoredState, Watched};
use crate::image::{Name, Reference, Tag};

/// How many tags are tried of those that still wait, and how many of those that are old enough.
/// Each costs a request.
const MAX_TRIED: usize = 5;

/// The tags that are better than `current` and worth trying, although they are not among the `best`.
pub fn tags(
    context: SiteContext,
    current: &Reference,
    best: &[Tag],
    facts: &Facts,
) -> Result<Vec<Tag>, Missing> {
    let mut tags = seen_earlier(context, current, best, facts)?;
    if !best.is_empty() {
        let mut patches = patches_after_rollback(context, current, facts)?;
        patches.retain(|patch| !best.contains(patch) && !tags.contains(patch));
        tags.extend(patches);
    }
    Ok(tags)
}

/// The best patches of the line that a person returned to at this site.
fn patches_after_rollback(
    context: SiteContext,
    current: &Reference,
    facts: &Facts,
) -> Result<Vec<Tag>, Missing> {
    let Some(rule) = context.settings.get(|policy| &policy.tags) else {
        return Ok(Vec::new());
    };
    let LoadedHistory::Readable(file) = context.memory.history(&context.site.path)? else {
        return Ok(Vec::new());
    };
    let mut holds = file.holds_at(context.site);
    if let Some(image) = context.site.subject.image() {
        holds.extend(context.memory.holds.inherited_by(image));
    }
    holds.retain(|hold| hold.lowers_tag(tag_order(context.settings)));
    if holds.is_empty() {
        return Ok(Vec::new());
    }
    let is_spared = |tag: &Tag| holds.iter().any(|hold| hold.spares_tag(tag));
    let mut patches = better_among(is_spared, rule, current, facts)?;
    patches.truncate(MAX_TRIED);
    Ok(patches)
}

/// The tags seen in earlier passes that are better than `current` but not among the `best`.
///
/// Those that still wait come first, because a sighting is kept only if its tag is tried, and the
/// search ends at the first tag that passes.
fn seen_earlier(
    context: SiteContext,
    current: &Reference,
    best: &[Tag],
    facts: &Facts,
) -> Result<Vec<Tag>, MissingFacts> {
    let settings = context.settings;
    if best.is_empty() || !settings.takes_superseded() {
        return Ok(Vec::new());
    }
    let Some(rule) = settings.get(|policy| &policy.tags) else {
        return Ok(Vec::new());
    };
    let Some(min_age) = settings.get(|policy| &policy.min_age) else {
        return Ok(Vec::new());
    };
    let StoredState::Readable(state) = &context.memory.state else {
        return Ok(Vec::new());
    };
    let mut first_seen = first_sightings(state, current.name());
    first_seen.retain(|tag, _| !best.contains(tag));
    let is_sighted = |tag: &Tag| first_seen.contains_key(tag);

    let mut old_enough = Vec::new();
    let mut waiting = Vec::new();
    for tag in better_among(is_sighted, rule, current, facts)? {
        if first_seen[&tag] + min_age.get() <= context.now {
            old_enough.push(tag);
        } else {
            waiting.push(tag);
        }
    }
    // The oldest are the next to finish their wait.
    waiting.sort_by_cached_key(|tag| (first_seen[tag], tag.clone()));
    waiting.truncate(MAX_TRIED);
    old_enough.truncate(MAX_TRIED);
    Ok([waiting, old_enough].concat())
}

/// The time of the oldest stored sighting of each tag of the image.
fn first_sightings<'a>(state: &'a BranchState, name: &Name) -> HashMap<&'a Tag, DateTime<Utc>> {
    let mut first_seen = HashMap::new();
    for log in state.sighting_logs_of(name) {
        if let Watched::Tag(tag) = &log.watched
            && let Some(oldest) = log.sightings.first()
        {
            first_seen.insert(tag, oldest.since);
        }
    }
    first_seen
}
