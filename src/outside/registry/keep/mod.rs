//! Gives a digest its keep-tags. This folder has all of tagpin's writes to registries.
//!
//! `origin` chooses the server that gets them, `write` sends one, and `release` removes old tags.
//! `probe` tests the permission for `doctor`.

mod origin;
mod probe;
mod release;
mod write;

use std::collections::{HashSet, VecDeque};

use oci_client::manifest::{
    ImageIndexEntry, OCI_IMAGE_INDEX_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE, OciManifest,
};

pub use self::release::TagRemoval;
use super::error::Error;
use super::repository::Repository;
use super::request::Upload;
use super::{Registries, document, index};
use crate::image::{Digest, KeepOwner, KeepTag, Name};

impl Registries {
    /// Tags an image, and each manifest that belongs to it and has no tag of its own. Some
    /// clean-ups take the children of an index even while the index has a tag.
    ///
    /// Returns false if the registry does not have the image. A tag that exists is not written
    /// again, so a second call finishes what an interrupted one began.
    pub async fn keep(
        &self,
        name: &Name,
        image: &Digest,
        owner: &KeepOwner,
    ) -> Result<bool, Error> {
        let origin = self.origin(name)?;
        let mut seen = HashSet::from([image.clone()]);
        let mut untagged = VecDeque::from([image.clone()]);
        while let Some(digest) = untagged.pop_front() {
            let tag = KeepTag::new(image, &digest, owner).to_string();
            let Some(manifest) = self.tag_manifest(&origin, &digest, &tag).await? else {
                if digest == *image {
                    return Ok(false);
                }
                continue;
            };
            for part in self.parts_of(&origin, &digest, manifest).await? {
                let part = origin.parse_digest(&part.digest)?;
                if seen.insert(part.clone()) {
                    untagged.push_back(part);
                }
            }
            index::check_child_count(&origin, seen.len())?;
        }
        Ok(true)
    }

    /// Points the tag at the manifest, unless it does already. `None` if there is no such manifest.
    async fn tag_manifest(
        &self,
        origin: &Repository,
        digest: &Digest,
        tag: &str,
    ) -> Result<Option<OciManifest>, Error> {
        if self.digest_in(origin, tag).await?.as_ref() == Some(digest) {
            return self.manifest(origin, digest).await;
        }
        // A copy from the cache must not bring back an image that somebody has deleted.
        if !origin.holds(digest).await? {
            return Ok(None);
        }
        let Some((manifest, content)) = self.manifest_with_content(origin, digest).await? else {
            return Ok(None);
        };
        let upload = Upload {
            media_type: media_type_of(&manifest).into(),
            // It was parsed as JSON, so it is UTF-8 and no byte changes.
            content: String::from_utf8_lossy(&content).into_owned(),
        };
        origin.put_manifest(tag, &upload).await?;
        Ok(Some(manifest))
    }

    /// The children of a manifest, and the signatures and attestations that refer to it.
    ///
    /// Only the referrers under cosign's fallback tag are looked for. A registry with a referrers
    /// API knows what they belong to, and the older `.sig` and `.att` manifests have tags.
    async fn parts_of(
        &self,
        origin: &Repository,
        digest: &Digest,
        manifest: OciManifest,
    ) -> Result<Vec<ImageIndexEntry>, Error> {
        let mut parts = match manifest {
            OciManifest::Image(image) if image.subject.is_some() => return Ok(Vec::new()),
            OciManifest::Image(_) => Vec::new(),
            OciManifest::ImageIndex(index) => index.manifests,
        };
        if let Some(list) = self.digest_in(origin, &digest.as_tag_prefix()).await?
            && let Some(OciManifest::ImageIndex(referrers)) = self.manifest(origin, &list).await?
        {
            parts.extend(referrers.manifests);
        }
        parts.retain(|part| document::is_manifest_type(&part.media_type));
        Ok(parts)
    }
}

/// Only OCI's formats may leave their media type out.
fn media_type_of(manifest: &OciManifest) -> &str {
    match manifest {
        OciManifest::Image(image) => image.media_type.as_deref().unwrap_or(OCI_IMAGE_MEDIA_TYPE),
        OciManifest::ImageIndex(index) => {
            let stated = index.media_type.as_deref();
            stated.unwrap_or(OCI_IMAGE_INDEX_MEDIA_TYPE)
        }
    }
}
