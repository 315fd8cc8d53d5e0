//! The pass itself, from top to bottom. Its steps that render charts are in `chart_steps`, and
//! the one for `review` is in `review_step`.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::Instant;

use chrono::{DateTime, Utc};

use super::clock::Clock;
use super::error::PassError;
use super::git_repository::{GitRepository, RemoteRepository};
use super::health::HealthReader;
use super::keep::Keeping;
use super::log::{RecentChange, read_recent_changes};
use super::planner::{Planner, Progress};
use super::publish::{PushResult, push_updates};
use super::pulls::{ProposalContext, Proposed, Proposer};
use super::recovery::Recovery;
use super::render::Inspection;
use super::source_reader::SourceReader;
use super::state_store::StateStore;
use super::{Expiry, FactCache, SharedAnswers, signers};
use crate::config::Config;
use crate::config::repository::Repository;
use crate::decide::{Mode, Plan};
use crate::failure::Failure;
use crate::history::{FileHistory, Memory, ObjectId, Sources, StoredState};
use crate::image::Name;
use crate::outside::git::{self, Remote, Tip};
use crate::report::{BranchHead, Report};
use crate::survey::Survey;

/// Makes the passes over one repository, and keeps what the next pass can use again. The daemon,
/// `run --once`, the demo and the simulation all call [`Worker::pass`].
pub struct Worker<Git = RemoteRepository> {
    pub(super) config: Arc<Config>,
    pub(super) repository: Arc<Repository>,
    pub(super) dry_run: bool,
    pub(super) clock: Clock,
    pub(super) git: Git,
    pub(super) fact_cache: FactCache,
    pub(super) health: HealthReader,
    pub(super) proposer: Proposer,
    pub(super) state_store: StateStore,
    pub(super) source_reader: SourceReader<Git>,
    /// The survey of the last tip, which serves until the branch moves.
    pub(super) surveyed: Option<Surveyed>,
    /// That survey with its charts asked, if it has any to ask.
    pub(super) inspection: Option<Inspection>,
    /// True if the last pass could not try a chart's upgrade, for an error that may end by itself.
    pub(super) has_passing_upgrade_failure: bool,
}

#[derive(Clone)]
pub(super) struct Surveyed {
    commit: ObjectId,
    /// When this commit was first seen to be the tip.
    first_seen: Instant,
    pub survey: Arc<Survey>,
}

/// What the steps of one attempt work from.
pub(super) struct Basis {
    /// The fetched tip, and after a push the commit that was pushed.
    pub tip: Tip,
    /// The survey of the fetched tip.
    pub survey: Arc<Survey>,
    /// When that commit was first seen to be the tip.
    pub first_seen: Instant,
    pub memory: Memory,
}

/// What came of storing the state.
#[derive(Default)]
struct RememberResult {
    /// When the next stored wait ends.
    wake: Option<DateTime<Utc>>,
    failure: Option<Failure>,
}

impl Worker {
    /// A worker for each repository that `run` serves. They share what the registries say.
    pub fn all(config: &Arc<Config>, answers: &Arc<SharedAnswers>, dry_run: bool) -> Vec<Self> {
        let worker = |repository: &Repository| {
            let remote = Remote::of(repository, config);
            Self {
                source_reader: SourceReader::new(config, repository, answers),
                ..Self::new(config, repository, remote, answers, dry_run)
            }
        };
        config.served_repositories().map(worker).collect()
    }

    /// A worker that reads no other repository.
    pub(super) fn new(
        config: &Arc<Config>,
        repository: &Repository,
        remote: Remote,
        answers: &Arc<SharedAnswers>,
        dry_run: bool,
    ) -> Self {
        let repository = Arc::new(repository.clone());
        let remote = Arc::new(remote);
        Self {
            config: Arc::clone(config),
            dry_run,
            clock: Clock::system(),
            fact_cache: FactCache::new(Arc::clone(answers)),
            health: HealthReader::new(config),
            proposer: Proposer::new(config, &repository, &remote, dry_run),
            state_store: StateStore::new(config, &repository, Clock::system()),
            source_reader: SourceReader::without_sources(&repository.name),
            git: RemoteRepository::new(config, &repository, remote),
            repository,
            surveyed: None,
            inspection: None,
            has_passing_upgrade_failure: false,
        }
    }

    /// Says that the next pass is the last, which then keeps less in memory.
    pub fn expect_one_pass(&mut self) {
        self.git.has_later_passes = false;
    }

    /// The latest commits up to `head` that changed a file in which the plan has a site.
    pub async fn recent_changes(
        &self,
        head: &BranchHead,
        plan: &Plan,
    ) -> Result<Vec<RecentChange>, git::Error> {
        let tip = Tip {
            branch: head.branch.clone(),
            commit: head.commit,
            refs: Arc::default(),
        };
        let entries = plan.entries().iter();
        let paths = entries.map(|entry| Arc::clone(&entry.site.path)).collect();
        read_recent_changes(&self.git.remote, &tip, paths).await
    }
}

impl<Git: GitRepository> Worker<Git> {
    pub fn repository(&self) -> &Repository {
        &self.repository
    }

    /// The images that the last pass asked a registry about.
    pub fn images(&self) -> HashSet<Name> {
        self.fact_cache.images()
    }

    /// Whether the last pass met an error of a registry or a chart's repository that may end by itself.
    pub fn has_passing_failures(&self) -> bool {
        self.fact_cache.has_passing_failures() || self.has_passing_chart_failures()
    }

    pub(super) fn expire(&mut self, expiries: &[Expiry]) {
        for expiry in expiries {
            self.fact_cache.expire(expiry);
            if matches!(expiry, Expiry::PassingFailures) && self.has_passing_chart_failures() {
                self.fact_cache.expire_charts();
            }
        }
        self.source_reader.expire(expiries);
    }

    /// Makes one pass. It asks the registries again for the facts that `expiries` name.
    pub async fn pass(&mut self, expiries: &[Expiry]) -> Report {
        self.expire(expiries);
        let mut recovery = Recovery::default();
        loop {
            let attempt = self.attempt(recovery.used_slots()).await;
            let report = attempt.unwrap_or_else(|error| Report {
                failure: Some(error.into()),
                ..self.empty_report()
            });
            match recovery.after(report) {
                Some(wait) => tokio::time::sleep(wait).await,
                None => return recovery.into_report(),
            }
        }
    }

    /// One try at the pass. Once it has pushed, it returns a report whatever fails, so that no
    /// error hides the push.
    async fn attempt(&mut self, used_slots: usize) -> Result<Report, git::Error> {
        let mut basis = self.fetch_and_survey().await?;
        let plan = self.plan(&mut basis).await?;

        // Publish to the branch.
        let (plan, mut keeping) = self
            .begin_keeping(&basis.tip, &basis.survey, &mut basis.memory, plan)
            .await?;
        let PushResult {
            plan,
            commits,
            failure,
        } = self.push(&basis, plan, used_slots).await?;
        let fetched = BranchHead {
            branch: basis.tip.branch.clone(),
            commit: basis.tip.commit,
        };
        if let Some(last) = commits.last() {
            self.health.note_push();
            basis.tip.commit = last.id;
        }
        let pushed = Report {
            tip: Some(fetched),
            commits,
            failure,
            ..self.empty_report()
        };
        if Recovery::must_start_again(&pushed) {
            return Ok(Report { plan, ..pushed });
        }

        // Publish by pull request.
        let proposed = self.propose(&mut basis, plan, &mut keeping).await;
        let plan = self.finish_keeping(&mut keeping, proposed.plan).await;
        let plan = self.warn_of_vanished_pins(plan).await;

        let remembered = self.remember(&basis, &plan, &keeping).await;

        // Only now is it known which proposals are past `maxOpen`, and so left out of a dry run's
        // diff.
        let (plan, diff) = self.diff_if_dry_run(basis.tip.commit, plan).await?;
        let plan = plan.with_uncorrected_tags_failed().in_order_of_files();
        let wakes = [plan.wake(self.clock.now()), proposed.wake, remembered.wake];
        let mut other_failures = proposed.failures;
        other_failures.extend(keeping.failures);
        other_failures.extend(remembered.failure);
        other_failures.extend(self.health.failures());
        other_failures.extend(self.source_reader.cluster_failures());
        Ok(Report {
            plan,
            diff,
            pull_requests: proposed.pull_requests,
            other_failures,
            blocker: basis.memory.state.failure().cloned(),
            wake: wakes.into_iter().flatten().min(),
            ..pushed
        })
    }

    async fn fetch_and_survey(&mut self) -> Result<Basis, git::Error> {
        let tip = self.git.fetch().await?;
        let stored_state = self.state_store.read(&self.git, &tip).await?;
        let Surveyed {
            survey, first_seen, ..
        } = self.survey(tip.commit).await?;
        let survey = self.ask_charts(tip.commit, survey).await?;
        self.proposer.list_pull_requests(&tip, &survey).await;
        let sources = Sources::new(&survey, self.source_reader.read(&survey).await);
        self.read_health(tip.commit, &survey).await?;
        let mut memory = Memory::new(stored_state, sources);
        self.notice_forced_push(&tip, &survey, &mut memory).await?;
        Ok(Basis {
            tip,
            survey,
            first_seen,
            memory,
        })
    }

    /// Decides every site, and proves the edits. The survey gains the sites that upgrades bring.
    async fn plan(&mut self, basis: &mut Basis) -> Result<Plan, git::Error> {
        let survey = Arc::clone(&basis.survey);
        let (survey, plan) = self.decide_with_upgrades(basis, survey).await?;
        basis.survey = survey;
        let plan = plan.with_health(&self.fact_cache.facts().health);
        self.prove(basis.tip.commit, &basis.survey, plan).await
    }

    pub(super) async fn survey(&mut self, commit: ObjectId) -> Result<Surveyed, git::Error> {
        if let Some(surveyed) = &self.surveyed
            && surveyed.commit == commit
        {
            return Ok(surveyed.clone());
        }
        self.inspection = None;
        let first_seen = Instant::now();
        let survey = Arc::new(self.git.survey(commit).await?);
        let surveyed = Surveyed {
            commit,
            first_seen,
            survey,
        };
        Ok(self.surveyed.insert(surveyed).clone())
    }

    /// Decides every site, and reads the histories that the decisions ask for into the memory.
    pub(super) async fn decide(
        &mut self,
        basis: &mut Basis,
        survey: &Arc<Survey>,
    ) -> Result<Plan, git::Error> {
        let tip = &basis.tip;
        let memory = &mut basis.memory;
        let mut planner = Planner::new(survey, Mode::Run, basis.first_seen, self.clock.clone());
        loop {
            match planner.advance(&mut self.fact_cache, memory).await {
                Progress::NeedsHistory(paths) => {
                    let histories = self.read_histories(tip, survey, &paths).await?;
                    for (path, history) in paths.into_iter().zip(histories) {
                        memory.add_history(path, history);
                    }
                }
                Progress::Done(plan) => {
                    if plan.updates().next().is_some() {
                        self.proposer.list_earlier_pull_requests(tip, survey).await;
                    }
                    // When a person has rejected an update, the site may still have another.
                    if !self.proposer.note_rejections(&plan, memory) {
                        return Ok(plan);
                    }
                }
            }
        }
    }

    /// The history of each of the files. The forge tells which commits are tagpin's although their
    /// trailers were lost, as in a squash merge.
    pub(super) async fn read_histories(
        &mut self,
        tip: &Tip,
        survey: &Arc<Survey>,
        paths: &[Arc<str>],
    ) -> Result<Vec<Result<FileHistory, Failure>>, git::Error> {
        self.proposer.list_earlier_pull_requests(tip, survey).await;
        let merges = self.proposer.merge_commits();
        self.git.histories(tip, survey, merges, paths).await
    }

    /// Pushes the updates that need no pull request, as far as `maxChanges` allows.
    async fn push(
        &self,
        basis: &Basis,
        plan: Plan,
        used_slots: usize,
    ) -> Result<PushResult, git::Error> {
        let (plan, waiting) = match self.repository.most_pushed_changes() {
            Some(most) => plan.limited_to(most, used_slots, &basis.memory),
            None => (plan, Vec::new()),
        };
        if self.dry_run || plan.pushes().next().is_none() {
            return Ok(PushResult {
                plan,
                commits: Vec::new(),
                failure: None,
            });
        }
        push_updates(&self.git, &basis.tip, plan, waiting).await
    }

    /// Brings the pull requests up to date, with those for the updates that wait for a review.
    async fn propose(&mut self, basis: &mut Basis, plan: Plan, keeping: &mut Keeping) -> Proposed {
        let context = ProposalContext {
            base: &basis.tip,
            memory: &basis.memory,
            fact_cache: &mut self.fact_cache,
            clock: &self.clock,
        };
        let proposed = self.proposer.propose(plan, context).await;
        self.add_reviews(proposed, basis, keeping).await
    }

    /// Stores the sightings, holds and signers that later passes need.
    async fn remember(&mut self, basis: &Basis, plan: &Plan, keeping: &Keeping) -> RememberResult {
        let Basis {
            tip,
            survey,
            memory,
            ..
        } = basis;
        let StoredState::Readable(state) = &memory.state else {
            return RememberResult::default();
        };
        if self.dry_run {
            return RememberResult::default();
        }
        let facts = self.fact_cache.facts();
        let now = self.clock.now();
        let (mut state, wake) = plan.state_after(state, survey, memory, facts, now);
        signers::update(&mut state.signers, plan, survey, &mut self.fact_cache, now).await;
        state.set_keep_records(&keeping.owner, keeping.records.clone());
        let written = self.state_store.write(&self.git, tip, state).await;
        if written.is_ok() {
            self.remember_tip(tip, survey, plan);
        }
        let failure = written
            .err()
            .map(|error| PassError::WriteState(error).into());
        RememberResult { wake, failure }
    }

    async fn diff_if_dry_run(
        &self,
        base: ObjectId,
        plan: Plan,
    ) -> Result<(Plan, Option<String>), git::Error> {
        if !self.dry_run {
            return Ok((plan, None));
        }
        let (plan, diff) = self.git.diff(base, plan).await?;
        Ok((plan, Some(diff)))
    }

    fn empty_report(&self) -> Report {
        Report {
            repository: Some(self.repository.name.clone()),
            diff: self.dry_run.then(String::new),
            ..Report::default()
        }
    }
}
