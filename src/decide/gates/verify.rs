//! `verify`: only what the registry vouches for is written.

use super::{Origin, Ruling, Trial, Word, known};
use crate::config::gates::Verify;
use crate::decide::{Facts, Missing, MissingFacts};
use crate::image::{Name, Pin};
use crate::survey::Settings;

pub fn judge(trial: &Trial) -> Result<Option<Ruling>, Missing> {
    Ok(Some(ruling(
        trial.case.settings,
        trial.name(),
        trial.pin,
        trial.origin,
        trial.facts,
    )?))
}

pub fn ruling(
    settings: &Settings,
    name: &Name,
    pin: &Pin,
    origin: Origin,
    facts: &Facts,
) -> Result<Ruling, MissingFacts> {
    let depth = settings
        .get(|policy| &policy.verify)
        .copied()
        .unwrap_or(Verify::Manifest);
    if depth == Verify::Digest {
        let pass = Ruling::new(Word::Pass, "the registry has this digest");
        // The answer about the tag has just said so.
        if origin == Origin::Tag {
            return Ok(pass);
        }
        return Ok(known(facts.presence(name, &pin.digest)?, name, pin)
            .err()
            .unwrap_or(pass));
    }
    let mut fault = known(facts.manifest(name, &pin.digest)?, name, pin);
    if depth == Verify::Layers && matches!(fault, Ok(None)) {
        fault = known(facts.layers(name, &pin.digest)?, name, pin);
    }
    Ok(match fault {
        Ok(None) if depth == Verify::Layers => {
            Ruling::new(Word::Pass, "every manifest and layer is in the registry")
        }
        Ok(None) => Ruling::new(
            Word::Pass,
            "the manifest matches its digest, and every platform's is there",
        ),
        Ok(Some(gap)) => Ruling::new(
            Word::Broken,
            format!("{pin} is incomplete: {gap}; let the push finish, or push it again"),
        ),
        Err(ruling) => ruling,
    })
}
