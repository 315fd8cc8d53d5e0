//! Stops a promotion that a person has overruled, by editing the promoted site or by rolling the
//! source back. It also stops a pin that is a slip: a tag edited beside its old digest.

use super::{Promotion, elsewhere};
use crate::decide::gates::{self, Candidate, GateResult, GateStatus};
use crate::decide::{Fact, Missing};
use crate::history::{
    AnalysedHistory, Hold, LoadedHistory, Move, Place, Source, Version, tag_before_logged_edit,
};
use crate::image::Reference;
use crate::scan::Site;

/// The age that stands for a commit from before the history that was read.
const OLDER_THAN_HISTORY: usize = usize::MAX;

/// The result that stops the candidate. `None` if no person has overruled it.
pub(super) fn check(
    candidate: &Candidate,
    promotion: Promotion,
    source_histories: &[&AnalysedHistory],
) -> Result<Option<GateResult>, Missing> {
    if source_histories.is_empty() {
        return Ok(None);
    }
    if let Some(hold) = later_edit_of_site(candidate, promotion, source_histories)? {
        let reason = format!(
            "{} set this in commit {}; it is kept until {} next changes",
            hold.author,
            hold.commit.short(),
            promotion.from
        );
        return Ok(Some(GateResult {
            hold: Some(Box::new(hold)),
            ..GateResult::new(GateStatus::Rejected, reason)
        }));
    }
    if let Some(hold) = rollback_at_source(candidate, promotion, source_histories) {
        let reason = format!(
            "{} reverted it in {}, in commit {}; the source's next image will be promoted",
            hold.author,
            hold.path,
            hold.commit.short()
        );
        return Ok(Some(GateResult::new(GateStatus::Unsuitable, reason)));
    }
    edited_tag_at_source(candidate, promotion.source, source_histories)
}

/// Stops a pin whose tag a person typed at the source beside the digest of another tag.
fn edited_tag_at_source(
    candidate: &Candidate,
    source: &Source,
    source_histories: &[&AnalysedHistory],
) -> Result<Option<GateResult>, Missing> {
    let image = &source.image;
    let pin = candidate.pin;
    let running_tag = source_histories
        .iter()
        .find_map(|file| tag_before_logged_edit(&file.history, image, pin));
    let Some(running_tag) = running_tag else {
        return Ok(None);
    };
    if source
        .memory(candidate.context.memory)
        .was_sighted(image, pin)
    {
        return Ok(None);
    }
    match candidate.facts.digest(image, &pin.tag)? {
        Fact::Known(digest) if *digest == pin.digest => Ok(None),
        Fact::Unknown(error) => Ok(Some(GateResult::unknown(error))),
        Fact::Known(_) | Fact::Absent => {
            let reason = format!(
                "its source has the tag {} beside the digest of {running_tag}; it waits until \
                 that is corrected",
                pin.tag
            );
            Ok(Some(GateResult::new(GateStatus::Unsuitable, reason)))
        }
    }
}

/// A hold against the candidate, if a person chose the promoted site's image after the candidate
/// had reached the source. This keeps a hotfix in production until staging gets something new.
fn later_edit_of_site(
    candidate: &Candidate,
    promotion: Promotion,
    source_histories: &[&AnalysedHistory],
) -> Result<Option<Hold>, Missing> {
    let LoadedHistory::Readable(file) = candidate.file_history()? else {
        return Ok(None);
    };
    let site = candidate.context.site;
    let Some(edit) = edit_of_site(site, candidate.current, file) else {
        return Ok(None);
    };
    let source_moves = promotion.source_moves(source_histories);
    let is_later = match promotion.source.repository {
        None => edit.age < age_of_arrival_at_source(candidate, &source_moves),
        Some(_) => elsewhere::is_edit_later(&edit, candidate, promotion.source, &source_moves),
    };
    if !(chooses_image(&edit, candidate) && is_later) {
        return Ok(None);
    }
    let left = Version::from(candidate.pin);
    let place = Place::of(site, &site.path);
    Ok(place.map(|place| Hold::of_edit(place, left, edit.commit.id, &edit.commit.author)))
}

/// The move by which a person gave the site its `current` image. `None` if tagpin did.
pub(super) fn edit_of_site(
    site: &Site,
    current: &Reference,
    file: &AnalysedHistory,
) -> Option<Move> {
    let moves = file.history.moves_at(&site.id(), current.name());
    let arrival = arrival_before_pinning(&moves, &Version::of(current))?;
    arrival.by_person.then(|| arrival.clone())
}

/// The move that brought `current`. If tagpin only gave a typed tag its digest, it is the move
/// that brought that tag.
fn arrival_before_pinning<'a>(moves: &'a [Move], current: &Version) -> Option<&'a Move> {
    let arrival = moves.iter().rfind(|one| one.to.as_ref() == Some(current))?;
    let keeps_tag = arrival
        .from
        .as_ref()
        .is_some_and(|from| from.tag == current.tag);
    if arrival.by_person || !keeps_tag {
        return Some(arrival);
    }
    let earlier = moves
        .iter()
        .rfind(|one| one.age > arrival.age && one.to == arrival.from);
    Some(
        earlier
            .filter(|edit| types_tag_alone(edit))
            .unwrap_or(arrival),
    )
}

/// Whether the edit wrote a tag with no digest, or left the old digest beside it.
fn types_tag_alone(edit: &Move) -> bool {
    let old_digest = edit.from.as_ref().and_then(|from| from.digest.as_ref());
    let new_digest = edit.to.as_ref().and_then(|to| to.digest.as_ref());
    new_digest.is_none() || new_digest == old_digest
}

/// Whether the edit replaced the tag or the digest, or added the site with a tag alone that is not
/// the candidate's. Adding a pinned site, or adding or deleting a digest, chooses no image.
fn chooses_image(edit: &Move, candidate: &Candidate) -> bool {
    let Some(written) = &edit.to else {
        return false;
    };
    let Some(from) = &edit.from else {
        return written.digest.is_none() && written.tag != candidate.pin.tag;
    };
    let replaces_digest = from.digest.is_some() && written.digest.is_some();
    from.tag != written.tag || replaces_digest
}

/// The age of the commit in which the source took the candidate's pin.
///
/// That is the latest commit that changed one of the source's sites to it. Adding one more site
/// with the same pin does not change the source, so if every site was added with it, the oldest
/// counts.
pub(super) fn age_of_arrival_at_source(candidate: &Candidate, source_moves: &[Vec<Move>]) -> usize {
    let mut ages_of_changes = Vec::new();
    let mut other_ages = Vec::new();
    for moves in source_moves {
        let version = super::version_at_source(candidate, moves);
        match moves.iter().rfind(|one| one.to.as_ref() == Some(&version)) {
            Some(arrival) if arrival.from.is_some() => ages_of_changes.push(arrival.age),
            Some(addition) => other_ages.push(addition.age),
            None => other_ages.push(OLDER_THAN_HISTORY),
        }
    }
    let latest_change = ages_of_changes.into_iter().min();
    let oldest_other = other_ages.into_iter().max();
    latest_change.or(oldest_other).unwrap_or(OLDER_THAN_HISTORY)
}

/// The hold of a rollback, in one of the source's files, that covers the candidate.
fn rollback_at_source<'a>(
    candidate: &Candidate,
    promotion: Promotion,
    source_histories: &[&'a AnalysedHistory],
) -> Option<&'a Hold> {
    let source_version = match &promotion.source.pin {
        Ok(pin) => Version::from(pin),
        Err(_) => Version::of(candidate.current),
    };
    let order = gates::tag_order(candidate.context.settings);
    source_histories.iter().find_map(|file| {
        file.hold_against_promotion(
            &promotion.source.image,
            candidate.pin,
            &source_version,
            &order,
        )
    })
}
