//! The edits that one pull request should hold, and how they relate to those that it records.

use std::collections::{HashMap, HashSet};

use super::group;
use super::marker::{RecordedPin, RecordedSite};
use super::own_pulls::OpenPull;
use super::site_hashes::{SiteHash, SiteHashes};
use crate::decide::{Outcome, Plan, PlanEntry};
use crate::image::Pin;
use crate::scan::SiteId;

/// A pull request as it should be. `actions` makes it, and `write` brings the branch and the forge
/// in line with it.
#[derive(Debug)]
pub struct Proposal<'a> {
    /// `None` if the pull request has yet to be opened.
    pub open: Option<&'a OpenPull>,
    pub branch: String,
    /// In the plan's order. A proposal starts with at least one.
    pub edits: Vec<ProposedEdit>,
    /// True if the gates let every edit go into the base branch now.
    pub may_merge: bool,
    /// A line to show above the description.
    pub notice: Option<String>,
}

/// One site's change in a pull request.
#[derive(Debug, Clone)]
pub struct ProposedEdit {
    /// A copy of the plan's entry, whose decision is an update to the proposed pin.
    pub entry: PlanEntry,
    pub hash: SiteHash,
    /// True if an earlier pass proposed the edit, and it stays although its site is held or failed.
    pub is_carried_over: bool,
}

impl ProposedEdit {
    pub fn new(entry: &PlanEntry, to: &Pin, hashes: &SiteHashes) -> Self {
        let is_carried_over = entry.decision.outcome != Outcome::Update;
        let mut entry = entry.clone();
        entry.decision.outcome = Outcome::Update;
        entry.decision.to = Some(to.clone());
        entry.decision.verdicts.retain(|verdict| verdict.pin == *to);
        Self {
            hash: hashes.of_entry(&entry),
            entry,
            is_carried_over,
        }
    }
}

impl Proposal<'_> {
    pub fn entries(&self) -> Vec<&PlanEntry> {
        self.edits.iter().map(|edit| &edit.entry).collect()
    }

    /// Whether the policy asks for auto-merge, and no gate, draft or `review` stands in its way.
    pub fn wants_auto_merge(&self) -> bool {
        let Some(edit) = self.edits.first() else {
            return false;
        };
        let is_draft = self.open.is_some_and(|open| open.pull.draft);
        let needs_review = edit.entry.chart_or_self().settings.is_for_review();
        let is_asked_for = group::options(&edit.entry).auto_merge == Some(true);
        is_asked_for && self.may_merge && !is_draft && !needs_review
    }

    /// The edits as a plan of their own, with the change sets that they have in `plan`.
    pub fn as_part_of(&self, plan: &Plan) -> Plan {
        plan.part(self.entries().into_iter().cloned().collect())
    }

    /// The sites that the open pull request changes already, whether to this pin or to another.
    pub fn already_changed_sites(&self) -> HashSet<SiteId> {
        let recorded: HashSet<RecordedSite> =
            self.recorded_pins().flat_map(|pin| pin.sites).collect();
        let mut sites = self.already_proposed_sites();
        for edit in &self.edits {
            if recorded.contains(&edit.hash.as_recorded()) {
                sites.insert(edit.entry.site.id());
            }
        }
        sites
    }

    /// The sites whose edits the open pull request records already.
    pub fn already_proposed_sites(&self) -> HashSet<SiteId> {
        let mut sites_by_pin: HashMap<(&str, &str), HashSet<RecordedSite>> = HashMap::new();
        for pin in self.recorded_pins() {
            sites_by_pin.insert((pin.tag, pin.short_digest), pin.sites.into_iter().collect());
        }
        let mut proposed = HashSet::new();
        for edit in &self.edits {
            let Some(Pin { tag, digest }) = edit.entry.decision.update() else {
                continue;
            };
            let is_recorded = sites_by_pin
                .get(&(tag.as_str(), digest.short()))
                .is_some_and(|sites| sites.contains(&edit.hash.as_recorded()));
            // A marker that had no room for its sites has no tags either.
            let is_recorded_without_sites = sites_by_pin.contains_key(&("", digest.short()));
            if is_recorded || is_recorded_without_sites {
                proposed.insert(edit.entry.site.id());
            }
        }
        proposed
    }

    /// Whether the open pull request changes a site that this proposal does not.
    pub fn drops_an_edit(&self) -> bool {
        let edited_sites: HashSet<RecordedSite> = self
            .edits
            .iter()
            .map(|edit| edit.hash.as_recorded())
            .collect();
        let mut recorded_sites = self.recorded_pins().flat_map(|pin| pin.sites);
        recorded_sites.any(|site| !edited_sites.contains(&site))
    }

    /// What the open pull request records, if there is one.
    fn recorded_pins(&self) -> impl Iterator<Item = RecordedPin<'_>> {
        self.open
            .iter()
            .flat_map(|open| open.body.record.recorded_pins())
    }
}

pub fn sites_of(edits: &[ProposedEdit]) -> Vec<SiteId> {
    edits.iter().map(|edit| edit.entry.site.id()).collect()
}
