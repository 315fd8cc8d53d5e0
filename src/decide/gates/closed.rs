//! Keeps out what a person rejected by closing its pull request. This gate is always on.
//!
//! Closing refuses what a rollback holds: the digest and its rebuilds, and at the sites of the pull
//! request the tags up to the rejected one. A new version is refused under any digest.

use std::cmp::Ordering;

use super::replaced_builds::is_rebuild_of_replaced;
use super::{Candidate, GateResult, GateStatus, Origin, tag_order};
use crate::decide::{Fact, Missing, SiteContext, review};
use crate::history::{RejectedChange, RejectedPin, Rejection, is_of_line};
use crate::image::Tag;

/// How many of the latest rejected images a candidate is compared with. Each costs requests.
const MOST_COMPARED: usize = 3;

pub fn check(candidate: &Candidate) -> Result<Option<GateResult>, Missing> {
    let SiteContext { memory, site, .. } = candidate.context;
    let digest = &candidate.pin.digest;
    let pinned = candidate.current.digest();
    // Such an edit deploys nothing new, so only closing a pull request of that very edit stops it.
    let is_first_pin = pinned.is_none() && candidate.keeps_tag();
    if is_first_pin {
        let refused = memory.rejections.of_first_pin(site, digest);
        return Ok(refused.map(|pin| refusal(GateStatus::Rejected, pin, pin.reason())));
    }
    // A person who types a tag overrules every refusal but that of this very correction.
    if candidate.origin == Origin::TypedTag {
        let refused = memory.rejections.of(site).iter().find(|rejection| {
            let kept_tag = rejection.pin.change == Some(RejectedChange::NewDigest);
            rejection.is_for_this_site && kept_tag && rejection.pin.has_digest(digest)
        });
        return Ok(
            refused.map(|rejection| refuse(candidate, &rejection.pin, rejection.pin.reason()))
        );
    }
    if let Some(failure) = memory.rejections.failure(site) {
        return Ok(Some(GateResult::unknown(failure)));
    }

    let rejections = memory.rejections.of(site);
    for rejection in rejections {
        // A site that runs the digest already gets nothing new from another tag for it.
        let applies = rejection.is_for_this_site || pinned != Some(digest);
        if applies && rejection.pin.has_digest(digest) {
            return Ok(Some(refuse(
                candidate,
                &rejection.pin,
                rejection.pin.reason(),
            )));
        }
    }
    for rejection in rejections {
        if let Some(tag) = &rejection.pin.tag
            && refuses_tag(rejection, tag, candidate)
        {
            let reason = rejection.pin.reason_for_version(tag);
            return Ok(Some(refuse(candidate, &rejection.pin, reason)));
        }
    }
    check_rebuilds(candidate, rejections)
}

/// Lower tags are tried next only where the order of the tags tells which of them are refused too.
fn refuse(candidate: &Candidate, rejected: &RejectedPin, reason: String) -> GateResult {
    let order = tag_order(candidate.context.settings);
    let own_tag = candidate.current.tag_or_latest();
    let status = match order(&candidate.pin.tag, &own_tag) {
        Some(Ordering::Greater) => GateStatus::Unsuitable,
        _ => GateStatus::Rejected,
    };
    refusal(status, rejected, reason)
}

fn refusal(status: GateStatus, rejected: &RejectedPin, reason: String) -> GateResult {
    GateResult {
        since: rejected.closing.time,
        by: rejected.closing.by.clone(),
        ..GateResult::new(status, reason)
    }
}

/// Whether the candidate's tag is the `rejected` one, or lies between that and the site's own.
fn refuses_tag(rejection: &Rejection, rejected: &Tag, candidate: &Candidate) -> bool {
    let tag = &candidate.pin.tag;
    let change = rejection.pin.change;
    if candidate.keeps_tag() || change == Some(RejectedChange::NewDigest) {
        return false;
    }
    if tag == rejected {
        return true;
    }
    let order = tag_order(candidate.context.settings);
    let own_tag = candidate.current.tag_or_latest();
    let is_between = order(tag, &own_tag) == Some(Ordering::Greater)
        && order(tag, rejected) == Some(Ordering::Less);
    let is_fix = is_of_line(tag, &own_tag) && !is_of_line(rejected, &own_tag);
    let needs_review = |tag| review::is_needed(candidate.context.settings, candidate.current, tag);
    let goes_on_unreviewed = needs_review(rejected) && !needs_review(tag);
    rejection.is_for_this_site && is_between && !is_fix && !goes_on_unreviewed
}

/// Refuses the candidate if it is a rebuild of one of the latest rejected images.
fn check_rebuilds(
    candidate: &Candidate,
    rejections: &[Rejection],
) -> Result<Option<GateResult>, Missing> {
    let pinned = candidate.current.digest();
    for Rejection { pin, .. } in rejections.iter().take(MOST_COMPARED) {
        // A marker that does not say what its pin would have changed refuses no rebuild.
        let (Some(rejected), Some(_)) = (&pin.digest, pin.change) else {
            continue;
        };
        if pinned == Some(rejected) {
            continue;
        }
        let digest = &candidate.pin.digest;
        match is_rebuild_of_replaced(candidate.name(), digest, rejected, pinned, candidate.facts)? {
            Fact::Known(false) | Fact::Absent => {}
            Fact::Known(true) => {
                let reason = format!(
                    "a rebuild of {}, which was {}",
                    pin.short_digest,
                    pin.reason()
                );
                return Ok(Some(refuse(candidate, pin, reason)));
            }
            Fact::Unknown(error) => return Ok(Some(GateResult::unknown(&error))),
        }
    }
    Ok(None)
}
