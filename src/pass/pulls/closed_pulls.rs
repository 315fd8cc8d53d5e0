//! Finds the closed pull requests that bear on a site. The gate `closed` says what they keep out.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::group::Group;
use super::marker::{MarkerRecord, RecordedPin};
use super::site_hashes::{SiteHash, SiteHashes, image_hash};
use crate::decide::PlanEntry;
use crate::history::{RejectedChange, RejectedPin, Rejection};
use crate::image::Name;
use crate::outside::forge::Pull;

/// How many of an image's latest rejections a site is told of. Older ones refuse only their digest.
const MOST_REJECTIONS: usize = 32;

/// The pins of the pull requests that people closed. `own_pulls` adds them, newest first.
#[derive(Default)]
pub struct ClosedPulls {
    pins: Vec<ClosedPin>,
    /// Positions in `pins`, by short digest.
    by_digest: HashMap<String, Vec<usize>>,
    /// Positions in `pins`, by the hash of the image's name.
    by_image: HashMap<String, Vec<usize>>,
    /// Positions in `pins`, by the hash of a site without its file.
    by_site: HashMap<String, Vec<usize>>,
}

/// A rejected pin, and the sites that it was meant for.
struct ClosedPin {
    pin: Arc<RejectedPin>,
    group: Group,
    /// Empty if the marker had no room for them. The pin then counts as meant for every site.
    file_hashes: HashSet<String>,
    site_hashes: HashSet<String>,
}

impl ClosedPulls {
    /// Adds `recorded`, which is one of the pins in the marker of `pull`.
    pub fn add(
        &mut self,
        pull: &Pull,
        group: &Group,
        record: &MarkerRecord,
        recorded: RecordedPin,
    ) {
        if record.companions.contains(recorded.short_digest) {
            return;
        }
        let position = self.pins.len();
        let index = |positions: &mut HashMap<String, Vec<usize>>, key: &str| {
            positions.entry(key.into()).or_default().push(position);
        };
        index(&mut self.by_digest, recorded.short_digest);

        let file_hashes = recorded.sites.iter().map(|site| site.file.into()).collect();
        let site_hashes: HashSet<String> =
            recorded.sites.iter().map(|site| site.site.into()).collect();
        for site in &site_hashes {
            index(&mut self.by_site, site);
        }

        if let Some(update) = record.updates.get(recorded.short_digest) {
            index(&mut self.by_image, &update.image_hash);
        }
        self.pins.push(ClosedPin {
            pin: Arc::new(rejected_pin(pull, record, &recorded)),
            group: group.clone(),
            file_hashes,
            site_hashes,
        });
    }

    /// The rejections of the entry's image that bear on its site.
    ///
    /// A rejected update bears on every site of the image. A rejected first pin deploys nothing new
    /// and so says nothing of the image: it bears only on the sites that it was meant for. So does a
    /// pin whose marker does not say which of the two it is.
    ///
    /// `earlier_names` are those that the site's image has had, as in another registry.
    pub fn rejections_for(
        &self,
        entry: &PlanEntry,
        earlier_names: &[&Name],
        hashes: &SiteHashes,
    ) -> Vec<Rejection> {
        let Some(image) = entry.image() else {
            return Vec::new();
        };
        if self.pins.is_empty() {
            return Vec::new();
        }
        let site = hashes.of_entry(entry);
        let mut positions: Vec<usize> = Vec::new();
        for name in earlier_names.iter().chain([&image.name()]) {
            positions.extend(latest(&self.by_image, &image_hash(name)));
        }
        positions.extend(latest(&self.by_site, &site.site));
        if let Some(to) = &entry.decision.to {
            positions.extend(latest(&self.by_digest, to.digest.short()));
        }
        positions.sort_unstable();
        positions.dedup();

        let group = Group::of(entry);
        let mut rejections = Vec::new();
        for closed in positions.into_iter().map(|position| &self.pins[position]) {
            let is_for_this_site = closed.group == group
                || closed.file_hashes.is_empty()
                || closed.file_hashes.contains(&site.file)
                || closed.may_have_moved_to(&site, image.name(), hashes);
            if is_for_this_site || closed.pin.change.is_some() {
                rejections.push(Rejection {
                    pin: Arc::clone(&closed.pin),
                    is_for_this_site,
                });
            }
        }
        rejections
    }
}

impl ClosedPin {
    /// Whether the image has left a file that the pin was meant for, and may now be at this site.
    fn may_have_moved_to(&self, site: &SiteHash, image: &Name, hashes: &SiteHashes) -> bool {
        // A site's hash stays the same in another file, but changes with each update of the site.
        let may_be_same_site = self.site_hashes.contains(&site.site) || self.pin.change.is_some();
        let mut files = self.file_hashes.iter();
        may_be_same_site && files.any(|file| !hashes.has_image(file, image))
    }
}

/// What closing `pull` refuses of `recorded`, which is one of the record's pins.
pub fn rejected_pin(pull: &Pull, record: &MarkerRecord, recorded: &RecordedPin) -> RejectedPin {
    let change = record.updates.get(recorded.short_digest).map(|update| {
        if update.has_new_tag {
            RejectedChange::NewTag
        } else {
            RejectedChange::NewDigest
        }
    });
    let group = Group::of_branch(&pull.base, &pull.branch);
    RejectedPin {
        number: pull.number,
        closing: pull.closing.clone(),
        tag: recorded.tag.parse().ok(),
        short_digest: recorded.short_digest.into(),
        digest: recorded.digest.parse().ok(),
        change,
        was_left_out: false,
        is_rollback: group.is_some_and(|group| group.is_rollback()),
    }
}

fn latest<'a>(positions: &'a HashMap<String, Vec<usize>>, key: &str) -> &'a [usize] {
    let all = positions.get(key).map_or(&[][..], Vec::as_slice);
    &all[..all.len().min(MOST_REJECTIONS)]
}
