//! Finds the file that an added file took its images from.
//!
//! Say that a commit moves the `worker` Deployment out of `app.yaml` into a new `worker.yaml`. The
//! two files share too few lines to count as a rename, but the worker image's rollbacks must go
//! with it. The same is true of a renamed file that is little more than its reference. So the
//! images are compared in place of the lines.

use std::cmp::Reverse;
use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use super::context::LogContext;
use super::renames::{File, shared_words};
use crate::history::Contents;
use crate::image::{Name, Reference};
use crate::outside::git::{Error, FileChange};

/// How many changed files are scanned for the images of an added one.
const MAX_FILES_SCANNED: usize = 10;
/// No split is looked for in a commit that changes more files than this.
const MAX_FILES_CHANGED: usize = 500;

/// A cache of the references that one commit removed from each file. Each file is scanned once,
/// however many files the commit added.
#[derive(Default)]
pub(super) struct RemovedImages(Mutex<HashMap<Arc<str>, Arc<[Reference]>>>);

/// Where an added file's images came from.
pub(super) struct Split {
    /// The file that had them, as it was before the commit.
    pub original: File,
    pub moved_images: Vec<Name>,
}

impl RemovedImages {
    /// Looks among a commit's `changes` for a file that lost an image and tag which `added` has.
    /// `None` if there is none, or if `added` is not a new file.
    pub fn find_split(
        &self,
        context: LogContext,
        added: &FileChange,
        changes: &[FileChange],
    ) -> Result<Option<Split>, Error> {
        if added.before.is_some() || changes.len() > MAX_FILES_CHANGED {
            return Ok(None);
        }
        let mut candidates = Vec::new();
        for change in changes {
            if let Some(old_blob) = change.before {
                candidates.push((change, old_blob));
            }
        }
        if candidates.is_empty() {
            return Ok(None);
        }
        let added_contents = context.contents(&added.path, added.after)?;
        let added_images: HashSet<_> = added_contents
            .images()
            .map(|image| (image.name(), image.tag()))
            .collect();
        if added_images.is_empty() {
            return Ok(None);
        }
        // The files whose paths are most like the added one's are tried first.
        candidates
            .sort_by_cached_key(|(change, _)| Reverse(shared_words(&change.path, &added.path)));
        for (change, old_blob) in candidates.into_iter().take(MAX_FILES_SCANNED) {
            let removed = self.removed_by(context, change)?;
            let moved_images: Vec<Name> = removed
                .iter()
                .filter(|image| added_images.contains(&(image.name(), image.tag())))
                .map(|image| image.name().clone())
                .collect();
            if !moved_images.is_empty() {
                return Ok(Some(Split {
                    original: (Arc::clone(&change.path), old_blob),
                    moved_images,
                }));
            }
        }
        Ok(None)
    }

    /// The references that the file had of each image that it has at fewer sites after the change.
    fn removed_by(
        &self,
        context: LogContext,
        change: &FileChange,
    ) -> Result<Arc<[Reference]>, Error> {
        let mut cache = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(removed) = cache.get(&change.path) {
            return Ok(Arc::clone(removed));
        }
        let before = context.contents(&change.path, change.before)?;
        let after = context.contents(&change.path, change.after)?;
        let counts_before = sites_per_image(&before);
        let counts_after = sites_per_image(&after);
        let has_fewer_sites = |image: &Name| {
            let count_after = counts_after.get(image).copied().unwrap_or(0);
            count_after < counts_before[image]
        };
        let removed: Arc<[Reference]> = before
            .images()
            .filter(|image| has_fewer_sites(image.name()))
            .cloned()
            .collect();
        cache.insert(Arc::clone(&change.path), Arc::clone(&removed));
        Ok(removed)
    }
}

fn sites_per_image(contents: &Contents) -> HashMap<&Name, usize> {
    let mut counts = HashMap::new();
    for image in contents.images() {
        *counts.entry(image.name()).or_default() += 1;
    }
    counts
}
