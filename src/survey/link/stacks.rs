//! Answers which deployments read a Helm site, and which image maps lie beneath and above it.
//!
//! All of that follows from the deployments' stacks of values. A rendering knows better what the
//! merged values mean, so the maps are compared only for what must be said without one.

use std::collections::HashMap;
use std::sync::Arc;

use crate::config::Format;
use crate::scan::Site;
use crate::scan::cross_file::CrossFileFact;
use crate::scan::formats::helm::{ImageMap, Layer, NameParts};
use crate::scan::paths::{folder, joined};
use crate::survey::deployment::{Deployment, ValuesPart, ValuesPlace};

/// The deployments of a tree, indexed by the files that hold their values.
#[derive(Debug, Default)]
pub struct Stacks {
    pub deployments: Vec<Deployment>,
    /// By path, the positions of the deployments that have values or their own object there.
    readers: HashMap<Arc<str>, Vec<usize>>,
    /// By path, and then by [`ImageMap::key`].
    maps: HashMap<Arc<str>, HashMap<u64, Vec<Arc<ImageMap>>>>,
}

/// An image map, and the file that has it.
#[derive(Clone, Copy)]
pub struct PlacedMap<'a> {
    pub path: &'a Arc<str>,
    pub map: &'a ImageMap,
}

impl Stacks {
    /// Each fact comes with the path of its file.
    pub fn new<'a>(
        deployments: Vec<Deployment>,
        facts: impl Iterator<Item = (&'a Arc<str>, &'a CrossFileFact)>,
    ) -> Self {
        let mut stacks = Self::default();
        stacks.set_deployments(deployments);
        for (path, fact) in facts {
            if let CrossFileFact::ImageMap(map) = fact {
                let of_file = stacks.maps.entry(Arc::clone(path)).or_default();
                of_file.entry(map.key).or_default().push(Arc::clone(map));
            }
        }
        stacks
    }

    pub fn set_deployments(&mut self, deployments: Vec<Deployment>) {
        self.readers.clear();
        for (position, deployment) in deployments.iter().enumerate() {
            let value_paths = deployment.stack.iter().map(|place| &place.path);
            for path in value_paths.chain([&deployment.path]) {
                let readers = self.readers.entry(Arc::clone(path)).or_default();
                if readers.last() != Some(&position) {
                    readers.push(position);
                }
            }
        }
        self.deployments = deployments;
    }

    /// The positions of the deployments whose rendering an edit of this site may change.
    pub fn readers_of(&self, site: &Site) -> Vec<usize> {
        if site.format != Format::Helm {
            return Vec::new();
        }
        self.readers_at(
            &site.path,
            site.workload.as_ref(),
            site.default_pin().is_some(),
        )
    }

    /// Like [`Self::readers_of`], for any pin of a default image that this deployment may get.
    pub fn readers_of_pins_in(&self, deployment: &Deployment) -> Vec<usize> {
        self.readers_at(&deployment.path, deployment.workload.as_ref(), true)
    }

    /// A default image's pin may also stand in a deployment's own object, outside its values.
    fn readers_at(
        &self,
        path: &str,
        workload: Option<&Arc<str>>,
        is_default_pin: bool,
    ) -> Vec<usize> {
        let reads = |position: &usize| {
            let deployment = &self.deployments[*position];
            let is_own_object =
                *deployment.path == *path && may_be_same(deployment.workload.as_ref(), workload);
            let holds_it = |place: &ValuesPlace| {
                *place.path == *path && may_be_same(workload_of(place), workload)
            };
            (is_default_pin && is_own_object) || deployment.stack.iter().any(holds_it)
        };
        self.readers
            .get(path)
            .into_iter()
            .flatten()
            .copied()
            .filter(reads)
            .collect()
    }

    /// The parts of the image's name that this map gives, together with the maps beneath it.
    pub fn naming(&self, site: &Site, map: &ImageMap) -> NameParts {
        let beneath = self.beneath(site, map);
        beneath.iter().fold(map.naming.clone(), |naming, base| {
            naming.over(&base.map.naming)
        })
    }

    /// The maps at the same keys in weaker values, the nearest first.
    pub fn beneath(&self, site: &Site, map: &ImageMap) -> Vec<PlacedMap<'_>> {
        let readers = self.readers_of(site);
        if readers.is_empty() && map.is_file() {
            let beside = ValuesPlace {
                path: joined(folder(&site.path), "values.yaml").into(),
                part: ValuesPart::File,
            };
            let maps = self.maps_in(&beside, map.key);
            return maps.filter(|base| *base.path != site.path).collect();
        }
        let mut maps = Vec::new();
        for position in readers {
            let stack = &self.deployments[position].stack;
            let weaker = stack.iter().take_while(|place| !holds(place, site));
            let start = maps.len();
            maps.extend(weaker.flat_map(|place| self.maps_in(place, map.key)));
            maps[start..].reverse();
        }
        maps
    }

    /// The maps at the same keys in stronger values.
    pub fn above(&self, site: &Site, map: &ImageMap) -> Vec<PlacedMap<'_>> {
        let mut maps = Vec::new();
        for position in self.readers_of(site) {
            let stack = self.deployments[position].stack.iter().rev();
            let stronger = stack.take_while(|place| !holds(place, site));
            maps.extend(stronger.flat_map(|place| self.maps_in(place, map.key)));
        }
        maps
    }

    fn maps_in<'a>(
        &'a self,
        place: &ValuesPlace,
        key: u64,
    ) -> impl Iterator<Item = PlacedMap<'a>> + use<'a> {
        let mut placed = Vec::new();
        if let Some((path, of_file)) = self.maps.get_key_value(&place.path) {
            for map in of_file.get(&key).into_iter().flatten() {
                let workload = match &map.layer {
                    Layer::Object(workload) => Some(workload),
                    Layer::File | Layer::Alone => None,
                };
                if may_be_same(workload_of(place), workload) {
                    placed.push(PlacedMap { path, map });
                }
            }
        }
        placed.into_iter()
    }
}

fn holds(place: &ValuesPlace, site: &Site) -> bool {
    place.path == site.path && may_be_same(workload_of(place), site.workload.as_ref())
}

fn workload_of(place: &ValuesPlace) -> Option<&Arc<str>> {
    match &place.part {
        ValuesPart::File => None,
        ValuesPart::Inline(workload) => workload.as_ref(),
        ValuesPart::ConfigMap { workload, .. } => Some(workload),
    }
}

/// An object with no name may be any of its file's.
fn may_be_same(one: Option<&Arc<str>>, other: Option<&Arc<str>>) -> bool {
    one.is_none() || other.is_none() || one == other
}
