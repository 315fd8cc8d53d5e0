//! Azure Container Registry: the Pod's token buys an Entra ID token, which the registry exchanges for a password.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use url::Url;

use super::exchange::{Exchange, form};
use super::{life_until, variable};
use crate::outside::registry::credentials::Login;
use crate::outside::registry::error::Fault;
use crate::outside::registry::renewal::Fetched;
use crate::outside::registry::transport::Transport;

const TOKEN_USER: &str = "00000000-0000-0000-0000-000000000000";

pub async fn log_in(
    exchange: &Exchange,
    host: &str,
    registry: &Transport,
) -> Result<Fetched, Fault> {
    let required =
        |name: &str| variable(name).ok_or_else(|| exchange.refusal(&format!("{name} is not set")));
    let (client, tenant) = (required("AZURE_CLIENT_ID")?, required("AZURE_TENANT_ID")?);
    let assertion = exchange.read(&required("AZURE_FEDERATED_TOKEN_FILE")?)?;
    let authority = variable("AZURE_AUTHORITY_HOST")
        .unwrap_or_else(|| "https://login.microsoftonline.com".into());
    let url = format!(
        "{}/{tenant}/oauth2/v2.0/token",
        authority.trim_end_matches('/')
    );
    let fields = [
        ("grant_type", "client_credentials"),
        ("client_id", &client),
        ("client_assertion", &assertion),
        (
            "client_assertion_type",
            "urn:ietf:params:oauth:client-assertion-type:jwt-bearer",
        ),
        ("scope", "https://containerregistry.azure.net/.default"),
    ];
    let response = exchange
        .send(&form(exchange.url(&url, "AZURE_AUTHORITY_HOST")?, &fields))
        .await?;
    let (access_token, _) = exchange.token_in(&response, "/access_token")?;

    let fields = [
        ("grant_type", "access_token"),
        ("service", host),
        ("tenant", &tenant),
        ("access_token", &access_token),
    ];
    let request = |api: &Url| {
        let mut url = api.clone();
        url.set_path("/oauth2/exchange");
        form(url, &fields)
    };
    let response = exchange.accept(registry.to_registry(request).await?)?;
    let (password, _) = exchange.token_in(&response, "/refresh_token")?;
    let login = Login::with_password(
        TOKEN_USER,
        &password,
        format!("Azure (the workload identity {client})"),
    );
    Ok(Fetched {
        login,
        life: life_until(end_of(&password)),
    })
}

/// The reply states no life, but the token is a JWT.
fn end_of(token: &str) -> Option<f64> {
    let claims = BASE64_URL_SAFE_NO_PAD
        .decode(token.split('.').nth(1)?.trim_end_matches('='))
        .ok()?;
    serde_json::from_slice::<serde_json::Value>(&claims).ok()?["exp"].as_f64()
}
