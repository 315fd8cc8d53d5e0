//! Reads the settings of one kustomization. Flux and Argo CD take the same ones in their objects.

use std::collections::HashSet;
use std::sync::Arc;

use super::{Generator, ImageRule, Patch, PatchBody, reference};
use crate::scan::flux::labels;
use crate::scan::paths::folder;
use crate::scan::value::excerpt;
use crate::text::yaml::Node;

/// What a kustomization includes and changes. Every path starts at the root of the tree.
#[derive(Debug, Clone, Default)]
pub struct Kustomization {
    /// The file in which the settings are written.
    pub path: Arc<str>,
    /// The files of the objects that have added settings to it, such as a Flux Kustomization's.
    pub added_from: Vec<Arc<str>>,
    pub is_component: bool,
    /// True if its file does not parse. Its `resources` are then all the paths that it mentions.
    pub is_unreadable: bool,
    /// True if it is unreadable and may have `images`.
    pub may_replace_any: bool,
    /// Files and folders.
    pub resources: Vec<Arc<str>>,
    pub components: Vec<Arc<str>>,
    /// The files and folders of its `transformers`, and the files of its `replacements`.
    pub transformers: Vec<Arc<str>>,
    /// Every file that holds one of its patches.
    pub patch_files: Vec<Arc<str>>,
    /// The patches that may change one of the objects that `deployers::flux` reads, in order.
    pub patches: Vec<Patch>,
    /// The values files of its `helmCharts`.
    pub values_files: Vec<Arc<str>>,
    pub generators: Vec<Arc<Generator>>,
    pub images: Vec<ImageRule>,
    pub namespace: Option<String>,
    pub name_prefix: Option<String>,
    pub name_suffix: Option<String>,
    pub labels: Vec<(String, String)>,
}

/// Where a kustomization's settings are written.
pub struct SettingsPlace {
    pub path: Arc<str>,
    /// The folder at which its relative paths start.
    pub folder: String,
    /// The position of its document in the file. `None` for settings in the object that applies a
    /// folder, which other kustomizations may have changed.
    pub document: Option<usize>,
    /// The JSON pointer from the document or object to the settings.
    pub pointer: String,
}

impl SettingsPlace {
    pub fn in_file(path: &Arc<str>, document: usize, pointer: &str) -> Self {
        Self {
            path: Arc::clone(path),
            folder: folder(path).into(),
            document: Some(document),
            pointer: pointer.into(),
        }
    }

    /// The path in the tree that this scalar names, if it names one.
    pub(super) fn resolve(&self, scalar: Node) -> Option<Arc<str>> {
        reference::resolve(&self.folder, scalar.text_at(&[])?)
    }

    fn resolve_all(&self, list: Option<Node>) -> impl Iterator<Item = Arc<str>> {
        distinct_items(list).filter_map(|(_, item)| self.resolve(item))
    }
}

impl Kustomization {
    pub fn empty(path: Arc<str>) -> Self {
        Self {
            path,
            ..Self::default()
        }
    }

    /// Stands in for a kustomization whose text does not parse. Each word may be a path.
    pub fn unreadable(path: Arc<str>, text: &str) -> Self {
        const MAX_WORDS: usize = 4096;
        let words =
            text.split(|letter: char| letter.is_whitespace() || "[]{},\"'".contains(letter));
        let words = words.filter(|word| !matches!(*word, "" | "-") && !word.ends_with(':'));
        let paths = words.filter_map(|word| reference::resolve(folder(&path), word));
        Self {
            resources: paths.take(MAX_WORDS).collect(),
            is_unreadable: true,
            may_replace_any: text.contains("images"),
            ..Self::empty(Arc::clone(&path))
        }
    }

    pub fn read(settings: Node, place: &SettingsPlace) -> Self {
        let text = |key| settings.text_at(&[key]).filter(|text| !text.is_empty());
        let paths = |key| place.resolve_all(settings.get(key));
        let items = |key| distinct_items(settings.get(key));
        let replacement_files =
            items("replacements").filter_map(|(_, item)| place.resolve(item.get("path")?));
        let generators = items("configMapGenerator")
            .filter_map(|(index, item)| Generator::read(item, index, place));
        let images = items("images").filter_map(|(_, item)| ImageRule::read(item, &place.path));

        let mut result = Self {
            is_component: text("kind") == Some("Component"),
            resources: paths("resources").chain(paths("bases")).collect(),
            components: paths("components").collect(),
            transformers: paths("transformers").chain(replacement_files).collect(),
            values_files: values_files(settings, place),
            generators: generators.map(Arc::new).collect(),
            images: images.collect(),
            namespace: text("namespace").or(text("targetNamespace")).map(excerpt),
            name_prefix: text("namePrefix").map(excerpt),
            name_suffix: text("nameSuffix").map(excerpt),
            labels: added_labels(settings),
            ..Self::empty(Arc::clone(&place.path))
        };
        // This is the order in which kustomize applies them.
        for key in ["patchesStrategicMerge", "patches", "patchesJson6902"] {
            for (index, item) in items(key) {
                result.add_patch(item, &format!("/{key}/{index}"), place);
            }
        }
        result
    }

    /// The kustomization that does what an `ImageTagTransformer` or a `PatchTransformer` does.
    pub(super) fn of_transformer(transformer: Node, place: &SettingsPlace) -> Self {
        let mut result = Self::empty(Arc::clone(&place.path));
        match transformer.get("imageTag") {
            Some(entry) => result.images.extend(ImageRule::read(entry, &place.path)),
            None => result.add_patch(transformer, "", place),
        }
        result
    }

    fn add_patch(&mut self, item: Node, pointer: &str, place: &SettingsPlace) {
        let Some(patch) = Patch::read(item, pointer, place) else {
            return;
        };
        if matches!(patch.body, PatchBody::File) {
            self.patch_files.push(Arc::clone(&patch.path));
        }
        if patch.may_change_known_kind(item) {
            self.patches.push(patch);
        }
    }

    /// Whether it changes anything about an object but its images.
    pub fn changes_objects(&self) -> bool {
        self.namespace.is_some()
            || self.name_prefix.is_some()
            || self.name_suffix.is_some()
            || !self.patches.is_empty()
            || !self.labels.is_empty()
            || self.generators.iter().any(|one| !one.creates())
    }
}

/// The items of a list with their positions, without those that are aliases of earlier ones.
pub(super) fn distinct_items(list: Option<Node<'_>>) -> impl Iterator<Item = (usize, Node<'_>)> {
    let mut seen = HashSet::new();
    let items = list.into_iter().flat_map(Node::items).enumerate();
    items.filter(move |(_, item)| seen.insert(item.id()))
}

fn values_files(settings: Node, place: &SettingsPlace) -> Vec<Arc<str>> {
    const MAX_PER_CHART: usize = 32;
    let mut files = Vec::new();
    for (_, chart) in distinct_items(settings.get("helmCharts")) {
        files.extend(chart.get("valuesFile").and_then(|file| place.resolve(file)));
        let more = place.resolve_all(chart.get("additionalValuesFiles"));
        files.extend(more.take(MAX_PER_CHART));
    }
    files
}

fn added_labels(settings: Node) -> Vec<(String, String)> {
    const MAX_LISTS: usize = 32;
    let mut added = labels::read(settings.get("commonLabels"));
    for (_, item) in distinct_items(settings.get("labels")).take(MAX_LISTS) {
        added.extend(labels::read(item.get("pairs")));
    }
    added.into_iter().collect()
}
