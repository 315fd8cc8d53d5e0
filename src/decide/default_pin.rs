//! Decides the pin of an image that a chart deploys by default.
//!
//! The chart chooses such an image's tag, so only the digest ever moves.

use super::search::Search;
use super::{
    Decision, Facts, HoldDetails, HoldKind, Missing, Outcome, SiteContext, from_registry, promote,
};
use crate::image::Reference;
use crate::scan::Site;
use crate::scan::default_pins::{DefaultPin, Upkeep};

pub fn decide(context: SiteContext, image: &Reference, facts: &Facts) -> Result<Decision, Missing> {
    let upkeep = context.site.upkeep();
    if upkeep == Some(&Upkeep::Remove) {
        return Ok(upkeep_only(
            context,
            image,
            "the chart no longer needs this pin, so it is removed".into(),
        ));
    }
    let decision = new_digest(context, image, facts)?;
    if let Some(Upkeep::Renew(version)) = upkeep
        && decision.outcome != Outcome::Update
    {
        return Ok(Decision {
            until: decision.until,
            sighted: decision.sighted,
            ..upkeep_only(
                context,
                image,
                format!("version {version} of the chart deploys the same image"),
            )
        });
    }
    Ok(decision)
}

/// The failure of a pin in values that must go, but is left alone for this `reason`. `None` for any
/// other site.
pub fn overruling_its_chart(site: &Site, reason: &str) -> Option<Decision> {
    let Some(DefaultPin::Written(pin)) = site.default_pin() else {
        return None;
    };
    if pin.upkeep != Upkeep::Remove || pin.chart_version.is_none() {
        return None;
    }
    let reason = format!(
        "this pin no longer fits its chart, and may run in place of the chart's own image, but is {reason}; delete the line, or end the pause"
    );
    Some(Decision::new(Outcome::Failed, reason))
}

/// An edit that keeps the image as it is, and so passes no gate. A person can still refuse it.
fn upkeep_only(context: SiteContext, image: &Reference, reason: String) -> Decision {
    let rejection = image
        .digest()
        .and_then(|digest| context.memory.rejections.of_first_pin(context.site, digest));
    if let Some(rejection) = rejection {
        let details = HoldDetails {
            since: rejection.closing.time,
            by: rejection.closing.by.clone(),
            ..HoldKind::Refusal.into()
        };
        return Decision::held(details, rejection.reason());
    }
    Decision {
        to: image.pin(),
        ..Decision::new(Outcome::Update, reason)
    }
}

fn new_digest(context: SiteContext, image: &Reference, facts: &Facts) -> Result<Decision, Missing> {
    let Some(promote) = context.settings.get(|policy| &policy.promote) else {
        return from_registry::decide(context, image, facts);
    };
    if let Some(decision) = promote::stopped_by_unread_source(context) {
        return Ok(decision);
    }
    // The chart runs this tag already, so a first pin does not wait. It takes the source's digest if
    // that has the same tag.
    if image.digest().is_none() {
        if let Some(source) = context.memory.sources.of_target(context.site)
            && let Some(pin) = promote::pin_of_same_tag(source, image)
        {
            return promote::take_source_pin(Search::new(context, image, facts), source, pin);
        }
        return from_registry::decide(context, image, facts);
    }
    let mut decision = promote::decide(context, image, promote, facts)?;
    if let Some(to) = decision.update()
        && to.tag != image.tag_or_latest()
    {
        let reason = format!(
            "its promotion source runs {}, but the chart chooses the tag here; upgrade the \
             chart",
            to.tag
        );
        decision.set_held(HoldKind::Key("render"), reason);
    }
    Ok(decision)
}
