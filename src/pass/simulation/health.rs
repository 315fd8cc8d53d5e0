//! Random histories of good and bad builds in a cluster that syncs late and goes silent.
//!
//! Each pass runs the real health reader and planner, and writes the real commit messages, from
//! which the next pass reads its history. Nothing else is kept between passes but the stored state.

use std::collections::{BTreeSet, HashMap};
use std::sync::{Arc, Mutex};
use std::time::Instant;

use futures::future::BoxFuture;
use indicatif::ProgressBar;

use super::Dice;
use crate::config::Config;
use crate::decide::health::tests::{WrittenCluster, manifest, minute, pod, replica_set, workload};
use crate::decide::health::{ListQuery, Object};
use crate::decide::{Answer, Fact, Mode, PlanEntry, Question};
use crate::failure::Failure;
use crate::history::{
    BranchState, Commit, FileHistory, Memory, Move, ObjectId, SiteTimeline, Sources, Step,
    StepKind, StoredState, trailers,
};
use crate::image::{Digest, Kind};
use crate::outside::cluster::ObjectSource;
use crate::outside::helm::Helm;
use crate::pass::ask_registry::AnswerSource;
use crate::pass::clock::Clock;
use crate::pass::planner::{Planner, Progress};
use crate::pass::{FactCache, HealthReader, SharedAnswers};
use crate::report::commit::message;
use crate::scan::scan;
use crate::survey::Files;
use crate::testing::{digest, outage, survey};

const POLICIES: &str = "
- {name: staging, paths: [staging.yaml], health: {cluster: lab, rollback: true}}
- {name: prod, paths: [prod.yaml], promote: {from: [staging.yaml], after: 30m, healthy: true}}
";
const FILES: [&str; 2] = ["prod.yaml", "staging.yaml"];
const PROD: usize = 0;
const STAGING: usize = 1;
const WAIT_MINUTES: i64 = 30;

/// How a build behaves in the cluster.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
enum Quality {
    Good,
    Crashes,
    CannotBePulled,
}

/// A situation that some history must reach, or else a promise would go untested.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Situation {
    Promotion,
    Rollback,
    RollbackPastAnotherBuild,
}

struct Change {
    commit: Arc<Commit>,
    file: usize,
    from: usize,
    to: usize,
}

/// Builds are numbered, and times are in minutes.
#[derive(Default)]
struct World {
    now: i64,
    builds: Vec<Quality>,
    /// The build that the registry's tag points at.
    tagged: usize,
    files: [usize; 2],
    log: Vec<Change>,
    state: BranchState,
    /// The build in the Deployment's template, and when it was synced.
    synced: (usize, i64),
    /// The last good build that was synced. Its Pod serves until another good one is.
    serving: usize,
    /// True if the old Pod is removed before the new one starts, so that none serves.
    recreates: bool,
    replaced_while_crashing: BTreeSet<usize>,
    is_silent: bool,
    rolled_back: BTreeSet<usize>,
    reached: BTreeSet<Situation>,
}

#[derive(Clone)]
struct SharedWorld(Arc<Mutex<World>>);

fn name(build: usize) -> String {
    format!("build {build}")
}

impl ObjectSource for SharedWorld {
    fn list<'a>(&'a self, query: &'a ListQuery) -> BoxFuture<'a, Result<Vec<Object>, Failure>> {
        let world = self.0.lock().unwrap();
        let answer = if world.is_silent {
            Err(outage("the cluster is silent"))
        } else {
            Ok(world.cluster().list(query))
        };
        Box::pin(std::future::ready(answer))
    }
}

impl AnswerSource for SharedWorld {
    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Answer> {
        let tagged = digest(&name(self.0.lock().unwrap().tagged));
        let answer = match question {
            Question::Digest(..) => Answer::Digest(Fact::Known(tagged)),
            Question::Presence(..) => Answer::Presence(Fact::Known(())),
            Question::Manifest(..) => Answer::Manifest(Fact::Known(None)),
            Question::Kind(..) => Answer::Kind(Fact::Known(Kind::Image)),
            Question::LikelyKind(..) => Answer::LikelyKind(Fact::Known(Kind::Image)),
            Question::Variants(..) => Answer::Variants(Fact::Known(Arc::default())),
            other => panic!("no policy here asks {other:?}"),
        };
        Box::pin(std::future::ready(answer))
    }
}

impl World {
    fn cluster(&self) -> WrittenCluster {
        let (build, since) = self.synced;
        let state = match self.builds[build] {
            Quality::Good => "ready",
            Quality::Crashes => "CrashLoopBackOff",
            Quality::CannotBePulled => "ImagePullBackOff",
        };
        let mut objects = vec![
            workload("Deployment", "web", &name(build), since),
            replica_set("Deployment", "web", "web-new"),
            replica_set("Deployment", "web", "web-old"),
            pod("web-new", &name(build), state, since),
        ];
        if self.serving != build && !self.recreates {
            objects.push(pod("web-old", &name(self.serving), "ready", -1000));
            if self.now >= since + 10 {
                let progress = &mut objects[0]["status"]["conditions"][1];
                progress["reason"] = "ProgressDeadlineExceeded".into();
            }
        }
        WrittenCluster(objects)
    }

    fn sync(&mut self) {
        let build = self.files[STAGING];
        if self.synced.0 != build {
            self.synced = (build, self.now);
        }
        if self.builds[build] == Quality::Good {
            self.serving = build;
        }
    }

    fn push_build(&mut self, quality: Quality) {
        self.tagged = self.builds.len();
        self.builds.push(quality);
    }

    fn history(&self, path: &str) -> FileHistory {
        let site_with = |build| {
            let text = manifest("Deployment", &name(build));
            Arc::clone(&scan(path, text.as_bytes()).sites[0])
        };
        let mut timeline: Option<SiteTimeline> = None;
        for (age, change) in self.log.iter().rev().enumerate().rev() {
            if FILES[change.file] != path {
                continue;
            }
            let old = site_with(change.from);
            let new = site_with(change.to);
            let timeline = timeline.get_or_insert_with(|| SiteTimeline::new(&old, &old.path));
            timeline.continue_as(&new, &new.path);
            let site_move = Move::between(Some(&old), Some(&new), &change.commit).unwrap();
            timeline.steps.push(Step {
                image: timeline.image().unwrap().clone(),
                change: Move { age, ..site_move },
                kind: StepKind::Direct,
                landed_in: change.commit.id,
            });
        }
        FileHistory::new(Vec::from_iter(timeline), Arc::default(), true)
    }

    /// Commits an update, unless it breaks a promise. Gives the promise if it does.
    fn write(&mut self, entry: &PlanEntry) -> Option<&'static str> {
        let file = usize::from(*entry.site.path == *FILES[STAGING]);
        let numbers = 0..self.builds.len();
        let by_digest: HashMap<Digest, usize> = numbers.map(|n| (digest(&name(n)), n)).collect();
        let from = self.files[file];
        let to = by_digest[&entry.decision.update().unwrap().digest];
        let is_rollback = entry.decision.rollback_cause.is_some();
        let is_good = self.builds[to] == Quality::Good;
        let has_waited = self.synced.0 == to && self.synced.1 + WAIT_MINUTES <= self.now;
        // With no old Pod, only what a pass saw when it replaced a build can be known of that.
        let has_failed = if self.recreates {
            self.replaced_while_crashing.contains(&to)
        } else {
            !is_good
        };
        let last = self.log.iter().rfind(|change| change.file == STAGING);
        let follows_rollback = last.is_some_and(|last| last.commit.claims.all().is_empty());
        let broken = match file {
            _ if self.rolled_back.contains(&to) => Some("what was rolled back came again"),
            _ if self.is_silent && (file == PROD || is_rollback) => {
                Some("a silent cluster counted")
            }
            PROD if !is_good => Some("a failed build was promoted"),
            PROD if !has_waited => Some("a build was promoted early"),
            _ if is_rollback && self.builds[from] != Quality::Crashes => Some("a wrong blame"),
            _ if is_rollback && follows_rollback => Some("two rollbacks in a row"),
            _ if is_rollback && has_failed => Some("a rollback went to a failed build"),
            _ => None,
        };
        let is_crashing = self.synced.0 == from && self.builds[from] == Quality::Crashes;
        if file == STAGING && is_crashing && !self.is_silent {
            self.replaced_while_crashing.insert(from);
        }
        if file == PROD {
            self.reached.insert(Situation::Promotion);
        } else if is_rollback {
            self.rolled_back.insert(from);
            self.reached.insert(match last {
                Some(last) if last.from == to => Situation::Rollback,
                _ => Situation::RollbackPastAnotherBuild,
            });
        }
        let message = message(&[entry], "fleet", None);
        let mut id = [0; 20];
        id[..8].copy_from_slice(&(self.log.len() as u64).to_le_bytes());
        let commit = Arc::new(Commit {
            id: ObjectId(id),
            time: minute(self.now),
            author: String::new(),
            committer: String::new(),
            subject: String::new(),
            claims: trailers::claims(&message),
            failed: trailers::failed(&message),
            is_revert: false,
        });
        self.log.push(Change {
            commit,
            file,
            from,
            to,
        });
        self.files[file] = to;
        broken
    }
}

impl SharedWorld {
    /// Makes one pass, and gives the first promise that it breaks.
    async fn pass(&self, policies: &str, helm: &Arc<Helm>) -> Option<&'static str> {
        let (now, builds, state) = {
            let world = self.0.lock().unwrap();
            (
                minute(world.now),
                world.files,
                Arc::new(world.state.clone()),
            )
        };
        let clock = Clock(Arc::new(move || now));
        let [prod, staging] = builds.map(|build| manifest("Deployment", &name(build)));
        let survey = survey(
            policies,
            &[(FILES[PROD], &prod), (FILES[STAGING], &staging)],
        );
        let started = Instant::now();
        let registry = Arc::new(self.clone());
        let answers = SharedAnswers::of_source(registry, Arc::clone(helm), ProgressBar::hidden());
        let mut fact_cache = FactCache::new(answers);
        let mut reader = HealthReader::of_source(Arc::new(self.clone()), clock.clone());
        reader.watch(survey.watched_sites(&Files::default()));
        fact_cache.learn_health(reader.read().await, HashMap::new());

        let stored = StoredState::Readable(Arc::clone(&state));
        let mut memory = Memory::new(stored, Sources::of(&survey));
        let mut planner = Planner::new(&survey, Mode::Run, started, clock);
        let plan = loop {
            match planner.advance(&mut fact_cache, &memory).await {
                Progress::Done(plan) => break plan.with_health(&fact_cache.facts().health),
                Progress::NeedsHistory(paths) => {
                    for path in paths {
                        let history = self.0.lock().unwrap().history(&path);
                        memory.add_history(path, Ok(history));
                    }
                }
            }
        };
        let mut world = self.0.lock().unwrap();
        world.state = plan
            .state_after(&state, &survey, &memory, fact_cache.facts(), now)
            .0;
        plan.pushes().find_map(|entry| world.write(entry))
    }

    /// Lives through the history of one seed, up to the first promise that is broken.
    async fn live(&self, seed: u64, policies: &str, helm: &Arc<Helm>) -> Option<&'static str> {
        let mut dice = Dice(seed);
        self.0.lock().unwrap().recreates = dice.roll(2) == 0;
        let qualities = [Quality::Good, Quality::Crashes, Quality::CannotBePulled];
        for step in 0..30 {
            {
                let mut world = self.0.lock().unwrap();
                world.now += 1 + dice.roll(15) as i64;
                world.is_silent = dice.roll(6) == 0;
                match dice.roll(12) {
                    _ if step == 24 => world.push_build(Quality::Good),
                    // In the end the faults stop, and the last build must reach production.
                    _ if step > 24 => {
                        world.is_silent = false;
                        world.now += WAIT_MINUTES;
                        world.sync();
                    }
                    0 | 1 => world.push_build(qualities[dice.roll(3)]),
                    2 => world.tagged = dice.roll(world.builds.len()),
                    3..=8 => world.sync(),
                    _ => {}
                }
            }
            if let Some(broken) = self.pass(policies, helm).await {
                return Some(broken);
            }
        }
        let world = self.0.lock().unwrap();
        (world.files != [world.tagged; 2]).then_some("the last build did not reach production")
    }
}

/// The situations that the histories reached, and the first promise that one of them broke.
#[tokio::main(flavor = "current_thread")]
async fn live_all(policies: &str) -> (BTreeSet<Situation>, Option<String>) {
    let registries = crate::pass::registries(&Config::default(), Mode::Pin);
    let helm = Arc::new(Helm::new(registries, None));
    let mut reached = BTreeSet::new();
    for seed in 0..150 {
        let world = SharedWorld(Arc::default());
        world.0.lock().unwrap().push_build(Quality::Good);
        if let Some(broken) = world.live(seed, policies, &helm).await {
            return (reached, Some(format!("seed {seed}: {broken}")));
        }
        reached.append(&mut world.0.lock().unwrap().reached);
    }
    (reached, None)
}

#[test]
fn no_failed_build_is_promoted_and_rollback_and_update_never_chase_each_other() {
    let (reached, broken) = live_all(POLICIES);
    assert_eq!(broken, None);
    let every_situation = [
        Situation::Promotion,
        Situation::Rollback,
        Situation::RollbackPastAnotherBuild,
    ];
    assert_eq!(reached, BTreeSet::from(every_situation));
}

#[test]
fn a_promotion_that_ignores_health_is_caught() {
    let (_, broken) = live_all(&POLICIES.replace("healthy: true", "healthy: false"));
    assert!(broken.is_some());
}
