//! Opens the ports, and starts and stops the loops as signals, the config file and the election say.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use tokio::net::TcpListener;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::watch;
use tokio::time::MissedTickBehavior;
use tokio_util::sync::CancellationToken;

use super::board::{Board, Role};
use super::crew::{Crew, GRACE};
use super::election::Candidate;
use super::reload::{self, Change, ConfigFile};
use super::watch::Reporter;
use super::{hooks, port, server, told_to_stop};
use crate::config::Config;
use crate::outside::cluster;

const LOOK_EVERY: Duration = Duration::from_millis(500);
const LAST_NOTIFICATIONS: Duration = Duration::from_secs(3);

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("cannot listen on {address}: {cause}; free that port, or change `{key}`")]
    Listen {
        key: &'static str,
        address: SocketAddr,
        cause: std::io::Error,
    },
    #[error("cannot watch for signals: {0}")]
    Signals(#[from] std::io::Error),
    #[error("`leaderElection` needs a cluster: {0}")]
    Cluster(#[from] cluster::Error),
    #[error("a loop ended unexpectedly; please report this with the log above")]
    LoopEnded,
}

struct Supervisor {
    board: Arc<Board>,
    crew: Crew,
    /// The config that the ports and the election were set up from.
    first: Arc<Config>,
    leading: watch::Receiver<bool>,
}

/// Runs until SIGTERM or SIGINT. `config` was read from `path`.
pub async fn serve(
    config: Arc<Config>,
    path: PathBuf,
    dry_run: bool,
    reporter: Reporter,
) -> Result<(), Error> {
    // A dry run that won the Lease would keep the real replicas from working.
    let election = config.leader_election.as_ref().filter(|_| !dry_run);
    let role = if election.is_some() {
        Role::Standby(None)
    } else {
        Role::Alone
    };
    let (lead, leading) = watch::channel(role.makes_passes());
    let board = Arc::new(Board::new(Arc::clone(&config), role, dry_run));
    let candidate = match election {
        Some(settings) => Some(Candidate::new(
            cluster::client().await?,
            settings,
            Arc::clone(&board),
            lead.clone(),
        )),
        None => None,
    };
    let mut stop = std::pin::pin!(told_to_stop()?);
    let mut hangup = signal(SignalKind::hangup())?;
    open("listen", config.listen, server::routes(Arc::clone(&board))).await?;
    let hooks_address = config.webhooks.as_ref().map(|webhooks| webhooks.listen);
    open(
        "webhooks.listen",
        hooks_address,
        hooks::routes(Arc::clone(&board)),
    )
    .await?;

    let resign = CancellationToken::new();
    let campaign = candidate.map(|candidate| tokio::spawn(candidate.run(resign.clone())));
    let mut supervisor = Supervisor {
        crew: Crew::new(Arc::clone(&board), reporter),
        board,
        first: config,
        leading,
    };
    supervisor.staff();
    let (mut file, mut looks) = (ConfigFile::new(path), tokio::time::interval(LOOK_EVERY));
    looks.set_missed_tick_behavior(MissedTickBehavior::Delay);
    let ending = loop {
        tokio::select! {
            biased;
            () = &mut stop => break Ok(()),
            _ = supervisor.leading.changed() => {
                // Even if the Lease is ours again by now, another may have led meanwhile.
                supervisor.crew.dismiss(Duration::ZERO).await;
                supervisor.staff();
            }
            _ = hangup.recv() => supervisor.reload(file.read(), true).await,
            _ = looks.tick() => {
                if supervisor.crew.has_crashed() || campaign.as_ref().is_some_and(|task| task.is_finished()) {
                    break Err(Error::LoopEnded);
                }
                if let Some(config) = file.look() {
                    supervisor.reload(config, false).await;
                }
            }
        }
    };
    tracing::info!("stopping");
    supervisor.crew.dismiss(GRACE).await;
    resign.cancel();
    let resigned = futures::future::OptionFuture::from(campaign);
    let _ = tokio::join!(
        resigned,
        supervisor.board.notifier.finish(LAST_NOTIFICATIONS)
    );
    ending
}

async fn open(key: &'static str, address: Option<SocketAddr>, routes: Router) -> Result<(), Error> {
    let Some(address) = address else {
        return Ok(());
    };
    let listener = TcpListener::bind(address)
        .await
        .map_err(|cause| Error::Listen {
            key,
            address,
            cause,
        })?;
    tracing::info!(address = %listener.local_addr().unwrap_or(address), "listening, as `{key}` says");
    tokio::spawn(port::serve(listener, routes));
    Ok(())
}

impl Supervisor {
    /// Starts what the config in force calls for and is not running yet.
    fn staff(&mut self) {
        if !self.board.dry_run {
            self.board.notifier.follow(&self.board.config());
        }
        if *self.leading.borrow() {
            self.crew.fill();
        }
    }

    async fn reload(&mut self, new: Result<Config, String>, was_asked: bool) {
        let was_invalid = std::mem::replace(
            &mut self.board.state().config_error,
            new.as_ref().err().cloned(),
        )
        .is_some();
        let new = match new {
            Ok(new) => Arc::new(new),
            Err(error) => {
                return error.lines().for_each(|line| {
                    tracing::error!("keeping the config that is in force: {line}")
                });
            }
        };
        let old = self.board.config();
        if old.written() == new.written() {
            if was_asked || was_invalid {
                tracing::info!("the config file says what is already in force");
            }
            return;
        }
        let needs_restart = reload::needs_restart(&self.first, &new);
        self.crew.retire(&Change::between(&old, &new)).await;
        if !needs_restart.is_empty() {
            tracing::warn!(
                "restart tagpin to apply the change of `{}`",
                needs_restart.join("`, `")
            );
        }
        {
            let mut state = self.board.state();
            (state.config, state.needs_restart) = (new, needs_restart);
        }
        self.staff();
        tracing::info!("reloaded the config");
    }
}
