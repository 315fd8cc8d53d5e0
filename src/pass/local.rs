//! Plans for a person at a terminal: over a checkout on disk or a stream, with no fetch and no
//! push.

use std::collections::{HashMap, HashSet};
use std::convert::Infallible;
use std::sync::Arc;
use std::time::Instant;

use super::clock::Clock;
use super::git_repository::{GitRepository, RemoteRepository};
use super::planner::{Planner, Progress};
use super::render::Upgrades;
use super::render::deployed::find_jobs;
use super::render::{Inspector, Prover, WantedFiles};
use super::source_reader::SourceReader;
use super::state_store::StateStore;
use super::tree::Checkout;
use super::{FactCache, Proposer, edited_tags, log, publish};
use crate::config::Config;
use crate::config::repository::Repository;
use crate::decide::deployed::Source;
use crate::decide::{Choice, Mode, Plan};
use crate::history::Version;
use crate::history::{FileHistory, KnownSigners, Memory, Sources, StoredState};
use crate::outside::git::{self, Remote};
use crate::report::Report;
use crate::scan::default_pins::DefaultPin;
use crate::scan::{Site, SiteId};
use crate::survey::{Files, Rules, Survey};

/// Where a command's files come from.
#[derive(Clone, Copy)]
pub enum Input<'a> {
    Checkout(&'a Checkout),
    /// YAML or JSON that comes from no file, and so has no history.
    Stream(&'a [u8]),
}

impl Input<'_> {
    pub fn read(self, wanted: &WantedFiles) -> Files {
        match self {
            Self::Checkout(checkout) => wanted.read(&checkout.tree(&checkout.files())),
            Self::Stream(bytes) => Files::of_stream(bytes),
        }
    }
}

/// The survey, with what its Helm charts say about their values.
pub async fn ask_charts(survey: Survey, input: Input<'_>, fact_cache: &FactCache) -> Survey {
    let Some(inspector) = Inspector::new(&survey, Mode::Pin) else {
        return survey;
    };
    let files = input.read(&inspector.wanted_files());
    let inspection = inspector.run(&fact_cache.renderer(), &files).await;
    Arc::unwrap_or_clone(inspection.survey)
}

/// The survey of a checkout, whose charts have been asked, and all that it deploys.
pub async fn render(
    checkout: &Checkout,
    rules: Rules<'_>,
    fact_cache: &FactCache,
) -> (Survey, Vec<Source>) {
    let input = Input::Checkout(checkout);
    let mut survey = ask_charts(checkout.survey(rules), input, fact_cache).await;
    // Such a site only says that a release cannot be rendered, as the release's source will.
    let stands_for_failure = |site: &Site| {
        let is_new = matches!(site.default_pin(), Some(DefaultPin::New(_)));
        is_new && site.subject.image().is_none()
    };
    survey.sites.retain(|(site, _)| !stands_for_failure(site));

    let listing = checkout.files();
    let is_in_scope = |path: &str| checkout.is_named(path) && survey.includes(path, rules);
    let jobs = find_jobs(&survey, &checkout.tree(&listing), &is_in_scope);
    let sources = fact_cache.renderer().sources(&survey, jobs).await;
    (survey, sources)
}

/// Decides every site of the survey, whose charts have been asked, and proves the edits. The
/// `proposer` knows what people have refused by closing pull requests.
pub async fn plan(
    survey: &Survey,
    input: Input<'_>,
    fact_cache: &mut FactCache,
    memory: &mut Memory,
    proposer: &Proposer,
) -> Plan {
    let mut plan = decide(planner(survey), survey, input, fact_cache, memory, proposer).await;
    if let Some(mut upgrades) = try_upgrades(survey, &plan, input, fact_cache).await {
        while let Some(survey) = upgrades.next_survey(&plan) {
            plan = decide(
                planner(&survey),
                &survey,
                input,
                fact_cache,
                memory,
                proposer,
            )
            .await;
        }
        plan = upgrades
            .finish(&fact_cache.renderer(), plan, Mode::Pin)
            .await;
    }
    prove(survey, input, fact_cache, plan).await
}

/// As [`plan`], but the only updates are what a person has chosen.
pub async fn plan_choices(
    survey: &Survey,
    checkout: &Checkout,
    fact_cache: &mut FactCache,
    choices: &HashMap<SiteId, Choice>,
    known_signers: KnownSigners,
) -> Plan {
    let input = Input::Checkout(checkout);
    let first = planner(survey).with_choices(choices, HashSet::new());
    let mut memory = Memory::of_signers(known_signers);
    // A person's choice overrules every closed pull request, so the forge is not asked.
    let proposer = Proposer::default();
    let mut plan = decide(first, survey, input, fact_cache, &mut memory, &proposer).await;
    if let Some(mut upgrades) = try_upgrades(survey, &plan, input, fact_cache).await {
        while let Some(survey) = upgrades.next_survey(&plan) {
            // Whoever chooses a chart's version chooses its images, so those wait for nothing either.
            let mut choices = choices.clone();
            choices.extend(upgrades.companions().filter_map(choice_of_new_pin));
            let companions = upgrades.companions().map(Site::id).collect();
            let next = planner(&survey).with_choices(&choices, companions);
            plan = decide(next, &survey, input, fact_cache, &mut memory, &proposer).await;
        }
        plan = upgrades
            .finish(&fact_cache.renderer(), plan, Mode::Pin)
            .await;
    }
    prove(survey, input, fact_cache, plan).await
}

/// `None` unless the site is the new pin of a default image.
fn choice_of_new_pin(site: &Site) -> Option<(SiteId, Choice)> {
    let DefaultPin::New(_) = site.default_pin()? else {
        return None;
    };
    let version = Version::of(site.subject.image()?);
    Some((
        site.id(),
        Choice {
            version,
            ran_before: false,
        },
    ))
}

/// `None` if the plan moves no chart.
async fn try_upgrades<'a>(
    survey: &'a Survey,
    plan: &Plan,
    input: Input<'_>,
    fact_cache: &FactCache,
) -> Option<Upgrades<'a>> {
    let mut upgrades = Upgrades::of(survey, plan)?;
    let files = input.read(&upgrades.wanted_files());
    upgrades
        .try_each(&fact_cache.renderer(), files, Mode::Pin)
        .await;
    Some(upgrades)
}

fn planner(survey: &Survey) -> Planner<'_> {
    Planner::new(survey, Mode::Pin, Instant::now(), Clock::system())
}

async fn prove(survey: &Survey, input: Input<'_>, fact_cache: &FactCache, plan: Plan) -> Plan {
    let Some(prover) = Prover::new(survey, &plan) else {
        return plan.with_uncorrected_tags_failed();
    };
    let files = input.read(&prover.wanted_files());
    let plan = prover.run(&fact_cache.renderer(), &files, plan).await;
    plan.with_uncorrected_tags_failed()
}

async fn decide(
    mut planner: Planner<'_>,
    survey: &Survey,
    input: Input<'_>,
    fact_cache: &mut FactCache,
    memory: &mut Memory,
    proposer: &Proposer,
) -> Plan {
    loop {
        let paths = match planner.advance(fact_cache, memory).await {
            Progress::Done(plan) if proposer.note_rejections(&plan, memory) => continue,
            Progress::Done(plan) => return plan,
            Progress::NeedsHistory(paths) => paths,
        };
        if let Input::Checkout(checkout) = input {
            let tags = edited_tags::committed_tags(&checkout.root, "HEAD", survey, &paths);
            memory.committed_tags.extend(tags);
        }
        let histories = match input {
            Input::Checkout(checkout) => {
                let own_merges = proposer.merge_commits();
                log::read_from_checkout(&checkout.root, survey, &own_merges, &paths)
            }
            Input::Stream(_) => vec![FileHistory::default(); paths.len()],
        };
        for (path, history) in paths.into_iter().zip(histories) {
            memory.add_history(path, Ok(history));
        }
    }
}

/// Pins the images in the files of a checkout. A dry run writes nothing, and reports the diff.
pub async fn pin(
    checkout: &Checkout,
    config: &Arc<Config>,
    fact_cache: &mut FactCache,
    dry_run: bool,
) -> Report {
    let rules = checkout.rules(config);
    let input = Input::Checkout(checkout);
    let survey = ask_charts(checkout.survey(rules), input, fact_cache).await;
    let sources = sources(config, rules.repository, &survey, fact_cache).await;
    let mut memory = Memory::new(StoredState::NotRead, sources);
    let proposer = Proposer::for_checkout(config, rules.repository, &survey).await;
    let mut planned = plan(&survey, input, fact_cache, &mut memory, &proposer).await;
    // Only the daemon's state tells of a forced push, or of a rollback that is older than the log.
    let replaces_image = planned.updates().any(|entry| !entry.is_first_pin());
    if replaces_image && rules.repository.is_some() {
        let state = daemon_state(config, rules.repository).await;
        let mut memory = Memory::new(state, memory.sources).without_waits();
        planned = plan(&survey, input, fact_cache, &mut memory, &proposer).await;
    }
    let report = Report {
        repository: rules.repository.map(|repository| repository.name.clone()),
        ..Report::default()
    };
    if dry_run {
        let (plan, diff) = diff(planned, checkout);
        Report {
            plan,
            diff: Some(diff),
            ..report
        }
    } else {
        Report {
            plan: publish::write_to_checkout(planned, checkout),
            ..report
        }
    }
}

/// What writing the plan would change. The plan loses the updates that cannot be written.
pub fn diff(plan: Plan, checkout: &Checkout) -> (Plan, String) {
    let read = |path: &str| Ok::<_, Infallible>(checkout.read(path).unwrap_or_default());
    let Ok((plan, files)) = publish::rewrite_updates(plan, read);
    (plan, publish::diff_of(&files))
}

/// For a command that writes nothing: reads the pull requests of the checkout's repository. If the
/// forge cannot be asked, this warns, and the command goes on without it.
pub async fn ask_forge(
    config: &Arc<Config>,
    repository: Option<&Repository>,
    survey: &Survey,
) -> Proposer {
    let proposer = Proposer::for_checkout(config, repository, survey).await;
    if let Some(failure) = proposer.listing_failure() {
        tracing::warn!("`run` may differ, since the pull requests were not read: {failure}");
        return Proposer::default();
    }
    proposer
}

/// The sources of the survey's promotions. Those in other repositories are fetched, as in a pass.
pub async fn sources(
    config: &Arc<Config>,
    repository: Option<&Repository>,
    survey: &Survey,
    fact_cache: &FactCache,
) -> Sources {
    let Some(repository) = repository else {
        return Sources::of(survey);
    };
    let mut reader = SourceReader::new(config, repository, fact_cache.shared_answers());
    Sources::new(survey, reader.read(survey).await)
}

/// The sightings and holds that the daemon has stored on the remote of the checkout's repository. If
/// they cannot be read, this warns, and the command goes on without them.
pub async fn daemon_state(config: &Arc<Config>, repository: Option<&Repository>) -> StoredState {
    let Some(repository) = repository else {
        return StoredState::NotRead;
    };
    fetch_state(config, repository)
        .await
        .unwrap_or_else(|error| {
            tracing::warn!(
                "`run` may differ, since the daemon's stored waits and holds were not read: \
                 {error}"
            );
            StoredState::NotRead
        })
}

/// Who signed the pinned images, as the daemon remembers it. The remote is asked only if some site
/// has `signer: same`.
pub async fn known_signers(
    config: &Arc<Config>,
    repository: Option<&Repository>,
    survey: &Survey,
) -> KnownSigners {
    if survey
        .sites
        .iter()
        .any(|(_, settings)| settings.wants_same_signer())
        && let StoredState::Readable(state) = daemon_state(config, repository).await
    {
        return state.signers.clone();
    }
    KnownSigners::default()
}

async fn fetch_state(
    config: &Arc<Config>,
    repository: &Repository,
) -> Result<StoredState, git::Error> {
    let remote = Arc::new(Remote::of(repository, config));
    let git = RemoteRepository::new(config, &Arc::new(repository.clone()), remote);
    let tip = git.fetch().await?;
    StateStore::new(config, repository, Clock::system())
        .read(&git, &tip)
        .await
}
