//! What the daemon stores about one branch.

use std::collections::{BTreeMap, BTreeSet};

use chrono::TimeDelta;
use serde::{Deserialize, Serialize};

use super::edited_tags::Alias;
use super::{BuildSummary, Hold, KeepRecords, KnownSigners, SightingLog, Watched};
use crate::image::{Digest, Name};

/// The sightings and holds of one branch, which is all that tagpin cannot work out again from the
/// recent commits. A pass reads it from `state.json` before it decides, and writes the next one
/// after it has pushed.
#[derive(Debug, Clone, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct BranchState {
    /// Sorted by image, and then by what is watched.
    #[serde(rename = "sightings", default, skip_serializing_if = "Vec::is_empty")]
    pub(super) sighting_logs: Vec<SightingLog>,
    /// Sorted by file and image, and then oldest first.
    #[serde(rename = "takenBack", default, skip_serializing_if = "Vec::is_empty")]
    pub(super) holds: Vec<Hold>,
    /// By the digest that one of the `holds` keeps out.
    #[serde(
        rename = "heldBuilds",
        default,
        skip_serializing_if = "BTreeMap::is_empty"
    )]
    pub(super) held_builds: BTreeMap<Digest, BuildSummary>,
    #[serde(default, skip_serializing_if = "BTreeSet::is_empty")]
    pub(super) aliases: BTreeSet<Alias>,
    #[serde(default, skip_serializing_if = "KnownSigners::is_empty")]
    pub signers: KnownSigners,
    /// By the owner of the keep-tags.
    #[serde(default, skip_serializing_if = "BTreeMap::is_empty")]
    pub(super) kept: BTreeMap<String, KeepRecords>,
}

impl BranchState {
    pub fn sighting_log(&self, image: &Name, watched: &Watched) -> Option<&SightingLog> {
        let position = self.search_logs(image, watched).ok()?;
        self.sighting_logs.get(position)
    }

    /// The log of a promotion's source. A part of a source that has none of its own yet has held
    /// all that the whole source has.
    pub fn source_log(&self, image: &Name, watched: &Watched) -> Option<&SightingLog> {
        let own_log = self.sighting_log(image, watched);
        own_log.or_else(|| self.sighting_log(image, &watched.whole_source()?))
    }

    /// The logs of every watched tag and source of one image.
    pub fn sighting_logs_of(&self, image: &Name) -> &[SightingLog] {
        let start = self.sighting_logs.partition_point(|log| log.image < *image);
        let rest = &self.sighting_logs[start..];
        let count = rest.partition_point(|log| log.image == *image);
        &rest[..count]
    }

    /// Every sighting log.
    #[cfg(test)]
    pub fn sighting_logs(&self) -> &[SightingLog] {
        &self.sighting_logs
    }

    /// Adds what another daemon stored since this state was read.
    pub fn merge(&mut self, other: &Self) {
        for log in &other.sighting_logs {
            self.sighting_log_or_new(&log.image, &log.watched)
                .merge(log);
        }
        let new_holds: Vec<Hold> = other
            .holds
            .iter()
            .filter(|hold| !self.holds.contains(hold))
            .cloned()
            .collect();
        self.holds.extend(new_holds);
        self.sort_holds();
        self.held_builds.extend(other.held_builds.clone());
        self.aliases.extend(other.aliases.iter().cloned());
        self.signers.merge(&other.signers);
        for (owner, records) in &other.kept {
            let own_records = self.kept.entry(owner.clone());
            own_records.or_insert_with(|| records.clone());
        }
    }

    /// Moves every sighting forward by `clock_jump`, so that a jump of the clock shortens no wait.
    pub fn postpone(&mut self, clock_jump: TimeDelta) {
        for log in &mut self.sighting_logs {
            for sighting in &mut log.sightings {
                if let Some(postponed) = sighting.since.checked_add_signed(clock_jump) {
                    sighting.since = postponed;
                }
            }
        }
    }

    pub(super) fn sighting_log_or_new(
        &mut self,
        image: &Name,
        watched: &Watched,
    ) -> &mut SightingLog {
        let position = match self.search_logs(image, watched) {
            Ok(position) => position,
            Err(position) => {
                let inherited = self.source_log(image, watched);
                let log = SightingLog {
                    image: image.clone(),
                    watched: watched.clone(),
                    sightings: inherited.map_or_else(Vec::new, |log| log.sightings.clone()),
                    edits: inherited.map_or_else(Vec::new, |log| log.edits.clone()),
                };
                self.sighting_logs.insert(position, log);
                position
            }
        };
        &mut self.sighting_logs[position]
    }

    pub(super) fn sort_sighting_logs(&mut self) {
        self.sighting_logs.sort_by(|a, b| a.key().cmp(&b.key()));
    }

    /// The sort is stable, so the holds of one file and image stay oldest first.
    pub(super) fn sort_holds(&mut self) {
        self.holds
            .sort_by(|a, b| (&a.path, &a.image).cmp(&(&b.path, &b.image)));
    }

    /// The position of the log, or else the position at which it belongs.
    fn search_logs(&self, image: &Name, watched: &Watched) -> Result<usize, usize> {
        self.sighting_logs
            .binary_search_by(|log| log.key().cmp(&(image, watched)))
    }
}
