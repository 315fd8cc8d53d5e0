//! Identifies a Flux object, and chooses among several objects of one name.
//!
//! One tree often holds the same objects for several clusters. Nothing here builds a kustomization,
//! so a reference is taken to mean the object whose file is nearest to it.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use super::labels::{self, Labels};
use crate::text::yaml::Node;

/// An object's `metadata`, and the file that defines it. It is displayed as `namespace/name`.
#[derive(Debug, Clone)]
pub struct ObjectMeta {
    pub path: Arc<str>,
    pub name: String,
    /// `None` if the namespace is left to a kustomization or a variable, so that it may be any.
    pub namespace: Option<String>,
    pub labels: Labels,
    pub annotations: Labels,
    /// True if the object is an overlay's change to an object in another folder.
    pub is_patch: bool,
}

impl ObjectMeta {
    /// `None` if the object has no name.
    pub fn read(path: &str, object: Node) -> Option<Self> {
        Some(Self {
            path: path.into(),
            name: object.text_at(&["metadata", "name"])?.into(),
            namespace: literal_namespace(object.text_at(&["metadata", "namespace"])),
            labels: labels::read(object.at(&["metadata", "labels"])),
            annotations: labels::read(object.at(&["metadata", "annotations"])),
            is_patch: false,
        })
    }

    /// False only if both the object's namespace and `namespace` are known, and they differ.
    pub fn may_be_in(&self, namespace: Option<&str>) -> bool {
        match (self.namespace.as_deref(), namespace) {
            (Some(own), Some(asked)) => own == asked,
            _ => true,
        }
    }

    /// Whether the object's folder holds `path`, at any depth.
    pub fn is_above(&self, path: &str) -> bool {
        count_common_folders(&self.path, path) == folders(&self.path).count()
    }
}

impl fmt::Display for ObjectMeta {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{namespace}/{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

/// The namespace, unless it is empty or holds a variable.
pub fn literal_namespace(text: Option<&str>) -> Option<String> {
    text.filter(|text| !text.is_empty() && !text.contains(['$', '{']))
        .map(String::from)
}

/// The objects of one kind in a tree, grouped by name. It answers which of them a reference means.
#[derive(Debug)]
pub struct ObjectsByName<T>(HashMap<String, Vec<(ObjectMeta, T)>>);

impl<T> ObjectsByName<T> {
    pub fn new(objects: impl IntoIterator<Item = (ObjectMeta, T)>) -> Self {
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        for (meta, object) in objects {
            let group = by_name.entry(meta.name.clone()).or_default();
            group.push((meta, object));
        }
        for group in by_name.values_mut() {
            group.sort_by(|(one, _), (other, _)| one.path.cmp(&other.path));
        }
        Self(by_name)
    }

    /// The objects that a reference in the file at `from` most likely means, ordered by path. There
    /// are several if nothing tells them apart.
    pub fn nearest(
        &self,
        from: &str,
        namespace: Option<&str>,
        name: &str,
    ) -> Vec<&(ObjectMeta, T)> {
        let Some(group) = self.0.get(name) else {
            return Vec::new();
        };
        let candidates = group.iter().filter(|(meta, _)| meta.may_be_in(namespace));
        let fit = |meta: &ObjectMeta| Fit::of(meta, from, namespace);
        let Some(best) = candidates.clone().map(|(meta, _)| fit(meta)).max() else {
            return Vec::new();
        };
        candidates.filter(|(meta, _)| fit(meta) == best).collect()
    }
}

impl<T> Default for ObjectsByName<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}

/// How well an object fits a reference to it. Greater is better, and each field counts only where
/// those before it are equal.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    is_in_same_file: bool,
    /// How many folders lead to both files.
    common_folders: usize,
    /// How many of the remaining folders have the same name, as in `apps/prod` and `clusters/prod`.
    folders_named_alike: usize,
    is_above_reference: bool,
    is_no_patch: bool,
    has_same_namespace: bool,
}

impl Fit {
    fn of(meta: &ObjectMeta, from: &str, namespace: Option<&str>) -> Self {
        let common_folders = count_common_folders(&meta.path, from);
        let is_named_alike = |own: &&str| folders(from).skip(common_folders).any(|f| f == *own);
        let remaining_folders = folders(&meta.path).skip(common_folders);
        Self {
            is_in_same_file: *meta.path == *from,
            common_folders,
            folders_named_alike: remaining_folders.filter(is_named_alike).count(),
            is_above_reference: meta.is_above(from),
            is_no_patch: !meta.is_patch,
            has_same_namespace: meta.namespace.as_deref() == namespace,
        }
    }
}

/// How many folders, from the root of the tree on, lead to both files.
fn count_common_folders(one_path: &str, other_path: &str) -> usize {
    folders(one_path)
        .zip(folders(other_path))
        .take_while(|(one, other)| one == other)
        .count()
}

/// The folders that lead to a file, from the root of the tree on.
fn folders(path: &str) -> impl Iterator<Item = &str> {
    let mut parts = path.split('/');
    // The last part is the file's own name.
    parts.next_back();
    parts
}
