//! What a promotion must check besides, if its source is in another repository or registry.

use super::{HOLD_KIND, manual_edits};
use crate::decide::gates::PROMOTE_RENAME;
use crate::decide::gates::{self, Candidate, GateResult, GateStatus};
use crate::decide::search::Search;
use crate::decide::{Decision, Fact, Missing, SiteContext};
use crate::history::{
    LoadedHistory, Memory, Move, NoSourcePin, SeenEdit, Source, StoredState, Version,
};
use crate::image::{Pin, Reference};
use crate::scan::Site;

/// The decision for a site whose source is in a repository that was not read. Such a site gets not
/// even a first pin, since that is the source's digest if they have the same tag.
pub fn stopped_by_unread_source(context: SiteContext) -> Option<Decision> {
    match &context.memory.sources.of_target(context.site)?.pin {
        Err(NoSourcePin::UnreadableRepository(failure)) => Some(Decision::failed(failure.clone())),
        Err(no_pin @ NoSourcePin::RepositoryNotRead { .. }) => {
            Some(Decision::held(HOLD_KIND, no_pin.to_string()))
        }
        _ => None,
    }
}

/// Holds the site of a renamed image until somebody has copied the digest to its registry. `None`
/// if the search may go on with this `pin`.
pub(super) fn hold_until_copied(
    search: &mut Search,
    source: &Source,
    pin: &Pin,
) -> Result<Option<GateStatus>, Missing> {
    let name = search.current.name();
    if source.image == *name {
        return Ok(None);
    }
    let digest = &pin.digest;
    let obstacle = match search.facts.presence(name, digest)? {
        Fact::Known(()) => return Ok(None),
        Fact::Unknown(error) => GateResult::unknown(error),
        Fact::Absent => {
            let reason = format!(
                "its source's digest is not in {name} yet; copy {}@{digest} to that registry",
                source.image
            );
            GateResult::new(GateStatus::Unsuitable, reason)
        }
    };
    search.record_verdict(PROMOTE_RENAME, pin, &obstacle);
    let status = search.record_obstacle(obstacle, Some((PROMOTE_RENAME, pin)));
    Ok(Some(status))
}

/// Holds what a person rolled back in any file of the source's repository. The usual gate sees only
/// the rollbacks of the site's own repository and name.
pub(super) fn check_rollbacks(
    candidate: &Candidate,
    source: &Source,
) -> Result<Option<GateResult>, Missing> {
    if source.repository.is_none() && source.image == *candidate.name() {
        return Ok(None);
    }
    let memory = source.memory(candidate.context.memory);
    let holds = memory.holds.of_image(&source.image);
    Ok(gates::check_rollbacks_elsewhere(candidate, holds)?)
}

/// What the state must remember of the person's edit that gave the site its `current` image. `None`
/// if there is no such edit, or if the source is in the same repository.
pub fn seen_edit(site: &Site, current: &Reference, memory: &Memory) -> Option<SeenEdit> {
    let source = memory.sources.of_target(site)?;
    source.repository.as_ref()?;
    let source_pin = source.pin.as_ref().ok()?;
    let Ok(LoadedHistory::Readable(file)) = memory.history(&site.path) else {
        return None;
    };
    let commit = manual_edits::edit_of_site(site, current, file)?.commit.id;
    let log = match &memory.state {
        StoredState::Readable(state) => state.source_log(current.name(), &source.watched),
        StoredState::NotRead | StoredState::Unreadable(_) => None,
    };
    if let Some(stored) = log.and_then(|log| log.seen_edit(commit)) {
        return Some(stored.clone());
    }
    let last_sighting = log.and_then(|log| log.sightings.last());
    Some(SeenEdit {
        commit,
        source_pin: source_pin.clone(),
        follows_sighting: last_sighting.is_some_and(|last| last.pin == *source_pin),
    })
}

/// Whether a person's `edit` of the site came after the candidate had reached a source in another
/// repository. What the passes saw decides. The commits' times do only if one pass saw both first.
pub(super) fn is_edit_later(
    edit: &Move,
    candidate: &Candidate,
    source: &Source,
    source_moves: &[Vec<Move>],
) -> bool {
    let SiteContext { site, memory, .. } = candidate.context;
    let age = manual_edits::age_of_arrival_at_source(candidate, source_moves);
    if let Some(seen) = seen_edit(site, candidate.current, memory) {
        let seen_candidate = Candidate {
            pin: &seen.source_pin,
            ..*candidate
        };
        let seen_age = manual_edits::age_of_arrival_at_source(&seen_candidate, source_moves);
        let has_source_changed = source.pin.as_ref() != Ok(&seen.source_pin);
        if has_source_changed && *candidate.pin != seen.source_pin && age <= seen_age {
            return false;
        }
        if seen.follows_sighting {
            return true;
        }
    }
    let all_moves = || source_moves.iter().flatten();
    let Some(arrival) = all_moves().find(|change| change.age == age) else {
        return true;
    };
    if edit.commit.time != arrival.commit.time {
        return edit.commit.time > arrival.commit.time;
    }
    // Times have whole seconds. In doubt the person wins, unless they only copied the source.
    let current = Version::of(candidate.current);
    !all_moves().any(|change| change.from.as_ref() == Some(&current))
}
