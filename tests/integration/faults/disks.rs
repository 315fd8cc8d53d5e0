//! Disks that are full or read-only. Each mount is in a namespace of its own, and ends with the pass.

use std::process::Command;

use super::scene::Scene;
use crate::support::fake_registry::digest_of;
use crate::support::world::Ran;

/// Its download fills several pages of a disk.
fn bulky_scene() -> Scene {
    let mut scene = Scene::new();
    let noise: String = (0..1000u32)
        .map(|number| digest_of(&number.to_be_bytes()))
        .collect();
    scene.forge.remote.commit(&[("noise.txt", &noise)]);
    scene.world.set("STATE", scene.state_dir.display());
    scene
}

fn mounting_shell(scene: &Scene) -> Command {
    let mut command = scene.world.command("unshare");
    command.args(["--map-root-user", "--mount", "sh"]);
    command
}

/// A pass that had no room either worked or blamed the disk, and the next one works. Says whether it failed.
#[track_caller]
fn recovers(scene: &Scene, ran: &Ran, case: &str) -> bool {
    let failed = ran.code != Some(0);
    if failed {
        let names_the_disk =
            ran.out.contains("check the disk") || ran.out.contains("writable disk");
        assert!(
            ran.code == Some(1) && names_the_disk,
            "{case}: {:?}\n{}",
            ran.code,
            ran.text()
        );
    } else {
        scene.is_settled(case);
    }
    scene.converges(case);
    failed
}

#[test]
fn a_pass_that_cannot_write_a_whole_file_blames_the_disk_and_spoils_nothing() {
    let mut scene = bulky_scene();
    let failures = [0, 1, 8, 4096].map(|blocks| {
        scene.change();
        let ran = scene.once_in(
            scene.world.command("sh"),
            &format!("trap '' XFSZ; ulimit -f {blocks}; exec \"$@\""),
        );
        recovers(&scene, &ran, &format!("files of {blocks} blocks"))
    });
    assert!(failures[0] && !failures[3], "{failures:?}");
}

/// One pass with an empty state directory of this many pages. What it leaves there is kept for the next.
fn once_on_small_disk(scene: &mut Scene, pages: usize, environment: &str) -> Ran {
    scene.change();
    std::fs::remove_dir_all(&scene.state_dir).unwrap();
    let script = format!(
        r#"mkdir "$STATE" && cd "$STATE" && mount -t tmpfs -o nr_blocks={pages} tmpfs "$STATE" || exit 99
        {environment} "$@"; code=$?
        cp -a "$STATE/." . && exit $code"#
    );
    scene.once_in(mounting_shell(scene), &script)
}

#[test]
#[ignore = "mounts a disk; run tests/soak"]
fn a_state_directory_that_fills_at_any_point_costs_no_pass() {
    let mut scene = bulky_scene();
    // From 16 pages on, the first download fits and some later write does not.
    for pages in [1, 8].into_iter().chain(16..=30) {
        let (ran, case) = (
            once_on_small_disk(&mut scene, pages, ""),
            format!("{pages} pages"),
        );
        assert!(!recovers(&scene, &ran, &case), "{case}\n{}", ran.text());
    }
}

#[test]
#[ignore = "mounts a disk; run tests/soak"]
fn with_no_room_in_the_temporary_directory_either_the_pass_blames_the_disk() {
    let mut scene = bulky_scene();
    let failures = [1, 3, 8, 16, 20, 22, 24, 26, 28, 30, 256].map(|pages| {
        let ran = once_on_small_disk(&mut scene, pages, "TMPDIR=$STATE");
        recovers(&scene, &ran, &format!("{pages} pages"))
    });
    assert!(failures[0] && !failures[10], "{failures:?}");
}

#[test]
#[ignore = "mounts a disk; run tests/soak"]
fn a_warm_state_directory_that_turns_read_only_costs_no_pass() {
    let mut scene = bulky_scene();
    scene.change();
    scene.converges("the start");
    for (environment, fails) in [("", false), ("TMPDIR=$STATE", true)] {
        scene.change();
        let script = format!(r#"mount --bind -o ro "$STATE" "$STATE" && {environment} "$@""#);
        let ran = scene
            .once_in(mounting_shell(&scene), &script)
            .says("Read-only file system");
        assert_eq!(recovers(&scene, &ran, environment), fails);
    }
}
