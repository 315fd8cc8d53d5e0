//! Walks down from a kustomization, and finds each way in which it includes an object.

use std::collections::{BTreeMap, HashSet};
use std::sync::Arc;

use super::graph::{Graph, Layer, Member, Unit, UnitId, under};
use crate::scan::deployers::flux::WrittenObject;
use crate::scan::deployers::kustomize::Generator;

/// Kustomizations that each include the next in two ways double the count of ways at every level,
/// so a walk is bounded in its depth and in its steps.
const MAX_DEPTH: usize = 64;
const MAX_STEPS: usize = 200_000;

/// The objects of each file that has some.
pub type ObjectsByFile = BTreeMap<Arc<str>, Vec<Arc<WrittenObject>>>;

/// One way in which an object is included.
pub struct Way {
    pub object: Arc<WrittenObject>,
    /// What makes the object, if it is a generated ConfigMap.
    pub generator: Option<Arc<Generator>>,
    /// The layers that change objects, from the innermost.
    pub layers: Vec<Layer>,
}

/// What a walk has found.
#[derive(Default)]
pub struct Walk {
    pub ways: Vec<Way>,
    pub units: HashSet<UnitId>,
    pub steps: usize,
    /// True if the walk met one of its bounds, so that some ways are missing.
    pub is_cut_short: bool,
}

/// Finds the ways in which `top` includes `objects`, in no more than `max_steps`.
pub fn walk(graph: &Graph, top: &Unit, objects: &ObjectsByFile, max_steps: usize) -> Walk {
    let mut walker = Walker {
        graph,
        objects,
        max_steps: max_steps.min(MAX_STEPS),
        above: Vec::new(),
        visits: HashSet::new(),
        found: Walk::default(),
    };
    walker.visit(top, &[]);
    walker.found
}

struct Walker<'a> {
    graph: &'a Graph,
    objects: &'a ObjectsByFile,
    max_steps: usize,
    /// The units that lead to the present one.
    above: Vec<UnitId>,
    /// A unit that is reached again under the same layers has nothing new.
    visits: HashSet<(UnitId, Vec<usize>)>,
    found: Walk,
}

impl Walker<'_> {
    fn visit(&mut self, unit: &Unit, outer_layers: &[Layer]) {
        for (member, first_layer) in &unit.members {
            if !self.take_step() {
                return;
            }
            if matches!(member, Member::File(path) if !self.objects.contains_key(path)) {
                continue;
            }
            let own_layers = unit.layers.iter().skip(*first_layer);
            let own_layers = own_layers.filter(|layer| layer.changes_objects());
            let layers: Vec<Layer> = own_layers.chain(outer_layers).cloned().collect();
            self.visit_member(member, layers);
        }
    }

    fn visit_member(&mut self, member: &Member, layers: Vec<Layer>) {
        match member {
            Member::File(path) => self.add_file(path, &layers),
            Member::Unit(id) => self.visit_unit(*id, &layers),
            Member::Plain(plain) => {
                for (path, _) in under(self.objects, &plain.folder) {
                    if self.take_step() && self.graph.is_plain_member(plain, path) {
                        self.add_file(path, &layers);
                    }
                }
            }
            Member::Generated(generator) => self.found.ways.push(Way {
                object: Arc::clone(&generator.empty),
                generator: Some(Arc::clone(generator)),
                layers,
            }),
        }
    }

    fn visit_unit(&mut self, id: UnitId, layers: &[Layer]) {
        let identities = layers.iter().map(|layer| Arc::as_ptr(layer).addr());
        if self.above.contains(&id) || !self.visits.insert((id, identities.collect())) {
            return;
        }
        if self.above.len() >= MAX_DEPTH {
            self.found.is_cut_short = true;
            return;
        }
        self.found.units.insert(id);
        self.above.push(id);
        self.visit(&self.graph.units[id], layers);
        self.above.pop();
    }

    fn add_file(&mut self, path: &str, layers: &[Layer]) {
        for object in self.objects.get(path).into_iter().flatten() {
            if self.take_step() {
                self.found.ways.push(Way {
                    object: Arc::clone(object),
                    generator: None,
                    layers: layers.to_vec(),
                });
            }
        }
    }

    /// Counts a step. False if there is no room for it.
    fn take_step(&mut self) -> bool {
        if self.found.steps >= self.max_steps {
            self.found.is_cut_short = true;
            return false;
        }
        self.found.steps += 1;
        true
    }
}
