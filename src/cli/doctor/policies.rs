//! Finds policies that match no site or no repository, which is usually a mistake in a glob.

use std::collections::HashSet;
use std::sync::Arc;

use super::finding::{Finding, Topic};
use super::repository::ExaminedRepository;
use crate::config::Config;
use crate::config::policy::{Policy, Publish};
use crate::survey::Settings;

const ADVICE: &str =
    "check its selectors: names are canonical, as in docker.io/library/nginx, and `*` stops at `/`";

pub fn examine(config: &Config, repositories: &[ExaminedRepository<'_>]) -> Vec<Finding> {
    let mut warnings = unused_operator_policies(config, repositories);
    for examined in repositories {
        warnings.extend(unused_own_policies(examined));
    }
    warnings
}

/// What the config alone shows: a policy for no repository, or one that needs a missing `forge`.
pub fn examine_offline(config: &Config) -> Vec<Finding> {
    let mut findings = Vec::new();
    if config.repositories.is_empty() {
        return findings;
    }
    for policy in config.policies.iter() {
        let mut repositories = Vec::from_iter(&config.repositories);
        repositories.retain(|repository| applies_to(policy, &repository.name));
        let has_forge = repositories.iter().any(|one| one.forge.is_some());
        if repositories.is_empty() {
            let message = "its `repositories` match no entry of the config; correct the names";
            findings.push(Finding::warning(Topic::Policy, &policy.name, message));
        } else if policy.publish == Some(Publish::PullRequest) && !has_forge {
            let message = "it opens pull requests, but none of its repositories has a `forge`; \
                           add one, such as `forge: {kind: github}`";
            findings.push(Finding::failed(Topic::Policy, &policy.name, message));
        }
    }
    findings
}

/// A warning for each unused policy of the operator's config.
fn unused_operator_policies(
    config: &Config,
    repositories: &[ExaminedRepository<'_>],
) -> Vec<Finding> {
    // Policies may share a name, so their addresses tell them apart.
    let used: HashSet<*const Policy> = repositories
        .iter()
        .flat_map(ExaminedRepository::site_settings)
        .flat_map(Settings::policies)
        .map(Arc::as_ptr)
        .collect();

    let mut warnings = Vec::new();
    for policy in config.policies.iter() {
        let is_used = used.contains(&Arc::as_ptr(policy));
        if !is_used && !may_match_unseen_sites(policy, repositories) {
            let message = format!("it matches no site; {ADVICE}");
            warnings.push(Finding::warning(Topic::Policy, &policy.name, message));
        }
    }
    warnings
}

/// True if the policy applies to a repository that could not be read. A config with no repository
/// is meant for checkouts on disk, so then its sites may be anywhere.
fn may_match_unseen_sites(policy: &Policy, repositories: &[ExaminedRepository<'_>]) -> bool {
    if repositories.is_empty() {
        return true;
    }
    repositories
        .iter()
        .filter(|examined| examined.contents.is_none())
        .any(|unread| applies_to(policy, &unread.repository.name))
}

fn applies_to(policy: &Policy, repository_name: &str) -> bool {
    match &policy.repositories {
        Some(names) => names.matches(repository_name),
        None => true,
    }
}

/// A warning for each unused policy in a `.tagpin.yaml` of the repository.
fn unused_own_policies(examined: &ExaminedRepository<'_>) -> Vec<Finding> {
    let Some(contents) = &examined.contents else {
        return Vec::new();
    };
    // A chart's version has its own copies of the policies, so their addresses cannot be compared.
    let used_labels: HashSet<&str> = examined
        .site_settings()
        .flat_map(Settings::policies)
        .map(|policy| policy.label())
        .collect();
    let mut warnings = Vec::new();
    for own_config in contents.survey.own_configs() {
        let message = format!(
            "in {} of {}, it matches no site; {ADVICE}",
            own_config.path(),
            examined.repository.name
        );
        for policy in own_config.policies.iter() {
            if !used_labels.contains(policy.label()) {
                warnings.push(Finding::warning(Topic::Policy, &policy.name, &message));
            }
        }
    }
    warnings
}
