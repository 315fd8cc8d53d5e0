//! Follows holds from one pass to the next, so that each is notified once, when it begins.

use std::collections::{BTreeMap, BTreeSet, HashSet};

use serde::{Deserialize, Serialize};

use super::audience::Audience;
use super::notification::{NotifiedHold, PassEvent};
use crate::decide::{HoldKind, Outcome, PlanEntry};
use crate::report::Report;

/// The holds that an audience knows of, by the path of their file. They are part of its
/// `NotifiedState`, and are saved with it.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct OngoingHolds(BTreeMap<String, BTreeSet<String>>);

impl OngoingHolds {
    pub fn is_empty(&self) -> bool {
        self.0.is_empty()
    }

    /// The holds that are ongoing after the pass that gave `report`.
    pub fn after(&self, report: &Report, audience: &Audience) -> Self {
        let mut after = self.not_rechecked_by(report);
        for entry in audience.entries(report) {
            if let Some(kind) = notable_hold(entry) {
                let in_file = after.0.entry(entry.site.path.to_string()).or_default();
                in_file.insert(identity(entry, kind));
            }
        }
        after
    }

    /// The events for the holds in `report` that are not known yet: the rollbacks, and the others.
    pub fn new_in(&self, report: &Report, audience: &Audience) -> Vec<PassEvent> {
        let mut new_holds: BTreeMap<String, NotifiedHold> = BTreeMap::new();
        for entry in audience.entries(report) {
            let Some(kind) = notable_hold(entry) else {
                continue;
            };
            let identity = identity(entry, kind);
            let known = self.0.get(&*entry.site.path);
            if known.is_some_and(|known| known.contains(&identity)) {
                continue;
            }
            let hold = new_holds.entry(identity).or_insert_with(|| NotifiedHold {
                image: entry.label(),
                kind,
                to: entry.decision.to.clone(),
                reason: entry.decision.reason.to_string(),
                paths: BTreeSet::new(),
            });
            hold.paths.insert(entry.site.path.clone());
        }

        let (rollbacks, others): (Vec<_>, Vec<_>) = new_holds
            .into_values()
            .partition(|hold| hold.kind == HoldKind::Rollback);
        let mut events = Vec::new();
        if !rollbacks.is_empty() {
            events.push(PassEvent::Rollback { holds: rollbacks });
        }
        if !others.is_empty() {
            events.push(PassEvent::Hold { holds: others });
        }
        events
    }

    /// The holds of which the report cannot say whether they have ended.
    fn not_rechecked_by(&self, report: &Report) -> Self {
        let mut kept = self.clone();
        let has_no_sites = report.plan.entries().is_empty();
        if self.is_empty() || report.failure.is_some() || has_no_sites {
            return kept;
        }
        let problems = report.plan.problems.iter();
        let mut in_doubt: HashSet<&str> = problems.map(|problem| &*problem.path).collect();
        for entry in report.plan.entries() {
            if entry.decision.outcome == Outcome::Failed || entry.settings.stopped_by().is_some() {
                in_doubt.insert(&entry.site.path);
            }
        }
        kept.0.retain(|path, _| in_doubt.contains(path.as_str()));
        kept
    }
}

/// The kind of the site's hold, unless that is a usual wait. A stopped folder is told as a failure.
fn notable_hold(entry: &PlanEntry) -> Option<HoldKind> {
    if entry.decision.outcome != Outcome::Held || entry.settings.stopped_by().is_some() {
        return None;
    }
    entry.hold_kind().filter(|kind| !kind.is_wait())
}

/// What tells one hold in a file from another. A pause stays the same whatever waits behind it.
fn identity(entry: &PlanEntry, kind: HoldKind) -> String {
    let held = format!("{} {}", kind.word(), entry.label());
    match &entry.decision.to {
        Some(pin) if kind != HoldKind::Pause => format!("{held} {pin}"),
        _ => held,
    }
}
