//! Gathers the reasoning behind each site's outcome.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::comparison::{self, Comparison};
use super::gates::{Origin, Trial};
use super::tags::{self, Explanation};
use super::{Decision, Fact, Facts, Missing, MissingFacts, Mode, PlanEntry, SiteContext, Verdict};
use crate::history::Memory;
use crate::image::Reference;
use crate::scan::Subject;
use crate::survey::Settings;

/// The keys that choose sites, as opposed to saying what becomes of them.
const SELECTORS: [&str; 6] = [
    "name",
    "images",
    "paths",
    "repositories",
    "formats",
    "markedOnly",
];

#[derive(Serialize)]
pub struct Reasoning {
    /// In the order in which they apply.
    pub policies: Vec<String>,
    /// Whether `run` would write the site.
    pub selected: bool,
    pub settings: BTreeMap<String, Setting>,
    pub tags: Option<Explanation>,
    pub gates: Vec<Verdict>,
    pub comparison: Option<Comparison>,
}

#[derive(Serialize)]
pub struct Setting {
    pub value: serde_yaml::Value,
    /// The one that had the last word.
    pub policy: String,
}

/// Why one entry has its outcome.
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
    let mut reasoning = Reasoning {
        policies: settings
            .policies()
            .iter()
            .map(|policy| policy.name.clone())
            .collect(),
        selected: settings.selected && !site.immutable,
        settings: in_force(settings),
        tags: None,
        gates: decision.verdicts.clone(),
        comparison: None,
    };
    let Subject::Image(image) = &site.subject else {
        return Ok(reasoning);
    };
    // Tags were listed only if they had a say.
    if let (Some(rule), Ok(_), None) = (
        settings.get(|policy| &policy.tags),
        facts.tags(image.name()),
        settings.get(|policy| &policy.promote),
    ) && let Fact::Known(explanation) =
        tags::explain(rule, image.name(), &image.tag_or_latest(), facts)?
    {
        reasoning.tags = Some(explanation);
    }
    if let Some(to) = &decision.to {
        let case = SiteContext {
            site,
            settings,
            mode: Mode::Pin,
            memory,
            now,
        };
        reasoning
            .gates
            .extend(remaining_verdicts(case, image, decision, facts)?);
        reasoning.comparison = Some(comparison::compare(
            image.name(),
            image.digest(),
            &to.digest,
            facts,
        )?);
    }
    Ok(reasoning)
}

/// A decision stops at the first gate that holds. Whoever asks why also wants to know what comes after it.
fn remaining_verdicts(
    case: SiteContext,
    image: &Reference,
    decision: &Decision,
    facts: &Facts,
) -> Result<Vec<Verdict>, MissingFacts> {
    let Some(pin) = decision.to.as_ref().filter(|_| decision.update().is_none()) else {
        return Ok(Vec::new());
    };
    let origin = if case.settings.get(|policy| &policy.promote).is_some() {
        Origin::Aged
    } else {
        Origin::Tag
    };
    let mut verdicts = Vec::new();
    for ruling in (Trial {
        case,
        facts,
        image,
        pin,
        origin,
    })
    .rulings()
    {
        match ruling {
            Ok((gate, _))
                if decision
                    .verdicts
                    .iter()
                    .any(|said| said.gate == gate && said.pin == *pin) => {}
            Ok((gate, ruling)) => verdicts.push(ruling.verdict(gate, pin)),
            Err(Missing::Facts(need)) => return Err(need),
            Err(Missing::History(_)) => {}
        }
    }
    Ok(verdicts)
}

fn in_force(settings: &Settings) -> BTreeMap<String, Setting> {
    let keys = settings.policies().iter().flat_map(|policy| {
        policy.keys().into_iter().filter_map(|(key, value)| {
            Some((
                key.as_str()?.to_owned(),
                Setting {
                    value,
                    policy: policy.name.clone(),
                },
            ))
        })
    });
    keys.filter(|(key, _)| !SELECTORS.contains(&key.as_str()))
        .collect()
}
