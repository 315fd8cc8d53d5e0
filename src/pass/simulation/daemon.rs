//! The real [`Worker`], set up to work on the simulated world.

use std::path::Path;
use std::sync::{Arc, LazyLock};
use std::time::Instant;

use indicatif::ProgressBar;

use super::fakes::{FakeGit, FakeRegistry, ScanCache};
use super::world::{BrokenPromise, SharedWorld};
use crate::config::Config;
use crate::outside::helm::Helm;
use crate::pass::clock::Clock;
use crate::pass::pulls::Proposer;
use crate::pass::seen_tip::SeenTipStore;
use crate::pass::source_reader::SourceReader;
use crate::pass::state_store::StateStore;
use crate::pass::{Expiry, FactCache, SharedAnswers, Worker};
use crate::report::Report;

/// Nothing reads or writes the paths that this names.
const CONFIG: &str = "
version: 1
stateDir: state
repositories: [{name: fleet, url: ./fleet.git}]
policies:
- name: all
  allowSuperseded: SUPERSEDED
- name: waiting
  paths: [aged.yaml, versions.yaml]
  minAge: 1h
- name: versions
  paths: [versions.yaml]
  tags: {bump: minor}
- name: signed
  paths: [aged.yaml, versions.yaml, prod/**]
  signedBy: [{key: {file: cosign.pub}}]
- name: production
  paths: [prod/**]
  window: '* */2 * * *'
  promote:
    from: [staging/**]
    after: 1h
";

/// The simulated repository has no charts, so this is never asked.
static HELM: LazyLock<Arc<Helm>> = LazyLock::new(|| {
    let registries = crate::pass::registries(&Config::default(), crate::decide::Mode::Pin);
    Arc::new(Helm::new(registries, None))
});

/// A fault put in on purpose, to show that the simulation can fail.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sabotage {
    None,
    /// No history is read.
    Forget,
    /// This policy key is lost.
    Drop(&'static str),
}

/// What the daemons of many histories share, because it is slow to make.
pub struct Setup {
    config: Arc<Config>,
    sabotage: Sabotage,
    scans: Arc<ScanCache>,
}

/// One running daemon. Dropping it is a kill, which loses all that it has not written to git.
pub struct Daemon {
    worker: Worker<FakeGit>,
    world: SharedWorld,
}

impl Setup {
    pub fn new(takes_superseded: bool, sabotage: Sabotage) -> Self {
        let is_lost =
            |line: &str| matches!(sabotage, Sabotage::Drop(key) if line.trim().starts_with(key));
        let lines: Vec<&str> = CONFIG.lines().filter(|line| !is_lost(line)).collect();
        let text = lines
            .join("\n")
            .replace("SUPERSEDED", &takes_superseded.to_string());
        let config =
            Config::parse("simulation", text.as_bytes(), Path::new("/nonexistent")).unwrap();
        Self {
            config: Arc::new(config),
            sabotage,
            scans: Arc::default(),
        }
    }
}

impl Daemon {
    pub fn start(setup: &Setup, world: &SharedWorld) -> Self {
        let repository = Arc::new(setup.config.repositories[0].clone());
        let clock_world = world.clone();
        let clock = Clock(Arc::new(move || clock_world.lock().now()));
        let registry = Arc::new(FakeRegistry(world.clone()));
        let mut state_store = StateStore::new(&setup.config, &repository, clock.clone());
        // Histories run side by side, so none may keep its tip on disk.
        state_store.seen_tip = SeenTipStore::new(None);
        let worker = Worker {
            git: FakeGit {
                world: world.clone(),
                config: Arc::clone(&setup.config),
                scans: Arc::clone(&setup.scans),
                forgets_history: setup.sabotage == Sabotage::Forget,
                unpushed: Default::default(),
            },
            fact_cache: FactCache::new(SharedAnswers::of_source(
                registry,
                Arc::clone(&HELM),
                ProgressBar::hidden(),
            )),
            health: crate::pass::HealthReader::new(&setup.config),
            proposer: Proposer::default(),
            state_store,
            source_reader: SourceReader::without_sources(&repository.name),
            repository,
            config: Arc::clone(&setup.config),
            dry_run: false,
            clock,
            surveyed: None,
            inspection: None,
            has_passing_upgrade_failure: false,
        };
        Self {
            worker,
            world: world.clone(),
        }
    }

    /// Makes a scheduled pass, which asks the registry everything afresh.
    pub async fn pass(&mut self) -> Result<Report, BrokenPromise> {
        let report = self.worker.pass(&[Expiry::All(Instant::now())]).await;
        self.world.lock().check()?;
        if let Some(problem) = report.repository_problems().next() {
            return Err(BrokenPromise(format!("the pass failed: {problem}")));
        }
        Ok(report)
    }
}
