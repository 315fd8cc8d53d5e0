//! Notices that a registry no longer has the digest that a site pins, and words the warning.

use super::{Fact, Facts, MissingFacts, Outcome, PlanEntry};
use crate::failure::ErrorKind;
use crate::image::{Pin, Reference};

/// How the reason of a site starts to say that its pinned digest has vanished.
pub const PINNED_DIGEST_GONE: &str = "the pinned digest is gone";
/// What keeps that from happening again.
pub(super) const KEEP_ADVICE: &str = "some registries drop a digest when its only tag moves, \
    so set `keep` in the policy, or give each build a tag of its own";

pub(super) fn is_pinned_digest_gone(
    image: &Reference,
    facts: &Facts,
) -> Result<bool, MissingFacts> {
    let Some(Pin { tag, digest }) = image.pin() else {
        return Ok(false);
    };
    // If the tag is already known to point at the digest, no further request is needed.
    if let Ok(Fact::Known(tagged)) = facts.digest(image.name(), &tag)
        && *tagged == digest
    {
        return Ok(false);
    }
    let presence = facts.presence(image.name(), &digest)?;
    Ok(*presence == Fact::Absent)
}

/// Whether [`warning`] may have something to say of this site. A held site has been looked at
/// while it was decided.
pub fn may_have_vanished(entry: &PlanEntry) -> bool {
    let decision = &entry.decision;
    let cause = decision.cause.as_ref();
    let lacks_tag = cause.is_some_and(|cause| cause.kind() == ErrorKind::Absent);
    let is_suspect = entry.is_update() || (decision.outcome == Outcome::Failed && lacks_tag);
    let is_pinned = entry.image().and_then(Reference::digest).is_some();
    is_pinned && is_suspect && !decision.has_vanished_pin && !entry.is_upkeep()
}

/// What to add to the site's reason, if its pinned digest is gone.
pub fn warning(entry: &PlanEntry, facts: &Facts) -> Result<Option<String>, MissingFacts> {
    let Some(image) = entry.image() else {
        return Ok(None);
    };
    let is_gone = if entry.is_push() && entry.digest_to_keep().is_none() {
        // The push has mended the site, so this is not worth a request.
        was_seen_to_be_gone(image, facts)
    } else {
        is_pinned_digest_gone(image, facts)?
    };
    if !is_gone {
        return Ok(None);
    }
    let host = image.name().host();
    let consequence = if entry.is_push() {
        "nothing can roll back to it"
    } else {
        "no new Pod can start until it is replaced"
    };
    Ok(Some(format!(
        "{PINNED_DIGEST_GONE} from {host}, so {consequence}; {KEEP_ADVICE}"
    )))
}

/// Goes by what the gates have asked, and asks nothing itself.
fn was_seen_to_be_gone(image: &Reference, facts: &Facts) -> bool {
    let Some(digest) = image.digest() else {
        return false;
    };
    matches!(facts.presence(image.name(), digest), Ok(Fact::Absent))
        || matches!(facts.variants(image.name(), digest), Ok(Fact::Absent))
}
