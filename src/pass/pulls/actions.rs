//! Chooses what to do with each open pull request, and which new ones to open. It does no I/O.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};
use std::num::NonZeroUsize;

use super::body_room::BodyRoom;
use super::branch::{Branch, Branches};
use super::earlier_edits::EarlierEdits;
use super::group::{self, Group};
use super::own_pulls::{OpenPull, OwnPulls};
use super::proposal::{Proposal, ProposedEdit, sites_of};
use super::site_hashes::SiteHashes;
use crate::config::abilities::Abilities;
use crate::decide::{Plan, PlanEntry, ProposalStatus};
use crate::scan::SiteId;

/// What a pass does about one pull request, whether that is open or only wanted.
#[derive(Debug)]
pub enum PullAction<'a> {
    /// Open the pull request, or bring it up to date.
    Propose(Proposal<'a>),
    /// Leave the pull request as it is, because something about it is unknown.
    Leave {
        open: &'a OpenPull,
        /// The sites that are known to be in it.
        sites: Vec<SiteId>,
    },
    /// Close the pull request, which is no longer needed or allowed.
    Withdraw {
        open: &'a OpenPull,
        reasons: BTreeSet<String>,
    },
    /// Write nothing, and report the updates of these sites as held.
    Hold { sites: Vec<SiteId>, reason: String },
}

/// Everything that the choice of actions depends on. The reconciler fills it in, and calls
/// [`Self::choose`].
pub struct ActionChooser<'a, 'pulls> {
    pub base_branch: &'a str,
    pub plan: &'a Plan,
    pub hashes: &'a SiteHashes,
    pub pulls: &'pulls OwnPulls,
    /// The branches of the open pull requests, and any other that a wanted group has left behind.
    pub branches: &'a Branches,
    pub max_changes: Option<NonZeroUsize>,
    pub forge: &'a Abilities,
}

/// How many pull requests are open. `maxOpen` limits them apart for each policy that sets it.
#[derive(Default)]
struct OpenCounts<'a> {
    by_policy: HashMap<Option<&'a str>, usize>,
    /// A pull request with no known site counts against every policy.
    of_unknown_policy: usize,
}

impl<'a> PullAction<'a> {
    /// The sites whose edits are in the pull request, or would be.
    pub fn sites(&self) -> Vec<SiteId> {
        match self {
            Self::Propose(proposal) => sites_of(&proposal.edits),
            Self::Leave { sites, .. } | Self::Hold { sites, .. } => sites.clone(),
            Self::Withdraw { .. } => Vec::new(),
        }
    }

    /// The open pull request that the action may write to.
    pub fn open(&self) -> Option<&'a OpenPull> {
        match self {
            Self::Propose(proposal) => proposal.open,
            Self::Leave { open, .. } | Self::Withdraw { open, .. } => Some(open),
            Self::Hold { .. } => None,
        }
    }

    fn hold(edits: &[ProposedEdit], reason: String) -> Self {
        Self::Hold {
            sites: sites_of(edits),
            reason,
        }
    }
}

impl<'pulls> ActionChooser<'_, 'pulls> {
    /// The actions for the open pull requests, and then those for the groups that have none.
    ///
    /// `earlier_edits` has an item for each open pull request, in their order, after `recheck`.
    pub fn choose(&self, earlier_edits: Vec<EarlierEdits>) -> Vec<PullAction<'pulls>> {
        let entries = self.plan.entries_by_site();
        let mut wanted = self.wanted_edits();
        let mut counts = OpenCounts::default();
        let mut seen_sites = HashSet::new();
        let mut actions = Vec::new();

        for (open, mut earlier) in self.pulls.open.iter().zip(earlier_edits) {
            if self.pulls.is_half_withdrawn(open) {
                let reasons = BTreeSet::new();
                actions.push(PullAction::Withdraw { open, reasons });
                continue;
            }
            // If several pull requests have an edit for one site, only the newest keeps it.
            earlier
                .blocked
                .retain(|edit| seen_sites.insert(edit.entry.site.id()));
            let edits = wanted.remove(&open.group).unwrap_or_default();
            let action = self.action_for_open(open, earlier, edits.clone());
            if matches!(action, PullAction::Withdraw { .. }) {
                // Whatever its group still wants gets a new pull request.
                wanted.insert(open.group.clone(), edits);
            } else {
                match action.sites().first().and_then(|site| entries.get(site)) {
                    Some(entry) => counts.add(entry),
                    None => counts.of_unknown_policy += 1,
                }
            }
            actions.push(action);
        }

        for (group, edits) in wanted {
            let first_entry = edits
                .first()
                .and_then(|edit| entries.get(&edit.entry.site.id()));
            let Some(first_entry) = first_entry else {
                continue;
            };
            let max_open = group::options(first_entry).max_open();
            if counts.for_policy_of(first_entry) >= max_open {
                let reason = format!(
                    "maxOpen allows {max_open} open at a time; \
                     merge or close one of the pull requests"
                );
                actions.push(PullAction::hold(&edits, reason));
            } else if let Some(branch) = self.free_branch(&group) {
                counts.add(first_entry);
                actions.push(PullAction::Propose(Proposal {
                    open: None,
                    branch,
                    edits,
                    may_merge: true,
                    notice: None,
                }));
            }
        }
        let actions = self.with_first_pins_limited(actions);
        self.with_records_whole(actions)
    }

    /// Where a body is small, takes the edits that its marker cannot record out of each proposal,
    /// and holds them.
    fn with_records_whole(&self, actions: Vec<PullAction<'pulls>>) -> Vec<PullAction<'pulls>> {
        if !self.forge.has_small_body {
            return actions;
        }
        let room = BodyRoom::of(self.forge);
        let reason = format!(
            "a pull request on {} has no room for more updates; \
             merge the open one, and this one gets the next",
            self.forge.name
        );
        holding_excess(actions, reason, |proposal| {
            room.sites_past_record(proposal, self.plan)
        })
    }

    /// Takes the first pins past `maxChanges` out of each proposal, and holds them.
    fn with_first_pins_limited(&self, actions: Vec<PullAction<'pulls>>) -> Vec<PullAction<'pulls>> {
        let Some(most) = self.max_changes else {
            return actions;
        };
        let reason = format!(
            "maxChanges allows first pins of {most} images in a pull request; merge that, \
             and this update goes into the next one"
        );
        holding_excess(actions, reason, |proposal| {
            let edits = proposal.as_part_of(self.plan);
            edits.first_pins_past(most, &proposal.already_changed_sites())
        })
    }

    /// The edits that the plan proposes, by their groups.
    fn wanted_edits(&self) -> BTreeMap<Group, Vec<ProposedEdit>> {
        let mut wanted: BTreeMap<Group, Vec<ProposedEdit>> = BTreeMap::new();
        for entry in self.plan.proposals() {
            if let Some(to) = entry.decision.update() {
                let edit = ProposedEdit::new(entry, to, self.hashes);
                wanted.entry(Group::of(entry)).or_default().push(edit);
            }
        }
        wanted
    }

    /// `edits` are those that the plan proposes for the pull request's group.
    fn action_for_open(
        &self,
        open: &'pulls OpenPull,
        earlier: EarlierEdits,
        mut edits: Vec<ProposedEdit>,
    ) -> PullAction<'pulls> {
        let number = open.pull.number;
        if open.body.is_marker_unreadable {
            let reason = format!(
                "the marker in the body of pull request #{number} is damaged or from a later \
                 release; upgrade tagpin, or delete the marker"
            );
            return PullAction::hold(&edits, reason);
        }

        // An earlier edit stays while its site is held or failed, unless a gate rules it out.
        let may_merge = earlier
            .blocked
            .iter()
            .all(|edit| edit.status != ProposalStatus::Waiting);
        let mut why_invalid = BTreeSet::new();
        let mut has_untried_upgrade = false;
        for edit in earlier.blocked {
            match edit.status {
                ProposalStatus::Invalid(reason) => {
                    why_invalid.insert(reason);
                }
                // This pass has not tried that upgrade, so it knows neither its companions nor its changes.
                _ if edit.entry.site.chart_version().is_some() => has_untried_upgrade = true,
                ProposalStatus::Valid | ProposalStatus::Waiting => {
                    edits.push(ProposedEdit::new(edit.entry, &edit.pin, self.hashes));
                }
            }
        }
        edits.sort_by_key(|edit| (edit.entry.site.path.clone(), edit.entry.site.line));

        // Doubt about an earlier edit neither keeps an invalid edit open nor delays a newer image.
        let is_in_doubt = earlier.has_unknown_edit
            || has_untried_upgrade
            || (earlier.has_moved_blocked_site && edits.is_empty());
        if is_in_doubt && why_invalid.is_empty() && !has_new_digest(open, &edits) {
            let sites = sites_of(&edits);
            return PullAction::Leave { open, sites };
        }
        // No edit can be taken out of a branch that has a person's work.
        let branch = self.branches.get(&open.pull.branch);
        let keeps_invalid_edit =
            !why_invalid.is_empty() && branch.is_some_and(|branch| !branch.is_intact());
        if edits.is_empty() || keeps_invalid_edit {
            let reasons = if why_invalid.is_empty() {
                earlier.why_not_needed
            } else {
                why_invalid
            };
            return PullAction::Withdraw { open, reasons };
        }
        if self.pulls.deleted_branches.contains(&open.pull.branch) {
            let reason = format!(
                "the branch of pull request #{number} was deleted; close it, if the forge does not"
            );
            edits.retain(|edit| !edit.is_carried_over);
            return PullAction::hold(&edits, reason);
        }
        PullAction::Propose(Proposal {
            open: Some(open),
            branch: open.pull.branch.clone(),
            edits,
            may_merge,
            notice: None,
        })
    }

    /// The first of the group's branch names that a new pull request may use.
    pub fn free_branch(&self, group: &Group) -> Option<String> {
        group
            .branch_names(self.base_branch)
            .find(|name| self.is_free(name))
    }

    fn is_free(&self, name: &str) -> bool {
        !self.pulls.branches_in_use.contains(name)
            && !self.pulls.deleted_branches.contains(name)
            && self.branches.get(name).is_none_or(Branch::is_intact)
    }
}

impl<'a> OpenCounts<'a> {
    /// Counts a pull request that has an edit for this entry.
    fn add(&mut self, entry: &'a PlanEntry) {
        *self
            .by_policy
            .entry(group::policy_of_options(entry))
            .or_default() += 1;
    }

    /// How many count against the entry's `maxOpen`.
    fn for_policy_of(&self, entry: &'a PlanEntry) -> usize {
        let of_policy = self.by_policy.get(&group::policy_of_options(entry));
        of_policy.copied().unwrap_or(0) + self.of_unknown_policy
    }
}

/// Whether any of the edits has a digest that the pull request does not record.
fn has_new_digest(open: &OpenPull, edits: &[ProposedEdit]) -> bool {
    let recorded_pins = open.body.record.recorded_pins();
    let recorded: HashSet<&str> = recorded_pins.map(|pin| pin.short_digest).collect();
    let mut pins = edits.iter().filter_map(|edit| edit.entry.decision.update());
    pins.any(|pin| !recorded.contains(pin.digest.short()))
}

/// Takes the sites that `excess_of` names out of each proposal, and holds them for this reason.
fn holding_excess<'pulls>(
    mut actions: Vec<PullAction<'pulls>>,
    reason: String,
    excess_of: impl Fn(&Proposal<'pulls>) -> Vec<SiteId>,
) -> Vec<PullAction<'pulls>> {
    let mut held = HashSet::new();
    for action in &mut actions {
        if let PullAction::Propose(proposal) = action {
            held.extend(excess_of(proposal));
            proposal
                .edits
                .retain(|edit| !held.contains(&edit.entry.site.id()));
        }
    }
    if !held.is_empty() {
        let sites = Vec::from_iter(held);
        actions.push(PullAction::Hold { sites, reason });
    }
    actions
}
