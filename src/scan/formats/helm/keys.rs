//! The entries of one map of Helm values, and the keys that charts use for the parts of an image.

use super::route::Route;
use crate::scan::value;
use crate::text::yaml::Node;

/// The keys that hold the image's own digest, whichever chart has them.
pub const DIGEST_KEYS: [&str; 5] = ["digest", "sha", "sha256", "imageDigest", "imageSha"];

/// The keys that hold the image's name, or its registry.
pub const NAME_KEYS: [&str; 5] = ["registry", "repository", "repo", "image", "name"];

/// Charts put these into the name, each in its own way.
pub const NAME_PART_KEYS: [&str; 7] = [
    "defaultRegistry",
    "hub",
    "imageRegistry",
    "namespace",
    "org",
    "prefix",
    "project",
];

/// Charts add these to the tag or the name, so what is written is not what runs.
pub const SUFFIX_KEYS: [&str; 6] = [
    "chroot",
    "distroless",
    "flavor",
    "suffix",
    "tagSuffix",
    "variant",
];

/// The keys that are looked up even if a map only merges them, or has too many to read.
const KNOWN_KEYS: [&[&str]; 5] = [
    &["tag", "imageTag", "useDigest"],
    &DIGEST_KEYS,
    &NAME_KEYS,
    &NAME_PART_KEYS,
    &SUFFIX_KEYS,
];

/// A map with more keys is not read whole, so nothing is inserted in it.
const MAX_KEYS: usize = 64;

/// One entry of a map, or one Argo CD parameter.
#[derive(Clone, Copy)]
pub struct KeyValue<'d> {
    /// The key's text, or the last part of a parameter's name.
    pub name: &'d str,
    pub key: Node<'d>,
    pub value: Node<'d>,
}

impl KeyValue<'_> {
    /// The value's text. One that another program supplies reads as a placeholder, such as `<tag>`.
    pub fn text(&self) -> String {
        if self.value.is_computed() {
            return format!("<{}>", self.name);
        }
        value::excerpt(self.value.text_at(&[]).unwrap_or_default())
    }
}

/// The entries of a map that may be an image map, or Argo CD parameters that amount to one.
pub struct Keys<'d> {
    /// The map in which a key may be inserted. `None` for parameters and for a very large map.
    pub map: Option<Node<'d>>,
    pub entries: Vec<KeyValue<'d>>,
}

impl<'d> Keys<'d> {
    pub fn of_map(map: Node<'d>) -> Self {
        let written = map.pairs().take(MAX_KEYS);
        let known_names = KNOWN_KEYS.into_iter().flatten();
        let known = known_names.filter_map(|name| map.entry(name));
        let mut entries: Vec<KeyValue> = Vec::new();
        for (key, value) in written.chain(known) {
            let Some(name) = key.text().map(value::clipped) else {
                continue;
            };
            if entries.iter().all(|entry| entry.name != name) {
                entries.push(KeyValue { name, key, value });
            }
        }
        let is_read_whole = map.pairs().nth(MAX_KEYS).is_none();
        Self {
            map: is_read_whole.then_some(map),
            entries,
        }
    }

    pub fn of_parameters(entries: Vec<KeyValue<'d>>) -> Self {
        Self { map: None, entries }
    }

    /// Whether the key is there, with any value.
    pub fn has(&self, name: &str) -> bool {
        self.entries.iter().any(|entry| entry.name == name)
    }

    /// The entry, if its value is a scalar, even an empty one, or another program will make it one.
    pub fn scalar(&self, name: &str) -> Option<KeyValue<'d>> {
        let entry = self.entries.iter().find(|entry| entry.name == name)?;
        let is_scalar = entry.value.text().is_some() || entry.value.is_computed();
        is_scalar.then_some(*entry)
    }

    /// The entry, if its value is a scalar that is neither empty nor `false`.
    pub fn filled(&self, name: &str) -> Option<KeyValue<'d>> {
        self.scalar(name)
            .filter(|entry| !matches!(&*entry.text(), "" | "false"))
    }

    pub fn is_filled(&self, name: &str) -> bool {
        self.filled(name).is_some()
    }

    /// Whether the key `name` has exactly this text.
    pub fn has_text(&self, name: &str, text: &str) -> bool {
        self.scalar(name).is_some_and(|entry| entry.text() == text)
    }

    /// Whether there is a key that only an image would have.
    pub fn suggest_image(&self) -> bool {
        self.is_filled("image") || self.is_filled("registry") || self.has("pullPolicy")
    }

    /// Whether there is a `url` that may be the registry's, git's or the application's own.
    pub fn have_unclear_url(&self, route: Route) -> bool {
        self.has("url") && !route.names_image() && !self.suggest_image()
    }
}
