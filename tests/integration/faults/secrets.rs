//! A search of all that a full run shows or stores, at trace level, for every secret that it was given.

use std::path::Path;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chrono::TimeDelta;
use serde_json::json;

use super::daemon::HOOK_SECRET;
use super::relay::Fault;
use super::scene::Scene;
use crate::support::fake_forges::Forge;
use crate::support::fake_registry::{Auth, FakeRegistry};
use crate::support::fleet::APP;
use crate::support::gitea::new_ssh_key;
use crate::support::process::until;

const PASSWORD: &str = "registry-s3cret";
const RECEIVER_PATH: &str = "receiver-s3cret";
const RECEIVER_KEY: &str = "signing-s3cret";

/// The full lines of a PEM file.
pub fn lines_of_key(path: &Path) -> Vec<String> {
    std::fs::read_to_string(path).unwrap().lines().filter(|line| line.len() >= 64).map(Into::into).collect()
}

/// Looks for each secret as text, in hex and base64, and as Rust prints bytes.
#[track_caller]
pub fn assert_hidden(secrets: &[String], place: &str, text: &str) {
    for secret in secrets {
        let bytes = format!("{:?}", secret.as_bytes()).replace(['[', ']'], "");
        for form in [secret.clone(), hex::encode(secret), BASE64_STANDARD.encode(secret), bytes] {
            let line = text.lines().find(|line| line.contains(&form));
            assert_eq!(line, None, "{secret} is in {place}");
        }
    }
}

/// The credential in an `Authorization` header, and the password inside it.
fn credentials(header: &str) -> Vec<String> {
    let (scheme, value) = header.split_once(' ').unwrap();
    let login = (scheme == "Basic").then(|| String::from_utf8(BASE64_STANDARD.decode(value).unwrap()).unwrap());
    login.map(|login| login.split_once(':').unwrap().1.into()).into_iter().chain([value.into()]).collect()
}

/// Runs the commands that use credentials, and a daemon through an update, a broken answer and a refused login.
fn show_everything(scene: &mut Scene) -> Vec<(&'static str, String)> {
    let (config, mut shown) = (scene.config(), Vec::new());
    scene.change();
    for args in [&["doctor"][..], &["run", "--once", "--dry-run"], &["resolve", APP], &["run", "--once"]] {
        shown.push((args[0], scene.world.tagpin(&[args, &["--config", &config]].concat()).exits(0).text()));
    }
    let daemon = scene.daemon();
    scene.change();
    scene.relays.spoil("POST /acme/fleet.git/git-receive-pack", 0, Fault::Cut);
    daemon.hint(APP);
    scene.settles("the daemon");

    scene.registry.set_login(Some("robot:another"));
    shown.push(("a refused login", scene.world.once(&config).exits(1).text()));
    scene.forge.front().fail(" ", usize::MAX, crate::support::fake_forges::Fault::Status(401));
    daemon.hint(APP);
    until("the status shows the refusal", || daemon.get("/api/v1/status").contains("spoiled"));
    shown.extend(["/", "/api/v1/status", "/metrics"].map(|path| (path, daemon.get(path))));
    let log = daemon.stop();
    assert!(log.contains("DEBUG"), "{log}");
    shown.push(("the daemon's log", log));
    shown
}

#[test]
fn no_secret_is_shown_or_stored() {
    let (mut scene, receiver) = (Scene::new(), FakeRegistry::start());
    let registry = FakeRegistry::start().with_auth(Auth::Bearer, Some(&format!("robot:{PASSWORD}")));
    registry.push("acme/app", "stable", "first");
    scene.settings["registries"] =
        json!([registry.entry_with(json!({"username": "robot", "password": {"env": "PASSWORD"}}))]);
    scene.registry = Arc::new(registry);
    let (app, signing_key) = (scene.forge.install_app(TimeDelta::hours(1)), scene.world.folder(&[]).join("key"));
    new_ssh_key(&signing_key, "ed25519");
    let app_key = app["githubApp"]["privateKey"]["file"].as_str().unwrap().to_owned();
    scene.settings["repositories"][0]["auth"] = app;
    scene.settings["repositories"][0]["commit"] = json!({"signingKey": {"file": signing_key}});
    scene.settings["notify"] = json!([{"kind": "json", "url": {"env": "RECEIVER"}, "secret": {"env": "KEY"}}]);
    scene.world.set("RECEIVER", format!("http://{}/{RECEIVER_PATH}", receiver.host));
    for (name, value) in [("PASSWORD", PASSWORD), ("KEY", RECEIVER_KEY), ("RUST_LOG", "trace")] {
        scene.world.set(name, value);
    }

    let mut shown = show_everything(&mut scene);
    shown.push(("git", scene.forge.remote.git(&["log", "--all", "--patch", "--format=raw"])));
    shown.push(("the pull requests", format!("{:?}", scene.forge.pulls())));
    assert!(!receiver.log().is_empty());
    shown.extend(receiver.log().into_iter().map(|message| ("a notification", message.body)));
    let stored = ignore::WalkBuilder::new(&scene.state_dir).standard_filters(false).build().flatten();
    let stored = stored.filter_map(|entry| std::fs::read(entry.path()).ok());
    shown.extend(stored.map(|bytes| ("the state directory", String::from_utf8_lossy(&bytes).into_owned())));

    // The tokens that it was issued on the way count too.
    let mut headers = scene.relays.authorizations();
    headers.extend(scene.registry.log().iter().filter_map(|request| request.headers.get("authorization").cloned()));
    let mut secrets: Vec<_> = headers.iter().flat_map(|header| credentials(header)).collect();
    assert!(secrets.iter().any(|secret| secret == PASSWORD) && secrets.iter().any(|secret| secret.starts_with("eyJ")));
    secrets.extend([HOOK_SECRET, RECEIVER_PATH, RECEIVER_KEY].map(String::from));
    secrets.extend([lines_of_key(app_key.as_ref()), lines_of_key(&signing_key)].concat());
    shown.iter().for_each(|(place, text)| assert_hidden(&secrets, place, text));
}
