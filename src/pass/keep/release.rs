//! Removes the keep-tags that are no longer needed, wherever that cannot delete an image.
//!
//! A tag that stays costs only storage. So nothing here fails a pass: any doubt or error leaves the
//! tags until the image next changes.

use std::collections::{BTreeSet, HashMap};

use futures::future::join_all;

use super::references::{SearchError, find_in_any_branch};
use crate::config::Config;
use crate::image::{Digest, KeepOwner, KeepTag, Name};
use crate::outside::registry::{self, Registries, TagRemoval};

/// The removal of one owner's old tags at the end of a pass.
pub struct Release<'a> {
    pub config: &'a Config,
    pub registries: &'a Registries,
    pub owner: &'a KeepOwner,
}

/// Why an image's old tags stay. Each message completes "its old `keep` tags stay, since …".
#[derive(Debug, thiserror::Error)]
enum TagsStay<'a> {
    #[error(
        "removing a tag from this registry could delete the image; remove them by its own means"
    )]
    DeletesImage,
    #[error("this registry does not remove a tag alone; remove them by its own means")]
    Unsupported,
    #[error("they could not be removed: {0}")]
    Registry(#[from] registry::Error),
    #[error("they may still be needed: {0}")]
    Unsearched(&'a SearchError),
}

impl Release<'_> {
    /// Each of the `images` comes with the digests whose tags must stay. Gives a remark for each
    /// image whose other tags have to stay too.
    pub async fn remove_old_tags(
        &self,
        images: &[(&Name, BTreeSet<&Digest>)],
    ) -> HashMap<Name, String> {
        let mut remarks = HashMap::new();
        let mut note = |name: &Name, cause: TagsStay| {
            let remark = format!("its old `keep` tags stay, since {cause}");
            tracing::info!("{name}: {remark}");
            remarks.insert(name.clone(), remark);
        };

        let listings = images.iter().map(|(name, kept)| self.old_tags(name, kept));
        let mut removable = Vec::new();
        for ((name, _), listing) in images.iter().zip(join_all(listings).await) {
            match listing {
                Ok(tags) if tags.is_empty() => {}
                Ok(tags) => removable.push((*name, tags)),
                Err(cause) => note(name, cause),
            }
        }
        if removable.is_empty() {
            return remarks;
        }

        let tags = removable.iter().flat_map(|(_, tags)| tags);
        let digits = tags.flat_map(KeepTag::digits).map(String::from).collect();
        let search = find_in_any_branch(self.config, digits).await;
        for (name, tags) in &removable {
            let removal = match &search {
                Ok(found) => self.remove_unless_found(name, tags, found).await,
                Err(error) => Err(TagsStay::Unsearched(error)),
            };
            if let Err(cause) = removal {
                note(name, cause);
            }
        }
        remarks
    }

    /// The tags that are for none of the `kept` digests. Fails unless they are safe to remove.
    async fn old_tags(
        &self,
        name: &Name,
        kept: &BTreeSet<&Digest>,
    ) -> Result<Vec<KeepTag>, TagsStay<'static>> {
        let mut tags = self.registries.keep_tags(name, self.owner).await?;
        tags.retain(|tag| !kept.iter().any(|digest| tag.keeps(digest)));
        if tags.is_empty() {
            return Ok(tags);
        }
        match self.registries.try_tag_removal(name, self.owner).await? {
            TagRemoval::TagAlone => Ok(tags),
            TagRemoval::DeletesImage => Err(TagsStay::DeletesImage),
            TagRemoval::Unsupported => Err(TagsStay::Unsupported),
        }
    }

    async fn remove_unless_found(
        &self,
        name: &Name,
        tags: &[KeepTag],
        found_digits: &BTreeSet<String>,
    ) -> Result<(), TagsStay<'static>> {
        for tag in tags {
            if !tag.digits().any(|digits| found_digits.contains(digits)) {
                self.registries.remove_keep_tag(name, tag).await?;
            }
        }
        Ok(())
    }
}
