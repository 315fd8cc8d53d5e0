//! Starts a loop for each repository, and stops them on a signal.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::{Duration, Instant};

use indicatif::ProgressBar;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::task::JoinSet;
use tokio_util::sync::CancellationToken;
use tracing::Instrument;

use super::board::Board;
use super::{Worker, server, watch};
use crate::config::Config;
use crate::plan::Oracle;
use crate::policy::Mode;
use crate::report::Report;

/// How long a pass may go on after a signal. Ending it early is safe, since a push is all or nothing.
const GRACE: Duration = Duration::from_secs(5);

/// Shows a dry run's report, when its diff has changed.
pub type Reporter = Arc<dyn Fn(&Report) + Send + Sync>;

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot listen on {0}: {1}; free that port, or change `listen`")]
    Listen(SocketAddr, std::io::Error),
    #[error("cannot watch for signals: {0}")]
    Signals(#[from] std::io::Error),
    #[error("a repository's loop ended unexpectedly; please report this with the log above")]
    LoopEnded,
}

/// Runs until SIGTERM or SIGINT.
pub async fn serve(config: Arc<Config>, dry_run: bool, reporter: Reporter) -> Result<(), Error> {
    let (mut terminate, mut interrupt) = (signal(SignalKind::terminate())?, signal(SignalKind::interrupt())?);
    let board = Arc::new(Board::new(config.repositories.iter().map(|repository| repository.name.clone())));
    if let Some(address) = config.listen {
        let listener = TcpListener::bind(address).await.map_err(|cause| Error::Listen(address, cause))?;
        tokio::spawn(axum::serve(listener, server::routes(Arc::clone(&board))).into_future());
        tracing::info!(%address, "listening");
    }
    let (stop, started) = (CancellationToken::new(), Instant::now());
    let mut loops = JoinSet::new();
    for worker in Worker::all(&config, &Oracle::new(&config, Mode::Run, ProgressBar::hidden()), dry_run) {
        let span = tracing::error_span!("pass", repository = %worker.repository().name);
        loops.spawn(
            watch::watch(worker, started, Arc::clone(&board), Arc::clone(&reporter), stop.clone()).instrument(span),
        );
    }
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
        _ = loops.join_next() => return Err(Error::LoopEnded),
    }
    tracing::info!("stopping");
    stop.cancel();
    let _ = tokio::time::timeout(GRACE, loops.join_all()).await;
    Ok(())
}
