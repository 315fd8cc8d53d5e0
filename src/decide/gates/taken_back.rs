//! What a person took back stays out.

use std::cmp::Ordering;

use super::{Ruling, Trial, Word};
use crate::decide::{Missing, tags};
use crate::history::{Hold, Order, Past, StoredState, Version};
use crate::image::Tag;
use crate::image::order::compare_versions;
use crate::survey::Settings;

pub fn judge(trial: &Trial) -> Result<Option<Ruling>, Missing> {
    let past = match trial.case.memory.past(&trial.case.site.path)? {
        Err(error) => return Ok(Some(Ruling::unknown(error))),
        Ok(past) => past,
    };
    if let Some(hold) = refusal(trial, past) {
        return Ok(Some(Ruling {
            hold: Some(Box::new(hold.clone())),
            ..Ruling::new(Word::Refused, reason(hold, trial))
        }));
    }
    Ok(match &trial.case.memory.state {
        // Only the state knows of rollbacks before the history that was read.
        StoredState::Unreadable(advice) if !past.history.is_whole => {
            Some(Ruling::new(Word::NotNow, advice.to_string()))
        }
        _ => None,
    })
}

/// The latest hold in a file's past that covers the candidate.
fn refusal<'a>(trial: &Trial, past: &'a Past) -> Option<&'a Hold> {
    let (current, order) = (Version::of(trial.image), order(trial.case.settings));
    let mut departures = past.departures(trial.name()).iter();
    departures
        .rfind(|departure| departure.refuses(trial.pin, &current, &order))
        .map(|departure| &departure.hold)
}

/// The site's own order of tags, or else that of version numbers.
pub fn order(settings: &Settings) -> impl Order {
    let rule = settings.get(|policy| &policy.tags);
    move |a: &Tag, b: &Tag| {
        rule.and_then(|rule| tags::compare(rule, a, b))
            .or_else(|| compare_versions(a, b))
    }
}

fn reason(hold: &Hold, trial: &Trial) -> String {
    let Hold {
        left,
        lowered_to,
        commit,
        author,
        ..
    } = hold;
    let keeps_tag = lowered_to.is_none() || trial.pin.tag == trial.image.tag_or_latest();
    let is_lower = |to| order(trial.case.settings)(to, &left.tag) == Some(Ordering::Less);
    let (what, release) = match &left.digest {
        Some(digest) if keeps_tag => (digest.short().to_owned(), "the next new digest".to_owned()),
        _ if lowered_to.as_ref().is_some_and(is_lower) => {
            (left.tag.to_string(), format!("a tag above {}", left.tag))
        }
        _ => (left.tag.to_string(), "the next new tag".to_owned()),
    };
    format!(
        "{author} took {what} back in commit {}; {release} flows again, or put it back by hand",
        commit.short()
    )
}
