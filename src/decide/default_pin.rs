//! Decides the pin of an image that a chart deploys by default.
//!
//! The chart chooses such an image's tag, so only the digest ever moves.

use super::{Decision, Facts, Missing, Outcome, SiteContext, from_registry, promote};
use crate::image::Reference;
use crate::scan::default_pins::Upkeep;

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

/// An edit that keeps the image as it is, and so passes no gate. A person can still refuse it.
fn upkeep_only(context: SiteContext, image: &Reference, reason: String) -> Decision {
    let rejection = image
        .digest()
        .and_then(|digest| context.memory.rejection(context.site, digest));
    if let Some(rejection) = rejection {
        return Decision::new(Outcome::Held, rejection.to_owned());
    }
    Decision {
        to: image.pin(),
        ..Decision::new(Outcome::Update, reason)
    }
}

fn new_digest(context: SiteContext, image: &Reference, facts: &Facts) -> Result<Decision, Missing> {
    let promote = match context.settings.get(|policy| &policy.promote) {
        Some(promote) if image.digest().is_some() => promote,
        // The chart runs this tag already, so a first pin waits for no other stage.
        _ => return from_registry::decide(context, image, facts),
    };
    let mut decision = promote::decide(context, image, promote, facts)?;
    if let Some(to) = decision.update()
        && to.tag != image.tag_or_latest()
    {
        let reason = format!(
            "its source runs {}, but the chart chooses the tag here; upgrade the chart",
            to.tag
        );
        decision.set_outcome(Outcome::Held, reason);
    }
    Ok(decision)
}
