//! Puts a HelmRelease's release together, as helm-controller does.

use std::sync::Arc;

use serde_json::{Value, json};

use super::chart::ValuesFiles;
use super::target_path::TargetPath;
use super::values_from::ConfigMapValues;
use crate::image::Digest;
use crate::survey::Tree;
use crate::survey::deployment::{Recipe, Release, ReleaseError, Values, in_tree, merge_values};
use crate::survey::inclusion::{Extent, Object, Reader, is_ciphertext};
use crate::text::text_of;

/// Helm's limit on the length of a release's name.
const MAX_NAME_LENGTH: usize = 53;

#[derive(Debug)]
pub struct FluxRecipe {
    pub release: Arc<Object>,
    pub values_files: ValuesFiles,
    pub values_from: Vec<ConfigMapValues>,
}

#[derive(Debug, thiserror::Error)]
#[error("its {config_map} has no key {key}; add it, or correct `valuesKey`")]
struct MissingKey {
    config_map: Arc<str>,
    key: String,
}

impl Recipe for FluxRecipe {
    fn files(&self) -> Vec<Arc<str>> {
        let mut files = Object::files(self.objects());
        if self.values_files.are_in_tree {
            files.extend(self.values_files.paths.iter().cloned());
        }
        files.into_iter().collect()
    }

    fn release(&self, tree: &dyn Tree) -> Result<Release, ReleaseError> {
        let mut reader = Reader::new(tree, Extent::Whole);
        let object = reader.value(&self.release)?;
        let spec = &object["spec"];
        let (name, namespace) = name_and_namespace(&object);
        let mut values = self.values_in_files(tree)?;
        values.push(Values::Given(self.merged_values(spec, &mut reader)?));
        let renderers = spec["postRenderers"].as_array().into_iter().flatten();
        let strategy = spec["postRenderStrategy"].as_str();
        Ok(Release {
            name,
            namespace,
            ignores_chart_values: !self.values_files.paths.is_empty(),
            values,
            post_renderers: renderers.filter_map(post_renderer).collect(),
            // The default depends on the controller's version and flags, which git does not show.
            post_renders_hooks: matches!(strategy, Some("combined" | "separate")),
            ..Release::default()
        })
    }
}

impl FluxRecipe {
    /// The HelmRelease and its ConfigMaps.
    pub fn objects(&self) -> impl Iterator<Item = &Object> {
        let config_maps = self.values_from.iter().map(|one| &*one.config_map);
        [&*self.release].into_iter().chain(config_maps)
    }

    fn values_in_files(&self, tree: &dyn Tree) -> Result<Vec<Values>, ReleaseError> {
        let may_be_missing = self.values_files.may_be_missing;
        let mut layers = Vec::new();
        for path in &self.values_files.paths {
            if !self.values_files.are_in_tree {
                layers.push(Values::InChart {
                    path: path.to_string(),
                    may_be_missing,
                });
                continue;
            }
            match in_tree::values_in_file(tree, path) {
                Ok(values) => layers.extend(values.into_iter().map(Values::Given)),
                Err(ReleaseError::Missing { .. }) if may_be_missing => {}
                Err(error) => return Err(error),
            }
        }
        Ok(layers)
    }

    /// Each of `valuesFrom`, and then `values`.
    fn merged_values(&self, spec: &Value, reader: &mut Reader) -> Result<Value, ReleaseError> {
        let mut inline = json!({});
        if spec["values"].is_object() {
            inline = spec["values"].clone();
            remove_ciphertexts(&mut inline);
        }
        let mut merged = json!({});
        let mut from_documents = json!({});
        for source in &self.values_from {
            let Some(text) = source.text(reader)? else {
                continue;
            };
            let path = &source.config_map.written.path;
            let Some(target_path) = &source.target_path else {
                for document in in_tree::values_in_text(path, &text)? {
                    merge_values(&mut merged, &document);
                    merge_values(&mut from_documents, &document);
                }
                continue;
            };
            let target = TargetPath::parse(target_path)
                .map_err(|error| ReleaseError::unusable(&self.release.written.path, error))?;
            merge_values(&mut merged, &inline);
            target.set(&mut merged, &text, source.is_literal);
            if target.beats_inline_values(&from_documents) {
                target.set(&mut inline, &text, source.is_literal);
            }
        }
        merge_values(&mut merged, &inline);
        Ok(merged)
    }
}

impl ConfigMapValues {
    /// `None` if the key is missing, and may be.
    fn text(&self, reader: &mut Reader) -> Result<Option<String>, ReleaseError> {
        let config_map = reader.value(&self.config_map)?;
        if let Some(value) = config_map["data"].get(&self.key) {
            return Ok(Some(text_of(value).unwrap_or_default()));
        }
        if self.is_optional {
            return Ok(None);
        }
        let written = &self.config_map.written;
        let missing = MissingKey {
            config_map: Arc::clone(&written.workload),
            key: self.key.clone(),
        };
        Err(ReleaseError::unusable(&written.path, missing))
    }
}

/// The name and the namespace of a HelmRelease's release.
pub fn name_and_namespace(object: &Value) -> (String, String) {
    let own_name = text_of(&object["metadata"]["name"]).unwrap_or_else(|| "release".into());
    let target_namespace = text_of(&object["spec"]["targetNamespace"]);
    let name = match (text_of(&object["spec"]["releaseName"]), &target_namespace) {
        (Some(name), _) => name,
        (None, Some(namespace)) => format!("{namespace}-{own_name}"),
        (None, None) => own_name,
    };
    let namespace = target_namespace.or_else(|| text_of(&object["metadata"]["namespace"]));
    let namespace = namespace.unwrap_or_else(|| "default".into());
    (shortened(name), namespace)
}

fn shortened(name: String) -> String {
    if name.len() <= MAX_NAME_LENGTH {
        return name;
    }
    let start: String = name.chars().take(40).collect();
    let hash: String = Digest::of(name.as_bytes()).hex().chars().take(12).collect();
    format!("{start}-{hash}")
}

/// The `patches` and `images` of one post-renderer, with the lists of older versions of the API.
fn post_renderer(renderer: &Value) -> Option<Value> {
    let settings = renderer.get("kustomize")?;
    let list = |key: &str| settings[key].as_array().into_iter().flatten();
    let mut patches: Vec<Value> = list("patches").cloned().collect();
    patches.extend(list("patchesStrategicMerge").map(|patch| json!({"patch": patch.to_string()})));
    patches.extend(
        list("patchesJson6902")
            .map(|item| json!({"target": item["target"], "patch": item["patch"].to_string()})),
    );
    let images: Vec<&Value> = list("images").collect();
    Some(json!({"patches": patches, "images": images}))
}

/// Takes out the values that SOPS has encrypted, so that the chart's own apply there.
fn remove_ciphertexts(values: &mut Value) {
    let is_plain = |value: &Value| !value.as_str().is_some_and(is_ciphertext);
    match values {
        Value::Object(entries) => {
            entries.retain(|_, value| is_plain(value));
            entries.values_mut().for_each(remove_ciphertexts);
        }
        Value::Array(items) => {
            items.retain(is_plain);
            items.iter_mut().for_each(remove_ciphertexts);
        }
        _ => {}
    }
}
