//! Finds the sites of an open pull request again, in a plan that may no longer update them.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::branch::Branch;
use super::ledger::Known;
use super::places::{self, Places};
use crate::image::{Name, Pin};
use crate::plan::{Entry, Plan};
use crate::policy::{Outcome, Standing};
use crate::scan::Subject;

/// What has become of the edits in one open pull request.
#[derive(Debug, Default)]
pub struct Claims {
    /// Those whose sites are now held or failed.
    pub waiting: Vec<Claim>,
    /// Some edit cannot be judged, since its file or its reference cannot be read.
    pub unsure: bool,
    /// Why the others would no longer need this pull request.
    pub reasons: BTreeSet<String>,
}

#[derive(Debug)]
pub struct Claim {
    pub entry: usize,
    pub pin: Pin,
    pub standing: Standing,
}

impl Claims {
    /// Each standing is `Waits` until it is judged.
    pub fn of(open: &Known, branch: Option<&Branch>, plan: &Plan, places: &Places) -> Self {
        // Anybody who may edit the body may edit the record, so only a pin that the branch has too is believed.
        let written: HashMap<(&Name, &str, &str), &Pin> = (branch.into_iter().flat_map(|branch| &branch.pins))
            .map(|(name, pin)| ((name, pin.tag.as_str(), pin.digest.short()), pin))
            .collect();
        let names: HashSet<&Name> = written.keys().map(|(name, ..)| *name).collect();
        let may_be_ours = |entry: &Entry| entry.image().is_none_or(|image| names.contains(image.name()));
        let mut files: HashMap<&str, HashMap<&str, (&str, &str)>> = HashMap::new();
        for pin in open.body.record.recorded() {
            for (file, site) in pin.places {
                files.entry(file).or_default().insert(site, (pin.tag, pin.digest));
            }
        }
        let mut claims = Self::default();
        if files.is_empty() {
            claims.unsure = !plan.problems.is_empty() || plan.entries.iter().any(|e| is_stopped(e) && may_be_ours(e));
            return claims;
        }
        claims.unsure = plan.problems.iter().any(|problem| files.contains_key(&*places::file(&problem.path)));
        for (file, sites) in files {
            let (mut found, mut is_missing) = (HashSet::new(), false);
            for (site, (tag, digest)) in sites {
                let Some(index) = places.find(file, site) else {
                    is_missing = true;
                    continue;
                };
                let entry = &plan.entries[index];
                let Some(image) = entry.image() else { continue };
                found.insert(index);
                if !is_stopped(entry) {
                    // A file that does not parse can keep a site in another from being understood.
                    claims.unsure |= matches!(entry.site.subject, Subject::Skipped { .. }) && !plan.problems.is_empty();
                    claims.reasons.insert(reason(entry));
                } else if let Some(&pin) = written.get(&(image.name(), tag, digest)) {
                    claims.waiting.push(Claim { entry: index, pin: pin.clone(), standing: Standing::Waits });
                } else {
                    claims.unsure = true;
                }
            }
            if is_missing {
                let others = places.in_file(file).filter(|index| !found.contains(index));
                let mut others = others.map(|index| &plan.entries[index]);
                claims.unsure |= others.any(|entry| entry.decision.outcome == Outcome::Failed && may_be_ours(entry));
                claims.reasons.insert("the base branch no longer has the reference that it would replace".into());
            }
        }
        claims
    }
}

fn is_stopped(entry: &Entry) -> bool {
    entry.settings.proposes() && matches!(entry.decision.outcome, Outcome::Held | Outcome::Failed)
}

fn reason(entry: &Entry) -> String {
    let image = entry.label();
    match entry.decision.outcome {
        Outcome::Current => format!("the base branch already has what {image} should be"),
        Outcome::Skipped => format!("{image} is now skipped: {}", entry.decision.reason),
        _ if entry.settings.proposes() => format!("{image} now belongs in another pull request"),
        _ => format!("{image} no longer goes by pull request"),
    }
}
