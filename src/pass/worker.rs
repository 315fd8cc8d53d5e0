//! One pass over one repository: fetch, survey, plan, commit, push.

use std::collections::HashSet;
use std::sync::Arc;
use std::time::{Duration, Instant};

use chrono::Utc;

use super::log::{Historian, Log};
use super::publish::{commit_updates, diff_of, read_for_edit, rewrite_files};
use super::pulls::Proposer;
use super::state_store::StateStore;
use super::tree::CommitScanner;
use super::{Expiry, FactCache, Judge, Planner, SharedAnswers};
use crate::config::Config;
use crate::config::repository::Repository;
use crate::decide::{Mode, Outcome, Plan};
use crate::failure::Backoff;
use crate::history::{Memory, ObjectId, Recall, Sources};
use crate::image::Name;
use crate::outside::git::{self, Pushed, RefUpdate, Remote, Tip};
use crate::report::{BranchHead, Report};
use crate::survey::{Rules, Survey};

/// How often one pass starts again after losing a race.
const ATTEMPTS: usize = 8;
/// How often a step after the push is tried again on a new cache: in the same place, then in a temporary one.
const REFILLS: usize = 2;

/// Makes the passes over one repository, and keeps what the next can use again.
pub struct Worker {
    config: Arc<Config>,
    repository: Arc<Repository>,
    dry_run: bool,
    remote: Remote,
    scanner: CommitScanner,
    surveyed: Option<Surveyed>,
    fact_cache: FactCache,
    proposer: Proposer,
    state_store: StateStore,
    log: Log,
}

#[derive(Clone)]
struct Surveyed {
    commit: ObjectId,
    /// When this commit was first seen to be the tip.
    fetched: Instant,
    survey: Arc<Survey>,
}

enum Attempt {
    Done(Report),
    LostRace(Report),
}

impl Worker {
    /// One for each of the config's repositories. They share what the registries say.
    pub fn all(config: &Arc<Config>, answers: &Arc<SharedAnswers>, dry_run: bool) -> Vec<Self> {
        config
            .repositories
            .iter()
            .map(|repository| Self::new(config, repository, answers, dry_run))
            .collect()
    }

    fn new(
        config: &Arc<Config>,
        repository: &Repository,
        answers: &Arc<SharedAnswers>,
        dry_run: bool,
    ) -> Self {
        let (repository, remote) = (Arc::new(repository.clone()), Remote::of(repository, config));
        Self {
            config: Arc::clone(config),
            proposer: Proposer::new(config, &repository, &remote, dry_run),
            state_store: StateStore::new(config, &repository),
            log: Log::default(),
            repository,
            dry_run,
            remote,
            scanner: CommitScanner::default(),
            surveyed: None,
            fact_cache: FactCache::new(Arc::clone(answers)),
        }
    }

    /// The images that the last pass asked a registry about.
    pub fn images(&self) -> HashSet<Name> {
        self.fact_cache.images()
    }

    pub fn repository(&self) -> &Repository {
        &self.repository
    }

    /// Whether the last pass met a registry error, which trying again may cure.
    pub fn has_unknowns(&self) -> bool {
        self.fact_cache.has_unknowns()
    }

    pub async fn pass(&mut self, expiries: &[Expiry]) -> Report {
        expiries
            .iter()
            .for_each(|expiry| self.fact_cache.expire(expiry));
        let backoff = Backoff::starting_at(Duration::from_millis(50));
        let (mut attempts, mut rebuilt) = (0, false);
        loop {
            attempts += 1;
            match self.attempt().await {
                Ok(Attempt::Done(report)) => return report,
                Ok(Attempt::LostRace(report)) if attempts >= ATTEMPTS => {
                    let cause = format!(
                        "the branch moved before each of {ATTEMPTS} pushes; the next pass tries again"
                    );
                    return not_pushed(report, cause);
                }
                Ok(Attempt::LostRace(_)) => {
                    tracing::debug!("the branch moved before our push; planning again");
                    tokio::time::sleep(backoff.wait_with_jitter(attempts as u32 - 1)).await;
                }
                Err(error) if error.is_damaged_cache() && !rebuilt => {
                    tracing::warn!("rebuilding the cache: {error}");
                    rebuilt = true;
                }
                Err(error) => {
                    return Report {
                        failure: Some(error.to_string()),
                        ..self.report(Plan::default())
                    };
                }
            }
        }
    }

    async fn attempt(&mut self) -> Result<Attempt, git::Error> {
        let tip = self.remote.fetch().await?;
        let Surveyed {
            fetched, survey, ..
        } = self.survey(tip.commit).await?;
        let mut memory = Memory::new(
            self.state_store.recall(&self.remote, &tip).await?,
            Sources::of(&survey),
        );
        let mut plan = self.plan(&tip, &survey, fetched, &mut memory).await?;
        if let Some(most) = self.repository.max_changes {
            plan.limit(most);
        }
        let mut report = Report {
            tip: Some(BranchHead {
                branch: tip.branch.clone(),
                commit: tip.commit,
            }),
            ..self.report(plan)
        };
        if !self.dry_run {
            report = self.write(tip.commit, report).await?;
        }
        let mut report = match self.push(&tip, report).await? {
            Attempt::Done(report) => report,
            lost => return Ok(lost),
        };
        // The push has happened, so what goes wrong from here on must not hide it.
        let base = Tip {
            commit: report.commits.last().map_or(tip.commit, |commit| commit.id),
            ..tip
        };
        match self.propose(&base, &survey, &memory, &mut report).await {
            Err(error) if error.is_damaged_cache() && report.commits.is_empty() => {
                return Err(error);
            }
            Err(error) => report.setbacks.push(format!(
                "cannot bring the pull requests up to date: {error}"
            )),
            Ok(()) => {}
        }
        self.remember(&base, &survey, &memory, &mut report).await;
        // Only now is it known which proposals are past `maxOpen`.
        Ok(Attempt::Done(if self.dry_run {
            self.write(base.commit, report).await?
        } else {
            report
        }))
    }

    /// Plans again after learning of a refusal, since the site's own tag may then have something to offer.
    async fn plan(
        &mut self,
        tip: &Tip,
        survey: &Arc<Survey>,
        fetched: Instant,
        memory: &mut Memory,
    ) -> Result<Plan, git::Error> {
        let merges = self.proposer.look(tip, survey).await;
        loop {
            let (remote, log, merges) = (&self.remote, &mut self.log, Arc::clone(&merges));
            let historian = Some(Historian::Remote {
                remote,
                tip,
                log,
                survey: Arc::clone(survey),
                merges,
            });
            let planner = Planner {
                survey,
                mode: Mode::Run,
                fact_cache: &mut self.fact_cache,
                memory,
                historian,
            };
            let plan = planner.plan(fetched).await?;
            let mut has_news = false;
            for (index, reason) in self.proposer.refusals(&plan) {
                let entry = &plan.entries[index];
                has_news |= entry
                    .decision
                    .update()
                    .is_some_and(|to| memory.refuse(&entry.site, &to.digest, reason));
            }
            if !has_news {
                return Ok(plan);
            }
        }
    }

    async fn propose(
        &mut self,
        base: &Tip,
        survey: &Survey,
        memory: &Memory,
        report: &mut Report,
    ) -> Result<(), git::Error> {
        let (mut base, mut refills) = (base.clone(), REFILLS);
        loop {
            let mut judge = Judge {
                fact_cache: &mut self.fact_cache,
                memory,
            };
            let proposed = self
                .proposer
                .propose(&self.remote, &base, &mut judge, report)
                .await;
            let Some(fetched) = self.refill_after(&proposed, &base, &mut refills).await else {
                return proposed;
            };
            // The first try may have moved branches and opened pull requests, and a person may have closed one.
            base = fetched;
            self.proposer.look(&base, survey).await;
            for (index, reason) in self.proposer.refusals(&report.plan) {
                report.plan.overrule([index], Outcome::Held, &reason);
            }
        }
    }

    /// If a step failed by the cache's fault, fetches `base` into a new one, so that it can be tried again.
    async fn refill_after(
        &self,
        step: &Result<(), git::Error>,
        base: &Tip,
        refills: &mut usize,
    ) -> Option<Tip> {
        step.as_ref()
            .err()
            .filter(|error| error.is_damaged_cache())?;
        *refills = refills.checked_sub(1)?;
        self.remote
            .fetch()
            .await
            .ok()
            .filter(|tip| tip.commit == base.commit)
    }

    /// Writes the notes, and works out when time alone will next change an outcome.
    async fn remember(&mut self, tip: &Tip, survey: &Survey, memory: &Memory, report: &mut Report) {
        let now = Utc::now();
        report.wake = report.wake.into_iter().chain(report.plan.wake(now)).min();
        if let Recall::Unreadable(advice) = &memory.notes {
            report.standstill = Some(advice.to_string());
        }
        let (Recall::Notes(notes), false) = (&memory.notes, self.dry_run) else {
            return;
        };
        let (notes, wait_ends) =
            report
                .plan
                .notes_after(notes, survey, memory, self.fact_cache.facts(), now);
        report.wake = report.wake.into_iter().chain(wait_ends).min();
        let mut refills = REFILLS;
        let recorded = loop {
            // `tip` stays as the notes were read at, so that a rival's write since is a lost race, and is merged.
            let recorded = self
                .state_store
                .record(&self.remote, tip, notes.clone())
                .await;
            if self
                .refill_after(&recorded, tip, &mut refills)
                .await
                .is_none()
            {
                break recorded;
            }
        };
        if let Err(error) = recorded {
            report.setbacks.push(format!(
                "cannot write the state ref, so new waits have not begun: {error}"
            ));
        }
    }

    async fn survey(&mut self, commit: ObjectId) -> Result<Surveyed, git::Error> {
        if let Some(surveyed) = self
            .surveyed
            .as_ref()
            .filter(|surveyed| surveyed.commit == commit)
        {
            return Ok(surveyed.clone());
        }
        let fetched = Instant::now();
        let mut scanner = std::mem::take(&mut self.scanner);
        let (config, repository) = (Arc::clone(&self.config), Arc::clone(&self.repository));
        let work = self.remote.with_store(move |store| {
            let scanned = scanner.scan(store, commit)?;
            let rules = Rules {
                repository: Some(&repository),
                policies: &config.policies,
            };
            let files = scanned.files.iter().map(Arc::as_ref);
            Ok((
                Survey::new(files, scanned.own_config.as_deref(), rules, |_| true),
                scanner,
            ))
        });
        let (survey, scanner) = work.await?;
        self.scanner = scanner;
        Ok(self
            .surveyed
            .insert(Surveyed {
                commit,
                fetched,
                survey: Arc::new(survey),
            })
            .clone())
    }

    /// Adds the commits that the plan calls for, made in the cache; or in a dry run, the diff.
    async fn write(&self, base: ObjectId, mut report: Report) -> Result<Report, git::Error> {
        let updates = if self.dry_run {
            report.plan.update_indices()
        } else {
            report.plan.push_indices()
        };
        if updates.is_empty() {
            return Ok(report);
        }
        let repository = Arc::clone(&self.repository);
        let work = self.remote.with_store(move |store| {
            let (plan, read) = (&mut report.plan, |path: &str| {
                read_for_edit(store, base, path)
            });
            match &mut report.diff {
                Some(diff) => *diff = diff_of(&rewrite_files(plan, updates, read)?),
                None => report.commits = commit_updates(store, base, plan, updates, &repository)?,
            }
            Ok(report)
        });
        work.await
    }

    async fn push(&self, tip: &Tip, report: Report) -> Result<Attempt, git::Error> {
        let Some(last) = report.commits.last() else {
            return Ok(Attempt::Done(report));
        };
        let update = RefUpdate {
            name: format!("refs/heads/{}", tip.branch),
            expected: Some(tip.commit),
            new: last.id,
        };
        match self.remote.push(update).await {
            Ok(Pushed::Done) => Ok(Attempt::Done(report)),
            Ok(Pushed::LostRace) => Ok(Attempt::LostRace(report)),
            Ok(Pushed::Refused(words)) => {
                let cause = format!(
                    "the push to {} was refused: {words}; let tagpin's user push there, or set `publish: pullRequest`",
                    tip.branch
                );
                Ok(Attempt::Done(not_pushed(report, cause)))
            }
            Err(error) if error.is_damaged_cache() => Err(error),
            Err(error) => Ok(Attempt::Done(not_pushed(report, error.to_string()))),
        }
    }

    fn report(&self, plan: Plan) -> Report {
        Report {
            repository: Some(self.repository.name.clone()),
            plan,
            diff: self.dry_run.then(String::new),
            ..Report::default()
        }
    }
}

fn not_pushed(mut report: Report, cause: String) -> Report {
    report
        .plan
        .overrule(report.plan.push_indices(), Outcome::Failed, &cause);
    Report {
        failure: Some(cause),
        commits: Vec::new(),
        ..report
    }
}
