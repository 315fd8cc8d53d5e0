//! The `leaderElection` section: how several replicas agree on the one that makes the passes.

use schemars::JsonSchema;
use serde::Deserialize;

use crate::config::mistake::is_one_line_name;
use crate::config::{Duration, Mistake};

const DEFAULT_LEASE_DURATION: Duration = Duration::from_secs(15);
const MIN_LEASE_SECONDS: u64 = 2;
const MAX_LEASE_SECONDS: u64 = 3600;

/// Kubernetes' limit on the name of a Lease.
const MAX_LEASE_NAME_LENGTH: usize = 253;
/// Kubernetes' limit on the name of a namespace.
const MAX_NAMESPACE_LENGTH: usize = 63;

/// Lets several replicas run: the one that holds a Kubernetes Lease makes the passes.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct LeaderElection {
    /// The Lease's name. It is created if it is absent.
    pub lease: String,
    /// The Lease's namespace. Default: the Pod's own, or that of the kubeconfig's context.
    pub namespace: Option<String>,
    /// This replica's name in the Lease. Default: the host's name, which in a Pod is the Pod's.
    pub identity: Option<String>,
    /// How long a leader may be silent before another takes over. Default: `15s`.
    lease_duration: Option<Duration>,
}

impl LeaderElection {
    /// `leaseDuration`, or its default.
    pub fn lease_duration(&self) -> std::time::Duration {
        self.lease_duration.unwrap_or(DEFAULT_LEASE_DURATION).get()
    }

    pub(in crate::config) fn mistakes(&self) -> Vec<Mistake> {
        let mut mistakes = Vec::new();
        if !is_lease_name(&self.lease) {
            mistakes.push(Mistake::at(
                "lease",
                "a Lease's name is lower-case letters, digits, `-` and `.`; \
                 use one such as `tagpin`",
            ));
        }
        if let Some(namespace) = &self.namespace
            && !is_namespace_name(namespace)
        {
            mistakes.push(Mistake::at(
                "namespace",
                "a namespace is lower-case letters, digits and `-`; \
                 leave it out to use the Pod's own",
            ));
        }
        if let Some(identity) = &self.identity
            && !is_one_line_name(identity)
        {
            mistakes.push(Mistake::at(
                "identity",
                "an identity is a name of one line; leave it out to use the Pod's",
            ));
        }
        if !is_valid_lease_duration(self.lease_duration()) {
            mistakes.push(Mistake::at(
                "leaseDuration",
                "a Lease lasts whole seconds, from `2s` to `1h`; `15s` is usual",
            ));
        }
        mistakes
    }
}

fn is_valid_lease_duration(duration: std::time::Duration) -> bool {
    let is_whole_seconds = duration.subsec_nanos() == 0;
    is_whole_seconds && (MIN_LEASE_SECONDS..=MAX_LEASE_SECONDS).contains(&duration.as_secs())
}

fn is_lease_name(name: &str) -> bool {
    name.len() <= MAX_LEASE_NAME_LENGTH && name.split('.').all(is_dns_label)
}

fn is_namespace_name(name: &str) -> bool {
    name.len() <= MAX_NAMESPACE_LENGTH && is_dns_label(name)
}

/// Whether `text` is lower-case letters and digits, with dashes only between them.
fn is_dns_label(text: &str) -> bool {
    let is_letter_or_digit = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    text.starts_with(is_letter_or_digit)
        && text.ends_with(is_letter_or_digit)
        && text.chars().all(|c| is_letter_or_digit(c) || c == '-')
}
