//! Turns the revisions of one file into the moves of its images.

use std::sync::Arc;

use super::commits::Log;
use super::context::LogContext;
use super::merges::{MAX_BRANCH_COMMITS, MergedRevert, find_merged_revert};
use super::revisions::{FileVersion, Revision, revisions};
use crate::history::{Contents, FileHistory, Move, ObjectId, moves_between};
use crate::image::Name;
use crate::outside::git::Error;

/// How much deeper than a merge commit a fetch must go to bring the merge itself, its branch, and
/// the parent of the branch's oldest commit.
const DEPTH_OF_MERGED_BRANCH: usize = MAX_BRANCH_COMMITS + 2;

/// The history of the file that is at `path` after the commit of age `start_age`, through its
/// renames. `None` if the store has lost commits that are in the log.
pub(super) fn read(
    log: &Log,
    context: LogContext,
    path: &Arc<str>,
    start_age: usize,
) -> Result<Option<FileHistory>, Error> {
    let Some(revisions) = revisions(log, context, path, start_age)? else {
        return Ok(None);
    };
    let mut history = FileHistory {
        is_whole: log.reaches_root(),
        former_paths: former_paths(&revisions),
        ..FileHistory::default()
    };
    let scan =
        |version: &FileVersion| context.contents_of_renamed(path, &version.path, version.blob);
    // What one commit left is what the next one found, so each version is scanned once.
    let mut last_scanned: Option<(Option<ObjectId>, Contents)> = None;
    for revision in revisions.iter().rev() {
        let before = match last_scanned {
            Some((blob, contents)) if blob == revision.before.blob => contents,
            _ => scan(&revision.before)?,
        };
        let mut after = scan(&revision.after)?;
        after.assume_hidden_sites_unchanged(&before);

        for (image, mut image_move) in followed_moves(revision, &before, &after, context) {
            // Only a message tells a reverted first pin from a request for a fresh one.
            if image_move.drops_digest() && !revision.commit.is_revert {
                match find_merged_revert(log, context, &revision.after.path, &image, &image_move)? {
                    // This copies the commit, so its other moves are not marked.
                    MergedRevert::Found => Arc::make_mut(&mut image_move.commit).is_revert = true,
                    MergedRevert::NotFound => {}
                    MergedRevert::BranchNotFetched => {
                        let depth = revision.age + DEPTH_OF_MERGED_BRANCH;
                        history.wants_depth = history.wants_depth.max(Some(depth));
                    }
                }
            }
            history.moves.entry(image).or_default().push(image_move);
        }
        last_scanned = Some((revision.after.blob, after));
    }
    Ok(Some(history))
}

fn former_paths(revisions: &[Revision]) -> Vec<Arc<str>> {
    revisions
        .iter()
        .filter(|revision| revision.before.path != revision.after.path)
        .map(|revision| Arc::clone(&revision.before.path))
        .collect()
}

/// The moves of one revision, without those of images that a split left in another file.
fn followed_moves(
    revision: &Revision,
    before: &Contents,
    after: &Contents,
    context: LogContext,
) -> Vec<(Name, Move)> {
    let is_own_merge = context.own_merges.contains(&revision.commit.id);
    let all_moves = moves_between(before, after, revision.commit, revision.age, is_own_merge);
    let mut followed = Vec::new();
    for (image, mut image_move) in all_moves {
        if !revision.after.followed.includes(&image) {
            continue;
        }
        if !revision.before.followed.includes(&image) {
            image_move.from = None;
        }
        if image_move.from.is_some() || image_move.to.is_some() {
            followed.push((image, image_move));
        }
    }
    followed
}
