//! `platforms`

use super::{Ruling, Word, known};
use crate::config::gates::Platform;
use crate::decide::{Facts, MissingFacts};
use crate::image::{Name, Pin};
use crate::survey::Settings;

pub fn judge(
    settings: &Settings,
    name: &Name,
    pin: &Pin,
    facts: &Facts,
) -> Result<Option<Ruling>, MissingFacts> {
    let Some(wanted) = settings
        .get(|policy| &policy.platforms)
        .filter(|wanted| !wanted.is_empty())
    else {
        return Ok(None);
    };
    let offered = match known(facts.variants(name, &pin.digest)?, name, pin) {
        Ok(variants) => &variants.images,
        Err(ruling) => return Ok(Some(ruling)),
    };
    let listed = |platforms: Vec<&Platform>| {
        platforms
            .iter()
            .map(ToString::to_string)
            .collect::<Vec<_>>()
            .join(", ")
    };
    let missing: Vec<_> = wanted
        .iter()
        .filter(|wanted| !offered.iter().any(|image| wanted.accepts(&image.platform)))
        .collect();
    Ok(Some(if missing.is_empty() {
        Ruling::new(
            Word::Pass,
            format!("built for {}", listed(wanted.iter().collect())),
        )
    } else {
        let reason = format!(
            "{} has no image for {}; push a build that has, or change `platforms`",
            pin.digest.short(),
            listed(missing)
        );
        Ruling::new(Word::Unfit, reason)
    }))
}
