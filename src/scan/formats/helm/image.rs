//! What is remembered of a Helm image map, for the values files that lie over or beneath it.

use std::sync::Arc;

use crate::scan::split::{Content, Field, Form};

/// The keys that hold the image's own digest, whichever chart has them.
pub const DIGEST_KEYS: [&str; 5] = ["digest", "sha", "sha256", "imageDigest", "imageSha"];

/// What a map says of its image, apart from the tag. Another values file may build on it.
#[derive(Debug)]
pub struct ImageMap {
    /// Stands for the keys that lead to it.
    pub key: u64,
    /// In a values file, its first key, and its `key` in a subchart of that name.
    pub in_subchart: Option<(Box<str>, u64)>,
    pub layer: Layer,
    /// Nothing but a `tag` key suggests an image, so it is one only if the values beneath say so.
    pub is_tentative: bool,
    /// The `name` of a tentative map, if it could be an image's.
    pub possible_name: Option<String>,
    pub naming: Naming,
    /// It has a `tag` key, even an empty one, which overrides the tag beneath.
    pub sets_tag: bool,
    pub has_literal_tag: bool,
    pub has_appended_digest: bool,
    /// Those that hold a digest, and those that are named for one.
    pub digest_fields: Vec<Field>,
    /// Those with no value, which clear the same key of the values beneath.
    pub empty_keys: Vec<Box<str>>,
    /// The Prometheus operator reads a version from this tag.
    pub tag_is_version: bool,
}

/// Which other values Helm may merge with these.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Layer {
    /// They lie over the `values.yaml` beside their file, or are that file.
    File,
    /// They are inside an object of this kind, namespace and name, as are its parameters and its patches.
    Release(Arc<str>),
    Alone,
}

/// The parts of an image's name.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Naming {
    pub(super) global_registry: Option<String>,
    /// An empty one overrides that of the values beneath.
    pub(super) registry: Option<String>,
    pub repository: Option<String>,
    /// A key that may be a part of the name as well.
    pub(super) unclear: Option<&'static str>,
    /// What a second name key says, which the chart may put after the repository.
    pub last_part: Option<Box<str>>,
}

impl ImageMap {
    pub fn is_file(&self) -> bool {
        self.layer == Layer::File
    }

    /// Whether it can bear on other values. Most maps inside objects cannot, and are not remembered.
    pub(super) fn is_clue(&self) -> bool {
        match self.layer {
            Layer::File => true,
            Layer::Release(_) => {
                !self.sets_tag || self.naming.repository.is_none() || self.held_digest().is_some()
            }
            Layer::Alone => false,
        }
    }

    pub fn has_field(&self, key: &str) -> bool {
        self.digest_fields.iter().any(|field| &*field.key == key)
    }

    /// Whether it gives `key` a digest or clears it.
    pub fn sets(&self, key: &str) -> bool {
        self.has_field(key) || self.empty_keys.iter().any(|empty| &**empty == key)
    }

    /// Whether its tag cannot take a digest of its own, or not without being told where.
    pub fn has_loose_tag(&self) -> bool {
        !self.has_literal_tag
            || self
                .held_digest()
                .is_some_and(|(key, _)| !DIGEST_KEYS.contains(&key))
    }

    /// The key that holds its digest, and in which form.
    pub fn held_digest(&self) -> Option<(&str, Form)> {
        let held = self
            .digest_fields
            .iter()
            .filter_map(|field| match field.content {
                Content::Digest(_, form) => Some((&*field.key, form)),
                Content::Empty | Content::Other => None,
            });
        held.min_by_key(|(key, _)| !DIGEST_KEYS.contains(key))
    }
}

impl Naming {
    /// These parts, with those of `base` where they have none, as Helm merges values.
    pub fn over(&self, base: &Self) -> Self {
        Self {
            global_registry: self
                .global_registry
                .as_ref()
                .or(base.global_registry.as_ref())
                .cloned(),
            registry: self.registry.as_ref().or(base.registry.as_ref()).cloned(),
            repository: self
                .repository
                .as_ref()
                .or(base.repository.as_ref())
                .cloned(),
            unclear: self.unclear.or(base.unclear),
            last_part: self.last_part.as_ref().or(base.last_part.as_ref()).cloned(),
        }
    }

    /// The name, or the best guess at it if there is a [`Self::doubt`].
    pub fn name(&self) -> Option<String> {
        let repository = self.repository.as_deref()?;
        Some(match self.registry() {
            Some(registry) if !has_host(repository) => {
                format!("{}/{repository}", registry.trim_end_matches('/'))
            }
            _ => repository.into(),
        })
    }

    pub fn doubt(&self) -> Option<String> {
        match self.unclear {
            Some(key) => Some(format!("`{key}` may be a part of the image's name")),
            None => (self.registry().is_some() && self.repository.as_deref().is_some_and(has_host))
                .then(|| "a registry is set, but the repository names one too".into()),
        }
    }

    fn registry(&self) -> Option<&str> {
        self.global_registry
            .as_deref()
            .or(self.registry.as_deref())
            .filter(|registry| !registry.is_empty())
    }
}

fn has_host(name: &str) -> bool {
    name.split_once('/')
        .is_some_and(|(first, _)| first == "localhost" || first.contains(['.', ':']))
}
