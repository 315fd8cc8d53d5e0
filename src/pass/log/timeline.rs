//! Everywhere that one image has stood, from the whole log of a checkout.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use super::commits::{Log, Reading};
use crate::history::{Stay, Timeline, stays};
use crate::image::Name;
use crate::outside::git::{Error, FileChange, Store, checkout};
use crate::scan::{MAX_FILE_BYTES, Site, Subject};
use crate::survey::Survey;
use crate::text::decode_text;

pub fn read(root: &Path, survey: &Survey, image: &Name) -> Result<Timeline, Error> {
    let head = checkout::resolve(root, "HEAD")?;
    checkout::with_store(root, |store| {
        let (mut log, merges) = (Log::default(), HashSet::new());
        let is_whole = log.follow(store, head, usize::MAX, true)?;
        let reading = Reading {
            store,
            survey,
            merges: &merges,
        };
        let mut files: BTreeMap<Arc<str>, Vec<Stay>> = BTreeMap::new();
        let mut covered: HashSet<Arc<str>> = HashSet::new();
        // A file that sets only a tag need not name its image.
        let sites = survey
            .sites
            .iter()
            .map(|(site, _)| site)
            .chain(&survey.outside);
        let has_image = |site: &&Arc<Site>| matches!(&site.subject, Subject::Image(held) if held.name() == image);
        let places: HashSet<&Arc<str>> = sites.filter(has_image).map(|site| &site.path).collect();
        // Newest first, so that a file is met under its last name, and its former ones are then passed over.
        for (age, entry) in log.entries().iter().enumerate() {
            let (deleted, kept): (Vec<_>, Vec<_>) = entry
                .changes
                .iter()
                .partition(|change| change.after.is_none());
            for change in kept.into_iter().chain(deleted) {
                if covered.contains(&change.path)
                    || !(places.contains(&change.path) || mentions(store, change, image)?)
                {
                    continue;
                }
                covered.insert(Arc::clone(&change.path));
                let history = log.history(reading, &change.path, age)?.unwrap_or_default();
                // A file that was split may still have the image itself.
                covered.extend(
                    history
                        .former_paths
                        .iter()
                        .filter(|path| !places.contains(path))
                        .cloned(),
                );
                files.insert(
                    Arc::clone(&change.path),
                    stays(&change.path, &history, image),
                );
            }
        }
        Ok(Timeline {
            stays: files.into_values().flatten().collect(),
            is_whole,
        })
    })
}

/// Spares the parsing of files that cannot hold the image.
fn mentions(store: &Store, change: &FileChange, image: &Name) -> Result<bool, Error> {
    let last_part = image.path().rsplit('/').next().unwrap_or_default();
    for blob in change.after.into_iter().chain(change.before) {
        if store
            .read(blob, MAX_FILE_BYTES)?
            .is_some_and(|bytes| decode_text(&bytes).contains(last_part))
        {
            return Ok(true);
        }
    }
    Ok(false)
}
