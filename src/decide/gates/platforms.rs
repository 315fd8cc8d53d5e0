//! `platforms` holds a digest unless it has an image for each of the listed platforms.

use super::{Candidate, GateResult, GateStatus};
use crate::config::gates::Platform;
use crate::decide::{Fact, Facts, Missing, MissingFacts};
use crate::image::{Name, Pin, Variants};
use crate::survey::Settings;

pub fn check(candidate: &Candidate) -> Result<Option<GateResult>, Missing> {
    let settings = candidate.context.settings;
    let result = check_image(settings, candidate.name(), candidate.pin, candidate.facts)?;
    Ok(result)
}

/// The gate needs no site, so `tagpin check` also applies it to images that are already pinned.
pub fn check_image(
    settings: &Settings,
    name: &Name,
    pin: &Pin,
    facts: &Facts,
) -> Result<Option<GateResult>, MissingFacts> {
    let Some(wanted) = settings.get(|policy| &policy.platforms) else {
        return Ok(None);
    };
    if wanted.is_empty() {
        return Ok(None);
    }
    let result = match facts.variants(name, &pin.digest)? {
        Fact::Known(offered) => compare_platforms(wanted, offered, pin),
        Fact::Absent => GateResult::no_manifest(name, pin),
        Fact::Unknown(error) => GateResult::unknown(error),
    };
    Ok(Some(result))
}

fn compare_platforms(wanted: &[Platform], offered: &Variants, pin: &Pin) -> GateResult {
    let mut missing = Vec::new();
    for platform in wanted {
        let mut images = offered.images.iter();
        if !images.any(|image| platform.accepts(&image.platform)) {
            missing.push(platform);
        }
    }
    if missing.is_empty() {
        return GateResult::pass(format!("built for {}", comma_separated(wanted)));
    }
    let reason = format!(
        "{} has no image for {}; push a build that has, or change `platforms`",
        pin.digest.short(),
        comma_separated(missing)
    );
    GateResult::new(GateStatus::Unsuitable, reason)
}

fn comma_separated<'a>(platforms: impl IntoIterator<Item = &'a Platform>) -> String {
    let names: Vec<String> = platforms.into_iter().map(ToString::to_string).collect();
    names.join(", ")
}
