//! When much moves at once, or has moved before, a pass still scans each file only a few times.
//! These tests count the scans in the log.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use crate::support::fleet::Fleet;
use crate::support::world::{Ran, deployment};

const IMAGES: usize = 20;
const FILE: &str = "all.yaml";

/// One manifest with a Deployment for each of the images `acme/app-0` and up.
pub fn manifest_of(images: usize) -> String {
    let workload = |n| {
        let text = deployment(&format!("ghcr.io/acme/app-{n}:stable"));
        text.replace("name: web", &format!("name: app-{n}"))
    };
    Vec::from_iter((0..images).map(workload)).join("---\n")
}

/// A fleet of one large file, whose images are pinned, and its lasting state directory.
fn pinned_fleet() -> (Fleet, PathBuf) {
    let padding = "# This comment makes the file large.\n".repeat(2000);
    let mut fleet = Fleet::new(&[(FILE, &(padding + &manifest_of(IMAGES)))]);
    let state_dir = fleet.world.folder(&[]);
    fleet.settings["stateDir"] = json!(state_dir);
    fleet.world.set("RUST_LOG", "tagpin::pass=trace");
    fleet.once().exits(0);
    (fleet, state_dir)
}

/// Moves the tags of the first `count` images, and makes a pass.
fn release(fleet: &Fleet, count: usize, build: &str) -> Ran {
    for n in 0..count {
        let repository = format!("acme/app-{n}");
        fleet.registry.push(&repository, "stable", build);
    }
    fleet.once().exits(0)
}

fn versions_scanned(ran: &Ran) -> usize {
    ran.err.matches("scanning an earlier version of").count()
}

fn saved_history(state_dir: &Path) -> PathBuf {
    let mut files = fs::read_dir(state_dir.join("history/v1")).unwrap();
    files.next().unwrap().unwrap().path()
}

#[test]
fn a_file_is_rewritten_once_for_all_its_commits_and_each_changes_one_line() {
    let (fleet, _) = pinned_fleet();
    let ran = release(&fleet, IMAGES, "second");
    assert_eq!(ran.err.matches("rewriting all.yaml").count(), 1);
    assert!(ran.err.contains("is_scanned=true"), "{}", ran.err);

    assert_eq!(fleet.remote.commits(), 2 + IMAGES);
    for age in 0..IMAGES {
        let shown = fleet.remote.git(&["show", &format!("main~{age}")]);
        let added = Vec::from_iter(shown.lines().filter(|line| line.starts_with("+ ")));
        assert_eq!(added.len(), 1, "{shown}");
        let digest = added[0].split_once('@').unwrap().1.split(' ').next();
        let message = shown.split_once("diff --git").unwrap().0;
        assert!(message.contains(digest.unwrap()), "{shown}");
    }
    fleet.remote.git(&["fsck", "--strict"]);
}

#[test]
fn the_next_process_scans_only_the_new_versions_of_a_file() {
    let (fleet, _) = pinned_fleet();
    release(&fleet, IMAGES, "second");
    assert!(versions_scanned(&release(&fleet, 1, "third")) >= IMAGES - 1);
    for build in ["fourth", "fifth", "sixth"] {
        let scanned = versions_scanned(&release(&fleet, 1, build));
        assert!(scanned <= 2, "{scanned}");
    }
}

#[test]
fn a_revert_holds_whatever_becomes_of_the_saved_history() {
    let (fleet, state_dir) = pinned_fleet();
    release(&fleet, IMAGES, "second");
    release(&fleet, 1, "bad");
    let from_before_the_revert = fs::read(saved_history(&state_dir)).unwrap();
    fleet.remote.revert_tip();
    // These are edits of other images, so that the revert is in what is saved.
    for build in ["third", "fourth", "fifth"] {
        fleet.registry.push("acme/app-1", "stable", build);
        fleet.once().exits(0);
    }
    let tip = fleet.remote.tip();
    let whole = fs::read_to_string(saved_history(&state_dir)).unwrap();
    let altered = whole.replace(r#""by_person":true"#, r#""by_person":false"#);
    assert_ne!(altered, whole);

    for (content, is_used) in [
        (whole.as_bytes(), true),
        (&from_before_the_revert, true),
        (altered.as_bytes(), false),
        (&whole.as_bytes()[..whole.len() / 2], false),
        (b"", false),
    ] {
        fs::write(saved_history(&state_dir), content).unwrap();
        // The stored state could hold the image too.
        fleet.remote.git(&["update-ref", "-d", "refs/tagpin/state"]);
        let ran = fleet.once().exits(0);
        assert_eq!(ran.outcomes()[0], "held");
        assert_eq!(versions_scanned(&ran) < IMAGES, is_used);
        assert_eq!(fleet.remote.tip(), tip);
    }
}
