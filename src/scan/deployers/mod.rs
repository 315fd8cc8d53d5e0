//! Reads what a file says about how things are deployed. It finds no sites, only facts, which
//! `survey::deployment` and `survey::inclusion` join.
//!
//! - `flux` reads HelmReleases and their sources, and `kustomize` what a kustomization includes.
//! - `helm` reads the other places that name a chart: Argo CD, `helmCharts` and helmfiles.

pub mod flux;
pub mod helm;
pub mod kustomize;

use super::findings::Findings;
use super::source::Source;

pub(super) fn read(source: &Source, findings: &mut Findings) {
    flux::read(source, findings);
    helm::read(source, findings);
    kustomize::read(source, findings);
}
