//! The state that the daemon's tasks share.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};
use std::time::Instant;

use indicatif::ProgressBar;
use tokio::sync::Notify;

use super::counters::Counters;
use super::hooks::WebhookLabels;
use super::lock;
use super::notify::Notifier;
use super::refresh::RefreshRequest;
use super::repository::RepositoryState;
use crate::config::Config;
use crate::decide::Mode;
use crate::outside::registry::Registries;
use crate::pass::{self, SharedAnswers};

/// Everything that more than one of the daemon's tasks needs. The supervisor creates it, and the
/// repositories' loops, the election and both ports each hold it in an `Arc`.
pub struct DaemonState {
    mutable: Mutex<MutableState>,
    pub dry_run: bool,
    pub notifier: Notifier,
    /// How many webhooks were received.
    pub webhook_counts: Counters<WebhookLabels>,
    /// Wakes the election when something is added to [`MutableState::to_forward`].
    pub has_more_to_forward: Notify,
}

/// The part of [`DaemonState`] that is behind its lock.
pub struct MutableState {
    /// The config in force.
    pub config: Arc<Config>,
    /// Why the file on disk was rejected. `None` if it is valid.
    pub config_error: Option<String>,
    /// The config's keys whose new values take effect only after a restart.
    pub needs_restart: Vec<&'static str>,
    pub role: Role,
    /// Why the last round of the election failed. `None` if it did not.
    pub lease_error: Option<String>,
    /// The repositories that this replica makes passes over, by name. A standby has none.
    pub repositories: BTreeMap<String, Arc<RepositoryState>>,
    /// `None` until the first loop starts, and after a reload has discarded them.
    pub registries: Option<SharedRegistries>,
    /// What a standby has received from webhooks and has yet to forward to the leader.
    pub to_forward: RefreshRequest,
    /// True once this replica has been ready. It stays true, so that neither a change of leader nor
    /// a reload takes the webhook port out of its Kubernetes Service.
    pub has_been_ready: bool,
}

/// The access to registries that all repositories' loops share.
pub struct SharedRegistries {
    /// The connections and logins. The metrics read their statistics.
    pub clients: Arc<Registries>,
    /// Lets one request to a registry answer every repository that needs it.
    pub answers: Arc<SharedAnswers>,
}

/// This replica's part in the leader election.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Role {
    /// There is no election.
    Single,
    Leader {
        identity: String,
    },
    Standby {
        /// The leader's identity. `None` if no leader is known.
        leader: Option<String>,
    },
}

/// What became of a [`RefreshRequest`].
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum DispatchOutcome {
    /// It is queued for at least one repository.
    Accepted,
    /// This replica is a standby, and will forward it to the leader.
    Forwarded,
    /// No repository depends on anything that it names.
    Ignored,
}

impl Role {
    pub fn makes_passes(&self) -> bool {
        !matches!(self, Self::Standby { .. })
    }
}

impl SharedRegistries {
    pub fn new(config: &Config) -> Self {
        let clients = pass::registries(config, Mode::Run);
        let answers = SharedAnswers::new(config, clients.clone(), ProgressBar::hidden());
        Self { clients, answers }
    }
}

impl DaemonState {
    pub fn new(config: Arc<Config>, role: Role, dry_run: bool) -> Self {
        let mutable = MutableState {
            config,
            config_error: None,
            needs_restart: Vec::new(),
            role,
            lease_error: None,
            repositories: BTreeMap::new(),
            registries: None,
            to_forward: RefreshRequest::default(),
            has_been_ready: false,
        };
        Self {
            mutable: Mutex::new(mutable),
            dry_run,
            notifier: Notifier::for_daemon(),
            webhook_counts: Counters::default(),
            has_more_to_forward: Notify::new(),
        }
    }

    pub fn lock(&self) -> MutexGuard<'_, MutableState> {
        lock(&self.mutable)
    }

    /// The config in force.
    pub fn config(&self) -> Arc<Config> {
        Arc::clone(&self.lock().config)
    }

    /// Queues a request for each repository that it may affect or, on a standby, for the leader.
    pub fn dispatch(&self, request: RefreshRequest) -> DispatchOutcome {
        if request.is_empty() {
            return DispatchOutcome::Ignored;
        }
        let mut state = self.lock();
        if !state.role.makes_passes() {
            state.to_forward.merge(request);
            self.has_more_to_forward.notify_one();
            return DispatchOutcome::Forwarded;
        }
        let now = Instant::now();
        let mut outcome = DispatchOutcome::Ignored;
        for repository in state.repositories.values() {
            let is_queued = repository.refreshes.offer(&request, now);
            if is_queued {
                outcome = DispatchOutcome::Accepted;
            }
        }
        outcome
    }

    /// Removes and returns what waits to be forwarded to the leader.
    pub fn take_to_forward(&self) -> RefreshRequest {
        std::mem::take(&mut self.lock().to_forward)
    }
}
