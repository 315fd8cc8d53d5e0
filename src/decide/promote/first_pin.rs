//! Pins a promoted site that has a tag alone, and that takes no other tag from its source now.
//!
//! That tag runs already, so its first pin does not wait.

use super::healthy::{self, SourceHealth};
use super::{Promotion, SourceHistories, elsewhere, manual_edits};
use crate::decide::gates::Origin;
use crate::decide::gates::PROMOTE;
use crate::decide::search::Search;
use crate::decide::{Decision, Facts, Missing, SiteContext, from_registry};
use crate::history::Source;
use crate::image::{Pin, Reference};

/// Takes the source's digest if that has the same tag, and otherwise the registry's. So does a tag
/// that a person typed after the source got its digest.
pub(super) fn decide(
    context: SiteContext,
    current: &Reference,
    promotion: Promotion,
    facts: &Facts,
) -> Result<Decision, Missing> {
    let own_tag = current.tag_or_latest();
    let Some(pin) = pin_of_same_tag(promotion.source, current) else {
        return from_registry::decide_one_tag(context, current, &own_tag, facts);
    };
    let search = Search::new(context, current, facts);
    let histories = match promotion.source_histories(context.memory)? {
        SourceHistories::Readable(histories) => histories,
        SourceHistories::Unreadable(error) => return Ok(Decision::failed(error.clone())),
    };
    let candidate = search.candidate(pin, Origin::AlreadyWaited);
    if manual_edits::check(&candidate, promotion, &histories)?.is_some() {
        return from_registry::decide_one_tag(context, current, &own_tag, facts);
    }
    take_source_pin(search, promotion.source, pin)
}

/// Tries the `pin` of the `source` as the site's first pin.
pub fn take_source_pin(
    mut search: Search,
    source: &Source,
    pin: &Pin,
) -> Result<Decision, Missing> {
    // Pinning rolls the site out, and its Pods may still run an older image under that tag.
    let candidate = search.candidate(pin, Origin::AlreadyWaited);
    if let SourceHealth::NotHealthy(result) = healthy::check(&candidate, source) {
        search.record_verdict(PROMOTE, pin, &result);
        search.record_obstacle(result, Some((PROMOTE, pin)));
        return Ok(search.decision);
    }
    if elsewhere::hold_until_copied(&mut search, source, pin)?.is_some() {
        return Ok(search.decision);
    }
    let reason = "not pinned yet, so it takes its source's digest";
    search.try_pin(pin, Origin::AlreadyWaited, reason)?;
    Ok(search.decision)
}

/// The source's pin, if it has the site's tag.
pub fn pin_of_same_tag<'a>(source: &'a Source, current: &Reference) -> Option<&'a Pin> {
    let pin = source.pin.as_ref().ok()?;
    (pin.tag == current.tag_or_latest() && !pin.is_version_alone()).then_some(pin)
}
