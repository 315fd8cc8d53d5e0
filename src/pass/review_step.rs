//! The step of a pass that plans and proposes the updates that wait for a review. `decide::review`
//! says why they have a plan of their own.

use std::sync::Arc;

use super::Worker;
use super::git_repository::GitRepository;
use super::keep::Keeping;
use super::pulls::{ProposalContext, Proposed};
use super::worker::Basis;
use crate::outside::git;

impl<Git: GitRepository> Worker<Git> {
    /// Adds the updates that wait for a review to what the pass has `proposed` so far.
    pub(super) async fn add_reviews(
        &mut self,
        mut proposed: Proposed,
        basis: &mut Basis,
        keeping: &mut Keeping,
    ) -> Proposed {
        if basis.survey.has_reviews() || self.proposer.has_earlier_reviews() {
            let had_passing_failure = self.has_passing_upgrade_failure;
            match self.propose_reviews(basis, keeping).await {
                Ok(reviews) => proposed = proposed.with_reviews(reviews),
                Err(error) => proposed.failures.push(error.into()),
            }
            self.has_passing_upgrade_failure |= had_passing_failure;
        }
        self.proposer.forget_listing();
        proposed
    }

    /// The push may have changed the very lines that these updates change, so they are planned on
    /// the commit that it made.
    async fn propose_reviews(
        &mut self,
        basis: &mut Basis,
        keeping: &mut Keeping,
    ) -> Result<Proposed, git::Error> {
        let commit = basis.tip.commit;
        let survey = self.survey(commit).await?.survey;
        let survey = self.ask_charts(commit, survey).await?;
        let survey = Arc::new(survey.for_review());
        self.proposer.note_sites(&survey);

        let (survey, plan) = self.decide_with_upgrades(basis, survey).await?;
        let plan = plan.narrowed_to_reviews();
        let plan = self.prove(commit, &survey, plan).await?;
        let plan = self.keep_reviewed(keeping, &basis.memory, plan).await;

        let context = ProposalContext {
            base: &basis.tip,
            memory: &basis.memory,
            fact_cache: &mut self.fact_cache,
            clock: &self.clock,
        };
        Ok(self.proposer.propose_reviews(plan, context).await)
    }
}
