//! Takes one object through the layers that include it, as `kustomize build` would.

use std::sync::Arc;

use serde_json::Value;

use super::graph::Layer;
use super::object::{Edit, Object, PatchSource, VariableSources};
use super::patching;
use super::reader::{Reader, head};
use super::walk::{ObjectsByFile, Way};
use crate::scan::deployers::flux::Kind;
use crate::scan::deployers::kustomize::{Patch, PatchBody, Target};
use crate::scan::flux::labels::Labels;
use crate::scan::flux::metadata::literal_namespace;
use crate::text::text_of;

/// One object as one way of including it leaves it.
#[derive(Debug, Clone)]
pub struct Instance {
    pub object: Arc<Object>,
    /// The head of the object, with the edits applied.
    pub head: Arc<Value>,
    /// Every name that it has had, the present one last.
    pub names: Vec<String>,
    pub scope: Scope,
    /// The layers that have changed objects on its way, from the innermost.
    pub layers: Vec<Layer>,
    /// Why it may differ from what is deployed, as a clause for a message.
    pub doubt: Option<String>,
}

/// What an object is built and deployed together with.
#[derive(Debug, Clone)]
pub struct Scope {
    /// A number that is shared by all that one root leads to, through Flux and Argo CD too.
    pub cluster: usize,
    /// A number that is shared by the output of one build.
    pub build: usize,
    /// The folder that is built. `None` for an object that nothing includes.
    pub folder: Option<Arc<str>>,
    /// The Flux Kustomization or Application that applies the build.
    pub applier: Option<Arc<Object>>,
}

impl Instance {
    /// `None` if a patch deletes the object.
    pub fn new(
        way: Way,
        scope: &Scope,
        objects: &ObjectsByFile,
        reader: &mut Reader,
    ) -> Option<Self> {
        let mut instance = Self {
            head: Arc::new(head(&way.object)),
            object: Arc::new(Object::as_written(&way.object)),
            names: Vec::new(),
            scope: scope.clone(),
            layers: Vec::new(),
            doubt: None,
        };
        instance.note_name();
        if let Some(generator) = way.generator {
            instance.record(Edit::Generate(generator));
        }
        let mut namespaces = Vec::new();
        for layer in &way.layers {
            namespaces.extend(instance.namespace());
            instance.add_generated_data(layer);
            for patch in &layer.patches {
                let is_kept = instance.add_patch(patch, &namespaces, objects, reader);
                if !is_kept {
                    return None;
                }
            }
            instance.rename(layer, reader);
        }
        instance.layers = way.layers;
        Some(instance)
    }

    pub fn kind(&self) -> Kind {
        self.object.written.kind
    }

    pub fn name(&self) -> &str {
        self.names.last().map_or("", String::as_str)
    }

    /// `None` if the files do not show it.
    pub fn namespace(&self) -> Option<String> {
        literal_namespace(self.head["metadata"]["namespace"].as_str())
    }

    /// Whether both come from the same place, and are changed by the same files.
    pub fn is_written_like(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.object.written, &other.object.written)
            && Object::files([&*self.object]) == Object::files([&*other.object])
    }

    /// Applies a `postBuild`. It is left out where it can change nothing, so that a release does
    /// not depend on files that do not matter to it.
    pub fn substitute(&mut self, sources: &Arc<VariableSources>, reader: &mut Reader) {
        let mut may_have_variables = self.object.written.may_have_variables;
        for edit in &self.object.edits {
            may_have_variables |= match edit {
                Edit::Patch(source, position) => reader.patch(source).is_ok_and(|documents| {
                    let patch = documents.get(*position);
                    patch.is_some_and(|patch| patch.to_string().contains('$'))
                }),
                Edit::SetMetadata { text, .. } => text.contains('$'),
                Edit::Generate(_) | Edit::Substitute(_) => true,
            };
        }
        if may_have_variables {
            self.apply(Edit::Substitute(Arc::clone(sources)), reader);
        }
    }

    fn add_generated_data(&mut self, layer: &Layer) {
        if self.kind() != Kind::ConfigMap {
            return;
        }
        for generator in &layer.generators {
            if !generator.creates() && self.names.contains(&generator.name) {
                self.record(Edit::Generate(Arc::clone(generator)));
            }
        }
    }

    /// Applies those documents of a patch that select the object. False if one deletes it.
    fn add_patch(
        &mut self,
        patch: &Patch,
        earlier_namespaces: &[String],
        objects: &ObjectsByFile,
        reader: &mut Reader,
    ) -> bool {
        if !self.may_be_patched_by(patch, earlier_namespaces, objects) {
            return true;
        }
        let is_in_applier = matches!(patch.body, PatchBody::Inline { document: None, .. });
        let source = PatchSource {
            patch: patch.clone(),
            holder: is_in_applier.then(|| self.scope.applier.clone()).flatten(),
        };
        let documents = match reader.patch(&source) {
            Ok(documents) => documents,
            Err(error) => {
                self.doubt = Some(format!("a patch of it cannot be read: {error}"));
                return true;
            }
        };
        for (position, document) in documents.iter().enumerate() {
            if patch.target.is_none() && !self.is_named_by(document, earlier_namespaces) {
                continue;
            }
            if patching::deletes_object(document) {
                return false;
            }
            self.apply(Edit::Patch(source.clone(), position), reader);
        }
        true
    }

    /// What can be told without reading the patch.
    fn may_be_patched_by(
        &self,
        patch: &Patch,
        namespaces: &[String],
        objects: &ObjectsByFile,
    ) -> bool {
        match (&patch.target, &patch.body) {
            (Some(target), _) => self.is_selected_by(target, namespaces),
            (None, PatchBody::Inline { .. }) => true,
            (None, PatchBody::File) => {
                let mut in_file = objects.get(&patch.path).into_iter().flatten();
                in_file.any(|object| object.kind == self.kind())
            }
        }
    }

    fn is_selected_by(&self, target: &Target, namespaces: &[String]) -> bool {
        let api_version = self.head["apiVersion"].as_str().unwrap_or_default();
        let (group, version) = api_version.split_once('/').unwrap_or(("", api_version));
        let is_in_namespace = namespaces.iter().any(|one| target.namespace.matches(one))
            || (namespaces.is_empty() && target.namespace.matches("default"));
        target.kind.matches(self.kind().name())
            && target.group.matches(group)
            && target.version.matches(version)
            && self.names.iter().any(|name| target.name.matches(name))
            && is_in_namespace
            && target.labels.selects(&self.labels("labels"))
            && target.annotations.selects(&self.labels("annotations"))
    }

    /// Whether a patch with no target has the object's kind, and a name that the object has had.
    fn is_named_by(&self, patch: &Value, namespaces: &[String]) -> bool {
        let name = text_of(&patch["metadata"]["name"]).unwrap_or_default();
        let is_in_namespace = match text_of(&patch["metadata"]["namespace"]) {
            Some(namespace) => namespaces.is_empty() || namespaces.contains(&namespace),
            None => true,
        };
        patch["kind"] == self.kind().name() && self.names.contains(&name) && is_in_namespace
    }

    fn labels(&self, key: &str) -> Labels {
        let entries = self.head["metadata"][key].as_object().into_iter().flatten();
        entries
            .map(|(key, value)| (key.clone(), text_of(value).unwrap_or_default()))
            .collect()
    }

    fn rename(&mut self, layer: &Layer, reader: &mut Reader) {
        if let Some(namespace) = &layer.namespace {
            let key = "namespace";
            let text = namespace.clone();
            self.apply(Edit::SetMetadata { key, text }, reader);
        }
        let prefix = layer.name_prefix.as_deref().unwrap_or_default();
        let suffix = layer.name_suffix.as_deref().unwrap_or_default();
        if !prefix.is_empty() || !suffix.is_empty() {
            let text = format!("{prefix}{}{suffix}", self.name());
            self.apply(Edit::SetMetadata { key: "name", text }, reader);
        }
        // Labels matter only to the targets of later patches, so they are no edit.
        for (key, value) in &layer.labels {
            let keys = ["metadata", "labels", key];
            patching::set(Arc::make_mut(&mut self.head), &keys, value.as_str().into());
        }
    }

    fn apply(&mut self, edit: Edit, reader: &mut Reader) {
        if let Err(error) = reader.apply(&edit, Arc::make_mut(&mut self.head)) {
            self.doubt = Some(error.to_string());
        }
        self.record(edit);
        self.note_name();
    }

    fn record(&mut self, edit: Edit) {
        Arc::make_mut(&mut self.object).edits.push(edit);
    }

    fn note_name(&mut self) {
        let name = text_of(&self.head["metadata"]["name"]).unwrap_or_default();
        if self.names.last() != Some(&name) {
            self.names.push(name);
        }
    }
}
