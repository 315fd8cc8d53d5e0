//! Kustomize patches that may change which tag an ImagePolicy takes. To apply them would need a build of each cluster,
//! so such a policy is refused: as it is written, it could put staging's tag into production.

use regex::Regex;

use super::Meta;
use super::labels::Selector;
use crate::scan::yaml::{self, Node};

const DECISIVE: [&str; 4] = ["policy:", "/spec/policy", "filterTags", "imageRepositoryRef"];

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
        let lists = [&["patches"][..], &["patchesJson6902"], &["spec", "patches"]];
        let entries = lists.into_iter().filter_map(|keys| object.at(keys)).flat_map(Node::items);
        entries.filter_map(|entry| Self::read(path, entry)).collect()
    }

    fn read(path: &str, entry: Node) -> Option<Self> {
        let inline = entry.text_at(&["patch"]);
        if inline.is_some_and(|text| !DECISIVE.iter().any(|key| text.contains(key))) {
            return None;
        }
        let documents = inline.and_then(|text| yaml::parse(text).ok()).unwrap_or_default();
        let (kind, name) = match entry.get("target") {
            Some(target) => (target.text_at(&["kind"]), target.text_at(&["name"])),
            None => {
                documents.first().map(|it| (it.root().text_at(&["kind"]), it.root().text_at(&["metadata", "name"])))?
            }
        };
        let selector = |key| entry.text_at(&["target", key]).map(Selector::parse).unwrap_or_default();
        (kind == Some("ImagePolicy")).then(|| Self {
            path: path.into(),
            file: entry.text_at(&["path"]).and_then(|file| file.rsplit('/').next()).map(String::from),
            name: name.and_then(|name| Regex::new(&format!("^(?:{name})$")).ok()),
            labels: selector("labelSelector"),
            annotations: selector("annotationSelector"),
        })
    }

    pub fn targets(&self, policy: &Meta) -> bool {
        self.name.as_ref().is_none_or(|name| name.is_match(&policy.name))
            && self.labels.selects(&policy.labels)
            && self.annotations.selects(&policy.annotations)
    }
}
