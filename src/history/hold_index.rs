//! Gathers the holds of a whole repository, from the stored state and the histories of its files.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use super::analysed::{AnalysedHistory, SiteHold};
use super::replay::{DatedHold, Replay};
use super::{FileHistory, Hold, HoldCause, ObjectId, SiteTimeline, StoredState, Version};
use crate::image::Name;

/// The age of a commit from before the history that was read.
const OLDER_THAN_HISTORY: usize = usize::MAX;

/// Every hold that a pass knows of. A rollback binds other files too, so the gate looks here by
/// image. The pass stores the holds from here when it ends.
#[derive(Debug, Default)]
pub struct HoldIndex {
    /// By the path that they were stored with.
    stored: HashMap<Arc<str>, Vec<Hold>>,
    /// The holds of sites that are still there.
    of_present_sites: HashMap<Name, Vec<DatedHold>>,
    /// The stored holds, and those of sites that have left their file. Each is in force unless it
    /// is among the `settled`.
    of_absent_sites: HashMap<Name, Vec<DatedHold>>,
    /// The stored holds that a timeline has taken over, and so continues or has ended.
    settled: HashSet<Hold>,
    /// What each commit replaced at the sites that are still there.
    followed_moves: HashSet<(ObjectId, Version)>,
}

impl HoldIndex {
    pub(super) fn of(state: &StoredState) -> Self {
        let mut index = Self::default();
        if let StoredState::Readable(state) = state {
            for hold in &state.holds {
                index.add_stored(hold.clone());
            }
        }
        index
    }

    /// The holds on one image, in any file, the latest first.
    pub fn of_image(&self, image: &Name) -> Vec<&Hold> {
        let mut holds: Vec<&DatedHold> = self.in_force(image).collect();
        holds.reverse();
        holds.sort_by_key(|dated| dated.age);
        holds.into_iter().map(|dated| &dated.hold).collect()
    }

    /// The holds to store: those that were stored, and the new ones that are more than an edit.
    pub(super) fn worth_storing(&self) -> Vec<&Hold> {
        let images = self.of_present_sites.keys();
        let images: HashSet<&Name> = images.chain(self.of_absent_sites.keys()).collect();
        let mut holds = Vec::new();
        for dated in images.into_iter().flat_map(|image| self.in_force(image)) {
            let is_edit = matches!(dated.hold.cause, HoldCause::Edit | HoldCause::Override);
            if dated.is_stored || !is_edit {
                holds.push(&dated.hold);
            }
        }
        holds
    }

    fn in_force(&self, image: &Name) -> impl Iterator<Item = &DatedHold> + use<'_> {
        let absent = self.of_absent_sites.get(image).into_iter().flatten();
        let unsettled = absent.filter(|dated| {
            if dated.age == OLDER_THAN_HISTORY && self.settled.contains(&dated.hold) {
                return false;
            }
            // A site that has moved to another file has its holds there.
            let cause = (dated.hold.commit, dated.hold.left.clone());
            !self.followed_moves.contains(&cause)
        });
        unsettled.chain(self.of_present_sites.get(image).into_iter().flatten())
    }

    /// Adds a hold that no commit shows. That must be done before its file is analysed.
    pub(super) fn add_stored(&mut self, hold: Hold) {
        let of_path = self.stored.entry(Arc::clone(&hold.path)).or_default();
        of_path.push(hold.clone());
        let of_image = self.of_absent_sites.entry(hold.image.clone()).or_default();
        of_image.push(DatedHold {
            hold,
            age: OLDER_THAN_HISTORY,
            is_stored: true,
        });
    }

    /// Ends the stored holds of the file at `path` that `is_ended` selects, and returns them.
    pub(super) fn end_stored(&mut self, path: &str, is_ended: impl Fn(&Hold) -> bool) -> Vec<Hold> {
        let Some(of_path) = self.stored.get_mut(path) else {
            return Vec::new();
        };
        let ended: Vec<Hold> = of_path.extract_if(.., |hold| is_ended(hold)).collect();
        self.settled.extend(ended.iter().cloned());
        ended
    }

    /// Replays the timelines of the file at `path`, and adds their holds.
    pub(super) fn analyse(&mut self, path: &Arc<str>, history: FileHistory) -> AnalysedHistory {
        let mut paths: Vec<&Arc<str>> = history.paths().chain([path]).collect();
        paths.sort();
        paths.dedup();
        let stored = paths.into_iter().filter_map(|path| self.stored.get(path));
        let stored: Vec<Hold> = stored.flatten().cloned().collect();
        let (shown, unshown): (Vec<&Hold>, Vec<&Hold>) =
            stored.iter().partition(|hold| is_shown_by(&history, hold));

        let mut holds = Vec::new();
        for timeline in &history.timelines {
            let own_stored = stored_holds_of(timeline, &unshown, &history);
            for mut dated in Replay::run(timeline, own_stored).in_force {
                keep_stored_cause(&mut dated, &shown);
                self.add_replayed(timeline, &dated);
                holds.push(SiteHold {
                    site: Some(Arc::clone(&timeline.site)),
                    dated,
                });
            }
            if timeline.is_present {
                self.note_followed(timeline);
            }
        }
        self.settled.extend(shown.into_iter().cloned());
        for hold in unshown {
            let mut present = history.timelines.iter().filter(|other| other.is_present);
            if present.any(|timeline| is_of_timeline(hold, timeline)) {
                self.settled.insert(hold.clone());
            } else if hold.path == *path {
                let dated = dated_by(&history, hold.clone());
                holds.push(SiteHold { site: None, dated });
            }
        }
        AnalysedHistory { history, holds }
    }

    fn add_replayed(&mut self, timeline: &SiteTimeline, dated: &DatedHold) {
        let by_image = if timeline.is_present {
            &mut self.of_present_sites
        } else {
            &mut self.of_absent_sites
        };
        let of_image = by_image.entry(dated.hold.image.clone()).or_default();
        of_image.push(dated.clone());
    }

    fn note_followed(&mut self, timeline: &SiteTimeline) {
        for step in &timeline.steps {
            if step.change.by_person
                && let Some(from) = &step.change.from
            {
                let cause = (step.change.commit.id, from.clone());
                self.followed_moves.insert(cause);
            }
        }
    }
}

fn is_of_timeline(hold: &Hold, timeline: &SiteTimeline) -> bool {
    timeline.places.iter().any(|place| hold.is_at(place))
}

/// Whether the history has the commit that caused a stored hold. The replay then finds the hold
/// again, and knows better which site it binds.
fn is_shown_by(history: &FileHistory, hold: &Hold) -> bool {
    if hold.forced {
        return false;
    }
    history.timelines.iter().any(|timeline| {
        let mut steps = timeline.steps.iter();
        is_of_timeline(hold, timeline) && steps.any(|step| step.change.commit.id == hold.commit)
    })
}

/// Those of the `stored` holds that belong to this timeline, moved to its latest place.
fn stored_holds_of(
    timeline: &SiteTimeline,
    stored: &[&Hold],
    history: &FileHistory,
) -> Vec<DatedHold> {
    let Some(place) = timeline.places.last() else {
        return Vec::new();
    };
    let mut holds = Vec::new();
    for hold in stored.iter().filter(|hold| is_of_timeline(hold, timeline)) {
        let moved = Hold {
            path: Arc::clone(&place.path),
            object: place.object.clone(),
            image: place.image.clone(),
            ..(*hold).clone()
        };
        holds.push(dated_by(history, moved));
    }
    holds
}

fn dated_by(history: &FileHistory, hold: Hold) -> DatedHold {
    let age = history.commit_ages.get(&hold.commit).copied();
    DatedHold {
        age: age.unwrap_or(OLDER_THAN_HISTORY),
        hold,
        is_stored: true,
    }
}

/// A rollback stays one, even when the history no longer shows the version that it went back to.
fn keep_stored_cause(dated: &mut DatedHold, shown: &[&Hold]) {
    for stored in shown {
        if stored.commit != dated.hold.commit || stored.left != dated.hold.left {
            continue;
        }
        dated.is_stored = true;
        if stored.cause == HoldCause::Rollback && dated.hold.cause == HoldCause::Edit {
            dated.hold.cause = HoldCause::Rollback;
        }
    }
}
