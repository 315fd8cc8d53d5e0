//! The kinds of file that name images. Each has a module here that gives a `READER`, and a line in `READERS`.

mod compose;
mod dockerfile;
mod ecs;
pub mod helm;
mod kubernetes;
mod kustomize;
mod objects;
mod pulumi;
mod replacements;
mod skaffold;

use super::findings::Findings;
use super::source::Source;
use crate::config::Format;

/// Every format's reader. Where two find the same place, the earlier one's finding stands.
const READERS: &[Reader] = &[
    helm::READER,
    kustomize::READER,
    compose::READER,
    dockerfile::READER,
    pulumi::READER,
    ecs::READER,
    kubernetes::READER,
    replacements::READER,
    skaffold::READER,
];

/// Finds the sites of one format.
pub struct Reader {
    /// Whether a file at this path could hold one.
    wants: fn(&str) -> bool,
    pub read: fn(&Source, &mut Findings),
}

/// The format that a file's name suggests, for one that cannot be read.
pub fn of_path(path: &str) -> Format {
    match path {
        _ if helm::is_values_file(path) => Format::Helm,
        _ if (compose::READER.wants)(path) => Format::Compose,
        _ => Format::Kubernetes,
    }
}

/// Whether a file of this name can replace the image names of others.
pub fn replaces_names(path: &str) -> bool {
    kustomize::is_kustomization_file(path) || skaffold::is_skaffold_file(path)
}

pub fn readers_of(path: &str) -> impl Iterator<Item = &'static Reader> {
    READERS.iter().filter(move |reader| (reader.wants)(path))
}
