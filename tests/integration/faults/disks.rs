//! tagpin runs on disks that are full or read-only.
//!
//! Each mount is in a namespace of its own, and ends with the pass.

use std::process::Command;

use super::fixture::Fixture;
use crate::support::fake_registry::digest_of;
use crate::support::world::Ran;

/// How a pass ended when it had little or no room to write.
#[derive(Debug, Clone, Copy, PartialEq)]
enum Outcome {
    Succeeded,
    BlamedTheDisk,
}

/// A fixture whose download fills several pages of a disk. Scripts find its state directory in
/// `$STATE`.
fn bulky_fixture() -> Fixture {
    let mut fixture = Fixture::new();
    let noise: String = (0..1000u32)
        .map(|number| digest_of(&number.to_be_bytes()))
        .collect();
    fixture.forge.remote.commit(&[("noise.txt", &noise)]);
    fixture.world.set("STATE", fixture.state_dir.display());
    fixture
}

/// A shell whose mounts no other process sees.
fn mounting_shell(fixture: &Fixture) -> Command {
    let mut command = fixture.world.command("unshare");
    command.args(["--map-root-user", "--mount", "sh"]);
    command
}

/// Checks that a pass either converged or blamed the disk, and that the next one converges.
#[track_caller]
fn assert_recovers(fixture: &Fixture, ran: &Ran, case: &str) -> Outcome {
    let outcome = if ran.code == Some(0) {
        fixture.assert_converged(case);
        Outcome::Succeeded
    } else {
        let names_the_disk =
            ran.out.contains("check the disk") || ran.out.contains("writable disk");
        assert_eq!(ran.code, Some(1), "{case}\n{}", ran.text());
        assert!(names_the_disk, "{case}\n{}", ran.text());
        Outcome::BlamedTheDisk
    };
    fixture.assert_next_pass_converges(case);
    outcome
}

#[test]
fn a_pass_that_cannot_write_a_whole_file_blames_the_disk_and_spoils_nothing() {
    let mut fixture = bulky_fixture();
    let mut outcomes = Vec::new();
    for blocks in [0, 1, 8, 4096] {
        fixture.edit_and_release();
        let script = format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$@\"");
        let ran = fixture.once_in_shell(fixture.world.command("sh"), &script);
        let case = format!("files of {blocks} blocks");
        outcomes.push(assert_recovers(&fixture, &ran, &case));
    }
    assert_eq!(
        outcomes.first(),
        Some(&Outcome::BlamedTheDisk),
        "{outcomes:?}"
    );
    assert_eq!(outcomes.last(), Some(&Outcome::Succeeded), "{outcomes:?}");
}

/// Makes one pass with an empty state directory of this many pages, and keeps what it leaves there
/// for the next. `environment` holds assignments such as `TMPDIR=$STATE`.
fn once_on_small_disk(fixture: &mut Fixture, pages: usize, environment: &str) -> Ran {
    fixture.edit_and_release();
    std::fs::remove_dir_all(&fixture.state_dir).unwrap();
    // The shell enters the folder before the mount, so `.` stays the real folder beneath the tmpfs.
    let script = format!(
        r#"mkdir "$STATE" && cd "$STATE" &&
        mount -t tmpfs -o nr_blocks={pages} tmpfs "$STATE" || exit 99
        {environment} "$@"; code=$?
        cp -a "$STATE/." . && exit $code"#
    );
    fixture.once_in_shell(mounting_shell(fixture), &script)
}

#[test]
#[ignore = "mounts a disk; run tests/soak"]
fn a_state_directory_that_fills_at_any_point_costs_no_pass() {
    let mut fixture = bulky_fixture();
    // From 16 pages on, the first download fits and some later write does not.
    for pages in [1, 8].into_iter().chain(16..=30) {
        let case = format!("{pages} pages");
        let ran = once_on_small_disk(&mut fixture, pages, "");
        let outcome = assert_recovers(&fixture, &ran, &case);
        assert_eq!(outcome, Outcome::Succeeded, "{case}\n{}", ran.text());
    }
}

#[test]
#[ignore = "mounts a disk; run tests/soak"]
fn with_no_room_in_the_temporary_directory_either_the_pass_blames_the_disk() {
    let mut fixture = bulky_fixture();
    let mut outcomes = Vec::new();
    for pages in [1, 3, 8, 16, 20, 22, 24, 26, 28, 30, 256] {
        let ran = once_on_small_disk(&mut fixture, pages, "TMPDIR=$STATE");
        outcomes.push(assert_recovers(&fixture, &ran, &format!("{pages} pages")));
    }
    assert_eq!(
        outcomes.first(),
        Some(&Outcome::BlamedTheDisk),
        "{outcomes:?}"
    );
    assert_eq!(outcomes.last(), Some(&Outcome::Succeeded), "{outcomes:?}");
}

#[test]
#[ignore = "mounts a disk; run tests/soak"]
fn a_warm_state_directory_that_turns_read_only_costs_no_pass() {
    let mut fixture = bulky_fixture();
    fixture.edit_and_release();
    fixture.assert_next_pass_converges("the start");
    for (environment, expected) in [
        ("", Outcome::Succeeded),
        ("TMPDIR=$STATE", Outcome::BlamedTheDisk),
    ] {
        fixture.edit_and_release();
        let script = format!(r#"mount --bind -o ro "$STATE" "$STATE" && {environment} "$@""#);
        let ran = fixture
            .once_in_shell(mounting_shell(&fixture), &script)
            .says("Read-only file system");
        assert_eq!(assert_recovers(&fixture, &ran, environment), expected);
    }
}
