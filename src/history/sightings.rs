//! Since when a tag, or a promotion's source, has been seen to hold a digest.

use std::time::Duration;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use crate::image::{Name, Pin, Tag};

/// How many superseded digests are kept beyond those that are still too young.
const SPARE: usize = 10;
const MOST: usize = 1000;

/// Where digests are watched.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash, Serialize, Deserialize)]
#[serde(rename_all = "camelCase")]
pub enum Place {
    /// A tag in the registry.
    Tag(Tag),
    /// The paths of a `promote.from`.
    Paths(Vec<String>),
}

/// What one place has held of one image.
#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Track {
    pub image: Name,
    pub place: Place,
    /// Oldest first.
    pub seen: Vec<Sighting>,
}

#[derive(Debug, Clone, PartialEq, Eq, Serialize, Deserialize)]
pub struct Sighting {
    #[serde(flatten)]
    pub pin: Pin,
    pub since: DateTime<Utc>,
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    pub superseded: bool,
}

impl Track {
    pub fn key(&self) -> (&Name, &Place) {
        (&self.image, &self.place)
    }

    /// Since when the place has held `pin` without a break. A time in the future proves nothing.
    pub fn since(&self, pin: &Pin, now: DateTime<Utc>) -> Option<DateTime<Utc>> {
        self.seen
            .last()
            .filter(|last| !last.superseded && last.pin == *pin && last.since <= now)
            .map(|last| last.since)
    }

    /// What the place held after `pinned` and before `present`, newest first.
    pub fn superseded<'a>(
        &'a self,
        present: Option<&'a Pin>,
        pinned: Option<&'a Pin>,
    ) -> impl Iterator<Item = &'a Sighting> {
        let newer = self
            .seen
            .iter()
            .rev()
            .take_while(move |sighting| Some(&sighting.pin) != pinned);
        newer.filter(move |sighting| Some(&sighting.pin) != present)
    }

    /// Notes that the place no longer holds anything but `pin`.
    pub fn supersede_all_but(&mut self, pin: Option<&Pin>) {
        if let Some(last) = self.seen.last_mut().filter(|last| Some(&last.pin) != pin) {
            last.superseded = true;
        }
    }

    /// Notes that the place holds `pin`. What it held before is kept only for a site that waits `longest_wait` and
    /// takes superseded digests.
    pub fn see(&mut self, pin: &Pin, now: DateTime<Utc>, longest_wait: Option<Duration>) {
        self.seen
            .iter_mut()
            .for_each(|sighting| sighting.since = sighting.since.min(now));
        if self.since(pin, now).is_some() {
            return;
        }
        self.supersede_all_but(None);
        self.seen.retain(|sighting| sighting.pin != *pin);
        let young = |wait| {
            self.seen
                .iter()
                .filter(|sighting| sighting.since + wait > now)
                .count()
        };
        let kept = longest_wait.map_or(0, |wait| young(wait) + SPARE);
        self.seen.drain(..self.seen.len().saturating_sub(kept));
        // The oldest are the next to come of age, so a flood is thinned at its young end.
        self.seen.truncate(MOST);
        self.seen.push(Sighting {
            pin: pin.clone(),
            since: now,
            superseded: false,
        });
    }

    /// Settles a race. The later word stands, so that nothing is released early.
    pub fn merge(&mut self, other: &Self) {
        let latest = |track: &Self| track.seen.last().map(|last| (last.since, last.superseded));
        if latest(other) > latest(self) {
            self.seen.clone_from(&other.seen);
        }
    }
}
