//! The life cycle: from a plan and the pull requests that exist, to what becomes of each. Nothing here does I/O.

use std::collections::{BTreeMap, BTreeSet, HashMap, HashSet};

use super::branch::Branches;
use super::claims::Claims;
use super::group::{self, Group};
use super::ledger::{Known, Ledger};
use super::site_hashes::{SiteHash, SiteHashes};
use crate::decide::{Outcome, Plan, PlanEntry, ProposalStatus};
use crate::image::Pin;
use crate::scan::SiteId;

/// One site's change in a pull request.
#[derive(Debug, Clone)]
pub struct Edit {
    /// The plan's entry, as an update to what is proposed.
    pub entry: PlanEntry,
    pub hash: SiteHash,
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
    /// Something about it is unknown, so it stays as it is. These sites are known to be in it.
    Leave(&'a Known, Vec<SiteId>),
    /// Closed, for these reasons.
    Withdraw(&'a Known, BTreeSet<String>),
    /// These sites get no pull request now, for this reason.
    Hold(Vec<SiteId>, String),
}

/// Everything that the fates rest on.
pub struct Scene<'a> {
    pub base: &'a str,
    pub plan: &'a Plan,
    pub hashes: &'a SiteHashes,
    pub ledger: &'a Ledger,
    /// The branches of the open pull requests, and every other that a wanted group has left behind.
    pub branches: &'a Branches,
}

/// Why this update may not be proposed, if a person rejected it by closing a pull request.
pub fn rejection(entry: &PlanEntry, hashes: &SiteHashes, ledger: &Ledger) -> Option<String> {
    let to = entry.decision.update()?;
    let number = ledger.refusal(&to.digest, &Group::of(entry), &hashes.of_site(&entry.site))?;
    Some(format!(
        "refused by closing pull request #{number}; reopen that, or wait for a newer image"
    ))
}

impl<'a> Scene<'a> {
    /// `claims` are those of the ledger's open pull requests, judged. What is open comes before what is to be opened.
    pub fn fates(&self, claims: Vec<Claims>) -> Vec<Fate<'a>> {
        let mut wanted: BTreeMap<Group, Vec<Edit>> = BTreeMap::new();
        for entry in self.plan.proposals() {
            if let Some(to) = entry.decision.update() {
                wanted
                    .entry(Group::of(entry))
                    .or_default()
                    .push(self.edit(entry, to));
            }
        }
        let mut fates = Vec::new();
        let mut claimed_sites = HashSet::new();
        // `maxOpen` is counted for each policy that sets it. A pull request with no known site counts for all.
        let mut counts: HashMap<Option<&str>, usize> = HashMap::new();
        let mut of_unknown_pool = 0;
        let entries = self.plan.entries_by_site();
        for (open, mut claims) in self.ledger.open.iter().zip(claims) {
            claims
                .waiting
                .retain(|claim| claimed_sites.insert(claim.entry.site.id()));
            let fate = self.fate(open, claims, wanted.remove(&open.group).unwrap_or_default());
            if !matches!(fate, Fate::Withdraw(..)) {
                match fate.sites().first().and_then(|site| entries.get(site)) {
                    Some(entry) => *counts.entry(group::pool(entry)).or_default() += 1,
                    None => of_unknown_pool += 1,
                }
            }
            fates.push(fate);
        }
        for (group, edits) in wanted {
            let Some(first) = edits
                .first()
                .and_then(|edit| entries.get(&edit.entry.site.id()))
            else {
                continue;
            };
            let (count, most) = (
                counts.entry(group::pool(first)).or_default(),
                group::options(first).max_open(),
            );
            if *count + of_unknown_pool >= most {
                let reason = format!(
                    "maxOpen allows {most} open at a time; merge or close one of the pull requests"
                );
                fates.push(Fate::Hold(sites_of(&edits), reason));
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
            return Fate::Hold(sites_of(&edits), reason);
        }
        let (mut may_merge, mut fallen) = (true, BTreeSet::new());
        for claim in claims.waiting {
            may_merge &= claim.status != ProposalStatus::Waiting;
            match claim.status {
                ProposalStatus::Invalid(reason) => drop(fallen.insert(reason)),
                ProposalStatus::Valid | ProposalStatus::Waiting => {
                    edits.push(self.edit(claim.entry, &claim.pin))
                }
            }
        }
        edits.sort_by_key(|edit| (edit.entry.site.path.clone(), edit.entry.site.line));
        let recorded: HashSet<&str> = open.body.record.recorded().map(|pin| pin.digest).collect();
        let is_new = |edit: &Edit| {
            edit.entry
                .decision
                .update()
                .is_some_and(|to| !recorded.contains(to.digest.short()))
        };
        let is_unsure = claims.unsure || (claims.waits_elsewhere && edits.is_empty());
        if is_unsure && fallen.is_empty() && !edits.iter().any(is_new) {
            Fate::Leave(open, sites_of(&edits))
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
            Fate::Hold(sites_of(&edits), reason)
        } else {
            Fate::Propose(Proposal {
                open: Some(open),
                branch: open.pull.branch.clone(),
                edits,
                may_merge,
            })
        }
    }

    fn edit(&self, entry: &PlanEntry, to: &Pin) -> Edit {
        let mut entry = entry.clone();
        let kept = entry.decision.outcome != Outcome::Update;
        (entry.decision.outcome, entry.decision.to) = (Outcome::Update, Some(to.clone()));
        entry.decision.verdicts.retain(|verdict| verdict.pin == *to);
        Edit {
            hash: self.hashes.of_site(&entry.site),
            entry,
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

impl Fate<'_> {
    /// The sites whose edits are in the pull request, or would be.
    pub fn sites(&self) -> Vec<SiteId> {
        match self {
            Self::Propose(proposal) => sites_of(&proposal.edits),
            Self::Leave(_, sites) | Self::Hold(sites, _) => sites.clone(),
            Self::Withdraw(..) => Vec::new(),
        }
    }
}

impl Proposal<'_> {
    pub fn entries(&self) -> Vec<&PlanEntry> {
        self.edits.iter().map(|edit| &edit.entry).collect()
    }

    /// The sites of the edits that the open pull request records already.
    pub fn proposed(&self) -> HashSet<SiteId> {
        let pins = self
            .open
            .iter()
            .flat_map(|open| open.body.record.recorded());
        let pins: HashMap<_, HashSet<_>> = pins
            .map(|pin| ((pin.tag, pin.digest), pin.places.into_iter().collect()))
            .collect();
        let is_recorded = |Edit { entry, hash, .. }: &Edit| {
            let Some(Pin { tag, digest }) = entry.decision.update() else {
                return false;
            };
            // A record that had no room for its places has no tags either.
            pins.get(&(tag.as_str(), digest.short()))
                .is_some_and(|places| places.contains(&(&*hash.file, &*hash.site)))
                || pins.contains_key(&("", digest.short()))
        };
        self.edits
            .iter()
            .filter(|edit| is_recorded(edit))
            .map(|edit| edit.entry.site.id())
            .collect()
    }

    /// Whether the open pull request changes a site that this one does not.
    pub fn drops_an_edit(&self) -> bool {
        let places: HashSet<(&str, &str)> = self
            .edits
            .iter()
            .map(|edit| (&*edit.hash.file, &*edit.hash.site))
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

fn sites_of(edits: &[Edit]) -> Vec<SiteId> {
    edits.iter().map(|edit| edit.entry.site.id()).collect()
}
