//! Gathers the files that `kustomize build` needs for one root, without what it would fetch.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;
use std::sync::Arc;

use serde_json::{Value, json};

use super::object::Object;
use super::reader::{Extent, Reader};
use super::root::Root;
use super::synthesis;
use super::variables::{IfUnknown, Substitution, Variables};
use crate::scan::deployers::kustomize::{FILE_NAMES, reference};
use crate::scan::paths::{folder, joined};
use crate::survey::deployment::{ReleaseError, in_tree};
use crate::survey::{Files, Tree};

/// The keys of a kustomization that name files or folders to include.
const INCLUDING_KEYS: [&str; 3] = ["resources", "bases", "components"];

/// The keys that name files with the settings of plugins, which may name more files.
const PLUGIN_KEYS: [&str; 3] = ["generators", "transformers", "validators"];

/// The other keys that have paths somewhere below them.
const PATH_KEYS: [&str; 8] = [
    "configMapGenerator",
    "configurations",
    "crds",
    "openapi",
    "patches",
    "patchesJson6902",
    "patchesStrategicMerge",
    "replacements",
];

const CHART_KEYS: [&str; 3] = ["helmCharts", "helmChartInflationGenerator", "helmGlobals"];

/// What `kustomize build` is given for one root.
#[derive(Debug)]
pub struct BuildInputs {
    pub files: Files,
    pub folder: Arc<str>,
    /// Every file of the tree that went into them.
    pub paths: BTreeSet<Arc<str>>,
    /// The remote bases and patches that are left out, without any login.
    pub remote_bases: Vec<String>,
    variables: Option<Variables>,
}

impl BuildInputs {
    /// What is deployed if kustomize prints `output`: Flux then substitutes its variables.
    pub fn deployed(&self, output: &str) -> String {
        match &self.variables {
            Some(variables) => Substitution::new(variables, IfUnknown::StandIn).in_yaml(output),
            None => output.into(),
        }
    }
}

impl Root {
    /// Reads the root's inputs from this tree. `None` if its folder has nothing to build, as when a
    /// Flux Kustomization's source is another repository.
    pub fn inputs(&self, tree: &dyn Tree) -> Result<Option<BuildInputs>, ReleaseError> {
        let mut gatherer = Gatherer::new(tree);
        let (path, mut settings) = match kustomization_in(tree, &self.folder) {
            Some(path) => (Arc::clone(&path), gatherer.read_settings(&path)?),
            None => match synthesis::generated(tree, &self.folder) {
                Some(settings) => (joined(&self.folder, FILE_NAMES[0]).into(), settings),
                None => return Ok(None),
            },
        };
        let mut reader = Reader::new(tree, Extent::Whole);
        let read_too = synthesis::add_settings(&mut settings, self, &mut reader)?;
        gatherer.paths.extend(read_too);
        let sources = self.applier.as_ref().and_then(|one| one.variables.as_ref());
        let mut variables = None;
        if let Some(sources) = sources {
            gatherer.paths.extend(Object::files(sources.objects()));
            variables = Some(Rc::unwrap_or_clone(reader.variables(sources)?));
        }

        gatherer.add_kustomization(path, settings);
        while let Some(path) = gatherer.waiting.pop() {
            if !gatherer.kustomizations.contains_key(&path) {
                let settings = gatherer.read_settings(&path)?;
                gatherer.add_kustomization(path, settings);
            }
        }
        gatherer.write_kustomizations();
        Ok(Some(BuildInputs {
            files: gatherer.files,
            folder: Arc::clone(&self.folder),
            paths: gatherer.paths,
            remote_bases: gatherer.remote_bases,
            variables,
        }))
    }
}

/// The path of a folder's kustomization, if it has one.
pub fn kustomization_in(tree: &dyn Tree, folder: &str) -> Option<Arc<str>> {
    let mut paths = FILE_NAMES.iter().map(|name| joined(folder, name));
    paths.find(|path| tree.read(path).is_some()).map(Arc::from)
}

/// The URL that an item of a list is, or that it has as its `path`.
fn remote_url(item: &Value) -> Option<&str> {
    let text = item.as_str().or(item["path"].as_str())?;
    // An inline patch may well mention a URL.
    (!text.contains(['\n', '{']) && reference::is_remote(text)).then_some(text)
}

struct Gatherer<'t> {
    tree: &'t dyn Tree,
    files: Files,
    paths: BTreeSet<Arc<str>>,
    kustomizations: BTreeMap<Arc<str>, Value>,
    /// The kustomizations that have been named, but not read.
    waiting: Vec<Arc<str>>,
    remote_bases: Vec<String>,
    /// True if some objects of the real build will be missing.
    lacks_objects: bool,
}

impl<'t> Gatherer<'t> {
    fn new(tree: &'t dyn Tree) -> Self {
        Self {
            tree,
            files: Files::default(),
            paths: BTreeSet::new(),
            kustomizations: BTreeMap::new(),
            waiting: Vec::new(),
            remote_bases: Vec::new(),
            lacks_objects: false,
        }
    }

    fn read_settings(&mut self, path: &Arc<str>) -> Result<Value, ReleaseError> {
        self.paths.insert(Arc::clone(path));
        let mut documents = in_tree::values_in_file(self.tree, path)?.into_iter();
        Ok(documents.find(Value::is_object).unwrap_or(json!({})))
    }

    fn add_kustomization(&mut self, path: Arc<str>, mut settings: Value) {
        self.leave_out_the_unavailable(&mut settings);
        let folder = folder(&path);
        for key in INCLUDING_KEYS.iter().chain(&PATH_KEYS) {
            self.add_paths_in(&settings[key], folder);
        }
        for key in PLUGIN_KEYS {
            self.add_paths_in(&settings[key], folder);
            for name in settings[key].as_array().into_iter().flatten() {
                let path = name
                    .as_str()
                    .and_then(|one| reference::resolve(folder, one));
                let documents = path.map(|path| in_tree::values_in_file(self.tree, &path));
                for document in documents.into_iter().flatten().flatten() {
                    self.add_paths_in(&document, folder);
                }
            }
        }
        self.kustomizations.insert(path, settings);
    }

    /// Leaves out remote bases and patches, charts, and what goes into Secrets.
    fn leave_out_the_unavailable(&mut self, settings: &mut Value) {
        let Value::Object(entries) = settings else {
            return;
        };
        for key in CHART_KEYS {
            self.lacks_objects |= entries.remove(key).is_some();
        }
        for key in INCLUDING_KEYS.into_iter().chain(PATH_KEYS) {
            let Some(Value::Array(items)) = entries.get_mut(key) else {
                continue;
            };
            for remote in items.extract_if(.., |item| remote_url(item).is_some()) {
                let url = remote_url(&remote).unwrap_or_default();
                self.remote_bases.push(reference::without_secrets(url));
                self.lacks_objects = true;
            }
        }
        if let Some(Value::Array(generators)) = entries.get_mut("secretGenerator") {
            for generator in generators.iter_mut().filter_map(Value::as_object_mut) {
                let source_keys = ["env", "envs", "files", "literals"];
                generator.retain(|key, _| !source_keys.contains(&key.as_str()));
            }
        }
        // Kustomize refuses a kustomization that has no key at all.
        entries.entry("resources").or_insert(json!([]));
    }

    /// Adds each file and each kustomization that some string in `value` names.
    fn add_paths_in(&mut self, value: &Value, folder: &str) {
        match value {
            Value::String(text) if !text.contains('\n') => {
                self.add_path(folder, text);
                // A generator's file may come after a key.
                if let Some((_, after_key)) = text.split_once('=') {
                    self.add_path(folder, after_key);
                }
            }
            Value::Array(items) => items.iter().for_each(|one| self.add_paths_in(one, folder)),
            Value::Object(entries) => {
                let is_path_key = |key: &&String| !matches!(key.as_str(), "name" | "target");
                for key in entries.keys().filter(is_path_key) {
                    self.add_paths_in(&entries[key], folder);
                }
            }
            _ => {}
        }
    }

    fn add_path(&mut self, folder: &str, written: &str) {
        let Some(path) = reference::resolve(folder, written) else {
            return;
        };
        if self.files.0.contains_key(&path) {
            return;
        }
        match self.tree.read(&path) {
            Some(bytes) => {
                self.paths.insert(Arc::clone(&path));
                self.files.insert(path, bytes);
            }
            None => self.waiting.extend(kustomization_in(self.tree, &path)),
        }
    }

    fn write_kustomizations(&mut self) {
        for (path, mut settings) in std::mem::take(&mut self.kustomizations) {
            if self.lacks_objects {
                synthesis::let_patches_miss(&mut settings, &path, self.tree);
            }
            self.files.insert(path, settings.to_string().into_bytes());
        }
    }
}
