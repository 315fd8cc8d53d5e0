//! Finds the objects that a reference by kind, name and namespace most likely means.

use std::collections::HashMap;
use std::sync::Arc;

use serde_json::Value;

use super::instance::Instance;
use crate::scan::deployers::flux::Kind;
use crate::scan::flux::metadata::literal_namespace;
use crate::scan::paths::folder;
use crate::text::text_of;

/// Instances, by their kind and by each name that they have had. A reference may hold an earlier
/// name, because kustomize can be told to change references along with names.
#[derive(Debug, Default)]
pub struct Catalog {
    pub instances: Vec<Instance>,
    positions: HashMap<(Kind, String), Vec<Listed>>,
}

#[derive(Debug)]
struct Listed {
    position: usize,
    namespace: Option<String>,
}

/// What a `sourceRef`, a `chartRef` or an item of `valuesFrom` names.
pub struct ObjectReference {
    /// As it is written, so it may be no [`Kind`].
    pub kind: String,
    pub name: String,
    /// `None` if the files do not show it, so that it may be any.
    pub namespace: Option<String>,
}

/// How well an object fits a reference. Greater is better, and each field counts only where those
/// before it are equal.
#[derive(PartialEq, Eq, PartialOrd, Ord)]
struct Fit {
    is_in_same_cluster: bool,
    has_same_namespace: bool,
    is_in_same_build: bool,
    /// How many layers, from the outermost on, both objects pass through.
    shared_layers: usize,
    is_in_same_file: bool,
    is_in_same_folder: bool,
}

impl ObjectReference {
    /// Reads a reference that stands in `referrer`, whose namespace it has unless it names another.
    pub fn read(reference: &Value, referrer: &Instance) -> Self {
        let namespace = match text_of(&reference["namespace"]) {
            Some(namespace) => literal_namespace(Some(&namespace)),
            None => referrer.namespace(),
        };
        Self {
            kind: text_of(&reference["kind"]).unwrap_or_default(),
            name: text_of(&reference["name"]).unwrap_or_default(),
            namespace,
        }
    }
}

impl std::fmt::Display for ObjectReference {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match &self.namespace {
            Some(namespace) => write!(f, "{} {namespace}/{}", self.kind, self.name),
            None => write!(f, "{} {}", self.kind, self.name),
        }
    }
}

impl Catalog {
    pub fn add(&mut self, instance: Instance) {
        for name in &instance.names {
            let listed = self.positions.entry((instance.kind(), name.clone()));
            listed.or_default().push(Listed {
                position: self.instances.len(),
                namespace: instance.namespace(),
            });
        }
        self.instances.push(instance);
    }

    pub fn of_kind(&self, kind: Kind) -> impl Iterator<Item = &Instance> {
        self.instances.iter().filter(move |one| one.kind() == kind)
    }

    /// The objects that fit a reference in `referrer` best. There are several if nothing tells them
    /// apart.
    pub fn find(&self, reference: &ObjectReference, referrer: &Instance) -> Vec<&Instance> {
        let listed = Kind::named(&reference.kind)
            .and_then(|kind| self.positions.get(&(kind, reference.name.clone())));
        let mut best = Vec::new();
        let mut best_fit = None;
        for one in listed.into_iter().flatten() {
            let has_same_namespace = one.namespace == reference.namespace;
            if !has_same_namespace && one.namespace.is_some() && reference.namespace.is_some() {
                continue;
            }
            let candidate = &self.instances[one.position];
            let fit = Some(Fit::of(candidate, referrer, has_same_namespace));
            if fit > best_fit {
                best = vec![candidate];
                best_fit = fit;
            } else if fit == best_fit {
                best.push(candidate);
            }
        }
        best
    }
}

impl Fit {
    fn of(candidate: &Instance, referrer: &Instance, has_same_namespace: bool) -> Self {
        let path = &candidate.object.written.path;
        let referrer_path = &referrer.object.written.path;
        let outer_layers = candidate.layers.iter().rev();
        let pairs = outer_layers.zip(referrer.layers.iter().rev());
        Self {
            is_in_same_cluster: candidate.scope.cluster == referrer.scope.cluster,
            has_same_namespace,
            is_in_same_build: candidate.scope.build == referrer.scope.build,
            shared_layers: pairs.take_while(|(a, b)| Arc::ptr_eq(a, b)).count(),
            is_in_same_file: path == referrer_path,
            is_in_same_folder: folder(path) == folder(referrer_path),
        }
    }
}
