//! The resolver on its own, as the library offers it.

use std::convert::Infallible;
use std::path::Path;
use std::sync::Arc;
use std::time::Instant;

use indicatif::ProgressBar;

use super::log::Historian;
use super::publish::rewrite_files;
use super::{FactCache, Planner, SharedAnswers, settle};
use crate::config::Config;
use crate::decide::{Mode, Outcome, Plan, resolve};
use crate::history::{Memory, Recall, Sources};
use crate::image::Reference;
use crate::report::Report;
use crate::report::text::place;
use crate::survey::{Selector, Survey};
use crate::text::one_line;

/// Turns tags into digests that the registry vouches for. It needs a Tokio runtime.
///
/// Each call asks the registry afresh; connections and tokens are kept between calls.
#[derive(Clone)]
pub struct Resolver {
    config: Arc<Config>,
    answers: Arc<SharedAnswers>,
}

/// Why something could not be pinned. Each line gives a place, the cause and the next step.
#[derive(Debug, Clone, thiserror::Error)]
#[error("{0}")]
pub struct Error(String);

impl Resolver {
    /// Logs in with Docker's `config.json` where it has credentials, and is anonymous elsewhere.
    pub fn new() -> Self {
        Self::with(Arc::default(), ProgressBar::hidden())
    }

    /// Uses the `registries` and `policies` of a tagpin config file.
    pub fn from_config(path: impl AsRef<Path>) -> Result<Self, Error> {
        let config = Config::load(path.as_ref()).map_err(|invalid| Error(invalid.to_string()))?;
        Ok(Self::with(Arc::new(config), ProgressBar::hidden()))
    }

    pub(crate) fn with(config: Arc<Config>, progress: ProgressBar) -> Self {
        Self {
            answers: SharedAnswers::new(&config, Mode::Pin, progress),
            config,
        }
    }

    /// The reference with the digest that its tag has now, and the name as it was typed. No tag means `latest`;
    /// a digest with no tag has nothing to follow, and is an error.
    pub async fn resolve(&self, image: &Reference) -> Result<Reference, Error> {
        let settings = Selector::of_operator(&self.config.policies).for_image(image.name());
        let mut fact_cache = FactCache::new(Arc::clone(&self.answers));
        let mut results = settle::all(&[image], &mut fact_cache, |image, facts| {
            resolve(image, &settings, facts)
        })
        .await;
        let result = results
            .pop()
            .unwrap_or_else(|| Err("it was not looked up".into()));
        result
            .map(|pin| image.pinned(&pin))
            .map_err(|reason| Error(format!("{image}: {reason}")))
    }

    /// Pins every image in a stream of YAML or JSON manifests, and changes no other byte. It gives all or nothing:
    /// a site that fails, or that a policy holds unpinned, is an error.
    pub async fn pin(&self, manifests: &[u8]) -> Result<Vec<u8>, Error> {
        let (report, pinned) = self.pin_stream(manifests).await;
        pinned.ok_or_else(|| Error(obstacles(&report.plan).join("\n")))
    }

    pub(crate) async fn pin_stream(&self, manifests: &[u8]) -> (Report, Option<Vec<u8>>) {
        let mut plan = self
            .plan(&Survey::of_stream(manifests, &self.config.policies), None)
            .await;
        let updates = plan.update_indices();
        let Ok(mut files) = rewrite_files(&mut plan, updates, |_| {
            Ok::<_, Infallible>(manifests.to_vec())
        });
        let pinned = obstacles(&plan).is_empty().then(|| {
            files
                .pop()
                .map_or_else(|| manifests.to_vec(), |file| file.after)
        });
        (
            Report {
                plan,
                ..Report::default()
            },
            pinned,
        )
    }

    /// `root` is the checkout whose history tells of rollbacks.
    pub(crate) async fn plan(&self, survey: &Survey, root: Option<&Path>) -> Plan {
        let (read, fact_cache) = (
            Instant::now(),
            &mut FactCache::new(Arc::clone(&self.answers)),
        );
        let mut memory = Memory::new(Recall::Nothing, Sources::of(survey));
        let historian = root.map(|root| Historian::Checkout { root, survey });
        let planner = Planner {
            survey,
            mode: Mode::Pin,
            fact_cache,
            memory: &mut memory,
            historian,
        };
        // Only a remote's cache can be damaged, and there is none.
        planner.plan(read).await.unwrap_or_default()
    }
}

impl Default for Resolver {
    fn default() -> Self {
        Self::new()
    }
}

impl std::fmt::Debug for Resolver {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        f.debug_struct("Resolver").finish_non_exhaustive()
    }
}

/// What keeps a stream from being safe to apply.
fn obstacles(plan: &Plan) -> Vec<String> {
    let problems = plan
        .problems
        .iter()
        .map(|problem| format!("-:{}: {}", problem.line.unwrap_or(1), problem.message));
    let sites = plan
        .entries
        .iter()
        .filter(|entry| match entry.decision.outcome {
            Outcome::Held => entry.image().and_then(Reference::digest).is_none(),
            outcome => outcome == Outcome::Failed,
        });
    let sites = sites.map(|entry| {
        format!(
            "{}: {}: {}",
            place(entry),
            one_line(&entry.label()),
            entry.decision.reason
        )
    });
    problems.chain(sites).collect()
}
