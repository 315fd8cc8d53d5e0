//! Gathers the reasoning behind a site's outcome, for `tagpin explain`.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::comparison::{self, Comparison};
use super::gates::{Candidate, GATES, Origin};
use super::signers::{self, SignerAdvice};
use super::tags::{self, Explanation};
use super::{Fact, Facts, Missing, MissingFacts, Mode, Outcome, PlanEntry, SiteContext, Verdict};
use crate::history::Memory;
use crate::image::Reference;
use crate::scan::Subject;
use crate::survey::Settings;

/// Everything that led to one site's outcome. `tagpin explain` prints it as text or as JSON.
#[derive(Serialize)]
pub struct Reasoning {
    /// The names of the policies that match the site, in the order in which they apply.
    pub policies: Vec<String>,
    /// True if `tagpin run` may write the site.
    pub selected: bool,
    /// The value in force for each key that a policy sets.
    pub settings: BTreeMap<String, Setting>,
    /// `None` if no tags were listed for the decision.
    pub tags: Option<Explanation>,
    pub gates: Vec<Verdict>,
    /// Who signed the image that the site runs. `None` if no keyless signer is found.
    pub signer: Option<SignerAdvice>,
    /// How the candidate differs from the pinned image. `None` if there is no candidate.
    pub comparison: Option<Comparison>,
}

/// The value of one policy key at a site.
#[derive(Serialize)]
pub struct Setting {
    pub value: serde_yaml::Value,
    /// The last of the policies that set the key.
    pub policy: String,
    /// The `.tagpin.yaml`, or the part of the config, that has the policy. `None` for a marker or a
    /// Flux object.
    pub from: Option<String>,
}

/// Why one entry of a plan has its outcome.
pub fn reasoning(
    entry: &PlanEntry,
    memory: &Memory,
    facts: &Facts,
    now: DateTime<Utc>,
) -> Result<Reasoning, MissingFacts> {
    let PlanEntry {
        site,
        settings,
        decision,
        ..
    } = entry;
    let policies = settings.policies().iter();
    let mut reasoning = Reasoning {
        policies: policies.map(|policy| policy.label().into()).collect(),
        selected: settings.selected && !site.immutable,
        settings: settings_in_force(settings),
        tags: None,
        gates: decision.verdicts.clone(),
        signer: None,
        comparison: None,
    };
    let Subject::Image(current) = &site.subject else {
        return Ok(reasoning);
    };
    reasoning.tags = explain_tags(settings, current, facts)?;
    if decision.outcome != Outcome::Skipped {
        reasoning.signer = signers::advice(current, facts)?;
    }
    let Some(pin) = &decision.to else {
        return Ok(reasoning);
    };
    if decision.update().is_none() {
        let context = SiteContext {
            site,
            settings,
            mode: Mode::Pin,
            memory,
            now,
        };
        let origin = match settings.get(|policy| &policy.promote) {
            _ if decision.edited_tag.is_some() => Origin::TypedTag,
            Some(_) => Origin::AlreadyWaited,
            None => Origin::Tag,
        };
        let candidate = Candidate {
            context,
            facts,
            current,
            pin,
            origin,
        };
        let remaining = remaining_verdicts(&candidate, &decision.verdicts)?;
        reasoning.gates.extend(remaining);
    }
    let comparison = comparison::compare(current.name(), current.digest(), &pin.digest, facts)?;
    let comparison =
        comparison.with_packages(current.name(), current.digest(), &pin.digest, facts)?;
    reasoning.comparison = Some(comparison);
    Ok(reasoning)
}

/// Why each tag was or was not chosen. `None` if the list of tags played no part in the decision.
fn explain_tags(
    settings: &Settings,
    current: &Reference,
    facts: &Facts,
) -> Result<Option<Explanation>, MissingFacts> {
    let Some(rule) = settings.get(|policy| &policy.tags) else {
        return Ok(None);
    };
    let is_promoted = settings.get(|policy| &policy.promote).is_some();
    let were_listed = facts.tags(current.name()).is_ok();
    if is_promoted || !were_listed {
        return Ok(None);
    }
    match tags::explain(rule, current, facts)? {
        Fact::Known(explanation) => Ok(Some(explanation)),
        Fact::Absent | Fact::Unknown(_) => Ok(None),
    }
}

/// The verdicts of the gates that are not among those `given`. A decision stops at the first gate
/// that holds the candidate, but whoever asks why also wants to know what comes after that.
fn remaining_verdicts(
    candidate: &Candidate,
    given: &[Verdict],
) -> Result<Vec<Verdict>, MissingFacts> {
    let mut verdicts = Vec::new();
    for gate in GATES {
        let result = match gate.check(candidate) {
            Ok(Some(result)) => result,
            Ok(None) | Err(Missing::History(_)) => continue,
            Err(Missing::Facts(questions)) => return Err(questions),
        };
        let is_given = given
            .iter()
            .any(|verdict| verdict.gate == gate.name && verdict.pin == *candidate.pin);
        if !is_given {
            verdicts.push(result.to_verdict(gate.name, candidate.pin));
        }
    }
    Ok(verdicts)
}

fn settings_in_force(settings: &Settings) -> BTreeMap<String, Setting> {
    let mut in_force = BTreeMap::new();
    // A later policy overwrites what an earlier one set.
    for policy in settings.policies() {
        for (key, value) in policy.settings() {
            let setting = Setting {
                value,
                policy: policy.name.clone(),
                from: policy.origin.place().map(String::from),
            };
            in_force.insert(key, setting);
        }
    }
    in_force
}
