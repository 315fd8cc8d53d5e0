//! Logins to Azure Container Registry. tagpin trades the pod's token for Entra's, and that for the
//! registry's password.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::json;

use super::CloudFixture;
use crate::support::fake_registry::{Auth, Reply, Request};

const HOST: &str = "acme.azurecr.io";
/// The user name that ACR wants with a refresh token.
const USERNAME: &str = "00000000-0000-0000-0000-000000000000";

/// A pod with a workload identity, and mocks that accept it.
fn new_fixture() -> CloudFixture {
    let password = refresh_token();
    let mut fixture = CloudFixture::new("azure", Auth::Bearer, &format!("{USERNAME}:{password}"));
    fixture.world.set("AZURE_CLIENT_ID", "client");
    fixture.world.set("AZURE_TENANT_ID", "tenant");
    fixture.set_file("AZURE_FEDERATED_TOKEN_FILE", "pod-s3cret\n");
    fixture.serve_identity(|request, _| entra(request));
    fixture
        .registry
        .meddle(move |request, honest| match request.path.as_str() {
            "/oauth2/exchange" => exchange(request, &password),
            _ => honest,
        });
    fixture
}

/// The registry's password, in the form of a JWT that expires in three hours.
fn refresh_token() -> String {
    let expiry = chrono::Utc::now().timestamp() + 3 * 60 * 60;
    let claims = BASE64_URL_SAFE_NO_PAD.encode(json!({"exp": expiry}).to_string());
    format!("header.{claims}.s3cret")
}

/// Entra's answer. `None` unless the right client sends the pod's token.
fn entra(request: &Request) -> Option<Reply> {
    let is_right = request.parameter("grant_type") == "client_credentials"
        && request.parameter("client_id") == "client"
        && request.parameter("client_assertion") == "pod-s3cret"
        && request.parameter("scope") == "https://containerregistry.azure.net/.default";
    if !is_right {
        return None;
    }
    let token = json!({"access_token": "entra-s3cret", "expires_in": 3599});
    Some(Reply::json(200, &token))
}

/// The registry's answer to a request that offers Entra's token for `password`.
fn exchange(request: &Request, password: &str) -> Reply {
    let is_right = request.parameter("grant_type") == "access_token"
        && request.parameter("service") == HOST
        && request.parameter("tenant") == "tenant"
        && request.parameter("access_token") == "entra-s3cret";
    if !is_right {
        return Reply::error(401, "UNAUTHORIZED", &request.body);
    }
    Reply::json(200, &json!({"refresh_token": password}))
}

#[test]
fn workload_identity_is_exchanged_once_for_the_registrys_password() {
    let fixture = new_fixture();
    fixture.pin(HOST).exits(0);
    assert_eq!(fixture.identity_paths(), ["/tenant/oauth2/v2.0/token"]);
}

#[test]
fn each_step_that_fails_is_named() {
    let mut fixture = new_fixture();
    fixture
        .pin("other.azurecr.io")
        .exits(1)
        .says("UNAUTHORIZED");
    fixture.world.set("AZURE_CLIENT_ID", "stranger");
    fixture
        .pin(HOST)
        .exits(1)
        .says("not_allowed")
        .says("federated credential");
    fixture.world.set("AZURE_CLIENT_ID", "");
    fixture
        .pin(HOST)
        .exits(1)
        .says("AZURE_CLIENT_ID is not set");
}
