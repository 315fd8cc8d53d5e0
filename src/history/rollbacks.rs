//! Tells a rollback from an ordinary edit, by replaying the moves of one image in one file.
//!
//! Say that tagpin wrote A → B, and then a person edits the file:
//!
//! | The person's edits | Result |
//! |---|---|
//! | B → A | A rollback, so B is held |
//! | B → A, then A → B | The rollback is undone, and nothing is held |
//! | B → C, which the file never had | A rollback only if C's tag is lower than B's |
//! | B → C, then C → A | A rollback in two commits, so B and C are held |
//! | B → B's tag with no digest | A request for a fresh pin, unless the commit is a revert |

use std::collections::HashMap;
use std::sync::Arc;

use super::holds::PossibleRollback;
use super::{FileHistory, Hold, Move, Version};
use crate::image::order::compare_versions;
use crate::image::{Name, Tag};

/// For each image of the file, the possible rollbacks that were not undone, oldest first.
pub(super) fn possible_rollbacks(
    path: &Arc<str>,
    history: &FileHistory,
    stored_holds: &[Hold],
) -> HashMap<Name, Vec<PossibleRollback>> {
    let mut by_image: HashMap<Name, Vec<PossibleRollback>> = HashMap::new();
    for hold in stored_holds {
        let is_of_this_file = hold.path == *path || history.former_paths.contains(&hold.path);
        if !is_of_this_file {
            continue;
        }
        let stored = PossibleRollback {
            hold: Hold {
                path: Arc::clone(path),
                ..hold.clone()
            },
            is_certain: true,
        };
        by_image.entry(hold.image.clone()).or_default().push(stored);
    }
    for (image, moves) in &history.moves {
        if moves.iter().any(|image_move| image_move.by_person) {
            let stored = by_image.remove(image).unwrap_or_default();
            let replay = Replay::run(path, image, moves, stored);
            by_image.insert(image.clone(), replay.in_force);
        }
    }
    by_image
}

/// The ages of the commits in which a person rolled this image back, even if that was later undone.
pub(super) fn rollback_ages(path: &Arc<str>, history: &FileHistory, image: &Name) -> Vec<usize> {
    Replay::run(path, image, history.of(image), Vec::new()).rollback_ages
}

/// A walk through the moves of one image in one file, oldest first.
struct Replay<'a> {
    path: &'a Arc<str>,
    image: &'a Name,
    moves: &'a [Move],
    /// The stored holds whose own move is among the `moves`.
    stored_in_history: Vec<Hold>,
    /// Each version that the file has had so far, oldest first.
    earlier_versions: Vec<&'a Version>,
    /// The possible rollbacks so far that were not undone.
    in_force: Vec<PossibleRollback>,
    rollback_ages: Vec<usize>,
}

impl<'a> Replay<'a> {
    fn run(
        path: &'a Arc<str>,
        image: &'a Name,
        moves: &'a [Move],
        stored: Vec<PossibleRollback>,
    ) -> Self {
        let mut replay = Self {
            path,
            image,
            moves,
            stored_in_history: Vec::new(),
            earlier_versions: Vec::new(),
            in_force: Vec::new(),
            rollback_ages: Vec::new(),
        };
        for rollback in stored {
            replay.add_stored(rollback);
        }
        for (position, image_move) in moves.iter().enumerate() {
            replay.earlier_versions.extend(&image_move.from);
            if image_move.by_person
                && let Some(from) = &image_move.from
                && let Some(to) = &image_move.to
            {
                replay.apply_edit(position, from, to);
            }
            replay.earlier_versions.extend(&image_move.to);
        }
        replay
    }

    fn add_stored(&mut self, stored: PossibleRollback) {
        let hold = &stored.hold;
        if self.moves.iter().any(|other| hold.comes_from(other)) {
            // The replay meets it again at its own move, so that only later commits can release it.
            self.stored_in_history.push(stored.hold);
            return;
        }
        // If its commit is in the history but left another version, the hold stood for a person's
        // edit of a promoted site. The history describes such an edit better, so the hold is
        // dropped.
        let has_its_commit = self
            .moves
            .iter()
            .any(|other| other.commit.id == hold.commit);
        if !has_its_commit {
            self.in_force.push(stored);
        }
    }

    /// Applies the move at `position`, in which a person replaced `from` by `to`.
    fn apply_edit(&mut self, position: usize, from: &Version, to: &Version) {
        let edit = &self.moves[position];
        let arrival_of_from = self.moves[..position]
            .iter()
            .rfind(|earlier| earlier.to.as_ref() == Some(from));

        let undoes_rollback = self.undoes_rollback(edit, to, arrival_of_from);
        self.in_force
            .retain(|earlier| !releases(edit, to, &earlier.hold));

        let new_tag = if edit.is_tagless {
            self.earlier_tag_of(to).unwrap_or(&from.tag)
        } else {
            &to.tag
        };
        let leaves_something_to_hold = *new_tag != from.tag || from.digest.is_some();
        if leaves_something_to_hold && !undoes_rollback {
            let hold = Hold {
                path: Arc::clone(self.path),
                image: self.image.clone(),
                left: from.clone(),
                lowered_to: tag_if_changed(&from.tag, new_tag),
                commit: edit.commit.id,
                author: edit.commit.author.clone(),
            };
            let is_certain = edit.commit.is_revert
                || self.stored_in_history.contains(&hold)
                || self.returns_to_earlier_version(from, to, arrival_of_from);
            let possible_rollback = PossibleRollback { hold, is_certain };
            if possible_rollback.is_rollback(compare_versions) {
                self.rollback_ages.push(edit.age);
            }
            self.in_force.push(possible_rollback);
        }
        if !edit.drops_digest() {
            self.hold_intermediate_versions(position, to, new_tag);
        }
    }

    /// Whether writing `to` undoes a rollback, which is no rollback itself.
    ///
    /// After the rollback B → A, the edit A → B undoes it. If tagpin has written C in between, then
    /// C → B is a rollback of C.
    fn undoes_rollback(&self, edit: &Move, to: &Version, arrival_of_from: Option<&Move>) -> bool {
        self.in_force.iter().any(|earlier| {
            let nothing_arrived_since =
                arrival_of_from.is_none_or(|arrival| arrival.commit.id == earlier.hold.commit);
            nothing_arrived_since
                && releases(edit, to, &earlier.hold)
                && earlier.is_rollback(compare_versions)
        })
    }

    /// The tag with which the file first had this digest. A digest that is written alone counts as
    /// having that tag.
    fn earlier_tag_of(&self, version: &Version) -> Option<&'a Tag> {
        let mut earlier_versions = self.earlier_versions.iter().copied();
        let earlier = earlier_versions.find(|earlier| earlier.digest == version.digest)?;
        Some(&earlier.tag)
    }

    /// Whether the file had `to` before it first had `from`, or just before it last got `from`.
    fn returns_to_earlier_version(
        &self,
        from: &Version,
        to: &Version,
        arrival_of_from: Option<&Move>,
    ) -> bool {
        // Deleting a digest by hand names no image, and asks for a fresh pin.
        if to.digest.is_none() && to.tag == from.tag {
            return false;
        }
        let first_position = |wanted: &Version| {
            let mut earlier_versions = self.earlier_versions.iter();
            earlier_versions.position(|earlier| is_same_image(earlier, wanted))
        };
        if let Some(first_had_to) = first_position(to)
            && let Some(first_had_from) = first_position(from)
            && first_had_to < first_had_from
        {
            return true;
        }
        let Some(before_from) = arrival_of_from.and_then(|arrival| arrival.from.as_ref()) else {
            return false;
        };
        is_same_image(before_from, to) && !is_same_image(from, to)
    }

    /// Holds what a person left on the way, if the move at `position` completes a rollback that
    /// took several commits.
    ///
    /// After A → B, a person writes B → typo and then typo → A. The first edit looked ordinary, and
    /// only the second shows that B must be held.
    fn hold_intermediate_versions(&mut self, position: usize, to: &Version, new_tag: &Tag) {
        let undone = undone_moves(self.moves, position);
        let mut has_held_any = false;
        for earlier in &mut self.in_force {
            let is_on_the_way = undone.iter().any(|other| earlier.hold.comes_from(other));
            if is_on_the_way
                && !earlier.is_rollback(compare_versions)
                && !is_same_image(&earlier.hold.left, to)
            {
                earlier.hold.lowered_to = tag_if_changed(&earlier.hold.left.tag, new_tag);
                earlier.is_certain = true;
                has_held_any = true;
            }
        }
        if has_held_any {
            self.rollback_ages.push(self.moves[position].age);
        }
    }
}

/// The moves that the one at `position` undoes, newest first. After A → B and B → C, the move C → A
/// undoes both. The list is empty if the move does not return to an earlier version.
pub(super) fn undone_moves(moves: &[Move], position: usize) -> Vec<&Move> {
    let Some(Move {
        from: Some(start),
        to: Some(goal),
        ..
    }) = moves.get(position)
    else {
        return Vec::new();
    };
    let mut undone = Vec::new();
    let mut reached = start;
    for earlier in moves[..position].iter().rev() {
        if earlier.to.as_ref() != Some(reached) {
            continue;
        }
        let Some(from) = &earlier.from else {
            continue;
        };
        undone.push(earlier);
        if is_same_image(from, goal) {
            return undone;
        }
        reached = from;
    }
    Vec::new()
}

/// Whether an edit that writes `to` ends the hold. The moves of one commit are made at once, at
/// different sites, so none of them takes back another.
fn releases(edit: &Move, to: &Version, hold: &Hold) -> bool {
    edit.commit.id != hold.commit && restores(to, hold)
}

/// Whether a person who writes `written` puts back what the hold keeps out. Deleting the digest of
/// a tag that never changed does not.
fn restores(written: &Version, hold: &Hold) -> bool {
    let names_the_image = written.digest.is_some() || hold.lowered_to.is_some();
    names_the_image && is_same_image(&hold.left, written)
}

/// Whether writing `written` brings back `known`. A tag with no digest means whatever that tag
/// stood for.
fn is_same_image(known: &Version, written: &Version) -> bool {
    match &written.digest {
        Some(digest) => known.digest.as_ref() == Some(digest),
        None => known.tag == written.tag,
    }
}

fn tag_if_changed(old: &Tag, new: &Tag) -> Option<Tag> {
    if old == new { None } else { Some(new.clone()) }
}
