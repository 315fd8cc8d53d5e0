//! What a registry tells of an image without a layer being downloaded.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde_json::{Map, Value};

use super::Digest;

/// The images that one digest stands for: an index's children without its attestations, or a lone image.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Variants {
    pub images: Vec<Variant>,
    /// Those of the top-level manifest.
    pub annotations: BTreeMap<String, String>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Variant {
    /// `os/architecture`, and `/variant` if it has one. It is the publisher's text, and empty if none is stated.
    pub platform: String,
    pub digest: Digest,
}

/// One platform's image.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct Details {
    /// The publisher's word on when it was built.
    pub created: Option<DateTime<Utc>>,
    /// The config's labels, then the manifest's annotations where a label is missing.
    pub labels: BTreeMap<String, String>,
    pub layers: Vec<Layer>,
    /// The hashes of the layers before compression.
    pub diff_ids: Vec<String>,
    /// The config's `config` object (`User`, `Env`, `Entrypoint` and so on), without `Labels`.
    pub runtime: Map<String, Value>,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Layer {
    pub digest: Digest,
    /// In bytes, compressed.
    pub size: u64,
}

impl Variants {
    /// The one image that speaks for the rest, where fetching all would spend too many pulls.
    pub fn representative(&self) -> Option<&Variant> {
        self.images
            .iter()
            .find(|image| image.platform == "linux/amd64")
            .or(self.images.first())
    }
}

impl Details {
    /// Whether only build time, history or labels tell the two apart.
    pub fn has_content_of(&self, other: &Self) -> bool {
        // Docker's classic builder leaves its parent image and its container's name in the config.
        let runtime = |details: &Self| {
            let mut runtime = details.runtime.clone();
            runtime.retain(|key, _| key != "Image" && key != "Hostname");
            runtime
        };
        self.has_layers_of(other) && runtime(self) == runtime(other)
    }

    /// Whether the layers are the same, however they are compressed.
    pub fn has_layers_of(&self, other: &Self) -> bool {
        self.layers == other.layers
            || (!self.diff_ids.is_empty() && self.diff_ids == other.diff_ids)
    }
}
