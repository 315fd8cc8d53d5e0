//! Challenges, tokens, and where credentials come from and go.

use std::sync::atomic::{AtomicBool, Ordering};

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::{APP, many, pin, resolve};
use crate::support::fake_registry::{Auth, FakeRegistry, Reply};
use crate::support::world::World;

const PASSWORD: &str = "s3cret: %&";
const LOGIN: &str = "bot:s3cret: %&";

fn private(auth: Auth) -> FakeRegistry {
    FakeRegistry::start()
        .any_name()
        .with_auth(auth, Some(LOGIN))
}

fn logged_in(world: &World, registry: &FakeRegistry, password: &str) -> Value {
    let file = world.folder(&[("password", password)]).join("password");
    registry.entry_with(json!({"username": "bot", "password": {"file": file}, "concurrency": 1}))
}

fn set_docker_auths(world: &mut World, auths: Value) {
    let folder = world.folder(&[("config.json", &json!({"auths": auths}).to_string())]);
    world.set("DOCKER_CONFIG", folder.display());
}

#[test]
fn a_hosts_challenge_is_collected_once() {
    for (auth, tokens) in [(Auth::Basic, 0), (Auth::Bearer, 10)] {
        let (world, registry) = (World::new(), private(auth));
        pin(&world, logged_in(&world, &registry, PASSWORD), &many(10)).exits(0);
        assert_eq!(
            ["manifests", "token", "ping"].map(|kind| registry.count(kind)),
            [21, tokens, 0]
        );
    }
}

#[test]
fn the_tags_of_one_repository_share_a_token() {
    let (world, registry) = (
        World::new(),
        FakeRegistry::start()
            .any_name()
            .with_auth(Auth::Bearer, None),
    );
    let images: Vec<_> = (0..30).map(|n| format!("{APP}-{n}")).collect();
    pin(&world, registry.entry(), &images).exits(0);
    assert_eq!(registry.count("token"), 1);
}

#[test]
fn an_expired_token_is_renewed_however_that_is_signalled() {
    for status in [400, 401, 403] {
        let (world, registry) = (
            World::new(),
            FakeRegistry::start()
                .any_name()
                .with_auth(Auth::Bearer, None),
        );
        let used = AtomicBool::new(false);
        registry.meddle(move |request, honest| {
            let expired = request.header("authorization").ends_with("token-1")
                && used.swap(true, Ordering::SeqCst);
            if expired {
                Reply::error(status, "DENIED", "token expired")
            } else {
                honest
            }
        });
        pin(&world, registry.entry(), &[APP]).exits(0);
        assert_eq!(registry.count("token"), 2);
    }
}

#[test]
fn a_password_that_is_rotated_mid_run_is_read_again() {
    let (world, registry) = (World::new(), private(Auth::Basic));
    let entry = logged_in(&world, &registry, "old");
    let file = entry["password"]["file"].as_str().unwrap().to_owned();
    registry.meddle(move |request, honest| {
        if !request.header("authorization").is_empty() {
            std::fs::write(&file, PASSWORD).unwrap();
        }
        honest
    });
    resolve(&world, entry, APP).exits(0);
}

#[test]
fn a_wrong_password_is_not_tried_for_every_image() {
    for auth in [Auth::Basic, Auth::Bearer] {
        let (world, registry) = (World::new(), private(auth));
        let ran = pin(&world, logged_in(&world, &registry, "wrong"), &many(200))
            .exits(1)
            .says("401 Unauthorized");
        assert_eq!(ran.outcomes(), ["failed"; 200]);
        assert!(
            registry.log().len() < 100,
            "{} requests",
            registry.log().len()
        );
    }
}

#[test]
fn a_registry_that_hides_private_images_is_asked_for_its_challenge() {
    let (world, registry) = (World::new(), private(Auth::Bearer));
    registry.meddle(|request, honest| {
        if request.kind == "manifests" && honest.status == 401 {
            Reply::new(404)
        } else {
            honest
        }
    });
    pin(&world, logged_in(&world, &registry, PASSWORD), &many(3)).exits(0);
    assert_eq!(registry.count("ping"), 1);
}

#[test]
fn no_secret_is_shown_even_if_the_server_echoes_it() {
    for auth in [Auth::Basic, Auth::Bearer] {
        let (mut world, registry) = (World::new(), private(auth));
        world.set("RUST_LOG", "trace");
        let entry = logged_in(&world, &registry, PASSWORD);
        let mut said = pin(&world, entry.clone(), &[APP]).exits(0).text();
        for kind in ["manifests", "token"]
            .into_iter()
            .take(if auth == Auth::Bearer { 2 } else { 1 })
        {
            registry.meddle(
                move |request, honest| match request.header("authorization") {
                    sent if request.kind == kind && !sent.is_empty() => {
                        Reply::error(401, "NO", &format!("{sent} {LOGIN}"))
                    }
                    _ => honest,
                },
            );
            said += &resolve(&world, entry.clone(), APP)
                .exits(1)
                .says("bot:***")
                .says("login from the file")
                .text();
        }
        for secret in ["s3cret", "opaque-token", &BASE64_STANDARD.encode(LOGIN)] {
            assert!(!said.contains(secret), "{said}");
        }
    }
}

#[test]
fn dockers_config_gives_passwords_and_identity_tokens() {
    let password = json!({"auth": BASE64_STANDARD.encode(LOGIN)});
    let identity = json!({"identitytoken": PASSWORD});
    for (auth, entry) in [
        (Auth::Basic, &password),
        (Auth::Bearer, &password),
        (Auth::Bearer, &identity),
    ] {
        let (mut world, registry) = (World::new(), private(auth));
        let image = format!("{}/acme/app", registry.host);
        world
            .tagpin(&["resolve", &image])
            .exits(1)
            .says("no login for it in")
            .says("docker login");
        set_docker_auths(
            &mut world,
            json!({format!("https://{}/v1/", registry.host): entry}),
        );
        world.tagpin(&["resolve", &image]).exits(0);
    }
}

#[test]
fn a_mirror_never_gets_the_login_of_the_registry_that_it_stands_for() {
    let (mut world, mirror) = (World::new(), private(Auth::Basic));
    set_docker_auths(
        &mut world,
        json!({"registry.example": {"auth": BASE64_STANDARD.encode(LOGIN)}}),
    );
    resolve(&world, mirror.entry(), APP).exits(1);
    assert!(
        mirror
            .log()
            .iter()
            .all(|request| request.header("authorization").is_empty())
    );
}

#[test]
fn a_host_with_a_path_gives_each_team_its_own_login() {
    let (mut world, registry) = (World::new(), private(Auth::Basic));
    world.set("PASSWORD", PASSWORD);
    let team = json!({"host": format!("{}/team", registry.host), "username": "bot", "password": {"env": "PASSWORD"}});
    let images = ["team/app", "teams/app"].map(|path| format!("{}/{path}:1", registry.host));
    assert_eq!(
        pin(&world, team, &images).exits(1).outcomes(),
        ["update", "failed"]
    );
}

#[test]
fn a_login_follows_no_redirect_and_answers_no_strangers_challenge() {
    let (world, registry, store) = (
        World::new(),
        private(Auth::Basic),
        FakeRegistry::start().any_name(),
    );
    let elsewhere = store.host.clone();
    registry.meddle(move |request, honest| {
        let target = format!(
            "http://{elsewhere}/v2/{}/manifests/{}",
            request.repository, request.reference
        );
        if honest.status == 401 {
            honest
        } else {
            Reply::new(307).header("location", &target)
        }
    });
    let entry = logged_in(&world, &registry, PASSWORD);
    pin(&world, entry.clone(), &[APP])
        .exits(0)
        .says(&store.digest("acme/app", "stable"));
    let store = store.with_auth(Auth::Bearer, None);
    resolve(&world, entry, APP)
        .exits(1)
        .says("a login never follows a redirect");
    assert!(
        store.log().iter().all(
            |request| request.kind == "manifests" && request.header("authorization").is_empty()
        )
    );
}

#[test]
fn doctor_proves_a_login_without_an_image_and_says_when_it_cannot() {
    let doctor = |registry: &FakeRegistry, password| {
        let world = World::new();
        let config = world.config(json!({"registries": [logged_in(&world, registry, password)]}));
        world.tagpin(&["doctor", "--config", &config])
    };
    for auth in [Auth::Basic, Auth::Bearer] {
        doctor(&private(auth), PASSWORD).says("the login is accepted");
        doctor(&private(auth), "wrong").exits(1).says("401");
    }
    // Some token services answer a wrong password with a stranger's token.
    let lenient = private(Auth::Bearer);
    lenient.meddle(|request, honest| {
        if request.kind == "token" {
            Reply::json(200, &json!({"token": "guest"}))
        } else {
            honest
        }
    });
    doctor(&lenient, "wrong").exits(1).says("401");
    doctor(&FakeRegistry::start(), PASSWORD).says("the login is untested");
}
