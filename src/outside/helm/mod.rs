//! The one door to Helm charts, and to the programs `helm` and `kustomize`.
//!
//! - `fetch` finds a chart in a registry, an HTTP repository or the tree, with its dependencies.
//! - `archive`, `metadata` and `defaults` read what a chart holds, without running anything.
//! - `template` and `post_render` turn a chart and a release into objects. `kustomization` vets
//!   and builds a folder. All three start their programs through `run`, which confines them.
//! - `objects` hides the Secrets in a program's output, and shortens the rest.
//! - `store` caches on disk, and `sharing` lets concurrent calls wait for one piece of work.
//!   `overruns` remembers the runs that were killed at a limit.

mod api_versions;
mod archive;
mod defaults;
mod error;
mod fetch;
mod kustomization;
mod limits;
mod metadata;
mod objects;
mod overruns;
mod post_render;
mod run;
mod schema;
mod sharing;
mod store;
mod template;
#[cfg(test)]
mod tests;
mod versions;

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use serde::{Deserialize, Serialize};
use serde_json::Value;

pub use self::error::Error;
use self::fetch::{Content, Fetcher};
use self::limits::Limits;
use self::overruns::Overruns;
use self::run::{Executable, Runner};
pub use self::run::{Program, is_on_path};
use self::sharing::{InFlight, blocking};
use self::store::{Key, Store};
use super::registry::Registries;
use crate::image::Digest;
use crate::survey::Files;
use crate::survey::deployment::RemoteChart;
use crate::survey::deployment::{ChartSource, Release};

/// Fetches and renders charts. Share one: it bounds how many programs run at once.
pub struct Helm {
    fetcher: Fetcher,
    runner: Runner,
    store: Arc<Store>,
    limits: Limits,
    overruns: Overruns,
    renderings: InFlight<Key, Result<Arc<str>, Error>>,
    defaults: InFlight<Key, Result<Arc<ChartDefaults>, Error>>,
}

/// A chart that has been found, with its dependencies.
pub struct Chart {
    /// The hash of all that the chart and its dependencies hold.
    pub id: Digest,
    /// What messages call it.
    name: String,
    content: Content,
}

/// What a chart deploys unless its values say otherwise.
#[derive(Debug, Serialize, Deserialize)]
pub struct ChartDefaults {
    /// Its `values.yaml`, over those of its subcharts under their names or aliases.
    pub values: Value,
    /// The `appVersion` and the `version` of the chart and of each subchart.
    pub versions: Vec<String>,
    /// The chart's own `appVersion`. It is empty if there is none.
    pub app_version: String,
    /// The addresses of the projects that the chart says it comes from.
    #[serde(default)]
    pub sources: Vec<String>,
    /// True if it or a subchart has a `values.schema.json`, and no such file names another document.
    has_self_contained_schemas: bool,
}

/// What is cached of a run. A refusal is as repeatable as an output.
#[derive(Serialize, Deserialize)]
enum Rendering {
    Objects(Arc<str>),
    Refused { program: Program, message: String },
}

impl Helm {
    /// With no `cache_dir`, the cache is a temporary folder that lasts as long as this value.
    pub fn new(registries: Arc<Registries>, cache_dir: Option<PathBuf>) -> Self {
        Self::with_limits(registries, cache_dir, Limits::default())
    }

    fn with_limits(
        registries: Arc<Registries>,
        cache_dir: Option<PathBuf>,
        limits: Limits,
    ) -> Self {
        let store = Arc::new(Store::new(cache_dir, limits.cache_bytes));
        Self {
            fetcher: Fetcher::new(registries, Arc::clone(&store), limits),
            runner: Runner::new(limits),
            store,
            limits,
            overruns: Overruns::default(),
            renderings: InFlight::default(),
            defaults: InFlight::default(),
        }
    }

    /// How many times `helm` or `kustomize` has been started.
    #[cfg(test)]
    fn programs_run(&self) -> u64 {
        self.runner.programs_run()
    }

    /// Finds a chart. `files` has the folders of a chart in the tree. What a repository said before
    /// `stale_before` is asked again.
    pub async fn chart(
        &self,
        source: &ChartSource,
        files: &Files,
        stale_before: Instant,
    ) -> Result<Arc<Chart>, Error> {
        let content = match source {
            ChartSource::Remote(chart) => {
                Content::Archive(self.fetcher.remote_chart(chart, stale_before).await?)
            }
            ChartSource::InTree { folder, .. } => {
                Content::Folder(self.fetcher.tree_chart(files, folder, stale_before).await?)
            }
        };
        Ok(Arc::new(Chart {
            id: content.id(),
            name: source.to_string(),
            content,
        }))
    }

    /// The versions that the HTTP repository at `url` lists of this chart.
    pub async fn listed_versions(
        &self,
        url: &str,
        name: &str,
        stale_before: Instant,
    ) -> Result<Vec<fetch::Entry>, Error> {
        let (_, index) = self.fetcher.index(name, url, stale_before).await?;
        Ok(index.charts.get(name).cloned().unwrap_or_default())
    }

    /// The hash of a listed version's archive, which is downloaded only if the index states none.
    pub async fn hash_of_version(
        &self,
        url: &str,
        name: &str,
        version: &str,
        stale_before: Instant,
    ) -> Result<Option<Digest>, Error> {
        let listed = self.listed_versions(url, name, stale_before).await?;
        let Some(entry) = listed.into_iter().find(|entry| *entry.version == *version) else {
            return Ok(None);
        };
        if entry.digest.is_some() {
            return Ok(entry.digest);
        }
        let source = ChartSource::Remote(RemoteChart::in_repository(url, name, version));
        let chart = self.chart(&source, &Files::default(), stale_before).await?;
        Ok(Some(chart.id.clone()))
    }

    /// Reads the chart's own values and versions. It runs no program, and the result is cached.
    pub async fn defaults(&self, chart: &Chart) -> Result<Arc<ChartDefaults>, Error> {
        let key = Key::of("defaults", &chart.id);
        let work = self.cached_defaults(&key, chart);
        self.defaults.share(&key, work).await
    }

    async fn cached_defaults(&self, key: &Key, chart: &Chart) -> Result<Arc<ChartDefaults>, Error> {
        if let Some(defaults) = self.store.value(key) {
            return Ok(defaults);
        }
        // An unpacked chart can be as large as a program, so it waits for a turn too.
        let _turn = self.runner.turn().await;
        let loaded = self.fetcher.load(chart).await?;
        let limits = self.limits;
        let defaults = blocking(move || defaults::of(loaded, limits)).await;
        let defaults = defaults.map_err(|cause| Error::bad_chart(&chart.name, cause))?;
        self.store.put_value(key, &defaults);
        Ok(Arc::new(defaults))
    }

    /// The YAML of the objects that would be applied. The result is cached, and each `take` is a
    /// run of its own, so that a caller can see what varies between runs.
    ///
    /// Each value of a Secret is replaced by its hash, and so is the `spec` of a
    /// CustomResourceDefinition.
    pub async fn render(
        &self,
        chart: &Chart,
        release: &Release,
        take: u8,
    ) -> Result<Arc<str>, Error> {
        self.render_as(chart, release, take, template::Options::default())
            .await
    }

    /// As [`Self::render`], with the definitions in the chart's `crds` folder too.
    pub async fn render_with_crds(
        &self,
        chart: &Chart,
        release: &Release,
        take: u8,
    ) -> Result<Arc<str>, Error> {
        let options = template::Options {
            includes_crds: true,
            checks_schema: false,
        };
        self.render_as(chart, release, take, options).await
    }

    /// Has Helm check the values against the chart's schemas, unless it would fetch a part of those.
    pub async fn check_schema(&self, chart: &Chart, release: &Release) -> Result<(), Error> {
        if self.defaults(chart).await?.has_self_contained_schemas {
            let options = template::Options {
                includes_crds: false,
                checks_schema: true,
            };
            self.render_as(chart, release, 0, options).await?;
        }
        Ok(())
    }

    async fn render_as(
        &self,
        chart: &Chart,
        release: &Release,
        take: u8,
        options: template::Options,
    ) -> Result<Arc<str>, Error> {
        let helm = self.runner.find(Program::Helm)?;
        let mut kustomize = None;
        if !release.post_renderers.is_empty() {
            kustomize = Some(self.runner.find(Program::Kustomize)?);
        }
        let key = Key::of(
            "render",
            &(&chart.id, release, take, options, &helm, &kustomize),
        );
        let work = self.run_release(chart, release, options, &helm, kustomize.as_ref());
        let work = self.cached_rendering(&key, Box::pin(work));
        self.renderings.share(&key, work).await
    }

    async fn run_release(
        &self,
        chart: &Chart,
        release: &Release,
        options: template::Options,
        helm: &Executable,
        kustomize: Option<&Executable>,
    ) -> Result<String, Error> {
        let turn = self.runner.turn().await;
        let loaded = self.fetcher.load(chart).await?;
        let mut output = template::run(&turn, helm, &chart.name, loaded, release, options).await?;
        if let Some(kustomize) = kustomize {
            output = post_render::run(&turn, kustomize, output, release).await?;
        }
        Ok(blocking(move || objects::condensed(&output)).await)
    }

    /// The YAML that `kustomize build` makes of this folder of `files`, with Secrets and
    /// CustomResourceDefinitions as in [`Self::render`]. The result is cached.
    pub async fn kustomize(&self, files: &Files, folder: &str) -> Result<Arc<str>, Error> {
        let kustomize = self.runner.find(Program::Kustomize)?;
        let reached = kustomization::vetted_files(files, folder)?;
        let key = Key::of("kustomize", &(store::hash_of(&reached), folder, &kustomize));
        let work = async {
            let turn = self.runner.turn().await;
            let output = kustomization::build(&turn, &kustomize, reached, folder).await?;
            Ok(blocking(move || objects::condensed(&output)).await)
        };
        let work = self.cached_rendering(&key, Box::pin(work));
        self.renderings.share(&key, work).await
    }

    /// Does the `work` unless its outcome is cached. A timeout or a crash is not cached, since it
    /// may be the machine's fault.
    async fn cached_rendering(
        &self,
        key: &Key,
        work: impl Future<Output = Result<String, Error>>,
    ) -> Result<Arc<str>, Error> {
        if let Some(rendering) = self.store.value::<Rendering>(key) {
            return rendering.into_result();
        }
        if let Some(error) = self.overruns.recent(key, Instant::now()) {
            return Err(error);
        }
        let rendering = match work.await {
            Ok(objects) => Rendering::Objects(objects.into()),
            Err(Error::Refused { program, message }) => Rendering::Refused { program, message },
            Err(error) => {
                self.overruns.record(key, &error, Instant::now());
                return Err(error);
            }
        };
        self.store.put_value(key, &rendering);
        rendering.into_result()
    }
}

impl Rendering {
    fn into_result(self) -> Result<Arc<str>, Error> {
        match self {
            Self::Objects(objects) => Ok(objects),
            Self::Refused { program, message } => Err(Error::Refused { program, message }),
        }
    }
}
