//! A forge and its branches in memory, on which the chosen actions are carried out with no I/O.

use std::collections::{BTreeSet, HashMap};
use std::num::NonZeroUsize;
use std::sync::Arc;

use super::commit_id;
use crate::config::abilities::Abilities;
use crate::config::forge::Kind;
use crate::decide::HoldKind;
use crate::decide::{Plan, ProposalStatus, Withdrawal};
use crate::outside::forge::{Pull, State};
use crate::pass::pulls::actions::{ActionChooser, PullAction};
use crate::pass::pulls::branch::{Branch, Branches};
use crate::pass::pulls::description;
use crate::pass::pulls::earlier_edits::{EarlierEdits, PlanLookup};
use crate::pass::pulls::marker::PullBody;
use crate::pass::pulls::own_pulls::{OpenPull, OwnPulls};
use crate::pass::pulls::proposal::Proposal;
use crate::pass::pulls::site_hashes::SiteHashes;
use crate::report::pull::ImageUpdate;
use crate::scan::{Site, SiteId};

pub const OWNER: &str = "0000aaaa";
pub const BODY_LIMIT: usize = 10_000;
const BASE_BRANCH: &str = "main";

/// The pull requests and branches that the passes so far have left. A test changes them between
/// passes, as a person would.
#[derive(Default)]
pub struct Bench {
    /// Newest first.
    pulls: Vec<Pull>,
    pub branches: Branches,
    /// For each branch, the sites of the files that it changes, as they were when it was built.
    pub former_sites: HashMap<String, Vec<Arc<Site>>>,
    /// What the gates say of every edit whose site is held or failed. `None` means `Valid`.
    pub status_of_blocked_edits: Option<ProposalStatus>,
    pub notices_deletion_late: bool,
    /// `None` is a forge like GitHub whose bodies end at [`BODY_LIMIT`].
    pub forge: Option<Kind>,
    pub max_changes: Option<NonZeroUsize>,
}

impl Bench {
    /// Makes one pass, and returns a line for each rejected site and then for each action.
    ///
    /// A line shows sites by their order in the test's files: `open #1 with [0, 2]` has the first
    /// and the third.
    pub fn pass(&mut self, plan: Plan) -> Vec<String> {
        let hashes = hashes_of(&plan);
        let mut pulls = OwnPulls::new(&self.pulls, OWNER, &hashes);
        if self.notices_deletion_late {
            pulls.allow_for_late_deletions(|branch| self.branches.contains_key(branch));
        }
        let plan = plan.withdrawing(|entry| {
            let digest = &entry.decision.update()?.digest;
            let rejections = pulls.closed.rejections_for(entry, &[], &hashes);
            let rejection = rejections
                .iter()
                .find(|other| other.pin.has_digest(digest))?;
            Some(Withdrawal::Held(HoldKind::Refusal, rejection.pin.reason()))
        });
        let mut lines = rejections(&plan);

        let lookup = PlanLookup::new(&plan, &hashes);
        let earlier_edits = pulls
            .open
            .iter()
            .map(|open| self.earlier_edits(open, &lookup));
        let forge = self.abilities();
        let chooser = ActionChooser {
            base_branch: BASE_BRANCH,
            plan: &plan,
            hashes: &hashes,
            pulls: &pulls,
            branches: &self.branches,
            max_changes: self.max_changes,
            forge: &forge,
        };
        let actions = chooser.choose(earlier_edits.collect());
        for action in actions {
            lines.push(self.carry_out(action, &plan));
        }
        lines
    }

    pub fn pull(&mut self, number: u64) -> &mut Pull {
        self.pulls
            .iter_mut()
            .find(|pull| pull.number == number)
            .unwrap()
    }

    pub fn replace_in_body(&mut self, number: u64, from: &str, to: &str) {
        let pull = self.pull(number);
        pull.body = pull.body.replace(from, to);
    }

    fn earlier_edits<'a>(&self, open: &OpenPull, lookup: &PlanLookup<'a>) -> EarlierEdits<'a> {
        let branch = self.branches.get(&open.pull.branch);
        let former_sites = self
            .former_sites
            .get(&open.pull.branch)
            .cloned()
            .unwrap_or_default();
        let mut earlier = EarlierEdits::of(open, branch, &former_sites, lookup);
        for edit in &mut earlier.blocked {
            edit.status = self
                .status_of_blocked_edits
                .clone()
                .unwrap_or(ProposalStatus::Valid);
        }
        earlier
    }

    /// Returns the line that describes the action.
    fn carry_out(&mut self, action: PullAction, plan: &Plan) -> String {
        let sites: Vec<usize> = action
            .sites()
            .iter()
            .map(|site| position(site, plan))
            .collect();
        match action {
            PullAction::Propose(proposal) => {
                self.push_branch(&proposal, plan);
                let number = self.open_or_update(&proposal);
                let verb = if proposal.open.is_some() {
                    "keep"
                } else {
                    "open"
                };
                let waiting = if proposal.may_merge { "" } else { ", waiting" };
                format!("{verb} #{number} with {sites:?}{waiting}")
            }
            PullAction::Leave { open, .. } => format!("leave #{}", open.pull.number),
            PullAction::Withdraw { open, reasons } => self.withdraw(open, reasons),
            PullAction::Hold { reason, .. } => format!("hold {sites:?}: {}", first_clause(&reason)),
        }
    }

    fn push_branch(&mut self, proposal: &Proposal, plan: &Plan) {
        let updates = proposal.entries();
        let images = ImageUpdate::all(proposal.entries());
        let branch = Branch {
            head: commit_id(1),
            committed: chrono::DateTime::default(),
            intact_base: Some(commit_id(0)),
            below_our_commits: Some(commit_id(0)),
            pins: images
                .iter()
                .map(|image| (image.name.clone(), image.to.clone()))
                .collect(),
        };
        self.branches.insert(proposal.branch.clone(), branch);

        let mut former_sites = Vec::new();
        for entry in plan.entries() {
            if updates
                .iter()
                .any(|update| update.site.path == entry.site.path)
            {
                former_sites.push(Arc::clone(&entry.site));
            }
        }
        self.former_sites
            .insert(proposal.branch.clone(), former_sites);
    }

    /// Returns the pull request's number.
    fn open_or_update(&mut self, proposal: &Proposal) -> u64 {
        let number = match proposal.open {
            Some(open) => open.pull.number,
            None => self.open(&proposal.branch),
        };
        let content = description::desired_content(proposal, None);
        let images = ImageUpdate::all(proposal.entries());
        let mut body = PullBody::default();
        body.record.owner = OWNER.into();
        description::fill_body(&mut body, proposal, &content, &images, &self.abilities());
        self.pull(number).body = body.render();
        number
    }

    fn abilities(&self) -> Abilities {
        match self.forge {
            Some(kind) => *kind.abilities(),
            None => Abilities {
                body_limit: BODY_LIMIT,
                ..*Kind::Github.abilities()
            },
        }
    }

    fn open(&mut self, branch: &str) -> u64 {
        let number = self.pulls.len() as u64 + 1;
        let pull = Pull {
            number,
            url: format!("https://forge.example/{number}"),
            base: BASE_BRANCH.into(),
            branch: branch.into(),
            state: State::Open,
            title: String::new(),
            body: String::new(),
            draft: false,
            auto_merge: None,
            merge_commit: None,
            updated: Default::default(),
            opened: None,
            closing: Default::default(),
        };
        self.pulls.insert(0, pull);
        number
    }

    fn withdraw(&mut self, open: &OpenPull, reasons: BTreeSet<String>) -> String {
        let mut body = open.body.clone();
        body.record.withdrawn = true;
        let pull = self.pull(open.pull.number);
        pull.body = body.render();
        pull.state = State::Closed;
        let reasons = Vec::from_iter(reasons).join("; ");
        format!("withdraw #{}: {reasons}", pull.number)
    }
}

fn hashes_of(plan: &Plan) -> SiteHashes {
    let sites: Vec<_> = plan
        .entries()
        .iter()
        .map(|entry| (Arc::clone(&entry.site), Arc::clone(&entry.settings)))
        .collect();
    SiteHashes::of(&sites)
}

/// The reason of each site whose update a person has rejected.
fn rejections(plan: &Plan) -> Vec<String> {
    plan.entries()
        .iter()
        .map(|entry| first_clause(&entry.decision.reason))
        .filter(|reason| reason.contains("refused"))
        .map(String::from)
        .collect()
}

fn position(site: &SiteId, plan: &Plan) -> usize {
    plan.entries()
        .iter()
        .position(|entry| entry.site.id() == *site)
        .unwrap()
}

/// A reason without the advice that follows its semicolon.
fn first_clause(reason: &str) -> &str {
    reason.split(';').next().unwrap()
}
