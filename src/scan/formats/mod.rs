//! The kinds of file that name images. Each has a module here that gives a `READER`, and a line in `formats!`.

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

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::findings::Findings;
use super::source::Source;

/// Makes [`Format`] and `READERS` from one list. The modules are declared apart, or rustfmt would not find them.
macro_rules! formats {
    ($($(#[$description:meta])* $format:ident => $module:ident,)*) => {
        /// A kind of place where an image is written.
        #[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
        #[serde(rename_all = "lowercase")]
        pub enum Format {
            $($(#[$description])* $format,)*
            /// A line that only its marker makes a site.
            Marker,
        }

        const READERS: &[Reader] = &[$($module::READER,)* replacements::READER, skaffold::READER];
    };
}

// Where two find the same place, the earlier one's finding stands. The descriptions go into the config's schema.
formats! {
    /// Helm values, in a file of their own or in a HelmRelease or Argo CD Application.
    Helm => helm,
    /// The `images` and inline patches of a kustomization.
    Kustomize => kustomize,
    /// The services of a Compose file.
    Compose => compose,
    /// What a Dockerfile or Containerfile builds from.
    Dockerfile => dockerfile,
    /// Pulumi YAML programs and stack config.
    Pulumi => pulumi,
    /// The containers of an ECS task definition, also in CloudFormation.
    Ecs => ecs,
    /// The containers of Kubernetes objects, in YAML or JSON.
    Kubernetes => kubernetes,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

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
