//! Which of several objects of one name is meant. One tree often holds them for several clusters.

use std::collections::HashMap;
use std::fmt;
use std::sync::Arc;

use super::labels::{self, Labels};
use crate::text::yaml::Node;

/// An object's identity, and its file.
#[derive(Debug, Clone)]
pub struct Meta {
    pub path: Arc<str>,
    pub name: String,
    /// `None` if it is left to a kustomization or a variable, so that it may be any.
    pub namespace: Option<String>,
    pub labels: Labels,
    pub annotations: Labels,
    /// It is an overlay's change to an object in another folder.
    pub is_patch: bool,
}

impl Meta {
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

    pub fn may_be_in(&self, namespace: Option<&str>) -> bool {
        self.namespace
            .as_deref()
            .zip(namespace)
            .is_none_or(|(own, asked)| own == asked)
    }

    /// Whether the object's folder holds `path`.
    pub fn is_above(&self, path: &str) -> bool {
        self.nearness(path).0 == folders(&self.path).count()
    }

    /// How many folders lead to both, then how many of the others have one name, as in `apps/prod` and `clusters/prod`.
    pub fn nearness(&self, path: &str) -> (usize, usize) {
        let common = folders(&self.path)
            .zip(folders(path))
            .take_while(|(own, other)| own == other)
            .count();
        let is_shared = |own: &&str| folders(path).skip(common).any(|other| other == *own);
        (
            common,
            folders(&self.path).skip(common).filter(is_shared).count(),
        )
    }
}

impl fmt::Display for Meta {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{namespace}/{}", self.name),
            None => f.write_str(&self.name),
        }
    }
}

pub fn literal_namespace(text: Option<&str>) -> Option<String> {
    text.filter(|text| !text.is_empty() && !text.contains(['$', '{']))
        .map(String::from)
}

fn folders(path: &str) -> impl Iterator<Item = &str> {
    path.rsplit_once('/')
        .into_iter()
        .flat_map(|(folder, _)| folder.split('/'))
}

/// Objects of one kind, by name.
#[derive(Debug)]
pub struct Namesakes<T>(HashMap<String, Vec<(Meta, T)>>);

impl<T> Namesakes<T> {
    pub fn new(objects: impl IntoIterator<Item = (Meta, T)>) -> Self {
        let mut by_name: HashMap<_, Vec<_>> = HashMap::new();
        for (meta, object) in objects {
            by_name
                .entry(meta.name.clone())
                .or_default()
                .push((meta, object));
        }
        by_name
            .values_mut()
            .for_each(|objects| objects.sort_by(|(one, _), (other, _)| one.path.cmp(&other.path)));
        Self(by_name)
    }

    /// Those that a reference in the file at `from` most likely means; several if nothing tells them apart.
    pub fn nearest(&self, from: &str, namespace: Option<&str>, name: &str) -> Vec<&(Meta, T)> {
        let rank = |meta: &Meta| {
            let nearness = (
                *meta.path == *from,
                meta.nearness(from),
                meta.is_above(from),
            );
            (
                nearness,
                !meta.is_patch,
                meta.namespace.as_deref() == namespace,
            )
        };
        let named = self
            .0
            .get(name)
            .into_iter()
            .flatten()
            .filter(|(meta, _)| meta.may_be_in(namespace));
        let best = named.clone().map(|(meta, _)| rank(meta)).max();
        named.filter(|(meta, _)| Some(rank(meta)) == best).collect()
    }
}

impl<T> Default for Namesakes<T> {
    fn default() -> Self {
        Self(HashMap::new())
    }
}
