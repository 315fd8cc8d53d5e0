//! The task that takes part in the election. In each round it reads the Lease, and then either
//! leads or stands by.

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use tokio::sync::watch;
use tokio::time::{sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use super::forwarding::{self, RequeueGuard};
use super::lease_client::{LeaseClient, is_conflict};
use super::rules::{self, LeaseHolder, LeaseRules};
use crate::config::service::LeaderElection;
use crate::daemon::state::{DaemonState, Role};
use crate::outside::cluster;
use crate::text::one_line;

/// The Lease is read at least this often, so this is how long a forwarded webhook may wait.
const MAX_ROUND_INTERVAL: Duration = Duration::from_secs(1);
/// A standby writes no more often than this, so that a flood of webhooks cannot make each of the
/// leader's renewals conflict.
const MIN_ROUND_INTERVAL: Duration = Duration::from_millis(200);
/// How often a round starts again because another replica wrote the Lease first.
const MAX_CONFLICT_RETRIES: usize = 3;
const RELEASE_TIMEOUT: Duration = Duration::from_secs(3);

/// This replica in the leader election. The supervisor runs it in a task, and starts or stops the
/// repositories' loops when it says that the role has changed.
pub struct Candidate {
    client: LeaseClient,
    rules: LeaseRules,
    timing: Timing,
    daemon: Arc<DaemonState>,
    /// Tells the supervisor whether this replica leads.
    is_leading: watch::Sender<bool>,
    /// When the last claim that succeeded was sent. `None` unless this replica leads.
    last_renewal: Option<Instant>,
}

/// The times that follow from the Lease's duration.
struct Timing {
    round_interval: Duration,
    /// How old its last renewal is when the leader renews the Lease again.
    renew_after: Duration,
    /// How old its last renewal is when the leader steps down, which is well before another replica
    /// may take over.
    step_down_after: Duration,
}

/// Why a round of the election failed.
#[derive(Debug, thiserror::Error)]
enum RoundError {
    #[error(transparent)]
    Request(#[from] cluster::Error),
    #[error("the apiserver is too slow to answer about the Lease {lease}; check its health")]
    Timeout { lease: String },
}

impl Timing {
    fn new(lease_duration: Duration) -> Self {
        Self {
            round_interval: MAX_ROUND_INTERVAL.min(lease_duration / 5),
            renew_after: lease_duration / 8,
            step_down_after: lease_duration * 2 / 3,
        }
    }
}

impl Candidate {
    pub fn new(
        client: kube::Client,
        settings: &LeaderElection,
        daemon: Arc<DaemonState>,
        is_leading: watch::Sender<bool>,
    ) -> Self {
        let random = RandomState::new().hash_one(Instant::now());
        let process_id = format!("{random:016x}");
        let identity = settings
            .identity
            .clone()
            .or_else(host_name)
            .unwrap_or_else(|| format!("tagpin-{process_id}"));
        let lease_duration = settings.lease_duration();
        Self {
            client: LeaseClient::new(client, settings),
            rules: LeaseRules::new(identity, process_id, lease_duration),
            timing: Timing::new(lease_duration),
            daemon,
            is_leading,
            last_renewal: None,
        }
    }

    /// Takes part in the election until `stop`, and then releases the Lease. The caller must cancel
    /// `stop` only after the passes have ended.
    pub async fn run(mut self, stop: CancellationToken) {
        stop.run_until_cancelled(self.run_rounds()).await;
        if let Ok(Err(error)) = timeout(RELEASE_TIMEOUT, self.leave()).await {
            tracing::warn!("cannot release the Lease, so it is left to expire: {error}");
        }
    }

    async fn run_rounds(&mut self) {
        loop {
            let error = self.round_with_deadline().await.err();
            let has_failed = error.is_some();
            if has_failed && self.is_too_late_to_renew() {
                self.set_role(Role::Standby { leader: None });
            }
            self.set_lease_error(error);

            sleep(MIN_ROUND_INTERVAL).await;
            let rest = self
                .timing
                .round_interval
                .saturating_sub(MIN_ROUND_INTERVAL);
            // A webhook to forward starts the next round early, unless the apiserver is failing.
            tokio::select! {
                () = sleep(rest) => {}
                () = self.daemon.has_more_to_forward.notified(), if !has_failed => {}
            }
        }
    }

    /// True if this replica leads, and its next round would begin after it has to step down.
    fn is_too_late_to_renew(&self) -> bool {
        let Some(last_renewal) = self.last_renewal else {
            return false;
        };
        last_renewal.elapsed() + self.timing.round_interval >= self.timing.step_down_after
    }

    async fn round_with_deadline(&mut self) -> Result<(), RoundError> {
        let deadline = self.round_deadline(Instant::now());
        let Ok(result) = timeout_at(deadline.into(), self.round()).await else {
            let lease = self.client.name.clone();
            return Err(RoundError::Timeout { lease });
        };
        Ok(result?)
    }

    fn round_deadline(&self, now: Instant) -> Instant {
        let step_down_after = self.timing.step_down_after;
        let Some(last_renewal) = self.last_renewal else {
            return now + step_down_after;
        };
        let step_down_at = last_renewal + step_down_after;
        // One request that hangs must leave the leader time to try another.
        step_down_at.min(now + step_down_after / 2)
    }

    async fn round(&mut self) -> Result<(), cluster::Error> {
        for _ in 0..MAX_CONFLICT_RETRIES {
            match self.lead_or_stand_by().await {
                Err(error) if is_conflict(&error) => {}
                result => return result,
            }
        }
        self.lead_or_stand_by().await
    }

    async fn lead_or_stand_by(&mut self) -> Result<(), cluster::Error> {
        let lease = self.client.get().await?.unwrap_or_default();
        match self.rules.observe(&lease, Instant::now()) {
            LeaseHolder::Other(leader) => {
                let leader = Some(leader);
                self.set_role(Role::Standby { leader });
                self.stand_by(lease).await
            }
            LeaseHolder::ThisReplica | LeaseHolder::Nobody => self.lead(lease).await,
        }
    }

    /// Takes or renews the Lease, and hands the requests that standbys forwarded to the loops.
    async fn lead(&mut self, mut lease: Lease) -> Result<(), cluster::Error> {
        let claimed_at = Instant::now();
        // A forwarded request calls for a write too, to remove it from the Lease.
        let mut forwarded = forwarding::take_request(&mut lease);
        if self.rules.holds(&lease) && self.has_renewed_recently() && forwarded.is_empty() {
            return Ok(());
        }
        self.rules.claim(&mut lease, MicroTime(Timestamp::now()));
        self.client.create_or_update(lease).await?;
        self.last_renewal = Some(claimed_at);
        let identity = self.rules.identity.clone();
        self.set_role(Role::Leader { identity });

        // This replica may have received webhooks while it was still a standby.
        forwarded.merge(self.daemon.take_to_forward());
        self.daemon.dispatch(forwarded);
        Ok(())
    }

    fn has_renewed_recently(&self) -> bool {
        self.last_renewal
            .is_some_and(|time| time.elapsed() < self.timing.renew_after)
    }

    /// Forwards to the leader what webhooks have asked of this replica.
    async fn stand_by(&mut self, mut lease: Lease) -> Result<(), cluster::Error> {
        let request = self.daemon.take_to_forward();
        if request.is_empty() {
            // A standby that could not take over should say so now, not when the leader has gone.
            self.client.check_may_update(&lease).await?;
        } else {
            let requeue = RequeueGuard::new(Arc::clone(&self.daemon), request.clone());
            forwarding::add_request(&mut lease, request);
            self.client.update(&lease).await?;
            requeue.disarm();
        }
        self.daemon.lock().has_been_ready = true;
        Ok(())
    }

    /// Releases the Lease or, on a standby, forwards the last requests.
    async fn leave(&mut self) -> Result<(), cluster::Error> {
        loop {
            let Some(mut lease) = self.client.get().await? else {
                return Ok(());
            };
            let result = if self.rules.holds(&lease) {
                rules::release(&mut lease);
                self.client.update(&lease).await
            } else {
                self.stand_by(lease).await
            };
            match result {
                Err(error) if is_conflict(&error) => {}
                result => return result,
            }
        }
    }

    /// Records the role. If it is a new one, tells the supervisor and logs it.
    fn set_role(&mut self, role: Role) {
        let leads = role.makes_passes();
        if !leads {
            self.last_renewal = None;
        }
        let previous = std::mem::replace(&mut self.daemon.lock().role, role.clone());
        if previous == role {
            return;
        }
        // A standby's role also changes with its leader, which the supervisor need not know.
        if previous.makes_passes() != leads {
            self.is_leading.send_replace(leads);
        }
        match role {
            Role::Standby {
                leader: Some(leader),
            } => tracing::info!(leader = %one_line(&leader), "standing by"),
            Role::Standby { leader: None } => {
                tracing::warn!("no longer leading: the Lease could not be renewed in time");
            }
            Role::Leader { .. } | Role::Single => {
                tracing::info!(identity = %self.rules.identity, "leading");
            }
        }
    }

    /// Records how a round ended. An error is logged only when it begins and when it ends.
    fn set_lease_error(&self, error: Option<RoundError>) {
        let message = error.map(|error| error.to_string());
        let previous = std::mem::replace(&mut self.daemon.lock().lease_error, message.clone());
        if previous == message {
            return;
        }
        match message {
            Some(message) => tracing::error!("{message}"),
            None => tracing::info!("the Lease can be used again"),
        }
    }
}

/// The machine's name, which in a Pod is the Pod's name.
fn host_name() -> Option<String> {
    let from_environment = std::env::var("HOSTNAME").ok();
    let from_kernel = std::fs::read_to_string("/proc/sys/kernel/hostname").ok();
    [from_environment, from_kernel]
        .into_iter()
        .flatten()
        .map(|name| name.trim().to_owned())
        .find(|name| !name.is_empty())
}
