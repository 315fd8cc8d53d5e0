//! The names of the file formats, as a policy's `formats` lists them.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

/// A kind of place where an image is written.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// Helm values, in a file of their own or in a HelmRelease or Argo CD Application.
    Helm,
    /// The `images` and inline patches of a kustomization.
    Kustomize,
    /// The services of a Compose file.
    Compose,
    /// What a Dockerfile or Containerfile builds from.
    Dockerfile,
    /// Pulumi YAML programs and stack config.
    Pulumi,
    /// The containers of an ECS task definition, also in CloudFormation.
    Ecs,
    /// The containers of Kubernetes objects, in YAML or JSON.
    Kubernetes,
    /// The version of a Helm chart, or the tag of an OCIRepository. It moves only under a policy that names this format.
    Chart,
    /// Any other line that a marker comment, such as `# tagpin: track`, tells tagpin to update.
    Marker,
}

/// Prints the name that the config uses, which is that of the variant in lower case.
impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let variant = format!("{self:?}");
        f.pad(&variant.to_lowercase())
    }
}
