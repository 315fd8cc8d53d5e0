//! Which version of an image stood in which file, and when.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use serde::Serialize;

use super::{FileHistory, ObjectId};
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
    /// `None` for a digest alone.
    pub tag: Option<Tag>,
    pub digest: Option<Digest>,
    pub from: DateTime<Utc>,
    /// `None` if it is still there.
    pub until: Option<DateTime<Utc>>,
    pub commit: ObjectId,
    pub author: String,
    pub subject: String,
    /// Whether a person went back to it.
    pub rollback: bool,
}

/// The stays of one image in the file with this history, newest first.
pub fn stays(path: &Arc<str>, history: &FileHistory, image: &Name) -> Vec<Stay> {
    let rollbacks = history.rollbacks(path, image);
    let mut stays: Vec<Stay> = Vec::new();
    for step in history.of(image) {
        let commit = &step.commit;
        if let Some(from) = step.from.as_ref().filter(|_| !step.remains) {
            let is_left = |stay: &&mut Stay| {
                stay.digest == from.digest
                    && stay.tag.clone().unwrap_or_else(Tag::latest) == from.tag
            };
            stays
                .iter_mut()
                .filter(is_left)
                .for_each(|left| left.until = left.until.or(Some(commit.time)));
        }
        stays.extend(step.to.clone().map(|to| Stay {
            path: Arc::clone(path),
            tag: (!step.is_tagless).then_some(to.tag),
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
