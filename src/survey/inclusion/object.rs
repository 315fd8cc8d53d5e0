//! Describes an object as a list of edits to what its file has, so that it can be put together
//! again from an edited tree.

use std::collections::{BTreeSet, HashSet};
use std::sync::Arc;

use crate::scan::deployers::flux::WrittenObject;
use crate::scan::deployers::kustomize::{Generator, Patch};

/// An object as one build leaves it. A `Reader` turns it into a value.
#[derive(Debug, Clone)]
pub struct Object {
    pub written: Arc<WrittenObject>,
    /// In the order in which they apply.
    pub edits: Vec<Edit>,
}

#[derive(Debug, Clone)]
pub enum Edit {
    /// Applies the document of a patch that has this position.
    Patch(PatchSource, usize),
    /// Sets `metadata.name` or `metadata.namespace`.
    SetMetadata {
        key: &'static str,
        text: String,
    },
    /// Gives a ConfigMap the generator's data.
    Generate(Arc<Generator>),
    Substitute(Arc<VariableSources>),
}

/// Where a patch is read from.
#[derive(Debug, Clone)]
pub struct PatchSource {
    pub patch: Patch,
    /// The Flux Kustomization or Application that holds the patch, if one does.
    pub holder: Option<Arc<Object>>,
}

/// Where the variables of a `postBuild` are set.
#[derive(Debug, Default)]
pub struct VariableSources {
    /// Those of its `substituteFrom` that can be read, weakest first.
    pub config_maps: Vec<Arc<Object>>,
    /// The Flux Kustomization, whose `substitute` beats them.
    pub holder: Option<Arc<Object>>,
}

impl Object {
    pub fn as_written(written: &Arc<WrittenObject>) -> Self {
        Self {
            written: Arc::clone(written),
            edits: Vec::new(),
        }
    }

    /// Every file that is read to put these objects together, in ascending order.
    pub fn files<'o>(objects: impl IntoIterator<Item = &'o Self>) -> BTreeSet<Arc<str>> {
        let mut files = BTreeSet::new();
        let mut seen = HashSet::new();
        let mut waiting: Vec<&Self> = objects.into_iter().collect();
        while let Some(object) = waiting.pop() {
            if !seen.insert(std::ptr::from_ref(object)) {
                continue;
            }
            files.insert(Arc::clone(&object.written.path));
            for edit in &object.edits {
                match edit {
                    Edit::Patch(source, _) => {
                        files.insert(Arc::clone(&source.patch.path));
                        waiting.extend(source.holder.as_deref());
                    }
                    Edit::SetMetadata { .. } => {}
                    Edit::Generate(generator) => {
                        files.insert(Arc::clone(&generator.empty.path));
                        files.extend(generator.files.iter().map(|(_, path)| Arc::clone(path)));
                        files.extend(generator.env_files.iter().cloned());
                    }
                    Edit::Substitute(sources) => waiting.extend(sources.objects()),
                }
            }
        }
        files
    }
}

impl VariableSources {
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        self.config_maps.iter().chain(&self.holder).map(Arc::as_ref)
    }
}
