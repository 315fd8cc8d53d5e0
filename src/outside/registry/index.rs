//! Reads an index: the manifest that lists one image for each platform, and perhaps other indexes.

use std::collections::HashSet;

use futures::future::try_join_all;
use oci_client::manifest::{ImageIndexEntry, OciManifest};

use super::error::{BadContent, Error};
use super::repository::Repository;
use super::{Registries, document};

/// The most manifests that an index may list, counting those of its nested indexes.
const MAX_CHILDREN: usize = 1000;

impl Registries {
    /// The images among an index's `children`, with each nested index replaced by its own images.
    /// One image may be listed several times, for several platforms.
    pub(super) async fn images_in_index(
        &self,
        repository: &Repository,
        mut children: Vec<ImageIndexEntry>,
    ) -> Result<Vec<ImageIndexEntry>, Error> {
        let mut images = Vec::new();
        let mut seen_indexes = HashSet::new();
        // Each round goes one level of nesting deeper.
        while !children.is_empty() {
            let mut indexes = Vec::new();
            for child in children {
                if !document::is_index_type(&child.media_type) {
                    images.push(child);
                } else if seen_indexes.insert(child.digest.clone()) {
                    indexes.push(child);
                }
            }
            check_child_count(repository, images.len() + seen_indexes.len())?;
            let fetches = indexes
                .iter()
                .map(|index| self.children_of_nested_index(repository, index));
            children = try_join_all(fetches).await?.concat();
        }
        Ok(images)
    }

    async fn children_of_nested_index(
        &self,
        repository: &Repository,
        index: &ImageIndexEntry,
    ) -> Result<Vec<ImageIndexEntry>, Error> {
        let digest = repository.parse_digest(&index.digest)?;
        match self.manifest(repository, &digest).await? {
            Some(OciManifest::ImageIndex(index)) => Ok(index.manifests),
            _ => Err(repository.bad_content(BadContent::MissingNestedIndex)),
        }
    }
}

/// Fails if an index has turned out to list too many manifests.
pub fn check_child_count(repository: &Repository, count: usize) -> Result<(), Error> {
    if count > MAX_CHILDREN {
        return Err(repository.bad_content(BadContent::TooManyImages {
            limit: MAX_CHILDREN,
        }));
    }
    Ok(())
}

/// True for the provenance and SBOMs that BuildKit lists in an index beside the images, under the
/// platform `unknown/unknown`.
pub fn is_attestation(child: &ImageIndexEntry) -> bool {
    let reference_type = child
        .annotations
        .as_ref()
        .and_then(|annotations| annotations.get("vnd.docker.reference.type"));
    let is_marked = reference_type.is_some_and(|value| value == "attestation-manifest");
    is_marked || platform_of(child) == "unknown/unknown"
}

/// The platform that an index states for a child, or no text if it states none.
pub fn platform_of(child: &ImageIndexEntry) -> String {
    let Some(platform) = &child.platform else {
        return String::new();
    };
    platform_name(
        &platform.os.to_string(),
        &platform.architecture.to_string(),
        platform.variant.as_deref().unwrap_or_default(),
    )
}

/// A name such as `linux/arm/v7`, or no text if the OS or the architecture is empty.
pub fn platform_name(os: &str, architecture: &str, variant: &str) -> String {
    if os.is_empty() || architecture.is_empty() {
        String::new()
    } else if variant.is_empty() {
        format!("{os}/{architecture}")
    } else {
        format!("{os}/{architecture}/{variant}")
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// An index's child with these fields beside the required ones.
    fn child(mut fields: Value) -> ImageIndexEntry {
        fields["mediaType"] = json!("x");
        fields["digest"] = json!("sha256:0");
        fields["size"] = json!(1);
        serde_json::from_value(fields).unwrap()
    }

    #[test]
    fn a_platform_is_the_publishers_own_text() {
        for (fields, expected) in [
            (
                json!({"platform": {"os": "linux", "architecture": "arm", "variant": "v7"}}),
                "linux/arm/v7",
            ),
            (
                json!({"platform": {"os": "linux", "architecture": "386", "variant": ""}}),
                "linux/386",
            ),
            (
                json!({"platform": {"os": "wasip2", "architecture": "x86_64"}}),
                "wasip2/x86_64",
            ),
            (json!({}), ""),
        ] {
            let child = child(fields);
            assert!(!is_attestation(&child), "{child:?}");
            assert_eq!(platform_of(&child), expected);
        }
    }

    #[test]
    fn an_attestation_is_known_by_its_platform_or_its_annotation() {
        for fields in [
            json!({"platform": {"os": "unknown", "architecture": "unknown"}}),
            json!({"annotations": {"vnd.docker.reference.type": "attestation-manifest"}}),
        ] {
            let child = child(fields);
            assert!(is_attestation(&child), "{child:?}");
        }
    }
}
