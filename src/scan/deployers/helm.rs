//! Notes where a file names a Helm chart in some other way than Flux does.
//!
//! A fact only says where a definition stands. `survey::deployment` reads the definition itself
//! from the tree, so the cached scans hold no values.

use std::sync::Arc;

use crate::scan::cross_file::CrossFileFact;
use crate::scan::findings::Findings;
use crate::scan::formats::objects;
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

pub(super) fn read(source: &Source, findings: &mut Findings) {
    if !paths::is_yaml_or_json(source.path) {
        return;
    }
    let facts = [chart(source), applications(source, findings)];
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
