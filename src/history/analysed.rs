//! One file's history, with the holds that are in force at each of its sites.

use std::sync::Arc;

use super::holds::is_same_image;
use super::replay::DatedHold;
use super::{FileHistory, Hold, Move, TagOrder, Version};
use crate::image::{Name, Pin};
use crate::scan::Site;

/// The history of one file, and what follows from it. The gates and the promotions ask it whether a
/// person has replaced a candidate.
#[derive(Debug)]
pub struct AnalysedHistory {
    pub history: FileHistory,
    /// Oldest first for each site.
    pub(super) holds: Vec<SiteHold>,
}

/// A hold in one file, with the site that it binds.
#[derive(Debug)]
pub(super) struct SiteHold {
    /// `None` for a stored hold whose site has no timeline. It binds the sites of its object.
    pub site: Option<Arc<Site>>,
    pub dated: DatedHold,
}

impl SiteHold {
    fn binds(&self, site: &Site) -> bool {
        let hold = &self.dated.hold;
        if site.subject.image().map(|image| image.name()) != Some(&hold.image) {
            return false;
        }
        match &self.site {
            // The line of a default pin comes and goes, so its object alone identifies it.
            Some(own) if site.default_pin().is_some() => own.workload == site.workload,
            Some(own) => own.id() == site.id(),
            None => hold.object.is_none() || hold.object == site.workload,
        }
    }
}

impl AnalysedHistory {
    /// What people have replaced at this site of the file, the latest first.
    pub fn holds_at(&self, site: &Site) -> Vec<&Hold> {
        let binding = self.holds.iter().rev().filter(|held| held.binds(site));
        binding.map(|held| &held.dated.hold).collect()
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
        for held in self.holds.iter().rev() {
            let DatedHold { hold, age, .. } = &held.dated;
            if hold.image != *image || !hold.goes_back(&order) {
                continue;
            }
            let has_arrived_since = arrival.is_some_and(|arrival| arrival.age <= *age);
            let still_applies = hold.left.is(pin) || !has_arrived_since;
            if still_applies && hold.keeps_out(pin, current, &order) {
                return Some(hold);
            }
            let is_the_rollback = |other: &Move| {
                let lands_it = other.age == *age && other.from.as_ref() == Some(&hold.left);
                hold.comes_from(other) || lands_it
            };
            if let Some(position) = moves.iter().position(is_the_rollback)
                && let Some(arrival) = arrival
                && undone_moves(moves, position).contains(&arrival)
            {
                return Some(hold);
            }
        }
        None
    }
}

/// The moves that the one at `position` undoes, newest first. After A → B and B → C, the move C → A
/// undoes both. The list is empty if the move does not return to an earlier version.
fn undone_moves(moves: &[Move], position: usize) -> Vec<&Move> {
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
