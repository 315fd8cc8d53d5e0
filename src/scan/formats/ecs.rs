//! The containers of an ECS task definition, as the API, CloudFormation and Pulumi write them.

use super::Reader;
use crate::config::Format;
use crate::scan::findings::Findings;
use crate::scan::source::{self, Source};
use crate::scan::value;
use crate::text::yaml::Node;

pub const READER: Reader = Reader {
    wants: source::is_yaml_or_json,
    read,
};

/// The key of the list, and that of each item's image.
const SPELLINGS: [(&str, &str); 2] = [
    ("containerDefinitions", "image"),
    ("ContainerDefinitions", "Image"),
];

fn read(source: &Source, findings: &mut Findings) {
    if SPELLINGS.iter().any(|(list, _)| source.mentions_key(list)) {
        source
            .roots()
            .for_each(|root| walk(root, Format::Ecs, findings));
    }
}

pub fn walk(node: Node, format: Format, findings: &mut Findings) {
    if node.text().is_some() || (node.is_anchored() && !findings.is_first_visit(node, "task")) {
        return;
    }
    node.items().for_each(|item| walk(item, format, findings));
    for (key, child) in node.entries() {
        match SPELLINGS.iter().find(|(list, _)| *list == key) {
            Some((_, image)) if child.text().is_some() => {
                findings.within(format, child, |list, findings| {
                    containers(list, image, format, findings)
                });
            }
            Some((_, image)) => containers(
                child.get("fn::toJSON").unwrap_or(child),
                image,
                format,
                findings,
            ),
            None if key == "openAPIV3Schema" => {}
            None => walk(child, format, findings),
        }
    }
}

fn containers(list: Node, key: &str, format: Format, findings: &mut Findings) {
    for item in findings.new_items(Some(list), "definitions") {
        // CloudFormation's `!If [condition, container, other]`.
        let choices = findings.new_items(Some(item.get("Fn::If").unwrap_or(item)), "choices");
        choices
            .into_iter()
            .chain([item])
            .for_each(|it| container(it, key, format, findings));
    }
}

/// A map in place of the image is a function call, such as `Fn::Sub` or `fn::join`.
pub fn container(container: Node, key: &str, format: Format, findings: &mut Findings) {
    if let Some(image) = container.get(key) {
        findings.add(
            value::reference_under(format, container, key)
                .unwrap_or_else(|| value::computed(format, image)),
        );
    }
}
