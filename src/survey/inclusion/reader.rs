//! Puts objects together from a tree: reads each, and applies its edits.

use std::collections::HashMap;
use std::rc::Rc;
use std::sync::Arc;

use serde_json::Value;

use super::object::{Edit, Object, PatchSource, VariableSources};
use super::patching;
use super::variables::{IfUnknown, Substitution, Variables};
use crate::scan::deployers::flux::{Kind, WrittenObject};
use crate::scan::deployers::kustomize::{Behavior, Generator, PatchBody};
use crate::survey::Tree;
use crate::survey::deployment::{ReleaseError, in_tree};
use crate::text::yaml::Address;
use crate::text::{decode_text, text_of};

/// How much of an object a [`Reader`] gives.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Extent {
    /// What the scan has kept, so the object's own file is not read. A ConfigMap is read whole.
    /// Unknown variables stay as they are written, and a patch that does not apply is no error.
    Head,
    Whole,
}

/// Reads the objects of one tree. It reads each patch and each set of variables only once.
pub struct Reader<'t> {
    pub tree: &'t dyn Tree,
    extent: Extent,
    /// The caches are keyed by address, so each entry keeps what its key points to alive.
    patches: HashMap<PatchKey, (PatchSource, Rc<[Value]>)>,
    variables: HashMap<*const VariableSources, (Arc<VariableSources>, Rc<Variables>)>,
}

#[derive(PartialEq, Eq, Hash)]
struct PatchKey {
    path: Arc<str>,
    body: PatchBody,
    holder: Option<*const Object>,
}

impl<'t> Reader<'t> {
    pub fn new(tree: &'t dyn Tree, extent: Extent) -> Self {
        Self {
            tree,
            extent,
            patches: HashMap::new(),
            variables: HashMap::new(),
        }
    }

    pub fn value(&mut self, object: &Object) -> Result<Value, ReleaseError> {
        let written = &object.written;
        let is_whole = self.extent == Extent::Whole || written.kind == Kind::ConfigMap;
        let mut value = match &written.address {
            Some(address) if is_whole => in_tree::value_at(self.tree, &written.path, address)?,
            _ => head(written),
        };
        for edit in &object.edits {
            self.apply(edit, &mut value)?;
        }
        Ok(value)
    }

    pub fn apply(&mut self, edit: &Edit, value: &mut Value) -> Result<(), ReleaseError> {
        match edit {
            Edit::Patch(source, position) => {
                let documents = self.patch(source)?;
                let patch = documents.get(*position).unwrap_or(&Value::Null);
                if let Err(error) = patching::apply(value, patch)
                    && self.extent == Extent::Whole
                {
                    return Err(ReleaseError::unusable(&source.patch.path, error));
                }
            }
            Edit::SetMetadata { key, text } => {
                patching::set(value, &["metadata", key], text.as_str().into());
            }
            Edit::Generate(generator) => self.generate(generator, value)?,
            Edit::Substitute(sources) => {
                let if_unknown = match self.extent {
                    Extent::Head => IfUnknown::Keep,
                    Extent::Whole => IfUnknown::StandIn,
                };
                let variables = self.variables(sources)?;
                Substitution::new(&variables, if_unknown).apply_to_object(value);
            }
        }
        Ok(())
    }

    /// The documents of a patch. Each is a partial object, or a list of operations.
    pub fn patch(&mut self, source: &PatchSource) -> Result<Rc<[Value]>, ReleaseError> {
        let key = PatchKey {
            path: Arc::clone(&source.patch.path),
            body: source.patch.body.clone(),
            holder: source.holder.as_ref().map(Arc::as_ptr),
        };
        if let Some((_, documents)) = self.patches.get(&key) {
            return Ok(Rc::clone(documents));
        }
        let documents: Rc<[Value]> = self.read_patch(source)?.into();
        let entry = (source.clone(), Rc::clone(&documents));
        self.patches.insert(key, entry);
        Ok(documents)
    }

    fn read_patch(&mut self, source: &PatchSource) -> Result<Vec<Value>, ReleaseError> {
        let path = &source.patch.path;
        let PatchBody::Inline { document, pointer } = &source.patch.body else {
            return in_tree::values_in_file(self.tree, path);
        };
        let holder = match (&source.holder, document) {
            (Some(holder), None) => self.value(holder)?,
            _ => in_tree::value_at(self.tree, path, &Address::root(document.unwrap_or(0)))?,
        };
        match holder.pointer(pointer) {
            Some(Value::String(text)) => in_tree::values_in_text(path, text),
            other => Ok(other.into_iter().cloned().collect()),
        }
    }

    /// The documents of the patches of `object` that may change what stands under these keys, in
    /// the order in which they apply.
    pub fn patches_touching<'o>(
        &mut self,
        object: &'o Object,
        keys: &[&str],
    ) -> Vec<(&'o PatchSource, Value)> {
        let edits = object.edits.iter();
        edits
            .filter_map(|edit| self.patch_touching(edit, keys))
            .collect()
    }

    /// The edit's patch, if it is one that may change what stands under these keys.
    pub fn patch_touching<'e>(
        &mut self,
        edit: &'e Edit,
        keys: &[&str],
    ) -> Option<(&'e PatchSource, Value)> {
        let Edit::Patch(source, position) = edit else {
            return None;
        };
        let documents = self.patch(source).ok()?;
        let patch = documents.get(*position)?;
        patching::touches(patch, keys).then(|| (source, patch.clone()))
    }

    pub fn variables(
        &mut self,
        sources: &Arc<VariableSources>,
    ) -> Result<Rc<Variables>, ReleaseError> {
        if let Some((_, variables)) = self.variables.get(&Arc::as_ptr(sources)) {
            return Ok(Rc::clone(variables));
        }
        let mut variables = Variables::new();
        for config_map in &sources.config_maps {
            add_variables(&self.value(config_map)?["data"], &mut variables);
        }
        if let Some(holder) = &sources.holder {
            let holder = self.value(holder)?;
            add_variables(&holder["spec"]["postBuild"]["substitute"], &mut variables);
        }
        let variables = Rc::new(variables);
        let entry = (Arc::clone(sources), Rc::clone(&variables));
        self.variables.insert(Arc::as_ptr(sources), entry);
        Ok(variables)
    }

    fn generate(&self, generator: &Generator, config_map: &mut Value) -> Result<(), ReleaseError> {
        if generator.behavior == Behavior::Replace {
            patching::set(config_map, &["data"], Value::Null);
        }
        let mut assignments = Vec::new();
        for path in &generator.env_files {
            let text = self.text(path)?;
            let lines = text.lines().map(str::trim_start);
            assignments.extend(
                lines
                    .filter(|line| !line.starts_with('#'))
                    .map(String::from),
            );
        }
        if !generator.literal_keys.is_empty() {
            let list = in_tree::value_at(self.tree, &generator.empty.path, &generator.literals)?;
            let literals = list.as_array().into_iter().flatten();
            assignments.extend(literals.filter_map(Value::as_str).map(unquoted_literal));
        }
        for (key, text) in assignments.iter().filter_map(|line| line.split_once('=')) {
            patching::set(config_map, &["data", key], text.into());
        }
        for (key, path) in &generator.files {
            patching::set(config_map, &["data", key], self.text(path)?.into());
        }
        Ok(())
    }

    fn text(&self, path: &Arc<str>) -> Result<String, ReleaseError> {
        let bytes = self.tree.read(path).ok_or_else(|| ReleaseError::Missing {
            path: Arc::clone(path),
        })?;
        Ok(decode_text(&bytes).to_string())
    }
}

/// What the scan has kept of an object.
pub fn head(written: &WrittenObject) -> Value {
    serde_json::from_str(&written.head).unwrap_or_default()
}

/// Whether this is what SOPS leaves in place of a value.
pub fn is_ciphertext(text: &str) -> bool {
    text.starts_with("ENC[")
}

fn add_variables(map: &Value, variables: &mut Variables) {
    for (name, value) in map.as_object().into_iter().flatten() {
        // Flux takes the line ends out of a value.
        let text = text_of(value).unwrap_or_default().replace('\n', "");
        if is_ciphertext(&text) {
            variables.remove(name);
        } else {
            variables.insert(name.clone(), text);
        }
    }
}

/// Kustomize drops one pair of quotes around the value in `key="value"`.
fn unquoted_literal(literal: &str) -> String {
    let unquoted = literal.split_once('=').and_then(|(key, value)| {
        let within = |quote| value.strip_prefix(quote)?.strip_suffix(quote);
        Some(format!("{key}={}", within('"').or(within('\''))?))
    });
    unquoted.unwrap_or_else(|| literal.into())
}
