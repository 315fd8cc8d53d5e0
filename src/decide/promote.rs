//! The search for what a site that follows other sites should hold.

use chrono::{DateTime, TimeDelta, Utc};

use super::follow::Search;
use super::gates::{self, Origin, Ruling, Trial, Word};
use super::{Decision, Facts, Missing, Outcome, SiteContext};
use crate::config::Duration;
use crate::config::gates::Promote;
use crate::failure::Failure;
use crate::history::{Hold, MissingHistory, Past, Place, Source, StoredState, Version, shown};
use crate::image::Reference;
use crate::survey::Settings;

/// A promoted digest owes `minAge` too, counted at its source, since the tag may long have moved on.
pub fn promotion_wait(settings: &Settings) -> Duration {
    let after = settings
        .get(|policy| &policy.promote)
        .and_then(|promote| promote.after);
    after
        .max(settings.get(|policy| &policy.min_age).copied())
        .unwrap_or(Duration::from_secs(0))
}

pub fn decide(
    case: SiteContext,
    image: &Reference,
    promote: &Promote,
    facts: &Facts,
) -> Result<Decision, Missing> {
    let place = Place::of(promote);
    if promote.from.matches(&case.site.path) {
        let reason = format!(
            "`promote.from` ({place}) includes this very file; give the policy `paths` that leave its sources out"
        );
        return Ok(Decision::new(Outcome::Failed, reason));
    }
    if case
        .memory
        .sources
        .lead_back_to(image.name(), &place, &case.site.path)
    {
        let reason = format!(
            "`promote.from` ({place}) is in turn promoted from this very file; let one of them follow the registry"
        );
        return Ok(Decision::new(Outcome::Failed, reason));
    }
    let held = |reason: &str| Ok(Decision::new(Outcome::Held, reason.to_owned()));
    let present = match case
        .memory
        .sources
        .get(image.name(), &place)
        .map(|source| &source.pin)
    {
        Some(Ok(pin)) => pin,
        Some(Err(reason)) => return held(reason),
        None => return held("its sources are not in sight"),
    };
    let pinned = image.pin();
    if pinned.as_ref() == Some(present)
        || (!case.site.holds_digest() && image.tag() == Some(&present.tag))
    {
        return Ok(Decision::new(
            Outcome::Current,
            format!("it holds what {place} holds"),
        ));
    }
    let track = match &case.memory.state {
        StoredState::Readable(notes) => notes.track(image.name(), &place),
        StoredState::Unreadable(advice) => return held(&advice.to_string()),
        StoredState::NotRead => {
            return held(
                "it is promoted, and only `tagpin run` remembers how long its source has held a digest",
            );
        }
    };
    let since = track
        .and_then(|track| track.since(present, case.now))
        .unwrap_or(case.now);
    let earlier = track
        .filter(|_| case.settings.takes_superseded())
        .into_iter();
    let earlier = earlier.flat_map(|track| track.superseded(Some(present), pinned.as_ref()));

    let mut search = Search::new(case, image, facts);
    for (pin, since) in [(present, since)]
        .into_iter()
        .chain(earlier.map(|sighting| (&sighting.pin, sighting.since)))
    {
        let ruling = judge(
            &Trial {
                case,
                facts,
                image,
                pin,
                origin: Origin::Aged,
            },
            &place,
            since,
        )?;
        let word = match ruling.noted("promote", pin, &mut search.decision) {
            Some(obstacle) => search.meet(obstacle, Some(pin)),
            None => search.try_pin(pin, Origin::Aged, "promoted from its source")?,
        };
        if !word.lets_search_go_on() {
            break;
        }
    }
    Ok(search.decision)
}

/// Why a proposal must go, if a person took it back where it came from, or has set the target by hand since.
pub fn overruled(trial: &Trial) -> Result<Option<String>, Missing> {
    let pasts = source_pasts(trial)?.unwrap_or_default();
    Ok(objection(trial, &pasts)?.map(|ruling| ruling.reason))
}

/// A person's word against the candidate.
fn objection(trial: &Trial, sources: &[&Past]) -> Result<Option<Ruling>, Missing> {
    let Some((place, source)) = source(trial).filter(|_| !sources.is_empty()) else {
        return Ok(None);
    };
    if let Some(hold) = standing_edit(trial, sources)? {
        let reason = format!(
            "{} set this in commit {}; it stands until {place} next changes",
            hold.author,
            hold.commit.short()
        );
        return Ok(Some(Ruling {
            hold: Some(Box::new(hold)),
            ..Ruling::new(Word::Refused, reason)
        }));
    }
    let current = source
        .pin
        .as_ref()
        .map_or_else(|_| Version::of(trial.image), Version::from);
    let order = gates::order(trial.case.settings);
    let hold = sources
        .iter()
        .find_map(|past| past.disowned(trial.name(), trial.pin, &current, &order));
    Ok(hold.map(|Hold { author, path, commit, .. }| {
        let commit = commit.short();
        let reason =
            format!("{author} took it back in {path}, in commit {commit}; the source's next digest flows again");
        Ruling::new(Word::Unfit, reason)
    }))
}

fn judge(trial: &Trial, place: &Place, since: DateTime<Utc>) -> Result<Ruling, Missing> {
    let pasts = match source_pasts(trial)? {
        Ok(pasts) => pasts,
        Err(error) => return Ok(Ruling::unknown(error)),
    };
    if let Some(ruling) = objection(trial, &pasts)? {
        return Ok(ruling);
    }
    // A break between two passes is in no sighting.
    let comebacks = pasts.iter().filter_map(|past| {
        past.history
            .comeback(trial.name(), &Version::from(trial.pin))
    });
    // A commit can claim any time, and no more of it is believed than two clocks may differ by.
    let since = comebacks
        .filter(|time| *time < trial.case.now + TimeDelta::hours(1))
        .fold(since, DateTime::max);
    let wait = promotion_wait(trial.case.settings);
    let due = since + wait.get();
    Ok(if wait.get().is_zero() {
        Ruling::new(Word::Pass, format!("it stands in {place}"))
    } else if due <= trial.case.now {
        Ruling::new(
            Word::Pass,
            format!(
                "it has stood in {place} since {}, at least {wait} ago",
                shown(since)
            ),
        )
    } else {
        let reason = format!(
            "it has stood in {place} since {}, so after {wait} it is promoted at {}",
            shown(since),
            shown(due)
        );
        Ruling {
            until: Some(due),
            ..Ruling::new(Word::TooYoung, reason)
        }
    })
}

/// A person's edit of the target that came after the candidate reached its source.
fn standing_edit(trial: &Trial, sources: &[&Past]) -> Result<Option<Hold>, Missing> {
    let Ok(own) = trial.case.memory.past(&trial.case.site.path)? else {
        return Ok(None);
    };
    let (present, candidate) = (Version::of(trial.image), Version::from(trial.pin));
    let arrivals = || {
        sources
            .iter()
            .map(|past| past.history.arrival(trial.name(), &candidate))
    };
    // One more source with the same digest is no change of the source.
    let changed = arrivals()
        .flatten()
        .filter(|step| step.from.is_some())
        .map(|step| step.age)
        .min();
    let arrived = changed
        .or_else(|| {
            arrivals()
                .map(|step| step.map_or(usize::MAX, |step| step.age))
                .max()
        })
        .unwrap_or(usize::MAX);
    let edit = own.history.arrival(trial.name(), &present).filter(|step| {
        // Adding a site, or a digest to its tag, chooses no image.
        let is_choice = step.from.as_ref().is_some_and(|from| {
            from.tag != present.tag || (from.digest.is_some() && present.digest.is_some())
        });
        step.by_person && is_choice && step.age < arrived
    });
    Ok(edit.map(|step| Hold {
        path: trial.case.site.path.clone(),
        image: trial.name().clone(),
        left: candidate,
        lowered_to: None,
        commit: step.commit.id,
        author: step.commit.author.clone(),
    }))
}

fn source<'a>(trial: &Trial<'a>) -> Option<(Place, &'a Source)> {
    let place = Place::of(trial.case.settings.get(|policy| &policy.promote)?);
    trial
        .case
        .memory
        .sources
        .get(trial.name(), &place)
        .map(|source| (place, source))
}

/// The past of each source, or why one cannot be read.
fn source_pasts<'a>(
    trial: &Trial<'a>,
) -> Result<Result<Vec<&'a Past>, &'a Failure>, MissingHistory> {
    let memory = trial.case.memory;
    let paths = source(trial).map_or(&[][..], |(_, source)| &source.paths);
    let unread: Vec<_> = paths
        .iter()
        .filter(|path| memory.past(path).is_err())
        .cloned()
        .collect();
    if !unread.is_empty() {
        return Err(MissingHistory(unread));
    }
    let pasts = paths.iter().filter_map(|path| memory.past(path).ok());
    Ok(pasts.map(|past| past.as_ref()).collect())
}
