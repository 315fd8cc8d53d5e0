//! Finds the deployments of a tree: each Helm chart with its ordered stack of values.
//!
//! A [`Deployment`] says which chart is meant and which files are read. Its `release` then reads
//! those files, or edited copies of them, into what Helm is given.
//!
//! # Adding a tool that deploys charts
//!
//! Start from a copy of `helm_charts.rs`. The file needs a `find`, which lists the tool's
//! deployments, and a `Recipe`, which reads their values. Call the new `find` from the one here.

mod argo;
mod by_policy;
mod chart;
mod definitions;
mod file_list;
mod flux;
mod helm_charts;
mod helmfile;
pub mod in_tree;
mod k3s;
mod release;
#[cfg(test)]
mod tests;
mod values_files;

use std::sync::Arc;

pub use chart::{ChartRepository, ChartSource, RemoteChart, UnknownChart};
pub use flux::{VersionPlace, charts_by_place};
pub use release::{Parameter, Recipe, Release, ReleaseError, Values, merge_values};

use super::Tree;
use super::inclusion::Inclusions;
use crate::config::policy::Policy;
use crate::scan::Site;
use crate::scan::cross_file::CrossFileFact;
use crate::scan::default_pins::PinHome;

/// One chart with the values that one tool gives it. An object that is deployed in several ways,
/// such as a HelmRelease in a base with two overlays, has a deployment for each.
#[derive(Debug, Clone)]
pub struct Deployment {
    pub deployer: Deployer,
    /// What messages call it, such as `HelmRelease shop/web in apps/prod`.
    pub name: Arc<str>,
    /// The file that defines it. With no object, that is its strongest values file.
    pub path: Arc<str>,
    pub line: u32,
    /// The object that defines it, spelt as a site's `workload` is.
    pub workload: Option<Arc<str>>,
    pub chart: Result<ChartSource, UnknownChart>,
    /// Where Flux takes the chart's version from. The other deployers have it in their own object.
    pub version_place: Option<VersionPlace>,
    /// Where its values are written in this tree, weakest first. For a chart in the tree, this
    /// starts with the `values.yaml` of its subcharts and its own.
    pub stack: Vec<ValuesPlace>,
    /// The values that it also takes, but that tagpin cannot read.
    pub gaps: Vec<Gap>,
    /// Where in `path` the pins of the chart's default images may be added, best first.
    pub pin_homes: Vec<PinHome>,
    /// What a person should know about an edit of its chart's files, such as that Flux deploys it
    /// only with the chart's next version.
    pub caveat: Option<&'static str>,
    pub recipe: Arc<dyn Recipe>,
}

/// What deploys a chart.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Deployer {
    Flux,
    ArgoCd,
    /// A kustomization's `helmCharts`.
    Kustomize,
    Helmfile,
    /// The HelmChart objects of k3s and RKE2.
    K3s,
    /// Nothing in the tree, but a policy's `chart` says that the values are deployed.
    Policy,
    /// Nothing in the tree. The values files are put together by their names and folders.
    Unknown,
}

/// One set of values in the tree.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct ValuesPlace {
    pub path: Arc<str>,
    pub part: ValuesPart,
}

/// Which part of a file holds a set of values.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum ValuesPart {
    /// The whole file, whatever its name.
    File,
    /// The values inside this object, spelt as a site's `workload` is. `None` if they stand in no
    /// named object, as in `helmCharts` or a helmfile.
    Inline(Option<Arc<str>>),
    /// The string under this key of this ConfigMap's `data`.
    ConfigMap { workload: Arc<str>, key: Arc<str> },
}

/// Values that a deployment takes from outside the tree's plain files.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Gap {
    /// The Secret of this name, or a file that is encrypted.
    Secret(String),
    /// Something else, described for a message, such as `the ConfigMap shop/web`.
    Elsewhere(String),
}

impl std::fmt::Display for Gap {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::Secret(name) => write!(f, "the secret {name}"),
            Self::Elsewhere(place) => f.write_str(place),
        }
    }
}

/// Whether this text, from a rendering, holds something that only stands in for a variable whose
/// value is not in the tree.
pub fn has_stand_in(text: &str) -> bool {
    text.contains(definitions::STAND_IN) || text.contains(super::inclusion::UNKNOWN_VARIABLE)
}

/// What the deployments of one tree are found in.
pub struct Search<'a> {
    /// Each fact comes with the path of its file. They are ordered by path.
    pub facts: &'a [(&'a Arc<str>, &'a CrossFileFact)],
    /// The sites as they were scanned, ordered by path and then by line.
    pub sites: &'a [Arc<Site>],
    pub inclusions: &'a Inclusions,
    pub tree: &'a dyn Tree,
}

/// The deployments of a tree, ordered by path and then by line.
/// `chart_policies` are the policies that name a `chart`.
pub fn find(search: &Search, chart_policies: &[Arc<Policy>]) -> Vec<Deployment> {
    let mut deployments = flux::find(search);
    deployments.extend(argo::find(search));
    deployments.extend(helm_charts::find(search));
    deployments.extend(helmfile::find(search));
    deployments.extend(k3s::find(search));
    deployments.extend(values_files::find(search, &deployments));
    deployments.extend(by_policy::of_named_files(
        search,
        &deployments,
        chart_policies,
    ));
    deployments.sort_by_key(|deployment| (Arc::clone(&deployment.path), deployment.line));
    deployments
}
