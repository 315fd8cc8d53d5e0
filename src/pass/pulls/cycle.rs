//! The life cycle: from a plan and the pull requests that exist, to what becomes of each. Nothing here does I/O.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::branch::Branches;
use super::claims::Claims;
use super::group::{self, Group};
use super::ledger::{Known, Ledger};
use super::places::{Place, Places};
use crate::decide::{Entry, Outcome, Plan, Standing};
use crate::image::Pin;

/// One site's change in a pull request.
#[derive(Debug, Clone)]
pub struct Edit {
    /// Its position in the plan.
    pub index: usize,
    /// The plan's entry, as an update to what is proposed.
    pub entry: Entry,
    pub place: Place,
    /// It was proposed earlier, and stays although the site is now held or failed.
    pub kept: bool,
}

/// A pull request as it should be.
#[derive(Debug)]
pub struct Proposal<'a> {
    pub open: Option<&'a Known>,
    pub branch: String,
    /// In the plan's order, and never none.
    pub edits: Vec<Edit>,
    /// Whether every edit may go into the base now.
    pub may_merge: bool,
}

#[derive(Debug)]
pub enum Fate<'a> {
    /// Opened, or brought up to date.
    Propose(Proposal<'a>),
    /// Something about it is unknown, so it stays as it is. These entries are known to be in it.
    Leave(&'a Known, Vec<usize>),
    /// Closed, for these reasons.
    Withdraw(&'a Known, BTreeSet<String>),
    /// These entries get no pull request now, for this reason.
    Hold(Vec<usize>, String),
}

/// Everything that the fates rest on.
pub struct Scene<'a> {
    pub base: &'a str,
    pub plan: &'a Plan,
    pub places: &'a Places,
    pub ledger: &'a Ledger,
    /// The branches of the open pull requests, and every other that a wanted group has left behind.
    pub branches: &'a Branches,
}

/// The plan's updates that go by pull request.
pub fn updates(plan: &Plan) -> impl Iterator<Item = (usize, &Entry, &Pin)> {
    let updates = plan
        .updates()
        .map(|(index, _, to)| (index, &plan.entries[index], to));
    updates.filter(|(_, entry, _)| entry.settings.proposes())
}

/// The updates that a person refused by closing a pull request, each with the reason.
pub fn refusals(plan: &Plan, places: &Places, ledger: &Ledger) -> Vec<(usize, String)> {
    let refusal = |(index, entry, to): (usize, &Entry, &Pin)| {
        let number = ledger.refusal(&to.digest, &Group::of(entry), places.get(index))?;
        Some((
            index,
            format!(
                "refused by closing pull request #{number}; reopen that, or wait for a newer image"
            ),
        ))
    };
    updates(plan).filter_map(refusal).collect()
}

impl<'a> Scene<'a> {
    /// `claims` are those of the ledger's open pull requests, judged. What is open comes before what is to be opened.
    pub fn fates(&self, claims: Vec<Claims>) -> Vec<Fate<'a>> {
        let mut wanted: BTreeMap<Group, Vec<Edit>> = BTreeMap::new();
        for (index, entry, to) in updates(self.plan) {
            wanted
                .entry(Group::of(entry))
                .or_default()
                .push(self.edit(index, to));
        }
        let (mut fates, mut placed) = (Vec::new(), HashSet::new());
        for (open, mut claims) in self.ledger.open.iter().zip(claims) {
            claims.waiting.retain(|claim| placed.insert(claim.entry));
            fates.push(self.fate(open, claims, wanted.remove(&open.group).unwrap_or_default()));
        }
        let mut counts: HashMap<Option<&str>, usize> = HashMap::new();
        let mut of_unknown_pool = 0;
        for fate in &fates {
            let first = match fate {
                Fate::Propose(proposal) => proposal.edits.first().map(|edit| edit.index),
                Fate::Leave(_, entries) | Fate::Hold(entries, _) => entries.first().copied(),
                Fate::Withdraw(..) => continue,
            };
            match first {
                Some(index) => {
                    *counts
                        .entry(group::pool(&self.plan.entries[index]))
                        .or_default() += 1
                }
                None => of_unknown_pool += 1,
            }
        }
        for (group, edits) in wanted {
            let Some(first) = edits.first().map(|edit| &self.plan.entries[edit.index]) else {
                continue;
            };
            let (count, most) = (
                counts.entry(group::pool(first)).or_default(),
                group::options(first).most_open(),
            );
            if *count + of_unknown_pool >= most {
                let reason = format!(
                    "maxOpen allows {most} open at a time; merge or close one of the pull requests"
                );
                fates.push(Fate::Hold(indices(&edits), reason));
            } else if let Some(branch) = group.branches(self.base).find(|name| self.is_free(name)) {
                *count += 1;
                fates.push(Fate::Propose(Proposal {
                    open: None,
                    branch,
                    edits,
                    may_merge: true,
                }));
            }
        }
        fates
    }

    fn fate(&self, open: &'a Known, claims: Claims, mut edits: Vec<Edit>) -> Fate<'a> {
        if open.body.unreadable {
            let reason = format!(
                "the marker in the body of pull request #{} is damaged or from a later release; \
                 upgrade tagpin, or delete the marker",
                open.pull.number
            );
            return Fate::Hold(indices(&edits), reason);
        }
        let (mut may_merge, mut fallen) = (true, BTreeSet::new());
        for claim in claims.waiting {
            may_merge &= claim.standing != Standing::Waits;
            match claim.standing {
                Standing::Falls(reason) => drop(fallen.insert(reason)),
                Standing::Stands | Standing::Waits => {
                    edits.push(self.edit(claim.entry, &claim.pin))
                }
            }
        }
        edits.sort_by_key(|edit| edit.index);
        let recorded: HashSet<&str> = open.body.record.recorded().map(|pin| pin.digest).collect();
        let is_new = |edit: &Edit| {
            edit.entry
                .decision
                .update()
                .is_some_and(|to| !recorded.contains(to.digest.short()))
        };
        let is_unsure = claims.unsure || (claims.seems_renamed && edits.is_empty());
        if is_unsure && fallen.is_empty() && !edits.iter().any(is_new) {
            Fate::Leave(open, indices(&edits))
        } else if edits.is_empty() {
            Fate::Withdraw(
                open,
                if fallen.is_empty() {
                    claims.reasons
                } else {
                    fallen
                },
            )
        } else if self.ledger.vanishing.contains(&open.pull.branch) {
            let number = open.pull.number;
            let reason = format!(
                "the branch of pull request #{number} was deleted; close it, if the forge does not"
            );
            edits.retain(|edit| !edit.kept);
            Fate::Hold(indices(&edits), reason)
        } else {
            Fate::Propose(Proposal {
                open: Some(open),
                branch: open.pull.branch.clone(),
                edits,
                may_merge,
            })
        }
    }

    fn edit(&self, index: usize, to: &Pin) -> Edit {
        let mut entry = self.plan.entries[index].clone();
        let kept = entry.decision.outcome != Outcome::Update;
        (entry.decision.outcome, entry.decision.to) = (Outcome::Update, Some(to.clone()));
        entry.decision.verdicts.retain(|verdict| verdict.pin == *to);
        Edit {
            index,
            entry,
            place: self.places.get(index).clone(),
            kept,
        }
    }

    fn is_free(&self, name: &str) -> bool {
        !self.ledger.taken.contains(name)
            && !self.ledger.vanishing.contains(name)
            && self
                .branches
                .get(name)
                .is_none_or(|branch| branch.built_on.is_some())
    }
}

impl Proposal<'_> {
    pub fn entries(&self) -> Vec<&Entry> {
        self.edits.iter().map(|edit| &edit.entry).collect()
    }

    /// The positions of the edits that the open pull request records already.
    pub fn proposed(&self) -> HashSet<usize> {
        let pins = self
            .open
            .iter()
            .flat_map(|open| open.body.record.recorded());
        let pins: HashMap<_, HashSet<_>> = pins
            .map(|pin| ((pin.tag, pin.digest), pin.places.into_iter().collect()))
            .collect();
        let is_recorded = |Edit { entry, place, .. }: &Edit| {
            let Some(Pin { tag, digest }) = entry.decision.update() else {
                return false;
            };
            // A record that had no room for its places has no tags either.
            pins.get(&(tag.as_str(), digest.short()))
                .is_some_and(|places| places.contains(&(&*place.file, &*place.site)))
                || pins.contains_key(&("", digest.short()))
        };
        self.edits
            .iter()
            .enumerate()
            .filter(|(_, edit)| is_recorded(edit))
            .map(|(at, _)| at)
            .collect()
    }

    /// Whether the open pull request changes a site that this one does not.
    pub fn drops_an_edit(&self) -> bool {
        let places: HashSet<(&str, &str)> = self
            .edits
            .iter()
            .map(|edit| (&*edit.place.file, &*edit.place.site))
            .collect();
        let recorded = self
            .open
            .iter()
            .flat_map(|open| open.body.record.recorded());
        recorded
            .flat_map(|pin| pin.places)
            .any(|place| !places.contains(&place))
    }
}

pub fn indices(edits: &[Edit]) -> Vec<usize> {
    edits.iter().map(|edit| edit.index).collect()
}
