//! What manifests and configs tell of an image. All of it is fetched by digest, so the cache can answer alone.

use std::collections::{BTreeMap, HashSet};

use chrono::DateTime;
use futures::future::try_join_all;
use oci_client::manifest::{ImageIndexEntry, OciImageManifest, OciManifest};
use serde_json::{Map, Value};

use super::blobs::Blob;
use super::error::Error;
use super::host::Repository;
use super::manifests::MOST_CHILDREN;
use super::{Registries, document};
use crate::image::{Details, Digest, Layer, Name, Variant, Variants};

impl Registries {
    /// The platforms' images that a digest stands for, or `None` if there is no such manifest.
    pub async fn variants(&self, name: &Name, digest: &Digest) -> Result<Option<Variants>, Error> {
        let repository = self.repository(name)?;
        let (images, annotations) = match self.manifest(&repository, digest).await? {
            None => return Ok(None),
            Some(OciManifest::Image(image)) => {
                let config = self.config(&repository, &image).await?;
                let platform =
                    platform(["os", "architecture", "variant"].map(|key| config[key].as_str()));
                (
                    vec![Variant {
                        platform,
                        digest: digest.clone(),
                    }],
                    image.annotations,
                )
            }
            Some(OciManifest::ImageIndex(index)) => {
                let leaves = self.leaves(&repository, index.manifests).await?;
                let images = leaves
                    .iter()
                    .filter(|leaf| !is_attestation(leaf))
                    .map(|leaf| {
                        Ok(Variant {
                            platform: stated_platform(leaf),
                            digest: repository.digest_in(&leaf.digest)?,
                        })
                    });
                (images.collect::<Result<_, Error>>()?, index.annotations)
            }
        };
        Ok(Some(Variants {
            images,
            annotations: annotations.unwrap_or_default(),
        }))
    }

    /// What is in one platform's image, or `None` if there is no such manifest.
    pub async fn details(&self, name: &Name, digest: &Digest) -> Result<Option<Details>, Error> {
        let repository = self.repository(name)?;
        let Some(image) = self.image(&repository, digest).await? else {
            return Ok(None);
        };
        let config = self.config(&repository, &image).await?;
        let layers = image.layers.iter().map(|layer| {
            Ok(Layer {
                digest: repository.digest_in(&layer.digest)?,
                size: layer.size.try_into().unwrap_or(0),
            })
        });
        let layers = layers.collect::<Result<_, Error>>()?;
        Ok(Some(describe(
            &config,
            image.annotations.unwrap_or_default(),
            layers,
        )))
    }

    /// An index's children, with each nested index replaced by its own. One image may stand for several platforms.
    pub(super) async fn leaves(
        &self,
        repository: &Repository,
        mut level: Vec<ImageIndexEntry>,
    ) -> Result<Vec<ImageIndexEntry>, Error> {
        let (mut leaves, mut seen) = (Vec::new(), HashSet::new());
        while !level.is_empty() {
            let (mut indexes, images): (Vec<_>, Vec<_>) = level
                .into_iter()
                .partition(|child| document::is_index_type(&child.media_type));
            indexes.retain(|index| seen.insert(index.digest.clone()));
            leaves.extend(images);
            if leaves.len() + seen.len() > MOST_CHILDREN {
                return Err(repository.too_many_children());
            }
            let children = indexes.iter().map(|index| async {
                match self
                    .manifest(repository, &repository.digest_in(&index.digest)?)
                    .await?
                {
                    Some(OciManifest::ImageIndex(index)) => Ok(index.manifests),
                    _ => Err(repository
                        .invalid("an index that lists another index which it does not have")),
                }
            });
            level = try_join_all(children).await?.concat();
        }
        Ok(leaves)
    }

    pub(super) async fn image(
        &self,
        repository: &Repository,
        digest: &Digest,
    ) -> Result<Option<OciImageManifest>, Error> {
        match self.manifest(repository, digest).await? {
            None => Ok(None),
            Some(OciManifest::Image(image)) => Ok(Some(image)),
            Some(OciManifest::ImageIndex(_)) => {
                Err(repository.invalid("an index where one image should be"))
            }
        }
    }

    async fn config(
        &self,
        repository: &Repository,
        image: &OciImageManifest,
    ) -> Result<Value, Error> {
        let digest = repository.digest_in(&image.config.digest)?;
        match self.blob(repository, &digest).await? {
            Blob::Whole(content) => serde_json::from_slice(&content)
                .map_err(|_| repository.invalid("an image whose config is not JSON")),
            Blob::Absent => {
                Err(repository.invalid(&format!("an image whose config {digest} it does not have")))
            }
            Blob::Different(_) => Err(repository.mismatch(digest.as_str())),
        }
    }
}

/// BuildKit files provenance and SBOMs in the index, under the platform `unknown/unknown`.
fn is_attestation(child: &ImageIndexEntry) -> bool {
    let kind = child
        .annotations
        .as_ref()
        .and_then(|annotations| annotations.get("vnd.docker.reference.type"));
    kind.is_some_and(|kind| kind == "attestation-manifest")
        || stated_platform(child) == "unknown/unknown"
}

pub(super) fn stated_platform(child: &ImageIndexEntry) -> String {
    child.platform.as_ref().map_or_else(String::new, |stated| {
        platform([
            Some(&stated.os.to_string()),
            Some(&stated.architecture.to_string()),
            stated.variant.as_deref(),
        ])
    })
}

fn platform(parts: [Option<&str>; 3]) -> String {
    match parts.map(Option::unwrap_or_default) {
        ["", ..] | [_, "", _] => String::new(),
        [os, architecture, ""] => format!("{os}/{architecture}"),
        parts => parts.join("/"),
    }
}

/// Builders differ, and write null for what is empty, so a field of another type counts as missing.
fn describe(config: &Value, mut labels: BTreeMap<String, String>, layers: Vec<Layer>) -> Details {
    let mut runtime: Map<String, Value> = config["config"].as_object().cloned().unwrap_or_default();
    let own_labels = runtime.remove("Labels").unwrap_or_default();
    let own_labels = own_labels.as_object().into_iter().flatten();
    labels
        .extend(own_labels.filter_map(|(key, value)| Some((key.clone(), value.as_str()?.into()))));
    let created = config["created"]
        .as_str()
        .and_then(|time| DateTime::parse_from_rfc3339(time).ok());
    let diff_ids = config["rootfs"]["diff_ids"]
        .as_array()
        .into_iter()
        .flatten();
    let diff_ids = diff_ids
        .filter_map(|id| id.as_str().map(Into::into))
        .collect();
    Details {
        created: created.map(|time| time.to_utc()),
        labels,
        layers,
        diff_ids,
        runtime,
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    #[test]
    fn labels_beat_annotations_and_are_no_part_of_how_it_runs() {
        let config = json!({
            "created": "2025-03-01T02:00:00.5+02:00",
            "config": {"User": "app", "Labels": {"a": "label", "n": 1}},
            "rootfs": {"diff_ids": ["sha256:1"]},
        });
        let details = describe(
            &config,
            ["a", "b"]
                .map(|key| (key.into(), "annotation".into()))
                .into(),
            Vec::new(),
        );
        assert_eq!(
            json!(details.labels),
            json!({"a": "label", "b": "annotation"})
        );
        assert_eq!(json!(details.runtime), json!({"User": "app"}));
        assert_eq!(
            details.created.unwrap().to_rfc3339(),
            "2025-03-01T00:00:00.500+00:00"
        );
        assert_eq!(details.diff_ids, ["sha256:1"]);
    }

    #[test]
    fn a_config_of_any_other_shape_says_nothing() {
        for config in [
            json!({}),
            json!([]),
            json!({"created": "today", "config": null, "rootfs": {"diff_ids": 1}}),
        ] {
            assert_eq!(
                describe(&config, BTreeMap::new(), Vec::new()),
                Details::default()
            );
        }
    }

    #[test]
    fn a_platform_is_the_publishers_own_text() {
        for (more, wanted) in [
            (
                json!({"platform": {"os": "linux", "architecture": "arm", "variant": "v7"}}),
                Some("linux/arm/v7"),
            ),
            (
                json!({"platform": {"os": "linux", "architecture": "386", "variant": ""}}),
                Some("linux/386"),
            ),
            (
                json!({"platform": {"os": "wasip2", "architecture": "x86_64"}}),
                Some("wasip2/x86_64"),
            ),
            (json!({}), Some("")),
            (
                json!({"platform": {"os": "unknown", "architecture": "unknown"}}),
                None,
            ),
            (
                json!({"annotations": {"vnd.docker.reference.type": "attestation-manifest"}}),
                None,
            ),
        ] {
            let mut child = json!({"mediaType": "x", "digest": "sha256:0", "size": 1});
            child
                .as_object_mut()
                .unwrap()
                .extend(more.as_object().unwrap().clone());
            let child: ImageIndexEntry = serde_json::from_value(child).unwrap();
            assert_eq!(
                (!is_attestation(&child))
                    .then(|| stated_platform(&child))
                    .as_deref(),
                wanted,
                "{more}"
            );
        }
    }
}
