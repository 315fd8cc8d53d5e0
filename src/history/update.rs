//! What a pass adds to the notes, and what it lets go of.

use std::collections::{BTreeMap, HashMap, HashSet};
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};

use super::{BranchState, Hold, Memory, Place, Source, Sources, Track};
use crate::image::{Name, Pin, Tag};
use crate::survey::Survey;

/// How many holds are kept for one image in one file.
const MOST_HOLDS: usize = 20;
/// How long sightings are kept for a site that only may be waiting.
const BENEFIT_OF_DOUBT: TimeDelta = TimeDelta::days(90);

/// What a pass came to, as far as the notes care.
pub struct Lessons<'a> {
    pub survey: &'a Survey,
    /// The files in which a mistake may hide an image.
    pub unread: HashSet<&'a str>,
    pub interests: Interests,
    /// What the sources of promotions hold after the push.
    pub sources: Sources,
    /// What a tag points at.
    pub tagged: &'a dyn Fn(&Name, &Tag) -> Seen,
    /// Whether somebody may be waiting on a track unseen.
    pub is_unsettled: &'a dyn Fn(&Track) -> bool,
    /// For each image of which a site takes superseded digests, the longest such wait.
    pub superseded_waits: HashMap<&'a Name, Duration>,
    /// The holds that decisions rested on.
    pub holds: Vec<&'a Hold>,
    /// No decision was made before this time.
    pub begun: DateTime<Utc>,
}

/// `None` if it is unknown what a place holds, and `Some(None)` if that is nothing.
type Seen = Option<Option<Pin>>;

/// The sites that wait on one place.
pub struct Interest {
    /// What is there now, and when that was first known in this pass.
    pub present: Option<(Pin, DateTime<Utc>)>,
    pub waits: Vec<Duration>,
    pub takes_superseded: bool,
}

pub type Interests = BTreeMap<(Name, Place), Interest>;

impl Interest {
    /// The longest wait, if superseded digests are of use.
    fn superseded_wait(&self) -> Option<Duration> {
        self.waits
            .iter()
            .max()
            .copied()
            .filter(|_| self.takes_superseded)
    }
}

impl BranchState {
    /// The notes after a pass whose pushes went through, and when the next wait in them ends. A pass that follows
    /// with nothing new leaves them as they are.
    pub fn after(
        &self,
        lessons: &Lessons,
        memory: &Memory,
        now: DateTime<Utc>,
    ) -> (Self, Option<DateTime<Utc>>) {
        let mut notes = Self {
            tracks: self.tracks.clone(),
            holds: self.holds_after(lessons, memory),
        };
        notes.sort_holds();
        // What a source held until this pass's push is a sighting too.
        for ((image, place), interest) in &lessons.interests {
            match memory.sources.get(image, place).and_then(Source::seen) {
                Some(Some(pin)) => {
                    notes
                        .track_mut(image, place)
                        .see(pin, now, interest.superseded_wait())
                }
                Some(None) if notes.track(image, place).is_some() => {
                    notes.track_mut(image, place).supersede_all_but(None)
                }
                _ => {}
            }
        }
        notes.age_tracks(lessons, now);
        let mut ends = Vec::new();
        for ((image, place), interest) in &lessons.interests {
            let Some((pin, seen)) = &interest.present else {
                continue;
            };
            let track = notes.track_mut(image, place);
            track.see(pin, *seen, interest.superseded_wait());
            let awaited = track
                .seen
                .iter()
                .filter(|sighting| interest.takes_superseded || !sighting.superseded);
            ends.extend(
                awaited
                    .flat_map(|sighting| interest.waits.iter().map(|wait| sighting.since + *wait)),
            );
        }
        (
            notes,
            ends.into_iter().filter(|end| *end >= lessons.begun).min(),
        )
    }

    fn age_tracks(&mut self, lessons: &Lessons, now: DateTime<Utc>) {
        let Lessons {
            interests,
            sources,
            tagged,
            is_unsettled,
            superseded_waits,
            ..
        } = lessons;
        self.tracks.retain_mut(|track| {
            let present = match &track.place {
                Place::Tag(tag) => tagged(&track.image, tag),
                paths => sources
                    .get(&track.image, paths)
                    .and_then(Source::seen)
                    .map(|pin| pin.cloned()),
            };
            if let Some(present) = &present {
                track.supersede_all_but(present.as_ref());
            }
            if interests.contains_key(&(track.image.clone(), track.place.clone())) {
                return true;
            }
            // Unless a return to the pinned digest is noted, what was retracted would pass for newer than it.
            if let Some((pin, wait)) = present.flatten().zip(superseded_waits.get(&track.image)) {
                track.see(&pin, now, Some(*wait));
            }
            track
                .seen
                .last()
                .is_some_and(|last| now - last.since < BENEFIT_OF_DOUBT)
                && is_unsettled(track)
        });
    }

    fn holds_after(
        &self,
        Lessons {
            survey,
            unread,
            holds: used,
            ..
        }: &Lessons,
        memory: &Memory,
    ) -> Vec<Hold> {
        let pasts = || {
            memory
                .pasts
                .iter()
                .filter_map(|(path, past)| Some((path, past.as_ref().ok()?)))
        };
        let known = pasts()
            .flat_map(|(_, past)| past.departures.values().flatten())
            .filter(|departure| departure.returned);
        let mut holds: Vec<&Hold> = known
            .map(|departure| &departure.hold)
            .chain(used.iter().copied())
            .collect();
        if holds.is_empty() && self.holds.is_empty() {
            return Vec::new();
        }
        let sites = survey
            .sites
            .iter()
            .map(|(site, _)| site)
            .chain(&survey.outside);
        let places: HashSet<(&str, &Name)> = sites
            .filter_map(|site| Some((&*site.path, site.subject.image()?.name())))
            .collect();
        // A file's past already has what was remembered of it, under its present name and less what was released.
        let mut read: HashSet<&Arc<str>> = pasts().map(|(path, _)| path).collect();
        let is_gone = |path: &&Arc<str>| !places.iter().any(|(present, _)| *present == &***path);
        read.extend(
            pasts()
                .flat_map(|(_, past)| &past.history.former_paths)
                .filter(|path| self.holds.iter().any(|hold| hold.path == **path))
                .filter(is_gone),
        );
        holds.extend(self.holds.iter().filter(|hold| !read.contains(&hold.path)));

        // What is stored keeps its order, so that reading it back changes nothing.
        let stored: HashMap<&Hold, usize> = self.holds.iter().zip(0..).collect();
        holds.sort_by_key(|hold| stored.get(hold).copied().unwrap_or(usize::MAX));

        let mut by_place: BTreeMap<_, Vec<&Hold>> = BTreeMap::new();
        for hold in holds.into_iter().filter(|hold| {
            places.contains(&(&*hold.path, &hold.image)) || unread.contains(&*hold.path)
        }) {
            let here = by_place.entry((&hold.path, &hold.image)).or_default();
            if !here.contains(&hold) {
                here.push(hold);
            }
        }
        by_place
            .values()
            .flat_map(|here| &here[here.len().saturating_sub(MOST_HOLDS)..])
            .map(|hold| (*hold).clone())
            .collect()
    }
}
