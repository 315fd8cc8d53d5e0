//! Plans for a person at a terminal: over a checkout on disk or a stream, with no fetch and no
//! push.

mod planning;

use std::collections::HashMap;
use std::convert::Infallible;
use std::sync::Arc;

use self::planning::Planning;
use super::clock::Clock;
use super::git_repository::{GitRepository, RemoteRepository};
use super::render::deployed::find_jobs;
use super::render::{Inspector, WantedFiles};
use super::source_reader::SourceReader;
use super::state_store::StateStore;
use super::tree::Checkout;
use super::{FactCache, Proposer, publish};
use crate::config::Config;
use crate::config::repository::Repository;
use crate::decide::deployed::Source;
use crate::decide::{Choice, Mode, Plan};
use crate::history::{KnownSigners, Memory, Sources, StoredState};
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
    let planning = Planning {
        input,
        fact_cache,
        memory,
        proposer,
        choices: None,
    };
    planning.run(survey).await
}

/// As [`plan`], but the only updates are what a person has chosen.
pub async fn plan_choices(
    survey: &Survey,
    checkout: &Checkout,
    fact_cache: &mut FactCache,
    choices: &HashMap<SiteId, Choice>,
    known_signers: KnownSigners,
) -> Plan {
    let planning = Planning {
        input: Input::Checkout(checkout),
        fact_cache,
        memory: &mut Memory::of_signers(known_signers),
        // A person's choice overrules every closed pull request, so the forge is not asked.
        proposer: &Proposer::default(),
        choices: Some(choices),
    };
    planning.run(survey).await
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
