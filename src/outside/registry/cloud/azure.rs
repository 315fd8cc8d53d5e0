//! Logs in to Azure Container Registry with a workload identity, in two steps. Entra ID exchanges
//! the Pod's token for an access token, and the registry exchanges that for a password.

use base64::Engine;
use base64::prelude::BASE64_URL_SAFE_NO_PAD;
use serde_json::Value;
use url::Url;

use super::error::CloudStepError;
use super::exchange::{MAX_REPLY_BYTES, TokenExchange};
use super::{env_var, lifetime_until};
use crate::outside::registry::error::{AttemptError, Error};
use crate::outside::registry::login::{Login, TemporaryLogin};
use crate::outside::registry::request::form_request;
use crate::outside::registry::transport::Transport;

/// The username that tells the registry that the password is a token.
const TOKEN_USER: &str = "00000000-0000-0000-0000-000000000000";
const DEFAULT_AUTHORITY: &str = "https://login.microsoftonline.com";
const JWT_ASSERTION: &str = "urn:ietf:params:oauth:client-assertion-type:jwt-bearer";

pub async fn log_in(
    exchange: &TokenExchange,
    host: &str,
    transport: &Transport,
) -> Result<TemporaryLogin, AttemptError> {
    let client_id = required_env_var(exchange, "AZURE_CLIENT_ID")?;
    let tenant = required_env_var(exchange, "AZURE_TENANT_ID")?;
    let access_token = fetch_access_token(exchange, &client_id, &tenant).await?;
    let password = fetch_password(exchange, transport, host, &tenant, &access_token).await?;
    let origin = format!("Azure (the workload identity {client_id})");
    Ok(TemporaryLogin {
        login: Login::with_password(TOKEN_USER, &password, origin),
        // The registry's reply states no lifetime, but the password is a JWT that does.
        lifetime: lifetime_until(expiry_of(&password)),
    })
}

/// Asks Entra ID for an access token, in exchange for the Pod's federated token.
async fn fetch_access_token(
    exchange: &TokenExchange,
    client_id: &str,
    tenant: &str,
) -> Result<String, AttemptError> {
    let token_file = required_env_var(exchange, "AZURE_FEDERATED_TOKEN_FILE")?;
    let pod_token = exchange.read_secret_file(&token_file)?;
    let authority = env_var("AZURE_AUTHORITY_HOST").unwrap_or_else(|| DEFAULT_AUTHORITY.into());
    let authority = authority.trim_end_matches('/');
    let url = format!("{authority}/{tenant}/oauth2/v2.0/token");
    let url = exchange.parse_url(&url, "AZURE_AUTHORITY_HOST")?;
    let fields = [
        ("grant_type", "client_credentials"),
        ("client_id", client_id),
        ("client_assertion", &pod_token),
        ("client_assertion_type", JWT_ASSERTION),
        ("scope", "https://containerregistry.azure.net/.default"),
    ];
    let request = form_request(url, &fields, MAX_REPLY_BYTES);
    let response = exchange.send(&request).await?;
    Ok(exchange.read_token(&response, "/access_token")?.token)
}

/// Asks the registry for a password, in exchange for Entra ID's access token.
async fn fetch_password(
    exchange: &TokenExchange,
    transport: &Transport,
    host: &str,
    tenant: &str,
    access_token: &str,
) -> Result<String, AttemptError> {
    let fields = [
        ("grant_type", "access_token"),
        ("service", host),
        ("tenant", tenant),
        ("access_token", access_token),
    ];
    let build = |api: &Url| {
        let mut url = api.clone();
        url.set_path("/oauth2/exchange");
        form_request(url, &fields, MAX_REPLY_BYTES)
    };
    let response = transport.send_to_registry(build).await?;
    let response = exchange.require_success(response)?;
    Ok(exchange.read_token(&response, "/refresh_token")?.token)
}

fn required_env_var(exchange: &TokenExchange, name: &'static str) -> Result<String, Error> {
    env_var(name).ok_or_else(|| exchange.error(CloudStepError::VariableNotSet { name }))
}

/// The Unix time at which a JWT expires, if it can be read.
fn expiry_of(jwt: &str) -> Option<f64> {
    let encoded_claims = jwt.split('.').nth(1)?.trim_end_matches('=');
    let claims = BASE64_URL_SAFE_NO_PAD.decode(encoded_claims).ok()?;
    let claims: Value = serde_json::from_slice(&claims).ok()?;
    claims["exp"].as_f64()
}
