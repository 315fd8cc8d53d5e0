//! The entries of `clusters`, and the policy key `health`, which names one of them.

use std::collections::HashSet;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::mistake::is_one_line_name;
use super::{Duration, Mistake, nearest};

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(600);

/// A Kubernetes cluster whose workloads tagpin reads. It never writes to it.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Cluster {
    /// The cluster's name, as policies and reports use it, such as `staging`.
    pub name: String,
    /// The path of a kubeconfig, whose current context is used. Default: the Pod's own service account.
    pub kubeconfig: Option<PathBuf>,
}

// The value of a policy's `health`.
#[derive(Debug, Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct HealthRule {
    /// The name of the entry in `clusters` that runs these sites' workloads.
    pub cluster: String,
    /// The namespace in which the workloads run. Default: the one that the repository's files name.
    pub namespace: Option<String>,
    /// With `true`, tagpin reverts its own update if the new image makes the rollout fail. Default:
    /// `false`.
    pub rollback: Option<bool>,
    /// How long Pods may crash or stay unready before the rollout has failed. Default: `10m`.
    pub timeout: Option<Duration>,
}

impl Cluster {
    pub(super) fn mistakes_in(clusters: &[Self]) -> Vec<Mistake> {
        let mut seen_names = HashSet::new();
        Mistake::in_each("clusters", clusters, |cluster| {
            let message = if !is_one_line_name(&cluster.name) {
                "give the cluster a name of one line, such as `staging`"
            } else if !seen_names.insert(cluster.name.clone()) {
                "another cluster has this name; give each its own"
            } else {
                return Vec::new();
            };
            vec![Mistake::at("name", message)]
        })
    }
}

impl HealthRule {
    pub fn rolls_back(&self) -> bool {
        self.rollback == Some(true)
    }

    pub fn timeout(&self) -> Duration {
        self.timeout.unwrap_or(DEFAULT_TIMEOUT)
    }

    pub(super) fn mistakes(&self, clusters: &[Cluster]) -> Vec<Mistake> {
        let mut mistakes = Vec::new();
        let names: Vec<&str> = clusters.iter().map(|one| one.name.as_str()).collect();
        if !names.contains(&self.cluster.as_str()) {
            let advice = match nearest(&self.cluster, &names) {
                Some(meant) => format!("did you mean `{meant}`?"),
                None => "add it to `clusters`".into(),
            };
            let message = format!("no cluster is called {:?}; {advice}", self.cluster);
            mistakes.push(Mistake::at("health.cluster", message));
        }
        if let Some(namespace) = &self.namespace
            && !is_kubernetes_name(namespace)
        {
            mistakes.push(Mistake::at(
                "health.namespace",
                "write one namespace, in lower-case letters, digits and dashes",
            ));
        }
        mistakes
    }
}

/// Whether the text could name a namespace or a workload. Only such text goes into a request.
pub fn is_kubernetes_name(text: &str) -> bool {
    let is_allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'-' | b'.');
    text.starts_with(|first: char| first.is_ascii_alphanumeric()) && text.bytes().all(is_allowed)
}

#[cfg(test)]
mod tests {
    use crate::config::{Config, OwnConfig};

    fn parse(text: &str) -> Result<Config, crate::config::Invalid> {
        let text = format!("version: 1\n{text}");
        Config::parse("c.yaml", text.as_bytes(), "/etc".as_ref())
    }

    #[test]
    fn health_names_a_cluster_that_is_configured_once() {
        let text = "clusters: [{name: staging}, {name: staging}]\n\
                    policies: [{name: a, health: {cluster: stagin, namespace: ../x}}]";
        let message = parse(text).unwrap_err().to_string();
        for words in ["another cluster", "mean `staging`", "one namespace"] {
            assert!(message.contains(words), "{message}");
        }
    }

    #[test]
    fn a_kubeconfig_is_found_beside_the_config() {
        let config = parse("clusters: [{name: a, kubeconfig: kube/a}]").unwrap();
        assert_eq!(config.clusters[0].kubeconfig, Some("/etc/kube/a".into()));
    }

    #[test]
    fn a_repository_cannot_have_a_cluster_read() {
        let text = "version: 1\npolicies: [{name: a, health: {cluster: staging}}]";
        let error = OwnConfig::parse(OwnConfig::PATH, text.as_bytes()).unwrap_err();
        assert!(error.to_string().contains("only the operator's config"));
    }
}
