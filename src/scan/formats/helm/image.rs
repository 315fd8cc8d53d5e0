//! What is remembered of a Helm image map, for the values that lie over or beneath it.
//!
//! Helm merges several sets of values into one. An override, such as `values-prod.yaml`, lies
//! *over* the values that it changes, and those lie *beneath* it.

use std::sync::Arc;

use super::keys::{DIGEST_KEYS, KeyValue, Keys, NAME_KEYS, SUFFIX_KEYS};
use super::route::Route;
use super::values::Scope;
use super::{NameParts, map};
use crate::scan::split::{Content, Field, Form};

/// What one image map says of its image, apart from the tag itself. The survey compares the maps
/// that Helm would merge, to name an override's image where no chart does.
#[derive(Debug)]
pub struct ImageMap {
    /// The hash of the keys that lead to the map. Helm merges maps that have the same.
    pub key: u64,
    pub layer: Layer,
    /// True if nothing but a `tag` key suggests an image, so that the map is one only if its chart
    /// or the values beneath say so.
    pub is_tentative: bool,
    /// The `name` of a tentative map, if that could be an image's.
    pub possible_name: Option<String>,
    pub naming: NameParts,
    /// True if the map has a `tag` key. Even an empty one overrides the tag beneath.
    pub sets_tag: bool,
    /// The fields that hold a digest, and those that are named for one.
    pub digest_fields: Vec<Field>,
    /// The other keys that have no value. Each clears the same key of the values beneath.
    pub empty_keys: Vec<Box<str>>,
    /// Why the chart may not run the tag or read the digest that is written here.
    pub doubt: Option<String>,
}

/// Where in its file a set of values stands.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Layer {
    /// The values are the whole file.
    File,
    /// The values are inside the object of this kind, namespace and name.
    Object(Arc<str>),
    /// The values are inside something that has no name.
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
        let is_tentative = naming.repository.is_none() && !route.names_image();
        let possible_name = if is_tentative {
            map::possible_name(keys, route)
        } else {
            None
        };
        Self {
            key: route.hash,
            layer: scope.layer.clone(),
            is_tentative,
            possible_name,
            naming,
            sets_tag: keys.has("tag"),
            digest_fields,
            empty_keys,
            doubt: doubt(keys, route),
        }
    }

    /// Whether the map is in a values file, and not inside some other document.
    pub fn is_file(&self) -> bool {
        self.layer == Layer::File
    }

    /// Whether `key` is one of the map's `digest_fields`.
    pub fn has_field(&self, key: &str) -> bool {
        self.digest_fields.iter().any(|field| &*field.key == key)
    }

    /// Whether the map gives `key` a digest or clears it.
    pub fn sets(&self, key: &str) -> bool {
        self.has_field(key) || self.empty_keys.iter().any(|empty| &**empty == key)
    }

    /// The key that holds the map's digest, and in which form. If several keys hold one, a key that
    /// is named for a digest comes first.
    pub fn held_digest(&self) -> Option<(&str, Form)> {
        let mut held = self.digest_fields.iter().filter_map(key_and_form);
        let under_usual_key = held.clone().find(|(key, _)| DIGEST_KEYS.contains(key));
        under_usual_key.or_else(|| held.next())
    }
}

fn doubt(keys: &Keys, route: Route) -> Option<String> {
    if route.names_image()
        && let Some(key) = SUFFIX_KEYS.into_iter().find(|key| keys.is_filled(key))
    {
        return Some(format!(
            "the chart may add `{key}` to the tag or name; write the whole of them out instead"
        ));
    }
    let has_digest_in_tag = keys
        .filled("tag")
        .is_some_and(|tag| tag.text().contains('@'));
    if keys.has_text("useDigest", "false") && !has_digest_in_tag {
        return Some("the chart ignores its digest field; set `useDigest: true`".into());
    }
    None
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
