//! Artifact Registry.

use std::time::Duration;

use serde_json::json;

use super::Scene;
use crate::support::fake_registry::{Auth, FakeRegistry, Reply, Request};

const HOST: &str = "europe-docker.pkg.dev";
const METADATA: &str = "/computeMetadata/v1/instance/service-accounts/default/token";

fn scene() -> Scene {
    Scene::new("gcp", Auth::Bearer, "oauth2accesstoken:access-s3cret")
}

fn metadata(request: &Request, seconds: f64) -> Option<Reply> {
    let is_right = request.path == METADATA && request.header("metadata-flavor") == "Google";
    is_right.then(|| {
        Reply::json(
            200,
            &json!({"access_token": "access-s3cret", "expires_in": seconds}),
        )
    })
}

#[test]
fn the_metadata_servers_token_serves_all_images() {
    let scene = scene();
    scene.serve(|request, _| metadata(request, 3599.0));
    scene.pin(HOST).exits(0);
    assert_eq!(scene.paths_asked(), [METADATA]);
    scene.serve(|_, _| Some(Reply::json(200, &json!({"token": "s3cret"}))));
    scene.pin(HOST).exits(1).says("sent no token");
}

#[test]
fn a_token_is_renewed_by_time_without_being_refused() {
    let scene = scene();
    scene.serve(|request, count| metadata(request, if count == 0 { 0.01 } else { 3599.0 }));
    scene.registry.meddle(|_, honest| {
        std::thread::sleep(Duration::from_millis(10));
        honest
    });
    scene.pin(HOST).exits(0);
    assert_eq!(scene.paths_asked().len(), 2);
}

#[test]
fn the_token_goes_to_no_token_service_outside_the_cloud() {
    let (scene, stranger) = (scene(), FakeRegistry::start());
    scene.serve(|request, _| metadata(request, 3599.0));
    scene
        .registry
        .set_realm(&format!("http://{}/token", stranger.host));
    scene.pin(HOST).exits(1).says("not the cloud's own");
    assert!(stranger.log().is_empty());
}

#[test]
fn federation_exchanges_the_pods_token_and_may_impersonate() {
    let mut scene = scene();
    let token = |token: &str| Reply::json(200, &json!({"access_token": token, "expires_in": 3600}));
    scene.serve(move |request, _| match request.path.as_str() {
        "/direct" if request.body.contains("pod-s3cret") => Some(token("access-s3cret")),
        "/federated" if request.body.contains("pod-s3cret") => Some(token("federated-s3cret")),
        path if path.ends_with(":generateAccessToken")
            && request.header("authorization") == "Bearer federated-s3cret" =>
        {
            Some(Reply::json(
                200,
                &json!({"accessToken": "access-s3cret", "expireTime": "2999-01-01T00:00:00Z"}),
            ))
        }
        _ => None,
    });
    let server = format!("http://{}", scene.identity.host);
    let account = format!(
        "{server}/v1/projects/-/serviceAccounts/a@p.iam.gserviceaccount.com:generateAccessToken"
    );
    for (path, impersonation, code, words) in [
        ("direct", None, 0, "update"),
        ("federated", Some(&account), 0, "update"),
        ("closed", None, 1, "not_allowed"),
    ] {
        let settings = json!({
            "type": "external_account",
            "audience": "//iam.googleapis.com/projects/1/locations/global/workloadIdentityPools/p/providers/k",
            "subject_token_type": "urn:ietf:params:oauth:token-type:jwt",
            "token_url": format!("{server}/{path}"),
            "service_account_impersonation_url": impersonation,
            "credential_source": {"file": scene.file("pod-s3cret")},
        });
        scene.world.set(
            "GOOGLE_APPLICATION_CREDENTIALS",
            scene.file(&settings.to_string()),
        );
        scene.pin(HOST).exits(code).says(words);
    }
    scene.world.set(
        "GOOGLE_APPLICATION_CREDENTIALS",
        scene.file(r#"{"type": "s3cret"}"#),
    );
    scene
        .pin(HOST)
        .exits(1)
        .says("GOOGLE_APPLICATION_CREDENTIALS");
}

#[test]
fn a_service_accounts_key_file_is_the_password() {
    let key =
        json!({"type": "service_account", "private_key": "s3cret", "client_email": "a@p.example"})
            .to_string();
    let mut scene = Scene::new("gcp", Auth::Bearer, &format!("_json_key:{key}"));
    scene
        .world
        .set("GOOGLE_APPLICATION_CREDENTIALS", scene.file(&key));
    scene.pin(HOST).exits(0);
}
