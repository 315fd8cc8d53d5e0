//! Runs tagpin at trace level, and searches all that it shows or stores for every secret it had.

use std::path::Path;
use std::sync::Arc;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use chrono::TimeDelta;
use serde_json::{Value, json};

use super::daemon::{Daemon, HOOK_SECRET};
use super::fixture::Fixture;
use super::leaks::{Exposed, lines_of_key};
use super::relay::Fault;
use crate::support::fake_forges::{self, Forge};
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

/// Replaces the fixture's registry with one that demands [`PASSWORD`].
fn use_private_registry(fixture: &mut Fixture) {
    let login = format!("robot:{PASSWORD}");
    let registry = FakeRegistry::start().with_auth(Auth::Bearer, Some(&login));
    registry.push("acme/app", "stable", "first");
    let entry = registry.entry_with(json!({"username": "robot", "password": {"env": "PASSWORD"}}));
    fixture.settings["registries"] = json!([entry]);
    fixture.registry = Arc::new(registry);
    fixture.world.set("PASSWORD", PASSWORD);
}

/// Has tagpin log in as a GitHub App, and gives the lines of the App's private key.
fn use_github_app(fixture: &mut Fixture) -> Vec<String> {
    let auth = fixture.forge.install_app(TimeDelta::hours(1));
    let key_file = auth["githubApp"]["privateKey"]["file"].as_str().unwrap();
    let key = lines_of_key(Path::new(key_file));
    fixture.settings["repositories"][0]["auth"] = auth;
    key
}

/// Has tagpin sign its commits, and gives the lines of the private key.
fn use_signing_key(fixture: &mut Fixture) -> Vec<String> {
    let key_file = fixture.world.folder(&[]).join("key");
    new_ssh_key(&key_file, "ed25519");
    fixture.settings["repositories"][0]["commit"] = json!({"signingKey": {"file": key_file}});
    lines_of_key(&key_file)
}

/// Has tagpin send signed notifications to a secret URL, and gives the server that receives them.
fn use_notifications(fixture: &mut Fixture) -> FakeRegistry {
    let receiver = FakeRegistry::start();
    fixture.settings["notify"] =
        json!([{"kind": "json", "url": {"env": "RECEIVER"}, "secret": {"env": "KEY"}}]);
    let url = format!("http://{}/{RECEIVER_PATH}", receiver.host);
    fixture.world.set("RECEIVER", url);
    fixture.world.set("KEY", RECEIVER_KEY);
    receiver
}

/// Runs each command that uses credentials.
fn run_commands(fixture: &mut Fixture, exposed: &mut Exposed) {
    let config = fixture.config();
    fixture.edit_and_release();
    let commands: [&[&str]; 4] = [
        &["doctor"],
        &["run", "--once", "--dry-run"],
        &["resolve", APP],
        &["run", "--once"],
    ];
    for command in commands {
        let args = [command, &["--config", &config]].concat();
        let ran = fixture.world.tagpin(&args).exits(0);
        exposed.add(command[0], ran.text());
    }
}

/// Runs a daemon through an update, a broken answer and a refused login.
fn run_daemon(fixture: &mut Fixture, exposed: &mut Exposed) {
    let daemon = fixture.start_daemon();
    fixture.edit_and_release();
    let push = "POST /acme/fleet.git/git-receive-pack";
    fixture.relays.spoil(push, 0, Fault::Cut);
    daemon.send_webhook(APP);
    fixture.wait_until_converged("the daemon");

    fixture.registry.set_login(Some("robot:another"));
    exposed.add("a refused login", fixture.once().exits(1).text());
    let refusal = fake_forges::Fault::Status(401);
    fixture.forge.front().fail(" ", usize::MAX, refusal);
    daemon.send_webhook(APP);
    until("the status shows the refusal", || {
        daemon.get("/api/v1/status").contains("spoiled")
    });

    exposed.add_status_pages(&daemon);
    let log = daemon.stop();
    assert!(log.contains("DEBUG"), "{log}");
    exposed.add("the daemon's log", log);
}

/// The credential in each `Authorization` header that tagpin sent, and the password inside each
/// Basic one. They include the tokens that it was issued on the way.
fn credentials_sent(fixture: &Fixture) -> Vec<String> {
    let mut headers = fixture.relays.authorizations();
    for request in fixture.registry.log() {
        if let Some(header) = request.headers.get("authorization") {
            headers.insert(header.clone());
        }
    }
    let mut credentials = Vec::new();
    for header in &headers {
        let (scheme, credential) = header.split_once(' ').unwrap();
        credentials.push(credential.to_owned());
        if scheme == "Basic" {
            let login = BASE64_STANDARD.decode(credential).unwrap();
            let login = String::from_utf8(login).unwrap();
            let (_, password) = login.split_once(':').unwrap();
            credentials.push(password.to_owned());
        }
    }
    credentials
}

#[test]
fn no_secret_is_shown_or_stored() {
    let mut fixture = Fixture::new();
    fixture.world.set("RUST_LOG", "trace");
    use_private_registry(&mut fixture);
    let app_key = use_github_app(&mut fixture);
    let signing_key = use_signing_key(&mut fixture);
    let receiver = use_notifications(&mut fixture);

    let mut exposed = Exposed::default();
    run_commands(&mut fixture, &mut exposed);
    run_daemon(&mut fixture, &mut exposed);
    exposed.add_history(&fixture.forge.remote);
    exposed.add("the pull requests", format!("{:?}", fixture.forge.pulls()));
    assert!(!receiver.log().is_empty());
    for notification in receiver.log() {
        exposed.add("a notification", notification.body);
    }
    exposed.add_state_directory(&fixture.state_dir);

    let mut secrets = credentials_sent(&fixture);
    assert!(secrets.iter().any(|secret| secret == PASSWORD));
    // The App's JWT starts with these letters.
    assert!(secrets.iter().any(|secret| secret.starts_with("eyJ")));
    secrets.extend([HOOK_SECRET, RECEIVER_PATH, RECEIVER_KEY].map(String::from));
    secrets.extend(app_key);
    secrets.extend(signing_key);
    exposed.assert_hides(&secrets);
}

/// A cloud, a registry host of its own, and the login that this registry wants.
struct Cloud {
    name: &'static str,
    host: &'static str,
    login: &'static str,
}

const AWS: Cloud = Cloud {
    name: "aws",
    host: "123456789012.dkr.ecr.eu-west-1.amazonaws.com",
    login: "AWS:ecr-s3cret",
};
const GOOGLE: Cloud = Cloud {
    name: "gcp",
    host: "europe-docker.pkg.dev",
    login: "oauth2accesstoken:google-s3cret",
};
const AZURE: Cloud = Cloud {
    name: "azure",
    host: "acme.azurecr.io",
    login: "00000000-0000-0000-0000-000000000000:acr-s3cret",
};
const CLOUDS: [Cloud; 3] = [AWS, GOOGLE, AZURE];

const AWS_AGENT_TOKEN: &str = "agent-s3cret";
const AWS_SECRET_KEY: &str = "key-s3cret";
const AWS_SESSION_TOKEN: &str = "session-s3cret";
const AZURE_POD_TOKEN: &str = "pod-s3cret";
const AZURE_ENTRA_TOKEN: &str = "entra-s3cret";

fn cloud_secrets() -> Vec<String> {
    let mut secrets = vec![
        AWS_AGENT_TOKEN,
        AWS_SECRET_KEY,
        AWS_SESSION_TOKEN,
        AZURE_POD_TOKEN,
        AZURE_ENTRA_TOKEN,
    ];
    for cloud in CLOUDS {
        let (_, password) = cloud.login.split_once(':').unwrap();
        secrets.extend([cloud.login, password]);
    }
    secrets.into_iter().map(Into::into).collect()
}

/// Starts one mock, and points every cloud's identity services at it.
fn start_identity_services(world: &mut World) -> FakeRegistry {
    let mock = FakeRegistry::start();
    mock.meddle(|request, _| identity_reply(request));
    let url = format!("http://{}", mock.host);
    world.set("AWS_ENDPOINT_URL", &url);
    world.set("AWS_EC2_METADATA_SERVICE_ENDPOINT", &url);
    world.set(
        "AWS_CONTAINER_CREDENTIALS_FULL_URI",
        format!("{url}/v1/credentials"),
    );
    world.set("AWS_CONTAINER_AUTHORIZATION_TOKEN", AWS_AGENT_TOKEN);
    world.set("GCE_METADATA_HOST", &mock.host);
    world.set("AZURE_AUTHORITY_HOST", &url);
    let token_file = world.file("token", AZURE_POD_TOKEN);
    world.set("AZURE_FEDERATED_TOKEN_FILE", token_file.display());
    world.set("AZURE_CLIENT_ID", "client");
    world.set("AZURE_TENANT_ID", "tenant");
    mock
}

fn identity_reply(request: &Request) -> Reply {
    if request.path.starts_with("/computeMetadata") {
        return Reply::json(200, &json!({"access_token": "google-s3cret"}));
    }
    // One answer serves AWS's agent, ECR and Azure's Entra, because each reads its own fields.
    let answer = json!({
        "AccessKeyId": "AKID",
        "SecretAccessKey": AWS_SECRET_KEY,
        "Token": AWS_SESSION_TOKEN,
        "Expiration": "2999-01-01T00:00:00Z",
        "authorizationData": [{"authorizationToken": BASE64_STANDARD.encode(AWS.login)}],
        "access_token": AZURE_ENTRA_TOKEN,
    });
    Reply::json(200, &answer)
}

/// Starts the fake that stands in for a cloud's registry.
fn start_registry(cloud: Cloud) -> FakeRegistry {
    let registry = FakeRegistry::start()
        .any_name()
        .with_auth(Auth::Basic, Some(cloud.login));
    if cloud.name == AZURE.name {
        let password = Reply::json(200, &json!({"refresh_token": "acr-s3cret"}));
        registry.reply_when(|request| request.path == "/oauth2/exchange", password);
    }
    registry
}

/// Refuses a request, and repeats all that is secret in it.
fn echo(request: &Request) -> Reply {
    let login = request.header("authorization");
    let session = request.header("x-amz-security-token");
    Reply::error(403, "ECHO", &format!("{login} {session} {}", request.body))
}

fn echo_unless_anonymous(request: &Request, honest: Reply) -> Reply {
    let is_anonymous = request.header("authorization").is_empty() && request.body.is_empty();
    if is_anonymous { honest } else { echo(request) }
}

/// Runs `doctor`, which must say the `expected` words, and then a daemon.
fn run_doctor_and_daemon(world: &World, settings: &Value, expected: &str, exposed: &mut Exposed) {
    let config = world.config(settings.clone());
    let doctor = world.tagpin(&["doctor", "--config", &config]);
    exposed.add("doctor", doctor.says(expected).text());
    let daemon = Daemon::start(world, settings);
    exposed.add_status_pages(&daemon);
    exposed.add("the daemon's log", daemon.stop());
}

#[test]
fn no_cloud_credential_or_client_key_is_shown_or_stored() {
    let mut world = World::new();
    world.set("RUST_LOG", "trace");
    let identity = start_identity_services(&mut world);
    let cloud_registries = CLOUDS.map(start_registry);
    let mutual = RealRegistry::start_mutual();
    let client_key = mutual.file("tls.key");
    let mut mutual_entry = mutual.entry();
    mutual_entry["clientCert"] =
        json!({"cert": {"file": mutual.file("tls.crt")}, "key": {"file": client_key}});

    let mut entries = vec![mutual_entry];
    let mut manifests = Vec::new();
    for (registry, cloud) in cloud_registries.iter().zip(CLOUDS) {
        entries.push(registry.entry_with(json!({"host": cloud.host, "cloud": cloud.name})));
        manifests.push(deployment(&format!("{}/app:1", cloud.host)));
    }
    manifests.push(deployment(&format!("{}/app:1", mutual.host)));
    let remote = Remote::new(&world, &[("web.yaml", &manifests.join("---\n"))]);
    let state_dir = world.folder(&[]);
    let settings = json!({
        "stateDir": state_dir,
        "registries": entries,
        "repositories": [{"name": "fleet", "url": remote.bare}],
    });

    // The registry that wants a certificate is empty, and says so only past the handshake.
    let ran = world.once(&world.config(settings.clone())).says("app:1");
    assert_eq!(ran.outcomes(), ["update", "update", "update", "failed"]);

    // First every login works. Then the registries echo secrets, and then the identity services do.
    let mut exposed = Exposed::default();
    run_doctor_and_daemon(&world, &settings, "has no", &mut exposed);
    for registry in &cloud_registries {
        registry.meddle(echo_unless_anonymous);
    }
    run_doctor_and_daemon(&world, &settings, "ECHO", &mut exposed);
    identity.meddle(|request, _| echo(request));
    run_doctor_and_daemon(&world, &settings, "ECHO", &mut exposed);
    exposed.add_history(&remote);
    exposed.add_state_directory(&state_dir);

    let mut secrets = cloud_secrets();
    secrets.extend(lines_of_key(&client_key));
    exposed.assert_hides(&secrets);
}
