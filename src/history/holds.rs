//! Tells a rollback from an ordinary edit.

use std::cmp::Ordering;
use std::collections::HashMap;
use std::sync::Arc;

use serde::{Deserialize, Serialize};

use super::{FileHistory, Move, ObjectId, Past, Version};
use crate::image::order::compare_versions;
use crate::image::{Name, Pin, Tag};

/// Something that a person took out of a file, and that must not come back.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Hold {
    pub path: Arc<str>,
    pub image: Name,
    pub left: Version,
    /// The tag that they went to, if that was another. Those above it are held too, up to the one that they left.
    #[serde(default, skip_serializing_if = "Option::is_none")]
    pub lowered_to: Option<Tag>,
    pub commit: ObjectId,
    pub author: String,
}

/// A person's move away from something. Whether a new tag is a lower one may depend on the site's policy.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Departure {
    pub hold: Hold,
    /// Whether it was a step back, whatever the order of the tags.
    pub returned: bool,
}

/// How two tags compare, if their names tell.
pub trait Order: Fn(&Tag, &Tag) -> Option<Ordering> {}

impl<F: Fn(&Tag, &Tag) -> Option<Ordering>> Order for F {}

impl Hold {
    fn comes_from(&self, step: &Move) -> bool {
        step.commit.id == self.commit && step.from.as_ref() == Some(&self.left)
    }
}

impl Departure {
    pub fn is_back(&self, order: impl Order) -> bool {
        self.returned
            || self
                .hold
                .lowered_to
                .as_ref()
                .is_some_and(|to| order(to, &self.hold.left.tag) == Some(Ordering::Less))
    }

    /// Whether it keeps `pin` from a site that now holds `current`.
    pub fn refuses(&self, pin: &Pin, current: &Version, order: impl Order) -> bool {
        let Hold {
            left, lowered_to, ..
        } = &self.hold;
        // The bare tag that they chose runs whatever it points at, so pinning it undoes nothing.
        if current.digest.is_none()
            && pin.tag == current.tag
            && lowered_to.as_ref() == Some(&current.tag)
        {
            return false;
        }
        let is_in_range = |to: &Tag| {
            let is_above = |a, b| order(a, b) == Some(Ordering::Greater);
            let is_between =
                is_above(&pin.tag, to) && order(&pin.tag, &left.tag).is_some_and(Ordering::is_le);
            pin.tag != current.tag
                && !is_above(to, &left.tag)
                && (pin.tag == left.tag || is_between)
        };
        self.is_back(&order)
            && (left.digest.as_ref() == Some(&pin.digest)
                || lowered_to.as_ref().is_some_and(is_in_range))
    }
}

/// For each image of the file, the departures that still count, oldest first. `remembered` adds those from before
/// the history begins.
pub fn departures(
    path: &Arc<str>,
    history: &FileHistory,
    remembered: &[Hold],
) -> HashMap<Name, Vec<Departure>> {
    let mut all: HashMap<Name, Vec<Departure>> = HashMap::new();
    for hold in remembered
        .iter()
        .filter(|hold| hold.path == *path || history.former_paths.contains(&hold.path))
    {
        let hold = Hold {
            path: Arc::clone(path),
            ..hold.clone()
        };
        all.entry(hold.image.clone()).or_default().push(Departure {
            hold,
            returned: true,
        });
    }
    for (image, moves) in history
        .moves
        .iter()
        .filter(|(_, moves)| moves.iter().any(|step| step.by_person))
    {
        let standing = all.entry(image.clone()).or_default();
        *standing = replay(path, image, moves, std::mem::take(standing), |_| {});
    }
    all
}

impl FileHistory {
    /// The ages of the commits in which a person took this image back.
    pub fn rollbacks(&self, path: &Arc<str>, image: &Name) -> Vec<usize> {
        let mut ages = Vec::new();
        replay(path, image, self.of(image), Vec::new(), |step| {
            ages.push(step.age)
        });
        ages
    }
}

impl Past {
    /// The hold that keeps `pin` from those who follow this file, which now has `current`. A rollback takes back all
    /// that it goes past, unless the file has had that again since.
    pub fn disowned(
        &self,
        image: &Name,
        pin: &Pin,
        current: &Version,
        order: impl Order,
    ) -> Option<&Hold> {
        let (moves, arrival) = (
            self.history.of(image),
            self.history.arrival(image, &Version::from(pin)),
        );
        let disowns = |departure: &&Departure| {
            let index = moves
                .iter()
                .position(|step| departure.hold.comes_from(step));
            let has_come_since =
                arrival.is_some_and(|arrival| index.is_none_or(|at| arrival.age <= moves[at].age));
            let is_undone = index
                .zip(arrival)
                .is_some_and(|(index, arrival)| undone(moves, index).contains(&arrival));
            (departure.refuses(pin, current, &order)
                && (departure.hold.left.is(pin) || !has_come_since))
                || (is_undone && departure.is_back(&order))
        };
        self.departures(image)
            .iter()
            .rfind(disowns)
            .map(|departure| &departure.hold)
    }
}

fn replay(
    path: &Arc<str>,
    image: &Name,
    moves: &[Move],
    remembered: Vec<Departure>,
    mut on_rollback: impl FnMut(&Move),
) -> Vec<Departure> {
    // One that the history shows is met again in its place, where only later commits can release it.
    let is_shown = |departure: &Departure| moves.iter().any(|step| departure.hold.comes_from(step));
    let (shown, mut standing): (Vec<_>, Vec<_>) = remembered.into_iter().partition(is_shown);
    // If its commit left something else, it stood for an edit of a promoted site, which the history tells better.
    standing.retain(|departure| {
        moves
            .iter()
            .all(|step| step.commit.id != departure.hold.commit)
    });
    let mut earlier: Vec<&Version> = Vec::new();
    for (index, step) in moves.iter().enumerate() {
        earlier.extend(&step.from);
        if let (true, Some(from), Some(to)) = (step.by_person, &step.from, &step.to) {
            let arrival = moves[..index]
                .iter()
                .rfind(|earlier| earlier.to.as_ref() == Some(from));
            let is_restored = |departure: &Departure| {
                is_same_image(&departure.hold.left, to)
                    && (to.digest.is_some() || departure.hold.lowered_to.is_some())
            };
            // Undoing a rollback is no rollback. Leaving what has arrived since then is one.
            let is_change_of_mind = standing.iter().any(|departure| {
                let is_last_word =
                    arrival.is_none_or(|arrival| arrival.commit.id == departure.hold.commit);
                is_last_word && is_restored(departure) && departure.is_back(compare_versions)
            });
            standing.retain(|departure| !is_restored(departure));
            // A digest alone has the tag that it had before.
            let tag = match step.is_tagless {
                true => {
                    &earlier
                        .iter()
                        .copied()
                        .find(|known| known.digest == to.digest)
                        .unwrap_or(from)
                        .tag
                }
                false => &to.tag,
            };
            let lowered_to = (*tag != from.tag).then(|| tag.clone());
            if !is_change_of_mind && (lowered_to.is_some() || from.digest.is_some()) {
                let (commit, author) = (step.commit.id, step.commit.author.clone());
                let hold = Hold {
                    path: Arc::clone(path),
                    image: image.clone(),
                    left: from.clone(),
                    lowered_to,
                    commit,
                    author,
                };
                let returned = step.commit.is_revert
                    || shown.iter().any(|departure| departure.hold == hold)
                    || goes_back(from, to, arrival, &earlier);
                let departure = Departure { hold, returned };
                if departure.is_back(compare_versions) {
                    on_rollback(step);
                }
                standing.push(departure);
            }
            if !step.drops_digest() && hold_detours(&mut standing, &undone(moves, index), to, tag) {
                on_rollback(step);
            }
        }
        earlier.extend(&step.to);
    }
    standing
}

/// The moves that led from where the one at `index` goes to where it starts, newest first. None unless it goes back.
fn undone(moves: &[Move], index: usize) -> Vec<&Move> {
    let Some(Move {
        from: Some(start),
        to: Some(goal),
        ..
    }) = moves.get(index)
    else {
        return Vec::new();
    };
    let (mut trail, mut reached) = (Vec::new(), start);
    for step in moves[..index].iter().rev() {
        let Some(from) = step
            .from
            .as_ref()
            .filter(|_| step.to.as_ref() == Some(reached))
        else {
            continue;
        };
        trail.push(step);
        if is_same_image(from, goal) {
            return trail;
        }
        reached = from;
    }
    Vec::new()
}

/// A person may go back to `goal` in several commits. Holds what they left on the way, and says if there was any.
fn hold_detours(standing: &mut [Departure], trail: &[&Move], goal: &Version, tag: &Tag) -> bool {
    let mut has_any = false;
    for departure in standing
        .iter_mut()
        .filter(|departure| trail.iter().any(|step| departure.hold.comes_from(step)))
    {
        if !departure.is_back(compare_versions) && !is_same_image(&departure.hold.left, goal) {
            departure.hold.lowered_to = (departure.hold.left.tag != *tag).then(|| tag.clone());
            (departure.returned, has_any) = (true, true);
        }
    }
    has_any
}

/// Dropping a digest by hand names no image, and asks for a fresh pin.
fn goes_back(from: &Version, to: &Version, arrival: Option<&Move>, earlier: &[&Version]) -> bool {
    if to.digest.is_none() && to.tag == from.tag {
        return false;
    }
    let came_from = arrival.and_then(|step| step.from.as_ref());
    let first_seen = |wanted| {
        earlier
            .iter()
            .position(|version| is_same_image(version, wanted))
    };
    let is_older = first_seen(to)
        .zip(first_seen(from))
        .is_some_and(|(to, from)| to < from);
    is_older
        || (came_from.is_some_and(|before| is_same_image(before, to)) && !is_same_image(from, to))
}

/// Whether writing `written` brings back `known`. With no digest, it means whatever its tag stood for.
fn is_same_image(known: &Version, written: &Version) -> bool {
    known.tag == written.tag && written.digest.is_none()
        || known.digest.is_some() && known.digest == written.digest
}
