//! Keeps an approved pull request at the pins and the sites that were approved.
//!
//! Some forges keep an approval across a push, so a newer digest or a further file would merge
//! without a review. It waits for the next pull request instead.

use std::collections::{BTreeSet, HashMap, HashSet};

use super::actions::{ActionChooser, PullAction};
use super::body_room::BodyRoom;
use super::branch::Branch;
use super::marker::RecordedSite;
use super::own_pulls::OpenPull;
use super::proposal::{Proposal, ProposedEdit};
use super::results::PullResults;
use super::{ProposalContext, recheck};
use crate::decide::HoldKind;
use crate::decide::{ProposalStatus, Withdrawal};
use crate::image::{Name, Pin};
use crate::outside::forge::Forge;
use crate::report::pull::approved_notice;
use crate::scan::SiteId;

/// Revises the actions that would put another pin or site into a pull request. The reconciler calls it
/// between choosing the actions and carrying them out.
pub struct ApprovalGuard<'a, 'pulls> {
    pub forge: &'a dyn Forge,
    pub chooser: &'a ActionChooser<'a, 'pulls>,
}

/// The pins that an open pull request has now, by its marker and by its branch.
struct PresentPins<'a> {
    /// The tag and short digest of each pin in the marker. The tag is empty if there was no room.
    recorded: HashSet<(&'a str, &'a str)>,
    /// The marker's tag and short digest for each site, by the hashes of the site and of its file.
    by_site: HashMap<&'a str, HashMap<&'a str, (&'a str, &'a str)>>,
    on_branch: HashMap<&'a Name, Vec<&'a Pin>>,
    is_branch_intact: bool,
}

/// The edits of a proposal, sorted by what an approval means for them.
#[derive(Default)]
struct SortedEdits {
    /// The edits whose pins the pull request has already.
    unchanged: Vec<ProposedEdit>,
    /// The approved edits of the sites that the plan would give a newer pin.
    restored: Vec<ProposedEdit>,
    /// The sites whose updates wait for the next pull request.
    waiting: Vec<SiteId>,
    /// The pins of those updates.
    newer_pins: BTreeSet<String>,
}

impl<'pulls> ApprovalGuard<'_, 'pulls> {
    /// The forge is asked only about a pull request that is about to get another pin or site.
    pub async fn revise(
        &self,
        actions: Vec<PullAction<'pulls>>,
        context: &mut ProposalContext<'_>,
        results: &mut PullResults,
    ) -> Vec<PullAction<'pulls>> {
        let mut revised = Vec::new();
        for action in actions {
            let PullAction::Propose(proposal) = action else {
                revised.push(action);
                continue;
            };
            let Some(open) = proposal.open else {
                revised.push(PullAction::Propose(proposal));
                continue;
            };
            let present = PresentPins::of(open, self.chooser.branches.get(&proposal.branch));
            let new_sites = self.new_sites(open, &proposal);
            if new_sites.is_empty() && proposal.edits.iter().all(|edit| present.has_pin_of(edit)) {
                revised.push(PullAction::Propose(proposal));
                continue;
            }
            let sorted = self.sort(&proposal, &present, &new_sites);
            match self.forge.is_approved(&open.pull).await {
                Ok(false) => revised.push(PullAction::Propose(proposal)),
                Ok(true) => revised.extend(self.keep(open, proposal, sorted, context).await),
                Err(error) => {
                    let sites = PullAction::Propose(proposal).sites();
                    results.note_error(error.into(), Some(open.pull.number), sorted.waiting);
                    revised.push(PullAction::Leave { open, sites });
                }
            }
        }
        revised
    }

    /// The sites that the proposal would add to the pull request. A site that takes the place of a
    /// recorded one, as after a rename, is none of them.
    fn new_sites(&self, open: &OpenPull, proposal: &Proposal) -> HashSet<SiteId> {
        let hashes = self.chooser.hashes;
        let pins = open.body.record.recorded_pins();
        let recorded: HashSet<RecordedSite> = pins.flat_map(|pin| pin.sites).collect();
        if recorded.is_empty() {
            // The marker had no room for its sites, or a person has deleted it.
            return HashSet::new();
        }
        let lost_sites = recorded.iter().filter(|site| hashes.find(**site).is_none());
        let lost_files: Vec<&str> = lost_sites.map(|site| site.file).collect();
        let mut new = HashSet::new();
        let mut moved = Vec::new();
        for edit in &proposal.edits {
            let Some(image) = edit.entry.image() else {
                continue;
            };
            if recorded.contains(&edit.hash.as_recorded()) {
                continue;
            }
            let may_come_from =
                |file: &&str| *file == edit.hash.file || !hashes.has_image(file, image.name());
            if lost_files.iter().any(may_come_from) {
                moved.push(edit.entry.site.id());
            } else {
                new.insert(edit.entry.site.id());
            }
        }
        // If more sites have come than have gone, nothing tells which of them were approved.
        if moved.len() > lost_files.len() {
            new.extend(moved);
        }
        new
    }

    fn sort(
        &self,
        proposal: &Proposal,
        present: &PresentPins,
        new_sites: &HashSet<SiteId>,
    ) -> SortedEdits {
        let mut sorted = SortedEdits::default();
        for edit in &proposal.edits {
            let Some(wanted) = edit.entry.decision.update() else {
                continue;
            };
            let is_new_site = new_sites.contains(&edit.entry.site.id());
            let approved = if is_new_site {
                None
            } else {
                present.pin_at_site_of(edit)
            };
            let is_unchanged = match approved {
                Some(approved) => approved == wanted,
                None => !is_new_site && present.has_pin_of(edit),
            };
            if is_unchanged {
                sorted.unchanged.push(edit.clone());
                continue;
            }
            sorted.waiting.push(edit.entry.site.id());
            let newer_pin = format!("{}@{}", wanted.tag, wanted.digest.short());
            sorted.newer_pins.insert(newer_pin);
            if let Some(approved) = approved {
                sorted.restored.push(ProposedEdit {
                    is_carried_over: true,
                    ..ProposedEdit::new(&edit.entry, approved, self.chooser.hashes)
                });
            }
        }
        sorted
    }

    /// The actions that keep the approved edits, or replace the pull request if they cannot stay.
    async fn keep(
        &self,
        open: &'pulls OpenPull,
        proposal: Proposal<'pulls>,
        sorted: SortedEdits,
        context: &mut ProposalContext<'_>,
    ) -> Vec<PullAction<'pulls>> {
        let mut may_merge = proposal.may_merge;
        let mut objections = BTreeSet::new();
        for status in recheck::statuses_of_edits(&sorted.restored, context).await {
            match status {
                ProposalStatus::Valid => {}
                ProposalStatus::Waiting => may_merge = false,
                ProposalStatus::Invalid(reason) => {
                    objections.insert(reason);
                }
            }
        }
        // Only the newer version of a chart was tried, so the approved one cannot be written again.
        let keeps_chart = sorted
            .restored
            .iter()
            .any(|edit| edit.entry.site.chart_version().is_some());
        let mut edits = [sorted.unchanged, sorted.restored].concat();
        edits.sort_by_key(|edit| (edit.entry.site.path.clone(), edit.entry.site.line));
        if !keeps_chart && (edits.is_empty() || self.splits_a_change_set(&proposal, &edits)) {
            objections.insert("what was approved no longer fits the base branch".into());
        }
        if !objections.is_empty() {
            return self.replace(open, proposal, objections);
        }

        let reason = format!(
            "pull request #{} is approved, so it keeps its digest and its files; merge it, and \
             this update goes into the next one",
            open.pull.number
        );
        let room = BodyRoom::of(self.chooser.forge).notice;
        let notice =
            (!sorted.newer_pins.is_empty()).then(|| approved_notice(&sorted.newer_pins, room));
        let hold = PullAction::Hold {
            sites: sorted.waiting,
            reason,
        };
        if keeps_chart {
            let sites = super::proposal::sites_of(&edits);
            return vec![hold, PullAction::Leave { open, sites }];
        }
        let keep = PullAction::Propose(Proposal {
            edits,
            may_merge,
            notice,
            ..proposal
        });
        vec![hold, keep]
    }

    /// Whether one of the `kept` edits may land only together with one that is left out.
    fn splits_a_change_set(&self, proposal: &Proposal, kept: &[ProposedEdit]) -> bool {
        let kept: HashSet<SiteId> = kept.iter().map(|edit| edit.entry.site.id()).collect();
        let remaining = proposal.as_part_of(self.chooser.plan).withdrawing(|entry| {
            let is_left_out = !kept.contains(&entry.site.id());
            is_left_out.then(|| Withdrawal::Held(HoldKind::Key("pullRequest"), String::new()))
        });
        remaining.updates().count() < kept.len()
    }

    /// Withdraws the pull request, and proposes the plan's edits in one that nobody has approved.
    fn replace(
        &self,
        open: &'pulls OpenPull,
        proposal: Proposal<'pulls>,
        reasons: BTreeSet<String>,
    ) -> Vec<PullAction<'pulls>> {
        let mut actions = vec![PullAction::Withdraw { open, reasons }];
        if let Some(branch) = self.chooser.free_branch(&open.group) {
            actions.push(PullAction::Propose(Proposal {
                open: None,
                branch,
                ..proposal
            }));
        }
        actions
    }
}

impl<'a> PresentPins<'a> {
    fn of(open: &'a OpenPull, branch: Option<&'a Branch>) -> Self {
        let mut present = Self {
            recorded: HashSet::new(),
            by_site: HashMap::new(),
            on_branch: HashMap::new(),
            is_branch_intact: branch.is_some_and(Branch::is_intact),
        };
        for pin in open.body.record.recorded_pins() {
            let short_pin = (pin.tag, pin.short_digest);
            present.recorded.insert(short_pin);
            for site in pin.sites {
                let by_file = present.by_site.entry(site.site).or_default();
                by_file.insert(site.file, short_pin);
            }
        }
        for (image, pin) in branch.iter().flat_map(|branch| &branch.pins) {
            present.on_branch.entry(image).or_default().push(pin);
        }
        present
    }

    /// Whether the pull request has the edit's pin, at any site.
    fn has_pin_of(&self, edit: &ProposedEdit) -> bool {
        let Some((image, pin)) = edit.entry.target() else {
            return true;
        };
        let digest = pin.digest.short();
        let is_recorded = self.recorded.contains(&(pin.tag.as_str(), digest))
            || self.recorded.contains(&("", digest));
        // A person's squash may have dropped the trailers, and the upkeep of a pin has none.
        let has_trailer = self.is_branch_intact && !edit.entry.is_upkeep();
        is_recorded && (!has_trailer || self.pins_on_branch(image).contains(&pin))
    }

    /// The pin that the branch has for the edit's site, even if that site's file was renamed.
    fn pin_at_site_of(&self, edit: &ProposedEdit) -> Option<&'a Pin> {
        let (image, wanted) = edit.entry.target()?;
        let on_branch = self.pins_on_branch(image);
        if self.by_site.is_empty() {
            // The marker had no room for its sites, or a person has deleted it.
            let of_tag = on_branch.iter().filter(|pin| pin.tag == wanted.tag);
            return of_tag.min().copied();
        }
        let by_file = self.by_site.get(&*edit.hash.site)?;
        let in_same_file = by_file.get(&*edit.hash.file);
        let recorded = in_same_file.or_else(|| by_file.values().min())?;
        let is_recorded = |pin: &&&Pin| (pin.tag.as_str(), pin.digest.short()) == *recorded;
        match on_branch {
            // After a crash between the push and the new body, the branch is ahead of the marker.
            [only] => Some(only),
            several => several.iter().find(is_recorded).copied(),
        }
    }

    fn pins_on_branch(&self, image: &Name) -> &[&'a Pin] {
        self.on_branch.get(image).map_or(&[], Vec::as_slice)
    }
}
