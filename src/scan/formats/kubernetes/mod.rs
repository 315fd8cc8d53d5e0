//! Finds the images of Kubernetes containers. It looks for lists of containers at any depth, so it
//! reads custom resources and patches too.
//!
//! This file walks a document. `owner` says what the object around a container means for its image,
//! and `custom` lists the custom resources that name images in other places. `openshift` finds
//! the containers that an image stream supplies.

mod custom;
mod openshift;
mod owner;

use std::collections::HashSet;
use std::sync::Arc;

use super::{Reader, objects};
use crate::config::{Format, ImageFields};
use crate::scan::findings::Findings;
use crate::scan::source::Source;
use crate::scan::stated_version::StatedVersion;
use crate::scan::{Subject, paths, reference, value};
use crate::text::yaml::Node;
use custom::ImageField;
pub use custom::is_custom_kind;
use owner::{ObjectClass, Owner};

pub const READER: Reader = Reader {
    wants: paths::is_yaml_or_json,
    read,
};

const CONTAINER_LIST_KEYS: [&str; 3] = ["containers", "initContainers", "ephemeralContainers"];

/// Beside a name with no tag, these keys say that something else puts the reference together.
const TAG_KEYS: [&str; 4] = ["tag", "imageTag", "version", "sha"];

/// The label under which a walk is recorded as a visit.
const WALKED: &str = "containers";

fn read(source: &Source, findings: &mut Findings) {
    let is_described = |entry: &ImageFields| source.mentions(&entry.kind);
    let may_have_image = may_have_container(source)
        || may_have_json_patch(source)
        || custom::might_be_in(source)
        || source.mentions("lookupPolicy")
        || findings.image_fields.iter().any(is_described);
    if may_have_image {
        for root in source.roots() {
            // No later reader looks for containers, and a file may have millions of documents, so
            // these visits are not recorded.
            if !findings.was_visited(root, WALKED) {
                walk_unvisited(root, Format::Kubernetes, findings);
            }
        }
    }
}

/// An image volume counts too. It has its image under `image.reference`.
fn may_have_container(source: &Source) -> bool {
    source.mentions_key("image")
        && (source.mentions_any_key(&CONTAINER_LIST_KEYS) || source.mentions_key("reference"))
}

fn may_have_json_patch(source: &Source) -> bool {
    // One search for `ontainers` finds both `containers` and `initContainers`.
    source.mentions_key("op") && source.mentions("ontainers")
}

/// Finds the containers at any depth under `node`, as sites of `format`.
pub fn walk(node: Node, format: Format, findings: &mut Findings) {
    if findings.is_first_visit(node, WALKED) {
        walk_unvisited(node, format, findings);
    }
}

fn walk_unvisited(node: Node, format: Format, findings: &mut Findings) {
    let mut walker = Walker {
        format,
        findings,
        visited: HashSet::new(),
    };
    walker.visit(node, &Owner::default(), Role::Other);
}

/// What a value is, to judge by its key.
#[derive(Clone, Copy, PartialEq, Eq, Hash)]
enum Role {
    ContainerList,
    /// A custom resource's key for one container, or for a list of them.
    ContainerOrList,
    VolumeList,
    Other,
}

impl Role {
    fn of(key: &str, owner: &Owner) -> Self {
        if CONTAINER_LIST_KEYS.contains(&key) {
            Self::ContainerList
        } else if key == "volumes" {
            Self::VolumeList
        } else if owner.has_containers_under(key) {
            Self::ContainerOrList
        } else {
            Self::Other
        }
    }
}

/// One walk through a document, or through a part of one.
struct Walker<'a> {
    format: Format,
    findings: &'a mut Findings,
    /// The ids of the anchored nodes that have been visited, and as what. Aliases can lead to a
    /// node any number of times, but only its owner's class and its role change what is found.
    visited: HashSet<(usize, ObjectClass, Role)>,
}

impl Walker<'_> {
    fn visit(&mut self, node: Node, outer: &Owner, role: Role) {
        let is_scalar = node.text().is_some();
        if is_scalar {
            return;
        }
        if node.is_anchored() && !self.visited.insert((node.id(), outer.class, role)) {
            return;
        }
        let object = Owner::of(node, outer);
        if let Some(object) = &object {
            self.read_custom_fields(node, object);
            self.findings.facts.extend(openshift::local_stream(node));
        }
        let owner = object.as_ref().unwrap_or(outer);
        if owner.class == ObjectClass::Description {
            return;
        }

        if role == Role::ContainerOrList {
            self.read_image(node, "image", owner);
        }
        for item in node.items() {
            self.read_item(item, owner, role);
            self.visit(item, owner, Role::Other);
        }
        for (key, value) in node.entries() {
            if !owner.has_condition_under(key) && key != objects::SCHEMA_KEY {
                self.visit(value, owner, Role::of(key, owner));
            }
        }
    }

    /// Reads the fields that the table of custom resources or the settings name for this object.
    fn read_custom_fields(&mut self, object: Node, owner: &Owner) {
        let mut paths: Vec<&str> = Vec::new();
        if let ObjectClass::Custom(resource) = owner.class {
            paths.extend(resource.image_paths);
        }
        let entries = Arc::clone(&self.findings.image_fields);
        for entry in entries.iter() {
            if entry.applies_to(objects::group(object), objects::kind(object)) {
                paths.extend(entry.paths.iter().map(String::as_str));
            }
        }
        for path in paths {
            for field in custom::fields_at(object, path, self.findings) {
                self.read_field(&field, owner);
            }
        }
    }

    fn read_item(&mut self, item: Node, owner: &Owner, list_role: Role) {
        match list_role {
            Role::ContainerList | Role::ContainerOrList => self.read_image(item, "image", owner),
            Role::VolumeList => {
                if let Some(image_volume) = item.get("image") {
                    self.read_image(image_volume, "reference", owner);
                }
            }
            Role::Other => self.read_patch_operation(item, owner),
        }
    }

    /// Reads an operation of a JSON patch that sets a container's image, a container, or a list of
    /// containers.
    fn read_patch_operation(&mut self, operation: Node, owner: &Owner) {
        if !matches!(operation.text_at(&["op"]), Some("add" | "replace")) {
            return;
        }
        let Some(path) = operation.text_at(&["path"]) else {
            return;
        };
        let Some(new_value) = operation.get("value") else {
            return;
        };
        let mut segments = value::clipped(path).rsplit('/');
        let last = segments.next();
        let parent = segments.next();
        let grandparent = segments.next();
        let is_list = |key: Option<&str>| key.is_some_and(|key| CONTAINER_LIST_KEYS.contains(&key));

        if last == Some("image") && is_list(grandparent) {
            self.read_image(operation, "value", owner);
        } else if is_list(parent) {
            self.read_image(new_value, "image", owner);
        } else if is_list(last) {
            self.visit(new_value, owner, Role::ContainerList);
        }
    }

    /// Adds the finding for the reference under `key` of `map`, if there is one.
    fn read_image(&mut self, map: Node, key: &str, owner: &Owner) {
        if let Some((key, value)) = map.entry(key) {
            let field = ImageField {
                parent: map,
                key: Some(key),
                value,
            };
            self.read_field(&field, owner);
        }
    }

    fn read_field(&mut self, field: &ImageField, owner: &Owner) {
        let Some(mut finding) = reference::in_node(self.format, field.value) else {
            return;
        };
        if let Some(key) = field.key {
            finding.accept_marker_at(key);
        }
        let map = field.parent;
        // In an object that is not known to run its images, a pattern or a URL is no mistake.
        if let Subject::Malformed { text, .. } = &finding.subject
            && is_pattern_or_url(text)
            && !owner.runs_images()
        {
            return;
        }
        if owner.streams.supplies(map, finding.subject.image()) {
            finding.skip(openshift::REASON);
        } else if let Subject::Image(image) = &finding.subject {
            if value::is_never_pulled(map) {
                finding.skip(value::NEVER_PULLED);
            } else if field.value.text() == Some("auto") {
                finding.skip("Istio replaces `auto`");
            } else if image.tag().is_none()
                && let Some(tag_key) = tag_key_in(map)
            {
                finding.skip(&format!(
                    "its tag seems to come from `{tag_key}`; write the tag after the name"
                ));
            }
        }
        match field.key.and_then(Node::text) {
            // An image volume may mount any artifact.
            Some("reference") => finding.needs = None,
            // A version says nothing of the other images in its map, such as an `exporterImage`.
            Some("image" | "imageName") => finding.stated_version = StatedVersion::in_map(map),
            _ => {}
        }
        finding.workload.clone_from(&owner.workload);
        finding.immutable = owner.class == ObjectClass::ImmutableWorkload;
        self.findings.add(finding);
    }
}

/// The first of the [`TAG_KEYS`] that has a value in `map`.
fn tag_key_in(map: Node) -> Option<&'static str> {
    let has_value = |key: &&str| map.text_at(&[key]).is_some_and(|text| !text.is_empty());
    TAG_KEYS.into_iter().find(has_value)
}

fn is_pattern_or_url(text: &str) -> bool {
    text.contains(['*', '?', '|']) || text.starts_with(['!', '^']) || text.contains("://")
}
