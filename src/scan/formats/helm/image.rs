//! What is remembered of a Helm image map, for the values that lie over or beneath it.
//!
//! Helm merges several sets of values into one. An override, such as `values-prod.yaml`, lies
//! *over* the values that it changes, and those lie *beneath* it.

use std::sync::Arc;

use super::keys::{DIGEST_KEYS, KeyValue, Keys, NAME_KEYS};
use super::route::Route;
use super::values::Scope;
use super::{NameParts, map};
use crate::scan::split::{Content, Field, Form, Split};

/// Under these keys, the Prometheus operator reads a version from the image's tag.
const PROMETHEUS_SPEC_KEYS: [&str; 3] = ["alertmanagerSpec", "prometheusSpec", "thanosRulerSpec"];

/// What one image map says of its image, apart from the tag itself. The survey compares the maps
/// that Helm would merge, to name an override's image and to choose where a digest goes.
#[derive(Debug)]
pub struct ImageMap {
    /// The hash of the keys that lead to the map. Helm merges maps that have the same.
    pub key: u64,
    /// In a values file: the first key that leads to the map, and what `key` would be in a subchart
    /// of that name.
    pub in_subchart: Option<(Box<str>, u64)>,
    pub layer: Layer,
    /// True if nothing but a `tag` key suggests an image, so that the map is one only if the values
    /// beneath say so.
    pub is_tentative: bool,
    /// The `name` of a tentative map, if that could be an image's.
    pub possible_name: Option<String>,
    pub naming: NameParts,
    /// True if the map has a `tag` key. Even an empty one overrides the tag beneath.
    pub sets_tag: bool,
    /// True if `tag` holds a valid tag, and not a template or nothing.
    pub has_literal_tag: bool,
    /// True if `tag` holds `tag@digest`.
    pub has_appended_digest: bool,
    /// The fields that hold a digest, and those that are named for one.
    pub digest_fields: Vec<Field>,
    /// The other keys that have no value. Each clears the same key of the values beneath.
    pub empty_keys: Vec<Box<str>>,
    /// True if the Prometheus operator reads a version from the tag.
    pub tag_is_version: bool,
}

/// Which other values Helm may merge with a set of values.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Layer {
    /// The values lie over the `values.yaml` beside their file, or are that file.
    File,
    /// The values are inside the object of this kind, namespace and name. They are merged with that
    /// object's parameters and patches.
    Release(Arc<str>),
    /// No other values are known to be merged with these.
    Alone,
}

impl ImageMap {
    pub(super) fn new(keys: &Keys, naming: NameParts, route: Route, scope: &Scope) -> Self {
        let mut digest_fields = Vec::new();
        let mut empty_keys = Vec::new();
        for entry in keys.entries.iter().filter(|entry| may_hold_digest(entry)) {
            let field = Field::new(entry.name, Some(entry.key), entry.value);
            if field.digest().is_some() || DIGEST_KEYS.contains(&&*field.key) {
                digest_fields.push(field);
            } else if field.content == Content::Empty {
                empty_keys.push(field.key);
            }
        }
        let in_subchart = match (&scope.layer, route.in_subchart) {
            (Layer::File, Some((first_key, hash))) => Some((first_key.into(), hash)),
            _ => None,
        };
        let is_tentative = naming.repository.is_none() && !route.names_image();
        let possible_name = if is_tentative {
            map::possible_name(keys, route)
        } else {
            None
        };
        let tag = keys.filled("tag").map(|entry| entry.text());
        let tag = tag.as_deref();
        Self {
            key: route.hash,
            in_subchart,
            layer: scope.layer.clone(),
            is_tentative,
            possible_name,
            naming,
            sets_tag: keys.has("tag"),
            has_literal_tag: tag.is_some_and(|tag| Split::new(None, tag, None).is_ok()),
            has_appended_digest: tag.is_some_and(|tag| tag.contains('@')),
            digest_fields,
            empty_keys,
            tag_is_version: PROMETHEUS_SPEC_KEYS.contains(&route.parent_key),
        }
    }

    /// Whether the map is in a values file, and not inside some other document.
    pub fn is_file(&self) -> bool {
        self.layer == Layer::File
    }

    /// Whether the map can matter to other values. Most maps inside objects cannot, and are not
    /// remembered.
    pub(super) fn affects_other_values(&self) -> bool {
        match self.layer {
            Layer::File => true,
            Layer::Release(_) => {
                let is_partial = !self.sets_tag || self.naming.repository.is_none();
                is_partial || self.held_digest().is_some()
            }
            Layer::Alone => false,
        }
    }

    /// Whether `key` is one of the map's `digest_fields`.
    pub fn has_field(&self, key: &str) -> bool {
        self.digest_fields.iter().any(|field| &*field.key == key)
    }

    /// Whether the map gives `key` a digest or clears it.
    pub fn sets(&self, key: &str) -> bool {
        self.has_field(key) || self.empty_keys.iter().any(|empty| &**empty == key)
    }

    /// Whether the map's tag cannot take a digest of its own, or not without being told where.
    pub fn has_loose_tag(&self) -> bool {
        if !self.has_literal_tag {
            return true;
        }
        self.held_digest()
            .is_some_and(|(key, _)| !DIGEST_KEYS.contains(&key))
    }

    /// The key that holds the map's digest, and in which form. If several keys hold one, a key that
    /// is named for a digest comes first.
    pub fn held_digest(&self) -> Option<(&str, Form)> {
        let mut held = self.digest_fields.iter().filter_map(key_and_form);
        let under_usual_key = held.clone().find(|(key, _)| DIGEST_KEYS.contains(key));
        under_usual_key.or_else(|| held.next())
    }
}

/// `None` unless the field holds a digest.
fn key_and_form(field: &Field) -> Option<(&str, Form)> {
    match field.content {
        Content::Digest(_, form) => Some((&field.key, form)),
        Content::Empty | Content::Other => None,
    }
}

fn may_hold_digest(entry: &KeyValue) -> bool {
    // An override may be given the same key, which is written there without quotes.
    let needs_no_quotes = |c: char| c.is_ascii_alphanumeric() || "._-".contains(c);
    let is_plain = !entry.name.is_empty() && entry.name.chars().all(needs_no_quotes);
    // A tag or a name can be 64 hexadecimal digits too.
    is_plain && entry.name != "tag" && !NAME_KEYS.contains(&entry.name)
}
