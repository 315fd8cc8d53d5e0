//! The `Tagpin-Base` trailer, which shows whether a person has changed a pull request's branch.
//! This is a stored format: every later release must make the same.
//!
//! The last commit that tagpin builds names the commit that the branch was built on, and a checksum
//! of all the files that changed since. If the branch still matches that checksum, it holds nothing
//! of a person's, whatever name they commit under. No history of the base is needed to tell.

use std::collections::BTreeMap;
use std::fmt;

use super::marker::fingerprint;
use crate::history::{ObjectId, trailers};
use crate::image::Digest;
use crate::outside::git::{self, Store};
use crate::scan::MAX_FILE_BYTES;

const CHECKSUM_DIGITS: usize = 16;

/// One `Tagpin-Base` trailer. It displays as the whole line of a commit message.
#[derive(PartialEq, Eq)]
pub struct BaseTrailer {
    /// The commit that the branch was built on.
    pub base: ObjectId,
    /// All that follows the key: the base, a space and the checksum.
    value: String,
}

impl BaseTrailer {
    /// The trailer for a branch that gives the files at these paths these contents.
    pub fn new<'a>(base: ObjectId, files: impl IntoIterator<Item = (&'a str, &'a [u8])>) -> Self {
        let digests: BTreeMap<&str, Digest> = files
            .into_iter()
            .map(|(path, bytes)| (path, Digest::of(bytes)))
            .collect();
        let checksum = fingerprint(&digests, CHECKSUM_DIGITS);
        Self {
            base,
            value: format!("{base} {checksum}"),
        }
    }

    /// The last such trailer of a commit message. `None` if there is none, or it names no commit.
    pub fn parse(message: &str) -> Option<Self> {
        let value = trailers::values(message, trailers::BASE).last()?;
        let base = value.split(' ').next()?.parse().ok()?;
        Some(Self {
            base,
            value: value.to_string(),
        })
    }

    /// Whether the changes from the base to `head` are those that the checksum was made of.
    pub fn matches(&self, store: &Store, head: ObjectId) -> Result<bool, git::Error> {
        let mut files = Vec::new();
        for change in store.changes(Some(self.base), head)? {
            // tagpin never adds or deletes a file, and never edits one that is too large to scan.
            let (Some(_), Some(blob)) = (change.before, change.after) else {
                return Ok(false);
            };
            let Some(bytes) = store.read(blob, MAX_FILE_BYTES)? else {
                return Ok(false);
            };
            files.push((change.path, bytes));
        }
        let contents = files
            .iter()
            .map(|(path, bytes)| (&**path, bytes.as_slice()));
        Ok(Self::new(self.base, contents) == *self)
    }
}

impl fmt::Display for BaseTrailer {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}: {}", trailers::BASE, self.value)
    }
}
