//! Sends calls to one forge, with a deadline and retries, and obeys its rate limit.

use std::path::Path;
use std::sync::{Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderValue};
use secrecy::{ExposeSecret, SecretString};
use serde::de::DeserializeOwned;
use tokio::time::Instant;

use super::address::ApiAddress;
use super::call::ApiCall;
use super::error::{Cause, MalformedBody};
use super::transport::Transport;
use super::{Error, pace, status};
use crate::config::forge::Kind;
use crate::failure::Backoff;
use crate::outside::http::{self, Request, Response};

/// The deadline of one request.
pub const TIMEOUT: Duration = Duration::from_secs(30);
/// The longest rate limit that a call waits out. During a longer one, calls fail at once.
const LONGEST_SLEEP: Duration = Duration::from_secs(60);
const MOST_RESPONSE_BYTES: usize = 64 * 1024 * 1024;
static JSON: HeaderValue = HeaderValue::from_static("application/json");

/// Turns an [`ApiCall`] into HTTP requests to one repository's forge. It holds no credential:
/// [`Api`](super::api::Api) passes our user's, and a GitHub [`App`](super::App) passes its own.
pub struct Sender {
    pub forge: Kind,
    pub address: ApiAddress,
    transport: Box<dyn Transport>,
    /// The end of the last rate limit. No request is sent before then.
    paused_until: Mutex<Option<Instant>>,
}

/// What one request logs in with.
pub struct Credential {
    /// A token, or on Gitea perhaps the password of `user`.
    pub secret: SecretString,
    pub user: Option<String>,
}

impl Credential {
    /// A message from the body of a successful response, made fit to show and without this secret.
    pub fn quote(&self, message: &str) -> String {
        http::quotable(message, &[self.secret.expose_secret().trim()])
    }
}

impl Sender {
    pub fn new(forge: Kind, address: ApiAddress, ca_file: Option<&Path>) -> Self {
        let client = http::Client::new(http::Settings {
            ca_files: ca_file.into_iter().map(Path::to_path_buf).collect(),
            timeout: TIMEOUT,
        });
        Self {
            forge,
            address,
            transport: forge.conventions().transport(client),
            paused_until: Mutex::default(),
        }
    }

    /// Sends the call, and retries it where that is safe. Any status but a success is an error.
    pub async fn send(&self, call: &ApiCall, credential: &Credential) -> Result<Response, Error> {
        let mut waits = Backoff::within_a_pass();
        loop {
            let cause = match self.send_once(call, credential).await {
                Ok(response) => return Ok(response),
                Err(cause) => cause,
            };
            match waits.next() {
                Some(wait) if may_retry(call, &cause) => tokio::time::sleep(wait).await,
                _ => return Err(self.error(call.action, cause)),
            }
            tracing::debug!(%cause, "trying again to {}", call.action);
        }
    }

    async fn send_once(&self, call: &ApiCall, credential: &Credential) -> Result<Response, Cause> {
        self.wait_out_rate_limit().await?;
        if call.is_write()
            && let Some(most) = self.forge.conventions().most_writes_per_minute()
        {
            let host = http::host_and_port(&self.address.root);
            tokio::time::sleep_until(pace::reserve_write(host, most)).await;
        }
        let request = self.build_request(call, credential)?;
        let response = self.transport.send(&request).await?;
        if response.status.is_success() {
            return Ok(response);
        }
        let secrets = secrets_sent(&request, credential);
        let cause = status::explain(self.forge, call.needs, &response, &secrets);
        if let Cause::RateLimited(wait) = cause {
            self.pause(wait);
        }
        Err(cause)
    }

    /// Holds back every request for `wait`, because the forge's rate limit is reached.
    pub fn pause(&self, wait: Duration) {
        *self.lock_paused_until() = Some(Instant::now() + wait);
    }

    /// Sleeps until the pause is over, or fails at once if that would take too long.
    async fn wait_out_rate_limit(&self) -> Result<(), Cause> {
        let Some(end) = *self.lock_paused_until() else {
            return Ok(());
        };
        let left = end.saturating_duration_since(Instant::now());
        if left > LONGEST_SLEEP {
            let rounded_up = Duration::from_secs(left.as_secs() + 1);
            return Err(Cause::RateLimited(rounded_up));
        }
        tokio::time::sleep(left).await;
        Ok(())
    }

    fn lock_paused_until(&self) -> MutexGuard<'_, Option<Instant>> {
        self.paused_until
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
    }

    /// Every URL is built here from the configured root, so the credential never goes to an address
    /// that a response names.
    fn build_request(&self, call: &ApiCall, credential: &Credential) -> Result<Request, Cause> {
        let mut url = self.address.root.clone();
        url.set_path(&format!("{}{}", self.address.root_path(), call.path));
        if !call.query.is_empty() {
            url.query_pairs_mut().extend_pairs(&call.query);
        }
        let conventions = self.forge.conventions();
        if let Some((name, value)) = conventions.default_parameter()
            && !call.query.iter().any(|(given, _)| *given == name)
        {
            url.query_pairs_mut().append_pair(name, value);
        }
        let mut request = Request::new(call.method.clone(), url, MOST_RESPONSE_BYTES);
        if let Some((name, value)) = conventions.fixed_header() {
            request
                .headers
                .insert(name, HeaderValue::from_static(value));
        }

        let Some((name, mut login)) = conventions.login_header(credential) else {
            return Err(Cause::UnusableToken);
        };
        login.set_sensitive(true);
        request.headers.insert(name, login);
        request.headers.insert(ACCEPT, JSON.clone());
        if let Some(body) = &call.body {
            request.headers.insert(CONTENT_TYPE, JSON.clone());
            request.body = Some(body.to_string());
        }
        Ok(request)
    }

    /// Reads the JSON body of the `response` to `call`.
    pub fn parse<T: DeserializeOwned>(
        &self,
        call: &ApiCall,
        response: &Response,
    ) -> Result<T, Error> {
        parse_json(&response.body)
            .map_err(|malformed| self.error(call.action, Cause::Malformed(malformed)))
    }

    /// The error "cannot `action` on this forge at this host: `cause`".
    pub fn error(&self, action: &'static str, cause: Cause) -> Error {
        Error {
            action,
            forge: self.forge,
            host: http::host_and_port(&self.address.root).into(),
            cause,
        }
    }
}

fn may_retry(call: &ApiCall, cause: &Cause) -> bool {
    match cause {
        // A request that met the rate limit was not carried out, so any call can be sent again.
        Cause::RateLimited(wait) => *wait <= LONGEST_SLEEP,
        _ => cause.is_unanswered() && call.is_idempotent,
    }
}

/// The forms of the secret that the forge could echo: as `Authorization` carried it, which may be
/// in base64, and as it is.
fn secrets_sent<'a>(request: &'a Request, credential: &'a Credential) -> [&'a str; 2] {
    let authorization = match request.headers.get(AUTHORIZATION) {
        Some(value) => value.to_str().unwrap_or_default(),
        None => "",
    };
    let without_scheme = authorization.rsplit(' ').next().unwrap_or_default();
    [without_scheme, credential.secret.expose_secret().trim()]
}

fn parse_json<T: DeserializeOwned>(body: &[u8]) -> Result<T, MalformedBody> {
    let mut deserializer = serde_json::Deserializer::from_slice(body);
    match serde_path_to_error::deserialize(&mut deserializer) {
        Ok(value) => Ok(value),
        Err(error) if error.inner().is_data() => {
            let path = http::quotable(&error.path().to_string(), &[]);
            Err(MalformedBody::WrongField { path })
        }
        Err(_) => Err(MalformedBody::NotJson),
    }
}

#[cfg(test)]
mod tests {
    use futures::future::BoxFuture;
    use reqwest::{Method, StatusCode};

    use super::*;
    use crate::config::forge::Forge;

    struct AlwaysOk;

    impl Transport for AlwaysOk {
        fn send<'a>(
            &'a self,
            request: &'a Request,
        ) -> BoxFuture<'a, Result<Response, http::Error>> {
            Box::pin(std::future::ready(Ok(Response {
                url: request.url.clone(),
                status: StatusCode::OK,
                headers: reqwest::header::HeaderMap::new(),
                body: Vec::new(),
            })))
        }
    }

    fn github_sender(repository: &str) -> Sender {
        let url = format!("https://paced.invalid/acme/{repository}.git");
        Sender {
            forge: Kind::Github,
            address: ApiAddress::of(&url.parse().unwrap(), &Forge::GITHUB).unwrap(),
            transport: Box::new(AlwaysOk),
            paused_until: Mutex::default(),
        }
    }

    #[tokio::test(start_paused = true)]
    async fn github_gets_80_writes_a_minute_over_all_repositories_and_any_number_of_reads() {
        let senders = [github_sender("one"), github_sender("two")];
        let credential = Credential {
            secret: "s3cret".into(),
            user: None,
        };
        let read = ApiCall::get("read", "/".into());
        let write = ApiCall::idempotent("write", Method::PATCH, "/".into());
        let start = Instant::now();
        let mut writes_by_minute = [0; 3];
        for sender in senders.iter().cycle().take(200) {
            sender.send(&read, &credential).await.unwrap();
            sender.send(&write, &credential).await.unwrap();
            let minute = usize::try_from(start.elapsed().as_secs() / 60).unwrap();
            writes_by_minute[minute] += 1;
        }
        assert_eq!(writes_by_minute, [80, 80, 40]);
    }

    #[test]
    fn a_quoted_message_never_holds_the_token() {
        let credential = Credential {
            secret: "s3cret\n".into(),
            user: None,
        };
        assert_eq!(credential.quote("bad token s3cret"), "bad token ***");
    }
}
