//! Works out which Helm values override which, from the names and folders of their files.
//!
//! A `values.yaml` is the *base* of the other values files beside it. An override takes the parts
//! of the image's name that it lacks from its base. `digest_target` decides where a map takes its
//! digest.

mod digest_target;

use std::collections::HashMap;
use std::iter::successors;
use std::sync::Arc;

use super::partial::Partials;
use crate::image::Name;
use crate::scan::Site;
use crate::scan::cross_file::CrossFileFact;
use crate::scan::formats::helm::{ImageMap, Layer, NameParts, TagUse};
use crate::scan::paths::{folder, joined, yaml_stem};
use crate::scan::split::Split;

pub use digest_target::DigestTargetError;

#[derive(Debug, Default)]
pub struct Charts {
    /// By folder.
    folders: HashMap<Box<str>, Folder>,
    /// By the kind, namespace and name of an object.
    releases: HashMap<Arc<str>, Partials>,
}

#[derive(Debug, Default)]
struct Folder {
    is_chart: bool,
    /// The folders of its dependencies, by the key of their values.
    subcharts: HashMap<String, String>,
    /// By key, the first of its templates that needs the tag without a digest.
    tag_uses: HashMap<u64, (Arc<str>, TagUse)>,
    base_path: Option<Arc<str>>,
    /// The image maps of its `values.yaml`, by key.
    base: HashMap<u64, Arc<ImageMap>>,
    /// Those of the other values files here and, for a chart, in the folders below and in its
    /// parents.
    partials: Partials,
    /// By key, the maps of the other values files here that set a tag.
    retags: HashMap<u64, Vec<Override>>,
}

/// A map, with the path of its file.
type Override = (Arc<str>, Arc<ImageMap>);

fn is_base(path: &str) -> bool {
    yaml_stem(path).is_some_and(|stem| stem == "values")
}

impl Charts {
    pub fn new<'a>(facts: impl Iterator<Item = (&'a Arc<str>, &'a CrossFileFact)>) -> Self {
        let mut charts = Self::default();
        let mut in_files = Vec::new();
        let mut tag_uses = Vec::new();
        for (path, fact) in facts {
            match fact {
                CrossFileFact::Chart { subcharts } => {
                    let chart = charts.folders.entry(folder(path).into()).or_default();
                    chart.is_chart = true;
                    chart.subcharts = subcharts.iter().cloned().collect();
                }
                CrossFileFact::UsesTag { key, kind } => tag_uses.push((path, *key, *kind)),
                CrossFileFact::ImageMap(map) => match &map.layer {
                    Layer::Release(release) => charts
                        .releases
                        .entry(Arc::clone(release))
                        .or_default()
                        .add(map.key, path, map),
                    Layer::File | Layer::Alone => in_files.push((path, map)),
                },
                _ => {}
            }
        }
        for (path, map) in in_files {
            charts.add_from_file(path, map);
        }
        for (path, key, kind) in tag_uses {
            let around = charts.chart_around(path).map(|(name, _)| name);
            if let Some(chart) = around.and_then(|name| charts.folders.get_mut(name)) {
                chart
                    .tag_uses
                    .entry(key)
                    .or_insert_with(|| (Arc::clone(path), kind));
            }
        }
        charts
    }

    fn add_from_file(&mut self, path: &Arc<str>, map: &Arc<ImageMap>) {
        if let Some((name, chart)) = self.chart_around(path) {
            let folder_of = |first: &str| {
                chart
                    .subcharts
                    .get(first)
                    .cloned()
                    .unwrap_or_else(|| joined(name, &format!("charts/{first}")))
            };
            let subchart = map
                .in_subchart
                .as_ref()
                .map(|(first, key)| (folder_of(first), *key));
            for (chart, key) in subchart.into_iter().chain([(name.into(), map.key)]) {
                if chart != folder(path)
                    && let Some(chart) = self.folders.get_mut(&*chart)
                {
                    chart.partials.add(key, path, map);
                }
            }
        }
        let folder = self.folders.entry(folder(path).into()).or_default();
        if is_base(path) {
            folder.base_path = Some(Arc::clone(path));
            folder.base.insert(map.key, Arc::clone(map));
        } else {
            folder.partials.add(map.key, path, map);
            if map.sets_tag {
                folder
                    .retags
                    .entry(map.key)
                    .or_default()
                    .push((Arc::clone(path), Arc::clone(map)));
            }
        }
    }

    /// The nearest chart that holds this file, and its folder.
    fn chart_around<'p>(&self, path: &'p str) -> Option<(&'p str, &Folder)> {
        let mut upwards = successors(Some(folder(path)), |below| {
            (!below.is_empty()).then(|| folder(below))
        });
        upwards.find_map(|name| {
            Some((
                name,
                self.folders.get(name).filter(|folder| folder.is_chart)?,
            ))
        })
    }

    /// Whether this is a lone `tag` that the values beneath give no image for.
    pub fn is_stray_tag(&self, site: &Site, split: &Split) -> bool {
        split
            .helm
            .as_ref()
            .is_some_and(|map| map.is_tentative && self.naming(site, map).repository.is_none())
    }

    pub fn naming(&self, site: &Site, map: &ImageMap) -> NameParts {
        self.beneath(&site.path, map)
            .map_or_else(|| map.naming.clone(), |base| map.naming.over(&base.naming))
    }

    /// The path and image of the map beneath this one, if that is about to take its first digest.
    pub fn unpinned_base(&self, site: &Site, map: &ImageMap) -> Option<(Arc<str>, Name)> {
        let base = self
            .base(&site.path, map)
            .filter(|base| base.has_literal_tag && !base.has_appended_digest)?;
        let path = self.folders.get(folder(&site.path))?.base_path.clone()?;
        Some((path, base.naming.name()?.parse().ok()?))
    }

    /// The files whose tag would lose to a digest under `field` of this map.
    pub fn beaten(
        &self,
        site: &Site,
        map: &ImageMap,
        field: &str,
    ) -> impl Iterator<Item = &Arc<str>> {
        let retags = self.retags(site, map);
        retags
            .filter(move |(path, over)| !over.sets(field) && self.base(path, over).is_some())
            .map(|(path, _)| path)
    }

    /// For a map of a `values.yaml`: those beside it that set a tag at the same key.
    fn retags(&self, site: &Site, map: &ImageMap) -> impl Iterator<Item = &Override> {
        let folder = if map.is_file() && is_base(&site.path) {
            self.folders.get(folder(&site.path))
        } else {
            None
        };
        folder
            .and_then(|folder| folder.retags.get(&map.key))
            .into_iter()
            .flatten()
    }

    /// Its [`Self::base`] or, in a folder of a chart, the map of the chart's own values that has
    /// the same repository.
    fn beneath(&self, path: &str, map: &ImageMap) -> Option<&ImageMap> {
        if let Some(base) = self.base(path, map) {
            return Some(base);
        }
        if !map.is_file() || map.naming.repository.is_none() {
            return None;
        }
        let (name, chart) = self.chart_around(path)?;
        if name == folder(path) {
            return None;
        }
        let base = chart.base.get(&map.key)?;
        let is_same_repository = base.naming.repository == map.naming.repository;
        is_same_repository.then_some(base)
    }

    fn release(&self, map: &ImageMap) -> Option<&Partials> {
        let Layer::Release(release) = &map.layer else {
            return None;
        };
        self.releases.get(release)
    }

    /// The map at the same key of the `values.yaml` beside this file.
    fn base(&self, path: &str, map: &ImageMap) -> Option<&ImageMap> {
        if !map.is_file() || is_base(path) {
            return None;
        }
        let folder = self.folders.get(folder(path))?;
        let base = folder.base.get(&map.key)?;
        // `redis-values.yaml` with an image of its own may be for another chart than its
        // neighbour.
        let is_override = folder.is_chart
            || yaml_stem(path).is_some_and(|stem| stem.starts_with("values"))
            || map
                .naming
                .repository
                .as_ref()
                .is_none_or(|own| Some(own) == base.naming.repository.as_ref());
        is_override.then_some(base)
    }
}
