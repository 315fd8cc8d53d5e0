//! Lists of containers at any depth, so custom resources and patches too.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Format, Reader};
use crate::scan::Subject;
use crate::scan::findings::Findings;
use crate::scan::source::{self, Source};
use crate::scan::value::{self, clipped};
use crate::scan::yaml::Node;

pub const READER: Reader = Reader { wants: source::is_yaml_or_json, read };

const CONTAINER_LISTS: [&str; 3] = ["containers", "initContainers", "ephemeralContainers"];
const BUILT_IN_WORKLOADS: [&str; 9] = [
    "CronJob",
    "DaemonSet",
    "Deployment",
    "Job",
    "Pod",
    "PodTemplate",
    "ReplicaSet",
    "ReplicationController",
    "StatefulSet",
];
/// What a policy engine compares with. What it injects or generates does run.
const POLICY_CONDITIONS: [&str; 8] =
    ["anyPattern", "assert", "error", "exclude", "match", "pattern", "preconditions", "validate"];

fn read(source: &Source, findings: &mut Findings) {
    if source.mentions_key("image") && CONTAINER_LISTS.iter().any(|key| source.mentions_key(key)) {
        for document in source.documents() {
            Walk { findings, visited: HashSet::new() }.visit(document.root(), &Owner::default(), false);
        }
    }
}

/// The innermost Kubernetes object around a node.
#[derive(Default)]
struct Owner {
    workload: Option<Arc<str>>,
    nature: Nature,
}

#[derive(Default, Clone, Copy, PartialEq, Eq, Hash)]
enum Nature {
    /// Its `image` is a reference, whatever it looks like.
    Workload { immutable: bool },
    /// A rule of a policy engine.
    Policy,
    /// It describes other objects and runs nothing.
    Description,
    #[default]
    Unknown,
}

struct Walk<'a> {
    findings: &'a mut Findings,
    /// Aliases can lead to a node any number of times, but in few ways that differ.
    visited: HashSet<(usize, Nature, bool)>,
}

impl Walk<'_> {
    fn visit(&mut self, node: Node, owner: &Owner, lists_containers: bool) {
        if node.text().is_some()
            || (node.is_anchored() && !self.visited.insert((node.id(), owner.nature, lists_containers)))
        {
            return;
        }
        let inner = Owner::of(node, owner);
        let owner = inner.as_ref().unwrap_or(owner);
        if owner.nature == Nature::Description {
            return;
        }
        for item in node.items() {
            if lists_containers {
                self.container(item, owner);
            }
            self.visit(item, owner, false);
        }
        for (key, child) in node.entries() {
            let is_condition = owner.nature == Nature::Policy && POLICY_CONDITIONS.contains(&key);
            if !is_condition && key != "openAPIV3Schema" {
                self.visit(child, owner, CONTAINER_LISTS.contains(&key));
            }
        }
    }

    fn container(&mut self, container: Node, owner: &Owner) {
        let Some(mut finding) =
            container.get("image").and_then(|image| value::whole_reference(Format::Kubernetes, image))
        else {
            return;
        };
        if let Subject::Malformed { text, .. } = &finding.subject
            && is_pattern_or_url(text)
        {
            match owner.nature {
                Nature::Workload { .. } => {}
                Nature::Policy | Nature::Description | Nature::Unknown => return,
            }
        }
        let never_pulled = container.text_at(&["imagePullPolicy"]) == Some("Never");
        if never_pulled && matches!(finding.subject, Subject::Image(_)) {
            finding.skip("`imagePullPolicy: Never` runs an image on the node, not one from a registry");
        }
        finding.workload.clone_from(&owner.workload);
        finding.immutable = owner.nature == Nature::Workload { immutable: true };
        self.findings.add(finding);
    }
}

impl Owner {
    /// `None` unless `node` is an object.
    fn of(node: Node, outer: &Self) -> Option<Self> {
        let kind = clipped(node.text_at(&["kind"])?);
        let api_version = node.text_at(&["apiVersion"]).map(clipped);
        if api_version.is_none() && outer.workload.is_some() && node.get("metadata").is_none() {
            return None;
        }
        let group = api_version.and_then(|text| text.split_once('/')).map_or("", |(group, _)| group);
        let nature = if kind == "CustomResourceDefinition" || group == "constraints.gatekeeper.sh" {
            Nature::Description
        } else if group == "kyverno.io" || group.ends_with(".kyverno.io") {
            Nature::Policy
        } else if BUILT_IN_WORKLOADS.contains(&kind) && !group.contains('.') {
            Nature::Workload { immutable: kind == "Job" && !is_recreated(node) }
        } else {
            Nature::Unknown
        };
        let metadata = |key| node.text_at(&["metadata", key]).map(clipped);
        let workload = match (metadata("namespace"), metadata("name").or_else(|| metadata("generateName"))) {
            (Some(namespace), Some(name)) => format!("{kind} {namespace}/{name}"),
            (None, Some(name)) => format!("{kind} {name}"),
            (_, None) => kind.to_owned(),
        };
        Some(Self { workload: Some(workload.into()), nature })
    }
}

/// Whether Helm, Argo CD or Flux replaces this Job when it changes.
fn is_recreated(job: Node) -> bool {
    const FLUX_FORCE: &str = "kustomize.toolkit.fluxcd.io/force";
    let annotation = |name| job.text_at(&["metadata", "annotations", name]).map(clipped);
    let forces = |options: &str| options.split(',').any(|option| option.trim() == "Force=true");
    let flux_settings = [annotation(FLUX_FORCE), job.text_at(&["metadata", "labels", FLUX_FORCE])];
    annotation("helm.sh/hook").is_some()
        || annotation("argocd.argoproj.io/hook").is_some()
        || annotation("argocd.argoproj.io/sync-options").is_some_and(forces)
        || flux_settings.into_iter().flatten().any(|setting| setting.eq_ignore_ascii_case("enabled"))
}

fn is_pattern_or_url(text: &str) -> bool {
    text.contains(['*', '?', '|']) || text.starts_with(['!', '^']) || text.contains("://")
}
