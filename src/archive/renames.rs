//! Finds where an added file came from.

use std::collections::HashMap;
use std::sync::Arc;

use similar::TextDiff;

use super::log::Reading;
use crate::git::{Error, FileChange, Id, Store};
use crate::image::Reference;

/// How many deleted files an edited one is compared with, and how large they may be.
const MOST_COMPARED: usize = 50;
const LARGEST_COMPARED: u64 = 256 << 10;
/// How many changed files are scanned for the images of an added one.
const MOST_SCANNED: usize = 10;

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

/// The file that lost an image to this added one in the same commit. Lines do not tell that of a file that was
/// split, or of one that is little more than its reference.
pub fn donor_of(reading: Reading, added: &FileChange, changes: &[FileChange]) -> Result<Option<File>, Error> {
    if added.before.is_some() {
        return Ok(None);
    }
    let mut candidates: Vec<&FileChange> = changes.iter().filter(|change| change.before.is_some()).collect();
    let gained = if candidates.is_empty() { Vec::new() } else { reading.contents(&added.path, added.after)?.images };
    if gained.is_empty() {
        return Ok(None);
    }
    candidates.sort_by_cached_key(|change| std::cmp::Reverse(shared_parts(&change.path, &added.path)));
    for FileChange { path, before, after } in candidates.into_iter().take(MOST_SCANNED) {
        let is_namesake = after.is_none() && path.rsplit('/').next() == added.path.rsplit('/').next();
        let has_moved = |old: &Reference| {
            gained.iter().any(|new| new.name() == old.name() && (is_namesake || new.tag() == old.tag()))
        };
        let had = reading.contents(path, *before)?.images;
        if !had.iter().any(has_moved) {
            continue;
        }
        let kept = reading.contents(path, *after)?.images;
        let count = |images: &[Reference], of: &Reference| images.iter().filter(|it| it.name() == of.name()).count();
        if had.iter().any(|old| has_moved(old) && count(&kept, old) < count(&had, old)) {
            return Ok(before.map(|blob| (Arc::clone(path), blob)));
        }
    }
    Ok(None)
}

fn shared_parts(a: &str, b: &str) -> usize {
    let parts = |path| str::split(path, ['/', '-', '.', '_']);
    parts(a).filter(|part| parts(b).any(|other| other == *part)).count()
}
