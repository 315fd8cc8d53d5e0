//! Google Artifact Registry: an OAuth access token is the password.

use reqsign_core::ProvideCredential;
use reqsign_google::FileCredentialProvider;
use reqwest::Method;
use reqwest::header::HeaderValue;

use super::exchange::{Exchange, LARGEST_REPLY};
use super::{life_of, life_until, variable};
use crate::outside::http::Request;
use crate::outside::registry::credentials::Login;
use crate::outside::registry::error::Fault;
use crate::outside::registry::renewal::Fetched;

const TOKEN_USER: &str = "oauth2accesstoken";
const KEY_USER: &str = "_json_key";

pub async fn log_in(exchange: &Exchange) -> Result<Fetched, Fault> {
    match variable("GOOGLE_APPLICATION_CREDENTIALS") {
        Some(path) => by_file(exchange, &path).await,
        None => by_metadata(exchange).await,
    }
}

async fn by_file(exchange: &Exchange, path: &str) -> Result<Fetched, Fault> {
    let source = format!("Google ({path})");
    let found = FileCredentialProvider::new(path)
        .provide_credential(&exchange.context())
        .await;
    let credential = found
        .map_err(|error| exchange.explain(&error))?
        .unwrap_or_default();
    if let Some(token) = credential.token {
        let life = life_until(token.expires_at.map(|end| end.as_second() as f64));
        Ok(Fetched {
            login: Login::with_password(TOKEN_USER, &token.access_token, source),
            life,
        })
    } else if credential.service_account.is_some() {
        // The registry takes a service account's key file as it is.
        Ok(Fetched {
            login: Login::with_password(KEY_USER, &exchange.read(path)?, source),
            life: life_of(None),
        })
    } else {
        Err(exchange
            .refusal(&format!("{path} leads to no token"))
            .into())
    }
}

async fn by_metadata(exchange: &Exchange) -> Result<Fetched, Fault> {
    let host = variable("GCE_METADATA_HOST").unwrap_or_else(|| "metadata.google.internal".into());
    let url = format!("http://{host}/computeMetadata/v1/instance/service-accounts/default/token");
    let mut request = Request::new(
        Method::GET,
        exchange.url(&url, "GCE_METADATA_HOST")?,
        LARGEST_REPLY,
    );
    request
        .headers
        .insert("metadata-flavor", HeaderValue::from_static("Google"));
    let (token, reply) = exchange.token_in(&exchange.send(&request).await?, "/access_token")?;
    let login = Login::with_password(TOKEN_USER, &token, "Google (the metadata server)".into());
    Ok(Fetched {
        login,
        life: life_of(reply["expires_in"].as_f64()),
    })
}
