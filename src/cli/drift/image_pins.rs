//! Indexes the digests that git pins for one image, by workload and by tag.

use std::collections::{BTreeMap, HashMap};
use std::sync::Arc;

use crate::config::Format;
use crate::image::{Digest, Reference, Tag};
use crate::scan::Site;

/// Digests, each with the first place that pins it.
pub type PinnedDigests = BTreeMap<Digest, Place>;

/// Where git pins a digest.
pub struct Place {
    pub path: Arc<str>,
    pub line: u32,
}

impl Place {
    pub fn of(site: &Site) -> Self {
        Self {
            path: Arc::clone(&site.path),
            line: site.line,
        }
    }
}

/// Adds the digest of `image`, which stands at `site`, if it has one.
pub fn add_digest(digests: &mut PinnedDigests, image: &Reference, site: &Arc<Site>) {
    if let Some(digest) = image.digest() {
        digests
            .entry(digest.clone())
            .or_insert_with(|| Place::of(site));
    }
}

/// All that git pins for one image name. `Pins` has one for each image, and picks from it the
/// digests that a Pod may run.
#[derive(Default)]
pub struct ImagePins {
    /// By `Site::workload`. A workload whose manifest is not pinned has an empty entry.
    pub by_workload: HashMap<Arc<str>, PinnedDigests>,
    /// The pins in kustomizations, which replace what a manifest says.
    pub in_kustomizations: PinsByTag,
    pub anywhere: PinsByTag,
}

#[derive(Default)]
pub struct PinsByTag {
    by_tag: HashMap<Tag, PinnedDigests>,
    of_all_tags: PinnedDigests,
}

impl ImagePins {
    pub fn add(&mut self, image: &Reference, site: &Arc<Site>) {
        if let Some(workload) = &site.workload {
            let of_workload = self.by_workload.entry(Arc::clone(workload)).or_default();
            add_digest(of_workload, image, site);
        }
        if site.format == Format::Kustomize {
            self.in_kustomizations.add(image, site);
        }
        self.anywhere.add(image, site);
    }
}

impl PinsByTag {
    fn add(&mut self, image: &Reference, site: &Arc<Site>) {
        if image.digest().is_none() {
            return;
        }
        let of_tag = self.by_tag.entry(image.tag_or_latest()).or_default();
        add_digest(of_tag, image, site);
        add_digest(&mut self.of_all_tags, image, site);
    }

    /// The pins to compare with a Pod that asks for `image`, or `None` if none concerns it.
    pub fn to_compare_with(&self, image: &Reference) -> Option<&PinnedDigests> {
        let of_same_tag = self.by_tag.get(&image.tag_or_latest());
        let Some(digest) = image.digest() else {
            // A Pod that is not pinned, and has a tag that git lacks, came from elsewhere.
            return of_same_tag;
        };
        let is_pinned_in_git = self.of_all_tags.contains_key(digest);
        if image.tag().is_some() && !is_pinned_in_git && of_same_tag.is_some() {
            return of_same_tag;
        }
        // A Pod that is pinned, even to a tag that git lacks, may have missed an update.
        Some(&self.of_all_tags)
    }
}
