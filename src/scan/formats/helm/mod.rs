//! Finds the images in Helm values: in files of their own, and inside the objects of Flux, Argo CD
//! and k3s.
//!
//! Values name an image as one string, or as an *image map* of parts such as `repository` and
//! `tag`. Each chart decides what its keys mean, so much of this module is an informed guess.
//!
//! - This file finds the sets of values, and `argo` those among an Argo CD source's settings.
//! - `values` walks one set, and `route` is the way from its top to a node.
//! - `keys` holds the entries of one map, and `map` decides whether they are an image map.
//! - For an image map, `naming` puts the name together, `tag` reads the tag and its digest fields,
//!   and `report` adds the finding.
//! - `image` is what the survey remembers of an image map, and `chart` reads a chart's own files.

mod argo;
mod chart;
mod image;
mod keys;
mod map;
mod naming;
mod report;
mod route;
mod tag;
mod values;

use super::{Reader, objects};
use crate::config::Format;
use crate::scan::findings::Findings;
use crate::scan::paths;
use crate::scan::source::Source;
use crate::text::yaml::Node;
pub use chart::TagUse;
pub use image::{ImageMap, Layer};
pub use naming::NameParts;

pub const READER: Reader = Reader { wants, read };

fn wants(path: &str) -> bool {
    paths::is_yaml_or_json(path) || chart::is_template(path)
}

/// Whether the file's name, or a folder called `values` above it, says that it holds Helm values.
pub fn is_values_file(path: &str) -> bool {
    let Some(stem) = paths::yaml_stem(path) else {
        return false;
    };
    if stem.starts_with("values") || stem.ends_with("-values") || stem.ends_with(".values") {
        return true;
    }
    stem != "kustomization" && paths::has_part(paths::folder(path), "values")
}

fn read(source: &Source, findings: &mut Findings) {
    chart::read(source, findings);
    if !paths::is_yaml_or_json(source.path) {
        return;
    }
    let has_values_name = is_values_file(source.path);
    let may_hold_values = has_values_name || source.mentions("Helm") || source.mentions_key("helm");
    if !may_hold_values || !source.mentions_any(&["image", "Image", "tag"]) {
        return;
    }
    let is_argo_override = objects::is_argo_override(source);
    for root in source.roots() {
        if is_argo_override {
            if let Some(settings) = root.get("helm") {
                argo::read(settings, &Layer::File, findings);
            }
        } else if has_values_name && !is_kubernetes_object(root) {
            values::read(root, &Layer::File, findings);
        } else {
            read_objects(root, findings);
        }
    }
}

/// Reads the values that only the file's role shows.
pub fn read_by_role(source: &Source, findings: &mut Findings) {
    let Some(role) = source.role else {
        return;
    };
    for root in source.roots() {
        if role.is_values_file {
            values::read(root, &Layer::File, findings);
        }
    }
}

fn is_kubernetes_object(root: Node) -> bool {
    let has = |key| root.get(key).is_some();
    has("apiVersion") && has("kind") && (has("spec") || has("metadata"))
}

/// Reads the values inside each Kubernetes object of a document.
pub fn read_objects(root: Node, findings: &mut Findings) {
    for object in objects::in_document(root) {
        let workload = objects::workload_name(object);
        let has_name = object.at(&["metadata", "name"]).is_some();
        let layer = match &workload {
            Some(workload) if has_name => Layer::Release(workload.clone()),
            _ => Layer::Alone,
        };
        findings.with_workload(workload, |findings| read_object(object, &layer, findings));
    }
}

fn read_object(object: Node, layer: &Layer, findings: &mut Findings) {
    let values = match objects::kind(object) {
        "HelmRelease" => object.at(&["spec", "values"]),
        "HelmChart" | "HelmChartConfig" => object.at(&["spec", "valuesContent"]),
        _ => None,
    };
    if let Some(values) = values {
        read_inline_values(values, layer, findings);
    }
    for source in objects::argo_sources(object, "helm sources", findings) {
        if let Some(settings) = source.get("helm") {
            argo::read(settings, layer, findings);
        }
    }
}

/// Reads values that stand inside another document, as a map or as a string of YAML.
pub fn read_inline_values(node: Node, layer: &Layer, findings: &mut Findings) {
    if node.text().is_some() {
        findings.read_embedded_yaml(Format::Helm, node, |root, findings| {
            values::read(root, layer, findings);
        });
    } else {
        values::read(node, layer, findings);
    }
}
