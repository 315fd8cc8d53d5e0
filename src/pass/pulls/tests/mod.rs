//! Plans and pull requests for the tests of the pure parts.

mod cycle;
mod formats;
mod steps;

use std::collections::HashMap;

use super::cycle::{Fate, Scene};
use super::*;
use crate::decide::ProposalStatus;
use crate::decide::Withdrawal;
use crate::outside::forge::{Pull, State};
use crate::report::pull::Image;
use crate::scan::Site;
use crate::testing::{digest, plan, pod};

const PROPOSE: &str = "[{name: prod, publish: pullRequest}]";
const OWNER: &str = "0000aaaa";
const BODY_LIMIT: usize = 10_000;

/// A forge and its branches, on which fates are carried out without any I/O.
#[derive(Default)]
struct Bench {
    pulls: Vec<Pull>,
    branches: Branches,
    /// For each branch, the sites of the files that it changes, as they were when it was built.
    former_sites: HashMap<String, Vec<Arc<Site>>>,
    /// For every edit that is kept. Default: `Stands`.
    standing: Option<ProposalStatus>,
    notices_deletion_late: bool,
}

impl Bench {
    /// One pass, and a line for each fate and each refused site.
    fn pass(&mut self, plan: Plan) -> Vec<String> {
        let sites = plan
            .entries()
            .iter()
            .map(|entry| (Arc::clone(&entry.site), Arc::clone(&entry.settings)));
        let hashes = SiteHashes::of(&Vec::from_iter(sites));
        let mut ledger = Ledger::new(&self.pulls, OWNER, &hashes);
        if self.notices_deletion_late {
            ledger.beware_of_late_deletions(|branch| self.branches.contains_key(branch));
        }
        let plan = plan.withdrawing(|entry| {
            super::cycle::rejection(entry, &hashes, &ledger).map(Withdrawal::Held)
        });
        let reasons = plan
            .entries()
            .iter()
            .map(|entry| entry.decision.reason.split(';').next().unwrap());
        let mut lines: Vec<String> = reasons
            .filter(|reason| reason.contains("refused"))
            .map(Into::into)
            .collect();
        let branches = self.branches.clone();
        let scene = Scene {
            base: "main",
            plan: &plan,
            hashes: &hashes,
            ledger: &ledger,
            branches: &branches,
        };
        let index = PlanIndex::new(&plan, &hashes);
        let claims = ledger.open.iter().map(|open| {
            let branch = &open.pull.branch;
            let former_sites = self.former_sites.get(branch).map_or(&[][..], Vec::as_slice);
            Claims::of(open, branches.get(branch), former_sites, &index)
        });
        let mut claims: Vec<Claims> = claims.collect();
        for claim in claims.iter_mut().flat_map(|claims| &mut claims.waiting) {
            claim.status = self.standing.clone().unwrap_or(ProposalStatus::Valid);
        }
        lines.extend(
            scene
                .fates(claims)
                .into_iter()
                .map(|fate| self.apply(fate, &plan)),
        );
        lines
    }

    fn apply(&mut self, fate: Fate, plan: &Plan) -> String {
        let position = |site: &SiteId| {
            plan.entries()
                .iter()
                .position(|entry| entry.site.id() == *site)
                .unwrap()
        };
        let positions: Vec<usize> = fate.sites().iter().map(position).collect();
        match fate {
            Fate::Propose(proposal) => {
                let number = proposal
                    .open
                    .map_or(self.pulls.len() as u64 + 1, |open| open.pull.number);
                if proposal.open.is_none() {
                    self.pulls.insert(0, pull(number, &proposal.branch));
                }
                let mut body = marker::Body::default();
                body.record.owner = OWNER.into();
                let images = Image::all(proposal.entries());
                text::describe(
                    &mut body,
                    &proposal,
                    &text::content(&proposal, None),
                    &images,
                    BODY_LIMIT,
                );
                self.pull(number).body = body.joined();
                let pins = images
                    .iter()
                    .map(|image| (image.name.clone(), image.to.clone()))
                    .collect();
                self.branches.insert(
                    proposal.branch.clone(),
                    branch::Branch {
                        head: id(1),
                        built_on: Some(id(0)),
                        beneath: Some(id(0)),
                        pins,
                    },
                );
                let is_changed = |site: &&Arc<Site>| {
                    proposal
                        .edits
                        .iter()
                        .any(|edit| edit.entry.site.path == site.path)
                };
                let sites = plan.entries().iter().map(|entry| &entry.site);
                self.former_sites.insert(
                    proposal.branch.clone(),
                    sites.filter(is_changed).cloned().collect(),
                );
                let verb = if proposal.open.is_some() {
                    "keep"
                } else {
                    "open"
                };
                let waits = if proposal.may_merge { "" } else { ", waiting" };
                format!("{verb} #{number} with {positions:?}{waits}")
            }
            Fate::Leave(open, _) => format!("leave #{}", open.pull.number),
            Fate::Withdraw(open, reasons) => {
                let mut body = open.body.clone();
                body.record.withdrawn = true;
                let pull = self.pull(open.pull.number);
                (pull.body, pull.state) = (body.joined(), State::Closed);
                format!(
                    "withdraw #{}: {}",
                    pull.number,
                    Vec::from_iter(reasons).join("; ")
                )
            }
            Fate::Hold(_, reason) => {
                format!("hold {positions:?}: {}", reason.split(';').next().unwrap())
            }
        }
    }

    fn pull(&mut self, number: u64) -> &mut Pull {
        self.pulls
            .iter_mut()
            .find(|pull| pull.number == number)
            .unwrap()
    }
}

fn id(digit: u8) -> ObjectId {
    digit.to_string().repeat(40).parse().unwrap()
}

fn pull(number: u64, branch: &str) -> Pull {
    Pull {
        number,
        url: format!("https://forge.example/{number}"),
        base: "main".into(),
        branch: branch.into(),
        state: State::Open,
        title: String::new(),
        body: String::new(),
        draft: false,
        auto_merge: None,
        merge_commit: None,
        updated: Default::default(),
    }
}
