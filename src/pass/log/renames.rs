//! Finds where an added file came from.

use std::collections::HashMap;
use std::sync::Arc;

use similar::TextDiff;

use crate::history::ObjectId;
use crate::outside::git::{Error, FileChange, Store};

/// How many deleted files an edited one is compared with, and how large they may be.
const MOST_COMPARED: usize = 50;
const LARGEST_COMPARED: u64 = 256 << 10;

pub(super) type File = (Arc<str>, ObjectId);

/// The files that one commit deleted.
#[derive(Default)]
pub struct Deleted {
    all: Vec<File>,
    by_blob: HashMap<ObjectId, Vec<File>>,
}

impl Deleted {
    pub fn among(changes: &[FileChange]) -> Self {
        let mut deleted = Self::default();
        for change in changes {
            if let (Some(blob), None) = (change.before, change.after) {
                deleted.all.push((Arc::clone(&change.path), blob));
                deleted
                    .by_blob
                    .entry(blob)
                    .or_default()
                    .push((Arc::clone(&change.path), blob));
            }
        }
        deleted
    }

    /// The deleted file with the same content, or else with half of the same lines, as git has it. Staging's
    /// file and production's can be alike, so the likeness of the paths decides between equals.
    pub fn origin_of(&self, store: &Store, change: &FileChange) -> Result<Option<File>, Error> {
        let (None, Some(blob), false) = (change.before, change.after, self.all.is_empty()) else {
            return Ok(None);
        };
        let likeness = |(path, _): &&File| shared_parts(path, &change.path);
        if let Some(same) = self.by_blob.get(&blob) {
            return Ok(same.iter().max_by_key(likeness).cloned());
        }
        let Some(text) = store.read(blob, LARGEST_COMPARED)? else {
            return Ok(None);
        };
        let mut candidates: Vec<&File> = self.all.iter().collect();
        candidates.sort_by_cached_key(|file| std::cmp::Reverse(likeness(file)));
        for candidate in candidates.into_iter().take(MOST_COMPARED) {
            let Some(old) = store.read(candidate.1, LARGEST_COMPARED)? else {
                continue;
            };
            let (old, new) = (
                String::from_utf8_lossy(&old),
                String::from_utf8_lossy(&text),
            );
            if TextDiff::from_lines(&*old, &*new).ratio() >= 0.5 {
                return Ok(Some(candidate.clone()));
            }
        }
        Ok(None)
    }
}

pub(super) fn shared_parts(a: &str, b: &str) -> usize {
    let parts = |path| str::split(path, ['/', '-', '.', '_']);
    parts(a)
        .filter(|part| parts(b).any(|other| other == *part))
        .count()
}
