//! The [`Plan`]: every site of one tree, with what becomes of it.
//!
//! A plan is a value. Each stage of a pass takes one and returns one, and names a site by its
//! [`SiteId`].
//!
//! - `change_set` says which updates land together, and withdraws them together.
//! - `prerequisites` holds an update until the edit that it depends on is made too.
//! - `restored_pins` keeps the outdated pin of a default image that a person has put back.
//! - `upgrades` joins a chart's upgrade with the edits that land with it.
//! - `pace` applies `maxChanges` to pushes, and `first_pins` to a pull request.
//! - `edited_tags` fails a site whose edited tag does not get its own digest in this pass.
//! - `reviews` joins the plan of the updates that wait for a review with the usual one.
//! - `remarks` adds what only the report says, such as that a pinned digest is gone.
//! - `next_state` works out what must be remembered after the plan's pushes.

mod change_set;
mod edited_tags;
mod entry;
mod first_pins;
mod next_state;
mod pace;
mod prerequisites;
mod remarks;
mod restored_pins;
mod reviews;
#[cfg(test)]
mod tests;
mod upgrades;

use std::collections::HashMap;
use std::sync::Arc;

use chrono::{DateTime, Utc};

pub use change_set::Withdrawal;
pub use entry::{PlanEntry, PullLink};
pub use pace::Slot;
pub use upgrades::TriedUpgrade;

use super::health::{HealthBySite, HealthState};
use super::{Decision, Mode};
use crate::scan::{Problem, SiteId};
use crate::survey::link::Prerequisite;
use crate::survey::{Survey, Warning};

/// Every site of one tree with its decision. The planner makes it, the publishing stages withdraw
/// the updates that they cannot make, and `report` renders it.
#[derive(Debug, Clone, Default)]
pub struct Plan {
    /// Ordered by path and line.
    entries: Vec<PlanEntry>,
    /// The files that could not be scanned.
    pub problems: Vec<Problem>,
    /// The globs of paths that match no file.
    pub warnings: Vec<Warning>,
    /// How many Helm releases may run default images that no entry is about.
    pub releases_not_looked_at: usize,
    mode: Mode,
    /// No decision was made before this time.
    begun: DateTime<Utc>,
    prerequisites: Arc<[Prerequisite]>,
}

impl Plan {
    /// A plan that only describes the survey's sites. There is one decision for each, in their
    /// order.
    pub fn from_decisions(survey: &Survey, decisions: impl IntoIterator<Item = Decision>) -> Self {
        let mut entries = Vec::with_capacity(survey.sites.len());
        for ((site, settings), decision) in survey.sites.iter().cloned().zip(decisions) {
            entries.push(PlanEntry {
                site,
                settings,
                decision,
                pull_request: None,
                companion_of: None,
                release_changes: Arc::default(),
                under_review: None,
            });
        }
        let releases = survey.releases();
        let not_looked_at = releases.filter(|release| !survey.may_pin_defaults(release));
        Self {
            entries,
            problems: survey.problems.clone(),
            warnings: survey.warnings.clone(),
            releases_not_looked_at: not_looked_at.count(),
            ..Self::default()
        }
    }

    /// A plan whose updates are safe to write. Its decisions were made from `begun` on.
    pub fn for_writing(
        survey: &Survey,
        decisions: impl IntoIterator<Item = Decision>,
        mode: Mode,
        begun: DateTime<Utc>,
    ) -> Self {
        let prerequisites = Arc::clone(&survey.prerequisites);
        let plan = Self {
            mode,
            begun,
            prerequisites,
            ..Self::from_decisions(survey, decisions)
        };
        plan.with_restored_pins_kept().with_prerequisites_met()
    }

    /// A plan of these entries alone, such as those of one pull request. Those that land together
    /// still do.
    pub fn part(&self, entries: Vec<PlanEntry>) -> Self {
        let mut part = Self {
            entries,
            mode: self.mode,
            begun: self.begun,
            ..Self::default()
        };
        part.prerequisites = part.prerequisites_within(&self.prerequisites);
        part
    }

    /// The same plan with only the entries that are `wanted`, for a report about those.
    pub fn narrowed_to(mut self, wanted: impl Fn(&PlanEntry) -> bool) -> Self {
        self.entries.retain(wanted);
        self
    }

    pub fn entries(&self) -> &[PlanEntry] {
        &self.entries
    }

    pub fn entries_by_site(&self) -> HashMap<SiteId, &PlanEntry> {
        self.entries
            .iter()
            .map(|entry| (entry.site.id(), entry))
            .collect()
    }

    /// The entries that are to be written.
    pub fn updates(&self) -> impl Iterator<Item = &PlanEntry> {
        self.entries.iter().filter(|entry| entry.is_update())
    }

    /// The updates that the daemon pushes straight to the branch.
    pub fn pushes(&self) -> impl Iterator<Item = &PlanEntry> {
        self.entries.iter().filter(|entry| entry.is_push())
    }

    /// The updates that are written with no pull request: the daemon's pushes, or all that a
    /// command writes.
    pub fn direct_writes(&self) -> impl Iterator<Item = &PlanEntry> {
        self.updates()
            .filter(|entry| self.mode == Mode::Pin || entry.is_push())
    }

    /// The updates that the daemon proposes in pull requests.
    pub fn proposals(&self) -> impl Iterator<Item = &PlanEntry> {
        self.updates().filter(|entry| !entry.is_push())
    }

    /// The same plan, with a link from each of these sites to its open pull request.
    pub fn with_pull_requests(mut self, links: &HashMap<SiteId, Arc<PullLink>>) -> Self {
        for entry in &mut self.entries {
            entry.pull_request = links.get(&entry.site.id()).cloned();
        }
        self
    }

    /// The same plan, with each of these notes added to the reason for its site's update.
    pub fn with_notes(mut self, notes: &HashMap<SiteId, &str>) -> Self {
        for entry in self.entries.iter_mut().filter(|entry| entry.is_update()) {
            if let Some(note) = notes.get(&entry.site.id()) {
                entry.decision.reason = format!("{}; {note}", entry.decision.reason).into();
            }
        }
        self
    }

    /// The same plan, with each site's health. A site that stays although it has failed says so.
    pub fn with_health(mut self, by_site: &HealthBySite) -> Self {
        if by_site.is_empty() {
            return self;
        }
        for entry in &mut self.entries {
            let decision = &mut entry.decision;
            decision.health = by_site.get(&entry.site.id()).cloned();
            if let Some(health) = &decision.health
                && health.state == HealthState::Failed
                && decision.update().is_none()
            {
                let reason = format!(
                    "its rollout has failed: {}; {}",
                    health.reason, decision.reason
                );
                decision.reason = reason.into();
            }
        }
        self
    }

    /// For a pass that had to start again after its push. This plan finds the pushed sites current,
    /// so their entries are taken from the `earlier` plan.
    pub fn with_pushes_of(mut self, earlier: &Self) -> Self {
        let pushed: HashMap<SiteId, &PlanEntry> = earlier
            .pushes()
            .map(|entry| (entry.site.id(), entry))
            .collect();
        for entry in self.entries.iter_mut().filter(|entry| !entry.is_update()) {
            if let Some(&earlier_entry) = pushed.get(&entry.site.id()) {
                entry.clone_from(earlier_entry);
            }
        }
        self
    }

    /// When time alone next changes an outcome: a wait ends, a window opens, or a window closes on
    /// a pull request that might merge by itself.
    pub fn wake(&self, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
        let proposed = self
            .entries
            .iter()
            .filter(|entry| entry.pull_request.is_some());
        let mut windows: Vec<_> = proposed
            .filter_map(|entry| entry.settings.get(|policy| &policy.window))
            .collect();
        // Many sites share one policy's window, and its next change is slow to work out.
        windows.sort_by_key(|window| std::ptr::from_ref(*window));
        windows.dedup_by_key(|window| std::ptr::from_ref(*window));
        let window_changes = windows
            .into_iter()
            .filter_map(|window| window.next_change(now));
        let wait_ends = self.entries.iter().filter_map(|entry| entry.decision.until);
        wait_ends.chain(window_changes).min()
    }
}
