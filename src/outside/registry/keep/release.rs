//! Lists and removes keep-tags.
//!
//! Registries differ on what a DELETE of a tag does. Some remove the tag alone, some also delete
//! the image with its last tag, and some delete the image with all of its tags. Few say which they
//! are, so tagpin first tries it on a manifest of its own. It never deletes by digest.

use oci_client::manifest::OCI_IMAGE_INDEX_MEDIA_TYPE;
use reqwest::{Method, StatusCode};
use serde_json::json;

use crate::image::{Digest, KeepOwner, KeepTag, Name};
use crate::outside::http::Response;
use crate::outside::registry::Registries;
use crate::outside::registry::error::Error;
use crate::outside::registry::repository::Repository;
use crate::outside::registry::request::Upload;

/// What a registry does when it is asked to remove a tag.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum TagRemoval {
    /// It removes the tag, and the image stays.
    TagAlone,
    /// It deletes the image too, at least with its last tag.
    DeletesImage,
    Unsupported,
}

impl Registries {
    /// The keep-tags that this owner has made for an image.
    pub async fn keep_tags(&self, name: &Name, owner: &KeepOwner) -> Result<Vec<KeepTag>, Error> {
        let tags = self.origin(name)?.list_tags(name).await?;
        let listed = tags.iter().flatten();
        let keep_tags = listed.filter_map(|tag| KeepTag::parse(tag.as_str()));
        Ok(keep_tags.filter(|tag| tag.owner == *owner).collect())
    }

    /// Finds out what removing a tag does. Where tags can be removed, this pushes an empty index
    /// and removes its tag again, which leaves the index to the registry's clean-up.
    pub async fn try_tag_removal(
        &self,
        name: &Name,
        owner: &KeepOwner,
    ) -> Result<TagRemoval, Error> {
        let origin = self.origin(name)?;
        if origin.digest_dropper(name).await.is_some() {
            return Ok(TagRemoval::DeletesImage);
        }
        let upload = empty_index(owner);
        let digest = Digest::of(upload.content.as_bytes());
        let tag = KeepTag::new(&digest, &digest, owner);

        // Nothing is pushed to a registry that could not remove it.
        let before_push = origin.delete_tag(&tag).await?;
        if !origin.is_tag_gone_after(&before_push) {
            return Ok(TagRemoval::Unsupported);
        }
        origin.put_manifest(&tag.to_string(), &upload).await?;
        let after_push = origin.delete_tag(&tag).await?;
        if !origin.has_accepted(&after_push) {
            return Ok(TagRemoval::Unsupported);
        }
        if origin.has_manifest(&digest).await? {
            Ok(TagRemoval::TagAlone)
        } else {
            Ok(TagRemoval::DeletesImage)
        }
    }

    /// Removes a tag. Call it only after [`Self::try_tag_removal`] has shown that this is safe.
    pub async fn remove_keep_tag(&self, name: &Name, tag: &KeepTag) -> Result<(), Error> {
        let origin = self.origin(name)?;
        let response = origin.delete_tag(tag).await?;
        if origin.is_tag_gone_after(&response) {
            return Ok(());
        }
        Err(origin.write_refused(&response))
    }
}

impl Repository {
    /// This is the only DELETE that tagpin sends, and it can name nothing but a keep-tag.
    async fn delete_tag(&self, tag: &KeepTag) -> Result<Response, Error> {
        let tag = tag.to_string();
        self.write_manifest(Method::DELETE, &tag, None).await
    }

    fn is_tag_gone_after(&self, deletion: &Response) -> bool {
        self.has_accepted(deletion) || deletion.status == StatusCode::NOT_FOUND
    }
}

/// A manifest that needs no blob, and that nobody else has pushed.
fn empty_index(owner: &KeepOwner) -> Upload {
    let description = format!("tagpin {} tests the removal of a tag", owner.as_str());
    let index = json!({
        "schemaVersion": 2,
        "mediaType": OCI_IMAGE_INDEX_MEDIA_TYPE,
        "manifests": [],
        "annotations": {"org.opencontainers.image.description": description},
    });
    Upload {
        media_type: OCI_IMAGE_INDEX_MEDIA_TYPE.into(),
        content: index.to_string(),
    }
}
