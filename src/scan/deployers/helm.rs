//! Notes where a file names a Helm chart in some other way than Flux does.
//!
//! A fact only says where a definition stands. `survey::deployment` reads the definition itself
//! from the tree, so the cached scans hold no values.

use std::collections::HashMap;
use std::sync::Arc;

use crate::scan::cross_file::CrossFileFact;
use crate::scan::findings::Findings;
use crate::scan::formats::{helmfile, objects};
use crate::scan::paths;
use crate::scan::source::Source;
use crate::scan::value::clipped;
use crate::text::LineCounter;
use crate::text::yaml::{Address, Node};

/// What one file holds.
#[derive(Debug)]
pub enum Fact {
    /// The file is a `Chart.yaml`.
    Chart { is_library: bool },
    /// Argo CD's Applications and ApplicationSets.
    Applications(Vec<Application>),
    /// The items of a kustomization's `helmCharts`.
    HelmCharts(Vec<Definition>),
    /// The releases of a helmfile.
    Releases(Vec<HelmfileRelease>),
    /// The HelmCharts and HelmChartConfigs of k3s.
    K3s(Vec<Definition>),
}

/// Where a map that deploys a chart is written.
#[derive(Debug, Clone)]
pub struct Definition {
    pub address: Address,
    pub line: u32,
    /// What the sites inside it have as their workload.
    pub workload: Option<Arc<str>>,
}

/// An Application or an ApplicationSet, which may or may not deploy a chart.
#[derive(Debug)]
pub struct Application {
    pub definition: Definition,
    pub helm_use: HelmUse,
}

/// What an Application's own file tells about whether it deploys a chart.
#[derive(Debug)]
pub enum HelmUse {
    /// A source names a chart, or has settings for Helm.
    Stated,
    /// It does if one of these folders holds a chart.
    IfChartIn(Vec<Box<str>>),
    /// Its folders are generated, so any chart of the tree may be meant.
    IfAnyChart,
}

#[derive(Debug)]
pub struct HelmfileRelease {
    pub definition: Definition,
    /// The workloads of the sites in its inline values. Values that several releases share through
    /// an anchor have the workload of the first.
    pub values_workloads: Vec<Arc<str>>,
}

pub(super) fn read(source: &Source, findings: &mut Findings) {
    if !paths::is_yaml_or_json(source.path) {
        return;
    }
    let facts = [
        chart(source),
        applications(source, findings),
        helm_charts(source),
        helmfile_releases(source),
        k3s_objects(source),
    ];
    for fact in facts.into_iter().flatten() {
        let fact = CrossFileFact::HelmDeploys(Box::new(fact));
        findings.facts.push(fact);
    }
}

fn chart(source: &Source) -> Option<Fact> {
    if paths::file_name(source.path) != "Chart.yaml" {
        return None;
    }
    let says_library = |root: Node| root.text_at(&["type"]) == Some("library");
    let is_library = source.mentions("library") && source.roots().any(says_library);
    Some(Fact::Chart { is_library })
}

fn applications(source: &Source, findings: &mut Findings) -> Option<Fact> {
    if !source.mentions("argoproj.io/") || !source.mentions("Application") {
        return None;
    }
    let mut lines = LineCounter::new(source.text);
    let mut applications = Vec::new();
    for (address, object) in objects_of(source, "argoproj.io") {
        let Some(helm_use) = helm_use(object, findings) else {
            continue;
        };
        let definition = Definition {
            address,
            line: lines.line_at(object.own_offset()),
            workload: objects::workload_name(object),
        };
        applications.push(Application {
            definition,
            helm_use,
        });
    }
    applications.shrink_to_fit();
    (!applications.is_empty()).then_some(Fact::Applications(applications))
}

/// `None` if the object is no Application, or is sure to deploy no chart.
fn helm_use(object: Node, findings: &mut Findings) -> Option<HelmUse> {
    let sources = objects::argo_sources(object, "deployed sources", findings);
    let patch = object.text_at(&["spec", "templatePatch"]);
    let is_patched_in =
        patch.is_some_and(|patch| patch.contains("chart") || patch.contains("helm"));
    if is_patched_in || sources.iter().copied().any(states_helm) {
        return Some(HelmUse::Stated);
    }
    if objects::kind(object) == "ApplicationSet" {
        return Some(HelmUse::IfAnyChart);
    }
    let written = sources.iter().filter_map(|one| one.text_at(&["path"]));
    let folders: Vec<Box<str>> = written
        .map(|path| paths::joined("", clipped(path)).into())
        .collect();
    (!folders.is_empty()).then_some(HelmUse::IfChartIn(folders))
}

fn states_helm(source: Node) -> bool {
    let url = source.text_at(&["repoURL"]).unwrap_or_default();
    source.get("chart").is_some() || source.get("helm").is_some() || url.starts_with("oci://")
}

fn helm_charts(source: &Source) -> Option<Fact> {
    if !source.mentions_key("helmCharts") || paths::yaml_stem(source.path)? != "kustomization" {
        return None;
    }
    let mut lines = LineCounter::new(source.text);
    let items = source.roots().next()?.get("helmCharts")?.items();
    let definitions = items.enumerate().map(|(index, item)| Definition {
        address: Address::root(0).under(&["helmCharts"]).item(index),
        line: lines.line_at(item.own_offset()),
        workload: None,
    });
    Some(Fact::HelmCharts(definitions.collect()))
}

fn helmfile_releases(source: &Source) -> Option<Fact> {
    let mut lines = LineCounter::new(source.text);
    let mut first_workloads: HashMap<usize, Arc<str>> = HashMap::new();
    let mut releases = Vec::new();
    for release in helmfile::releases(source) {
        let mut values_workloads = Vec::new();
        for values in release.inline_values() {
            let first = first_workloads.entry(values.offset());
            let workload = first.or_insert_with(|| Arc::clone(&release.workload));
            values_workloads.push(Arc::clone(workload));
        }
        let definition = Definition {
            address: release.address,
            line: lines.line_at(release.node.own_offset()),
            workload: Some(release.workload),
        };
        releases.push(HelmfileRelease {
            definition,
            values_workloads,
        });
    }
    (!releases.is_empty()).then_some(Fact::Releases(releases))
}

fn k3s_objects(source: &Source) -> Option<Fact> {
    if !source.mentions("helm.cattle.io/") {
        return None;
    }
    let mut lines = LineCounter::new(source.text);
    let mut definitions = Vec::new();
    for (address, object) in objects_of(source, "helm.cattle.io") {
        definitions.push(Definition {
            address,
            line: lines.line_at(object.own_offset()),
            workload: objects::workload_name(object),
        });
    }
    (!definitions.is_empty()).then_some(Fact::K3s(definitions))
}

/// The file's objects of one API group, listed ones included, each after its address.
fn objects_of<'s>(source: &'s Source, group: &str) -> Vec<(Address, Node<'s>)> {
    const LISTS: [&[&str]; 3] = [&[], &["items"], &["spec", "resources"]];
    let mut found = Vec::new();
    for (document, root) in source.roots().enumerate() {
        if objects::group(root) == group {
            found.push((Address::root(document), root));
        }
        for keys in LISTS {
            let items = root.at(keys).into_iter().flat_map(Node::items);
            for (index, item) in items.enumerate() {
                if objects::group(item) == group {
                    found.push((Address::root(document).under(keys).item(index), item));
                }
            }
        }
    }
    found
}
