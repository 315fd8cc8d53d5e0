//! `signedBy` holds a digest unless it has a cosign signature by one of the listed keys.

use super::{Candidate, GateResult, GateStatus};
use crate::decide::{Fact, Facts, Missing, MissingFacts};
use crate::image::{Name, Pin};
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
    let Some(signers) = settings.get(|policy| &policy.signed_by) else {
        return Ok(None);
    };
    // An empty list is how a later policy lifts an earlier one's demand.
    if signers.is_empty() {
        return Ok(None);
    }
    let result = match facts.signature(name, &pin.digest, signers)? {
        Fact::Known(None) => {
            GateResult::pass("a cosign signature of this digest verifies with a trusted key")
        }
        Fact::Known(Some(fault)) => {
            let digest = pin.digest.short();
            let reason = format!("{digest} is not signed as `signedBy` demands: {fault}");
            GateResult::new(GateStatus::Unsuitable, reason)
        }
        Fact::Absent => GateResult::no_manifest(name, pin),
        Fact::Unknown(error) => GateResult::unknown(error),
    };
    Ok(Some(result))
}
