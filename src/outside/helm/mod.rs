//! The one door to Helm charts, and to the programs `helm` and `kustomize`.

use std::path::PathBuf;
use std::sync::Arc;
use std::time::Instant;

use serde_json::Value;

use super::registry::Registries;
use crate::failure::{Classified, ErrorKind};
use crate::image::Digest;
use crate::survey::Files;
use crate::survey::deployment::{ChartSource, Release};

/// Fetches and renders charts. Share one: it bounds how many programs run at once.
pub struct Helm {}

/// A chart that has been found, with its dependencies.
pub struct Chart {
    /// The hash of all that the chart and its dependencies hold.
    pub id: Digest,
}

/// What a chart deploys unless its values say otherwise.
pub struct ChartDefaults {
    /// Its `values.yaml`, over those of its subcharts under their names or aliases.
    pub values: Value,
    /// The `appVersion` and the `version` of the chart and of each subchart.
    pub versions: Vec<String>,
}

#[derive(Debug, thiserror::Error)]
pub enum Error {
    #[error("not built")]
    NotBuilt,
}

impl Classified for Error {
    fn kind(&self) -> ErrorKind {
        ErrorKind::Lasting
    }
}

impl Error {
    /// True if the chart was at hand, and a program refused it or its values.
    pub fn is_refusal(&self) -> bool {
        false
    }
}

impl Helm {
    pub fn new(_registries: Arc<Registries>, _cache_dir: Option<PathBuf>) -> Self {
        Self {}
    }

    /// Finds a chart. `files` has the folders of a chart in the tree. What a repository said before
    /// `stale_before` is asked again.
    pub async fn chart(
        &self,
        _source: &ChartSource,
        _files: &Files,
        _stale_before: Instant,
    ) -> Result<Arc<Chart>, Error> {
        Err(Error::NotBuilt)
    }

    pub async fn defaults(&self, _chart: &Chart) -> Result<Arc<ChartDefaults>, Error> {
        Err(Error::NotBuilt)
    }

    /// The YAML of the objects that would be applied. The result is cached, and each `take` is a
    /// run of its own, so that a caller can see what varies between runs.
    pub async fn render(
        &self,
        _chart: &Chart,
        _release: &Release,
        _take: u8,
    ) -> Result<Arc<str>, Error> {
        Err(Error::NotBuilt)
    }

    /// The YAML that `kustomize build` makes of this folder of `files`. The result is cached.
    pub async fn kustomize(&self, _files: &Files, _folder: &str) -> Result<Arc<str>, Error> {
        Err(Error::NotBuilt)
    }
}
