//! The steps of a pass that render Helm charts. They read the files that `render` asks for from git.

use std::sync::Arc;

use super::Worker;
use super::git_repository::GitRepository;
use super::render::{Inspection, Inspector, Prover, Upgrades};
use super::worker::Basis;
use crate::decide::{Mode, Plan};
use crate::failure::Failure;
use crate::history::ObjectId;
use crate::outside::git;
use crate::survey::Survey;

impl<Git: GitRepository> Worker<Git> {
    /// The survey, with what its Helm charts say about their values.
    pub(super) async fn ask_charts(
        &mut self,
        commit: ObjectId,
        survey: Arc<Survey>,
    ) -> Result<Arc<Survey>, git::Error> {
        if let Some(inspection) = &mut self.inspection
            && inspection.is_current(&self.fact_cache.renderer()).await
        {
            return Ok(Arc::clone(&inspection.survey));
        }
        self.inspection = None;
        let Some(inspector) = Inspector::new(&survey, Mode::Run) else {
            return Ok(survey);
        };
        let files = self.git.files(commit, inspector.wanted_files()).await?;
        let inspection = inspector.run(&self.fact_cache.renderer(), &files).await;
        Ok(Arc::clone(&self.inspection.insert(inspection).survey))
    }

    /// Decides every site of the survey. The plan lacks the upgrades of charts that cannot be made,
    /// and has the edits that the others bring. The survey comes back with the sites of those edits.
    pub(super) async fn decide_with_upgrades(
        &mut self,
        basis: &mut Basis,
        survey: Arc<Survey>,
    ) -> Result<(Arc<Survey>, Plan), git::Error> {
        let mut plan = self.decide(basis, &survey).await?;
        self.has_passing_upgrade_failure = false;
        let mut last_survey = Arc::clone(&survey);
        let Some(mut upgrades) = Upgrades::of(&survey, &plan) else {
            return Ok((last_survey, plan));
        };
        let renderer = self.fact_cache.renderer();
        let files = self
            .git
            .files(basis.tip.commit, upgrades.wanted_files())
            .await?;
        upgrades.try_each(&renderer, files, Mode::Run).await;
        while let Some(next_survey) = upgrades.next_survey(&plan) {
            last_survey = Arc::new(next_survey);
            self.proposer.note_sites(&last_survey);
            plan = self.decide(basis, &last_survey).await?;
        }
        let plan = upgrades.finish(&renderer, plan, Mode::Run).await;
        let charts = plan
            .entries()
            .iter()
            .filter(|entry| entry.site.chart_version().is_some());
        self.has_passing_upgrade_failure = charts
            .filter_map(|entry| entry.decision.cause.as_ref())
            .any(Failure::is_passing);
        Ok((last_survey, plan))
    }

    /// The plan without the edits of Helm values that a rendering shows to do harm.
    pub(super) async fn prove(
        &self,
        commit: ObjectId,
        survey: &Survey,
        plan: Plan,
    ) -> Result<Plan, git::Error> {
        let Some(prover) = Prover::new(survey, &plan) else {
            return Ok(plan);
        };
        let files = self.git.files(commit, prover.wanted_files()).await?;
        Ok(prover.run(&self.fact_cache.renderer(), &files, plan).await)
    }

    pub(super) fn has_passing_chart_failures(&self) -> bool {
        self.has_passing_upgrade_failure
            || self
                .inspection
                .as_ref()
                .is_some_and(Inspection::has_passing_failures)
    }
}
