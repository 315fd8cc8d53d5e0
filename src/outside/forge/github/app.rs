//! Logs in as a GitHub App, and keeps its installation token.
//!
//! An App proves who it is with a JSON Web Token (JWT) that it signs with its private key. GitHub
//! exchanges that for an installation token, which works for both git and the API.

use std::collections::HashMap;
use std::path::Path;

use chrono::{DateTime, TimeDelta, Utc};
use jsonwebtoken::EncodingKey;
use reqwest::Method;
use secrecy::{ExposeSecret, SecretString};
use serde::Deserialize;
use serde::de::DeserializeOwned;
use serde_json::json;
use tokio::sync::Mutex;

use super::BOT_SUFFIX;
use crate::config::forge::{Forge, GithubApp, Kind};
use crate::config::remote::Url;
use crate::outside::forge::Error;
use crate::outside::forge::address::ApiAddress;
use crate::outside::forge::call::{ApiCall, Permission};
use crate::outside::forge::error::Cause;
use crate::outside::forge::json::WithId;
use crate::outside::forge::sender::{Credential, Sender};

/// A token is renewed when it has only this long left. It lasts an hour, and one that is handed
/// out must outlast the longest git transfer.
const RENEWAL_MARGIN: TimeDelta = TimeDelta::minutes(20);
const ACTION: &str = "log in as the App";

/// A GitHub App that is installed on one repository. The git door and the forge share one, so that
/// they use the same token.
pub struct App {
    settings: GithubApp,
    sender: Sender,
    cached_token: Mutex<Option<InstallationToken>>,
}

#[derive(Clone)]
struct InstallationToken {
    secret: SecretString,
    expires: DateTime<Utc>,
    may_write_pulls: bool,
}

/// GitHub's answer to a request for a token.
#[derive(Deserialize)]
struct TokenResponse {
    token: String,
    expires_at: DateTime<Utc>,
    permissions: Option<HashMap<String, String>>,
}

#[derive(Deserialize)]
struct AppDescription {
    /// The App's name as it appears in URLs.
    slug: String,
}

impl App {
    /// `None` if `url` names no repository on a server. This makes no request.
    pub fn new(
        settings: &GithubApp,
        url: &Url,
        forge: Option<&Forge>,
        ca_file: Option<&Path>,
    ) -> Option<Self> {
        let address = ApiAddress::of(url, forge.unwrap_or(&Forge::GITHUB)).ok()?;
        Some(Self {
            settings: settings.clone(),
            sender: Sender::new(Kind::Github, address, ca_file),
            cached_token: Mutex::default(),
        })
    }

    /// A token for this one repository, renewed well before it expires.
    pub async fn token(&self) -> Result<SecretString, Error> {
        Ok(self.current_token().await?.secret)
    }

    /// Drops the cached token. Call this when GitHub has refused the token before it expired.
    pub async fn forget_token(&self) {
        *self.cached_token.lock().await = None;
    }

    pub(super) async fn may_write_pulls(&self) -> Result<bool, Error> {
        Ok(self.current_token().await?.may_write_pulls)
    }

    /// The login that GitHub shows as the author of the App's pull requests.
    pub(super) async fn bot_login(&self) -> Result<String, Error> {
        let app: AppDescription = self.fetch(ApiCall::get(ACTION, "/app".into())).await?;
        Ok(format!("{}{BOT_SUFFIX}", app.slug))
    }

    async fn current_token(&self) -> Result<InstallationToken, Error> {
        let mut cached = self.cached_token.lock().await;
        if let Some(token) = &*cached
            && token.expires - Utc::now() > RENEWAL_MARGIN
        {
            return Ok(token.clone());
        }
        let token = self.request_token().await?;
        *cached = Some(token.clone());
        Ok(token)
    }

    async fn request_token(&self) -> Result<InstallationToken, Error> {
        let installation = self.installation_id().await?;
        let path = format!("/app/installations/{installation}/access_tokens");
        let fields = json!({"repositories": [self.sender.address.repository_name]});
        let call = ApiCall::idempotent(ACTION, Method::POST, path).with_body(fields);
        let response: TokenResponse = self.fetch(call).await?;
        let may_write_pulls = match &response.permissions {
            Some(granted) => granted
                .get("pull_requests")
                .is_some_and(|level| level == "write"),
            None => true,
        };
        Ok(InstallationToken {
            secret: response.token.into(),
            expires: response.expires_at,
            may_write_pulls,
        })
    }

    /// The configured installation, or else the one that covers the repository.
    async fn installation_id(&self) -> Result<u64, Error> {
        if let Some(configured) = self.settings.installation_id {
            return Ok(configured.get());
        }
        let path = format!("{}/installation", self.sender.address.repository_path);
        let installation: WithId = self.fetch(ApiCall::get(ACTION, path)).await?;
        Ok(installation.id)
    }

    /// Makes a call as the App itself, and reads the JSON of its response.
    async fn fetch<T: DeserializeOwned>(&self, call: ApiCall) -> Result<T, Error> {
        let jwt = self
            .sign_jwt()
            .map_err(|cause| self.sender.error(ACTION, cause))?;
        let credential = Credential {
            secret: jwt,
            user: None,
        };
        let call = call.needing(Permission::Installation);
        let response = self.sender.send(&call, &credential).await?;
        self.sender.parse(&call, &response)
    }

    fn sign_jwt(&self) -> Result<SecretString, Cause> {
        let private_key = &self.settings.private_key;
        let unusable_key = |_| Cause::UnusablePrivateKey(private_key.clone());
        let pem = private_key.read().map_err(Cause::UnreadableSecret)?;
        let key =
            EncodingKey::from_rsa_pem(pem.expose_secret().as_bytes()).map_err(unusable_key)?;
        let app_id = self.settings.app_id.get().into();
        let jwt = octocrab::auth::create_jwt(app_id, &key).map_err(unusable_key)?;
        Ok(jwt.into())
    }
}
