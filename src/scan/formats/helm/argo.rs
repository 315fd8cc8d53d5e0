//! Reads the `helm` settings of an Argo CD source: its inline values, and its `parameters`.

use std::collections::BTreeMap;

use super::keys::{KeyValue, Keys};
use super::route::Route;
use super::values::{self, Scope};
use super::{Layer, map, read_inline_values};
use crate::scan::findings::Findings;
use crate::scan::value;
use crate::text::yaml::Node;

/// Parameters, grouped into the maps that they stand for. `db.image.tag` is the entry `tag` of the
/// map `db.image`.
type ParameterMaps<'d> = BTreeMap<&'d str, BTreeMap<&'d str, KeyValue<'d>>>;

pub fn read(settings: Node, layer: &Layer, findings: &mut Findings) {
    for key in ["values", "valuesObject"] {
        if let Some(values) = settings.get(key) {
            read_inline_values(values, layer, findings);
        }
    }
    read_parameters(settings, layer, findings);
}

fn read_parameters(settings: Node, layer: &Layer, findings: &mut Findings) {
    let maps = parameter_maps(settings, findings);
    let scope = Scope {
        layer: layer.clone(),
        global_registry: global_registry(settings, &maps),
        default_registry: None,
        possible_registry_key: None,
    };
    for (dotted_keys, entries) in maps {
        let keys = Keys::of_parameters(entries.into_values().collect());
        let is_image_map = map::read(&keys, Route::of(dotted_keys), &scope, findings);
        if !is_image_map {
            for entry in &keys.entries {
                values::read_whole_reference(entry, None, findings);
            }
        }
    }
}

fn parameter_maps<'d>(settings: Node<'d>, findings: &mut Findings) -> ParameterMaps<'d> {
    let mut maps = ParameterMaps::new();
    for parameter in findings.unvisited_items(settings.get("parameters"), "parameters") {
        let Some(full_name) = parameter.text_at(&["name"]).map(value::clipped) else {
            continue;
        };
        let Some((key, value)) = parameter.entry("value") else {
            continue;
        };
        let (dotted_keys, name) = full_name.rsplit_once('.').unwrap_or(("", full_name));
        let entries = maps.entry(dotted_keys).or_default();
        entries.insert(name, KeyValue { name, key, value });
    }
    maps
}

/// `global.imageRegistry`, from a parameter or else from `valuesObject`.
fn global_registry(settings: Node, maps: &ParameterMaps) -> Option<String> {
    let parameter = maps.get("global").and_then(|map| map.get("imageRegistry"));
    let text = parameter
        .and_then(|parameter| parameter.value.text_at(&[]))
        .or_else(|| settings.text_at(&["valuesObject", "global", "imageRegistry"]))?;
    let registry = value::excerpt(text);
    (!registry.is_empty()).then_some(registry)
}
