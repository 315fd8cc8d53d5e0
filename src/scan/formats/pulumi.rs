//! Pulumi YAML programs, and the config of a stack.

use super::{Reader, ecs, helm, kubernetes};
use crate::config::Format;
use crate::scan::findings::Findings;
use crate::scan::source::{self, Source};
use crate::scan::value::{self, clipped};
use crate::text::yaml::Node;

pub const READER: Reader = Reader { wants, read };

fn wants(path: &str) -> bool {
    source::yaml_stem(path)
        .is_some_and(|stem| matches!(&*stem, "pulumi" | "main") || is_stack(&stem))
}

fn is_stack(stem: &str) -> bool {
    stem.starts_with("pulumi.")
}

fn read(source: &Source, findings: &mut Findings) {
    if !source.mentions("image") && !source.mentions("Image") {
        return;
    }
    let of_stack = source::yaml_stem(source.path).is_some_and(|stem| is_stack(&stem));
    for root in source.roots() {
        if of_stack {
            root.get("config")
                .into_iter()
                .for_each(|node| config(node, findings));
        }
        for (name, node) in root.get("resources").into_iter().flat_map(Node::entries) {
            let workload = format!("resource {}", clipped(name));
            findings.of_workload(Some(workload.into()), |findings| resource(node, findings));
        }
    }
}

fn resource(resource: Node, findings: &mut Findings) {
    let (Some(kind), Some(properties)) = (resource.text_at(&["type"]), resource.get("properties"))
    else {
        return;
    };
    if kind.starts_with("kubernetes:helm.sh/") {
        properties
            .get("values")
            .into_iter()
            .for_each(|values| helm::inline_values(values, &helm::Layer::Alone, findings));
    } else if kind.starts_with("kubernetes:") {
        kubernetes::walk(properties, Format::Pulumi, findings);
    } else if kind.starts_with("awsx:ecs") {
        let task = properties.get("taskDefinitionArgs").unwrap_or(properties);
        let named = task
            .get("containers")
            .filter(|map| findings.is_first_visit(*map, "named containers"));
        let named = named
            .into_iter()
            .flat_map(Node::entries)
            .map(|(_, container)| container);
        for container in task.get("container").into_iter().chain(named) {
            ecs::container(container, "image", Format::Pulumi, findings);
        }
    } else if kind.starts_with("aws") {
        ecs::walk(properties, Format::Pulumi, findings);
    }
}

/// Structured config is searched too.
fn config(node: Node, findings: &mut Findings) {
    if node.is_anchored() && !findings.is_first_visit(node, "config") {
        return;
    }
    node.items().for_each(|item| config(item, findings));
    for (key, child) in node.pairs() {
        let names_image = key
            .text()
            .is_some_and(|key| key.ends_with("image") || key.ends_with("Image"));
        match names_image
            .then(|| value::tagged_reference(Format::Pulumi, child))
            .flatten()
        {
            Some(finding) => findings.add(finding.also_at(key)),
            None => config(child, findings),
        }
    }
}
