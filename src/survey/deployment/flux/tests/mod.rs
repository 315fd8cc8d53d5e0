//! HelmReleases, from the files of a tree to their deployments. `charts` has the cases of sources,
//! and `values` those of what Helm is given.

mod charts;
mod values;

use crate::survey::Tree;
use crate::survey::deployment::{ChartSource, Deployment, Search};
use crate::survey::inclusion::Inclusions;
use crate::survey::inclusion::tests::{facts_of, scans_of, tree_of};

/// A source for the HelmRelease of [`RELEASE`].
const SOURCE: &str =
    "{kind: HelmRepository, metadata: {name: acme}, spec: {url: 'https://a.example'}}";

/// The start of a HelmRelease. More keys of its `spec` may follow.
const RELEASE: &str = "
apiVersion: helm.toolkit.fluxcd.io/v2
kind: HelmRelease
metadata: {name: web, labels: {tier: front}}
spec:
  chart: {spec: {chart: web, version: 1.0.0, sourceRef: {kind: HelmRepository, name: acme}}}";

fn deployments(text: &str) -> Vec<Deployment> {
    deployments_in(text, &tree_of(text))
}

/// The deployments of the scans of `text`, if all that is read beyond them comes from `tree`.
fn deployments_in(text: &str, tree: &dyn Tree) -> Vec<Deployment> {
    let scans = scans_of(&tree_of(text));
    let facts = facts_of(&scans);
    super::find(&Search {
        facts: &facts,
        sites: &[],
        inclusions: &Inclusions::new(&facts, tree),
        tree,
    })
}

/// A line for each deployment, with its name and its chart.
fn charts(text: &str) -> Vec<String> {
    let describe = |deployment: &Deployment| match &deployment.chart {
        Ok(ChartSource::Remote(chart)) => {
            format!(
                "{}: {:?} {}",
                deployment.name, chart.repository, chart.version
            )
        }
        Ok(chart) => format!("{}: {chart}", deployment.name),
        Err(unknown) => format!("{}: {unknown}", deployment.name),
    };
    deployments(text).iter().map(describe).collect()
}

/// Asserts that each line of [`charts`] holds the words that are expected of it.
#[track_caller]
fn assert_charts(text: &str, expected: &[&[&str]]) {
    let lines = charts(text);
    let has_words = |(line, words): (&String, &&[&str])| words.iter().all(|one| line.contains(one));
    assert!(
        lines.len() == expected.len() && lines.iter().zip(expected).all(has_words),
        "found {lines:#?}, wanted {expected:#?}"
    );
}
