//! Starts and stops the repositories' loops.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use futures::future::join_all;
use tokio::task::JoinHandle;
use tokio::time::timeout;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::pass_loop::{DiffPrinter, PassLoop};
use super::scheduler::Now;
use crate::daemon::config_change::ConfigChange;
use crate::daemon::state::{DaemonState, SharedRegistries};
use crate::pass::Worker;

/// How long a pass may go on once its loop is told to stop. Aborting it after that is safe, since a
/// push is all or nothing.
pub const GRACE_PERIOD: Duration = Duration::from_secs(5);

/// The running loops, at most one for each repository. The supervisor owns them, and replaces them
/// when the config or the leader changes.
pub struct RepositoryLoops {
    daemon: Arc<DaemonState>,
    print_diff: DiffPrinter,
    /// By the repository's name.
    running: HashMap<String, RunningLoop>,
}

struct RunningLoop {
    stop: CancellationToken,
    task: JoinHandle<()>,
}

impl RepositoryLoops {
    pub fn new(daemon: Arc<DaemonState>, print_diff: DiffPrinter) -> Self {
        Self {
            daemon,
            print_diff,
            running: HashMap::new(),
        }
    }

    /// Starts a loop for each of the config's repositories that has none.
    pub fn start_missing(&mut self) {
        let mut state = self.daemon.lock();
        // Loops that start at the same instant can share the registries' answers.
        let start = Now::read();
        let config = Arc::clone(&state.config);
        let registries = state
            .registries
            .get_or_insert_with(|| SharedRegistries::new(&config));
        for worker in Worker::all(&config, &registries.answers, self.daemon.dry_run) {
            let name = worker.repository().name.clone();
            if self.running.contains_key(&name) {
                continue;
            }
            let repository = state.repositories.entry(name.clone()).or_default();
            let pass_loop = PassLoop::new(
                worker,
                &config,
                Arc::clone(repository),
                Arc::clone(&self.daemon),
                Arc::clone(&self.print_diff),
                start,
            );
            let running = RunningLoop::spawn(pass_loop, &name);
            self.running.insert(name, running);
        }
    }

    /// Stops the loops that a new config outdates, and forgets what it no longer describes.
    pub async fn stop_outdated(&mut self, change: &ConfigChange) {
        let outdated = change
            .outdated
            .iter()
            .filter_map(|name| self.running.remove(name))
            .collect();
        stop_loops(outdated, GRACE_PERIOD).await;
        let mut state = self.daemon.lock();
        for name in &change.removed {
            state.repositories.remove(name);
        }
        if change.affects_registries {
            state.registries = None;
        }
    }

    /// Stops every loop, and forgets every repository's status.
    pub async fn stop_all(&mut self, grace_period: Duration) {
        let all = std::mem::take(&mut self.running).into_values().collect();
        stop_loops(all, grace_period).await;
        self.daemon.lock().repositories.clear();
    }

    /// True if a loop has ended without being told to, which only a panic can cause.
    pub fn has_crashed(&self) -> bool {
        let mut loops = self.running.values();
        loops.any(|running| running.task.is_finished())
    }
}

impl RunningLoop {
    fn spawn(pass_loop: PassLoop, name: &str) -> Self {
        let stop = CancellationToken::new();
        let span = tracing::error_span!("pass", repository = %name);
        let task = tokio::spawn(pass_loop.run(stop.clone()).instrument(span));
        Self { stop, task }
    }

    async fn join_or_abort(mut self, grace_period: Duration) {
        if timeout(grace_period, &mut self.task).await.is_err() {
            self.task.abort();
            let _ = self.task.await;
        }
    }
}

/// Tells the loops to stop, and returns when all have. They share one grace period.
async fn stop_loops(loops: Vec<RunningLoop>, grace_period: Duration) {
    let mut endings = Vec::new();
    for running in loops {
        running.stop.cancel();
        endings.push(running.join_or_abort(grace_period));
    }
    join_all(endings).await;
}
