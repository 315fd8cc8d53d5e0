//! The objects that a chart or a kustomization would apply.

use std::collections::{BTreeMap, BTreeSet};
use std::fmt;
use std::sync::Arc;

use serde_json::Value;

use crate::image::Reference;
use crate::text::{clipped, count_values, text_of, yaml};

/// The most values in one rendering, once its aliases are written out.
const MAX_VALUES: usize = 4_000_000;
/// The most characters of a key or a name that a message quotes.
const MAX_NAME_CHARS: usize = 100;

/// One run's objects.
///
/// An object is known by its kind and its rank among that kind, and not by its name. A name may be
/// random, or may be the very thing that an edit changes.
#[derive(Debug, Default)]
pub struct Rendering {
    objects_by_kind: BTreeMap<Arc<str>, Vec<Value>>,
}

#[derive(Debug, thiserror::Error)]
pub enum RenderingError {
    #[error("what it renders is not YAML, at line {}", .0.line)]
    Syntax(#[source] yaml::Error),
    #[error("what it renders has more than the limit of {MAX_VALUES} values")]
    TooLarge,
}

/// One value of one object, in any rendering of the same chart.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Field {
    kind: Arc<str>,
    rank: usize,
    /// The keys that lead to the value. An item of a list has its position, as in `[0]`.
    keys: Vec<String>,
}

/// A field whose text differs between two renderings. A missing value is empty.
pub struct Difference {
    pub field: Field,
    pub before: String,
    pub after: String,
}

/// An image that would run.
#[derive(Debug, Clone)]
pub struct DeployedImage {
    pub field: Field,
    pub image: Reference,
    pub place: ImagePlace,
    /// True if its object is a Helm hook.
    pub is_in_hook: bool,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ImagePlace {
    /// A container or an init container, which Kustomize's `images` can reach.
    Container,
    /// An ephemeral container, or the `spec.image` of a custom resource.
    Other,
}

impl Rendering {
    pub fn parse(text: &str) -> Result<Self, RenderingError> {
        let mut rendering = Self::default();
        let mut size = 0;
        for document in yaml::parse(text).map_err(RenderingError::Syntax)? {
            let object = document
                .root()
                .to_value()
                .or(Err(RenderingError::TooLarge))?;
            size += count_values(&object);
            if size > MAX_VALUES {
                return Err(RenderingError::TooLarge);
            }
            rendering.add(object);
        }
        for objects in rendering.objects_by_kind.values_mut() {
            objects.sort_by_cached_key(|object| {
                ["name", "namespace"]
                    .map(|key| text_of(&object["metadata"][key]).unwrap_or_default())
            });
        }
        Ok(rendering)
    }

    /// A `List` stands for its items, as it does to Kustomize.
    fn add(&mut self, mut object: Value) {
        let Some(kind) = object["kind"].as_str().map(Arc::<str>::from) else {
            return;
        };
        if kind.ends_with("List")
            && let Some(items) = object.get_mut("items").and_then(Value::as_array_mut)
        {
            items.drain(..).for_each(|item| self.add(item));
            return;
        }
        self.objects_by_kind.entry(kind).or_default().push(object);
    }

    /// Every field whose text differs in `after`.
    pub fn differences(&self, after: &Self) -> Vec<Difference> {
        let kinds: BTreeSet<_> = self
            .objects_by_kind
            .keys()
            .chain(after.objects_by_kind.keys())
            .collect();
        let mut differences = Vec::new();
        for kind in kinds {
            let count = self.objects(kind).len().max(after.objects(kind).len());
            for rank in 0..count {
                let mut field = Field::of_object(kind, rank);
                compare(
                    self.object(&field),
                    after.object(&field),
                    &mut field,
                    &mut differences,
                );
            }
        }
        differences
    }

    /// The images that the objects run.
    pub fn images(&self) -> Vec<DeployedImage> {
        let mut images = Vec::new();
        for (kind, objects) in &self.objects_by_kind {
            if &**kind == "CustomResourceDefinition" {
                continue;
            }
            for (rank, object) in objects.iter().enumerate() {
                let is_in_hook = !object["metadata"]["annotations"]["helm.sh/hook"].is_null();
                find_images(
                    object,
                    &mut Field::of_object(kind, rank),
                    is_in_hook,
                    &mut images,
                );
            }
        }
        images
    }

    /// Names a field for a message, such as ``the label `version` of Deployment web``.
    pub fn describe(&self, field: &Field) -> String {
        let name = text_of(&self.object(field)["metadata"]["name"]).unwrap_or_default();
        let object = format!("{} {name}", field.kind);
        format!("{field} of {}", clipped(object.trim_end(), MAX_NAME_CHARS))
    }

    fn objects(&self, kind: &str) -> &[Value] {
        self.objects_by_kind.get(kind).map_or(&[], Vec::as_slice)
    }

    pub fn all_objects(&self) -> impl Iterator<Item = &Value> {
        self.objects_by_kind.values().flatten()
    }

    /// The map that has this field, such as the container of an image.
    pub fn map_around(&self, field: &Field) -> &Value {
        let mut value = self.object(field);
        for key in &field.keys[..field.keys.len().saturating_sub(1)] {
            value = match key.trim_matches(['[', ']']).parse::<usize>() {
                Ok(position) if value.is_array() => &value[position],
                _ => &value[key],
            };
        }
        value
    }

    pub fn object(&self, field: &Field) -> &Value {
        self.objects(&field.kind)
            .get(field.rank)
            .unwrap_or(&Value::Null)
    }
}

impl Field {
    fn of_object(kind: &Arc<str>, rank: usize) -> Self {
        Self {
            kind: Arc::clone(kind),
            rank,
            keys: Vec::new(),
        }
    }

    /// The key that is this many steps above the value. Its own key is 0.
    fn key(&self, steps_up: usize) -> &str {
        self.keys
            .iter()
            .rev()
            .nth(steps_up)
            .map_or("", String::as_str)
    }

    pub fn is_label(&self) -> bool {
        matches!(self.key(1), "labels" | "matchLabels" | "selector")
    }

    /// Whether Kubernetes would refuse a digest here, or the start of one with its `@`.
    pub fn is_label_or_name(&self) -> bool {
        self.is_label() || (self.key(1) == "metadata" && self.key(0) == "name")
    }

    pub fn is_image(&self) -> bool {
        self.image_place().is_some()
    }

    /// Charts put a hash of their settings in such an annotation, so that Pods restart with them.
    pub fn is_checksum(&self) -> bool {
        self.key(1) == "annotations" && self.key(0).to_ascii_lowercase().contains("checksum")
    }

    fn image_place(&self) -> Option<ImagePlace> {
        if self.key(0) != "image" {
            return None;
        }
        match self.key(2) {
            "containers" | "initContainers" => Some(ImagePlace::Container),
            "ephemeralContainers" => Some(ImagePlace::Other),
            _ if self.keys.len() == 2 && self.key(1) == "spec" => Some(ImagePlace::Other),
            _ => None,
        }
    }
}

impl fmt::Display for Field {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        if self.is_label() {
            return write!(f, "the label `{}`", clipped(self.key(0), MAX_NAME_CHARS));
        }
        let path = self.keys.join(".").replace(".[", "[");
        write!(f, "`{}`", clipped(&path, MAX_NAME_CHARS))
    }
}

/// A null, an empty map and an empty list are all the same as no value.
fn compare(before: &Value, after: &Value, field: &mut Field, differences: &mut Vec<Difference>) {
    if before == after {
        return;
    }
    let keys: BTreeSet<&String> = [before, after]
        .into_iter()
        .filter_map(Value::as_object)
        .flat_map(|map| map.keys())
        .collect();
    for key in keys {
        field.keys.push(key.clone());
        compare(&before[key], &after[key], field, differences);
        field.keys.pop();
    }
    let length = |value: &Value| value.as_array().map_or(0, Vec::len);
    for position in 0..length(before).max(length(after)) {
        field.keys.push(format!("[{position}]"));
        compare(&before[position], &after[position], field, differences);
        field.keys.pop();
    }
    let difference = Difference {
        field: field.clone(),
        before: text_of(before).unwrap_or_default(),
        after: text_of(after).unwrap_or_default(),
    };
    if difference.before != difference.after {
        differences.push(difference);
    }
}

fn find_images(
    value: &Value,
    field: &mut Field,
    is_in_hook: bool,
    images: &mut Vec<DeployedImage>,
) {
    match value {
        Value::Object(entries) => {
            for (key, child) in entries {
                field.keys.push(key.clone());
                find_images(child, field, is_in_hook, images);
                field.keys.pop();
            }
        }
        Value::Array(items) => {
            for (position, item) in items.iter().enumerate() {
                field.keys.push(format!("[{position}]"));
                find_images(item, field, is_in_hook, images);
                field.keys.pop();
            }
        }
        Value::String(text) => {
            if let Some(place) = field.image_place()
                && let Ok(image) = text.trim().parse::<Reference>()
                // A custom resource's `image` with no tag may get one from its operator.
                && (place == ImagePlace::Container || image.tag().is_some() || image.digest().is_some())
            {
                images.push(DeployedImage {
                    field: field.clone(),
                    image,
                    place,
                    is_in_hook,
                });
            }
        }
        _ => {}
    }
}
