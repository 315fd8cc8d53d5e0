//! Proposes the review plan. Its pull requests have branches of their own, and are reconciled apart
//! from the others, because one site can be in a pull request of each kind.

use std::collections::HashSet;
use std::mem::swap;

use super::own_pulls::{OpenPull, OwnPulls};
use super::{ProposalContext, Proposed, Proposer};
use crate::decide::{Plan, Withdrawal, review};

const NO_FORGE: &str = "`review` needs a pull request for this update, but the repository has no \
                        `forge`; ask the operator to add one, or make the update by hand";

/// The parts of [`OwnPulls`] that belong to the plan which is not being proposed now.
#[derive(Default)]
pub struct PullsSetAside {
    pub open: Vec<OpenPull>,
    pub withdrawn_branches: HashSet<String>,
}

impl OwnPulls {
    fn swap_with_those_set_aside(&mut self) {
        swap(&mut self.open, &mut self.set_aside.open);
        swap(
            &mut self.withdrawn_branches,
            &mut self.set_aside.withdrawn_branches,
        );
    }
}

impl Proposer {
    /// Whether a pull request for review is open. It must be withdrawn if no site has `review` any
    /// more.
    pub fn has_earlier_reviews(&self) -> bool {
        matches!(&self.listing, Some(Ok(listing)) if !listing.pulls.set_aside.open.is_empty())
    }

    /// As [`Self::propose`], which a pass must call first.
    pub async fn propose_reviews(
        &mut self,
        mut plan: Plan,
        context: ProposalContext<'_>,
    ) -> Proposed {
        if self.connection.is_none() {
            plan = plan.withdrawing(|_| Some(Withdrawal::Held(review::HOLD_KIND, NO_FORGE.into())));
        }
        if let Some(Ok(listing)) = &mut self.listing {
            listing.pulls.swap_with_those_set_aside();
        }
        swap(&mut self.branch_cache, &mut self.review_branch_cache);
        let mut proposed = self.propose(plan, context).await;
        swap(&mut self.branch_cache, &mut self.review_branch_cache);
        // The usual plan has reported that failure.
        if self.listing_failure().is_some() {
            proposed.failures.clear();
        }
        proposed
    }

    /// Frees the listing once the pass has proposed everything.
    pub fn forget_listing(&mut self) {
        self.listing = None;
    }
}

impl Proposed {
    /// What both plans came to.
    pub fn with_reviews(mut self, reviews: Self) -> Self {
        self.plan = self.plan.with_reviews(&reviews.plan);
        self.pull_requests.extend(reviews.pull_requests);
        self.pull_requests.sort_by_key(|pull| pull.number);
        self.failures.extend(reviews.failures);
        // Such a site's own outcome is no failure, so the pass would otherwise count as a success.
        for entry in self.plan.under_review() {
            self.failures.extend(entry.decision.cause.clone());
        }
        self.wake = [self.wake, reviews.wake].into_iter().flatten().min();
        self
    }
}
