//! Docker's credential helpers.

use std::os::unix::fs::PermissionsExt;
use std::path::PathBuf;

use serde_json::{Value, json};

use super::{APP, manifests, many, pin, resolve};
use crate::support::fake_registry::{Auth, FakeRegistry};
use crate::support::process::until;
use crate::support::world::World;

const LOGIN: &str = r#"echo '{"Username": "bot", "Secret": "s3cret"}'"#;

/// Installs `docker-credential-test`, and gives its folder. Each run adds its argument and input to `runs` there.
fn install(world: &mut World, docker_config: Value, script: &str) -> PathBuf {
    let script =
        format!("#!/bin/sh\ncd \"$DOCKER_CONFIG\"\necho \"$1 $(cat)\" >> runs\n{script}\n");
    let folder = world.folder(&[
        ("docker-credential-test", &script),
        ("config.json", &docker_config.to_string()),
    ]);
    std::fs::set_permissions(
        folder.join("docker-credential-test"),
        PermissionsExt::from_mode(0o755),
    )
    .unwrap();
    world.set(
        "PATH",
        format!("{}:{}", folder.display(), world.env["PATH"]),
    );
    world.set("DOCKER_CONFIG", folder.display());
    world.set("RUST_LOG", "trace");
    folder
}

fn runs(folder: PathBuf) -> Vec<String> {
    std::fs::read_to_string(folder.join("runs"))
        .unwrap()
        .lines()
        .map(Into::into)
        .collect()
}

fn private(auth: Auth) -> FakeRegistry {
    FakeRegistry::start()
        .any_name()
        .with_auth(auth, Some("bot:s3cret"))
}

#[test]
fn one_run_of_a_helper_serves_every_image_of_its_host() {
    let identity_token = LOGIN.replace("bot", "<token>");
    for (auth, script) in [
        (Auth::Basic, LOGIN),
        (Auth::Bearer, LOGIN),
        (Auth::Bearer, &identity_token),
    ] {
        let (mut world, registry) = (World::new(), private(auth));
        let folder = install(
            &mut world,
            json!({"credHelpers": {&registry.host: "test"}}),
            script,
        );
        assert!(
            !pin(&world, registry.entry(), &many(20))
                .exits(0)
                .text()
                .contains("s3cret")
        );
        assert_eq!(runs(folder), [format!("get {}", registry.host)]);
    }
}

#[test]
fn a_store_that_has_nothing_leaves_public_images_readable() {
    let (mut world, registry) = (
        World::new(),
        FakeRegistry::start()
            .any_name()
            .with_auth(Auth::Bearer, None),
    );
    install(
        &mut world,
        json!({"credsStore": "test"}),
        "echo 'credentials not found in native keychain'; exit 1",
    );
    resolve(&world, registry.entry(), APP).exits(0);
    let closed = private(Auth::Basic);
    resolve(&world, closed.entry(), APP)
        .exits(1)
        .says("no login for it in docker-credential-test");
}

#[test]
fn a_refused_login_is_asked_for_again() {
    for auth in [Auth::Basic, Auth::Bearer] {
        let (mut world, registry) = (World::new(), private(auth));
        let script = format!(
            "if [ -e ran ]; then {LOGIN}; else touch ran; {}; fi",
            LOGIN.replace("s3cret", "stale")
        );
        let folder = install(&mut world, json!({"credsStore": "test"}), &script);
        pin(&world, registry.entry(), &many(20)).exits(0);
        assert_eq!(runs(folder).len(), 2);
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
        let (mut world, broken, other) = (
            World::new(),
            private(Auth::Basic),
            FakeRegistry::start().any_name(),
        );
        install(
            &mut world,
            json!({"credHelpers": {&broken.host: name}}),
            script,
        );
        let images = [&broken, &other].map(|registry| format!("{}/app:1", registry.host));
        let ran = world
            .pin(&manifests(&world, &images), &world.config(json!({})))
            .exits(1)
            .says(words);
        assert_eq!(ran.outcomes(), ["failed", "update"]);
        assert!(!ran.text().contains("s3cret"), "{}", ran.text());
    }
}

#[test]
fn a_helper_that_hangs_is_ended_with_all_that_it_started() {
    let (mut world, registry) = (World::new(), private(Auth::Basic));
    let folder = install(
        &mut world,
        json!({"credsStore": "test"}),
        "sleep 600 & echo $! > child; wait",
    );
    pin(
        &world,
        registry.entry_with(json!({"timeout": "3s"})),
        &many(4),
    )
    .exits(1)
    .says("timed out after 3s");
    let status = format!(
        "/proc/{}/stat",
        std::fs::read_to_string(folder.join("child"))
            .unwrap()
            .trim()
    );
    until("the helper's child ends", || {
        !std::fs::read_to_string(&status).is_ok_and(|stat| stat.contains("(sleep) S"))
    });
    assert!(runs(folder).len() < 4, "each image waited in turn");
}
