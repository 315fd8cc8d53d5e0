//! Follows *appliers*, the Flux Kustomizations and Applications that apply a folder, into what they
//! build.

use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

use super::Expansion;
use crate::scan::deployers::flux::{Kind, WrittenObject};
use crate::survey::inclusion::applied;
use crate::survey::inclusion::catalog::{Catalog, ObjectReference};
use crate::survey::inclusion::instance::Instance;
use crate::survey::inclusion::object::VariableSources;
use crate::survey::inclusion::root::{Applier, Root};

/// How many Flux Kustomizations and Applications may stand above one.
const MAX_NESTING: usize = 16;

/// An applier that has not been followed yet, after the appliers that led to it.
type Waiting = (Rc<Vec<Arc<WrittenObject>>>, Instance);

/// The output of one build, before its variables are substituted.
struct Output {
    root: usize,
    waiting: Waiting,
    instances: Vec<Instance>,
}

impl Expansion<'_> {
    /// Builds what the appliers apply, and what the appliers in that apply. All the builds of one
    /// level come before their variables, because one often holds the ConfigMap for another.
    pub(super) fn follow(&mut self, appliers: Vec<Instance>) {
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
}
