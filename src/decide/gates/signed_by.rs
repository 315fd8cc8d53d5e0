//! `signedBy` holds a digest unless one of the listed keys or identities has signed it with cosign.

use std::sync::Arc;

use super::{Candidate, GateResult, GateStatus};
use crate::config::signature::Demand;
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
    let wording = Wording {
        passed: "a key or an identity under `signedBy` has signed this digest".into(),
        failed: "is not signed as `signedBy` demands".into(),
        next_step: "sign this digest with `cosign sign`, or add its signer to `signedBy`".into(),
        lifted_by: "signedBy: []",
    };
    let demand = Demand::SignedBy(Arc::clone(signers));
    check_demand(demand, wording, name, pin, facts).map(Some)
}

/// What a gate that demands a signature says.
pub(super) struct Wording {
    pub passed: String,
    /// What follows the digest, before what was found in place of the signature.
    pub failed: String,
    pub next_step: String,
    /// The setting that switches the gate off.
    pub lifted_by: &'static str,
}

/// The result of any gate that demands a signature.
pub(super) fn check_demand(
    demand: Demand,
    wording: Wording,
    name: &Name,
    pin: &Pin,
    facts: &Facts,
) -> Result<GateResult, MissingFacts> {
    if name.in_http_repository().is_some() {
        let reason = format!(
            "a chart in an HTTP repository has no cosign signature or provenance, so it cannot \
             pass; take it from an OCI registry, or set `{}` for it",
            wording.lifted_by
        );
        return Ok(GateResult::new(GateStatus::Unsuitable, reason));
    }
    let result = match facts.signature(name, &pin.digest, &Arc::new(demand))? {
        Fact::Known(None) => GateResult::pass(wording.passed),
        Fact::Known(Some(found)) => {
            let digest = pin.digest.short();
            let reason = format!(
                "{digest} {}: {found}; {}",
                wording.failed, wording.next_step
            );
            GateResult::new(GateStatus::Unsuitable, reason)
        }
        Fact::Absent => GateResult::no_manifest(name, pin),
        Fact::Unknown(error) => GateResult::unknown(error),
    };
    Ok(result)
}
