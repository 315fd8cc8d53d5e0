//! Policies that match nothing, which is usually a slip in a glob.

use std::collections::HashSet;
use std::sync::Arc;

use super::finding::Finding;
use super::repository::Visit;
use crate::config::policy::Policy;
use crate::config::{Config, OwnConfig};
use crate::survey::Settings;

const ADVICE: &str =
    "check its selectors: names are canonical, as in docker.io/library/nginx, and `*` stops at `/`";

pub fn examine(config: &Config, visits: &[Visit<'_>]) -> Vec<Finding> {
    let used: HashSet<_> = visits
        .iter()
        .flat_map(Visit::settings)
        .flat_map(Settings::policies)
        .map(Arc::as_ptr)
        .collect();
    let covers = |policy: &Policy, visit: &Visit<'_>| {
        policy
            .repositories
            .as_ref()
            .is_none_or(|names| names.matches(&visit.repository.name))
    };
    // Its sites may be in a repository that could not be read, or with none configured, in any checkout.
    let is_judged = |policy: &Policy| {
        !visits.is_empty()
            && visits
                .iter()
                .all(|visit| visit.contents.is_some() || !covers(policy, visit))
    };
    let unused = config
        .policies
        .iter()
        .filter(|policy| !used.contains(&Arc::as_ptr(policy)) && is_judged(policy));
    let warn = |policy: &Arc<Policy>| {
        Finding::warning(
            "policy",
            &policy.name,
            format!("it matches no site; {ADVICE}"),
        )
    };
    unused
        .map(warn)
        .chain(visits.iter().flat_map(unused_own))
        .collect()
}

fn unused_own(visit: &Visit<'_>) -> Vec<Finding> {
    let used: HashSet<_> = visit
        .settings()
        .flat_map(Settings::policies)
        .map(|policy| &policy.name)
        .collect();
    let own = visit
        .contents
        .iter()
        .flat_map(|contents| &contents.own)
        .flat_map(|own| own.policies.iter());
    let message = format!(
        "in {} of {}, it matches no site; {ADVICE}",
        OwnConfig::PATH,
        visit.repository.name
    );
    own.filter(|policy| !used.contains(&policy.name))
        .map(|it| Finding::warning("policy", &it.name, &message))
        .collect()
}
