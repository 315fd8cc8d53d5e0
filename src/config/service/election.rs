use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::{Duration, Mistake};

/// Lets several replicas run: the one that holds a Kubernetes Lease makes the passes.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct LeaderElection {
    /// The Lease's name. It is created if it is absent.
    pub lease: String,
    /// The Lease's namespace. Default: the Pod's own, or that of the kubeconfig's context.
    pub namespace: Option<String>,
    /// What this replica is called in the Lease. Default: the host's name, which in a Pod is the Pod's.
    pub identity: Option<String>,
    /// How long a leader may be silent before another takes over. Default: `15s`.
    lease_duration: Option<Duration>,
}

impl LeaderElection {
    pub fn lease_duration(&self) -> std::time::Duration {
        self.lease_duration.unwrap_or(Duration::from_secs(15)).get()
    }

    pub(in crate::config) fn mistakes(&self) -> Vec<Mistake> {
        let duration = self.lease_duration();
        let rules = [
            (
                self.lease.len() > 253 || !self.lease.split('.').all(is_label),
                "lease",
                "a Lease's name is lower-case letters, digits, `-` and `.`; use one such as `tagpin`",
            ),
            (
                self.namespace
                    .as_deref()
                    .is_some_and(|name| name.len() > 63 || !is_label(name)),
                "namespace",
                "a namespace is lower-case letters, digits and `-`; leave it out to use the Pod's own",
            ),
            (
                self.identity
                    .as_deref()
                    .is_some_and(|name| name.trim().is_empty() || name.contains(char::is_control)),
                "identity",
                "an identity is a name of one line; leave it out to use the Pod's",
            ),
            (
                duration.subsec_nanos() != 0 || !(2..=3600).contains(&duration.as_secs()),
                "leaseDuration",
                "a Lease lasts whole seconds, from `2s` to `1h`; `15s` is usual",
            ),
        ];
        Mistake::of_rules(rules)
    }
}

fn is_label(text: &str) -> bool {
    let is_word = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    text.starts_with(is_word)
        && text.ends_with(is_word)
        && text.chars().all(|c| is_word(c) || c == '-')
}
