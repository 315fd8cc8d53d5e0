//! Answers what includes a file, on the way up from it to the roots.

use std::collections::{BTreeSet, HashMap, HashSet};
use std::sync::Arc;

use super::graph::{Graph, Layer, Member, PlainFolder, UnitId};
use super::root::Root;
use crate::scan::paths::folder;

/// The roots of a tree, and all that they include. The survey keeps it.
#[derive(Debug, Default)]
pub struct Roots {
    roots: Vec<Root>,
    pub(super) graph: Graph,
    /// What is applied to some unknown folder at or below a known one.
    pub(super) vague: Vec<(Arc<str>, Layer)>,
    root_positions: HashMap<UnitId, usize>,
    unit_includers: HashMap<UnitId, Vec<Includer>>,
    /// For resources, and for the files of patches and of Helm values.
    file_includers: HashMap<Arc<str>, Vec<Includer>>,
    plain_includers: HashMap<Arc<str>, Vec<(PlainFolder, Includer)>>,
    /// For the files in which a layer's settings are written.
    settings_users: HashMap<Arc<str>, Vec<Includer>>,
}

/// A unit that includes something, and the position of its first layer that applies to that.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) struct Includer {
    pub unit: UnitId,
    pub layer: usize,
}

impl Roots {
    /// Only the units that a root leads to count. A kustomization that Flux edits before it builds
    /// it is not built as it is written.
    pub(super) fn new(graph: Graph, mut roots: Vec<Root>, vague: Vec<(Arc<str>, Layer)>) -> Self {
        roots.sort_by_key(|root| (Arc::clone(&root.path), root.line));
        let positions = roots.iter().enumerate();
        let mut result = Self {
            root_positions: positions.map(|(index, root)| (root.unit, index)).collect(),
            vague,
            ..Self::default()
        };
        let mut waiting: Vec<UnitId> = roots.iter().rev().map(|root| root.unit).collect();
        let mut seen = HashSet::new();
        while let Some(unit) = waiting.pop() {
            if seen.insert(unit) {
                result.add_members(&graph, unit, &mut waiting);
                result.add_layers(&graph, unit);
            }
        }
        result.roots = roots;
        result.graph = graph;
        result
    }

    fn add_members(&mut self, graph: &Graph, unit: UnitId, waiting: &mut Vec<UnitId>) {
        for &(ref member, layer) in &graph.units[unit].members {
            let includer = Includer { unit, layer };
            match member {
                Member::File(path) => add(&mut self.file_includers, path, includer),
                Member::Unit(id) => {
                    self.unit_includers.entry(*id).or_default().push(includer);
                    waiting.push(*id);
                }
                Member::Plain(plain) => {
                    let includers = self.plain_includers.entry(Arc::clone(&plain.folder));
                    includers.or_default().push((plain.clone(), includer));
                }
                Member::Generated(_) => {}
            }
        }
    }

    fn add_layers(&mut self, graph: &Graph, unit: UnitId) {
        for (layer, settings) in graph.units[unit].layers.iter().enumerate() {
            let includer = Includer { unit, layer };
            for path in settings.patch_files.iter().chain(&settings.values_files) {
                add(&mut self.file_includers, path, includer);
            }
            add(&mut self.settings_users, &settings.path, includer);
            for rule in &settings.images {
                add(&mut self.settings_users, &rule.path, includer);
            }
            for path in &settings.added_from {
                add(&mut self.settings_users, path, includer);
            }
        }
    }

    /// The roots that kustomize builds, ordered by path and then by line.
    pub fn builds(&self) -> impl Iterator<Item = &Root> {
        self.roots.iter().filter(|root| root.is_kustomized)
    }

    /// Those of [`Self::builds`] that read this file: as a resource, a patch or a kustomization.
    pub fn builds_including(&self, path: &str) -> Vec<&Root> {
        let mut waiting = self.includers_of_file(path);
        waiting.extend_from_slice(self.users_of_settings(path));
        let mut seen = HashSet::new();
        let mut positions = BTreeSet::new();
        while let Some(Includer { unit, .. }) = waiting.pop() {
            if seen.insert(unit) {
                positions.extend(self.root_positions.get(&unit).copied());
                waiting.extend_from_slice(self.includers_of_unit(unit));
            }
        }
        let roots = positions.into_iter().map(|position| &self.roots[position]);
        roots.filter(|root| root.is_kustomized).collect()
    }

    pub(super) fn root_of(&self, unit: UnitId) -> Option<&Root> {
        self.roots.get(*self.root_positions.get(&unit)?)
    }

    pub(super) fn includers_of_unit(&self, unit: UnitId) -> &[Includer] {
        self.unit_includers.get(&unit).map_or(&[], Vec::as_slice)
    }

    pub(super) fn users_of_settings(&self, path: &str) -> &[Includer] {
        self.settings_users.get(path).map_or(&[], Vec::as_slice)
    }

    pub(super) fn includers_of_file(&self, path: &str) -> Vec<Includer> {
        let mut includers = self.file_includers.get(path).cloned().unwrap_or_default();
        let mut below = path;
        while !below.is_empty() && !self.plain_includers.is_empty() {
            below = folder(below);
            for (plain, includer) in self.plain_includers.get(below).into_iter().flatten() {
                if self.graph.is_plain_member(plain, path) {
                    includers.push(*includer);
                }
            }
        }
        includers
    }
}

fn add(includers: &mut HashMap<Arc<str>, Vec<Includer>>, path: &Arc<str>, includer: Includer) {
    let of_path = includers.entry(Arc::clone(path)).or_default();
    if of_path.last() != Some(&includer) {
        of_path.push(includer);
    }
}
