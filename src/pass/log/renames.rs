//! Finds the file that an added file was renamed from, so that its history goes with it.
//!
//! A rename that is missed loses the file's rollbacks, so libgit2's own detection will not do. It
//! compares only a sample of a long file's lines, and it pairs staging's and production's files
//! crosswise if they are alike. Here all lines count, and the paths choose among alike files.

use std::cmp::Reverse;
use std::collections::HashMap;
use std::sync::Arc;

use similar::TextDiff;

use crate::history::ObjectId;
use crate::outside::git::{Error, FileChange, Store};

/// How many deleted files an added one is compared with.
const MOST_COMPARED: usize = 50;
/// A larger file is followed through a rename only if its content is unchanged.
const LARGEST_COMPARED_BYTES: u64 = 256 << 10;

/// A file's path and its blob.
pub(super) type File = (Arc<str>, ObjectId);

/// The files that one commit deleted. The log keeps one for each commit, and asks it where each of
/// that commit's added files came from.
#[derive(Default)]
pub struct DeletedFiles {
    all: Vec<File>,
    by_blob: HashMap<ObjectId, Vec<File>>,
}

impl DeletedFiles {
    pub fn among(changes: &[FileChange]) -> Self {
        let mut deleted = Self::default();
        for change in changes {
            if let Some(blob) = change.before
                && change.after.is_none()
            {
                let file = (Arc::clone(&change.path), blob);
                deleted.all.push(file.clone());
                deleted.by_blob.entry(blob).or_default().push(file);
            }
        }
        deleted
    }

    /// The deleted file that `change` renames: one with the same content, or else a similar one.
    /// `None` if there is none, or if `change` does not add a file.
    pub fn origin_of(&self, store: &Store, change: &FileChange) -> Result<Option<File>, Error> {
        if change.before.is_some() || self.all.is_empty() {
            return Ok(None);
        }
        let Some(blob) = change.after else {
            return Ok(None);
        };
        if let Some(identical) = self.by_blob.get(&blob) {
            let closest = identical
                .iter()
                .max_by_key(|(path, _)| shared_words(path, &change.path));
            return Ok(closest.cloned());
        }
        self.find_similar(store, &change.path, blob)
    }

    /// Of the deleted files whose content is like the added one's, the one with the closest path.
    fn find_similar(
        &self,
        store: &Store,
        added_path: &str,
        added_blob: ObjectId,
    ) -> Result<Option<File>, Error> {
        let Some(added) = store.read(added_blob, LARGEST_COMPARED_BYTES)? else {
            return Ok(None);
        };
        let mut candidates: Vec<&File> = self.all.iter().collect();
        candidates.sort_by_cached_key(|(path, _)| Reverse(shared_words(path, added_path)));
        for (path, blob) in candidates.into_iter().take(MOST_COMPARED) {
            if let Some(deleted) = store.read(*blob, LARGEST_COMPARED_BYTES)?
                && is_rename(&deleted, &added)
            {
                return Ok(Some((Arc::clone(path), *blob)));
            }
        }
        Ok(None)
    }
}

/// Whether the two files share half of their lines, which is git's own rule.
fn is_rename(deleted: &[u8], added: &[u8]) -> bool {
    let deleted = String::from_utf8_lossy(deleted);
    let added = String::from_utf8_lossy(added);
    TextDiff::from_lines(&*deleted, &*added).ratio() >= 0.5
}

/// How many words of `path` are in `other` too. `prod/web.yaml` has three in `apps/web-prod.yaml`.
pub(super) fn shared_words(path: &str, other: &str) -> usize {
    words(path)
        .filter(|word| words(other).any(|other_word| other_word == *word))
        .count()
}

fn words(path: &str) -> impl Iterator<Item = &str> {
    path.split(['/', '-', '.', '_'])
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::remote::Author;
    use crate::outside::git::{checkout, scratch};

    /// The path that each added file came from, in a commit that deletes and adds these files.
    fn origins(deleted: &[(&str, &str)], added: &[(&str, &str)]) -> Vec<String> {
        let folder = tempfile::tempdir().unwrap();
        scratch::create(folder.path(), deleted, &Author::default(), "Start").unwrap();
        let origins = checkout::with_store(folder.path(), |store| {
            let mut deletions = Vec::new();
            for (path, text) in deleted {
                deletions.push(FileChange {
                    path: Arc::from(*path),
                    before: Some(store.add_blob(text.as_bytes().into())?),
                    after: None,
                });
            }
            let deleted = DeletedFiles::among(&deletions);
            let mut origins = Vec::new();
            for (path, text) in added {
                let addition = FileChange {
                    path: Arc::from(*path),
                    before: None,
                    after: Some(store.add_blob(text.as_bytes().into())?),
                };
                let origin = deleted.origin_of(store, &addition)?;
                origins.push(origin.map_or("none".into(), |(path, _)| path.to_string()));
            }
            Ok(origins)
        });
        origins.unwrap()
    }

    #[test]
    fn identical_files_that_are_both_renamed_keep_their_own_pasts() {
        let text = "a\nb\nc\nimage: 1\n";
        let deleted = [("prod.yaml", text), ("staging.yaml", text)];
        let added = [("app-staging.yaml", text), ("web-prod.yaml", text)];
        assert_eq!(origins(&deleted, &added), ["staging.yaml", "prod.yaml"]);
    }

    #[test]
    fn similar_files_that_are_renamed_and_edited_keep_their_own_pasts() {
        let deleted = [
            ("prod.yaml", "a\nb\nc\nimage: 1\n"),
            ("staging.yaml", "a\nb\nc\nimage: 2\n"),
        ];
        let added = [
            ("web-prod.yaml", "# edited\na\nb\nc\nimage: 2\n"),
            ("web-staging.yaml", "# edited\na\nb\nc\nimage: 3\n"),
            ("db-prod.yaml", "w\nx\ny\nz\n"),
        ];
        let expected = ["prod.yaml", "staging.yaml", "none"];
        assert_eq!(origins(&deleted, &added), expected);
    }

    #[test]
    fn a_file_that_keeps_half_of_its_lines_is_a_rename() {
        let deleted = b"a\nb\nc\nd\n";
        assert!(is_rename(deleted, b"a\nb\nX\nY\n"));
        assert!(!is_rename(deleted, b"a\nX\nY\nZ\n"));
        assert!(!is_rename(deleted, b""));
    }

    #[test]
    fn every_line_of_a_long_file_counts() {
        let file = |changed: usize| -> String {
            let word = |number| if number < changed { "new" } else { "old" };
            (0..1000)
                .map(|number| format!("{}: {number}\n", word(number)))
                .collect()
        };
        assert!(is_rename(file(0).as_bytes(), file(450).as_bytes()));
        assert!(!is_rename(file(0).as_bytes(), file(550).as_bytes()));
    }
}
