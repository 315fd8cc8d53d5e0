//! Keeps a repository's pull requests in line with its plan.
//!
//! A pass calls the [`Proposer`]. Start with `reconcile`, which has the steps after the listing in
//! order.
//!
//! 1. **List.** `connection` asks the forge for our pull requests, and `own_pulls` sorts them.
//! 2. **Read the branches.** `branch` finds our commits, and `base_trailer` tells whether a person
//!    has changed them.
//! 3. **Review what is open.** `earlier_edits` finds each pull request's sites in the plan, and
//!    `recheck` puts their edits to the gates again.
//! 4. **Choose.** `actions` says what to do with each pull request. `group` says which updates
//!    share one, and a `proposal` holds its edits.
//! 5. **Compare.** `compare` finds what a branch lacks and prepares `pending_commits`, helped by
//!    `on_top` and `fork_point` if a person has worked there. `comparison_cache` keeps the result.
//! 6. **Write.** `steps` orders the writes, `description` makes the body, and `write` alone changes
//!    the remote and the forge.
//! 7. **Report.** `results` applies what happened to the plan.
//!
//! All that tagpin must remember of a pull request is stored in its body and its branch. `marker`,
//! `site_hashes`, `group` and `base_trailer` define those formats, which every later release must
//! read.

mod actions;
mod base_trailer;
mod branch;
mod compare;
mod comparison_cache;
mod connection;
mod description;
mod earlier_edits;
mod fork_point;
mod group;
mod marker;
mod on_top;
mod own_pulls;
mod pending_commits;
mod proposal;
mod recheck;
mod reconcile;
mod results;
mod site_hashes;
mod steps;
#[cfg(test)]
mod tests;
mod write;

use std::collections::HashSet;
use std::sync::Arc;

use self::connection::{ForgeConnection, PullListing};
use self::reconcile::{BranchCache, Reconciler};
use self::results::{Proposed, PullResults};
use super::FactCache;
use super::clock::Clock;
use super::error::PassError;
use crate::config::Config;
use crate::config::repository::Repository;
use crate::decide::Plan;
use crate::failure::Failure;
use crate::history::{Memory, ObjectId};
use crate::outside::git::{Remote, Tip};
use crate::scan::SiteId;
use crate::survey::Survey;

/// Keeps one repository's pull requests in line with its plans. A pass has it list them before
/// deciding, and propose after pushing. The default one has no forge.
#[derive(Default)]
pub struct Proposer {
    /// `None` if the repository has no `forge` key.
    connection: Option<ForgeConnection>,
    /// What this pass's listing found. `None` if there was no reason to list.
    listing: Option<Result<PullListing, Failure>>,
    merge_commits: Arc<HashSet<ObjectId>>,
    branch_cache: BranchCache,
}

/// What the pass knows by the time that it proposes.
pub struct ProposalContext<'a> {
    /// Where the base branch stands after the push.
    pub base: &'a Tip,
    pub memory: &'a Memory,
    pub fact_cache: &'a mut FactCache,
    pub clock: &'a Clock,
}

impl Proposer {
    pub fn new(
        config: &Arc<Config>,
        repository: &Arc<Repository>,
        remote: &Arc<Remote>,
        dry_run: bool,
    ) -> Self {
        Self {
            connection: ForgeConnection::new(config, repository, remote, dry_run),
            ..Self::default()
        }
    }

    /// Reads our pull requests from the forge, unless there can be none and no site wants one.
    pub async fn list_pull_requests(&mut self, tip: &Tip, survey: &Survey) {
        self.listing = None;
        let Some(connection) = &self.connection else {
            return;
        };
        let has_branches = branch::own_branches(tip).next().is_some();
        let any_site_proposes = survey.sites.iter().any(|(_, settings)| settings.proposes());
        if !has_branches && !any_site_proposes {
            return;
        }
        let listing = connection.list(tip, survey).await;
        if let Ok(listing) = &listing {
            self.merge_commits = Arc::clone(&listing.merge_commits);
        }
        self.listing = Some(listing.map_err(Failure::from));
    }

    /// The commits that merged our pull requests, as of the last listing that succeeded.
    pub fn merge_commits(&self) -> Arc<HashSet<ObjectId>> {
        Arc::clone(&self.merge_commits)
    }

    /// Tells `memory` of each update that a person rejected by closing its pull request. Returns
    /// true if `memory` did not know of them all.
    pub fn note_rejections(&self, plan: &Plan, memory: &mut Memory) -> bool {
        let Some(Ok(listing)) = &self.listing else {
            return false;
        };
        let mut has_new_rejections = false;
        for entry in plan.proposals() {
            if let Some(to) = entry.decision.update()
                && let Some(reason) = listing.pulls.why_rejected(entry, &listing.hashes)
            {
                has_new_rejections |= memory.record_rejection(&entry.site, &to.digest, reason);
            }
        }
        has_new_rejections
    }

    /// Opens, updates and withdraws pull requests, so that they hold what the plan proposes.
    pub async fn propose(&mut self, plan: Plan, mut context: ProposalContext<'_>) -> Proposed {
        let mut results = PullResults::default();
        let updates: Vec<SiteId> = plan.proposals().map(|entry| entry.site.id()).collect();
        match (&self.connection, self.listing.take()) {
            (Some(connection), Some(Ok(listing))) => {
                let reconciler = Reconciler {
                    connection,
                    listing: &listing,
                    plan: &plan,
                };
                let reconciled = reconciler
                    .run(&mut context, &mut self.branch_cache, &mut results)
                    .await;
                if let Err(error) = reconciled {
                    results.fail(updates, error.into());
                }
            }
            (_, Some(Err(failure))) => results.fail(updates, failure),
            _ if updates.is_empty() => {}
            _ => results.fail(updates, PassError::NoForge.into()),
        }
        results.apply_to(plan, context.clock.now())
    }
}
