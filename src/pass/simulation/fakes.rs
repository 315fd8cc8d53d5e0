//! A git repository and a registry that keep everything in the simulated world.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex};
use std::time::Duration;

use chrono::{DateTime, Utc};
use futures::future::BoxFuture;

use super::world::{FILES, IMAGE, SharedWorld, Situation, World, Write, object_id};
use crate::config::Config;
use crate::decide::tags::Listing;
use crate::decide::{Answer, Fact, Plan, PlanEntry, Question};
use crate::failure::Failure;
use crate::history::{FileHistory, Move, ObjectId, SiteTimeline, Step, StepKind};
use crate::image::{Kind, Pin};
use crate::outside::git::{Error, PushOutcome, RefUpdate, Tip};
use crate::pass::ask_registry::AnswerSource;
use crate::pass::git_repository::GitRepository;
use crate::pass::publish::CommitBase;
use crate::pass::state_store::STATE_REF;
use crate::report::commit::Commit;
use crate::scan::{self, FileScan};
use crate::survey::{Rules, Survey};
use crate::testing::outage;

/// How long a push is under way, so that others can get in before it.
pub const PUSH_TIME: Duration = Duration::from_secs(2);

/// The scan of each file with each pin. The same few come up in every history.
#[derive(Default)]
pub struct ScanCache(Mutex<HashMap<(usize, Pin), Arc<FileScan>>>);

pub struct FakeGit {
    pub world: SharedWorld,
    pub config: Arc<Config>,
    pub scans: Arc<ScanCache>,
    pub forgets_history: bool,
    /// The parent and the edits of the commits that are made and not yet pushed.
    pub unpushed: Mutex<Option<(ObjectId, Vec<Write>)>>,
}

pub struct FakeRegistry(pub SharedWorld);

impl ScanCache {
    fn scan(&self, file: usize, pin: &Pin) -> Arc<FileScan> {
        let mut scans = self.0.lock().unwrap();
        let scan = scans.entry((file, pin.clone())).or_insert_with(|| {
            let text = format!(
                "apiVersion: v1\nkind: Pod\nspec:\n  containers:\n    - image: {IMAGE}:{pin}\n"
            );
            Arc::new(scan::scan(FILES[file], text.as_bytes()))
        });
        Arc::clone(scan)
    }
}

impl FakeGit {
    fn history(&self, world: &World, path: &str) -> FileHistory {
        let mut timelines: Vec<SiteTimeline> = Vec::new();
        for (age, change) in (0..world.commits()).rev().zip(&world.log) {
            if FILES[change.file] != path || self.forgets_history {
                continue;
            }
            let site_with = |pin| Arc::clone(&self.scans.scan(change.file, pin).sites[0]);
            let old = site_with(&change.from);
            let new = site_with(&change.to);
            if timelines.is_empty() {
                timelines.push(SiteTimeline::new(&old, &old.path));
            }
            let timeline = &mut timelines[0];
            timeline.continue_as(&new, &new.path);
            if let Some(site_move) = Move::between(Some(&old), Some(&new), &change.commit) {
                timeline.steps.push(Step {
                    image: timeline.image().unwrap().clone(),
                    change: Move { age, ..site_move },
                    kind: StepKind::Direct,
                    landed_in: change.commit.id,
                });
            }
        }
        FileHistory::new(timelines, Arc::default(), true)
    }

    async fn wait_for_push(&self) {
        let push_time = self.world.lock().push_time;
        if !push_time.is_zero() {
            tokio::time::sleep(push_time).await;
        }
    }
}

/// No time passes between a fetch and the reading that follows it, so those methods read the world
/// as it is.
impl GitRepository for FakeGit {
    async fn fetch(&self) -> Result<Tip, Error> {
        let world = self.world.lock();
        let state_ref = world
            .state_commit()
            .map(|commit| (STATE_REF.to_owned(), commit));
        Ok(Tip {
            branch: "main".into(),
            commit: world.head(),
            refs: Arc::new(state_ref.into_iter().collect()),
        })
    }

    async fn survey(&mut self, commit: ObjectId) -> Result<Survey, Error> {
        let world = self.world.lock();
        assert_eq!(commit, world.head());
        let scans: Vec<_> = world
            .files
            .iter()
            .enumerate()
            .map(|(file, pin)| self.scans.scan(file, pin))
            .collect();
        let rules = Rules {
            repository: None,
            policies: &self.config.policies,
            image_fields: &[],
        };
        Ok(Survey::new(
            scans.iter().map(Arc::as_ref),
            &crate::survey::Files::default(),
            None,
            rules,
            |_| true,
        ))
    }

    async fn files(
        &self,
        _: ObjectId,
        _: crate::pass::render::WantedFiles,
    ) -> Result<crate::survey::Files, Error> {
        unreachable!("only charts need files, and the simulation has none")
    }

    async fn histories(
        &mut self,
        tip: &Tip,
        _: &Arc<Survey>,
        _: Arc<HashSet<ObjectId>>,
        paths: &[Arc<str>],
    ) -> Result<Vec<Result<FileHistory, Failure>>, Error> {
        let world = self.world.lock();
        assert_eq!(tip.commit, world.head());
        Ok(paths
            .iter()
            .map(|path| Ok(self.history(&world, path)))
            .collect())
    }

    fn has_dropped(&self, _: ObjectId, _: DateTime<Utc>) -> bool {
        false
    }

    async fn commit(&self, base: CommitBase, plan: Plan) -> Result<(Plan, Vec<Commit>), Error> {
        let world = self.world.lock();
        let mut writes = Vec::new();
        let mut commits = Vec::new();
        // In this world, each commit changes one file.
        for entry in plan.commits(PlanEntry::is_push).into_iter().flatten() {
            let file = FILES
                .iter()
                .position(|path| **path == *entry.site.path)
                .unwrap();
            writes.push(Write {
                file,
                pin: entry.decision.update().unwrap().clone(),
                decided_at: world.now(),
                is_called_return: entry.decision.reason.contains("a return"),
            });
            commits.push(Commit {
                id: object_id(world.commits() + writes.len()),
                subject: String::new(),
                paths: [entry.site.path.clone()].into(),
            });
        }
        *self.unpushed.lock().unwrap() = Some((base.parent, writes));
        Ok((plan, commits))
    }

    async fn diff(&self, _: ObjectId, _: Plan) -> Result<(Plan, String), Error> {
        panic!("the simulation makes no dry run")
    }

    async fn push(&self, update: RefUpdate) -> Result<PushOutcome, Error> {
        self.wait_for_push().await;
        let mut world = self.world.lock();
        let unpushed = self.unpushed.lock().unwrap();
        let (parent, writes) = unpushed.as_ref().unwrap();
        if update.expected != Some(world.head()) {
            if world.has_persons_commit_since(*parent) {
                world.reached.insert(Situation::PersonWonRace);
            }
            return Ok(PushOutcome::LostRace);
        }
        world.push(*parent, writes);
        Ok(PushOutcome::Done)
    }

    async fn read_state(&self, _: &str, commit: ObjectId) -> Result<Option<Vec<u8>>, Error> {
        Ok(self.world.lock().state_at(commit))
    }

    async fn write_state(
        &self,
        _: &str,
        expected: Option<ObjectId>,
        content: Vec<u8>,
    ) -> Result<(ObjectId, PushOutcome), Error> {
        if self.world.lock().state_writes_hang {
            std::future::pending::<()>().await;
        }
        self.wait_for_push().await;
        let mut world = self.world.lock();
        let commit = object_id(world.state_files.len() + 1);
        if expected != world.state_commit() {
            return Ok((commit, PushOutcome::LostRace));
        }
        world.state_files.push(content);
        Ok((commit, PushOutcome::Done))
    }
}

impl AnswerSource for FakeRegistry {
    fn ask<'a>(&'a self, question: &'a Question) -> BoxFuture<'a, Answer> {
        let mut world = self.0.lock();
        let is_down = world.outage.as_mut().is_some_and(|dice| dice.roll(3) == 0);
        let answer = match question {
            Question::Digest(_, tag) => Answer::Digest(fact(is_down, world.tags[tag].clone())),
            Question::Tags(_) => Answer::Tags(fact(
                is_down,
                Arc::new(Listing::new(world.tags.keys().cloned().collect())),
            )),
            Question::Presence(..) => Answer::Presence(fact(is_down, ())),
            Question::Manifest(..) => Answer::Manifest(fact(is_down, None)),
            Question::Kind(..) => Answer::Kind(fact(is_down, Kind::Image)),
            Question::Variants(..) => Answer::Variants(fact(is_down, Arc::default())),
            Question::Signature(_, digest, _) => {
                let fault = (!world.signed.contains(digest)).then(|| "no signature".into());
                Answer::Signature(fact(is_down, fault))
            }
            other => panic!("no policy here asks {other:?}"),
        };
        Box::pin(std::future::ready(answer))
    }
}

fn fact<T>(is_down: bool, value: T) -> Fact<T> {
    if is_down {
        Fact::Unknown(outage("the registry is down"))
    } else {
        Fact::Known(value)
    }
}
