//! `tagpin run`: opens the ports, and then starts and stops the repositories' loops as signals, the
//! config file and the leader election require.

use std::net::SocketAddr;
use std::path::PathBuf;
use std::sync::Arc;
use std::time::Duration;

use axum::Router;
use futures::future::OptionFuture;
use tokio::net::TcpListener;
use tokio::signal::unix::{Signal, SignalKind, signal};
use tokio::sync::watch;
use tokio::task::JoinHandle;
use tokio::time::MissedTickBehavior;
use tokio_util::sync::CancellationToken;

use super::config_change::{ConfigChange, keys_that_need_restart};
use super::config_file::{ConfigFile, ConfigFileError};
use super::election::Candidate;
use super::repository::{DiffPrinter, GRACE_PERIOD, RepositoryLoops};
use super::state::{DaemonState, Role};
use super::{hooks, listener, status, stop_signal};
use crate::config::Config;
use crate::outside::cluster;

/// How often the supervisor polls the config file, and checks that its tasks are alive.
const POLL_INTERVAL: Duration = Duration::from_millis(500);
/// How long the daemon waits, when it stops, for its last notifications to be sent.
const FLUSH_TIMEOUT: Duration = Duration::from_secs(3);

/// Why the daemon could not start, or could not go on.
#[derive(Debug, thiserror::Error)]
pub enum ServeError {
    #[error("cannot listen on {address}: {source}; free that port, or change `{key}`")]
    Listen {
        /// The config's key that gives the address.
        key: &'static str,
        address: SocketAddr,
        source: std::io::Error,
    },
    #[error("cannot watch for signals: {0}")]
    WatchSignals(#[source] std::io::Error),
    #[error("`leaderElection` needs a cluster: {0}")]
    ConnectToCluster(#[from] cluster::Error),
    #[error("a loop ended unexpectedly; please report this with the log above")]
    LoopEnded,
}

/// Keeps the running loops in line with the config and with this replica's role. [`serve`] creates
/// the only one.
struct Supervisor {
    daemon: Arc<DaemonState>,
    loops: RepositoryLoops,
    config_file: ConfigFile,
    /// The config that the ports and the election were set up from.
    startup_config: Arc<Config>,
    /// True while this replica is to make passes. Without an election, it is always true.
    is_leading: watch::Receiver<bool>,
    /// `None` if there is no election.
    election_task: Option<JoinHandle<()>>,
    /// Tells the election's task to release the Lease and end.
    stop_election: CancellationToken,
}

/// Why the config file was read again.
#[derive(Clone, Copy, PartialEq, Eq)]
enum ReloadCause {
    Sighup,
    FileChanged,
}

/// Runs the daemon until SIGTERM or SIGINT. `config` was read from `path`.
pub async fn serve(
    config: Arc<Config>,
    path: PathBuf,
    dry_run: bool,
    print_diff: DiffPrinter,
) -> Result<(), ServeError> {
    // A daemon that does only a part of the work must not keep the Lease from those that do it all.
    let election = if dry_run || !config.served_names().is_empty() {
        None
    } else {
        config.leader_election.as_ref()
    };
    let role = match election {
        Some(_) => Role::Standby { leader: None },
        None => Role::Single,
    };
    // The sender must outlive the supervisor even without an election, since a closed channel would
    // wake the supervisor without end.
    let (leading_sender, is_leading) = watch::channel(role.makes_passes());
    let daemon = Arc::new(DaemonState::new(Arc::clone(&config), role, dry_run));
    let mut candidate = None;
    if let Some(settings) = election {
        let client = cluster::client().await?;
        let daemon = Arc::clone(&daemon);
        candidate = Some(Candidate::new(
            client,
            settings,
            daemon,
            leading_sender.clone(),
        ));
    }

    let stop = stop_signal().map_err(ServeError::WatchSignals)?;
    let mut sighup = signal(SignalKind::hangup()).map_err(ServeError::WatchSignals)?;
    open_ports(&config, &daemon).await?;

    let stop_election = CancellationToken::new();
    let election_task =
        candidate.map(|candidate| tokio::spawn(candidate.run(stop_election.clone())));
    let mut supervisor = Supervisor {
        loops: RepositoryLoops::new(Arc::clone(&daemon), print_diff),
        daemon,
        config_file: ConfigFile::new(path, config.served_names()),
        startup_config: config,
        is_leading,
        election_task,
        stop_election,
    };
    let result = supervisor.run(stop, &mut sighup).await;
    supervisor.shut_down().await;
    result
}

/// Opens the status port and the webhook port, each only if the config asks for it.
async fn open_ports(config: &Config, daemon: &Arc<DaemonState>) -> Result<(), ServeError> {
    if let Some(address) = config.listen {
        let routes = status::routes(Arc::clone(daemon));
        open_port("listen", address, routes).await?;
    }
    if let Some(webhooks) = &config.webhooks {
        let routes = hooks::routes(Arc::clone(daemon));
        open_port("webhooks.listen", webhooks.listen, routes).await?;
    }
    Ok(())
}

async fn open_port(
    key: &'static str,
    address: SocketAddr,
    routes: Router,
) -> Result<(), ServeError> {
    let socket = TcpListener::bind(address)
        .await
        .map_err(|source| ServeError::Listen {
            key,
            address,
            source,
        })?;
    let bound = socket.local_addr().unwrap_or(address);
    tracing::info!(address = %bound, "listening on the address in `{key}`");
    tokio::spawn(listener::serve(socket, routes));
    Ok(())
}

impl Supervisor {
    /// Starts the loops, and reacts to events until `stop` ends or a task crashes.
    async fn run(
        &mut self,
        stop: impl Future<Output = ()>,
        sighup: &mut Signal,
    ) -> Result<(), ServeError> {
        let mut stop = std::pin::pin!(stop);
        self.start_missing_tasks();
        let mut polls = tokio::time::interval(POLL_INTERVAL);
        polls.set_missed_tick_behavior(MissedTickBehavior::Delay);
        loop {
            tokio::select! {
                biased;
                () = &mut stop => return Ok(()),
                _ = self.is_leading.changed() => self.apply_new_role().await,
                _ = sighup.recv() => {
                    let loaded = self.config_file.load();
                    self.reload(loaded, ReloadCause::Sighup).await;
                }
                _ = polls.tick() => {
                    if self.has_crashed_task() {
                        return Err(ServeError::LoopEnded);
                    }
                    if let Some(loaded) = self.config_file.poll() {
                        self.reload(loaded, ReloadCause::FileChanged).await;
                    }
                }
            }
        }
    }

    /// Stops the passes first, so that the Lease is released only when nothing more is pushed.
    async fn shut_down(mut self) {
        tracing::info!("stopping");
        self.loops.stop_all(GRACE_PERIOD).await;
        self.stop_election.cancel();
        let election_ended = OptionFuture::from(self.election_task);
        let notifications_sent = self.daemon.notifier.flush(FLUSH_TIMEOUT);
        let _ = tokio::join!(election_ended, notifications_sent);
    }

    /// Starts the receivers' queues and the loops that the config calls for and that do not run.
    fn start_missing_tasks(&mut self) {
        if !self.daemon.dry_run {
            self.daemon.notifier.set_receivers(&self.daemon.config());
        }
        if *self.is_leading.borrow() {
            self.loops.start_missing();
        }
    }

    /// Stops every loop at once, and starts new ones if this replica leads. The old loops are not
    /// kept even then, because another replica may have led meanwhile.
    async fn apply_new_role(&mut self) {
        self.loops.stop_all(Duration::ZERO).await;
        self.start_missing_tasks();
    }

    fn has_crashed_task(&self) -> bool {
        let election = self.election_task.as_ref();
        self.loops.has_crashed() || election.is_some_and(JoinHandle::is_finished)
    }

    /// Puts a config that was just loaded into force, unless it is invalid or says nothing new.
    async fn reload(&mut self, loaded: Result<Config, ConfigFileError>, cause: ReloadCause) {
        let new = match loaded {
            Ok(new) => new,
            Err(error) => {
                self.record_rejected_config(&error);
                return;
            }
        };
        let previous_error = self.daemon.lock().config_error.take();
        let old = self.daemon.config();
        if old.written() != new.written() {
            self.replace_config(&old, new).await;
        } else if cause == ReloadCause::Sighup || previous_error.is_some() {
            tracing::info!("the config file matches the config that is already in force");
        }
    }

    fn record_rejected_config(&self, error: &ConfigFileError) {
        let message = error.to_string();
        self.daemon.lock().config_error = Some(message.clone());
        for line in message.lines() {
            tracing::error!("keeping the config that is in force: {line}");
        }
    }

    async fn replace_config(&mut self, old: &Config, new: Config) {
        let needs_restart = keys_that_need_restart(&self.startup_config, &new);
        let change = ConfigChange::between(old, &new);
        self.loops.stop_outdated(&change).await;
        if !needs_restart.is_empty() {
            let keys = needs_restart.join("`, `");
            tracing::warn!("restart tagpin to apply the change of `{keys}`");
        }
        {
            let mut state = self.daemon.lock();
            state.config = Arc::new(new);
            state.needs_restart = needs_restart;
        }
        self.start_missing_tasks();
        tracing::info!("reloaded the config");
    }
}
