//! Checks one repository: that it can be fetched and pushed to, and that it has sites to update.

use std::sync::Arc;

use super::credential::git_login_source;
use super::finding::{Finding, Topic};
use super::programs::{self, Need};
use super::{forge, signing};
use crate::config::repository::Repository;
use crate::config::{Config, OwnConfig};
use crate::history::ObjectId;
use crate::outside::git::{self, Remote, Store, Tip};
use crate::pass::tree::{CommitScanner, CommitTree};
use crate::scan;
use crate::survey::{Rules, Settings, Survey, WatchedSite};

/// What `doctor` has learnt of one repository. The checks of registries and policies work from its
/// sites.
pub struct ExaminedRepository<'a> {
    pub repository: &'a Repository,
    /// `None` if the repository could not be fetched, or its `.tagpin.yaml` is invalid.
    pub contents: Option<Contents>,
    pub findings: Vec<Finding>,
}

/// What the tip of the repository's branch holds.
pub struct Contents {
    pub survey: Survey,
    /// The programs that rendering its charts takes.
    pub needs: Vec<Need>,
    /// The sites that have a `health` key.
    pub watched_sites: Vec<WatchedSite>,
}

impl ExaminedRepository<'_> {
    /// The settings of each site.
    pub fn site_settings(&self) -> impl Iterator<Item = &Settings> {
        self.contents
            .iter()
            .flat_map(|contents| &contents.survey.sites)
            .map(|(_, settings)| settings.as_ref())
    }
}

/// Checks the repository's remote, then its forge, then its signing key.
pub async fn examine<'a>(
    config: &Arc<Config>,
    repository: &'a Repository,
) -> ExaminedRepository<'a> {
    let remote = Remote::of(repository, config);
    let mut examined = examine_remote(config, repository, &remote).await;

    let forge_findings = forge::examine(config, &remote, &examined).await;
    examined.findings.extend(forge_findings);

    examined.findings.extend(signing::examine(repository));
    examined
}

async fn examine_remote<'a>(
    config: &Arc<Config>,
    repository: &'a Repository,
    remote: &Remote,
) -> ExaminedRepository<'a> {
    let name = &repository.name;
    let credential = git_login_source(repository);
    let mut examined = ExaminedRepository {
        repository,
        contents: None,
        findings: Vec::new(),
    };

    let mut fetched = fetch_and_survey(config, repository, remote).await;
    if fetched.as_ref().is_err_and(git::Error::is_damaged_cache) {
        // A damaged cache is discarded, so a second try starts afresh.
        fetched = fetch_and_survey(config, repository, remote).await;
    }
    let (tip, contents) = match fetched {
        Ok(fetched) => fetched,
        Err(error) => {
            let finding = Finding::failed(Topic::Repository, name, error);
            examined.findings.push(finding.with_credential(credential));
            return examined;
        }
    };

    let finding = check_updates_can_be_pushed(name, remote, &tip, &contents.survey).await;
    examined.findings.push(finding.with_credential(credential));

    if own_config_mistake(&contents.survey).is_none() {
        let warnings = survey_warnings(name, &contents.survey);
        examined.findings.extend(warnings);
        examined.contents = Some(contents);
    }
    examined
}

async fn fetch_and_survey(
    config: &Arc<Config>,
    repository: &Repository,
    remote: &Remote,
) -> Result<(Tip, Contents), git::Error> {
    let tip = remote.fetch().await?;

    // The store is read on another thread, so the closure must own what it uses.
    let config = Arc::clone(config);
    let repository = repository.clone();
    let commit = tip.commit;
    let contents = remote
        .with_store(move |store| read_contents(store, commit, &config, &repository))
        .await?;
    Ok((tip, contents))
}

fn read_contents(
    store: &Store,
    commit: ObjectId,
    config: &Config,
    repository: &Repository,
) -> Result<Contents, git::Error> {
    let scanned = CommitScanner::default().scan(store, commit)?;
    let rules = Rules {
        repository: Some(repository),
        policies: &config.policies,
        image_fields: &config.image_fields,
    };
    let survey = scanned.survey(store, rules)?;
    let tree = CommitTree::new(store, commit, Some(repository.url.to_string()));
    let needs = programs::needs(&survey, &tree);
    let watched_sites = survey.watched_sites(&tree);
    tree.finish()?;
    Ok(Contents {
        survey,
        needs,
        watched_sites,
    })
}

/// Fails if the login may not push, or if a mistake in `.tagpin.yaml` stops every update.
async fn check_updates_can_be_pushed(
    name: &str,
    remote: &Remote,
    tip: &Tip,
    survey: &Survey,
) -> Finding {
    if let Err(error) = remote.check_push().await {
        let message = format!("{} can be read, but not pushed to: {error}", tip.branch);
        return Finding::failed(Topic::Repository, name, message);
    }
    if let Err(error) = remote.check_push_options(tip).await {
        return Finding::failed(Topic::Repository, name, error);
    }
    if let Some(mistake) = own_config_mistake(survey) {
        return Finding::failed(Topic::Repository, name, mistake);
    }
    let message = format!(
        "{} is at {}, and pushes are allowed; {} of {} sites selected",
        tip.branch,
        tip.commit.short(),
        count_selected_sites(survey),
        survey.sites.len()
    );
    Finding::ok(Topic::Repository, name, message)
}

fn count_selected_sites(survey: &Survey) -> usize {
    survey
        .sites
        .iter()
        .filter(|(_, settings)| settings.selected)
        .count()
}

/// The first mistake in `.tagpin.yaml`, as `path:line: message`.
fn own_config_mistake(survey: &Survey) -> Option<String> {
    let problem = survey
        .problems
        .iter()
        .find(|problem| OwnConfig::is_at(&problem.path))?;
    Some(problem.to_string())
}

/// Warns if `run` would have nothing to update, of files that cannot be scanned, and of settings
/// that have no effect. A mistake that stops a folder is a failure.
fn survey_warnings(name: &str, survey: &Survey) -> Vec<Finding> {
    let mut warnings = Vec::new();
    let mut warn =
        |message: &str| warnings.push(Finding::warning(Topic::Repository, name, message));

    if survey.sites.is_empty() {
        warn("it has no sites; check `branch`, `include` and `exclude`");
    } else if count_selected_sites(survey) == 0 {
        warn(
            "no policy or marker selects a site, so `run` writes nothing; `- name: all` selects \
             every one",
        );
    }
    if let Some(first) = survey.problems.first() {
        warn(&format!(
            "files with a problem: {}, starting with {}; `tagpin scan` in a checkout tells why",
            survey.problems.len(),
            first.path
        ));
    }
    for warning in &survey.warnings {
        match &warning.file {
            Some(file) => warn(&format!("{file}: {warning}")),
            None => warn(&warning.to_string()),
        }
    }
    for problem in &survey.problems {
        if scan::is_folder_settings(&problem.path) {
            warnings.push(Finding::failed(
                Topic::Repository,
                name,
                problem.to_string(),
            ));
        }
    }
    warnings
}
