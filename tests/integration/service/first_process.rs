//! Tests what tagpin must do as a container's first process: handle the signals that stop it, and
//! reap the credential helpers that it starts.

use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::json;

use super::Daemon;
use crate::support::fake_registry::Auth;
use crate::support::fleet::{APP, Fleet};
use crate::support::process::until;
use crate::support::world::deployment;

/// A fleet whose registry needs this credential helper, and the file to which each run adds its
/// process id.
fn with_credential_helper(script: &str) -> (Fleet, PathBuf) {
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

/// Waits for the helper's first run, and gives its folder in `/proc`, which a process that has
/// ended keeps until it is reaped.
fn await_helper(runs: &Path) -> PathBuf {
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
        let (mut fleet, runs) = with_credential_helper(script);
        fleet.settings["registries"] = json!([fleet.registry.entry_with(json!({"timeout": "2s"}))]);
        let mut daemon = Daemon::start(&fleet.world, &fleet.settings);
        let helper = await_helper(&runs);
        until("the helper is reaped", || !helper.exists());
        daemon.signal("TERM");
        assert_eq!(daemon.exit_code(), Some(0), "{script}");
    }
}

#[test]
fn a_single_pass_handles_the_signals_that_stop_it() {
    for signal in ["TERM", "INT"] {
        let (fleet, runs) = with_credential_helper("exec sleep 600");
        let mut run = fleet
            .world
            .start(&["run", "--once", "--config", &fleet.config()]);
        await_helper(&runs);
        run.signal(signal);
        assert_eq!(run.exit_code(), Some(1));
        assert_eq!(fleet.remote.commits(), 1);
        assert!(run.log().contains("stopped by a signal"), "{}", run.log());
    }
}
