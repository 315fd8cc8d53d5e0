//! Lists the values that might pin an image which a chart deploys by default.
//!
//! These are only candidates. A rendering decides between them, so a wrong one costs time and does
//! no harm.

use serde_json::{Map, Value};

use super::candidates::{USUAL_DIGEST_KEYS, forms_for};
use crate::image::Reference;
use crate::scan::split::Form;
use crate::text::text_of;

/// No chart names one image in more places, and each costs renderings.
const MAX_PLACES: usize = 24;
/// Kubernetes 1.25 is older than any that Helm assumes.
const OLDEST_KUBERNETES_MINOR: u32 = 25;

/// One value to set: `prefix`, and then the digest in this `form`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Spot {
    pub keys: Vec<String>,
    pub prefix: String,
    pub form: Form,
}

/// The values that one deployment gives its chart.
pub struct DeploymentValues<'a> {
    /// The chart's own values with the person's over them.
    pub merged: &'a Value,
    /// The person's values alone.
    pub given: &'a Value,
    /// The versions that the chart and its subcharts state.
    pub chart_versions: &'a [String],
}

/// One map of the merged values.
struct ValuesMap<'a> {
    keys: Vec<String>,
    entries: &'a Map<String, Value>,
    /// The same map in the person's values. It is null if they have none.
    given: &'a Value,
}

/// For each place in the values that names this image or its tag, the spots to try there in order.
pub fn naming(image: &Reference, values: &DeploymentValues) -> Vec<Vec<Spot>> {
    let all_maps = maps_of(values);
    let whole_references = all_maps.iter().flat_map(|map| map.whole_references(image));
    let mut places: Vec<Vec<Spot>> = whole_references.collect();

    let tag = image.tag_or_latest();
    let maps = open_maps(all_maps, tag.as_str(), values);
    let mut related: Vec<&ValuesMap> = maps.iter().filter(|map| map.names(image)).collect();
    // A map that names no image, such as `global`, may hold the tag for one that does.
    if !related.iter().any(|map| map.has_tag(tag.as_str())) {
        related.extend(
            maps.iter()
                .filter(|map| !map.names(image) && map.has_tag(tag.as_str())),
        );
    }
    places.extend(related.iter().map(|map| map.spots(tag.as_str())));
    places.truncate(MAX_PLACES);
    places
}

/// Like [`naming`], for the maps that have an empty tag and no name. Each may override the image of
/// one component, and only a rendering tells which.
pub fn nameless(image: &Reference, values: &DeploymentValues) -> Vec<Vec<Spot>> {
    let tag = image.tag_or_latest();
    let maps = open_maps(maps_of(values), tag.as_str(), values);
    let is_nameless =
        |map: &&ValuesMap| !map.has_name() && map.tags().any(|(_, text)| text.is_empty());
    let places = maps
        .iter()
        .filter(is_nameless)
        .map(|map| map.spots(tag.as_str()));
    places.take(MAX_PLACES).collect()
}

fn maps_of<'a>(values: &DeploymentValues<'a>) -> Vec<ValuesMap<'a>> {
    let mut maps = Vec::new();
    collect_maps(values.merged, values.given, &mut Vec::new(), &mut maps);
    maps
}

/// Those of the maps in which this tag may be pinned.
fn open_maps<'a>(
    mut maps: Vec<ValuesMap<'a>>,
    tag: &str,
    values: &DeploymentValues,
) -> Vec<ValuesMap<'a>> {
    // A tag that a person has set is theirs, and a pin above it would hide their next change.
    maps.retain(|map| !map.has_given_tag() && !map.has_other_tag(tag));
    let is_in_tag =
        |version: &String| !version.is_empty() && tag.contains(version.trim_start_matches('v'));
    let is_stated =
        maps.iter().any(|map| map.has_tag(tag)) || values.chart_versions.iter().any(is_in_tag);
    if !is_stated && may_be_kubernetes_version(tag) {
        maps.clear();
    }
    maps
}

/// A chart may take the tag of `kubectl` from the cluster's version, which a rendering only assumes.
fn may_be_kubernetes_version(tag: &str) -> bool {
    let mut numbers = tag.trim_start_matches('v').split(['.', '-']);
    numbers.next() == Some("1")
        && numbers.next().and_then(|minor| minor.parse::<u32>().ok())
            >= Some(OLDEST_KUBERNETES_MINOR)
}

fn collect_maps<'a>(
    merged: &'a Value,
    given: &'a Value,
    keys: &mut Vec<String>,
    maps: &mut Vec<ValuesMap<'a>>,
) {
    let Value::Object(entries) = merged else {
        return;
    };
    maps.push(ValuesMap {
        keys: keys.clone(),
        entries,
        given,
    });
    for (key, child) in entries {
        keys.push(key.clone());
        collect_maps(child, &given[key], keys, maps);
        keys.pop();
    }
}

impl ValuesMap<'_> {
    /// Each scalar entry with its text.
    fn scalars(&self) -> impl Iterator<Item = (&str, String)> {
        let scalars = self
            .entries
            .iter()
            .filter(|(_, value)| !value.is_object() && !value.is_array() && !value.is_boolean());
        scalars.map(|(key, value)| (key.as_str(), text_of(value).unwrap_or_default()))
    }

    /// The entries that may hold a tag. `version` counts only where there is no `tag`.
    fn tags(&self) -> impl Iterator<Item = (&str, String)> {
        let has_tag_key = self.entries.contains_key("tag");
        self.scalars().filter(move |(key, _)| {
            let is_other_key = key.ends_with("Tag") || ["version", "imageVersion"].contains(key);
            *key == "tag" || (is_other_key && !has_tag_key)
        })
    }

    fn has_tag(&self, tag: &str) -> bool {
        self.tags()
            .any(|(_, text)| !text.is_empty() && tag.contains(&text))
    }

    fn has_other_tag(&self, tag: &str) -> bool {
        let text = self
            .entries
            .get("tag")
            .and_then(text_of)
            .unwrap_or_default();
        !tag.contains(&text) && !text.contains("{{")
    }

    fn has_given_tag(&self) -> bool {
        self.tags()
            .any(|(key, _)| text_of(&self.given[key]).is_some())
    }

    /// The texts that may be an image's name.
    fn possible_names(&self) -> impl Iterator<Item = String> {
        let is_image_map = self.tags().next().is_some()
            || self
                .keys
                .last()
                .is_some_and(|key| key.to_ascii_lowercase().contains("image"));
        self.scalars().filter_map(move |(key, text)| {
            let key = key.to_ascii_lowercase();
            let is_name_key = key.ends_with("image")
                || key.ends_with("imagename")
                || key.contains("repo")
                || (key == "name" && is_image_map);
            (is_name_key && !text.is_empty()).then_some(text)
        })
    }

    fn has_name(&self) -> bool {
        self.possible_names().next().is_some()
    }

    /// Whether a name here ends like the image's. A chart may add a suffix such as `-generic`.
    fn names(&self, image: &Reference) -> bool {
        let last_part = image.name().last_part();
        self.possible_names().any(|name| {
            let own_last_part = name.rsplit('/').next().unwrap_or_default();
            !own_last_part.is_empty() && last_part.starts_with(own_last_part)
        })
    }

    /// A place for each entry that holds the image's name and tag in one string.
    fn whole_references(&self, image: &Reference) -> Vec<Vec<Spot>> {
        let whole = image.to_string();
        let mut places = Vec::new();
        for (key, text) in self.scalars() {
            let is_end_of_reference = whole == text || whole.ends_with(&format!("/{text}"));
            if !is_end_of_reference || !self.given[key].is_null() {
                continue;
            }
            if image.tag().is_some() {
                places.push(vec![self.spot(key, format!("{text}@"), Form::Whole)]);
            } else if key.to_ascii_lowercase().ends_with("image") {
                places.push(vec![self.spot(key, format!("{text}:latest@"), Form::Whole)]);
            }
        }
        places
    }

    /// The tag first, then the keys for a digest that the map offers, and then the usual keys.
    fn spots(&self, tag: &str) -> Vec<Spot> {
        let mut tags: Vec<(&str, String)> = self
            .tags()
            .filter(|(_, text)| tag.contains(text) || text.contains("{{"))
            .collect();
        if tags.is_empty() {
            tags.push(("tag", String::new()));
        }
        let mut spots = Vec::new();
        for (key, text) in &tags {
            let written = if text.is_empty() || text.contains("{{") {
                tag
            } else {
                text
            };
            spots.push(self.spot(key, format!("{written}@"), Form::Whole));
        }

        let is_digest_key = |key: &&str| {
            key.to_ascii_lowercase().contains("digest")
                || key.ends_with("Sha")
                || key.starts_with("sha")
        };
        let mut digest_keys: Vec<&str> = self
            .scalars()
            .filter(|(_, text)| text.is_empty())
            .map(|(key, _)| key)
            .filter(is_digest_key)
            .collect();
        if digest_keys.is_empty() {
            digest_keys.extend(USUAL_DIGEST_KEYS);
        }
        for key in digest_keys {
            spots.extend(forms_for(key).map(|form| self.spot(key, String::new(), form)));
        }

        // Some charts put a `v` before whichever tag they are given.
        if let Some(number) = tag.strip_prefix('v') {
            let empty_tags = tags.iter().filter(|(_, text)| text.is_empty());
            spots.extend(
                empty_tags.map(|(key, _)| self.spot(key, format!("{number}@"), Form::Whole)),
            );
        }
        spots
    }

    fn spot(&self, key: &str, prefix: String, form: Form) -> Spot {
        let mut keys = self.keys.clone();
        keys.push(key.into());
        Spot { keys, prefix, form }
    }
}
