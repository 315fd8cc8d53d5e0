//! The step of a pass that plans and proposes the updates that wait for a review. `decide::review`
//! says why they have a plan of their own.

use std::sync::Arc;
use std::time::Instant;

use super::Worker;
use super::git_repository::GitRepository;
use super::keep::Keeping;
use super::pulls::{ProposalContext, Proposed};
use crate::history::Memory;
use crate::outside::git::{self, Tip};
use crate::survey::Survey;

impl<Git: GitRepository> Worker<Git> {
    /// Adds the updates that wait for a review to what the pass has `proposed` so far. `survey` is
    /// that of the fetched tip, and `base` is where the branch stands after the push.
    pub(super) async fn add_reviews(
        &mut self,
        mut proposed: Proposed,
        base: &Tip,
        survey: &Survey,
        first_seen: Instant,
        memory: &mut Memory,
        keeping: &mut Keeping,
    ) -> Proposed {
        if survey.has_reviews() || self.proposer.has_earlier_reviews() {
            let had_passing_failure = self.has_passing_upgrade_failure;
            match self
                .propose_reviews(base, first_seen, memory, keeping)
                .await
            {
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
        base: &Tip,
        first_seen: Instant,
        memory: &mut Memory,
        keeping: &mut Keeping,
    ) -> Result<Proposed, git::Error> {
        let survey = self.survey(base.commit).await?.survey;
        let survey = self.ask_charts(base.commit, survey).await?;
        let survey = Arc::new(survey.for_review());
        self.proposer.note_sites(&survey);

        let plan = self.decide(base, &survey, first_seen, memory).await?;
        let (survey, plan) = self
            .try_upgrades(base, survey, first_seen, memory, plan)
            .await?;
        let plan = plan.narrowed_to_reviews();
        let plan = self.prove(base.commit, &survey, plan).await?;
        let plan = self.keep_reviewed(keeping, memory, plan).await;

        let context = ProposalContext {
            base,
            memory,
            fact_cache: &mut self.fact_cache,
            clock: &self.clock,
        };
        Ok(self.proposer.propose_reviews(plan, context).await)
    }
}
