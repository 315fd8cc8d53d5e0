//! `builtFrom` holds a digest unless signed provenance shows that it was built from a repository.

use std::sync::Arc;

use super::signed_by::{Wording, check_demand};
use super::{Candidate, GateResult};
use crate::config::signature::Demand;
use crate::decide::{Facts, Missing, MissingFacts};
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
    let Some(source) = settings.get(|policy| &policy.built_from) else {
        return Ok(None);
    };
    if source.is_empty() {
        return Ok(None);
    }
    let wording = Wording {
        passed: "signed provenance shows that it was built as `builtFrom` demands".into(),
        failed: "was not built as `builtFrom` demands".into(),
        next_step: "have that build push its provenance to the registry, or correct `builtFrom`"
            .into(),
        lifted_by: "builtFrom: {}",
    };
    let demand = Demand::BuiltFrom(Arc::clone(source));
    check_demand(demand, wording, name, pin, facts).map(Some)
}
