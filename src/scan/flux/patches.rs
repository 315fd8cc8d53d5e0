//! Finds the kustomize patches that may change which tag an ImagePolicy takes.
//!
//! To apply them would need a build of each cluster, so a policy that one of them targets is
//! refused. Used as it is written, that policy could put staging's tag into production.

use regex::Regex;

use super::ObjectMeta;
use super::labels::Selector;
use crate::scan::paths;
use crate::text::yaml::{self, Document, Node};

const POLICY_KIND: &str = "ImagePolicy";

/// Where a kustomization, or Flux's Kustomization, lists its patches.
const PATCH_LISTS: [&[&str]; 4] = [
    &["patches"],
    &["patchesJson6902"],
    &["patchesStrategicMerge"],
    &["spec", "patches"],
];

/// A patch that mentions none of these cannot change which tag a policy takes.
const TAG_CHOOSING_FIELDS: [&str; 4] = [
    "policy:",
    "/spec/policy",
    "filterTags",
    "imageRepositoryRef",
];

/// A patch that may change an ImagePolicy, and the policies that it targets.
#[derive(Debug)]
pub struct Patch {
    /// The file of the kustomization.
    pub path: String,
    /// The name of the patch's own file. `None` if the patch is inline.
    pub file: Option<String>,
    /// `None` matches every name.
    name: Option<Regex>,
    labels: Selector,
    annotations: Selector,
}

impl Patch {
    /// The patches of a kustomization, or of Flux's Kustomization, that may change an ImagePolicy.
    pub fn all_in(path: &str, object: Node) -> Vec<Self> {
        let lists = PATCH_LISTS.into_iter().filter_map(|keys| object.at(keys));
        let entries = lists.flat_map(Node::items);
        entries.flat_map(|entry| Self::read(path, entry)).collect()
    }

    /// Whether the patch applies to this policy.
    pub fn targets(&self, policy: &ObjectMeta) -> bool {
        let name = self.name.as_ref();
        name.is_none_or(|name| name.is_match(&policy.name))
            && self.labels.selects(&policy.labels)
            && self.annotations.selects(&policy.annotations)
    }

    /// Reads one entry of a list of patches. An entry with no `target` gives a patch for each
    /// policy that its documents name.
    fn read(path: &str, entry: Node) -> Vec<Self> {
        let inline_text = entry.text_at(&["patch"]).or(entry.text());
        let documents = match inline_text {
            Some(text) if !may_change_tag(text) => return Vec::new(),
            Some(text) => yaml::parse(text).unwrap_or_default(),
            None => Vec::new(),
        };
        let mut bodies = documents.iter().map(Document::root).filter(may_be_policy);

        let Some(target) = entry.get("target") else {
            return bodies
                .filter_map(|body| body.text_at(&["metadata", "name"]))
                .map(|name| Self::new(path, entry, Some(name)))
                .collect();
        };
        let targets_policies = match target.text_at(&["kind"]) {
            Some(kind) => whole_value_regex(kind).is_some_and(|kind| kind.is_match(POLICY_KIND)),
            None => bodies.next().is_some(),
        };
        if !targets_policies {
            return Vec::new();
        }
        vec![Self::new(path, entry, target.text_at(&["name"]))]
    }

    fn new(path: &str, entry: Node, name: Option<&str>) -> Self {
        let file = entry.text_at(&["path"]).map(paths::file_name);
        Self {
            path: path.into(),
            file: file.map(String::from),
            name: name.and_then(whole_value_regex),
            labels: target_selector(entry, "labelSelector"),
            annotations: target_selector(entry, "annotationSelector"),
        }
    }
}

fn may_change_tag(patch: &str) -> bool {
    TAG_CHOOSING_FIELDS
        .iter()
        .any(|field| patch.contains(field))
}

/// A JSON patch has no kind of its own, so it may be for any.
fn may_be_policy(body: &Node) -> bool {
    let kind = body.text_at(&["kind"]);
    kind.is_none_or(|kind| kind == POLICY_KIND)
}

fn target_selector(entry: Node, key: &str) -> Selector {
    let text = entry.text_at(&["target", key]);
    text.map(Selector::parse).unwrap_or_default()
}

/// Kustomize reads a target's fields as regular expressions that must match the whole value.
fn whole_value_regex(pattern: &str) -> Option<Regex> {
    Regex::new(&format!("^(?:{pattern})$")).ok()
}
