//! Everywhere that one image has stood, from the whole log of a checkout.

use std::collections::{BTreeMap, HashSet};
use std::path::Path;
use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::log::{Log, Reading};
use crate::git::{Error, FileChange, Id, Store, checkout};
use crate::image::{Digest, Name, Tag};
use crate::memory::History;
use crate::scan::{MAX_FILE_BYTES, Site, Subject, decode_text};
use crate::tree::Survey;

#[derive(Debug)]
pub struct Timeline {
    /// By path, newest first.
    pub stays: Vec<Stay>,
    /// False in a shallow clone.
    pub is_whole: bool,
}

/// One version's time in one file.
#[derive(Debug, Serialize)]
pub struct Stay {
    /// The file's last name.
    pub path: Arc<str>,
    pub tag: Tag,
    pub digest: Option<Digest>,
    pub from: DateTime<Utc>,
    /// `None` if it is still there.
    pub until: Option<DateTime<Utc>>,
    pub commit: Id,
    pub author: String,
    pub subject: String,
    /// Whether a person went back to it.
    pub rollback: bool,
}

pub fn read(root: &Path, survey: &Survey, image: &Name) -> Result<Timeline, Error> {
    let head = checkout::resolve(root, "HEAD")?;
    checkout::with_store(root, |store| {
        let (mut log, merges) = (Log::default(), HashSet::new());
        let is_whole = log.follow(store, head, usize::MAX, true)?;
        let reading = Reading { store, survey, merges: &merges };
        let mut files: BTreeMap<Arc<str>, Vec<Stay>> = BTreeMap::new();
        let mut covered: HashSet<Arc<str>> = HashSet::new();
        // A file that sets only a tag need not name its image.
        let sites = survey.sites.iter().map(|(site, _)| site).chain(&survey.outside);
        let has_image = |site: &&Arc<Site>| matches!(&site.subject, Subject::Image(held) if held.name() == image);
        let places: HashSet<&Arc<str>> = sites.filter(has_image).map(|site| &site.path).collect();
        // Newest first, so that a file is met under its last name, and its former ones are then passed over.
        for (age, entry) in log.entries().iter().enumerate() {
            let (deleted, kept): (Vec<_>, Vec<_>) = entry.changes.iter().partition(|change| change.after.is_none());
            for change in kept.into_iter().chain(deleted) {
                if covered.contains(&change.path) || !(places.contains(&change.path) || mentions(store, change, image)?)
                {
                    continue;
                }
                covered.insert(Arc::clone(&change.path));
                let history = log.history(reading, &change.path, age)?.unwrap_or_default();
                covered.extend(history.former_paths.iter().cloned());
                files.insert(Arc::clone(&change.path), stays(&change.path, &history, image));
            }
        }
        Ok(Timeline { stays: files.into_values().flatten().collect(), is_whole })
    })
}

/// Spares the parsing of files that cannot hold the image.
fn mentions(store: &Store, change: &FileChange, image: &Name) -> Result<bool, Error> {
    let last_part = image.path().rsplit('/').next().unwrap_or_default();
    for blob in change.after.into_iter().chain(change.before) {
        if store.read(blob, MAX_FILE_BYTES)?.is_some_and(|bytes| decode_text(&bytes).contains(last_part)) {
            return Ok(true);
        }
    }
    Ok(false)
}

fn stays(path: &Arc<str>, history: &History, image: &Name) -> Vec<Stay> {
    let rollbacks = history.rollbacks(path, image);
    let mut stays: Vec<Stay> = Vec::new();
    for step in history.of(image) {
        let commit = &step.commit;
        let is_left = |stay: &&mut Stay| {
            step.from.as_ref().is_some_and(|from| from.tag == stay.tag && from.digest == stay.digest)
        };
        if let Some(left) = stays.iter_mut().rev().find(is_left) {
            left.until.get_or_insert(commit.time);
        }
        stays.extend(step.to.clone().map(|to| Stay {
            path: Arc::clone(path),
            tag: to.tag,
            digest: to.digest,
            from: commit.time,
            until: None,
            commit: commit.id,
            author: commit.author.clone(),
            subject: commit.subject.clone(),
            rollback: rollbacks.contains(&step.age),
        }));
    }
    stays.reverse();
    stays
}
