//! Holds the kustomizations of a tree, each with the files and folders that it lists.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;

use crate::scan::cross_file::CrossFileFact;
use crate::scan::deployers::kustomize::{self, Fact, Generator, Kustomization};
use crate::scan::paths::folder;
use crate::survey::tree::folder_prefix;

/// Components and transformers can list each other, so a unit takes in no more than this many.
const MAX_LAYERS: usize = 256;

/// The position of a unit in [`Graph::units`].
pub type UnitId = usize;

/// One set of changes: those of a kustomization, a component or a transformer.
pub type Layer = Arc<Kustomization>;

/// A kustomization together with its components and transformers.
#[derive(Debug, Default)]
pub struct Unit {
    /// In the order in which they apply: its components, itself, and then its transformers.
    pub layers: Vec<Layer>,
    /// What it includes, each with the position of the first layer that applies to it.
    pub members: Vec<(Member, usize)>,
}

#[derive(Debug)]
pub enum Member {
    File(Arc<str>),
    Unit(UnitId),
    /// The manifests in a folder that has no kustomization.
    Plain(PlainFolder),
    Generated(Arc<Generator>),
}

#[derive(Debug, Clone)]
pub struct PlainFolder {
    pub folder: Arc<str>,
    pub is_recursive: bool,
}

#[derive(Debug, Default)]
pub struct Graph {
    pub units: Vec<Unit>,
    /// The kustomization of each folder that has one, and its unit.
    pub folders: BTreeMap<Arc<str>, (Layer, UnitId)>,
    transformers: HashMap<Arc<str>, Vec<Layer>>,
    /// What the `.argocd-source` files of each folder add.
    pub argo_overrides: HashMap<Arc<str>, Vec<Layer>>,
}

impl Graph {
    pub fn new(facts: &[(&Arc<str>, &CrossFileFact)]) -> Self {
        let mut graph = Self::default();
        for (path, fact) in facts {
            match fact {
                CrossFileFact::Kustomizes(fact) => graph.add_fact(path, fact),
                CrossFileFact::Unreadable if kustomize::is_folder_file(path) => {
                    graph.add_folder(Arc::new(Kustomization {
                        is_unreadable: true,
                        may_replace_any: true,
                        ..Kustomization::empty(Arc::clone(path))
                    }));
                }
                _ => {}
            }
        }
        let mut folders: Vec<&(Layer, UnitId)> = graph.folders.values().collect();
        folders.sort_by_key(|(_, id)| *id);
        let units = folders.iter().map(|(settings, _)| graph.unit_of(settings));
        graph.units = units.collect();
        graph
    }

    fn add_fact(&mut self, path: &Arc<str>, fact: &Fact) {
        match fact {
            Fact::Folder(settings) => self.add_folder(Arc::clone(settings)),
            Fact::Transformer(settings) => {
                let in_file = self.transformers.entry(Arc::clone(path)).or_default();
                in_file.push(Arc::clone(settings));
            }
            Fact::ArgoOverride(settings) => {
                let in_folder = self.argo_overrides.entry(folder(path).into()).or_default();
                in_folder.push(Arc::clone(settings));
            }
            Fact::PostRenderer { .. } => {}
        }
    }

    fn add_folder(&mut self, settings: Layer) {
        let id = self.folders.len();
        let entry = self.folders.entry(folder(&settings.path).into());
        entry.or_insert((settings, id));
    }

    pub fn kustomization_in(&self, folder: &str) -> Option<&Layer> {
        self.folders.get(folder).map(|(settings, _)| settings)
    }

    pub fn add(&mut self, unit: Unit) -> UnitId {
        self.units.push(unit);
        self.units.len() - 1
    }

    /// The unit that these settings make.
    pub fn unit_of(&self, settings: &Layer) -> Unit {
        let mut unit = Unit::default();
        self.add_layers(settings, &mut unit, &mut HashSet::new());
        if settings.is_unreadable {
            // Its own folder is where its resources most likely are.
            let own_files = PlainFolder {
                folder: folder(&settings.path).into(),
                is_recursive: false,
            };
            unit.members.push((Member::Plain(own_files), 0));
        }
        unit
    }

    /// A component changes all that has been gathered before it, so it joins its parent's unit.
    fn add_layers(&self, settings: &Layer, unit: &mut Unit, seen: &mut HashSet<Arc<str>>) {
        let first_layer = unit.layers.len();
        for path in &settings.resources {
            let member = match self.folders.get(path) {
                Some((_, id)) => Member::Unit(*id),
                None => Member::File(Arc::clone(path)),
            };
            unit.members.push((member, first_layer));
        }
        for generator in settings.generators.iter().filter(|one| one.creates()) {
            let member = Member::Generated(Arc::clone(generator));
            unit.members.push((member, first_layer));
        }
        for path in &settings.components {
            if let Some(component) = self.kustomization_in(path)
                && seen.len() < MAX_LAYERS
                && seen.insert(Arc::clone(path))
            {
                self.add_layers(component, unit, seen);
            }
        }
        unit.layers.push(Arc::clone(settings));
        for path in &settings.transformers {
            self.add_transformers(path, unit, seen);
        }
    }

    /// `path` is a file of transformers, or a kustomization whose resources are such files.
    fn add_transformers(&self, path: &Arc<str>, unit: &mut Unit, seen: &mut HashSet<Arc<str>>) {
        if seen.len() >= MAX_LAYERS || !seen.insert(Arc::clone(path)) {
            return;
        }
        if let Some(settings) = self.kustomization_in(path) {
            for resource in &settings.resources {
                self.add_transformers(resource, unit, seen);
            }
            return;
        }
        match self.transformers.get(path) {
            Some(layers) => unit.layers.extend(layers.iter().take(MAX_LAYERS).cloned()),
            // The file may hold replacements, which are looked up by a layer's path.
            None => unit
                .layers
                .push(Arc::new(Kustomization::empty(Arc::clone(path)))),
        }
    }

    /// What Flux or Argo CD take from a folder that has no kustomization: its manifests, and each
    /// folder below it that has one.
    pub fn members_of_plain(&self, plain: &PlainFolder) -> Vec<Member> {
        let mut members = vec![Member::Plain(plain.clone())];
        if plain.is_recursive {
            for (below, (settings, id)) in under(&self.folders, &plain.folder) {
                if !settings.is_component && self.is_plain_member(plain, below) {
                    members.push(Member::Unit(*id));
                }
            }
        }
        members
    }

    /// Whether `path` lies in the plain folder, with no kustomization between the two.
    pub fn is_plain_member(&self, plain: &PlainFolder, path: &str) -> bool {
        let mut parent = folder(path);
        while parent != &*plain.folder {
            if !plain.is_recursive || parent.is_empty() || self.folders.contains_key(parent) {
                return false;
            }
            parent = folder(parent);
        }
        true
    }

    /// The folders that some kustomization lists, in whatever role.
    pub fn listed_folders(&self) -> HashSet<&str> {
        let mut listed = HashSet::new();
        for (own_folder, (settings, _)) in &self.folders {
            let paths = settings.resources.iter().chain(&settings.components);
            let paths = paths.chain(&settings.transformers);
            let others = paths.filter(|path| *path != own_folder);
            let folders = others.filter(|path| self.folders.contains_key(*path));
            listed.extend(folders.map(|path| &**path));
        }
        listed
    }
}

/// The entries of a map by path that lie below this folder.
pub fn under<'m, T>(
    by_path: &'m BTreeMap<Arc<str>, T>,
    folder: &str,
) -> impl Iterator<Item = (&'m Arc<str>, &'m T)> + use<'m, T> {
    let prefix: Arc<str> = folder_prefix(folder).into();
    let from_prefix = by_path.range(Arc::clone(&prefix)..);
    from_prefix.take_while(move |(path, _)| path.starts_with(&*prefix))
}
