//! The file on the state ref. `docs/rollback.md` describes its format.

use std::collections::BTreeMap;

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use super::{Hold, Place, Track};
use crate::image::Name;

const VERSION: u64 = 1;

#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct StateFile {
    pub branches: BTreeMap<String, BranchState>,
}

/// What must be remembered about one branch.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BranchState {
    /// Ordered by image and place.
    #[serde(rename = "sightings", default, skip_serializing_if = "Vec::is_empty")]
    pub(super) tracks: Vec<Track>,
    /// Oldest first, for each file and image.
    #[serde(rename = "takenBack", default, skip_serializing_if = "Vec::is_empty")]
    pub(super) holds: Vec<Hold>,
}

#[derive(Serialize, Deserialize)]
struct File<Branches> {
    version: u64,
    #[serde(default)]
    branches: Branches,
}

/// What is wrong with a stored state. Each message completes "the state …".
#[derive(Debug, thiserror::Error)]
pub enum InvalidStateFile {
    #[error("has no readable state.json")]
    Missing,
    #[error("is corrupt (line {}, column {})", .0.line(), .0.column())]
    Corrupt(#[from] serde_json::Error),
    #[error("is of version {0}, and this release of tagpin reads version {VERSION}")]
    OtherVersion(u64),
}

impl StateFile {
    pub fn parse(bytes: &[u8]) -> Result<Self, InvalidStateFile> {
        match serde_json::from_slice::<File<serde::de::IgnoredAny>>(bytes)?.version {
            VERSION => {}
            other => return Err(InvalidStateFile::OtherVersion(other)),
        }
        let mut branches =
            serde_json::from_slice::<File<BTreeMap<String, BranchState>>>(bytes)?.branches;
        branches
            .values_mut()
            .for_each(|notes| notes.tracks.sort_by(|a, b| a.key().cmp(&b.key())));
        Ok(Self { branches })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        format!(
            "{:#}\n",
            serde_json::json!(File {
                version: VERSION,
                branches: &self.branches
            })
        )
        .into_bytes()
    }

    pub fn of(&self, branch: &str) -> BranchState {
        self.branches.get(branch).cloned().unwrap_or_default()
    }

    pub fn set(&mut self, branch: &str, notes: BranchState) {
        self.branches.insert(branch.into(), notes);
        self.branches
            .retain(|_, notes| *notes != BranchState::default());
    }
}

impl BranchState {
    pub fn track(&self, image: &Name, place: &Place) -> Option<&Track> {
        self.tracks.get(
            self.tracks
                .binary_search_by(|track| track.key().cmp(&(image, place)))
                .ok()?,
        )
    }

    #[cfg(test)]
    pub fn tracks(&self) -> &[Track] {
        &self.tracks
    }

    pub fn tracks_of(&self, image: &Name) -> &[Track] {
        let rest = &self.tracks[self.tracks.partition_point(|track| track.image < *image)..];
        &rest[..rest.partition_point(|track| track.image == *image)]
    }

    pub(super) fn track_mut(&mut self, image: &Name, place: &Place) -> &mut Track {
        let index = self
            .tracks
            .binary_search_by(|track| track.key().cmp(&(image, place)))
            .unwrap_or_else(|index| {
                self.tracks.insert(
                    index,
                    Track {
                        image: image.clone(),
                        place: place.clone(),
                        seen: Vec::new(),
                    },
                );
                index
            });
        &mut self.tracks[index]
    }

    /// Takes in what a rival wrote meanwhile.
    pub fn merge(&mut self, other: &Self) {
        for track in &other.tracks {
            self.track_mut(&track.image, &track.place).merge(track);
        }
        let new: Vec<Hold> = other
            .holds
            .iter()
            .filter(|hold| !self.holds.contains(hold))
            .cloned()
            .collect();
        self.holds.extend(new);
        self.sort_holds();
    }

    /// Takes a leap of the clock out of every wait.
    pub fn postpone(&mut self, leap: TimeDelta) {
        for sighting in self.tracks.iter_mut().flat_map(|track| &mut track.seen) {
            sighting.since = sighting
                .since
                .checked_add_signed(leap)
                .unwrap_or(sighting.since);
        }
    }

    pub(super) fn sort_holds(&mut self) {
        self.holds
            .sort_by(|a, b| (&a.path, &a.image).cmp(&(&b.path, &b.image)));
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Every later release must open this file. Never edit it; add one for each new version.
    const FIRST_VERSION: &str = include_str!("state-v1.json");

    #[test]
    fn the_first_version_opens_whole() {
        let state = StateFile::parse(FIRST_VERSION.as_bytes()).unwrap();
        let notes = state.of("main");
        assert_eq!((notes.tracks.len(), notes.holds.len()), (2, 2));
        assert_eq!(
            notes.tracks[0].seen[1].since.to_rfc3339(),
            "2026-03-02T09:30:00.250+00:00"
        );
        assert_eq!(
            notes.holds[1].lowered_to.as_ref().unwrap().as_str(),
            "1.2.0"
        );
        let as_value = |bytes: &[u8]| serde_json::from_slice::<serde_json::Value>(bytes).unwrap();
        assert_eq!(
            as_value(&state.to_bytes()),
            as_value(FIRST_VERSION.as_bytes())
        );
    }

    #[test]
    fn a_newer_or_broken_file_is_told_apart() {
        assert!(
            StateFile::parse(br#"{"version": 2, "branches": 7}"#)
                .unwrap_err()
                .to_string()
                .contains("version 2")
        );
        for broken in ["", "{}", r#"{"version": 1, "branches": 7}"#] {
            assert!(
                StateFile::parse(broken.as_bytes())
                    .unwrap_err()
                    .to_string()
                    .contains("corrupt")
            );
        }
    }

    #[test]
    fn a_race_keeps_the_later_time_and_every_hold_in_either_order() {
        let early = StateFile::parse(FIRST_VERSION.as_bytes())
            .unwrap()
            .of("main");
        let mut late = BranchState {
            holds: Vec::new(),
            ..early.clone()
        };
        late.postpone(TimeDelta::seconds(1));
        let expected = BranchState {
            holds: early.holds.clone(),
            ..late.clone()
        };
        for (mut ours, theirs) in [(early.clone(), &late), (late.clone(), &early)] {
            ours.merge(theirs);
            assert_eq!(ours, expected);
        }
    }
}
