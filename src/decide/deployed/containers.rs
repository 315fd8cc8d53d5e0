//! Reads the containers out of a rendering.

use std::collections::HashSet;
use std::sync::Arc;

use serde_json::Value;

use crate::decide::proof::Rendering;
use crate::image::Reference;
use crate::text::clipped;

/// The containers in these objects are values or patches, and are seen where they are applied.
const DEPLOYING_KINDS: [&str; 6] = [
    "Application",
    "ApplicationSet",
    "HelmChart",
    "HelmChartConfig",
    "HelmRelease",
    "Kustomization",
];

/// Istio replaces this image when the Pod starts.
const ISTIO_PLACEHOLDER: &str = "auto";

/// The longest name that Kubernetes allows.
const MAX_NAME_CHARS: usize = 253;

/// What one source would run.
#[derive(Debug, Default)]
pub struct Contents {
    pub containers: Vec<Container>,
    /// Whatever reads like an image with no digest, in any field. An operator may run those too.
    pub unpinned_mentions: Vec<Reference>,
}

#[derive(Debug, Clone)]
pub struct Container {
    /// The object that runs it, spelt as a site's `workload` is.
    pub workload: Option<Arc<str>>,
    /// `None` for a custom resource's image, and for a plain manifest's.
    pub name: Option<String>,
    pub image: Reference,
    /// The name of the policy that ignores this image here. A marker counts as one named `marker`.
    pub ignored_by: Option<String>,
    /// True if a policy says `render: pin` for this image.
    pub is_under_render_pin: bool,
}

impl Contents {
    /// `namespace` is that of the objects that name none. No policy has been applied to the result.
    pub fn of(rendering: &Rendering, namespace: Option<&str>) -> Self {
        let mut containers = Vec::new();
        for deployed in rendering.images() {
            let object = rendering.object(&deployed.field);
            let kind = object["kind"].as_str().unwrap_or_default();
            if DEPLOYING_KINDS.contains(&kind) || deployed.image.to_string() == ISTIO_PLACEHOLDER {
                continue;
            }
            let name = rendering.map_around(&deployed.field)["name"].as_str();
            containers.push(Container {
                workload: Some(workload_name(kind, &object["metadata"], namespace)),
                name: name.map(|name| clipped(name, MAX_NAME_CHARS).to_string()),
                image: deployed.image,
                ignored_by: None,
                is_under_render_pin: false,
            });
        }
        let mut words = HashSet::new();
        for object in rendering.all_objects() {
            add_image_words(object, "", &mut words);
        }
        let mentions = words.into_iter().flat_map(str::parse::<Reference>);
        Self {
            containers,
            unpinned_mentions: mentions.filter(|one| one.digest().is_none()).collect(),
        }
    }
}

fn workload_name(kind: &str, metadata: &Value, default_namespace: Option<&str>) -> Arc<str> {
    let kind = clipped(kind, MAX_NAME_CHARS);
    let text = |key: &str| metadata[key].as_str().filter(|text| !text.is_empty());
    let Some(name) = text("name").or(text("generateName")) else {
        return kind.into();
    };
    let name = clipped(name, MAX_NAME_CHARS);
    match text("namespace").or(default_namespace) {
        Some(namespace) => format!("{kind} {}/{name}", clipped(namespace, MAX_NAME_CHARS)).into(),
        None => format!("{kind} {name}").into(),
    }
}

/// Adds each word that has a `:` or a `/`, and each value of a key that has "image" in its name.
fn add_image_words<'a>(value: &'a Value, key: &str, words: &mut HashSet<&'a str>) {
    match value {
        Value::Object(entries) => {
            for (key, child) in entries {
                add_image_words(child, key, words);
            }
        }
        Value::Array(items) => {
            for item in items {
                add_image_words(item, key, words);
            }
        }
        Value::String(text) => {
            if key.to_ascii_lowercase().contains("image") {
                words.insert(text.trim());
            }
            let is_separator = |c: char| c.is_whitespace() || "=,;\"'[]{}()".contains(c);
            let all_words = text.split(is_separator);
            words.extend(all_words.filter(|word| word.contains([':', '/'])));
        }
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}
