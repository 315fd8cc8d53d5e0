//! Carries git's smart HTTP protocol for libgit2.
//!
//! libgit2's own client cannot be stopped while a server drips, hides the body of an error, and offers a
//! password to whichever host a redirect names. It also has its own ideas of CAs and proxies.

use std::cell::RefCell;
use std::io::{self, Read, Write};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use bytes::{Buf, Bytes};
use git2::transport::{Service, SmartSubtransport, SmartSubtransportStream, Transport};
use reqwest::header::{ACCEPT, CONTENT_TYPE, LOCATION, USER_AGENT};
use reqwest::{Response, StatusCode};
use secrecy::{ExposeSecret, SecretString};
use tokio::runtime::Handle;
use tokio::sync::mpsc;

use super::deadline::{Deadline, LONGEST, SILENCE, time_to_move};
use super::error::printable;
use super::settings::RemoteSettings;
use super::{Error, setup};
use crate::outside::http::{Client, Reach, Settings};

/// libgit2 is given a URL of this scheme, and never sees the real one.
pub const SCHEME: &str = "tagpin";
/// Some servers speak the smart protocol only to an agent that starts with `git/`.
const AGENT: &str = concat!("git/2.0 (tagpin ", env!("CARGO_PKG_VERSION"), ")");
const MOST_REDIRECTS: usize = 5;
const MOST_LISTING_BYTES: usize = 128 << 20;
const MOST_ERROR_BYTES: usize = 16 << 10;

thread_local! {
    /// libgit2 makes its transport with no way to pass it anything, but on the thread that connects.
    static CURRENT: RefCell<Option<Arc<Http>>> = const { RefCell::new(None) };
}

/// The requests of one fetch or push.
pub struct Http {
    client: Arc<Client>,
    runtime: Handle,
    deadline: Deadline,
    url: url::Url,
    /// Where a redirect of the first request led.
    moved_to: OnceLock<url::Url>,
    login: Option<(String, SecretString)>,
    is_app: bool,
    failure: Mutex<Option<Error>>,
}

/// The connections of one remote, kept from call to call.
pub fn client() -> Client {
    Client::new(Settings {
        ca_files: Vec::from_iter(setup::ca_file().map(Into::into)),
        timeout: LONGEST,
    })
}

fn root_cause(error: &(dyn std::error::Error + 'static)) -> String {
    std::iter::successors(Some(error), |error| error.source())
        .last()
        .map(ToString::to_string)
        .unwrap_or_default()
}

pub fn transport(remote: &git2::Remote<'_>) -> Result<Transport, git2::Error> {
    let http = CURRENT
        .with_borrow(Clone::clone)
        .ok_or_else(|| git2::Error::from_str("no HTTP session"))?;
    Transport::smart(remote, true, Subtransport(http))
}

impl Http {
    /// Makes this the session that libgit2 uses on this thread.
    pub fn begin(
        settings: &RemoteSettings,
        url: &url::Url,
        client: Arc<Client>,
        runtime: Handle,
        deadline: Deadline,
    ) -> Result<Arc<Self>, Error> {
        let user = settings
            .auth
            .username
            .as_deref()
            .or(settings.url.user())
            .unwrap_or("x-access-token");
        let late = || Error::TimedOut {
            url: url.to_string(),
            after: deadline.allowed(),
        };
        let token = match &settings.app {
            Some(app) => Some(
                runtime
                    .block_on(deadline.limit(app.token()))
                    .ok_or_else(late)??,
            ),
            None => settings
                .auth
                .token
                .as_ref()
                .map(|token| token.read())
                .transpose()?,
        };
        let is_app = settings.app.is_some();
        let login = token.map(|token| (user.into(), token));
        let (moved_to, failure) = Default::default();
        let http = Arc::new(Self {
            client,
            runtime,
            deadline,
            url: url.clone(),
            moved_to,
            login,
            is_app,
            failure,
        });
        CURRENT.set(Some(http.clone()));
        Ok(http)
    }

    /// What went wrong, which libgit2 would reduce to a line of text.
    pub fn take_failure(&self) -> Option<Error> {
        self.failure
            .lock()
            .unwrap_or_else(PoisonError::into_inner)
            .take()
    }

    /// A server's words, without our token, should it repeat that.
    pub fn quote(&self, words: &str) -> String {
        let Some((user, token)) = &self.login else {
            return printable(words, &[]);
        };
        let token = token.expose_secret();
        printable(
            words,
            &[&BASE64_STANDARD.encode(format!("{user}:{token}")), token],
        )
    }

    /// Passes the answer on piece by piece.
    async fn exchange(
        &self,
        service: Service,
        body: Vec<u8>,
        pieces: &mpsc::Sender<Piece>,
    ) -> Result<(), Error> {
        let (mut response, kind, mut room) = match service {
            Service::UploadPackLs => (
                self.list("git-upload-pack").await?,
                "advertisement",
                MOST_LISTING_BYTES,
            ),
            Service::ReceivePackLs => (
                self.list("git-receive-pack").await?,
                "advertisement",
                MOST_LISTING_BYTES,
            ),
            Service::UploadPack => (
                self.post("git-upload-pack", body).await?,
                "result",
                usize::MAX,
            ),
            Service::ReceivePack => (
                self.post("git-receive-pack", body).await?,
                "result",
                usize::MAX,
            ),
        };
        if response.status() != StatusCode::OK {
            return Err(self.refusal(response).await);
        }
        if !content_type(&response).contains(&format!("-pack-{kind}")) {
            return Err(self.answer(
                "with something that is not git",
                "check that `url` is the clone address",
            ));
        }
        while let Some(piece) = self.unless_silent(response.chunk()).await? {
            let too_many = || {
                self.answer(
                    "with more than 128 MiB of refs",
                    "delete old branches and tags",
                )
            };
            room = room.checked_sub(piece.len()).ok_or_else(too_many)?;
            if pieces.send(Piece::Bytes(piece)).await.is_err() {
                break;
            }
        }
        Ok(())
    }

    /// Asks for the refs. A renamed repository is followed, but only on its own server, which so keeps the token.
    async fn list(&self, program: &str) -> Result<Response, Error> {
        let mut base = self.url.clone();
        for _ in 0..=MOST_REDIRECTS {
            let request = self
                .pool()
                .await?
                .get(format!("{}/info/refs?service={program}", trimmed(&base)));
            let response = self.unless_silent(self.send(request)).await?;
            let location = response
                .headers()
                .get(LOCATION)
                .and_then(|location| location.to_str().ok());
            let target = location.and_then(|location| response.url().join(location).ok());
            let Some(target) = target.filter(|_| response.status().is_redirection()) else {
                self.moved_to.get_or_init(|| base);
                return Ok(response);
            };
            match target.path().strip_suffix("/info/refs") {
                Some(path) if target.origin() == self.url.origin() => base.set_path(path),
                path => {
                    let place = format!(
                        "{}{}",
                        target.origin().ascii_serialization(),
                        path.unwrap_or(target.path())
                    );
                    let advice = "if the repository is there now, change `url`; if that is a login page, check `auth`";
                    return Err(self.answer(
                        &format!("with a redirect to {}", self.quote(&place)),
                        advice,
                    ));
                }
            }
        }
        Err(self.answer("with endless redirects", "check `url`"))
    }

    async fn post(&self, program: &str, body: Vec<u8>) -> Result<Response, Error> {
        // An upload shows no progress, so it gets its time in advance.
        self.deadline.allow_for(body.len());
        let patience = SILENCE + time_to_move(body.len());
        let url = format!(
            "{}/{program}",
            trimmed(self.moved_to.get().unwrap_or(&self.url))
        );
        let request = (self.pool().await?.post(url))
            .header(CONTENT_TYPE, format!("application/x-{program}-request"))
            .header(ACCEPT, format!("application/x-{program}-result"));
        self.within(patience, self.send(request.body(body))).await
    }

    async fn pool(&self) -> Result<reqwest::Client, Error> {
        let pool = self.client.pool_for(&self.url, Reach::Anywhere).await;
        pool.map_err(|cause| {
            Error::Setting(format!(
                "cannot connect to {}: {cause}; check `caFile`",
                self.url
            ))
        })
    }

    async fn send(&self, mut request: reqwest::RequestBuilder) -> reqwest::Result<Response> {
        if let Some((user, token)) = &self.login {
            request = request.basic_auth(user, Some(token.expose_secret()));
        }
        request.header(USER_AGENT, AGENT).send().await
    }

    async fn unless_silent<T>(
        &self,
        step: impl Future<Output = reqwest::Result<T>>,
    ) -> Result<T, Error> {
        self.within(SILENCE, step).await
    }

    async fn within<T>(
        &self,
        after: Duration,
        step: impl Future<Output = reqwest::Result<T>>,
    ) -> Result<T, Error> {
        let result = tokio::time::timeout(after, step).await;
        result
            .map_err(|_| Error::TimedOut {
                url: self.url.to_string(),
                after,
            })?
            .map_err(|error| {
                let (url, cause) = (
                    self.url.to_string(),
                    self.quote(&root_cause(&error.without_url())),
                );
                if cause.contains("certificate") {
                    Error::Certificate { url, cause }
                } else {
                    Error::Connection { url, cause }
                }
            })
    }

    async fn refusal(&self, mut response: Response) -> Error {
        let status = response.status();
        let mut body = Vec::new();
        // As in git, only plain text is meant for a person.
        while content_type(&response).starts_with("text/plain") && body.len() < MOST_ERROR_BYTES {
            let Ok(Some(piece)) = self.unless_silent(response.chunk()).await else {
                break;
            };
            body.extend(piece);
        }
        let cause = match self.quote(&String::from_utf8_lossy(&body)) {
            words if words.is_empty() => format!("HTTP {status}"),
            words => format!("HTTP {status} ({words})"),
        };
        let url = self.url.to_string();
        match status.as_u16() {
            401 | 403 if self.login.is_none() => Error::Denied {
                url,
                cause,
                advice: "set `auth.token`",
            },
            401 | 403 | 404 if self.is_app => Error::Denied {
                url,
                cause,
                advice: "check `url`, and give the GitHub App `Contents: write` there",
            },
            401 => Error::Denied {
                url,
                cause,
                advice: "check `auth.token` and `auth.username`",
            },
            403 => Error::Denied {
                url,
                cause,
                advice: "let `auth.token` read and write this repository",
            },
            404 => self.answer(
                &cause,
                "check `url`, and that `auth.token` may see the repository",
            ),
            407 => self.answer(&cause, "check the user and password in the proxy variable"),
            429 => self.answer(
                &cause,
                "this is a rate limit; if it lasts, lengthen `schedule`",
            ),
            408 | 500..=599 => Error::Connection { url, cause },
            _ => self.answer(&cause, "check `url` and the server's log"),
        }
    }

    fn answer(&self, answer: &str, advice: &'static str) -> Error {
        Error::Answer {
            url: self.url.to_string(),
            answer: answer.into(),
            advice,
        }
    }
}

fn trimmed(url: &url::Url) -> &str {
    url.as_str().trim_end_matches('/')
}

fn content_type(response: &Response) -> &str {
    response
        .headers()
        .get(CONTENT_TYPE)
        .and_then(|value| value.to_str().ok())
        .unwrap_or_default()
}

struct Subtransport(Arc<Http>);

impl SmartSubtransport for Subtransport {
    fn action(
        &self,
        _: &str,
        service: Service,
    ) -> Result<Box<dyn SmartSubtransportStream>, git2::Error> {
        let (request, answer, piece) = Default::default();
        Ok(Box::new(Stream {
            http: self.0.clone(),
            service,
            request,
            answer,
            piece,
        }))
    }

    fn close(&self) -> Result<(), git2::Error> {
        Ok(())
    }
}

/// One request: libgit2 writes all of it, and the first read sends it.
struct Stream {
    http: Arc<Http>,
    service: Service,
    request: Vec<u8>,
    answer: Option<mpsc::Receiver<Piece>>,
    piece: Bytes,
}

enum Piece {
    Bytes(Bytes),
    Failed(Error),
}

impl Stream {
    fn next_piece(&mut self) -> Option<Piece> {
        let answer = self.answer.get_or_insert_with(|| {
            let (pieces, answer) = mpsc::channel(4);
            let (http, service, body) = (
                self.http.clone(),
                self.service,
                std::mem::take(&mut self.request),
            );
            self.http.runtime.spawn(async move {
                let late = || Error::TimedOut {
                    url: http.url.to_string(),
                    after: http.deadline.allowed(),
                };
                let result = http
                    .deadline
                    .limit(http.exchange(service, body, &pieces))
                    .await;
                if let Err(error) = result.unwrap_or_else(|| Err(late())) {
                    let _ = pieces.send(Piece::Failed(error)).await;
                }
            });
            answer
        });
        answer.blocking_recv()
    }
}

impl Read for Stream {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while self.piece.is_empty() {
            match self.next_piece() {
                Some(Piece::Bytes(piece)) => self.piece = piece,
                Some(Piece::Failed(error)) => {
                    *self
                        .http
                        .failure
                        .lock()
                        .unwrap_or_else(PoisonError::into_inner) = Some(error);
                    return Err(io::ErrorKind::Other.into());
                }
                // The protocol marks its own end, so libgit2 notices one that comes early.
                None => return Ok(0),
            }
        }
        (&mut self.piece).reader().read(buffer)
    }
}

impl Write for Stream {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.request.write(bytes)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
