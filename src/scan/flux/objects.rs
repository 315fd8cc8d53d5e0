//! Reads Flux's image objects from one file, as they are written there.
//!
//! Every field is optional, because an object that lacks a required one may be a kustomize patch.

use super::labels::Selector;
use super::metadata::{ObjectMeta, literal_namespace};
use super::patches::Patch;
use crate::config::tags::Direction;
use crate::text::yaml::{Document, Node};

/// The image objects of one file, and its patches that may change an ImagePolicy. A scan keeps them
/// as a fact, and `tagpin import` reads them too.
#[derive(Debug, Default)]
pub struct Objects {
    pub repositories: Vec<(ObjectMeta, ImageRepository)>,
    pub policies: Vec<(ObjectMeta, ImagePolicy)>,
    pub automations: Vec<(ObjectMeta, Automation)>,
    pub patches: Vec<Patch>,
}

/// The `spec` of an ImageRepository, which names the image whose tags Flux lists.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct ImageRepository {
    pub image: Option<String>,
    /// `exclusionList`: regular expressions for the tags to leave out.
    pub exclusions: Option<Vec<String>>,
    pub suspend: Option<bool>,
}

/// The `spec` of an ImagePolicy, which chooses one of an ImageRepository's tags.
#[derive(Debug, Clone, Default)]
pub struct ImagePolicy {
    /// `imageRepositoryRef`: the namespace, if that is stated, and the name.
    pub repository: Option<(Option<String>, String)>,
    pub order: Option<Order>,
    /// `filterTags.pattern`.
    pub pattern: Option<String>,
    /// `filterTags.extract`.
    pub extract: Option<String>,
    /// `digestReflectionPolicy`.
    pub reflection: Option<String>,
    pub suspend: Option<bool>,
}

/// How an ImagePolicy ranks tags.
#[derive(Debug, Clone)]
pub enum Order {
    /// By version, within this range.
    Semver(String),
    Alphabetical(Direction),
    Numerical(Direction),
    /// The policy's `order` is this text, which is neither `asc` nor `desc`.
    UnknownDirection(String),
}

/// The `spec` of an ImageUpdateAutomation, with which Flux itself writes to marked lines.
#[derive(Debug, Clone, Default)]
pub struct Automation {
    /// The name of its GitRepository.
    pub source: Option<String>,
    pub checkout_branch: Option<String>,
    pub push_branch: Option<String>,
    /// `update.path`, without dots or slashes at its ends.
    pub folder: Option<String>,
    /// `policySelector`: the ImagePolicies whose markers it writes to.
    pub selector: Option<Selector>,
    pub suspend: Option<bool>,
}

impl Objects {
    pub fn read(path: &str, documents: &[Document]) -> Self {
        let mut objects = Self::default();
        for root in documents.iter().map(Document::root) {
            objects.patches.extend(Patch::all_in(path, root));
            objects.add(path, root);
            for item in root.get("items").into_iter().flat_map(Node::items) {
                objects.add(path, item);
            }
        }
        objects
    }

    pub fn is_empty(&self) -> bool {
        self.repositories.is_empty()
            && self.policies.is_empty()
            && self.automations.is_empty()
            && self.patches.is_empty()
    }

    /// Adds `object` if it is one of Flux's image objects.
    pub fn add(&mut self, path: &str, object: Node) {
        let api_version = object.text_at(&["apiVersion"]).unwrap_or_default();
        if !api_version.starts_with("image.toolkit.fluxcd.io/") {
            return;
        }
        let Some(meta) = ObjectMeta::read(path, object) else {
            return;
        };
        let Some(spec) = object.get("spec") else {
            return;
        };
        match object.text_at(&["kind"]).unwrap_or_default() {
            "ImageRepository" => self.repositories.push((meta, ImageRepository::read(spec))),
            "ImagePolicy" => self.policies.push((meta, ImagePolicy::read(spec))),
            "ImageUpdateAutomation" => self.automations.push((meta, Automation::read(spec))),
            _ => {}
        }
    }
}

impl ImageRepository {
    fn read(spec: Node) -> Self {
        Self {
            image: non_empty_text(spec, &["image"]),
            exclusions: spec.get("exclusionList").map(texts_of_items),
            suspend: suspend(spec),
        }
    }
}

impl ImagePolicy {
    fn read(spec: Node) -> Self {
        let namespace = literal_namespace(spec.text_at(&["imageRepositoryRef", "namespace"]));
        let name = non_empty_text(spec, &["imageRepositoryRef", "name"]);
        let extract = non_empty_text(spec, &["filterTags", "extract"]);
        Self {
            repository: name.map(|name| (namespace, name)),
            order: spec.get("policy").and_then(Order::read),
            pattern: non_empty_text(spec, &["filterTags", "pattern"]),
            // Where Flux substitutes variables, `${ts}` has to be written `$${ts}`.
            extract: extract.map(|template| template.replace("$${", "${")),
            reflection: non_empty_text(spec, &["digestReflectionPolicy"]),
            suspend: suspend(spec),
        }
    }
}

impl Order {
    /// If the policy sets several orders, Flux takes the first of these.
    fn read(policy: Node) -> Option<Self> {
        if let Some(range) = policy.text_at(&["semver", "range"]) {
            return Some(Self::Semver(range.into()));
        }
        Self::read_directed(policy, "alphabetical", Self::Alphabetical)
            .or_else(|| Self::read_directed(policy, "numerical", Self::Numerical))
    }

    fn read_directed(policy: Node, key: &str, variant: fn(Direction) -> Self) -> Option<Self> {
        let settings = policy.get(key).filter(|node| !node.is_null())?;
        let order = match settings.text_at(&["order"]).unwrap_or("asc") {
            "asc" => variant(Direction::Asc),
            "desc" => variant(Direction::Desc),
            other => Self::UnknownDirection(other.into()),
        };
        Some(order)
    }
}

impl Automation {
    fn read(spec: Node) -> Self {
        Self {
            source: non_empty_text(spec, &["sourceRef", "name"]),
            checkout_branch: non_empty_text(spec, &["git", "checkout", "ref", "branch"]),
            push_branch: non_empty_text(spec, &["git", "push", "branch"]),
            folder: non_empty_text(spec, &["update", "path"]).map(|path| without_dots(&path)),
            selector: spec.get("policySelector").map(Selector::read),
            suspend: suspend(spec),
        }
    }

    /// Whether Flux would write to the file at `path`.
    pub fn covers(&self, path: &str) -> bool {
        if self.suspend == Some(true) {
            return false;
        }
        let update_path = self.folder.as_deref().unwrap_or_default();
        let mut parts = path.split('/');
        for folder in update_path.split_terminator('/') {
            let Some(part) = parts.next() else {
                return false;
            };
            // A variable in `update.path` may stand for any folder.
            if part != folder && !folder.contains("${") {
                return false;
            }
        }
        true
    }
}

fn non_empty_text(spec: Node, keys: &[&str]) -> Option<String> {
    let text = spec.text_at(keys)?;
    (!text.is_empty()).then(|| text.into())
}

fn texts_of_items(list: Node) -> Vec<String> {
    let texts = list.items().filter_map(Node::text);
    texts.map(String::from).collect()
}

/// The value of `suspend`, in any of the ways in which YAML 1.1 spells it. `None` if it is not set.
fn suspend(spec: Node) -> Option<bool> {
    let text = non_empty_text(spec, &["suspend"])?;
    Some(matches!(&*text.to_ascii_lowercase(), "true" | "yes" | "on"))
}

fn without_dots(path: &str) -> String {
    let folders: Vec<&str> = path
        .split('/')
        .filter(|part| !matches!(*part, "" | "." | ".."))
        .collect();
    folders.join("/")
}
