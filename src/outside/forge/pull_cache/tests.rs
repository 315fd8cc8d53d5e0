//! Tests what a snapshot keeps, and how far back it reads.

use std::time::Duration;

use chrono::{DateTime, Utc};
use tokio::time::Instant;

use super::*;

/// One of our pull requests. Its number is also the second of its last change.
#[derive(serde::Deserialize)]
struct FakePull {
    number: u64,
    state: FakeState,
}

/// Stands in for [`State`], which cannot be deserialized.
#[derive(serde::Deserialize)]
enum FakeState {
    Open,
    Closed,
    Merged,
}

impl ListedPull for FakePull {
    fn list_call(_: &Api, _: &str, _: &User, _: StateFilter) -> ApiCall {
        ApiCall::get("list", String::new())
    }

    fn author(&self) -> Option<&str> {
        Some("us")
    }

    fn into_pull(self) -> Pull {
        Pull {
            number: self.number,
            url: String::new(),
            base: "main".into(),
            branch: "tagpin/main/app".into(),
            state: match self.state {
                FakeState::Open => State::Open,
                FakeState::Closed => State::Closed,
                FakeState::Merged => State::Merged,
            },
            title: String::new(),
            body: "Text.\n<!-- tagpin:1 {} -->\nA note.".into(),
            draft: false,
            auto_merge: None,
            merge_commit: None,
            updated: at(self.number),
            opened: None,
            closing: Default::default(),
        }
    }
}

fn at(second: u64) -> DateTime<Utc> {
    DateTime::UNIX_EPOCH + Duration::from_secs(second)
}

fn empty_snapshot() -> Snapshot {
    Snapshot::new("main", User { login: "us".into() })
}

#[test]
fn of_those_that_ended_only_the_markers_of_the_latest_are_kept() {
    let mut snapshot = empty_snapshot();
    for number in 0..=30_000 {
        let state = match number {
            0 => FakeState::Open,
            _ if number % 2 == 0 => FakeState::Merged,
            _ => FakeState::Closed,
        };
        snapshot.record(FakePull { number, state });
    }

    snapshot.forget_oldest();

    let oldest = |state| {
        snapshot
            .pulls
            .values()
            .find(|pull| pull.state == state)
            .unwrap()
    };
    assert_eq!(oldest(State::Open).number, 0);
    assert_eq!(oldest(State::Closed).number, 10_001);
    assert_eq!(oldest(State::Merged).number, 26_002);
    assert_eq!(snapshot.pulls.len(), 12_001);
    assert_eq!(oldest(State::Closed).body, "<!-- tagpin:1 {} -->");
    assert!(oldest(State::Open).body.starts_with("Text."));
}

#[test]
fn listings_overlap_until_one_has_begun_after_late_changes_showed() {
    let mut snapshot = empty_snapshot();
    let start = Instant::now();
    let later = start + OVERLAP;
    assert_eq!(snapshot.begin_listing(start), None);

    snapshot.note_change(at(1000), start);
    assert_eq!(snapshot.begin_listing(start + OVERLAP / 2), Some(at(880)));
    assert_eq!(snapshot.begin_listing(later), Some(at(880)));
    assert_eq!(snapshot.begin_listing(later), Some(at(1000)));

    // Seeing the same change again starts no new overlap, but a newer change does.
    snapshot.note_change(at(1000), later);
    assert_eq!(snapshot.begin_listing(later), Some(at(1000)));
    snapshot.note_change(at(1001), later);
    assert_eq!(snapshot.begin_listing(later), Some(at(881)));
}
