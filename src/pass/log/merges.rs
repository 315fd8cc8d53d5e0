//! Looks into the branch that a merge commit brings in.
//!
//! The log has first-parent commits alone, so a merge commit stands for its whole branch. Only the
//! messages on that branch show whether it was tagpin's update or a person's revert.

use super::commits::Log;
use super::context::LogContext;
use crate::history::{Commit, Move, ObjectId, Version, trailers};
use crate::image::{Name, Pin};
use crate::outside::git::{CommitInfo, Error, Store};

/// How many commits of a merged branch are read.
pub(super) const MAX_BRANCH_COMMITS: usize = 100;

/// What the search of a merged branch for a revert came to.
pub(super) enum MergedRevert {
    Found,
    /// The branch has no such revert, or the commit is no merge.
    NotFound,
    /// The store lacks some of the branch.
    BranchNotFetched,
}

/// Reads a commit's message, and for a merge those of the branch that it brings in.
///
/// A merge is a revert if the last commit of its branch is one. It claims the pins of the unbroken
/// run of tagpin's commits at the end of its branch.
pub(super) fn describe_commit(
    store: &Store,
    id: ObjectId,
    info: CommitInfo,
) -> Result<Commit, Error> {
    let mut claims = pins_in_trailers(&info.message);
    let mut is_revert = is_revert_message(&info.message);
    let first_parent = info.parents.first().copied();
    let mut next = info.parents.get(1).copied();
    for depth in 0..MAX_BRANCH_COMMITS {
        let Some(merged_id) = next else {
            break;
        };
        if Some(merged_id) == first_parent {
            break;
        }
        let Some(merged) = store.info(merged_id)? else {
            break;
        };
        if depth == 0 && is_revert_message(&merged.message) {
            is_revert = true;
        }
        let merged_claims = pins_in_trailers(&merged.message);
        if merged_claims.is_empty() {
            break;
        }
        claims.extend(merged_claims);
        next = merged.parents.first().copied();
    }
    let subject = info.message.lines().next().unwrap_or_default().to_owned();
    Ok(Commit {
        id,
        time: info.time,
        author: info.author,
        subject,
        claims,
        is_revert,
    })
}

/// Searches the branch that the move's commit merges for a revert that made this very move.
///
/// Say that tagpin pins `app:1` as `app:1@aaa`. On a branch, a person reverts that and then fixes a
/// typo elsewhere. The merge only shows `app:1@aaa` → `app:1`, which looks like a request for a
/// fresh pin. The revert further down the branch shows that it is a rollback.
pub(super) fn find_merged_revert(
    log: &Log,
    context: LogContext,
    path: &str,
    image: &Name,
    image_move: &Move,
) -> Result<MergedRevert, Error> {
    let store = context.store;
    let merge = store.info(image_move.commit.id)?;
    let mut next = merge.and_then(|merge| merge.parents.get(1).copied());
    for _ in 0..MAX_BRANCH_COMMITS {
        let Some(id) = next else {
            break;
        };
        let is_where_branch_began = log.contains(id);
        if is_where_branch_began {
            break;
        }
        let Some(info) = store.info(id)? else {
            return Ok(MergedRevert::BranchNotFetched);
        };
        let parent = info.parents.first().copied();
        if is_revert_message(&info.message) && parent.is_some_and(|parent| store.has(parent)) {
            let changes = store.changes(parent, id)?;
            if let Some(change) = changes.iter().find(|change| *change.path == *path) {
                let sites_after =
                    count_old_version(context, path, change.after, image, image_move)?;
                let sites_before =
                    count_old_version(context, path, change.before, image, image_move)?;
                if sites_after < sites_before {
                    return Ok(MergedRevert::Found);
                }
            }
        }
        next = parent;
    }
    Ok(MergedRevert::NotFound)
}

/// How many sites in `blob` have the version that the move left.
fn count_old_version(
    context: LogContext,
    path: &str,
    blob: Option<ObjectId>,
    image: &Name,
    image_move: &Move,
) -> Result<usize, Error> {
    let contents = context.contents(path, blob)?;
    let matching = contents
        .images()
        .filter(|reference| reference.name() == image)
        .filter(|reference| Some(Version::of(reference)) == image_move.from);
    Ok(matching.count())
}

fn pins_in_trailers(message: &str) -> Vec<Pin> {
    trailers::updates(message).map(|(_, pin)| pin).collect()
}

fn is_revert_message(message: &str) -> bool {
    message.starts_with("Revert ") || message.contains("This reverts commit ")
}
