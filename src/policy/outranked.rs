//! Where tags come faster than `minAge`, the best few are always too young. These are the ones that they pushed out.

use std::sync::Arc;

use super::tags::{self, Listing};
use super::{Answer, Case, Fact, Facts, Need, Question};
use crate::config::tags::Tags;
use crate::image::{Name, Tag};
use crate::memory::{Place, Recall};

/// How many are tried of those that still wait, and of those that are old enough. Each costs a request.
const MOST: usize = 5;

/// Sighted tags that beat `current` and are not among the `best`. Those that wait come first, since a sighting is
/// kept only if its tag is tried.
pub fn tags(case: Case, name: &Name, current: &Tag, best: &[Tag], facts: &Facts) -> Result<Vec<Tag>, Need> {
    let Case { settings, memory, now, .. } = case;
    if best.is_empty() || !settings.takes_superseded() {
        return Ok(Vec::new());
    }
    let (Some(rule), Some(wait), Recall::Notes(notes)) =
        (settings.get(|policy| &policy.tags), settings.get(|policy| &policy.min_age), &memory.notes)
    else {
        return Ok(Vec::new());
    };
    let sighted = notes.tracks_of(name).iter().filter_map(|track| match &track.place {
        Place::Tag(tag) if tag != current && !best.contains(tag) => Some((track.seen.first()?.since, tag)),
        _ => None,
    });
    let (old, mut young): (Vec<_>, Vec<_>) = sighted.partition(|(since, _)| *since + wait.get() <= now);
    // The oldest are the next to come of age.
    young.sort();
    let mut found = Vec::new();
    for (_, tag) in young {
        if found.len() < MOST {
            found.extend(winners_among(&[tag], rule, name, current, facts)?);
        }
    }
    let old: Vec<&Tag> = old.into_iter().map(|(_, tag)| tag).collect();
    found.extend(winners_among(&old, rule, name, current, facts)?.into_iter().take(MOST));
    Ok(found)
}

/// What the rule would choose, best first, if the registry had no other tags than these and `current`.
fn winners_among(few: &[&Tag], rule: &Tags, name: &Name, current: &Tag, facts: &Facts) -> Result<Vec<Tag>, Need> {
    let (Fact::Known(all), false) = (facts.tags(name)?, few.is_empty()) else { return Ok(Vec::new()) };
    let listed = few.iter().copied().chain([current]).filter(|tag| all.contains(tag)).cloned().collect();
    let mut narrowed = Facts::default();
    narrowed.learn(Question::Tags(name.clone()), Answer::Tags(Fact::Known(Arc::new(Listing::new(listed)))));
    loop {
        match tags::candidates(rule, name, current, &narrowed) {
            Ok(Fact::Known(winners)) => return Ok(winners.to_vec()),
            Ok(_) => return Ok(Vec::new()),
            // `newest` asks for build times.
            Err(Need(questions)) => {
                for question in questions {
                    let answer = facts.answer(&question).ok_or_else(|| Need(vec![question.clone()]))?;
                    narrowed.learn(question, answer.clone());
                }
            }
        }
    }
}
