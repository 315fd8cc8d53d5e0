//! Follows the `valuesFrom` of a HelmRelease to the ConfigMaps of the tree.

use std::sync::Arc;

use serde_json::Value;

use super::workload_of;
use crate::scan::deployers::kustomize::Behavior;
use crate::survey::deployment::{Gap, ValuesPart, ValuesPlace};
use crate::survey::inclusion::{Catalog, Edit, Instance, Object, ObjectReference, Reader};
use crate::text::{decode_text, text_of};

#[derive(Default)]
pub struct ValuesFrom {
    pub config_maps: Vec<ConfigMapValues>,
    pub places: Vec<ValuesPlace>,
    pub gaps: Vec<Gap>,
}

/// One item of `valuesFrom` that can be read.
#[derive(Debug)]
pub struct ConfigMapValues {
    pub config_map: Arc<Object>,
    pub key: String,
    /// Where the text goes, as one value. With none, the text is YAML that is merged.
    pub target_path: Option<String>,
    /// True if the text at a target path is taken as it is, and not as `--set` would read it.
    pub is_literal: bool,
    pub is_optional: bool,
}

pub fn find(release: &Instance, catalog: &Catalog, reader: &mut Reader) -> ValuesFrom {
    let mut found = ValuesFrom::default();
    let items = release.head["spec"]["valuesFrom"].as_array();
    for item in items.into_iter().flatten() {
        if let Err(gap) = found.add(item, release, catalog, reader) {
            found.gaps.push(gap);
        }
    }
    found
}

impl ValuesFrom {
    fn add(
        &mut self,
        item: &Value,
        release: &Instance,
        catalog: &Catalog,
        reader: &mut Reader,
    ) -> Result<(), Gap> {
        let reference = ObjectReference::read(item, release);
        if reference.kind == "Secret" {
            return Err(Gap::Secret(reference.name));
        }
        let is_optional = item["optional"] == true;
        let mut found = catalog.find(&reference, release);
        // A cluster that is known as a whole does not get the optional values of another.
        if is_optional && release.scope.applier.is_some() {
            found.retain(|one| {
                one.scope.applier.is_none() || one.scope.cluster == release.scope.cluster
            });
        }
        let Some(first) = found.first() else {
            if is_optional {
                return Ok(());
            }
            return Err(Gap::Elsewhere(format!("the {reference}")));
        };
        if !found.iter().all(|one| one.is_written_like(first)) {
            return Err(Gap::Elsewhere(format!(
                "the {reference}, of which this repository has several"
            )));
        }
        if first.object.written.is_encrypted {
            return Err(Gap::Secret(first.object.written.path.to_string()));
        }

        let key = text_of(&item["valuesKey"]).unwrap_or_else(|| "values.yaml".into());
        let target_path = text_of(&item["targetPath"]);
        if let Some(place) = place_of_key(&first.object, &key, reader) {
            if place.part == ValuesPart::File && is_encrypted(&place.path, reader) {
                return Err(Gap::Secret(place.path.to_string()));
            }
            if target_path.is_none() {
                self.places.push(place);
            }
        }
        self.config_maps.push(ConfigMapValues {
            config_map: Arc::clone(&first.object),
            key,
            target_path,
            is_literal: item["literal"] == true,
            is_optional,
        });
        Ok(())
    }
}

/// Where the text under a key of a ConfigMap is written: in the last edit that sets it, or else in
/// the ConfigMap itself. `None` for a generator's literal, which holds no sites.
fn place_of_key(config_map: &Object, key: &str, reader: &mut Reader) -> Option<ValuesPlace> {
    let under_key = |path: &Arc<str>, workload| ValuesPlace {
        path: Arc::clone(path),
        part: ValuesPart::ConfigMap {
            workload,
            key: key.into(),
        },
    };
    for edit in config_map.edits.iter().rev() {
        if let Some((source, patch)) = reader.patch_touching(edit, &["data", key]) {
            return Some(under_key(&source.patch.path, workload_of(&patch)?));
        }
        let Edit::Generate(generator) = edit else {
            continue;
        };
        if let Some((_, path)) = generator.files.iter().find(|(own, _)| own == key) {
            return Some(ValuesPlace {
                path: Arc::clone(path),
                part: ValuesPart::File,
            });
        }
        let is_literal = generator.literal_keys.iter().any(|own| own == key);
        if is_literal || generator.behavior != Behavior::Merge {
            return None;
        }
    }
    let written = &config_map.written;
    Some(under_key(&written.path, Arc::clone(&written.workload)))
}

/// Whether SOPS has encrypted this file, which then has its checksum in encrypted form.
fn is_encrypted(path: &str, reader: &Reader) -> bool {
    reader.tree.read(path).is_some_and(|bytes| {
        let text = decode_text(&bytes);
        text.contains("sops") && text.contains("ENC[")
    })
}
