//! Tests the git cache in the state directory when it is damaged, cannot be written, or is shared
//! by several processes.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::GitSetup;
use crate::support::git_server::{Ask, Fault};
use crate::support::process::until;

/// Rewrites each file of the git cache whose name has this ending. Where `change` gives `None`, the
/// file is deleted.
fn damage_files(state: &Path, ending: &str, change: fn(Vec<u8>) -> Option<Vec<u8>>) {
    let found = ignore::WalkBuilder::new(state.join("git"))
        .standard_filters(false)
        .build()
        .flatten();
    let is_wanted = |path: &PathBuf| path.is_file() && path.to_str().unwrap().ends_with(ending);
    let files: Vec<_> = found
        .map(ignore::DirEntry::into_path)
        .filter(is_wanted)
        .collect();
    assert!(!files.is_empty(), "no file ends in {ending:?}");
    for file in files {
        let changed = change(fs::read(&file).unwrap());
        fs::remove_file(&file).unwrap();
        if let Some(bytes) = changed {
            fs::write(&file, bytes).unwrap();
        }
    }
}

fn garble_middle(mut bytes: Vec<u8>) -> Option<Vec<u8>> {
    let middle = bytes.len() / 4..bytes.len() * 3 / 4;
    for byte in &mut bytes[middle] {
        *byte ^= 0x55;
    }
    Some(bytes)
}

fn keep_first_half(mut bytes: Vec<u8>) -> Option<Vec<u8>> {
    bytes.truncate(bytes.len() / 2);
    Some(bytes)
}

/// Leaves a lock file in the cached repository, as a killed process would.
fn leave_lock(state: &Path, name: &str) {
    let mut remotes = fs::read_dir(state.join("git/v1")).unwrap();
    let folder = remotes.next().unwrap().unwrap().path();
    fs::write(folder.join("0.git").join(name), "").unwrap();
}

#[test]
fn a_damaged_cache_is_rebuilt_within_the_pass() {
    let damages: [fn(&Path); 12] = [
        |state| fs::remove_dir_all(state).unwrap(),
        |state| damage_files(state, "", |_| Some(b"garbage".into())),
        |state| damage_files(state, "", |_| Some(Vec::new())),
        |state| damage_files(state, ".pack", garble_middle),
        |state| damage_files(state, ".pack", keep_first_half),
        |state| damage_files(state, ".idx", garble_middle),
        |state| damage_files(state, ".idx", |_| None),
        |state| damage_files(state, "shallow", garble_middle),
        |state| damage_files(state, "shallow", |_| None),
        |state| damage_files(state, "tip", garble_middle),
        |state| leave_lock(state, "shallow.lock"),
        |state| leave_lock(state, "refs/cache/tip.lock"),
    ];
    let setup = GitSetup::new();
    let remote = setup.remote();
    let state = setup.world.folder(&[]);
    let config = setup.config_with(json!({"url": remote.url}), json!({"stateDir": state}));
    setup.release_and_expect_pin(&config, &remote, "start");
    for (number, damage) in damages.iter().enumerate() {
        damage(&state);
        setup.release_and_expect_pin(&config, &remote, &format!("damage {number}"));
        // Damage that shows only after the push leaves no cache until the next pass.
        setup.world.once(&config).exits(0);
        damage(&state);
        remote.commit(&[("notes.txt", &number.to_string())]);
        setup.release_and_expect_pin(
            &config,
            &remote,
            &format!("damage {number}, and a commit to fetch"),
        );
    }
}

#[test]
fn a_temporary_directory_stands_in_for_a_state_directory_that_cannot_be_written() {
    let mut setup = GitSetup::new();
    let remote = setup.remote();
    let temporary = setup.world.folder(&[]);
    setup.world.set("TMPDIR", temporary.display());
    // Permissions would not stop root, but a file in the way does.
    let state = setup.world.folder(&[("file", "")]).join("file/state");
    let config = setup.config_with(json!({"url": remote.url}), json!({"stateDir": state}));
    setup.release_and_expect_pin(&config, &remote, "one");
    assert_eq!(
        fs::read_dir(temporary).unwrap().count(),
        0,
        "it is removed at the end"
    );
}

#[test]
fn a_second_process_on_one_state_directory_does_not_wait_for_the_first() {
    let setup = GitSetup::new();
    let remote = setup.remote();
    let config = setup.config(json!({"url": remote.url}));
    remote.fail(Ask::Download, 1, Fault::Hang);
    let _stuck = setup.world.start(&["run", "--once", "--config", &config]);
    until("the first is stuck", || remote.count(Ask::Download) == 1);
    setup.release_and_expect_pin(&config, &remote, "one");
}

#[test]
fn four_processes_that_race_make_one_commit() {
    let setup = GitSetup::new();
    let remote = setup.remote();
    for url in [remote.url.as_str(), remote.bare.to_str().unwrap()] {
        setup.release(url);
        let config = setup.config(json!({"url": url}));
        let commits = remote.commits();
        let start = || setup.world.start(&["run", "--once", "--config", &config]);
        let processes = [start(), start(), start(), start()];
        for mut process in processes {
            assert_eq!(process.exit_code(), Some(0));
        }
        assert_eq!(remote.read("web.yaml"), setup.pinned());
        assert_eq!(remote.commits(), commits + 1);
        remote.git(&["fsck", "--strict"]);
    }
}
