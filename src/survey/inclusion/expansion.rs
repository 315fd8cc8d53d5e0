//! Finds the roots of a tree, and follows each through the Flux Kustomizations and Applications that
//! it holds.

use std::collections::HashSet;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

use super::applied::{self, AppliedFolder, BOOTSTRAP_NAME};
use super::catalog::{Catalog, ObjectReference};
use super::graph::{Graph, Layer, Unit, UnitId};
use super::instance::{Instance, Scope};
use super::object::VariableSources;
use super::reader::{Extent, Reader};
use super::root::{Applier, Root};
use super::walk::{ObjectsByFile, Walk, Way, walk};
use crate::scan::deployers::flux::{Kind, WrittenObject};
use crate::scan::deployers::kustomize::Kustomization;
use crate::survey::Tree;

/// The steps that all the walks of one tree may take together, and the objects that they may find.
const MAX_STEPS: usize = 5_000_000;
const MAX_INSTANCES: usize = 100_000;

/// How many Flux Kustomizations and Applications may stand above one.
const MAX_NESTING: usize = 16;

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
    /// Every object that is no patch, as if nothing included it.
    as_written: Catalog,
    met_objects: HashSet<*const WrittenObject>,
    met_units: HashSet<UnitId>,
    scopes: usize,
    steps: usize,
    instances: usize,
    found: Expanded,
}

/// An applier that has not been followed yet, after the appliers that led to it.
type Waiting = (Rc<Vec<Arc<WrittenObject>>>, Instance);

/// The output of one build, before its variables are substituted.
struct Output {
    root: usize,
    waiting: Waiting,
    instances: Vec<Instance>,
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
        for (path, objects) in self.objects {
            if self.patch_files.contains(path) {
                continue;
            }
            for object in objects {
                let way = Way {
                    object: Arc::clone(object),
                    generator: None,
                    layers: Vec::new(),
                };
                let scope = self.new_scope(None, None);
                let instance = Instance::new(way, &scope, self.objects, &mut self.reader);
                instance
                    .into_iter()
                    .for_each(|one| self.as_written.add(one));
            }
        }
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

    /// An applier as its own build leaves it, as Flux's bootstrap has it. `None` if it is not there.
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

    /// Builds what the appliers apply, and what the appliers in that apply. All the builds of one
    /// level come before their variables, because one often holds the ConfigMap for another.
    fn follow(&mut self, appliers: Vec<Instance>) {
        let mut config_maps = Catalog::default();
        let mut level: Vec<Waiting> = Vec::new();
        level.extend(appliers.into_iter().map(|one| (Rc::default(), one)));
        while !level.is_empty() {
            let mut outputs = Vec::new();
            for waiting in level.drain(..) {
                self.build_for(&waiting, &mut outputs);
            }
            let instances = outputs.iter().flat_map(|output| &output.instances);
            for config_map in instances.filter(|one| one.kind() == Kind::ConfigMap) {
                config_maps.add(config_map.clone());
            }
            for output in outputs {
                self.finish(output, &config_maps, &mut level);
            }
        }
    }

    fn build_for(&mut self, waiting: &Waiting, outputs: &mut Vec<Output>) {
        let (_, applier) = waiting;
        for applied in applied::folders(applier, &self.as_written, &mut self.reader) {
            if applied.is_vague {
                let layer = Arc::new(applied.settings);
                self.found.vague.push((applied.folder, layer));
                continue;
            }
            let own = self.graph.folders.get(&applied.folder);
            self.met_units.extend(own.map(|(_, id)| *id));
            let has_kustomization = own.is_some();
            let id = self.graph.add(applied.unit(self.graph));
            let root = Root::of_applier(applier, &applied, id, has_kustomization);
            self.found.roots.push(root);
            let scope = self.new_scope(Some(applier), Some(&applied.folder));
            outputs.push(Output {
                root: self.found.roots.len() - 1,
                waiting: waiting.clone(),
                instances: self.build(id, &scope),
            });
        }
    }

    /// Substitutes the variables of one build, and puts its appliers on the next level.
    fn finish(&mut self, output: Output, config_maps: &Catalog, next_level: &mut Vec<Waiting>) {
        let (above, applier) = output.waiting;
        let variables = self.variable_sources(&applier, config_maps);
        if let Some(Applier { variables: own, .. }) = &mut self.found.roots[output.root].applier {
            own.clone_from(&variables);
        }
        let mut above = Vec::clone(&above);
        above.push(Arc::clone(&applier.object.written));
        let above = Rc::new(above);
        for mut instance in output.instances {
            if let Some(variables) = &variables {
                instance.substitute(variables, &mut self.reader);
            }
            instance.doubt = instance.doubt.or_else(|| applier.doubt.clone());
            let written = &instance.object.written;
            if !instance.kind().applies_folder() {
                self.found.catalog.add(instance);
            } else if above.len() > MAX_NESTING {
                self.found.is_cut_short = true;
            } else if !above.iter().any(|one| Arc::ptr_eq(one, written)) {
                next_level.push((Rc::clone(&above), instance));
            }
        }
    }

    /// `None` if the applier substitutes nothing.
    fn variable_sources(
        &self,
        applier: &Instance,
        built_config_maps: &Catalog,
    ) -> Option<Arc<VariableSources>> {
        let post_build = applier.head["spec"]["postBuild"].as_object()?;
        let references = post_build.get("substituteFrom").and_then(Value::as_array);
        let mut config_maps = Vec::new();
        for reference in references.into_iter().flatten() {
            let reference = ObjectReference::read(reference, applier);
            let catalogs = [built_config_maps, &self.found.catalog, &self.as_written];
            let mut found = Vec::new();
            for catalog in catalogs {
                if found.is_empty() {
                    found = catalog.find(&reference, applier);
                }
                // What another cluster has built says nothing about this one.
                found.retain(|one| {
                    one.scope.folder.is_none() || one.scope.cluster == applier.scope.cluster
                });
            }
            if let Some(first) = found.first()
                && found.iter().all(|one| one.is_written_like(first))
                && !first.object.written.is_encrypted
            {
                config_maps.push(Arc::clone(&first.object));
            }
        }
        Some(Arc::new(VariableSources {
            config_maps,
            holder: Some(Arc::clone(&applier.object)),
        }))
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
        for instance in std::mem::take(&mut self.as_written).instances {
            if !self.has_met(&instance) && !instance.kind().applies_folder() {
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
