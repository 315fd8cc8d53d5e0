//! What the Pods of a cluster run.

use std::collections::BTreeMap;

use k8s_openapi::api::core::v1::Pod;
use kube::api::{Api, ListParams, ObjectMeta};
use serde::Serialize;

use crate::outside::cluster::{self, Access};

const PAGE_SIZE: u32 = 500;

/// One container of one workload.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Serialize)]
pub struct Container {
    pub namespace: String,
    /// Such as `Deployment/web`.
    pub workload: String,
    #[serde(rename = "container")]
    pub name: String,
}

/// What a Pod asks for, and what its node says that it got.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Variation {
    pub image: String,
    pub image_id: String,
    pub never_pulled: bool,
}

/// The names of a container's Pods, by what they run.
pub type Replicas = BTreeMap<Variation, Vec<String>>;

#[derive(Debug, Default)]
pub struct Running {
    pub pods: usize,
    pub containers: BTreeMap<Container, Replicas>,
}

impl Running {
    /// Adds the Pods of one namespace, or of all, holding one page of them at a time.
    pub async fn list(
        &mut self,
        client: &kube::Client,
        namespace: Option<&str>,
    ) -> Result<(), cluster::Error> {
        let api: Api<Pod> = match namespace {
            Some(namespace) => Api::namespaced(client.clone(), namespace),
            None => Api::all(client.clone()),
        };
        let mut params = ListParams::default().limit(PAGE_SIZE);
        loop {
            let page = cluster::call(
                Access {
                    verb: "list",
                    resource: "pods",
                    namespace,
                },
                api.list(&params),
            )
            .await?;
            page.items.into_iter().for_each(|pod| self.add(pod));
            params.continue_token = page.metadata.continue_.filter(|token| !token.is_empty());
            if params.continue_token.is_none() {
                return Ok(());
            }
        }
    }

    /// Leaves out a Pod that has ended or is ending, a container that has no image yet, and debug containers.
    pub(super) fn add(
        &mut self,
        Pod {
            metadata,
            spec,
            status,
        }: Pod,
    ) {
        let (spec, status) = (spec.unwrap_or_default(), status.unwrap_or_default());
        if metadata.deletion_timestamp.is_some()
            || matches!(status.phase.as_deref(), Some("Succeeded" | "Failed"))
        {
            return;
        }
        self.pods += 1;
        let workload = workload(&metadata);
        let (namespace, pod) = (
            metadata.namespace.unwrap_or_default(),
            metadata.name.unwrap_or_default(),
        );
        let states = status
            .container_statuses
            .into_iter()
            .chain(status.init_container_statuses)
            .flatten();
        let mut image_ids: BTreeMap<_, _> =
            states.map(|state| (state.name, state.image_id)).collect();
        for container in spec
            .containers
            .into_iter()
            .chain(spec.init_containers.into_iter().flatten())
        {
            let Some(image_id) = image_ids
                .remove(&container.name)
                .filter(|id| !id.is_empty())
            else {
                continue;
            };
            let never_pulled = container.image_pull_policy.as_deref() == Some("Never");
            let variation = Variation {
                image: container.image.unwrap_or_default(),
                image_id,
                never_pulled,
            };
            let container = Container {
                namespace: namespace.clone(),
                workload: workload.clone(),
                name: container.name,
            };
            self.containers
                .entry(container)
                .or_default()
                .entry(variation)
                .or_default()
                .push(pod.clone());
        }
    }
}

/// The object that people manage. It is read from the Pod alone, so that listing Pods is the only right needed.
fn workload(pod: &ObjectMeta) -> String {
    let mut owners = pod.owner_references.iter().flatten();
    let Some(owner) = owners.find(|owner| owner.controller == Some(true) && owner.kind != "Node")
    else {
        return format!("Pod/{}", pod.name.as_deref().unwrap_or_default());
    };
    let is_label = |key: &str, value: &str| {
        pod.labels
            .as_ref()
            .and_then(|all| all.get(key))
            .is_some_and(|v| v == value)
    };
    // A CronJob names each Job after its scheduled time, in minutes since 1970.
    let is_minute = |text: &str| text.len() == 8 && text.bytes().all(|byte| byte.is_ascii_digit());
    match (owner.kind.as_str(), owner.name.rsplit_once('-')) {
        ("ReplicaSet", Some((name, hash))) if is_label("pod-template-hash", hash) => {
            format!("Deployment/{name}")
        }
        ("ReplicaSet", Some((name, hash))) if is_label("rollouts-pod-template-hash", hash) => {
            format!("Rollout/{name}")
        }
        ("Job", Some((name, minute))) if is_minute(minute) && minute >= "28000000" => {
            format!("CronJob/{name}")
        }
        (kind, _) => format!("{kind}/{}", owner.name),
    }
}
