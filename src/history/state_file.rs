//! `state.json`, the one file on the state ref. `docs/stored.md` describes its format.

use std::collections::BTreeMap;

use serde::de::IgnoredAny;
use serde::{Deserialize, Serialize};

use super::BranchState;

/// The version of the format that this release reads and writes.
const VERSION: u64 = 1;

/// The stored state of every branch of one repository. `pass::state_store` reads it from the
/// remote, replaces one branch's part, and writes it back.
#[derive(Debug, Clone, Default, PartialEq, Eq)]
pub struct StateFile {
    pub branches: BTreeMap<String, BranchState>,
}

/// The top level of the JSON. It is generic so that the version can be read while the branches,
/// which another version may lay out differently, are ignored.
#[derive(Serialize, Deserialize)]
struct Versioned<Branches> {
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
        let header: Versioned<IgnoredAny> = serde_json::from_slice(bytes)?;
        if header.version != VERSION {
            return Err(InvalidStateFile::OtherVersion(header.version));
        }
        let file: Versioned<BTreeMap<String, BranchState>> = serde_json::from_slice(bytes)?;
        let mut branches = file.branches;
        for state in branches.values_mut() {
            state.sort_sighting_logs();
        }
        Ok(Self { branches })
    }

    pub fn to_bytes(&self) -> Vec<u8> {
        let json = serde_json::json!(Versioned {
            version: VERSION,
            branches: &self.branches
        });
        format!("{json:#}\n").into_bytes()
    }

    /// The state of one branch, which is empty if nothing is stored for it.
    pub fn of(&self, branch: &str) -> BranchState {
        self.branches.get(branch).cloned().unwrap_or_default()
    }

    /// Replaces the state of one branch. Branches with nothing to store are left out of the file.
    pub fn set(&mut self, branch: &str, state: BranchState) {
        self.branches.insert(branch.into(), state);
        let empty = BranchState::default();
        self.branches.retain(|_, state| *state != empty);
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;

    /// Every later release must open this file. Never edit it; add one for each new version.
    const FIRST_VERSION: &str = include_str!("state-v1.json");

    fn as_json(bytes: &[u8]) -> serde_json::Value {
        serde_json::from_slice(bytes).unwrap()
    }

    fn error_of(text: &str) -> String {
        StateFile::parse(text.as_bytes()).unwrap_err().to_string()
    }

    #[test]
    fn the_first_version_opens_whole() {
        let file = StateFile::parse(FIRST_VERSION.as_bytes()).unwrap();
        let state = file.of("main");
        assert_eq!(state.sighting_logs.len(), 2);
        assert_eq!(state.holds.len(), 2);
        let since = state.sighting_logs[0].sightings[1].since;
        assert_eq!(since.to_rfc3339(), "2026-03-02T09:30:00.250+00:00");
        let lowered_to = state.holds[1].lowered_to.as_ref().unwrap();
        assert_eq!(lowered_to.as_str(), "1.2.0");
        assert_eq!(as_json(&file.to_bytes()), as_json(FIRST_VERSION.as_bytes()));
    }

    #[test]
    fn a_newer_or_broken_file_is_told_apart() {
        assert!(error_of(r#"{"version": 2, "branches": 7}"#).contains("version 2"));
        for broken in ["", "{}", r#"{"version": 1, "branches": 7}"#] {
            assert!(error_of(broken).contains("corrupt"));
        }
    }

    #[test]
    fn a_race_keeps_the_later_time_and_every_hold_in_either_order() {
        let file = StateFile::parse(FIRST_VERSION.as_bytes()).unwrap();
        let early = file.of("main");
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
