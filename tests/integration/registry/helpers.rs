//! Logins that come from Docker's credential helpers, which are shell scripts here.

use std::fs::Permissions;
use std::os::unix::fs::PermissionsExt;
use std::path::{Path, PathBuf};

use serde_json::{Value, json};

use super::{APP, manifests, many_images, pin, public_registry_with_tokens, resolve};
use crate::support::fake_registry::{Auth, FakeRegistry};
use crate::support::process::until;
use crate::support::world::World;

/// The script of a helper that knows the right login.
const PRINT_LOGIN: &str = r#"echo '{"Username": "bot", "Secret": "s3cret"}'"#;

/// Installs `docker-credential-test` and Docker's config, and gives their folder. Each run of the
/// helper adds its argument and input to the file `runs` there.
fn install_helper(world: &mut World, docker_config: Value, script: &str) -> PathBuf {
    let script =
        format!("#!/bin/sh\ncd \"$DOCKER_CONFIG\"\necho \"$1 $(cat)\" >> runs\n{script}\n");
    let folder = world.folder(&[
        ("docker-credential-test", &script),
        ("config.json", &docker_config.to_string()),
    ]);
    let helper = folder.join("docker-credential-test");
    std::fs::set_permissions(helper, Permissions::from_mode(0o755)).unwrap();
    let path = format!("{}:{}", folder.display(), world.env["PATH"]);
    world.set("PATH", path);
    world.set("DOCKER_CONFIG", folder.display());
    world.set("RUST_LOG", "trace");
    folder
}

/// A line for each run of the helper so far.
fn helper_runs(folder: &Path) -> Vec<String> {
    let runs = std::fs::read_to_string(folder.join("runs")).unwrap();
    runs.lines().map(Into::into).collect()
}

fn is_sleep_running(pid: &str) -> bool {
    let stat = std::fs::read_to_string(format!("/proc/{pid}/stat"));
    stat.is_ok_and(|stat| stat.contains("(sleep) S"))
}

fn private_registry(auth: Auth) -> FakeRegistry {
    FakeRegistry::start()
        .any_name()
        .with_auth(auth, Some("bot:s3cret"))
}

#[test]
fn one_run_of_a_helper_serves_every_image_of_its_host() {
    let identity_token = PRINT_LOGIN.replace("bot", "<token>");
    for (auth, script) in [
        (Auth::Basic, PRINT_LOGIN),
        (Auth::Bearer, PRINT_LOGIN),
        (Auth::Bearer, &identity_token),
    ] {
        let mut world = World::new();
        let registry = private_registry(auth);
        let docker_config = json!({"credHelpers": {&registry.host: "test"}});
        let folder = install_helper(&mut world, docker_config, script);

        let ran = pin(&world, registry.entry(), &many_images(20)).exits(0);

        assert!(!ran.text().contains("s3cret"));
        assert_eq!(helper_runs(&folder), [format!("get {}", registry.host)]);
    }
}

#[test]
fn a_store_that_has_nothing_leaves_public_images_readable() {
    let mut world = World::new();
    let registry = public_registry_with_tokens();
    let script = "echo 'credentials not found in native keychain'; exit 1";
    install_helper(&mut world, json!({"credsStore": "test"}), script);
    resolve(&world, registry.entry(), APP).exits(0);
    let closed = private_registry(Auth::Basic);
    resolve(&world, closed.entry(), APP)
        .exits(1)
        .says("no login for it in docker-credential-test");
}

#[test]
fn a_refused_login_is_asked_for_again() {
    for auth in [Auth::Basic, Auth::Bearer] {
        let mut world = World::new();
        let registry = private_registry(auth);
        let print_stale_login = PRINT_LOGIN.replace("s3cret", "stale");
        let script =
            format!("if [ -e ran ]; then {PRINT_LOGIN}; else touch ran; {print_stale_login}; fi");
        let folder = install_helper(&mut world, json!({"credsStore": "test"}), &script);
        pin(&world, registry.entry(), &many_images(20)).exits(0);
        assert_eq!(helper_runs(&folder).len(), 2);
    }
}

#[test]
fn a_broken_helper_fails_its_own_registry_and_is_never_quoted() {
    for (name, script, words) in [
        ("test", "echo s3cret; echo s3cret >&2", "other than JSON"),
        (
            "test",
            r#"echo '{"Secret": ["s3cret"]}'"#,
            "other than JSON",
        ),
        (
            "test",
            "echo s3cret; echo s3cret >&2; exit 3",
            "exit status: 3",
        ),
        ("test", "yes s3cret", "docker-credential-test get"),
        ("absent", "", "docker-credential-absent cannot be started"),
    ] {
        let mut world = World::new();
        let broken = private_registry(Auth::Basic);
        let other = FakeRegistry::start().any_name();
        let docker_config = json!({"credHelpers": {&broken.host: name}});
        install_helper(&mut world, docker_config, script);
        let images = [&broken, &other].map(|registry| format!("{}/app:1", registry.host));
        let folder = manifests(&world, &images);
        let config = world.config(json!({}));

        let ran = world.pin(&folder, &config).exits(1).says(words);

        assert_eq!(ran.outcomes(), ["failed", "update"]);
        assert!(!ran.text().contains("s3cret"), "{}", ran.text());
    }
}

#[test]
fn a_helper_that_hangs_is_ended_with_all_that_it_started() {
    let mut world = World::new();
    let registry = private_registry(Auth::Basic);
    let script = "sleep 600 & echo $! > child; wait";
    let folder = install_helper(&mut world, json!({"credsStore": "test"}), script);
    let entry = registry.entry_with(json!({"timeout": "3s"}));

    pin(&world, entry, &many_images(4))
        .exits(1)
        .says("timed out after 3s");

    let child = std::fs::read_to_string(folder.join("child")).unwrap();
    until("the helper's child ends", || {
        !is_sleep_running(child.trim())
    });
    assert!(helper_runs(&folder).len() < 4, "each image waited in turn");
}
