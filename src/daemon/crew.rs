//! The running loops: at most one for each repository.

use std::collections::HashMap;
use std::sync::Arc;
use std::time::Duration;

use indicatif::ProgressBar;
use tokio::task::JoinHandle;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::board::Board;
use super::reload::Change;
use super::timetable::Now;
use super::watch::{Reporter, Watch};
use crate::decide::Mode;
use crate::pass::{SharedAnswers, Worker};

/// How long a pass may go on once it is told to stop. Ending it early is safe, since a push is all or nothing.
pub const GRACE: Duration = Duration::from_secs(5);

pub struct Crew {
    board: Arc<Board>,
    reporter: Reporter,
    loops: HashMap<String, Loop>,
}

struct Loop {
    stop: CancellationToken,
    task: JoinHandle<()>,
}

impl Crew {
    pub fn new(board: Arc<Board>, reporter: Reporter) -> Self {
        Self {
            board,
            reporter,
            loops: HashMap::new(),
        }
    }

    /// Starts a loop for each of the config's repositories that has none.
    pub fn fill(&mut self) {
        let (mut state, start) = (self.board.state(), Now::read());
        let config = Arc::clone(&state.config);
        let (_, answers) = state.registries.get_or_insert_with(|| {
            let registries = crate::pass::registries(&config, Mode::Run);
            (
                Arc::clone(&registries),
                SharedAnswers::new(registries, ProgressBar::hidden()),
            )
        });
        for worker in Worker::all(&config, answers, self.board.dry_run) {
            let name = worker.repository().name.clone();
            if self.loops.contains_key(&name) {
                continue;
            }
            let desk = Arc::clone(state.desks.entry(name.clone()).or_default());
            let watch = Watch {
                worker,
                desk,
                board: Arc::clone(&self.board),
                reporter: Arc::clone(&self.reporter),
            };
            let (stop, span) = (
                CancellationToken::new(),
                tracing::error_span!("pass", repository = %name),
            );
            let task = tokio::spawn(watch.run(start, stop.clone()).instrument(span));
            self.loops.insert(name, Loop { stop, task });
        }
    }

    /// Ends the loops that a new config outdates, and forgets what it no longer describes.
    pub async fn retire(&mut self, change: &Change) {
        let outdated = self
            .loops
            .extract_if(|name, _| change.outdated.contains(name));
        end(outdated.map(|(_, each)| each).collect(), GRACE).await;
        let mut state = self.board.state();
        state.desks.retain(|name, _| !change.gone.contains(name));
        state.registries.take_if(|_| change.registries);
    }

    pub async fn dismiss(&mut self, grace: Duration) {
        end(self.loops.drain().map(|(_, each)| each).collect(), grace).await;
        self.board.state().desks.clear();
    }

    /// A loop that was not told to stop can only have panicked.
    pub fn has_crashed(&self) -> bool {
        self.loops.values().any(|each| each.task.is_finished())
    }
}

async fn end(loops: Vec<Loop>, grace: Duration) {
    loops.iter().for_each(|each| each.stop.cancel());
    let endings = loops.into_iter().map(async |Loop { mut task, .. }| {
        if tokio::time::timeout(grace, &mut task).await.is_err() {
            task.abort();
            let _ = task.await;
        }
    });
    futures::future::join_all(endings).await;
}
