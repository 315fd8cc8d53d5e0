//! Lists of containers at any depth, so custom resources and patches too.

mod custom;

use std::collections::HashSet;
use std::sync::Arc;

use super::{Reader, objects};
use crate::config::Format;
use crate::scan::Subject;
use crate::scan::findings::Findings;
use crate::scan::source::{self, Source};
use crate::scan::value::{self, clipped};
use crate::text::yaml::Node;

pub const READER: Reader = Reader {
    wants: source::is_yaml_or_json,
    read,
};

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
const POLICY_CONDITIONS: [&str; 8] = [
    "anyPattern",
    "assert",
    "error",
    "exclude",
    "match",
    "pattern",
    "preconditions",
    "validate",
];
/// Beside a name with no tag, these say that something else puts the reference together.
const TAG_KEYS: [&str; 4] = ["tag", "imageTag", "version", "sha"];

fn read(source: &Source, findings: &mut Findings) {
    let has_container = || {
        source.mentions_key("image")
            && (CONTAINER_LISTS.iter().any(|key| source.mentions_key(key))
                || source.mentions_key("reference"))
    };
    let has_patch = || source.mentions_key("op") && source.mentions("ontainers");
    if has_container() || has_patch() || custom::might_be_in(source) {
        source
            .roots()
            .for_each(|root| walk(root, Format::Kubernetes, findings));
    }
}

/// Finds the containers under `node`, as sites of `format`.
pub fn walk(node: Node, format: Format, findings: &mut Findings) {
    if findings.is_first_visit(node, "containers") {
        Walk {
            format,
            findings,
            visited: HashSet::new(),
        }
        .visit(node, &Owner::default(), "");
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
    /// A custom resource whose image fields we know.
    Custom(&'static custom::Known),
    /// A rule of a policy engine.
    Policy,
    /// It describes other objects and runs nothing.
    Description,
    #[default]
    Unknown,
}

/// What the value of a key is.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Role {
    /// One container, or a list of them.
    Containers {
        in_list_only: bool,
    },
    Volumes,
    Other,
}

struct Walk<'a> {
    format: Format,
    findings: &'a mut Findings,
    /// Aliases can lead to a node any number of times, but in few ways that differ.
    visited: HashSet<(usize, Nature, Role)>,
}

impl Walk<'_> {
    fn visit(&mut self, node: Node, owner: &Owner, key: &str) {
        let role = owner.role_of(key);
        if node.text().is_some()
            || (node.is_anchored() && !self.visited.insert((node.id(), owner.nature, role)))
        {
            return;
        }
        let inner = Owner::of(node, owner);
        if let Some(
            inner @ Owner {
                nature: Nature::Custom(known),
                ..
            },
        ) = &inner
        {
            for (map, key) in known.images(node, self.findings) {
                self.image(map, key, inner);
            }
        }
        let owner = inner.as_ref().unwrap_or(owner);
        if owner.nature == Nature::Description {
            return;
        }
        if role
            == (Role::Containers {
                in_list_only: false,
            })
        {
            self.image(node, "image", owner);
        }
        for item in node.items() {
            match role {
                Role::Containers { .. } => self.image(item, "image", owner),
                Role::Volumes => item
                    .get("image")
                    .into_iter()
                    .for_each(|it| self.image(it, "reference", owner)),
                Role::Other => self.operation(item, owner),
            }
            self.visit(item, owner, "");
        }
        for (key, child) in node.entries() {
            let is_condition = owner.nature == Nature::Policy && POLICY_CONDITIONS.contains(&key);
            if !is_condition && key != "openAPIV3Schema" {
                self.visit(child, owner, key);
            }
        }
    }

    /// A step of a JSON patch that sets a container's image, a container, or a list of them.
    fn operation(&mut self, step: Node, owner: &Owner) {
        let (Some("add" | "replace"), Some(path), Some(value)) = (
            step.text_at(&["op"]),
            step.text_at(&["path"]),
            step.get("value"),
        ) else {
            return;
        };
        let is_list = |key: &&str| CONTAINER_LISTS.contains(key);
        match clipped(path)
            .rsplit('/')
            .take(3)
            .collect::<Vec<_>>()
            .as_slice()
        {
            ["image", _, list] if is_list(list) => self.image(step, "value", owner),
            [_, list, ..] if is_list(list) => self.image(value, "image", owner),
            [list, ..] if is_list(list) => self.visit(value, owner, list),
            _ => {}
        }
    }

    fn image(&mut self, map: Node, key: &str, owner: &Owner) {
        let Some(mut finding) = value::reference_under(self.format, map, key) else {
            return;
        };
        let is_set = |key: &&str| map.text_at(&[key]).is_some_and(|text| !text.is_empty());
        match &finding.subject {
            Subject::Malformed { text, .. } if is_pattern_or_url(text) && !owner.runs_it() => {
                return;
            }
            Subject::Image(_) if value::is_never_pulled(map) => finding.skip(value::NEVER_PULLED),
            Subject::Image(_) if map.text_at(&[key]) == Some("auto") => {
                finding.skip("Istio replaces `auto`")
            }
            Subject::Image(image)
                if image.tag().is_none()
                    && let Some(key) = TAG_KEYS.into_iter().find(is_set) =>
            {
                finding.skip(&format!(
                    "its tag seems to come from `{key}`; write the tag after the name"
                ));
            }
            _ => {}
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
        if node.get("apiVersion").is_none()
            && outer.workload.is_some()
            && node.get("metadata").is_none()
        {
            return None;
        }
        let group = objects::group(node);
        let nature = if kind == "CustomResourceDefinition" || group == "constraints.gatekeeper.sh" {
            Nature::Description
        } else if group == "kyverno.io" || group.ends_with(".kyverno.io") {
            Nature::Policy
        } else if BUILT_IN_WORKLOADS.contains(&kind) && !group.contains('.') {
            Nature::Workload {
                immutable: kind == "Job" && !is_recreated(node),
            }
        } else {
            custom::known(group, kind).map_or(Nature::Unknown, Nature::Custom)
        };
        Some(Self {
            workload: objects::label(node),
            nature,
        })
    }

    fn role_of(&self, key: &str) -> Role {
        match self.nature {
            _ if CONTAINER_LISTS.contains(&key) => Role::Containers { in_list_only: true },
            _ if key == "volumes" => Role::Volumes,
            Nature::Custom(known) if known.containers.contains(&key) => Role::Containers {
                in_list_only: false,
            },
            _ => Role::Other,
        }
    }

    fn runs_it(&self) -> bool {
        matches!(self.nature, Nature::Workload { .. } | Nature::Custom(_))
    }
}

/// Whether Helm, Argo CD or Flux replaces this Job when it changes.
fn is_recreated(job: Node) -> bool {
    const FLUX_FORCE: &str = "kustomize.toolkit.fluxcd.io/force";
    let annotation = |name| job.text_at(&["metadata", "annotations", name]).map(clipped);
    let forces = |options: &str| {
        options
            .split(',')
            .any(|option| option.trim() == "Force=true")
    };
    let flux_settings = [
        annotation(FLUX_FORCE),
        job.text_at(&["metadata", "labels", FLUX_FORCE]),
    ];
    annotation("helm.sh/hook").is_some()
        || annotation("argocd.argoproj.io/hook").is_some()
        || annotation("argocd.argoproj.io/sync-options").is_some_and(forces)
        || flux_settings
            .into_iter()
            .flatten()
            .any(|setting| setting.eq_ignore_ascii_case("enabled"))
}

fn is_pattern_or_url(text: &str) -> bool {
    text.contains(['*', '?', '|']) || text.starts_with(['!', '^']) || text.contains("://")
}
