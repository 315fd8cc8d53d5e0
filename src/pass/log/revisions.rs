//! Follows one file back through the log, across renames and splits.

use std::sync::Arc;

use super::commits::{Log, LoggedChange};
use super::context::LogContext;
use crate::history::{Commit, ObjectId};
use crate::image::Name;
use crate::outside::git::Error;

/// One commit's change of the file that is followed.
pub(super) struct Revision<'a> {
    pub commit: &'a Arc<Commit>,
    /// How many commits come after this one.
    pub age: usize,
    pub before: FileVersion,
    pub after: FileVersion,
}

/// The file on one side of a commit.
pub(super) struct FileVersion {
    pub path: Arc<str>,
    /// `None` if there was no such file.
    pub blob: Option<ObjectId>,
    pub followed: FollowedImages,
}

/// The images of an old file whose moves belong to the history that is being read.
#[derive(Clone)]
pub(super) enum FollowedImages {
    All,
    /// The old file was split later, and only these images went into the file that is followed.
    Only(Arc<[Name]>),
}

impl FollowedImages {
    pub fn includes(&self, image: &Name) -> bool {
        match self {
            Self::All => true,
            Self::Only(images) => images.contains(image),
        }
    }
}

/// The revisions of the file that is at `path` after the commit of age `start_age`, newest first.
/// `None` if the store has lost commits that are in the log.
pub(super) fn revisions<'a>(
    log: &'a Log,
    context: LogContext,
    path: &Arc<str>,
    start_age: usize,
) -> Result<Option<Vec<Revision<'a>>>, Error> {
    let mut revisions = Vec::new();
    let mut followed = FollowedImages::All;
    let mut next = log.last_change(path, start_age);
    while let Some(found) = next {
        if !found.logged.is_in(context.store) {
            return Ok(None);
        }
        let before = version_before(&found, &followed, context)?;
        let after = FileVersion {
            path: Arc::clone(&found.change.path),
            blob: found.change.after,
            followed,
        };
        followed = before.followed.clone();
        next = log.last_change(&before.path, found.age + 1);
        revisions.push(Revision {
            commit: &found.logged.commit,
            age: found.age,
            before,
            after,
        });
    }
    Ok(Some(revisions))
}

/// What the changed file was before the commit: a file of another name, a part of a file that was
/// split, or simply its own earlier version.
fn version_before(
    found: &LoggedChange,
    followed: &FollowedImages,
    context: LogContext,
) -> Result<FileVersion, Error> {
    let LoggedChange { logged, change, .. } = found;
    if let Some((path, blob)) = logged.deleted.origin_of(context.store, change)? {
        return Ok(FileVersion {
            path,
            blob: Some(blob),
            followed: followed.clone(),
        });
    }
    if let Some(split) = logged
        .removed_images
        .find_split(context, change, &logged.changes)?
    {
        let (path, blob) = split.original;
        let mut images = split.moved_images;
        images.retain(|image| followed.includes(image));
        return Ok(FileVersion {
            path,
            blob: Some(blob),
            followed: FollowedImages::Only(images.into()),
        });
    }
    Ok(FileVersion {
        path: Arc::clone(&change.path),
        blob: change.before,
        followed: followed.clone(),
    })
}
