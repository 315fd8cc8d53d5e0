//! Keeps a repository's pull requests in line with its plan.
//!
//! A pass calls the [`Proposer`]. Start with `reconcile`, which has the steps after the listing in
//! order.
//!
//! 1. **List.** `connection` asks the forge for our pull requests, and `own_pulls` sorts them.
//!    `closed_pulls` and `left_out` tell the gates what people have rejected.
//! 2. **Read the branches.** `branch` finds our commits, and `base_trailer` tells whether a person
//!    has changed them.
//! 3. **Review what is open.** `earlier_edits` finds each pull request's sites in the plan, and
//!    `recheck` puts their edits to the gates again.
//! 4. **Choose.** `actions` says what to do with each pull request. `group` says which updates
//!    share one, and a `proposal` holds its edits. `approvals` keeps what was approved, and
//!    `stalled` picks a branch to rebuild for a base that demands it.
//! 5. **Compare.** `compare` finds what a branch lacks and prepares `pending_commits`, helped by
//!    `on_top` and `fork_point` if a person has worked there. `comparison_cache` keeps the result.
//! 6. **Write.** `steps` orders the writes, `description` makes the body within its `body_room`,
//!    and `write` alone changes the remote and the forge.
//! 7. **Report.** `results` applies what happened to the plan.
//!
//! `reviews` runs steps 2 to 7 once more, for the updates that a policy's `review` keeps apart.
//! `versions` finds the versions and the release notes that a body lists. `open_pins` tells `keep`
//! which pins are proposed.
//!
//! All that tagpin must remember of a pull request is stored in its body and its branch. `marker`,
//! `site_hashes`, `group` and `base_trailer` define those formats, which every later release must
//! read.

mod actions;
mod approvals;
mod base_trailer;
mod body_room;
mod branch;
mod closed_pulls;
mod compare;
mod comparison_cache;
mod connection;
mod description;
mod earlier_edits;
mod fork_point;
mod group;
mod left_out;
mod marker;
mod on_top;
mod open_pins;
mod own_pulls;
mod pending_commits;
mod proposal;
mod recheck;
mod reconcile;
mod results;
mod reviews;
mod site_hashes;
mod stalled;
mod steps;
#[cfg(test)]
mod tests;
mod versions;
mod write;

use std::collections::HashSet;
use std::sync::Arc;

use self::connection::{ForgeConnection, PullListing};
use self::reconcile::{BranchCache, Reconciler};
pub use self::results::Proposed;
use self::results::PullResults;
use super::FactCache;
use super::clock::Clock;
use super::error::PassError;
use crate::config::Config;
use crate::config::repository::Repository;
use crate::decide::{Outcome, Plan, PlanEntry};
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
    /// True once this pass has asked the forge, whatever came of that.
    has_asked: bool,
    merge_commits: Arc<HashSet<ObjectId>>,
    branch_cache: BranchCache,
    /// The same for the pull requests that `review` opens.
    review_branch_cache: BranchCache,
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

    /// Reads our pull requests from the forge, if one may be open or a site wants one.
    pub async fn list_pull_requests(&mut self, tip: &Tip, survey: &Survey) {
        self.listing = None;
        self.has_asked = false;
        let has_branches = branch::own_branches(tip).next().is_some();
        if has_branches || any_site_proposes(survey) {
            self.list(tip, survey).await;
        }
    }

    /// For a command in a checkout, which proposes nothing: reads the pull requests into the
    /// repository's branch, if it has a forge.
    pub async fn for_checkout(
        config: &Arc<Config>,
        repository: Option<&Repository>,
        survey: &Survey,
    ) -> Self {
        let Some(repository) = repository else {
            return Self::default();
        };
        if repository.forge.is_none() {
            return Self::default();
        }
        let remote = Arc::new(Remote::of(repository, config));
        let mut proposer = Self::new(config, &Arc::new(repository.clone()), &remote, true);
        let mut has_branches = false;
        match remote.fetch().await {
            Ok(tip) => {
                has_branches = branch::own_branches(&tip).next().is_some();
                proposer.list(&tip, survey).await;
            }
            Err(error) => proposer.listing = Some(Err(error.into())),
        }
        if !has_branches && !any_site_proposes(survey) {
            proposer.excuse_denied_listing();
        }
        proposer
    }

    /// Takes this survey in place of the one with which the pull requests were listed.
    pub fn note_sites(&mut self, survey: &Survey) {
        if let Some(Ok(listing)) = &mut self.listing {
            listing.hashes = site_hashes::SiteHashes::of(&survey.sites);
        }
    }

    /// Why the pull requests could not be listed, if they could not.
    pub fn listing_failure(&self) -> Option<&Failure> {
        self.listing.as_ref()?.as_ref().err()
    }

    async fn list(&mut self, tip: &Tip, survey: &Survey) {
        let Some(connection) = &self.connection else {
            return;
        };
        self.has_asked = true;
        let listing = connection.list(tip, survey).await;
        if let Ok(listing) = &listing {
            self.merge_commits = Arc::clone(&listing.merge_commits);
        }
        self.listing = Some(listing);
    }

    /// Reads the pull requests, unless this pass has. A repository that only pushes may have had some
    /// before: those that were closed still refuse their images, and those that were merged still
    /// count as tagpin's own commits.
    pub async fn list_earlier_pull_requests(&mut self, tip: &Tip, survey: &Survey) {
        if !self.has_asked {
            self.list(tip, survey).await;
            self.excuse_denied_listing();
        }
    }

    /// A credential that is meant only for pushing need not be allowed to read pull requests.
    fn excuse_denied_listing(&mut self) {
        if let Some(failure) = self.listing_failure()
            && !failure.is_passing()
        {
            tracing::warn!(
                "cannot read the closed pull requests, so rejected updates are not detected: \
                 {failure}"
            );
            self.listing = None;
        }
    }

    /// The commits that merged our pull requests, as of the last listing that succeeded.
    pub fn merge_commits(&self) -> Arc<HashSet<ObjectId>> {
        Arc::clone(&self.merge_commits)
    }

    /// Tells `memory` what people have rejected at the sites that the plan would change, or why
    /// that is not known. Returns true if the plan must be made again.
    pub fn note_rejections(&self, plan: &Plan, memory: &mut Memory) -> bool {
        let mut is_plan_outdated = false;
        match &self.listing {
            None => {}
            Some(Ok(PullListing { pulls, hashes, .. })) => {
                for entry in plan.entries().iter().filter(|entry| may_change(entry)) {
                    let history = memory.loaded_history(&entry.site.path);
                    let names = history
                        .map(|history| history.names_at(&entry.site.id()))
                        .unwrap_or_default();
                    let mut found = pulls.closed.rejections_for(entry, &names, hashes);
                    if let Some(history) = history {
                        found.extend(pulls.merged_updates.left_out_at(&entry.site, history));
                    }
                    let has_news = memory.rejections.record(&entry.site, found);
                    is_plan_outdated |= has_news && entry.is_update();
                }
            }
            // The updates that go by pull request fail when they are proposed.
            Some(Err(failure)) => {
                for entry in plan.direct_writes() {
                    is_plan_outdated |= memory.rejections.record_failure(&entry.site, failure);
                }
            }
        }
        is_plan_outdated
    }

    /// Opens, updates and withdraws pull requests, so that they hold what the plan proposes.
    pub async fn propose(&mut self, plan: Plan, mut context: ProposalContext<'_>) -> Proposed {
        let mut results = PullResults::default();
        let updates: Vec<SiteId> = plan.proposals().map(|entry| entry.site.id()).collect();
        match (&self.connection, &self.listing) {
            (Some(connection), Some(Ok(listing))) => {
                let reconciler = Reconciler {
                    connection,
                    listing,
                    plan: &plan,
                };
                let reconciled = reconciler
                    .run(&mut context, &mut self.branch_cache, &mut results)
                    .await;
                if let Err(error) = reconciled {
                    results.fail(updates, error.into());
                }
            }
            (_, Some(Err(failure))) => results.fail(updates, failure.clone()),
            _ if updates.is_empty() => {}
            _ => results.fail(updates, PassError::NoForge.into()),
        }
        results.apply_to(plan, context.clock.now())
    }
}

/// A site that is held or failed may still have an edit in an open pull request.
fn may_change(entry: &PlanEntry) -> bool {
    matches!(
        entry.decision.outcome,
        Outcome::Update | Outcome::Held | Outcome::Failed
    )
}

fn any_site_proposes(survey: &Survey) -> bool {
    survey
        .sites
        .iter()
        .any(|(_, settings)| settings.may_propose())
}
