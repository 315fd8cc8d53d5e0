//! One repository: its remote, its forge and its signing key.

use std::sync::Arc;

use super::finding::Finding;
use crate::config::remote::{Address, Author};
use crate::config::repository::Repository;
use crate::config::{Config, OwnConfig, Secret};
use crate::outside::forge::{self, Forge};
use crate::outside::git::{self, Remote, SigningKey, Tip};
use crate::pass::tree::CommitScanner;
use crate::survey::{Rules, Settings, Survey};

pub struct Visit<'a> {
    pub repository: &'a Repository,
    /// None if its sites could not be read.
    pub contents: Option<Contents>,
    pub findings: Vec<Finding>,
}

pub struct Contents {
    pub survey: Survey,
    pub own: Option<OwnConfig>,
}

impl Visit<'_> {
    /// The settings of each site.
    pub fn settings(&self) -> impl Iterator<Item = &Settings> {
        self.contents
            .iter()
            .flat_map(|contents| &contents.survey.sites)
            .map(|(_, settings)| &**settings)
    }
}

pub async fn visit<'a>(config: &Arc<Config>, repository: &'a Repository) -> Visit<'a> {
    let (name, remote) = (&repository.name, Remote::of(repository, config));
    let (verdict, contents) = match read(config, repository, &remote).await {
        Ok((tip, contents)) => (judge(&remote, &tip, &contents.survey).await, Some(contents)),
        Err(error) => (Err(error.to_string()), None),
    };
    let findings = vec![Finding::of("repository", name, verdict).using(git_credential(repository))];
    let contents = contents.filter(|contents| own_mistake(&contents.survey).is_none());
    let mut visit = Visit {
        repository,
        contents,
        findings,
    };
    visit.findings.extend(
        visit
            .contents
            .iter()
            .flat_map(|contents| survey_warnings(name, &contents.survey)),
    );
    match forge::connect(config, repository, remote.app()) {
        Some(forge) => visit.findings.extend(try_forge(&*forge, &visit).await),
        None => visit.findings.extend(missing_forge(&visit)),
    }
    visit.findings.extend(
        repository
            .commit
            .signing_key
            .iter()
            .map(|key| try_signing(repository, key)),
    );
    visit
}

async fn read(
    config: &Arc<Config>,
    repository: &Repository,
    remote: &Remote,
) -> Result<(Tip, Contents), git::Error> {
    let attempt = async || {
        let tip = remote.fetch().await?;
        let (config, repository, commit) = (Arc::clone(config), repository.clone(), tip.commit);
        let contents = remote.with_store(move |store| {
            let scanned = CommitScanner::default().scan(store, commit)?;
            let rules = Rules {
                repository: Some(&repository),
                policies: &config.policies,
            };
            let (files, own) = (
                scanned.files.iter().map(Arc::as_ref),
                scanned.own_config.as_deref(),
            );
            let survey = Survey::new(files, own, rules, |_| true);
            Ok(Contents {
                survey,
                own: own.and_then(|bytes| OwnConfig::parse(bytes).ok()),
            })
        });
        Ok::<_, git::Error>((tip, contents.await?))
    };
    match attempt().await {
        Err(error) if error.is_damaged_cache() => attempt().await,
        result => result,
    }
}

async fn judge(remote: &Remote, tip: &Tip, survey: &Survey) -> Result<String, String> {
    remote
        .check_push()
        .await
        .map_err(|error| format!("{} can be read, but not pushed to: {error}", tip.branch))?;
    if let Some(mistake) = own_mistake(survey) {
        return Err(mistake);
    }
    let (selected, all) = (selected(survey), survey.sites.len());
    Ok(format!(
        "{} is at {}, and pushes are allowed; {selected} of {all} sites selected",
        tip.branch,
        tip.commit.short()
    ))
}

fn selected(survey: &Survey) -> usize {
    survey
        .sites
        .iter()
        .filter(|(_, settings)| settings.selected)
        .count()
}

fn own_mistake(survey: &Survey) -> Option<String> {
    let problem = survey
        .problems
        .iter()
        .find(|problem| &*problem.path == OwnConfig::PATH)?;
    let line = problem
        .line
        .map(|line| format!(":{line}"))
        .unwrap_or_default();
    Some(format!("{}{line}: {}", problem.path, problem.message))
}

fn survey_warnings(name: &str, survey: &Survey) -> impl Iterator<Item = Finding> {
    let idle = match (survey.sites.len(), selected(survey)) {
        (0, _) => Some("it has no sites; check `branch`, `include` and `exclude`"),
        (_, 0) => Some(
            "no policy or marker selects a site, so `run` writes nothing; `- name: all` selects every one",
        ),
        _ => None,
    };
    let unread = survey.problems.first().map(|first| {
        let count = survey.problems.len();
        format!("files with a problem: {count}, starting with {}; `tagpin scan` in a checkout tells why", first.path)
    });
    let warnings: Vec<_> = idle.map(Into::into).into_iter().chain(unread).collect();
    warnings
        .into_iter()
        .map(move |message| Finding::warning("repository", name, message))
}

async fn try_forge(forge: &dyn Forge, visit: &Visit<'_>) -> Vec<Finding> {
    let (name, probe) = (&visit.repository.name, forge.probe().await);
    let merges_by_itself = |settings: &Settings| {
        settings.proposes()
            && settings
                .get(|policy| &policy.pull_request)
                .is_some_and(|it| it.auto_merge == Some(true))
    };
    let obstacle = probe
        .as_ref()
        .ok()
        .and_then(|probe| probe.no_auto_merge.clone());
    let obstacle = obstacle.filter(|_| visit.settings().any(merges_by_itself));
    let verdict = probe.map(|probe| {
        format!(
            "{} knows us as {}, and shows its pull requests",
            forge.kind(),
            probe.user
        )
    });
    let mut findings =
        vec![Finding::of("forge", name, verdict).using(token_source(visit.repository))];
    findings.extend(obstacle.map(|reason| Finding::warning("forge", name, reason)));
    findings
}

fn missing_forge(visit: &Visit<'_>) -> Option<Finding> {
    let (_, policy) = visit
        .settings()
        .find(|settings| settings.proposes())?
        .sourced(|policy| &policy.publish)?;
    let message = format!(
        "policy {policy:?} has `publish: pullRequest`, but this repository has no `forge`, so those updates go \
         nowhere; add `forge` with its `kind`"
    );
    Some(Finding::warning("forge", &visit.repository.name, message))
}

fn try_signing(repository: &Repository, place: &Secret) -> Finding {
    let fingerprint =
        SigningKey::read(place).and_then(|key| key.header("").map(|_| key.fingerprint()));
    let author = &repository.commit.author;
    let finding = if fingerprint.is_ok() && *author == Author::default() {
        let advice = "no forge verifies a commit by the default author; set `commit.author` to the key's owner";
        Finding::warning("signing", &repository.name, advice)
    } else {
        Finding::of(
            "signing",
            &repository.name,
            fingerprint.map(|key| format!("{author} signs with {key}")),
        )
    };
    finding.using(place)
}

fn git_credential(repository: &Repository) -> String {
    match (repository.url.address(), &repository.auth.ssh_key) {
        (Address::Http(_), _) => token_source(repository),
        (Address::Ssh(_), Some(key)) => format!("the SSH key in {key}"),
        (Address::Ssh(_), None) => "the SSH agent, or a key in ~/.ssh".into(),
        (Address::Local(_), _) => "none".into(),
    }
}

fn token_source(repository: &Repository) -> String {
    match (&repository.auth.github_app, &repository.auth.token) {
        (Some(app), _) => format!(
            "GitHub App {}, with the key in {}",
            app.app_id, app.private_key
        ),
        (_, Some(token)) => token.to_string(),
        _ => "anonymous".into(),
    }
}
