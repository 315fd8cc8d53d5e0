//! Reads and writes the election's Lease at the Kubernetes apiserver.

use k8s_openapi::api::coordination::v1::Lease;
use kube::api::{Api, PostParams};

use crate::config::service::LeaderElection;
use crate::outside::cluster::{self, Access};

const HTTP_CONFLICT: u16 = 409;

/// The requests that a `Candidate` makes about its one Lease.
pub struct LeaseClient {
    api: Api<Lease>,
    namespace: String,
    pub name: String,
    /// True once an update has succeeded, which proves that this replica has the permission.
    has_updated: bool,
}

impl LeaseClient {
    pub fn new(client: kube::Client, settings: &LeaderElection) -> Self {
        let namespace = match &settings.namespace {
            Some(namespace) => namespace.clone(),
            None => client.default_namespace().into(),
        };
        Self {
            api: Api::namespaced(client, &namespace),
            namespace,
            name: settings.lease.clone(),
            has_updated: false,
        }
    }

    /// `None` if the Lease does not exist yet.
    pub async fn get(&self) -> Result<Option<Lease>, cluster::Error> {
        cluster::call(self.access("get"), self.api.get_opt(&self.name)).await
    }

    /// Updates a Lease that was read from the apiserver, or creates one that was not.
    pub async fn create_or_update(&mut self, mut lease: Lease) -> Result<(), cluster::Error> {
        let exists = lease.metadata.name.is_some();
        if exists {
            return self.update(&lease).await;
        }
        lease.metadata.name = Some(self.name.clone());
        let params = PostParams::default();
        cluster::call(self.access("create"), self.api.create(&params, &lease)).await?;
        Ok(())
    }

    /// The Lease carries the `resourceVersion` that was read, so of two replicas that write at
    /// once, one gets a conflict.
    pub async fn update(&mut self, lease: &Lease) -> Result<(), cluster::Error> {
        self.replace(lease, &PostParams::default()).await
    }

    /// Checks that this replica may update the Lease, by a dry run unless it has updated it before.
    pub async fn check_may_update(&mut self, lease: &Lease) -> Result<(), cluster::Error> {
        if self.has_updated {
            return Ok(());
        }
        let dry_run = PostParams {
            dry_run: true,
            ..PostParams::default()
        };
        self.replace(lease, &dry_run).await
    }

    async fn replace(&mut self, lease: &Lease, params: &PostParams) -> Result<(), cluster::Error> {
        let request = self.api.replace(&self.name, params, lease);
        cluster::call(self.access("update"), request).await?;
        self.has_updated = true;
        Ok(())
    }

    /// The permission that a request needs, which its error will name.
    fn access(&self, verb: &'static str) -> Access<'_> {
        Access {
            verb,
            resource: "leases.coordination.k8s.io",
            namespace: Some(&self.namespace),
        }
    }
}

/// True if a write failed because another replica wrote the Lease after it was read.
pub fn is_conflict(error: &cluster::Error) -> bool {
    error.status() == Some(HTTP_CONFLICT)
}
