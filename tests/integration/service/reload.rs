//! Tests how a running daemon takes up a changed config file, and what it does with an invalid one.

use std::os::unix::fs::symlink;
use std::path::Path;

use serde_json::{Value, json};

use super::Daemon;
use crate::support::fleet::{APP, Fleet};
use crate::support::git_server::Remote;
use crate::support::process::until;
use crate::support::world::deployment;

/// What the daemon's config file holds, with the keys that [`Daemon::start`] added.
fn settings_of(daemon: &Daemon) -> Value {
    serde_json::from_str(&std::fs::read_to_string(&daemon.config_path).unwrap()).unwrap()
}

/// Does as the kubelet does with a ConfigMap: the file is a link through `..data`, which is
/// replaced in one step.
fn mount(volume: &Path, contents: &Path) {
    symlink(contents, volume.join("..data_tmp")).unwrap();
    std::fs::rename(volume.join("..data_tmp"), volume.join("..data")).unwrap();
}

#[test]
fn a_swapped_link_adds_and_removes_repositories_and_leaves_the_others_running() {
    let fleet = Fleet::new(&[("web.yaml", &deployment(APP))]);
    let volume = fleet.world.folder(&[]);
    let second = Remote::new(&fleet.world, &[("web.yaml", &deployment(APP))]);
    let place = |path: String| {
        mount(&volume, Path::new(&path).parent().unwrap());
        symlink("..data/tagpin.yaml", volume.join("tagpin.yaml")).unwrap();
        volume.join("tagpin.yaml").display().to_string()
    };
    let daemon = Daemon::start_with(&fleet.world, &fleet.settings, &[], place).ready();
    let swap = |settings: &Value| {
        let contents = fleet
            .world
            .folder(&[("tagpin.yaml", &settings.to_string())]);
        mount(&volume, &contents);
    };

    let mut settings = settings_of(&daemon);
    settings["repositories"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "second", "url": second.url}));
    swap(&settings);
    until("the new repository has had its pass", || {
        daemon.passes("second") == 1
    });
    assert_eq!(second.commits(), 2);
    assert_eq!(daemon.passes("fleet"), 1);

    settings["repositories"].as_array_mut().unwrap().remove(0);
    swap(&settings);
    until("the first repository is gone", || {
        !daemon.get("/metrics").body.contains("fleet")
    });
    let digest = fleet.registry.push("acme/app", "stable", "new");
    daemon.announce_push(APP);
    until("the other is updated", || {
        second.read("web.yaml").contains(&digest)
    });
    assert_eq!(fleet.remote.commits(), 2);
}

#[test]
fn an_invalid_file_leaves_the_old_config_in_force_and_sighup_reads_it_again() {
    let fleet = Fleet::new(&[("web.yaml", &deployment(APP))]);
    let daemon = Daemon::start(&fleet.world, &fleet.settings).ready();
    let mut settings = settings_of(&daemon);
    daemon.signal("HUP");
    daemon.wait_for_log("already in force");

    std::fs::write(&daemon.config_path, "version: 1\npolicis: []\n").unwrap();
    daemon.signal("HUP");
    daemon.wait_for_log("tagpin.yaml:2: policis: unknown key");
    let metrics = daemon.get("/metrics").body;
    assert!(metrics.contains("\ntagpin_config_valid 0\n"));
    assert!(daemon.get("/").body.contains("did you mean `policies`?"));
    let digest = fleet.registry.push("acme/app", "stable", "new");
    daemon.announce_push(APP);
    until("the old config still works", || {
        fleet.remote.read("web.yaml").contains(&digest)
    });

    settings["policies"][0]["pause"] = json!(true);
    settings["listen"] = json!("127.0.0.1:0");
    std::fs::write(&daemon.config_path, settings.to_string()).unwrap();
    daemon.signal("HUP");
    until("the new policy applies", || {
        daemon.status()["sites"][0]["outcome"] == "held"
    });
    assert_eq!(
        daemon.status()["warnings"],
        json!(["`listen` has changed; restart tagpin to apply it"])
    );
    assert_eq!(daemon.metric("config_valid"), 1);
    assert_eq!(daemon.passes("fleet"), 3);
}
