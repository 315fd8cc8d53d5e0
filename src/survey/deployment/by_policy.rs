//! Applies the policy key `chart`, which names the chart of values that the tree does not explain.

use std::collections::HashSet;
use std::sync::Arc;

use super::{
    ChartSource, Deployer, Deployment, RemoteChart, Search, UnknownChart, in_tree, values_files,
};
use crate::config::Policies;
use crate::config::chart::Chart;
use crate::config::policy::Policy;
use crate::scan::paths::{file_name, is_yaml, joined};
use crate::survey::Tree;
use crate::text::yaml::Address;

/// A deployment for each YAML file that the `paths` of one of these policies name, that no other
/// deployment reads, and that is no Kubernetes object. Its chart is filled in later.
pub(super) fn of_named_files(
    search: &Search,
    others: &[Deployment],
    policies: &[Arc<Policy>],
) -> Vec<Deployment> {
    if policies.iter().all(|policy| policy.paths.is_none()) {
        return Vec::new();
    }
    let policies = Policies::from(policies);
    let mut read: HashSet<&str> = HashSet::new();
    for deployment in others {
        read.insert(&deployment.path);
        read.extend(deployment.stack.iter().map(|place| &*place.path));
    }
    let mut deployments = Vec::new();
    for path in search.tree.paths_under("") {
        let is_named = policies.with_path(&path).next().is_some();
        if is_named && !read.contains(&*path) && may_be_values(search.tree, &path) {
            let unknown = UnknownChart("nothing in this repository deploys it".into());
            deployments.push(values_files::of_values_file(
                search.tree,
                &path,
                Err(unknown),
            ));
        }
    }
    deployments
}

fn may_be_values(tree: &dyn Tree, path: &Arc<str>) -> bool {
    let name = file_name(path).to_ascii_lowercase();
    if !is_yaml(path) || name.starts_with('.') || name.starts_with("kustomization") {
        return false;
    }
    let contents = in_tree::value_at(tree, path, &Address::root(0));
    contents.is_ok_and(|contents| contents.is_object() && contents.get("apiVersion").is_none())
}

impl Deployment {
    /// Makes this a deployment of the chart that a policy names.
    pub fn set_chart_of_policy(&mut self, chart: &Chart, tree: &dyn Tree) {
        self.chart = source_of(chart, tree);
        self.stack
            .splice(0..0, in_tree::own_values(tree, &self.chart));
        if self.deployer == Deployer::Unknown {
            self.deployer = Deployer::Policy;
        }
    }

    /// The chart's version, if the tree says exactly which it is.
    pub fn exact_version(&self) -> Option<&str> {
        self.chart.as_ref().ok()?.exact_version()
    }
}

fn source_of(chart: &Chart, tree: &dyn Tree) -> Result<ChartSource, UnknownChart> {
    let Some((repository, name)) = chart.repository_and_name() else {
        return in_tree::chart(tree, &joined("", chart.path.as_deref().unwrap_or_default()));
    };
    let version = chart.version.as_deref().unwrap_or_default();
    Ok(ChartSource::Remote(RemoteChart::in_repository(
        repository, name, version,
    )))
}
