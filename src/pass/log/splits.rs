//! Finds the file that an added one took its images from.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Mutex, PoisonError};

use super::commits::Reading;
use super::renames::{File, shared_parts};
use crate::image::{Name, Reference};
use crate::outside::git::{Error, FileChange};

/// How many changed files are scanned for the images of an added one, and in how large a commit.
const MOST_SCANNED: usize = 10;
const MOST_CHANGES: usize = 500;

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
        let mut candidates: Vec<&FileChange> = changes
            .iter()
            .filter(|change| change.before.is_some())
            .collect();
        let gained = if candidates.is_empty() {
            Vec::new()
        } else {
            reading
                .contents(&added.path, added.after)?
                .images()
                .cloned()
                .collect::<Vec<_>>()
        };
        let gained: HashSet<_> = gained
            .iter()
            .map(|image| (image.name(), image.tag()))
            .collect();
        candidates.sort_by_cached_key(|change| {
            std::cmp::Reverse(shared_parts(&change.path, &added.path))
        });
        for change in candidates
            .into_iter()
            .take(if gained.is_empty() { 0 } else { MOST_SCANNED })
        {
            let lost = self.of(reading, change)?;
            let moved = lost
                .iter()
                .filter(|image| gained.contains(&(image.name(), image.tag())));
            let names: Vec<Name> = moved.map(|image| image.name().clone()).collect();
            if !names.is_empty() {
                return Ok(change
                    .before
                    .map(|blob| ((Arc::clone(&change.path), blob), names)));
            }
        }
        Ok(None)
    }

    /// The references that the file had of each image that it now has in fewer places.
    fn of(
        &self,
        reading: Reading,
        FileChange {
            path,
            before,
            after,
        }: &FileChange,
    ) -> Result<Arc<[Reference]>, Error> {
        let mut known = self.0.lock().unwrap_or_else(PoisonError::into_inner);
        if let Some(lost) = known.get(path) {
            return Ok(Arc::clone(lost));
        }
        let (had, kept) = (
            reading
                .contents(path, *before)?
                .images()
                .cloned()
                .collect::<Vec<_>>(),
            reading
                .contents(path, *after)?
                .images()
                .cloned()
                .collect::<Vec<_>>(),
        );
        let mut gains: HashMap<&Name, isize> = HashMap::new();
        for (images, gain) in [(&had, -1), (&kept, 1)] {
            images
                .iter()
                .for_each(|image| *gains.entry(image.name()).or_default() += gain);
        }
        let lost: Arc<[Reference]> = had
            .iter()
            .filter(|image| gains[image.name()] < 0)
            .cloned()
            .collect();
        known.insert(Arc::clone(path), Arc::clone(&lost));
        Ok(lost)
    }
}
