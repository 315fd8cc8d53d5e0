//! The pull-request part of a pass, from top to bottom: read the branches, choose an action for
//! each pull request, carry the actions out, and delete the branches that are left over.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::actions::{ActionChooser, PullAction};
use super::approvals::ApprovalGuard;
use super::branch::{self, Branches};
use super::comparison_cache::ComparisonCache;
use super::connection::{ForgeConnection, PullListing};
use super::earlier_edits::{EarlierEdits, PlanLookup};
use super::group::Group;
use super::results::PullResults;
use super::stalled::StalledPulls;
use super::write::{PullOutcome, PullWriter, WriteError};
use super::{ProposalContext, recheck};
use crate::config::OwnConfig;
use crate::decide::Plan;
use crate::history::ObjectId;
use crate::outside::git::{self, Tip};
use crate::scan::{Site, SiteId};

/// What a pass has found out about the pull requests' branches, so that the next pass need not read
/// their files again.
#[derive(Default)]
pub struct BranchCache {
    /// The heads of the branches that held nothing but our work.
    intact_heads: Arc<HashSet<ObjectId>>,
    comparisons: ComparisonCache,
    /// What [`ForgeConnection::former_sites`] gave, by the head of the branch.
    former_sites: HashMap<ObjectId, Vec<Arc<Site>>>,
}

/// Brings the listed pull requests in line with one plan. The proposer makes one for each pass.
pub struct Reconciler<'a> {
    pub connection: &'a ForgeConnection,
    pub listing: &'a PullListing,
    pub plan: &'a Plan,
}

impl BranchCache {
    /// Notes which of these branches are intact, and forgets all other branches.
    fn update(&mut self, branches: &Branches) {
        let intact = branches.values().filter(|branch| branch.is_intact());
        self.intact_heads = Arc::new(intact.map(|branch| branch.head).collect());
        self.comparisons.keep_only(branches);
        let heads: HashSet<ObjectId> = branches.values().map(|branch| branch.head).collect();
        self.former_sites.retain(|head, _| heads.contains(head));
    }
}

impl<'a> Reconciler<'a> {
    /// An error that concerns one pull request goes into `results`. One that is returned has
    /// stopped the work on all that remain.
    pub async fn run(
        &self,
        context: &mut ProposalContext<'_>,
        cache: &mut BranchCache,
        results: &mut PullResults,
    ) -> Result<(), git::Error> {
        let pulls = &self.listing.pulls;
        for open in pulls.open.iter().rev() {
            results.note_open(&open.pull);
        }

        // If the repository's own config cannot be read, the plan has no sites. That must not look
        // as if they were all gone, so every pull request is left as it is.
        let is_own_config_broken = self.is_own_config_broken();
        let branches = if is_own_config_broken {
            Branches::new()
        } else {
            self.read_branches(context.base, cache).await?
        };
        cache.update(&branches);
        let actions = if is_own_config_broken {
            self.leave_all()
        } else {
            self.choose_actions(&branches, cache, context, results)
                .await?
        };

        let stalled = StalledPulls {
            forge: &*self.connection.forge,
            branches: &branches,
            base: context.base.commit,
            now: context.clock.now(),
        };
        let branch_to_rebuild = stalled.branch_to_rebuild(&actions, results).await;

        let mut writer = PullWriter {
            branch_to_rebuild,
            connection: self.connection,
            base: context.base,
            plan: self.plan,
            pulls,
            branches: &branches,
            comparisons: &mut cache.comparisons,
            fact_cache: context.fact_cache,
            code_owners: Default::default(),
        };
        let updates: HashSet<SiteId> = self.plan.proposals().map(|entry| entry.site.id()).collect();
        let mut leftover_branches = pulls.withdrawn_branches.clone();
        for action in actions {
            if let PullAction::Propose(proposal) = &action {
                leftover_branches.remove(&proposal.branch);
            }
            carry_out(action, &updates, &mut writer, results).await?;
        }
        for branch in leftover_branches {
            match writer.delete_branch_if_safe(&branch).await {
                Ok(()) | Err(WriteError::ChangedMeanwhile(_)) => {}
                Err(error) => tracing::warn!("{branch} was not deleted: {error}"),
            }
        }
        Ok(())
    }

    fn is_own_config_broken(&self) -> bool {
        let problems = &self.plan.problems;
        problems
            .iter()
            .any(|problem| OwnConfig::is_at(&problem.path))
    }

    /// Reads the branches of the groups that are open or wanted, and those that are to be deleted.
    async fn read_branches(&self, base: &Tip, cache: &BranchCache) -> Result<Branches, git::Error> {
        let pulls = &self.listing.pulls;
        let mut groups: HashSet<Group> = self.plan.proposals().map(Group::of).collect();
        groups.extend(pulls.open.iter().map(|open| open.group.clone()));
        let mut wanted = Vec::new();
        for branch in branch::own_branches(base) {
            if groups.contains(&branch.group) || pulls.withdrawn_branches.contains(&branch.name) {
                wanted.push(branch);
            }
        }
        let committer = self.connection.repository.commit.author.to_string();
        branch::read_all(
            &self.connection.remote,
            wanted,
            &committer,
            &cache.intact_heads,
        )
        .await
    }

    fn leave_all(&self) -> Vec<PullAction<'a>> {
        let leave = |open| PullAction::Leave {
            open,
            sites: Vec::new(),
        };
        self.listing.pulls.open.iter().map(leave).collect()
    }

    async fn choose_actions(
        &self,
        branches: &Branches,
        cache: &mut BranchCache,
        context: &mut ProposalContext<'_>,
        results: &mut PullResults,
    ) -> Result<Vec<PullAction<'a>>, git::Error> {
        let mut earlier_edits = self.find_earlier_edits(branches, cache).await?;
        recheck::set_statuses(&mut earlier_edits, context).await;
        let base = context.base;
        let chooser = ActionChooser {
            base_branch: &base.branch,
            plan: self.plan,
            hashes: &self.listing.hashes,
            pulls: &self.listing.pulls,
            branches,
            max_changes: self.connection.repository.max_changes,
            forge: self.connection.forge.abilities(),
        };
        let actions = chooser.choose(earlier_edits);
        let guard = ApprovalGuard {
            forge: &*self.connection.forge,
            chooser: &chooser,
        };
        Ok(guard.revise(actions, context, results).await)
    }

    /// Finds the sites of each open pull request in the plan. Git is read only for a pull request
    /// whose site may have been renamed while it is held, which is rare.
    async fn find_earlier_edits(
        &self,
        branches: &Branches,
        cache: &mut BranchCache,
    ) -> Result<Vec<EarlierEdits<'a>>, git::Error> {
        let lookup = PlanLookup::new(self.plan, &self.listing.hashes);
        // The branches were built on much the same files, so one scanner serves them all.
        let scanner = Arc::default();
        let mut earlier_edits = Vec::new();
        for open in &self.listing.pulls.open {
            let branch = branches.get(&open.pull.branch);
            if let Some(branch) = branch
                && !cache.former_sites.contains_key(&branch.head)
                && lookup.may_have_moved_blocked_site(open)
            {
                let sites = self.connection.former_sites(branch, &scanner).await?;
                cache.former_sites.insert(branch.head, sites);
            }
            let former_sites = branch.and_then(|branch| cache.former_sites.get(&branch.head));
            let former_sites = former_sites.map_or(&[][..], Vec::as_slice);
            earlier_edits.push(EarlierEdits::of(open, branch, former_sites, &lookup));
        }
        Ok(earlier_edits)
    }
}

/// Carries out one action, and notes its result. `updates` are the sites that the plan proposes.
///
/// The only error that it returns is a damaged git cache, on which every action would fail.
async fn carry_out(
    action: PullAction<'_>,
    updates: &HashSet<SiteId>,
    writer: &mut PullWriter<'_>,
    results: &mut PullResults,
) -> Result<(), git::Error> {
    let sites = action.sites();
    let listed = action.open().map(|open| &open.pull);
    let mut outcome = PullOutcome {
        pull: listed.cloned(),
        ..PullOutcome::default()
    };
    let written = match action {
        PullAction::Propose(proposal) => writer.propose(proposal, &mut outcome).await,
        PullAction::Leave { open, .. } => writer.leave(open, open.body.notice.clone()).await,
        PullAction::Withdraw { open, reasons } => {
            writer.withdraw(open, &reasons, &mut outcome).await
        }
        PullAction::Hold { sites, reason } => {
            results.hold(sites, &reason);
            Ok(())
        }
    };
    results.note_outcome(listed, &sites, &mut outcome);
    match written {
        Ok(()) => {}
        Err(WriteError::Git(error)) if error.is_damaged_cache() => return Err(error),
        Err(error) => {
            let number = outcome.pull.as_ref().or(listed).map(|pull| pull.number);
            let not_proposed = if outcome.is_proposed {
                Vec::new()
            } else {
                sites
                    .into_iter()
                    .filter(|site| updates.contains(site))
                    .collect()
            };
            results.note_error(error, number, not_proposed);
        }
    }
    Ok(())
}
