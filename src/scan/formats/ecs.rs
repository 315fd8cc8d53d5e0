//! Finds the containers of ECS task definitions, as the API, CloudFormation and Pulumi write them.

use super::{Reader, objects};
use crate::config::Format;
use crate::scan::findings::Findings;
use crate::scan::source::Source;
use crate::scan::{paths, reference};
use crate::text::yaml::Node;

pub const READER: Reader = Reader {
    wants: paths::is_yaml_or_json,
    read,
};

/// One way to spell the keys of a task definition.
struct Spelling {
    /// The key of the list of containers.
    list_key: &'static str,
    /// The key of each container's image.
    image_key: &'static str,
}

/// The API's spelling, and CloudFormation's.
const SPELLINGS: [Spelling; 2] = [
    Spelling {
        list_key: "containerDefinitions",
        image_key: "image",
    },
    Spelling {
        list_key: "ContainerDefinitions",
        image_key: "Image",
    },
];

fn read(source: &Source, findings: &mut Findings) {
    let is_mentioned = |spelling: &Spelling| source.mentions_key(spelling.list_key);
    if !SPELLINGS.iter().any(is_mentioned) {
        return;
    }
    for root in source.roots() {
        walk(root, Format::Ecs, findings);
    }
}

/// Finds the lists of container definitions at any depth under `node`, as sites of `format`.
pub fn walk(node: Node, format: Format, findings: &mut Findings) {
    let is_scalar = node.text().is_some();
    if is_scalar || (node.is_anchored() && !findings.is_first_visit(node, "task")) {
        return;
    }
    for item in node.items() {
        walk(item, format, findings);
    }
    for (key, value) in node.entries() {
        if let Some(spelling) = SPELLINGS.iter().find(|spelling| spelling.list_key == key) {
            read_definitions(value, spelling.image_key, format, findings);
        } else if key != objects::SCHEMA_KEY {
            walk(value, format, findings);
        }
    }
}

/// The definitions are a list, a string of JSON that holds one, or Pulumi's `fn::toJSON` of one.
fn read_definitions(value: Node, image_key: &str, format: Format, findings: &mut Findings) {
    if value.text().is_some() {
        findings.read_embedded_yaml(format, value, |list, findings| {
            read_list(list, image_key, format, findings);
        });
    } else {
        let list = value.get("fn::toJSON").unwrap_or(value);
        read_list(list, image_key, format, findings);
    }
}

fn read_list(list: Node, image_key: &str, format: Format, findings: &mut Findings) {
    for item in findings.unvisited_items(Some(list), "definitions") {
        // In CloudFormation an item may be `!If [condition, container, other container]`.
        let choices = item.get("Fn::If").unwrap_or(item);
        for choice in findings.unvisited_items(Some(choices), "choices") {
            read_container(choice, image_key, format, findings);
        }
        read_container(item, image_key, format, findings);
    }
}

/// Adds the finding for one container, if it has an image.
pub fn read_container(container: Node, image_key: &str, format: Format, findings: &mut Findings) {
    let Some(image) = container.get(image_key) else {
        return;
    };
    // A map in place of the image is a function call, such as `Fn::Sub` or `fn::join`.
    let finding = reference::under_key(format, container, image_key)
        .unwrap_or_else(|| reference::computed(format, image));
    findings.add(finding);
}
