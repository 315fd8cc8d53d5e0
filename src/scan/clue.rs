//! What one file says that matters to the sites of others.

use std::sync::Arc;

use super::formats::helm::ImageMap;
use crate::flux;

#[derive(Debug)]
pub enum Clue {
    /// A kustomization or Skaffold replaces the images of this name. If it gives another name and `keeps_tag`, a
    /// digest would go along to a repository that may not hold it.
    Replaces { name: String, keeps_tag: bool },
    /// The file may replace any name, but does not parse.
    Unreadable,
    /// Flux's image objects.
    Flux(Box<flux::Objects>),
    /// Its folder is a Helm chart.
    Chart,
    /// An image map of a values file, with or without a tag.
    ImageMap(Arc<ImageMap>),
    /// It has this Compose service built, under the name that another file gives.
    Builds { service: String },
    /// This Compose service runs this image.
    Runs { service: String, image: String },
}
