//! Kustomize patches that may change which tag an ImagePolicy takes. To apply them would need a build of each cluster,
//! so such a policy is refused: as it is written, it could put staging's tag into production.

use regex::Regex;

use super::Meta;
use super::labels::Selector;
use crate::text::yaml::{self, Document, Node};

const KIND: &str = "ImagePolicy";
const DECISIVE: [&str; 4] = [
    "policy:",
    "/spec/policy",
    "filterTags",
    "imageRepositoryRef",
];

#[derive(Debug)]
pub struct Patch {
    /// The file of the kustomization.
    pub path: String,
    /// The name of the patch's own file, unless it is inline.
    pub file: Option<String>,
    name: Option<Regex>,
    labels: Selector,
    annotations: Selector,
}

impl Patch {
    /// Those of a kustomization, or of Flux's Kustomization.
    pub fn all_in(path: &str, object: Node) -> Vec<Self> {
        let lists = [
            &["patches"][..],
            &["patchesJson6902"],
            &["patchesStrategicMerge"],
            &["spec", "patches"],
        ];
        let entries = lists
            .into_iter()
            .filter_map(|keys| object.at(keys))
            .flat_map(Node::items);
        entries.flat_map(|entry| Self::read(path, entry)).collect()
    }

    fn read(path: &str, entry: Node) -> Vec<Self> {
        let inline = entry.text_at(&["patch"]).or(entry.text());
        if inline.is_some_and(|text| !DECISIVE.iter().any(|key| text.contains(key))) {
            return Vec::new();
        }
        let documents = inline
            .and_then(|text| yaml::parse(text).ok())
            .unwrap_or_default();
        // A JSON patch has no kind of its own, so it may be for any.
        let mut own = documents
            .iter()
            .map(Document::root)
            .filter(|it| it.text_at(&["kind"]).is_none_or(|kind| kind == KIND));
        let names: Vec<Option<&str>> = match entry.get("target") {
            Some(target) => {
                let is_ours = match target.text_at(&["kind"]) {
                    Some(kind) => anchored(kind).is_some_and(|kind| kind.is_match(KIND)),
                    None => own.next().is_some(),
                };
                Vec::from_iter(is_ours.then(|| target.text_at(&["name"])))
            }
            None => own
                .filter_map(|it| it.text_at(&["metadata", "name"]))
                .map(Some)
                .collect(),
        };
        let selector = |key| {
            entry
                .text_at(&["target", key])
                .map(Selector::parse)
                .unwrap_or_default()
        };
        let patch = |name: Option<&str>| Self {
            path: path.into(),
            file: entry
                .text_at(&["path"])
                .and_then(|file| file.rsplit('/').next())
                .map(String::from),
            name: name.and_then(anchored),
            labels: selector("labelSelector"),
            annotations: selector("annotationSelector"),
        };
        names.into_iter().map(patch).collect()
    }

    pub fn targets(&self, policy: &Meta) -> bool {
        self.name
            .as_ref()
            .is_none_or(|name| name.is_match(&policy.name))
            && self.labels.selects(&policy.labels)
            && self.annotations.selects(&policy.annotations)
    }
}

/// A target's fields are regular expressions for the whole value.
fn anchored(pattern: &str) -> Option<Regex> {
    Regex::new(&format!("^(?:{pattern})$")).ok()
}
