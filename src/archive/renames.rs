//! Finds where an added file came from.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use similar::TextDiff;

use super::log::Reading;
use crate::git::{Error, FileChange, Id, Store};
use crate::image::{Name, Reference};

/// How many deleted files an edited one is compared with, and how large they may be.
const MOST_COMPARED: usize = 50;
const LARGEST_COMPARED: u64 = 256 << 10;
/// How many changed files are scanned for the images of an added one, and in how large a commit.
const MOST_SCANNED: usize = 10;
const MOST_CHANGES: usize = 500;

type File = (Arc<str>, Id);

/// The files that one commit deleted.
#[derive(Default)]
pub struct Deleted {
    all: Vec<File>,
    by_blob: HashMap<Id, Vec<File>>,
}

impl Deleted {
    pub fn among(changes: &[FileChange]) -> Self {
        let mut deleted = Self::default();
        for change in changes {
            if let (Some(blob), None) = (change.before, change.after) {
                deleted.all.push((Arc::clone(&change.path), blob));
                deleted.by_blob.entry(blob).or_default().push((Arc::clone(&change.path), blob));
            }
        }
        deleted
    }

    /// The deleted file with the same content, or else with half of the same lines, as git has it. Staging's
    /// file and production's can be alike, so the likeness of the paths decides between equals.
    pub fn origin_of(&self, store: &Store, change: &FileChange) -> Result<Option<File>, Error> {
        let (None, Some(blob), false) = (change.before, change.after, self.all.is_empty()) else { return Ok(None) };
        let likeness = |(path, _): &&File| shared_parts(path, &change.path);
        if let Some(same) = self.by_blob.get(&blob) {
            return Ok(same.iter().max_by_key(likeness).cloned());
        }
        let Some(text) = store.read(blob, LARGEST_COMPARED)? else { return Ok(None) };
        let mut candidates: Vec<&File> = self.all.iter().collect();
        candidates.sort_by_cached_key(|file| std::cmp::Reverse(likeness(file)));
        for candidate in candidates.into_iter().take(MOST_COMPARED) {
            let Some(old) = store.read(candidate.1, LARGEST_COMPARED)? else { continue };
            let (old, new) = (String::from_utf8_lossy(&old), String::from_utf8_lossy(&text));
            if TextDiff::from_lines(&*old, &*new).ratio() >= 0.5 {
                return Ok(Some(candidate.clone()));
            }
        }
        Ok(None)
    }
}

/// What the changed files of one commit lost, by path. Each is scanned once, however many files were added.
#[derive(Default)]
pub struct Losses(Mutex<HashMap<Arc<str>, Arc<[Reference]>>>);

impl Losses {
    /// The file that lost images to this added one, and their names. Lines do not tell that of a file that was split,
    /// or of one that is little more than its reference.
    pub fn donor_of(
        &self,
        reading: Reading,
        added: &FileChange,
        changes: &[FileChange],
    ) -> Result<Option<(File, Vec<Name>)>, Error> {
        if added.before.is_some() || changes.len() > MOST_CHANGES {
            return Ok(None);
        }
        let mut candidates: Vec<&FileChange> = changes.iter().filter(|change| change.before.is_some()).collect();
        let gained =
            if candidates.is_empty() { Vec::new() } else { reading.contents(&added.path, added.after)?.images };
        let gained: HashSet<_> = gained.iter().map(|image| (image.name(), image.tag())).collect();
        candidates.sort_by_cached_key(|change| std::cmp::Reverse(shared_parts(&change.path, &added.path)));
        for change in candidates.into_iter().take(if gained.is_empty() { 0 } else { MOST_SCANNED }) {
            let lost = self.of(reading, change)?;
            let moved = lost.iter().filter(|image| gained.contains(&(image.name(), image.tag())));
            let names: Vec<Name> = moved.map(|image| image.name().clone()).collect();
            if !names.is_empty() {
                return Ok(change.before.map(|blob| ((Arc::clone(&change.path), blob), names)));
            }
        }
        Ok(None)
    }

    /// The references that the file had of each image that it now has in fewer places.
    fn of(&self, reading: Reading, FileChange { path, before, after }: &FileChange) -> Result<Arc<[Reference]>, Error> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(lost) = known.get(path) {
            return Ok(Arc::clone(lost));
        }
        let (had, kept) = (reading.contents(path, *before)?.images, reading.contents(path, *after)?.images);
        let mut gains: HashMap<&Name, isize> = HashMap::new();
        for (images, gain) in [(&had, -1), (&kept, 1)] {
            images.iter().for_each(|image| *gains.entry(image.name()).or_default() += gain);
        }
        let lost: Arc<[Reference]> = had.iter().filter(|image| gains[image.name()] < 0).cloned().collect();
        known.insert(Arc::clone(path), Arc::clone(&lost));
        Ok(lost)
    }
}

fn shared_parts(a: &str, b: &str) -> usize {
    let parts = |path| str::split(path, ['/', '-', '.', '_']);
    parts(a).filter(|part| parts(b).any(|other| other == *part)).count()
}
