//! One leader among replicas, by a Kubernetes Lease. Two may overlap for a moment; git's compare-and-swap is the fence.

mod ballot;

use std::hash::{BuildHasher, RandomState};
use std::sync::Arc;
use std::time::{Duration, Instant};

use k8s_openapi::api::coordination::v1::Lease;
use k8s_openapi::apimachinery::pkg::apis::meta::v1::MicroTime;
use k8s_openapi::jiff::Timestamp;
use kube::api::{Api, PostParams};
use tokio::sync::watch;
use tokio::time::{sleep, timeout, timeout_at};
use tokio_util::sync::CancellationToken;

use self::ballot::{Ballot, Tenure};
use super::board::{Board, Role};
use crate::config::service::LeaderElection;
use crate::outside::cluster::{self, Access};
use crate::text::one_line;

/// The Lease is read at least this often, which is how long a forwarded webhook may wait.
const LOOK_EVERY: Duration = Duration::from_secs(1);
/// A standby writes no more often than this, so that a flood cannot make every renewal conflict.
const FORWARD_EVERY: Duration = Duration::from_millis(200);
const CONFLICTS: usize = 3;
const CONFLICT: Option<u16> = Some(409);
const RELEASE_DEADLINE: Duration = Duration::from_secs(3);

pub struct Candidate {
    leases: Api<Lease>,
    namespace: String,
    name: String,
    ballot: Ballot,
    board: Arc<Board>,
    leading: watch::Sender<bool>,
    /// When our last claim that succeeded was sent, while we lead.
    renewed: Option<Instant>,
    has_updated: bool,
}

impl Candidate {
    pub fn new(
        client: kube::Client,
        settings: &LeaderElection,
        board: Arc<Board>,
        leading: watch::Sender<bool>,
    ) -> Self {
        let namespace = settings
            .namespace
            .clone()
            .unwrap_or_else(|| client.default_namespace().into());
        let process = format!("{:016x}", RandomState::new().hash_one(Instant::now()));
        let identity = settings
            .identity
            .clone()
            .or_else(host_name)
            .unwrap_or_else(|| format!("tagpin-{process}"));
        Self {
            leases: Api::namespaced(client, &namespace),
            namespace,
            name: settings.lease.clone(),
            ballot: Ballot::new(identity, process, settings.lease_duration()),
            board,
            leading,
            renewed: None,
            has_updated: false,
        }
    }

    /// Stands for election until `resign`, which must come only after the passes have ended.
    pub async fn run(mut self, resign: CancellationToken) {
        resign.run_until_cancelled(self.campaign()).await;
        if let Ok(Err(error)) = timeout(RELEASE_DEADLINE, self.leave()).await {
            tracing::warn!("the Lease is left to run out: {error}");
        }
    }

    async fn campaign(&mut self) {
        let period = LOOK_EVERY.min(self.ballot.duration / 5);
        // A leader gives up well before another may take over.
        let tenure = self.ballot.duration * 2 / 3;
        loop {
            // One call that hangs must leave time to try another.
            let deadline = self.renewed.map_or(Instant::now() + tenure, |last| {
                (last + tenure).min(Instant::now() + tenure / 2)
            });
            let error = match timeout_at(deadline.into(), self.round()).await {
                Ok(result) => result.err().map(|error| error.to_string()),
                Err(_) => Some(format!(
                    "the apiserver is too slow to answer about the Lease {}; check its health",
                    self.name
                )),
            };
            if self
                .renewed
                .is_some_and(|renewed| renewed.elapsed() + period >= tenure)
                && error.is_some()
            {
                self.assume(Role::Standby(None));
            }
            let is_failing = error.is_some();
            self.report(error);
            sleep(FORWARD_EVERY).await;
            tokio::select! {
                () = sleep(period.saturating_sub(FORWARD_EVERY)) => {}
                () = self.board.outbox_bell.notified(), if !is_failing => {}
            }
        }
    }

    async fn round(&mut self) -> Result<(), cluster::Error> {
        for _ in 0..CONFLICTS {
            match self.attempt().await {
                Err(error) if error.status() == CONFLICT => {}
                result => return result,
            }
        }
        self.attempt().await
    }

    async fn attempt(&mut self) -> Result<(), cluster::Error> {
        let mut lease = self.get().await?.unwrap_or_default();
        let (tenure, sent) = (self.ballot.judge(&lease, Instant::now()), Instant::now());
        if let Tenure::Theirs(leader) = tenure {
            self.assume(Role::Standby(Some(leader)));
            return self.stand_by(lease).await;
        }
        let mut hints = ballot::take_hints(&mut lease);
        let is_fresh = self
            .renewed
            .is_some_and(|renewed| renewed.elapsed() < self.ballot.duration / 8);
        if tenure == Tenure::Ours && is_fresh && hints.is_empty() {
            return Ok(());
        }
        self.ballot.claim(&mut lease, MicroTime(Timestamp::now()));
        if lease.metadata.name.is_some() {
            self.update(&lease, false).await?;
        } else {
            lease.metadata.name = Some(self.name.clone());
            cluster::call(
                self.access("create"),
                self.leases.create(&PostParams::default(), &lease),
            )
            .await?;
        }
        self.renewed = Some(sent);
        self.assume(Role::Leader(self.ballot.identity.clone()));
        hints.merge(std::mem::take(&mut self.board.state().outbox));
        self.board.deliver(hints);
        Ok(())
    }

    async fn stand_by(&mut self, mut lease: Lease) -> Result<(), cluster::Error> {
        let hints = std::mem::take(&mut self.board.state().outbox);
        if !hints.is_empty() {
            let mut unsent = Unsent {
                board: Arc::clone(&self.board),
                hints: Some(hints.clone()),
            };
            ballot::add_hints(&mut lease, hints);
            self.update(&lease, false).await?;
            unsent.hints = None;
        } else if !self.has_updated {
            // A standby that could not take over should say so now, and not when the leader has gone.
            self.update(&lease, true).await?;
        }
        self.board.state().has_been_ready = true;
        Ok(())
    }

    /// Releases the Lease or, on a standby, passes on the last hints.
    async fn leave(&mut self) -> Result<(), cluster::Error> {
        loop {
            let Some(mut lease) = self.get().await? else {
                return Ok(());
            };
            let result = if self.ballot.holds(&lease) {
                ballot::release(&mut lease);
                self.update(&lease, false).await
            } else {
                self.stand_by(lease).await
            };
            if !result
                .as_ref()
                .is_err_and(|error| error.status() == CONFLICT)
            {
                return result;
            }
        }
    }

    async fn get(&self) -> Result<Option<Lease>, cluster::Error> {
        cluster::call(self.access("get"), self.leases.get_opt(&self.name)).await
    }

    /// The Lease carries the `resourceVersion` that was read, so of two writers one gets a conflict.
    async fn update(&mut self, lease: &Lease, dry_run: bool) -> Result<(), cluster::Error> {
        let params = PostParams {
            dry_run,
            ..PostParams::default()
        };
        cluster::call(
            self.access("update"),
            self.leases.replace(&self.name, &params, lease),
        )
        .await?;
        self.has_updated = true;
        Ok(())
    }

    fn access(&self, verb: &'static str) -> Access<'_> {
        Access {
            verb,
            resource: "leases.coordination.k8s.io",
            namespace: Some(&self.namespace),
        }
    }

    fn assume(&mut self, role: Role) {
        let leads = role.makes_passes();
        self.renewed.take_if(|_| !leads);
        if std::mem::replace(&mut self.board.state().role, role.clone()) == role {
            return;
        }
        self.leading
            .send_if_modified(|leading| std::mem::replace(leading, leads) != leads);
        match role {
            Role::Standby(Some(leader)) => {
                tracing::info!(leader = %one_line(&leader), "standing by")
            }
            Role::Standby(None) => {
                tracing::warn!("no longer leading: the Lease could not be renewed in time")
            }
            _ => tracing::info!(identity = %self.ballot.identity, "leading"),
        }
    }

    /// Logs an error when it begins and when it ends.
    fn report(&self, error: Option<String>) {
        if std::mem::replace(&mut self.board.state().lease_error, error.clone()) != error {
            match error {
                Some(error) => tracing::error!("{error}"),
                None => tracing::info!("the Lease can be used again"),
            }
        }
    }
}

/// Puts hints back in the outbox if their write fails or is given up.
struct Unsent {
    board: Arc<Board>,
    hints: Option<super::hints::Hints>,
}

impl Drop for Unsent {
    fn drop(&mut self) {
        self.board
            .state()
            .outbox
            .merge(self.hints.take().unwrap_or_default());
    }
}

/// In a Pod, that is the Pod's name.
fn host_name() -> Option<String> {
    let names = [
        std::env::var("HOSTNAME").ok(),
        std::fs::read_to_string("/proc/sys/kernel/hostname").ok(),
    ];
    names
        .into_iter()
        .flatten()
        .map(|name| name.trim().to_owned())
        .find(|name| !name.is_empty())
}
