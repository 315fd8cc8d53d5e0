//! Change sets: the updates that land together or not at all.
//!
//! Most updates are a change set by themselves, so a file that cannot be written holds up no other.
//! An update and its prerequisites are one change set, as a first digest in a `values.yaml` is with
//! the overrides that are pinned along with it. So are the images that `together` moves as one.

use std::collections::{BTreeMap, HashMap};

use super::{Plan, PlanEntry};
use crate::decide::{HoldKind, Outcome};
use crate::failure::Failure;
use crate::image::{Name, Pin};
use crate::scan::SiteId;
use crate::survey::MovingSet;

/// Updates that go into one commit, so that one revert takes them all back.
pub(super) struct ChangeSet {
    /// Positions in the plan, ascending. There is at least one.
    pub members: Vec<usize>,
}

/// Why an update that was decided is not made after all.
#[derive(Debug, Clone)]
pub enum Withdrawal {
    /// Nothing is wrong, but it must wait, for this reason.
    Held(HoldKind, String),
    Failed(Failure),
}

/// Change sets with the same key share a commit. Commits are made in the order of their keys.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
enum CommitKey<'a> {
    /// A rollback comes first, and shares its commit with no other kind of update.
    Rollback(&'a Name, &'a Pin),
    /// First pins deploy nothing new, so nobody needs to revert them one by one.
    FirstPins,
    Update(&'a Name, &'a Pin),
}

impl Plan {
    /// The plan without each update for which `withdrawal` gives a reason. The rest of its change
    /// set is held.
    pub fn withdrawing(mut self, withdrawal: impl Fn(&PlanEntry) -> Option<Withdrawal>) -> Self {
        let change_sets = self.change_sets();
        for entry in self.entries.iter_mut().filter(|entry| entry.is_update()) {
            if let Some(withdrawal) = withdrawal(entry) {
                entry.withdraw(withdrawal);
            }
        }
        for change_set in &change_sets {
            self.hold_unless_whole(change_set);
        }
        self.with_prerequisites_met()
    }

    /// As [`Self::withdrawing`], but a site that is held already takes its new reason too.
    pub fn with_withdrawals(self, withdrawals: &HashMap<SiteId, Withdrawal>) -> Self {
        let withdrawal = |entry: &PlanEntry| withdrawals.get(&entry.site.id()).cloned();
        let mut plan = self.withdrawing(withdrawal);
        for entry in &mut plan.entries {
            if let Some(withdrawal) = withdrawal(entry) {
                entry.withdraw(withdrawal);
            }
        }
        plan
    }

    /// The updates of each commit, for the change sets that are `wanted`: one commit for all first
    /// pins, and then one for each new image, so that `git revert` rolls back that image alone.
    pub fn commits(&self, wanted: fn(&PlanEntry) -> bool) -> Vec<Vec<&PlanEntry>> {
        let mut commits: BTreeMap<CommitKey, Vec<usize>> = BTreeMap::new();
        for change_set in self.change_sets() {
            if change_set
                .members
                .iter()
                .all(|member| wanted(&self.entries[*member]))
            {
                commits
                    .entry(self.commit_key(&change_set))
                    .or_default()
                    .extend(change_set.members);
            }
        }
        let in_plan_order = |mut members: Vec<usize>| {
            members.sort_unstable();
            members
                .into_iter()
                .map(|member| &self.entries[member])
                .collect()
        };
        commits.into_values().map(in_plan_order).collect()
    }

    /// The members of each change set that is pushed, in the order of their first files.
    pub fn pushed_change_sets(&self) -> Vec<Vec<&PlanEntry>> {
        let mut pushed = self.all_change_sets();
        pushed.retain(|members| members.iter().all(|entry| entry.is_push()));
        pushed
    }

    /// The members of each change set, in the order of their first files.
    pub fn all_change_sets(&self) -> Vec<Vec<&PlanEntry>> {
        let mut all = Vec::new();
        for change_set in self.change_sets() {
            let members = change_set.members.iter();
            all.push(members.map(|member| &self.entries[*member]).collect());
        }
        all
    }

    /// Every update is in exactly one of these.
    pub(super) fn change_sets(&self) -> Vec<ChangeSet> {
        // Each entry points at an earlier entry of its change set, and the first points at itself.
        let mut earlier: Vec<usize> = (0..self.entries.len()).collect();
        let mut pairs = self.written_with_their_prerequisite();
        for ChangeSet { members } in self.moving_sets().into_iter().chain(self.upgrade_sets()) {
            pairs.extend(members.windows(2).map(|pair| (pair[0], pair[1])));
        }
        for (one, other) in pairs {
            let one = first_of_set(&earlier, one);
            let other = first_of_set(&earlier, other);
            earlier[one.max(other)] = one.min(other);
        }
        let mut by_first: BTreeMap<usize, Vec<usize>> = BTreeMap::new();
        for (position, entry) in self.entries.iter().enumerate() {
            if entry.is_update() {
                by_first
                    .entry(first_of_set(&earlier, position))
                    .or_default()
                    .push(position);
            }
        }
        by_first
            .into_values()
            .map(|members| ChangeSet { members })
            .collect()
    }

    /// The updates of each set that `together` moves as one.
    pub(super) fn moving_sets(&self) -> Vec<ChangeSet> {
        let mut by_set: BTreeMap<MovingSet, Vec<usize>> = BTreeMap::new();
        for (position, entry) in self.entries.iter().enumerate() {
            if entry.is_update()
                && let Some(set) = entry.moving_set()
            {
                by_set.entry(set).or_default().push(position);
            }
        }
        let sets = by_set.into_values();
        sets.map(|members| ChangeSet { members }).collect()
    }

    fn commit_key(&self, change_set: &ChangeSet) -> CommitKey<'_> {
        let members = change_set
            .members
            .iter()
            .map(|member| &self.entries[*member]);
        let mut rollbacks = members.clone().filter(|entry| entry.is_rollback());
        if let Some((image, pin)) = rollbacks.find_map(PlanEntry::target) {
            return CommitKey::Rollback(image, pin);
        }
        match members
            .filter(|entry| !entry.is_first_pin() && entry.companion_of.is_none())
            .find_map(PlanEntry::target)
        {
            Some((image, pin)) => CommitKey::Update(image, pin),
            None => CommitKey::FirstPins,
        }
    }

    pub(super) fn hold_unless_whole(&mut self, change_set: &ChangeSet) {
        let mut members = change_set
            .members
            .iter()
            .map(|member| &self.entries[*member]);
        let Some(withdrawn) = members.find(|entry| !entry.is_update()) else {
            return;
        };
        let reason = format!(
            "it lands only together with {} at {}:{}, which was not written; fix that site \
             first",
            withdrawn.label(),
            withdrawn.site.path,
            withdrawn.site.line
        );
        for member in &change_set.members {
            let entry = &mut self.entries[*member];
            if entry.is_update() {
                entry.withdraw(Withdrawal::Held(HoldKind::Key("changeSet"), reason.clone()));
            }
        }
    }
}

impl PlanEntry {
    /// Why the entry is no longer an update, to pass on to the plan that it was copied from.
    pub fn withdrawal(&self) -> Withdrawal {
        if let Some(failure) = &self.decision.cause {
            return Withdrawal::Failed(failure.clone());
        }
        let kind = self.hold_kind().unwrap_or(HoldKind::Key("changeSet"));
        Withdrawal::Held(kind, self.decision.reason.to_string())
    }

    pub(super) fn withdraw(&mut self, withdrawal: Withdrawal) {
        match withdrawal {
            Withdrawal::Held(kind, reason) => self.decision.set_held(kind, reason),
            Withdrawal::Failed(failure) => {
                self.decision
                    .set_outcome(Outcome::Failed, failure.to_string());
                self.decision.cause = Some(failure);
            }
        }
    }
}

fn first_of_set(earlier: &[usize], mut position: usize) -> usize {
    while earlier[position] != position {
        position = earlier[position];
    }
    position
}
