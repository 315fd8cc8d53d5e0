//! ACR.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::json;

use super::Scene;
use crate::support::fake_registry::{Auth, Reply};

const HOST: &str = "acme.azurecr.io";

fn scene() -> Scene {
    let claims = BASE64_URL_SAFE_NO_PAD
        .encode(json!({"exp": chrono::Utc::now().timestamp() + 10_800}).to_string());
    let password = format!("header.{claims}.s3cret");
    let mut scene = Scene::new(
        "azure",
        Auth::Bearer,
        &format!("00000000-0000-0000-0000-000000000000:{password}"),
    );
    scene.world.set("AZURE_CLIENT_ID", "client");
    scene.world.set("AZURE_TENANT_ID", "tenant");
    scene
        .world
        .set("AZURE_FEDERATED_TOKEN_FILE", scene.file("pod-s3cret\n"));
    scene.serve(|request, _| {
        let sent = ["grant_type", "client_id", "client_assertion", "scope"]
            .map(|name| request.parameter(name));
        let wanted = [
            "client_credentials",
            "client",
            "pod-s3cret",
            "https://containerregistry.azure.net/.default",
        ];
        (sent == wanted).then(|| {
            Reply::json(
                200,
                &json!({"access_token": "entra-s3cret", "expires_in": 3599}),
            )
        })
    });
    scene.registry.meddle(move |request, honest| {
        let sent =
            ["grant_type", "service", "tenant", "access_token"].map(|name| request.parameter(name));
        match request.path.as_str() {
            "/oauth2/exchange" if sent == ["access_token", HOST, "tenant", "entra-s3cret"] => {
                Reply::json(200, &json!({"refresh_token": password}))
            }
            "/oauth2/exchange" => Reply::error(401, "UNAUTHORIZED", &request.body),
            _ => honest,
        }
    });
    scene
}

#[test]
fn workload_identity_is_exchanged_once_for_the_registrys_password() {
    let scene = scene();
    scene.pin(HOST).exits(0);
    assert_eq!(scene.paths_asked(), ["/tenant/oauth2/v2.0/token"]);
}

#[test]
fn each_step_that_fails_is_named() {
    let mut scene = scene();
    scene.pin("other.azurecr.io").exits(1).says("UNAUTHORIZED");
    scene.world.set("AZURE_CLIENT_ID", "stranger");
    scene
        .pin(HOST)
        .exits(1)
        .says("not_allowed")
        .says("federated credential");
    scene.world.set("AZURE_CLIENT_ID", "");
    scene.pin(HOST).exits(1).says("AZURE_CLIENT_ID is not set");
}
