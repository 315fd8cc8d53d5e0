//! Carries git's smart HTTP protocol for libgit2.
//!
//! libgit2's own client cannot be stopped while a server sends slowly, hides the body of an error,
//! and offers a password to whichever host a redirect names. It also has its own ideas of CAs and
//! proxies.
//!
//! This file sends the requests. `stream` presents them to libgit2 as blocking streams, `login`
//! gets the token, `client` is what lasts from call to call, and `status` explains an answer that is
//! not 200.

mod client;
mod login;
mod status;
mod stream;

use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use git2::transport::Service;
use reqwest::header::{ACCEPT, CONTENT_TYPE, LOCATION, USER_AGENT};
use reqwest::{RequestBuilder, Response, StatusCode};
use tokio::runtime::Handle;
use url::Url;

pub use self::client::HttpClient;
use self::login::{Login, Scheme};
use self::stream::ChunkSender;
pub use self::stream::{RequestStream, new_transport};
use super::deadline::{Deadline, LONGEST_SILENCE, time_to_transfer};
use crate::outside::git::Error;
use crate::outside::git::error::{AnswerError, Cause, printable};
use crate::outside::git::settings::RemoteSettings;

/// libgit2 is given a URL of this scheme, and never sees the real one.
pub const SCHEME: &str = "tagpin";
/// Some servers speak the smart protocol only to an agent that starts with `git/`.
const AGENT: &str = concat!("git/2.0 (tagpin ", env!("CARGO_PKG_VERSION"), ")");
const MOST_REDIRECTS: usize = 5;
const MOST_LISTING_BYTES: usize = 128 << 20;
const MOST_ERROR_BYTES: usize = 16 << 10;

/// The requests of one fetch or push. libgit2's thread and the runtime's tasks share it.
pub struct HttpSession {
    client: Arc<HttpClient>,
    runtime: Handle,
    deadline: Deadline,
    url: Url,
    /// Where the refs were listed, after any redirects. The requests that follow go there too.
    redirected_url: OnceLock<Url>,
    /// `None` if the requests are anonymous.
    login: Option<Login>,
    /// Why a request failed. libgit2 would reduce that to a line of text.
    error: Mutex<Option<Error>>,
}

impl HttpSession {
    /// Gets the token, and makes this the session that libgit2 uses on this thread.
    pub fn begin(
        settings: &RemoteSettings,
        url: &Url,
        client: &Arc<HttpClient>,
        runtime: &Handle,
        deadline: &Deadline,
    ) -> Result<Arc<Self>, Error> {
        let session = Arc::new(Self {
            client: Arc::clone(client),
            runtime: runtime.clone(),
            deadline: deadline.clone(),
            url: url.clone(),
            redirected_url: OnceLock::new(),
            login: Login::read(settings, url, runtime, deadline)?,
            error: Mutex::default(),
        });
        stream::use_on_this_thread(Arc::clone(&session));
        Ok(session)
    }

    /// Why the last request failed, if it did.
    pub fn take_error(&self) -> Option<Error> {
        let mut kept = self.error.lock().unwrap_or_else(PoisonError::into_inner);
        kept.take()
    }

    fn keep_error(&self, error: Error) {
        let mut kept = self.error.lock().unwrap_or_else(PoisonError::into_inner);
        *kept = Some(error);
    }

    pub fn sends_token(&self) -> bool {
        self.login.is_some()
    }

    /// A server's words, made safe to print even if they repeat our token.
    pub fn quote(&self, words: &str) -> String {
        match &self.login {
            Some(login) => login.redact(words),
            None => printable(words, &[]),
        }
    }

    /// Sends one request, and passes the answer's body to `chunks` as it arrives.
    async fn exchange(
        &self,
        service: Service,
        body: Vec<u8>,
        chunks: &ChunkSender,
    ) -> Result<(), Error> {
        let program = match service {
            Service::UploadPackLs | Service::UploadPack => "git-upload-pack",
            Service::ReceivePackLs | Service::ReceivePack => "git-receive-pack",
        };
        if matches!(service, Service::UploadPackLs | Service::ReceivePackLs) {
            let response = self.list_refs(program).await?;
            let response = self.expect_git(response, "-pack-advertisement").await?;
            self.forward(response, MOST_LISTING_BYTES, chunks).await
        } else {
            let response = self.post(program, body).await?;
            let response = self.expect_git(response, "-pack-result").await?;
            self.forward(response, usize::MAX, chunks).await
        }
    }

    /// Asks for the refs, and follows the redirects of a renamed repository.
    async fn list_refs(&self, program: &str) -> Result<Response, Error> {
        let mut base = self.url.clone();
        for _ in 0..=MOST_REDIRECTS {
            let url = join(&base, &format!("info/refs?service={program}"));
            let response = self.get(&url).await?;
            let Some(target) = redirect_target(&response) else {
                self.redirected_url.get_or_init(|| base);
                return Ok(response);
            };
            base.set_path(self.new_repository_path(&target)?);
        }
        Err(self.answer_error(AnswerError::EndlessRedirects))
    }

    /// A token does not say whether it is a password or a bearer token. So one that is rejected as
    /// the one is offered once as the other.
    async fn get(&self, url: &str) -> Result<Response, Error> {
        let pool = self.client.pool(&self.url).await?;
        let scheme = self.client.scheme();
        let response = self.send(pool.get(url), scheme, LONGEST_SILENCE).await?;
        let may_be_either = self.login.as_ref().is_some_and(Login::may_be_bearer_token);
        if response.status() != StatusCode::UNAUTHORIZED || !may_be_either {
            return Ok(response);
        }
        let other = scheme.other();
        match self.send(pool.get(url), other, LONGEST_SILENCE).await {
            Ok(second) if status::accepts_login(second.status()) => {
                self.client.set_scheme(other);
                Ok(second)
            }
            _ => Ok(response),
        }
    }

    /// The repository's path after a redirect. One to another server is an error, so that no other
    /// server is ever sent the token.
    fn new_repository_path<'t>(&self, target: &'t Url) -> Result<&'t str, Error> {
        let repository_path = target.path().strip_suffix("/info/refs");
        if let Some(path) = repository_path
            && target.origin() == self.url.origin()
        {
            return Ok(path);
        }
        let origin = target.origin().ascii_serialization();
        let path = repository_path.unwrap_or(target.path());
        let target = self.quote(&format!("{origin}{path}"));
        Err(self.answer_error(AnswerError::Redirect { target }))
    }

    async fn post(&self, program: &str, body: Vec<u8>) -> Result<Response, Error> {
        // An upload shows no progress, so it gets its time in advance.
        self.deadline.extend_for(body.len());
        let timeout = LONGEST_SILENCE + time_to_transfer(body.len());
        let base = self.redirected_url.get().unwrap_or(&self.url);
        let pool = self.client.pool(&self.url).await?;
        let request = pool
            .post(join(base, program))
            .header(CONTENT_TYPE, format!("application/x-{program}-request"))
            .header(ACCEPT, format!("application/x-{program}-result"))
            .body(body);
        self.send(request, self.client.scheme(), timeout).await
    }

    /// Fails unless the status is 200 and the content type contains `type_part`.
    async fn expect_git(&self, response: Response, type_part: &str) -> Result<Response, Error> {
        let status = response.status();
        if status != StatusCode::OK {
            let words = self.quote(&self.error_text(response).await);
            let login = self.login.as_ref().map(|login| login.source);
            return Err(status::to_error(self.url.as_str(), status, &words, login));
        }
        if !content_type(&response).contains(type_part) {
            return Err(self.answer_error(AnswerError::NotGit));
        }
        Ok(response)
    }

    /// The start of an error's body. As in git, only plain text is meant for a person.
    async fn error_text(&self, mut response: Response) -> String {
        if !content_type(&response).starts_with("text/plain") {
            return String::new();
        }
        let mut body = Vec::new();
        while body.len() < MOST_ERROR_BYTES
            && let Ok(Some(chunk)) = self.within(LONGEST_SILENCE, response.chunk()).await
        {
            body.extend(chunk);
        }
        String::from_utf8_lossy(&body).into_owned()
    }

    /// Passes the body to `chunks` until it ends, or libgit2 stops reading. Only a listing of refs
    /// can exceed its `most_bytes`.
    async fn forward(
        &self,
        mut response: Response,
        most_bytes: usize,
        chunks: &ChunkSender,
    ) -> Result<(), Error> {
        let mut bytes = 0_usize;
        while let Some(chunk) = self.within(LONGEST_SILENCE, response.chunk()).await? {
            bytes = bytes.saturating_add(chunk.len());
            if bytes > most_bytes {
                return Err(self.answer_error(AnswerError::TooManyRefs));
            }
            if chunks.send(Ok(chunk)).await.is_err() {
                break;
            }
        }
        Ok(())
    }

    async fn send(
        &self,
        mut request: RequestBuilder,
        scheme: Scheme,
        timeout: Duration,
    ) -> Result<Response, Error> {
        if let Some(login) = &self.login {
            request = login.add_to(request, scheme);
        }
        let response = request.header(USER_AGENT, AGENT).send();
        self.within(timeout, response).await
    }

    /// Waits for one step of a request, for no longer than `timeout`.
    async fn within<T>(
        &self,
        timeout: Duration,
        step: impl Future<Output = reqwest::Result<T>>,
    ) -> Result<T, Error> {
        let Ok(result) = tokio::time::timeout(timeout, step).await else {
            return Err(Error::TimedOut {
                url: self.url.to_string(),
                after: timeout,
            });
        };
        result.map_err(|error| self.request_error(error))
    }

    fn request_error(&self, error: reqwest::Error) -> Error {
        // Without its URL, the error holds nothing of the request, and so is safe to keep.
        let error = error.without_url();
        let words = self.quote(&root_cause(&error).to_string());
        let is_about_certificate = words.contains("certificate");
        let url = self.url.to_string();
        let cause = Cause::new(words, error);
        if is_about_certificate {
            Error::Certificate { url, cause }
        } else {
            Error::Connection { url, cause }
        }
    }

    fn answer_error(&self, answer: AnswerError) -> Error {
        Error::Answer {
            url: self.url.to_string(),
            answer,
        }
    }
}

fn join(repository_url: &Url, rest: &str) -> String {
    format!("{}/{rest}", repository_url.as_str().trim_end_matches('/'))
}

/// `None` unless the response is a redirect with a location that can be read.
fn redirect_target(response: &Response) -> Option<Url> {
    if !response.status().is_redirection() {
        return None;
    }
    let location = response.headers().get(LOCATION)?.to_str().ok()?;
    response.url().join(location).ok()
}

fn content_type(response: &Response) -> &str {
    response
        .headers()
        .get(CONTENT_TYPE)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default()
}

fn root_cause(mut error: &dyn std::error::Error) -> &dyn std::error::Error {
    while let Some(source) = error.source() {
        error = source;
    }
    error
}
