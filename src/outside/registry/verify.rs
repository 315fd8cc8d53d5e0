//! Checks that a registry holds all the parts of an image, so that a pull of it would succeed.

use std::collections::HashSet;

use futures::future::try_join_all;
use oci_client::manifest::{ImageIndexEntry, OciDescriptor, OciImageManifest, OciManifest};

use super::error::{BadContent, Error};
use super::repository::Repository;
use super::{Registries, document, index};
use crate::image::{Digest, Name};
use crate::outside::http::quotable;

const MAX_BLOBS: usize = 10_000;

/// How much of an image a registry holds.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verified {
    Whole,
    /// There is no manifest with the digest.
    Absent,
    /// The manifest is there, but not all that it lists. The text says what is missing.
    Incomplete(String),
}

/// Whether the registry holds one child of an index.
enum ChildState {
    Missing,
    /// `children` is empty unless the child is an index itself.
    Present {
        children: Vec<ImageIndexEntry>,
    },
}

impl Registries {
    /// Whether the registry holds this manifest at present, and every child if it is an index.
    pub async fn verify(&self, name: &Name, digest: &Digest) -> Result<Verified, Error> {
        let repository = self.repository(name)?;
        let children = match self.manifest_if_present(&repository, digest).await {
            Ok(Some(OciManifest::ImageIndex(index))) => index.manifests,
            Ok(Some(OciManifest::Image(_))) => return Ok(Verified::Whole),
            Ok(None) => return Ok(Verified::Absent),
            Err(error) => {
                if repository.failed_on_a_blobs_digest(&error, digest).await {
                    return Ok(Verified::Absent);
                }
                return Err(error);
            }
        };
        // The box keeps the future of a queued lookup small.
        Box::pin(self.verify_children(&repository, children)).await
    }

    /// As [`Self::verify`], and also whether the registry holds each config and layer at present.
    /// No layer is downloaded.
    pub async fn verify_layers(&self, name: &Name, digest: &Digest) -> Result<Verified, Error> {
        let manifests = self.verify(name, digest).await?;
        if manifests != Verified::Whole {
            return Ok(manifests);
        }
        let repository = self.repository(name)?;
        let Some(digests) = self.image_digests(&repository, digest).await? else {
            return Ok(Verified::Absent);
        };
        let fetches = digests
            .iter()
            .map(|digest| self.image_manifest(&repository, digest));
        let images = try_join_all(fetches).await?;
        let Some(images) = images.into_iter().collect::<Option<Vec<_>>>() else {
            return Ok(Verified::Incomplete("an image of the index is gone".into()));
        };
        verify_blobs(&repository, &distinct_blobs(images)).await
    }

    async fn verify_children(
        &self,
        repository: &Repository,
        mut children: Vec<ImageIndexEntry>,
    ) -> Result<Verified, Error> {
        if children.is_empty() {
            return Ok(Verified::Incomplete("the index lists no image".into()));
        }
        let mut seen = HashSet::new();
        // Each round goes one level of nesting deeper.
        while !children.is_empty() {
            children.retain(|child| seen.insert(child.digest.clone()));
            index::check_child_count(repository, seen.len())?;
            let checks = children
                .iter()
                .map(|child| self.check_child(repository, child));
            let states = try_join_all(checks).await?;

            let mut missing = Vec::new();
            let mut next_level = Vec::new();
            for (child, state) in children.iter().zip(states) {
                match state {
                    ChildState::Missing => missing.push(describe_child(child)),
                    ChildState::Present { children } => next_level.extend(children),
                }
            }
            if !missing.is_empty() {
                let list = quotable(&missing.join(", "), &[]);
                return Ok(Verified::Incomplete(format!(
                    "the index lists {list}, which the registry does not have"
                )));
            }
            children = next_level;
        }
        Ok(Verified::Whole)
    }

    /// Only a nested index is downloaded, since a GET may count as a pull.
    async fn check_child(
        &self,
        repository: &Repository,
        child: &ImageIndexEntry,
    ) -> Result<ChildState, Error> {
        let digest = repository.parse_digest(&child.digest)?;
        let children = if document::is_index_type(&child.media_type) {
            match self.manifest_if_present(repository, &digest).await? {
                Some(OciManifest::ImageIndex(index)) => index.manifests,
                Some(OciManifest::Image(_)) => Vec::new(),
                None => return Ok(ChildState::Missing),
            }
        } else if repository.has_manifest(&digest).await? {
            Vec::new()
        } else {
            return Ok(ChildState::Missing);
        };
        Ok(ChildState::Present { children })
    }

    /// The digests of the images that a digest stands for, or `None` if there is no such manifest.
    async fn image_digests(
        &self,
        repository: &Repository,
        digest: &Digest,
    ) -> Result<Option<Vec<Digest>>, Error> {
        let children = match self.manifest(repository, digest).await? {
            None => return Ok(None),
            Some(OciManifest::Image(_)) => return Ok(Some(vec![digest.clone()])),
            Some(OciManifest::ImageIndex(index)) => index.manifests,
        };
        let mut digests = Vec::new();
        for image in self.images_in_index(repository, children).await? {
            digests.push(repository.parse_digest(&image.digest)?);
        }
        Ok(Some(digests))
    }
}

async fn verify_blobs(repository: &Repository, blobs: &[OciDescriptor]) -> Result<Verified, Error> {
    if blobs.len() > MAX_BLOBS {
        return Err(repository.bad_content(BadContent::TooManyBlobs { limit: MAX_BLOBS }));
    }
    let checks = blobs.iter().map(|blob| repository.check_blob(blob));
    let defects = try_join_all(checks).await?;
    let descriptions: Vec<String> = defects.iter().flatten().map(ToString::to_string).collect();
    if descriptions.is_empty() {
        return Ok(Verified::Whole);
    }
    let list = quotable(&descriptions.join(", "), &[]);
    Ok(Verified::Incomplete(list))
}

/// The configs and layers that the registry must hold for these images, each once.
fn distinct_blobs(images: Vec<OciImageManifest>) -> Vec<OciDescriptor> {
    let mut blobs = Vec::new();
    for image in images {
        blobs.push(image.config);
        blobs.extend(image.layers.into_iter().filter(|layer| !is_foreign(layer)));
    }
    let mut seen = HashSet::new();
    blobs.retain(|blob| seen.insert(blob.digest.clone()));
    blobs
}

/// Windows base layers are fetched from their own URLs, and need not be in the registry.
fn is_foreign(layer: &OciDescriptor) -> bool {
    layer.urls.as_ref().is_some_and(|urls| !urls.is_empty())
}

fn describe_child(child: &ImageIndexEntry) -> String {
    let platform = index::platform_of(child);
    if platform.is_empty() {
        child.digest.clone()
    } else {
        format!("{platform} ({})", child.digest)
    }
}
