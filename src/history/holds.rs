//! What a rollback keeps out of a file.
//!
//! If a person goes from `1.5.0@aaa` back to `1.2.0`, tagpin holds the digest `aaa`, and every tag
//! above `1.2.0` up to `1.5.0`. It may still write `1.5.1`.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::rollbacks::{possible_rollbacks, undone_moves};
use super::{FileHistory, Move, ObjectId, Version};
use crate::image::{Name, Pin, Tag};

/// A version that a person rolled back in one file, and that tagpin must not write there again.
/// Holds are stored in `state.json`, so that they outlast the part of the history that is read.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Hold {
    pub path: Arc<str>,
    pub image: Name,
    /// The version that the person moved away from.
    pub left: Version,
    /// The tag that the person moved to. `None` if they kept the tag and changed only the digest.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lowered_to: Option<Tag>,
    pub commit: ObjectId,
    pub author: String,
}

/// A person's edit that replaced one version by another. Whether it was a rollback may depend on
/// how the site's policy orders tags, so that is settled only when a site is decided.
#[derive(Debug, Clone, PartialEq, Eq)]
pub(super) struct PossibleRollback {
    /// The hold that applies if the edit was a rollback.
    pub hold: Hold,
    /// True if it was a rollback whatever the order of the tags, as a `git revert` is.
    pub is_certain: bool,
}

/// One file's history, with the edits in it that may be rollbacks. The gates and the promotions ask
/// it whether a person has rolled a candidate back.
#[derive(Debug)]
pub struct AnalysedHistory {
    pub history: FileHistory,
    /// For each image, oldest first. One that a later edit undid is not among them.
    pub(super) possible_rollbacks: HashMap<Name, Vec<PossibleRollback>>,
}

/// A function that compares two tags. It gives `None` if their names do not tell which is higher.
pub trait TagOrder: Fn(&Tag, &Tag) -> Option<Ordering> {}

impl<F: Fn(&Tag, &Tag) -> Option<Ordering>> TagOrder for F {}

impl Hold {
    /// Whether this is the move that caused the hold.
    pub(super) fn comes_from(&self, image_move: &Move) -> bool {
        image_move.commit.id == self.commit && image_move.from.as_ref() == Some(&self.left)
    }

    /// Whether the person moved to a tag that is lower than the one that they left.
    pub fn lowers_tag(&self, order: impl TagOrder) -> bool {
        self.lowered_to
            .as_ref()
            .is_some_and(|lowered_to| order(lowered_to, &self.left.tag) == Some(Ordering::Less))
    }

    /// Whether `tag` is the tag that was left, or lies between that and the one moved to.
    fn covers_tag(&self, tag: &Tag, order: impl TagOrder) -> bool {
        let Some(lowered_to) = &self.lowered_to else {
            return false;
        };
        let left = &self.left.tag;
        if order(lowered_to, left) == Some(Ordering::Greater) {
            return false;
        }
        let is_between = order(tag, lowered_to) == Some(Ordering::Greater)
            && order(tag, left).is_some_and(Ordering::is_le);
        tag == left || is_between
    }
}

impl PossibleRollback {
    pub fn is_rollback(&self, order: impl TagOrder) -> bool {
        self.is_certain || self.hold.lowers_tag(order)
    }

    /// Whether this edit keeps `pin` out of a site that now holds `current`.
    fn rejects(&self, pin: &Pin, current: &Version, order: impl TagOrder) -> bool {
        let keeps_tag = pin.tag == current.tag;
        let person_chose_bare_tag =
            current.digest.is_none() && self.hold.lowered_to.as_ref() == Some(&current.tag);
        // A tag with no digest runs whatever it points at, so pinning it undoes nothing.
        if keeps_tag && person_chose_bare_tag {
            return false;
        }
        if !self.is_rollback(&order) {
            return false;
        }
        if self.hold.left.digest.as_ref() == Some(&pin.digest) {
            return true;
        }
        !keeps_tag && self.hold.covers_tag(&pin.tag, order)
    }
}

impl AnalysedHistory {
    /// The `stored_holds` of the branch supply the rollbacks from before the history begins.
    pub(super) fn new(path: &Arc<str>, history: FileHistory, stored_holds: &[Hold]) -> Self {
        Self {
            possible_rollbacks: possible_rollbacks(path, &history, stored_holds),
            history,
        }
    }

    /// The latest hold that keeps `pin` out of a site of this file that now holds `current`.
    pub fn hold_against(
        &self,
        image: &Name,
        pin: &Pin,
        current: &Version,
        order: impl TagOrder,
    ) -> Option<&Hold> {
        let mut edits = self.possible_rollbacks_of(image).iter();
        let latest = edits.rfind(|edit| edit.rejects(pin, current, &order))?;
        Some(&latest.hold)
    }

    /// The latest hold that keeps `pin` from being promoted out of this file, which now holds
    /// `current`.
    ///
    /// A rollback rejects every version that it goes past. If staging went A → B → C and a person
    /// returned it to A, neither B nor C is promoted, unless staging has had that version again
    /// since.
    pub fn hold_against_promotion(
        &self,
        image: &Name,
        pin: &Pin,
        current: &Version,
        order: impl TagOrder,
    ) -> Option<&Hold> {
        let moves = self.history.of(image);
        let arrival = self.history.arrival(image, &Version::from(pin));
        for edit in self.possible_rollbacks_of(image).iter().rev() {
            // A stored hold has no position if its commit is older than the history that was read.
            let position = moves.iter().position(|other| edit.hold.comes_from(other));
            let has_arrived_since = match (arrival, position) {
                (None, _) => false,
                (Some(_), None) => true,
                (Some(arrival), Some(position)) => arrival.age <= moves[position].age,
            };
            let still_applies = edit.hold.left.is(pin) || !has_arrived_since;
            if still_applies && edit.rejects(pin, current, &order) {
                return Some(&edit.hold);
            }
            if let Some(position) = position
                && let Some(arrival) = arrival
                && undone_moves(moves, position).contains(&arrival)
                && edit.is_rollback(&order)
            {
                return Some(&edit.hold);
            }
        }
        None
    }

    fn possible_rollbacks_of(&self, image: &Name) -> &[PossibleRollback] {
        self.possible_rollbacks
            .get(image)
            .map_or(&[], Vec::as_slice)
    }
}
