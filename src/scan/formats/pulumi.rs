//! Finds the images in Pulumi YAML programs, and in the config of a stack.
//!
//! A resource's properties are Helm values, a Kubernetes object or an ECS task, so the readers of
//! those formats do most of the work.

use super::{Reader, ecs, helm, kubernetes};
use crate::config::Format;
use crate::scan::findings::Findings;
use crate::scan::source::Source;
use crate::scan::value::clipped;
use crate::scan::{paths, reference};
use crate::text::yaml::Node;

pub const READER: Reader = Reader { wants, read };

/// A program is `Pulumi.yaml` or `Main.yaml`, and a stack's config is `Pulumi.STACK.yaml`.
fn wants(path: &str) -> bool {
    let Some(stem) = paths::yaml_stem(path) else {
        return false;
    };
    stem == "pulumi" || stem == "main" || is_stack(&stem)
}

fn is_stack(stem: &str) -> bool {
    stem.starts_with("pulumi.")
}

fn read(source: &Source, findings: &mut Findings) {
    if !source.mentions_image() {
        return;
    }
    let is_stack_file = paths::yaml_stem(source.path).is_some_and(|stem| is_stack(&stem));
    for root in source.roots() {
        if is_stack_file && let Some(config) = root.get("config") {
            read_config(config, findings);
        }
        for (name, resource) in root.get("resources").into_iter().flat_map(Node::entries) {
            let workload = format!("resource {}", clipped(name));
            findings.with_workload(Some(workload.into()), |findings| {
                read_resource(resource, findings);
            });
        }
    }
}

fn read_resource(resource: Node, findings: &mut Findings) {
    let Some(resource_type) = resource.text_at(&["type"]) else {
        return;
    };
    let Some(properties) = resource.get("properties") else {
        return;
    };
    if resource_type.starts_with("kubernetes:helm.sh/") {
        if let Some(values) = properties.get("values") {
            helm::read_inline_values(values, &helm::Layer::Alone, findings);
        }
    } else if resource_type.starts_with("kubernetes:") {
        kubernetes::walk(properties, Format::Pulumi, findings);
    } else if resource_type.starts_with("awsx:ecs") {
        read_awsx_task(properties, findings);
    } else if resource_type.starts_with("aws") {
        ecs::walk(properties, Format::Pulumi, findings);
    }
}

/// A task of the `awsx` package has one `container`, or a map of `containers` by name.
fn read_awsx_task(properties: Node, findings: &mut Findings) {
    let task = properties.get("taskDefinitionArgs").unwrap_or(properties);
    if let Some(container) = task.get("container") {
        ecs::read_container(container, "image", Format::Pulumi, findings);
    }
    if let Some(containers) = task.get("containers")
        && findings.is_first_visit(containers, "named containers")
    {
        for (_, container) in containers.entries() {
            ecs::read_container(container, "image", Format::Pulumi, findings);
        }
    }
}

/// Finds the tagged references under keys that end in `image`, at any depth of a stack's config.
fn read_config(node: Node, findings: &mut Findings) {
    if node.is_anchored() && !findings.is_first_visit(node, "config") {
        return;
    }
    for item in node.items() {
        read_config(item, findings);
    }
    for (key, value) in node.pairs() {
        let name = key.text().unwrap_or_default();
        let names_image = name.ends_with("image") || name.ends_with("Image");
        if names_image && let Some(mut finding) = reference::if_tagged(Format::Pulumi, value) {
            finding.accept_marker_at(key);
            findings.add(finding);
        } else {
            read_config(value, findings);
        }
    }
}
