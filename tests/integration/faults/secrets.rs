//! A search of all that a full run shows or stores, at trace level, for every secret that it was given.

use std::path::Path;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chrono::TimeDelta;
use serde_json::{Value, json};

use super::daemon::{Daemon, HOOK_SECRET};
use super::relay::Fault;
use super::scene::Scene;
use crate::support::fake_forges::Forge;
use crate::support::fake_registry::{Auth, FakeRegistry, Reply, Request};
use crate::support::fleet::APP;
use crate::support::git_server::Remote;
use crate::support::gitea::new_ssh_key;
use crate::support::process::until;
use crate::support::real_registry::RealRegistry;
use crate::support::world::{World, deployment};

const PASSWORD: &str = "registry-s3cret";
const RECEIVER_PATH: &str = "receiver-s3cret";
const RECEIVER_KEY: &str = "signing-s3cret";

/// The full lines of a PEM file.
pub fn lines_of_key(path: &Path) -> Vec<String> {
    std::fs::read_to_string(path)
        .unwrap()
        .lines()
        .filter(|line| line.len() >= 64)
        .map(Into::into)
        .collect()
}

/// Looks for each secret as text, in hex and base64, and as Rust prints bytes.
#[track_caller]
pub fn assert_hidden(secrets: &[String], place: &str, text: &str) {
    for secret in secrets {
        let bytes = format!("{:?}", secret.as_bytes()).replace(['[', ']'], "");
        for form in [
            secret.clone(),
            hex::encode(secret),
            BASE64_STANDARD.encode(secret),
            bytes,
        ] {
            let line = text.lines().find(|line| line.contains(&form));
            assert_eq!(line, None, "{secret} is in {place}");
        }
    }
}

/// The credential in an `Authorization` header, and the password inside it.
fn credentials(header: &str) -> Vec<String> {
    let (scheme, value) = header.split_once(' ').unwrap();
    let login = (scheme == "Basic")
        .then(|| String::from_utf8(BASE64_STANDARD.decode(value).unwrap()).unwrap());
    login
        .map(|login| login.split_once(':').unwrap().1.into())
        .into_iter()
        .chain([value.into()])
        .collect()
}

fn stored_in(state_dir: &Path) -> impl Iterator<Item = (&'static str, String)> {
    let stored = ignore::WalkBuilder::new(state_dir)
        .standard_filters(false)
        .build()
        .flatten();
    let stored = stored.filter_map(|entry| std::fs::read(entry.path()).ok());
    stored.map(|bytes| {
        (
            "the state directory",
            String::from_utf8_lossy(&bytes).into_owned(),
        )
    })
}

/// Runs the commands that use credentials, and a daemon through an update, a broken answer and a refused login.
fn show_everything(scene: &mut Scene) -> Vec<(&'static str, String)> {
    let (config, mut shown) = (scene.config(), Vec::new());
    scene.change();
    for args in [
        &["doctor"][..],
        &["run", "--once", "--dry-run"],
        &["resolve", APP],
        &["run", "--once"],
    ] {
        shown.push((
            args[0],
            scene
                .world
                .tagpin(&[args, &["--config", &config]].concat())
                .exits(0)
                .text(),
        ));
    }
    let daemon = scene.daemon();
    scene.change();
    scene
        .relays
        .spoil("POST /acme/fleet.git/git-receive-pack", 0, Fault::Cut);
    daemon.hint(APP);
    scene.settles("the daemon");

    scene.registry.set_login(Some("robot:another"));
    shown.push(("a refused login", scene.world.once(&config).exits(1).text()));
    scene.forge.front().fail(
        " ",
        usize::MAX,
        crate::support::fake_forges::Fault::Status(401),
    );
    daemon.hint(APP);
    until("the status shows the refusal", || {
        daemon.get("/api/v1/status").contains("spoiled")
    });
    shown.extend(["/", "/api/v1/status", "/metrics"].map(|path| (path, daemon.get(path))));
    let log = daemon.stop();
    assert!(log.contains("DEBUG"), "{log}");
    shown.push(("the daemon's log", log));
    shown
}

#[test]
fn no_secret_is_shown_or_stored() {
    let (mut scene, receiver) = (Scene::new(), FakeRegistry::start());
    let registry =
        FakeRegistry::start().with_auth(Auth::Bearer, Some(&format!("robot:{PASSWORD}")));
    registry.push("acme/app", "stable", "first");
    scene.settings["registries"] =
        json!([registry.entry_with(json!({"username": "robot", "password": {"env": "PASSWORD"}}))]);
    scene.registry = Arc::new(registry);
    let (app, signing_key) = (
        scene.forge.install_app(TimeDelta::hours(1)),
        scene.world.folder(&[]).join("key"),
    );
    new_ssh_key(&signing_key, "ed25519");
    let app_key = app["githubApp"]["privateKey"]["file"]
        .as_str()
        .unwrap()
        .to_owned();
    scene.settings["repositories"][0]["auth"] = app;
    scene.settings["repositories"][0]["commit"] = json!({"signingKey": {"file": signing_key}});
    scene.settings["notify"] =
        json!([{"kind": "json", "url": {"env": "RECEIVER"}, "secret": {"env": "KEY"}}]);
    scene.world.set(
        "RECEIVER",
        format!("http://{}/{RECEIVER_PATH}", receiver.host),
    );
    for (name, value) in [
        ("PASSWORD", PASSWORD),
        ("KEY", RECEIVER_KEY),
        ("RUST_LOG", "trace"),
    ] {
        scene.world.set(name, value);
    }

    let mut shown = show_everything(&mut scene);
    shown.push((
        "git",
        scene
            .forge
            .remote
            .git(&["log", "--all", "--patch", "--format=raw"]),
    ));
    shown.push(("the pull requests", format!("{:?}", scene.forge.pulls())));
    assert!(!receiver.log().is_empty());
    shown.extend(
        receiver
            .log()
            .into_iter()
            .map(|message| ("a notification", message.body)),
    );
    shown.extend(stored_in(&scene.state_dir));

    // The tokens that it was issued on the way count too.
    let mut headers = scene.relays.authorizations();
    headers.extend(
        scene
            .registry
            .log()
            .iter()
            .filter_map(|request| request.headers.get("authorization").cloned()),
    );
    let mut secrets: Vec<_> = headers
        .iter()
        .flat_map(|header| credentials(header))
        .collect();
    assert!(
        secrets.iter().any(|secret| secret == PASSWORD)
            && secrets.iter().any(|secret| secret.starts_with("eyJ"))
    );
    secrets.extend([HOOK_SECRET, RECEIVER_PATH, RECEIVER_KEY].map(String::from));
    secrets.extend([lines_of_key(app_key.as_ref()), lines_of_key(&signing_key)].concat());
    shown
        .iter()
        .for_each(|(place, text)| assert_hidden(&secrets, place, text));
}

/// Each cloud, a host of its own, and the login that its registry wants.
const CLOUDS: [(&str, &str, &str); 3] = [
    (
        "aws",
        "123456789012.dkr.ecr.eu-west-1.amazonaws.com",
        "AWS:ecr-s3cret",
    ),
    (
        "gcp",
        "europe-docker.pkg.dev",
        "oauth2accesstoken:google-s3cret",
    ),
    (
        "azure",
        "acme.azurecr.io",
        "00000000-0000-0000-0000-000000000000:acr-s3cret",
    ),
];
const CLOUD_SECRETS: [&str; 5] = [
    "agent-s3cret",
    "key-s3cret",
    "session-s3cret",
    "pod-s3cret",
    "entra-s3cret",
];

/// One answer for the identity services of all three clouds, each of which takes its own fields.
fn identities() -> Value {
    let [_, key, session, _, entra] = CLOUD_SECRETS;
    json!({
        "AccessKeyId": "AKID", "SecretAccessKey": key, "Token": session, "Expiration": "2999-01-01T00:00:00Z",
        "authorizationData": [{"authorizationToken": BASE64_STANDARD.encode(CLOUDS[0].2)}],
        "access_token": entra,
    })
}

/// Refuses a request, and repeats all that is secret in it.
fn echo(request: &Request) -> Reply {
    let headers = ["authorization", "x-amz-security-token"]
        .map(|name| request.header(name))
        .join(" ");
    Reply::error(403, "ECHO", &format!("{headers} {}", request.body))
}

/// Points every cloud's identity services at one mock.
fn set_identities(world: &mut World, host: &str) {
    let [agent, _, _, pod, _] = CLOUD_SECRETS;
    for name in [
        "AWS_ENDPOINT_URL",
        "AWS_EC2_METADATA_SERVICE_ENDPOINT",
        "AZURE_AUTHORITY_HOST",
    ] {
        world.set(name, format!("http://{host}"));
    }
    world.set(
        "AWS_CONTAINER_CREDENTIALS_FULL_URI",
        format!("http://{host}/v1/credentials"),
    );
    world.set(
        "AZURE_FEDERATED_TOKEN_FILE",
        world.folder(&[("token", pod)]).join("token").display(),
    );
    for (name, value) in [
        ("AWS_CONTAINER_AUTHORIZATION_TOKEN", agent),
        ("GCE_METADATA_HOST", host),
        ("AZURE_CLIENT_ID", "client"),
        ("AZURE_TENANT_ID", "tenant"),
    ] {
        world.set(name, value);
    }
}

#[test]
fn no_cloud_credential_or_client_key_is_shown_or_stored() {
    let (mut world, identity, mutual) = (
        World::new(),
        FakeRegistry::start(),
        RealRegistry::start_mutual(),
    );
    set_identities(&mut world, &identity.host);
    world.set("RUST_LOG", "trace");
    identity.meddle(
        |request, _| match request.path.starts_with("/computeMetadata") {
            true => Reply::json(200, &json!({"access_token": "google-s3cret"})),
            false => Reply::json(200, &identities()),
        },
    );
    let registries = CLOUDS.map(|(.., login)| {
        FakeRegistry::start()
            .any_name()
            .with_auth(Auth::Basic, Some(login))
    });
    registries[2].meddle(|request, honest| match request.path.as_str() {
        "/oauth2/exchange" => Reply::json(200, &json!({"refresh_token": "acr-s3cret"})),
        _ => honest,
    });
    let [cert, key] = ["tls.crt", "tls.key"].map(|name| mutual.ca_file().with_file_name(name));
    let mut entries = vec![mutual.entry()];
    entries[0]["clientCert"] = json!({"cert": {"file": cert}, "key": {"file": key}});
    let tunnels = registries.iter().zip(CLOUDS);
    entries.extend(tunnels.map(|(tunnel, (cloud, host, _))| {
        tunnel.entry_with(json!({"host": host, "cloud": cloud}))
    }));
    let hosts = CLOUDS
        .map(|(_, host, _)| host)
        .into_iter()
        .chain([mutual.host.as_str()]);
    let manifests: Vec<_> = hosts
        .map(|host| deployment(&format!("{host}/app:1")))
        .collect();
    let (remote, state_dir) = (
        Remote::new(&world, &[("web.yaml", &manifests.join("---\n"))]),
        world.folder(&[]),
    );
    let settings = json!({"stateDir": state_dir, "registries": entries, "repositories": [{"name": "fleet", "url": remote.bare}]});

    let (config, mut shown) = (world.config(settings.clone()), Vec::new());
    // The registry that wants a certificate is empty, and says so only past the handshake.
    assert_eq!(
        world.once(&config).says("app:1").outcomes(),
        ["update", "update", "update", "failed"]
    );
    let mut show = |expected: &str| {
        shown.push((
            "doctor",
            world
                .tagpin(&["doctor", "--config", &config])
                .says(expected)
                .text(),
        ));
        let daemon = Daemon::start(&world, &settings, "");
        shown.extend(["/", "/api/v1/status", "/metrics"].map(|path| (path, daemon.get(path))));
        shown.push(("the daemon's log", daemon.stop()));
    };
    show("has no");
    registries.iter().for_each(|registry| {
        registry.meddle(|request, honest| {
            if request.header("authorization").is_empty() && request.body.is_empty() {
                honest
            } else {
                echo(request)
            }
        })
    });
    show("ECHO");
    identity.meddle(|request, _| echo(request));
    show("ECHO");
    shown.push((
        "git",
        remote.git(&["log", "--all", "--patch", "--format=raw"]),
    ));
    shown.extend(stored_in(&state_dir));

    let logins = CLOUDS
        .into_iter()
        .flat_map(|(.., login)| [login, login.split_once(':').unwrap().1]);
    let mut secrets: Vec<String> = logins.chain(CLOUD_SECRETS).map(Into::into).collect();
    secrets.extend(lines_of_key(&key));
    shown
        .iter()
        .for_each(|(place, text)| assert_hidden(&secrets, place, text));
}
