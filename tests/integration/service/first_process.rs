//! What a container's first process owes: it handles the signals that stop it, and reaps what it starts.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::Daemon;
use crate::support::fake_registry::Auth;
use crate::support::fleet::{APP, Fleet};
use crate::support::process::until;
use crate::support::world::deployment;

/// A fleet whose registry needs this credential helper, and the file to which each run adds its process id.
fn helped_by(script: &str) -> (Fleet, PathBuf) {
    let mut fleet = Fleet::new(&[("web.yaml", &deployment(APP))]);
    fleet.registry = fleet.registry.with_auth(Auth::Basic, Some("bot:s3cret"));
    let script = format!("#!/bin/sh\necho $$ >> \"$DOCKER_CONFIG/runs\"\n{script}\n");
    let config = json!({"credsStore": "test"}).to_string();
    let folder = fleet.world.folder(&[
        ("docker-credential-test", &script),
        ("config.json", &config),
        ("runs", ""),
    ]);
    std::fs::set_permissions(
        folder.join("docker-credential-test"),
        PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    fleet.world.set(
        "PATH",
        format!("{}:{}", folder.display(), fleet.world.env["PATH"]),
    );
    fleet.world.set("DOCKER_CONFIG", folder.display());
    (fleet, folder.join("runs"))
}

/// The helper's folder in `/proc`, which a process that has ended keeps until it is reaped.
fn first_run(runs: &Path) -> PathBuf {
    let read = || std::fs::read_to_string(runs).unwrap();
    until("the helper runs", || read().contains('\n'));
    Path::new("/proc").join(read().lines().next().unwrap())
}

#[test]
fn a_helper_is_reaped_whether_it_answers_fails_or_hangs() {
    for script in [
        r#"echo '{"Username": "bot", "Secret": "s3cret"}'"#,
        "exit 3",
        "exec sleep 600",
    ] {
        let (mut fleet, runs) = helped_by(script);
        fleet.settings["registries"] = json!([fleet.registry.entry_with(json!({"timeout": "2s"}))]);
        let mut daemon = Daemon::start(&fleet.world, &fleet.settings);
        let helper = first_run(&runs);
        until("the helper is reaped", || !helper.exists());
        daemon.signal("TERM");
        assert_eq!(daemon.exit_code(), Some(0), "{script}");
    }
}

#[test]
fn a_single_pass_handles_the_signals_that_stop_it() {
    for signal in ["TERM", "INT"] {
        let (fleet, runs) = helped_by("exec sleep 600");
        let mut run = fleet
            .world
            .start(&["run", "--once", "--config", &fleet.config()]);
        first_run(&runs);
        run.signal(signal);
        assert_eq!((run.exit_code(), fleet.remote.commits()), (Some(1), 1));
        assert!(run.log().contains("stopped by a signal"), "{}", run.log());
    }
}
