//! A GitHub App's installation token, which git and the API share.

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

use crate::config::forge::{Forge, GithubApp, Kind};
use crate::config::remote::Url;
use crate::outside::forge::Error;
use crate::outside::forge::call::{Call, Permission};
use crate::outside::forge::error::Cause;
use crate::outside::forge::place::Place;
use crate::outside::forge::shapes::Numbered;
use crate::outside::forge::wire::{Credential, Wire};

/// A token lasts an hour, and one that is handed out must outlast the longest git transfer.
const MARGIN: TimeDelta = TimeDelta::minutes(20);
const LOG_IN: &str = "log in as the App";

pub struct App {
    settings: GithubApp,
    wire: Wire,
    token: Mutex<Option<Token>>,
}

#[derive(Deserialize)]
struct Issued {
    token: String,
    expires_at: DateTime<Utc>,
    permissions: Option<HashMap<String, String>>,
}

#[derive(Clone)]
struct Token {
    secret: SecretString,
    expires: DateTime<Utc>,
    may_write_pulls: bool,
}

#[derive(Deserialize)]
struct Description {
    slug: String,
}

impl App {
    /// There is none if `url` names no repository on a server.
    pub fn new(
        settings: &GithubApp,
        url: &Url,
        forge: Option<&Forge>,
        ca_file: Option<&Path>,
    ) -> Option<Self> {
        let place = Place::of(url, forge.unwrap_or(&Forge::GITHUB)).ok()?;
        Some(Self {
            settings: settings.clone(),
            wire: Wire::new(Kind::Github, place, ca_file),
            token: Mutex::default(),
        })
    }

    /// A token for this one repository, renewed well before it runs out.
    pub async fn token(&self) -> Result<SecretString, Error> {
        self.current().await.map(|token| token.secret)
    }

    /// For when GitHub has refused the token before its time.
    pub async fn forget_token(&self) {
        *self.token.lock().await = None;
    }

    pub(super) async fn may_write_pulls(&self) -> Result<bool, Error> {
        self.current().await.map(|token| token.may_write_pulls)
    }

    /// The name that the App's pull requests bear.
    pub(super) async fn login(&self) -> Result<String, Error> {
        let app: Description = self.ask(Call::get(LOG_IN, "/app".into())).await?;
        Ok(format!("{}[bot]", app.slug))
    }

    async fn current(&self) -> Result<Token, Error> {
        let mut kept = self.token.lock().await;
        match kept
            .as_ref()
            .filter(|token| token.expires - Utc::now() > MARGIN)
        {
            Some(token) => Ok(token.clone()),
            None => Ok(kept.insert(self.issue().await?).clone()),
        }
    }

    async fn issue(&self) -> Result<Token, Error> {
        let Place {
            repository, name, ..
        } = &self.wire.place;
        let installation = match self.settings.installation_id {
            Some(id) => id.get(),
            None => {
                self.ask::<Numbered>(Call::get(LOG_IN, format!("{repository}/installation")))
                    .await?
                    .id
            }
        };
        let path = format!("/app/installations/{installation}/access_tokens");
        let issued: Issued = self
            .ask(Call::set(
                LOG_IN,
                Method::POST,
                path,
                json!({"repositories": [name]}),
            ))
            .await?;
        let may_write = |granted: HashMap<String, String>| {
            granted.get("pull_requests").is_some_and(|to| to == "write")
        };
        let may_write_pulls = issued.permissions.is_none_or(may_write);
        Ok(Token {
            secret: issued.token.into(),
            expires: issued.expires_at,
            may_write_pulls,
        })
    }

    async fn ask<T: DeserializeOwned>(&self, call: Call) -> Result<T, Error> {
        let secret = self
            .jwt()
            .map_err(|words| self.wire.error(LOG_IN, Cause::Other(words)))?;
        let call = call.needing(Permission::Installation);
        self.wire.parse(
            &call,
            &self
                .wire
                .send(&call, &Credential { secret, user: None })
                .await?,
        )
    }

    fn jwt(&self) -> Result<SecretString, String> {
        let GithubApp {
            app_id,
            private_key,
            ..
        } = &self.settings;
        let pem = private_key.read().map_err(|error| error.to_string())?;
        let key = EncodingKey::from_rsa_pem(pem.expose_secret().as_bytes());
        key.and_then(|key| octocrab::auth::create_jwt(app_id.get().into(), &key)).map(Into::into).map_err(|_| {
            format!("{private_key} holds no RSA private key in PEM; give `privateKey` the whole file that GitHub made")
        })
    }
}
