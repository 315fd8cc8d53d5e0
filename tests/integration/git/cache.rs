//! A state directory that is damaged, missing or shared.

use std::fs;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::Lab;
use crate::support::git_server::{Ask, Fault};
use crate::support::process::until;

/// Replaces each file of the git cache whose name ends so.
fn spoil(state: &Path, ending: &str, change: fn(Vec<u8>) -> Option<Vec<u8>>) {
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
        changed
            .into_iter()
            .for_each(|bytes| fs::write(&file, bytes).unwrap());
    }
}

fn garble_middle(mut bytes: Vec<u8>) -> Option<Vec<u8>> {
    let middle = bytes.len() / 4..bytes.len() * 3 / 4;
    bytes[middle].iter_mut().for_each(|byte| *byte ^= 0x55);
    Some(bytes)
}

fn leave_lock(state: &Path, name: &str) {
    let folder = fs::read_dir(state.join("git/v1"))
        .unwrap()
        .next()
        .unwrap()
        .unwrap()
        .path();
    fs::write(folder.join("0.git").join(name), "").unwrap();
}

#[test]
fn a_damaged_cache_is_rebuilt_within_the_pass() {
    let damages: [fn(&Path); 12] = [
        |state| fs::remove_dir_all(state).unwrap(),
        |state| spoil(state, "", |_| Some(b"garbage".into())),
        |state| spoil(state, "", |_| Some(Vec::new())),
        |state| spoil(state, ".pack", garble_middle),
        |state| {
            spoil(state, ".pack", |bytes| {
                Some(bytes[..bytes.len() / 2].into())
            })
        },
        |state| spoil(state, ".idx", garble_middle),
        |state| spoil(state, ".idx", |_| None),
        |state| spoil(state, "shallow", garble_middle),
        |state| spoil(state, "shallow", |_| None),
        |state| spoil(state, "tip", garble_middle),
        |state| leave_lock(state, "shallow.lock"),
        |state| leave_lock(state, "refs/cache/tip.lock"),
    ];
    let lab = Lab::new();
    let (remote, state) = (lab.remote(), lab.world.folder(&[]));
    let config = lab.config_with(json!({"url": remote.url}), json!({"stateDir": state}));
    lab.follows(&config, &remote, "start");
    for (number, damage) in damages.iter().enumerate() {
        damage(&state);
        lab.follows(&config, &remote, &format!("damage {number}"));
        // Damage that shows only after the push leaves no cache until the next pass.
        lab.world.once(&config).exits(0);
        damage(&state);
        remote.commit(&[("notes.txt", &number.to_string())]);
        lab.follows(
            &config,
            &remote,
            &format!("damage {number}, and a commit to fetch"),
        );
    }
}

#[test]
fn a_temporary_directory_stands_in_for_a_state_directory_that_cannot_be_written() {
    let mut lab = Lab::new();
    let (remote, temporary) = (lab.remote(), lab.world.folder(&[]));
    lab.world.set("TMPDIR", temporary.display());
    // Permissions would not stop root, but a file in the way does.
    let state = lab.world.folder(&[("file", "")]).join("file/state");
    lab.follows(
        &lab.config_with(json!({"url": remote.url}), json!({"stateDir": state})),
        &remote,
        "one",
    );
    assert_eq!(
        fs::read_dir(temporary).unwrap().count(),
        0,
        "it is removed at the end"
    );
}

#[test]
fn a_second_process_on_one_state_directory_does_not_wait_for_the_first() {
    let lab = Lab::new();
    let remote = lab.remote();
    let config = lab.config(json!({"url": remote.url}));
    remote.fail(Ask::Download, 1, Fault::Hang);
    let _stuck = lab.world.start(&["run", "--once", "--config", &config]);
    until("the first is stuck", || remote.count(Ask::Download) == 1);
    lab.follows(&config, &remote, "one");
}

#[test]
fn four_processes_that_race_make_one_commit() {
    let lab = Lab::new();
    let remote = lab.remote();
    for url in [remote.url.as_str(), remote.bare.to_str().unwrap()] {
        lab.release(url);
        let (config, commits) = (lab.config(json!({"url": url})), remote.commits());
        for mut process in
            [(); 4].map(|()| lab.world.start(&["run", "--once", "--config", &config]))
        {
            assert_eq!(process.exit_code(), Some(0));
        }
        assert_eq!(
            (remote.read("web.yaml"), remote.commits()),
            (lab.pinned(), commits + 1)
        );
        remote.git(&["fsck", "--strict"]);
    }
}
