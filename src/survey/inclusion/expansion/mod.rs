//! Finds the roots of a tree, and follows each through the Flux Kustomizations and Applications
//! that it holds. This file decides where to start, and `appliers` follows those objects.

mod appliers;

use std::collections::HashSet;
use std::sync::Arc;

use super::applied::{self, AppliedFolder, BOOTSTRAP_NAME};
use super::catalog::Catalog;
use super::graph::{Graph, Layer, Unit, UnitId};
use super::instance::{Instance, Scope};
use super::reader::{Extent, Reader};
use super::root::Root;
use super::walk::{ObjectsByFile, Walk, Way, walk};
use crate::scan::deployers::flux::{Kind, WrittenObject};
use crate::scan::deployers::kustomize::Kustomization;
use crate::survey::Tree;

/// The steps that all the walks of one tree may take together, and the objects that they may find.
const MAX_STEPS: usize = 5_000_000;
const MAX_INSTANCES: usize = 100_000;

/// What is found.
#[derive(Default)]
pub struct Expanded {
    pub roots: Vec<Root>,
    /// What is applied to some unknown folder at or below a known one.
    pub vague: Vec<(Arc<str>, Layer)>,
    pub catalog: Catalog,
    /// True if a bound was met, so that some ways of including an object are missing.
    pub is_cut_short: bool,
}

pub fn expand(graph: &mut Graph, objects: &ObjectsByFile, tree: &dyn Tree) -> Expanded {
    let patch_files = graph.units.iter().flat_map(|unit| &unit.layers);
    let patch_files = patch_files.flat_map(|layer| &layer.patch_files).cloned();
    let mut expansion = Expansion {
        patch_files: patch_files.collect(),
        graph,
        objects,
        reader: Reader::new(tree, Extent::Head),
        as_written: Catalog::default(),
        met_objects: HashSet::new(),
        met_units: HashSet::new(),
        scopes: 0,
        steps: 0,
        instances: 0,
        found: Expanded::default(),
    };
    expansion.run();
    expansion.found
}

struct Expansion<'a> {
    graph: &'a mut Graph,
    objects: &'a ObjectsByFile,
    reader: Reader<'a>,
    patch_files: HashSet<Arc<str>>,
    /// The appliers and what they refer to, as if nothing included them.
    as_written: Catalog,
    met_objects: HashSet<*const WrittenObject>,
    met_units: HashSet<UnitId>,
    scopes: usize,
    steps: usize,
    instances: usize,
    found: Expanded,
}

impl Expansion<'_> {
    /// What applies a folder decides how it is built, so the outermost things are followed first.
    fn run(&mut self) {
        self.list_written_objects();
        let all = self.as_written.instances.iter();
        let mut appliers: Vec<Instance> = all
            .filter(|one| one.kind().applies_folder())
            .cloned()
            .collect();
        let (applied_objects, applied_units) = self.reach_as_written(&appliers);
        appliers.sort_by_key(|applier| {
            let is_applied = applied_objects.contains(&Arc::as_ptr(&applier.object.written));
            (is_applied, applier.name() != BOOTSTRAP_NAME)
        });

        for applier in &appliers {
            if !self.has_met(applier)
                && let Some(applier) = self.as_applied_by_itself(applier)
            {
                self.follow(vec![applier]);
            }
        }
        let listed = self.graph.listed_folders();
        let folders = self.graph.folders.iter();
        let tops: Vec<(Arc<str>, UnitId)> = folders
            .filter(|(folder, (own, _))| !own.is_component && !listed.contains(&***folder))
            .map(|(folder, (_, id))| (Arc::clone(folder), *id))
            .collect();
        for (folder, id) in &tops {
            if !applied_units.contains(id) {
                self.add_kustomization(folder, *id);
            }
        }
        for applier in appliers {
            if !self.has_met(&applier) {
                self.met_objects
                    .insert(Arc::as_ptr(&applier.object.written));
                self.follow(vec![applier]);
            }
        }
        for (folder, id) in &tops {
            self.add_kustomization(folder, *id);
        }
        self.add_unmet_objects();
    }

    fn list_written_objects(&mut self) {
        let only_for_releases = [Kind::HelmRelease, Kind::HelmRepository, Kind::OciRepository];
        for object in self.objects.values().flatten() {
            if !only_for_releases.contains(&object.kind)
                && let Some(instance) = self.on_its_own(object)
            {
                self.as_written.add(instance);
            }
        }
    }

    /// An object as if nothing included it. `None` if it is a patch.
    fn on_its_own(&mut self, object: &Arc<WrittenObject>) -> Option<Instance> {
        if self.patch_files.contains(&object.path) {
            return None;
        }
        let way = Way {
            object: Arc::clone(object),
            generator: None,
            layers: Vec::new(),
        };
        let scope = self.new_scope(None, None);
        Instance::new(way, &scope, self.objects, &mut self.reader)
    }

    /// The objects and the kustomizations that the appliers reach if nothing changes them. That an
    /// applier reaches itself does not count.
    fn reach_as_written(
        &mut self,
        appliers: &[Instance],
    ) -> (HashSet<*const WrittenObject>, HashSet<UnitId>) {
        let mut objects = HashSet::new();
        let mut units = HashSet::new();
        for applier in appliers {
            for (applied, unit) in self.units_applied_by(applier) {
                let walk = self.walk(&unit);
                let reached = walk.ways.iter().map(|way| Arc::as_ptr(&way.object));
                objects.extend(reached.filter(|one| *one != Arc::as_ptr(&applier.object.written)));
                units.extend(walk.units);
                units.extend(self.graph.folders.get(&applied.folder).map(|(_, id)| *id));
            }
        }
        (objects, units)
    }

    /// An applier as its own build leaves it, as Flux's bootstrap has it. `None` if it is not
    /// there.
    fn as_applied_by_itself(&mut self, applier: &Instance) -> Option<Instance> {
        let (_, unit) = self.units_applied_by(applier).into_iter().next()?;
        let mut ways = self.walk(&unit).ways.into_iter();
        let way = ways.find(|way| Arc::ptr_eq(&way.object, &applier.object.written))?;
        let mut scope = applier.scope.clone();
        scope.applier = Some(Arc::clone(&applier.object));
        Instance::new(way, &scope, self.objects, &mut self.reader)
    }

    fn units_applied_by(&mut self, applier: &Instance) -> Vec<(AppliedFolder, Unit)> {
        let folders = applied::folders(applier, &self.as_written, &mut self.reader);
        let known = folders.into_iter().filter(|applied| !applied.is_vague);
        let with_unit = |applied: AppliedFolder| {
            let unit = applied.unit(self.graph);
            (applied, unit)
        };
        known.map(with_unit).collect()
    }

    /// Adds a kustomization that no other lists as a root, unless something has applied it.
    fn add_kustomization(&mut self, folder: &Arc<str>, mut id: UnitId) {
        let Some(own) = self.graph.kustomization_in(folder).cloned() else {
            return;
        };
        if !self.met_units.insert(id) {
            return;
        }
        if self.graph.argo_overrides.contains_key(folder) {
            let mut settings = Kustomization::clone(&own);
            applied::add_argo_overrides(&mut settings, folder, self.graph);
            id = self.graph.add(self.graph.unit_of(&Arc::new(settings)));
        }
        self.found.roots.push(Root::of_kustomization(&own, id));
        if self.objects.is_empty() {
            return;
        }
        let scope = self.new_scope(None, Some(folder));
        let mut appliers = Vec::new();
        for instance in self.build(id, &scope) {
            if instance.kind().applies_folder() {
                appliers.push(instance);
            } else {
                self.add_with_unknown_variables(instance);
            }
        }
        self.follow(appliers);
    }

    fn build(&mut self, id: UnitId, scope: &Scope) -> Vec<Instance> {
        let room = MAX_STEPS.saturating_sub(self.steps);
        let walk = walk(self.graph, &self.graph.units[id], self.objects, room);
        self.count(&walk);
        self.met_units.extend(walk.units);
        let mut instances = Vec::new();
        for way in walk.ways {
            if self.instances >= MAX_INSTANCES {
                self.found.is_cut_short = true;
                break;
            }
            self.instances += 1;
            self.met_objects.insert(Arc::as_ptr(&way.object));
            instances.extend(Instance::new(way, scope, self.objects, &mut self.reader));
        }
        instances
    }

    fn add_unmet_objects(&mut self) {
        for object in self.objects.values().flatten() {
            if !self.met_objects.contains(&Arc::as_ptr(object))
                && !object.kind.applies_folder()
                && let Some(instance) = self.on_its_own(object)
            {
                self.add_with_unknown_variables(instance);
            }
        }
    }

    /// Adds an object whose Flux Kustomization is not in the tree, and so may set any variable.
    fn add_with_unknown_variables(&mut self, mut instance: Instance) {
        instance.substitute(&Arc::default(), &mut self.reader);
        self.found.catalog.add(instance);
    }

    fn walk(&mut self, unit: &Unit) -> Walk {
        let room = MAX_STEPS.saturating_sub(self.steps);
        let walk = walk(self.graph, unit, self.objects, room);
        self.count(&walk);
        walk
    }

    fn count(&mut self, walk: &Walk) {
        self.steps += walk.steps;
        self.found.is_cut_short |= walk.is_cut_short;
    }

    fn has_met(&self, instance: &Instance) -> bool {
        let written = Arc::as_ptr(&instance.object.written);
        self.met_objects.contains(&written)
    }

    fn new_scope(&mut self, applier: Option<&Instance>, folder: Option<&Arc<str>>) -> Scope {
        self.scopes += 1;
        Scope {
            cluster: applier.map_or(self.scopes, |applier| applier.scope.cluster),
            build: self.scopes,
            folder: folder.cloned(),
            applier: applier.map(|applier| Arc::clone(&applier.object)),
        }
    }
}
