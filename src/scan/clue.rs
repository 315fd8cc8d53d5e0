//! What one file says that matters to the sites of others.

use std::sync::Arc;

use super::flux;
use super::formats::helm::{ImageMap, TagUse};
use crate::image::Reference;

#[derive(Debug)]
pub enum Clue {
    /// A kustomization or Skaffold replaces the images of this name. If it gives another name and `keeps_tag`, a
    /// digest would go along to a repository that may not hold it.
    Replaces { name: String, keeps_tag: bool },
    /// A replacement cuts the images of objects of this kind and name at a colon. Either may be empty.
    Cuts { kind: String, name: String },
    /// The file may replace any name, but does not parse.
    Unreadable,
    /// Flux's image objects.
    Flux(Box<flux::Objects>),
    /// Its folder is a Helm chart, which hands the values under each of these keys to the chart in that folder.
    Chart { subcharts: Vec<(String, String)> },
    /// It is a chart's template, and uses the tag of the map at this key.
    UsesTag { key: u64, kind: TagUse },
    /// An image map of Helm values, with or without a tag.
    ImageMap(Arc<ImageMap>),
    /// It has this Compose service built, under the name that another file gives.
    Builds { service: String },
    /// This Compose service runs this image.
    Runs {
        service: String,
        image: Reference,
        is_built: bool,
    },
}
