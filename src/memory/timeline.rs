//! Which version of an image stood in which file, and when.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::History;
use crate::git::Id;
use crate::image::{Digest, Name, Tag};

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

/// The stays of one image in the file with this history, newest first.
pub fn stays(path: &Arc<str>, history: &History, image: &Name) -> Vec<Stay> {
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
