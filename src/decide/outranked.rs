//! Where tags come faster than `minAge`, the best few are always too young. These are the ones that they pushed out.

use std::collections::HashMap;

use super::tags::winners_among;
use super::{Facts, MissingFacts, SiteContext};
use crate::history::{Place, StoredState};
use crate::image::{Name, Tag};

/// How many are tried of those that still wait, and of those that are old enough. Each costs a request.
const MOST: usize = 5;

/// Sighted tags that beat `current` and are not among the `best`. Those that wait come first, since a sighting is
/// kept only if its tag is tried.
pub fn tags(
    case: SiteContext,
    name: &Name,
    current: &Tag,
    best: &[Tag],
    facts: &Facts,
) -> Result<Vec<Tag>, MissingFacts> {
    let SiteContext {
        settings,
        memory,
        now,
        ..
    } = case;
    if best.is_empty() || !settings.takes_superseded() {
        return Ok(Vec::new());
    }
    let (Some(rule), Some(wait), StoredState::Readable(notes)) = (
        settings.get(|policy| &policy.tags),
        settings.get(|policy| &policy.min_age),
        &memory.state,
    ) else {
        return Ok(Vec::new());
    };
    let sighted = notes
        .tracks_of(name)
        .iter()
        .filter_map(|track| match &track.place {
            Place::Tag(tag) if !best.contains(tag) => Some((tag, track.seen.first()?.since)),
            _ => None,
        });
    let since: HashMap<&Tag, _> = sighted.collect();
    let winners = winners_among(&since.keys().copied().collect(), rule, name, current, facts)?;
    let (old, mut young): (Vec<_>, Vec<_>) = winners
        .into_iter()
        .partition(|tag| since[tag] + wait.get() <= now);
    // The oldest are the next to come of age.
    young.sort_by_cached_key(|tag| (since[tag], tag.clone()));
    Ok(young
        .into_iter()
        .take(MOST)
        .chain(old.into_iter().take(MOST))
        .collect())
}
