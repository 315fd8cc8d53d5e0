//! Sends calls to one forge: deadlines, retries and rate limits.

use std::path::Path;
use std::sync::{Mutex, PoisonError};
use std::time::Duration;

use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use tokio::time::Instant;

use super::Error;
use super::call::{self, Call};
use super::error::Cause;
use super::place::Place;
use crate::config::forge::Kind;
use crate::failure::Backoff;
use crate::outside::http::{self, Client, Request, Response, Settings};

pub const TIMEOUT: Duration = Duration::from_secs(30);
/// A forge that asks for a longer wait is given up until then.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);
const MOST_ANSWER_BYTES: usize = 64 << 20;

pub struct Wire {
    pub kind: Kind,
    pub place: Place,
    client: Client,
    paused_until: Mutex<Option<Instant>>,
}

/// A token, or with a user, a password.
pub struct Credential {
    pub secret: SecretString,
    pub user: Option<String>,
}

impl Wire {
    pub fn new(kind: Kind, place: Place, ca_file: Option<&Path>) -> Self {
        let client = Client::new(Settings {
            ca_files: Vec::from_iter(ca_file.map(Into::into)),
            timeout: TIMEOUT,
        });
        Self {
            kind,
            place,
            client,
            paused_until: Mutex::default(),
        }
    }

    /// A response that is a success.
    pub async fn send(&self, call: &Call, credential: &Credential) -> Result<Response, Error> {
        let mut waits = Backoff::within_a_pass();
        loop {
            let cause = match self.send_once(call, credential).await {
                Ok(response) => return Ok(response),
                Err(cause) => cause,
            };
            match (&cause, waits.next()) {
                // A request that met the limit was not carried out, so any can be sent again.
                (Cause::RateLimited(asked), Some(wait)) if *asked <= LONGEST_SLEEP => {
                    tokio::time::sleep(wait).await
                }
                (Cause::Unanswered(_), Some(wait)) if call.is_repeatable => {
                    tokio::time::sleep(wait).await
                }
                _ => return Err(self.error(call.action, cause)),
            }
            tracing::debug!(%cause, "trying again to {}", call.action);
        }
    }

    async fn send_once(&self, call: &Call, credential: &Credential) -> Result<Response, Cause> {
        let paused_until = *self
            .paused_until
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        match paused_until.map(|end| end.saturating_duration_since(Instant::now())) {
            Some(left) if left > LONGEST_SLEEP => {
                return Err(Cause::RateLimited(Duration::from_secs(left.as_secs() + 1)));
            }
            Some(left) => tokio::time::sleep(left).await,
            None => {}
        }
        let request = self.request(call, credential)?;
        let sent = self.kind.dialect().send(&self.client, &request).await;
        let response = sent.map_err(|error| match error {
            http::Error::Timeout(_) | http::Error::Connection(_) => {
                Cause::Unanswered(error.to_string())
            }
            http::Error::TooLarge(_) => Cause::Malformed(error.to_string()),
            _ => Cause::Other(format!("{error}; check `caFile`")),
        })?;
        let login = request
            .headers
            .get(AUTHORIZATION)
            .and_then(|value| value.to_str().ok())
            .unwrap_or_default();
        let secrets = [
            login.rsplit(' ').next().unwrap_or_default(),
            credential.secret.expose_secret().trim(),
        ];
        let Some(cause) = call::failure(self.kind, call, &response, &secrets) else {
            return Ok(response);
        };
        if let Cause::RateLimited(wait) = cause {
            self.pause(wait);
        }
        Err(cause)
    }

    pub fn pause(&self, wait: Duration) {
        *self
            .paused_until
            .lock()
            .unwrap_or_else(PoisonError::into_inner) = Some(Instant::now() + wait);
    }

    /// Every URL is built here from the configured root, so the credential goes nowhere that an answer names.
    fn request(&self, call: &Call, credential: &Credential) -> Result<Request, Cause> {
        let mut url = self.place.api.clone();
        url.set_path(&format!(
            "{}{}",
            self.place.api.path().trim_end_matches('/'),
            call.path
        ));
        if !call.query.is_empty() {
            url.query_pairs_mut().extend_pairs(&call.query);
        }
        let unfit = || {
            Cause::Other(
                "the token has a line break or a control character in it; check `auth.token`"
                    .into(),
            )
        };
        let (name, mut login) = self.kind.dialect().login(credential).ok_or_else(unfit)?;
        login.set_sensitive(true);
        let json = HeaderValue::from_static("application/json");
        let mut request = Request::new(call.method.clone(), url, MOST_ANSWER_BYTES);
        request
            .headers
            .extend([(name, login), (ACCEPT, json.clone())]);
        request
            .headers
            .extend(call.body.as_ref().map(|_| (CONTENT_TYPE, json)));
        request.body = call.body.as_ref().map(ToString::to_string);
        Ok(request)
    }

    pub fn parse<T: DeserializeOwned>(&self, call: &Call, response: &Response) -> Result<T, Error> {
        serde_path_to_error::deserialize(&mut serde_json::Deserializer::from_slice(&response.body))
            .map_err(|error| {
                // serde's own words quote the answer, which may hold a token.
                let words = if error.inner().is_data() {
                    format!(
                        "a field is missing or wrong at {}",
                        http::quotable(&error.path().to_string(), &[])
                    )
                } else {
                    "it is not JSON".into()
                };
                self.error(call.action, Cause::Malformed(words))
            })
    }

    pub fn error(&self, action: &'static str, cause: Cause) -> Error {
        let host = self.place.api[url::Position::BeforeHost..url::Position::AfterPort].into();
        Error {
            action,
            kind: self.kind,
            host,
            cause,
        }
    }
}
