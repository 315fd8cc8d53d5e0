//! Checks that a repository's forge accepts the login, and can do what the policies ask of it.

use super::credential::token_source;
use super::finding::{Finding, Topic};
use super::repository::ExaminedRepository;
use crate::config::Config;
use crate::outside::forge;
use crate::outside::git::Remote;
use crate::survey::Settings;

pub async fn examine(
    config: &Config,
    remote: &Remote,
    examined: &ExaminedRepository<'_>,
) -> Vec<Finding> {
    let repository = examined.repository;
    let Some(forge) = forge::connect(config, repository, remote.app()) else {
        return fail_if_forge_is_needed(examined).into_iter().collect();
    };

    let name = &repository.name;
    let credential = token_source(repository);
    let probe = match forge.probe().await {
        Ok(probe) => probe,
        Err(error) => {
            return vec![Finding::failed(Topic::Forge, name, error).with_credential(credential)];
        }
    };

    let message = format!(
        "{} knows tagpin as {}, and shows its pull requests",
        forge.kind(),
        probe.user
    );
    let mut findings = vec![Finding::ok(Topic::Forge, name, message).with_credential(credential)];
    if let Some(reason) = probe.no_auto_merge
        && examined.site_settings().any(wants_auto_merge)
    {
        findings.push(Finding::warning(Topic::Forge, name, reason));
    }
    findings
}

fn wants_auto_merge(settings: &Settings) -> bool {
    let pull_request = settings.get(|policy| &policy.pull_request);
    settings.proposes() && pull_request.is_some_and(|options| options.auto_merge == Some(true))
}

/// For a repository with no forge: a failure if a policy wants pull requests for a site there, or
/// for the default images of a release.
fn fail_if_forge_is_needed(examined: &ExaminedRepository<'_>) -> Option<Finding> {
    let survey = &examined.contents.as_ref()?.survey;
    let of_releases: Vec<Settings> = survey
        .releases()
        .filter(|release| survey.may_pin_defaults(release))
        .map(|release| survey.settings_of_deployment(release))
        .collect();
    let settings = examined
        .site_settings()
        .chain(&of_releases)
        .find(|settings| settings.may_propose() && !settings.ignores())?;
    let (key, policy_name) = if settings.proposes() {
        let (_, policy_name) = settings.sourced(|policy| &policy.publish)?;
        ("publish: pullRequest", policy_name)
    } else {
        let (_, policy_name) = settings.sourced(|policy| &policy.review)?;
        ("review", policy_name)
    };
    let message = format!(
        "policy {policy_name:?} has `{key}`, but this repository has no `forge`, \
         so those updates go nowhere; add `forge` with its `kind`"
    );
    let name = &examined.repository.name;
    Some(Finding::failed(Topic::Forge, name, message))
}
