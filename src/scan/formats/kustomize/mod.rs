//! Finds Kustomize's settings: in a kustomization, and wherever Flux or Argo CD take the same ones.
//!
//! `images` reads the items of an `images` list. Inline patches and Helm values are handed to the
//! readers of their own formats.

pub mod images;

use super::{Reader, helm, kubernetes, objects};
use crate::config::Format;
use crate::scan::deployers::kustomize::reference;
use crate::scan::finding::Finding;
use crate::scan::findings::Findings;
use crate::scan::source::Source;
use crate::scan::{paths, value};
use crate::text::yaml::Node;

pub const READER: Reader = Reader {
    wants: paths::is_yaml_or_json,
    read,
};

const PATCH_LIST_KEYS: [&str; 3] = ["patches", "patchesJson6902", "patchesStrategicMerge"];

pub fn is_kustomization_file(path: &str) -> bool {
    paths::yaml_stem(path).is_some_and(|stem| stem == "kustomization")
}

fn read(source: &Source, findings: &mut Findings) {
    let has_kustomization_name = is_kustomization_file(source.path);
    if !has_kustomization_name && !may_hold_settings(source) {
        return;
    }
    for root in source.roots() {
        // With a `spec`, it is Flux's Kustomization in a file of the same name.
        if has_kustomization_name && root.get("spec").is_none() {
            read_settings(root, findings);
            report_remote_bases(root, findings);
        } else if objects::is_argo_override(source) {
            if let Some(settings) = root.get("kustomize") {
                read_settings(settings, findings);
            }
        } else {
            read_objects(root, findings);
        }
    }
}

fn report_remote_bases(kustomization: Node, findings: &mut Findings) {
    let including_keys = ["resources", "bases", "components"];
    for key in including_keys.into_iter().chain(PATCH_LIST_KEYS) {
        let kind = if including_keys.contains(&key) {
            "base"
        } else {
            "patch"
        };
        for item in findings.unvisited_items(kustomization.get(key), "remote bases") {
            let item = item.get("path").unwrap_or(item);
            let is_url = |text: &&str| is_file_path(item) && reference::is_remote(text);
            let Some(url) = item.text().filter(is_url) else {
                continue;
            };
            // Reports list few of the sites that share a reason, so each reason names its base.
            let url = reference::without_secrets(url);
            let reason = format!(
                "the remote {kind} {url} is never fetched, so its images are not seen; list them \
                 under `images` with a `newTag`, or commit a copy of it"
            );
            let subject = value::skipped(&url, &reason);
            findings.add(Finding::guess(Format::Kustomize, item.offset(), subject));
        }
    }
}

fn may_hold_settings(source: &Source) -> bool {
    source.mentions_any(&["kustomiz", "Kustomiz", "ImageTagTransformer"]) && source.mentions_image()
}

/// Reads the settings inside each Kubernetes object of a document.
fn read_objects(root: Node, findings: &mut Findings) {
    for object in objects::in_document(root) {
        if objects::kind(object) == "ImageTagTransformer" {
            if let Some(entry) = object.get("imageTag") {
                images::read_entry(entry, findings);
            }
            continue;
        }
        let all_settings = settings_in(object, findings);
        // An object with no `spec` is a plain kustomization, which is no workload.
        let workload = if object.get("spec").is_some() {
            objects::workload_name(object)
        } else {
            None
        };
        findings.with_workload(workload, |findings| {
            for settings in all_settings {
                read_settings(settings, findings);
            }
        });
    }
}

/// The maps of an object that hold Kustomize's settings.
fn settings_in<'d>(object: Node<'d>, findings: &mut Findings) -> Vec<Node<'d>> {
    let parents = match (objects::group(object), objects::kind(object)) {
        ("kustomize.config.k8s.io", "Kustomization" | "Component") => return vec![object],
        ("kustomize.toolkit.fluxcd.io" | "", "Kustomization") => {
            return vec![object.get("spec").unwrap_or(object)];
        }
        (_, "HelmRelease") => {
            findings.unvisited_items(object.at(&["spec", "postRenderers"]), "renderers")
        }
        _ => objects::argo_sources(object, "kustomize sources", findings),
    };
    parents
        .into_iter()
        .filter_map(|parent| parent.get("kustomize"))
        .collect()
}

fn read_settings(settings: Node, findings: &mut Findings) {
    for item in findings.unvisited_items(settings.get("images"), "images") {
        if item.is_map() && !item.is_computed() {
            images::read_entry(item, findings);
        } else {
            images::read_argument(item, findings);
        }
    }
    for key in PATCH_LIST_KEYS {
        for item in findings.unvisited_items(settings.get(key), "patches") {
            read_patch_item(item, findings);
        }
    }
    for chart in findings.unvisited_items(settings.get("helmCharts"), "charts") {
        if let Some(values) = chart.get("valuesInline") {
            helm::read_inline_values(values, &helm::Layer::Alone, findings);
        }
    }
}

/// An item of a list of patches is a patch, has one under `patch`, or names a file. The patch
/// itself is a string of YAML, or is written out as a map or a list.
fn read_patch_item(item: Node, findings: &mut Findings) {
    let patch = match item.get("patch") {
        Some(patch) => patch,
        None if is_file_path(item) => return,
        None => item,
    };
    if patch.text().is_some() {
        findings.read_embedded_yaml(Format::Kustomize, patch, read_patch);
    } else {
        read_patch(patch, findings);
    }
}

/// A string of one line with no braces is the path of a file.
fn is_file_path(item: Node) -> bool {
    item.text().is_some_and(|text| !text.contains(['\n', '{']))
}

fn read_patch(patch: Node, findings: &mut Findings) {
    if findings.is_first_visit(patch, "patch") {
        helm::read_objects(patch, findings);
        read_objects(patch, findings);
        kubernetes::walk(patch, Format::Kustomize, findings);
    }
}
