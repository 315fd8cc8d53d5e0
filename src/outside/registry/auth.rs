//! One attempt at a request, with whatever login the registry turns out to want.

use std::collections::HashMap;
use std::sync::Mutex;

use reqwest::Method;
use reqwest::header::{ACCEPT, AUTHORIZATION, HeaderValue};
use tokio::sync::OnceCell;
use url::Url;

use super::challenge::Challenge;
use super::credentials::{Credentials, Login, Proof};
use super::error::{self, Error, Fault};
use super::locked;
use super::token::{Tokens, credential_in};
use super::transport::Transport;
use crate::outside::http::{Request, Response, basic_authorization, bearer_authorization};

const MOST_REMEMBERED: usize = 100_000;

/// A request about one repository.
#[derive(Debug, Clone)]
pub struct Call<'a> {
    pub method: Method,
    pub repository: &'a str,
    /// The part of the API, such as `manifests`. Each may need a scope of its own.
    pub section: &'static str,
    /// What follows the section in the path.
    pub item: &'a str,
    pub page: Option<&'a Page>,
    pub accept: &'a HeaderValue,
    /// The most bytes that the answer may have.
    pub limit: usize,
}

/// Which page of a listing is wanted.
#[derive(Debug, PartialEq, Eq)]
pub struct Page {
    /// The whole path, if it is not the listing's own.
    pub path: Option<String>,
    pub query: Option<String>,
}

/// Talks to one registry, and learns its challenges so that each is collected once.
pub struct Session {
    pub transport: Transport,
    credentials: Credentials,
    tokens: Tokens,
    learned: Mutex<Learned>,
    pinged: OnceCell<Option<Challenge>>,
}

#[derive(Default)]
struct Learned {
    latest: Option<Challenge>,
    /// What each repository and section asked for; `None` if it answered without a login.
    exact: HashMap<(String, &'static str), Option<Challenge>>,
}

impl Session {
    pub fn new(transport: Transport, credentials: Credentials) -> Self {
        Self {
            transport,
            credentials,
            tokens: Tokens::default(),
            learned: Mutex::default(),
            pinged: OnceCell::new(),
        }
    }

    pub async fn login(&self, repository: &str) -> Result<Login, Fault> {
        self.credentials
            .login(&self.transport, repository, None)
            .await
    }

    /// Gives any response but a passing fault, or the denial of anything but a HEAD.
    pub async fn attempt(&self, call: &Call<'_>) -> Result<Response, Fault> {
        let (mut challenge, is_guess) = self.expected(call);
        let mut sent = match self
            .authorization(challenge.as_ref(), call.repository, None)
            .await
        {
            // The repository may be public, or want another scope.
            Err(Fault::Lasting(_) | Fault::WrongLogin(_)) if is_guess => None,
            authorization => authorization?,
        };
        let mut renewed = false;
        loop {
            let response = self.send(call, sent.as_ref()).await?;
            let Some(next) = self
                .challenge_in(&response, call, challenge.as_ref(), sent.is_some())
                .await?
            else {
                if response.status.is_success() && sent.is_none() {
                    self.learn(call, None);
                }
                return self.conclude(call, response, sent.as_ref()).await;
            };
            self.learn(call, Some(&next));
            let again = if renewed {
                None
            } else {
                self.authorization(Some(&next), call.repository, sent.as_ref())
                    .await?
            };
            // A token service may hand out the same token again; a password that has not changed would fail again.
            if again.is_none() || (next == Challenge::Basic && again == sent) {
                return self.conclude(call, response, sent.as_ref()).await;
            }
            (renewed, challenge, sent) = (sent.is_some(), Some(next), again);
        }
    }

    /// The challenge to answer unasked, and whether it is only a guess from another repository's.
    fn expected(&self, call: &Call<'_>) -> (Option<Challenge>, bool) {
        let learned = locked(&self.learned);
        match learned.exact.get(&(call.repository.into(), call.section)) {
            Some(exact) => (exact.clone(), false),
            None => (
                learned
                    .latest
                    .as_ref()
                    .map(|latest| latest.guess_for(call.repository)),
                true,
            ),
        }
    }

    fn learn(&self, call: &Call<'_>, challenge: Option<&Challenge>) {
        let mut learned = locked(&self.learned);
        if learned.exact.len() == MOST_REMEMBERED {
            learned.exact.clear();
        }
        learned
            .exact
            .insert((call.repository.into(), call.section), challenge.cloned());
        if challenge.is_some() {
            learned.latest = challenge.cloned();
        }
    }

    /// The challenge to answer next, if a login, or a newer one, could change this response.
    async fn challenge_in(
        &self,
        response: &Response,
        call: &Call<'_>,
        answered: Option<&Challenge>,
        logged_in: bool,
    ) -> Result<Option<Challenge>, Fault> {
        // Only the registry itself may say where its login goes.
        if !self.transport.is_own(&response.url) {
            return Ok(None);
        }
        let stated = Challenge::parse(&response.headers, call.repository);
        match response.status.as_u16() {
            // Public ECR signals an expired token with 400, and others with 403.
            400 | 401 | 403 if logged_in => Ok(stated.or_else(|| answered.cloned())),
            400 | 401 | 403 | 404 if !logged_in && stated.is_some() => Ok(stated),
            401 | 403 | 404 if !logged_in && !self.login(call.repository).await?.is_anonymous() => {
                self.ping(call.repository).await
            }
            _ => Ok(None),
        }
    }

    /// A registry that hides its private repositories from strangers states its challenge only at `/v2/`.
    async fn ping(&self, repository: &str) -> Result<Option<Challenge>, Fault> {
        let ask = || async {
            let response = self
                .transport
                .to_registry(|api| Request::new(Method::GET, api.clone(), 1 << 20))
                .await?;
            let is_own = self.transport.is_own(&response.url);
            let challenge = Challenge::parse(&response.headers, repository).filter(|_| is_own);
            Fault::if_busy(&self.transport.name, &response).map_or(Ok(challenge), Err)
        };
        Ok(self
            .pinged
            .get_or_try_init(ask)
            .await?
            .as_ref()
            .map(|challenge| challenge.guess_for(repository)))
    }

    pub async fn authorization(
        &self,
        challenge: Option<&Challenge>,
        repository: &str,
        refused: Option<&HeaderValue>,
    ) -> Result<Option<HeaderValue>, Fault> {
        let Some(challenge) = challenge else {
            return Ok(None);
        };
        let login = self.login(repository).await?;
        let answer = self.answer(challenge, &login, refused).await;
        // A login from a helper or a cloud may have been revoked, or have run out early.
        let is_refused = match &answer {
            Ok(header) => *challenge == Challenge::Basic && header.as_ref() == refused,
            Err(fault) => matches!(
                fault,
                Fault::WrongLogin(_) | Fault::Lasting(Error::Denied(_))
            ),
        };
        if is_refused {
            let newer = self
                .credentials
                .login(&self.transport, repository, Some(&login))
                .await?;
            if newer.fingerprint() != login.fingerprint() {
                return self.answer(challenge, &newer, refused).await;
            }
        }
        answer
    }

    async fn answer(
        &self,
        challenge: &Challenge,
        login: &Login,
        refused: Option<&HeaderValue>,
    ) -> Result<Option<HeaderValue>, Fault> {
        Ok(match (challenge, &login.proof) {
            (_, Proof::RegistryToken(_)) => bearer_authorization(login.secret()),
            (Challenge::Basic, Proof::Password { username, .. }) => {
                basic_authorization(username, login.secret())
            }
            (Challenge::Basic, _) => None,
            (Challenge::Bearer(grant), _) => Some(
                self.tokens
                    .get(&self.transport, grant, login, refused)
                    .await?,
            ),
        })
    }

    async fn send(
        &self,
        call: &Call<'_>,
        authorization: Option<&HeaderValue>,
    ) -> Result<Response, Fault> {
        let request = |api: &Url| {
            let mut request = Request::new(call.method.clone(), api.clone(), call.limit);
            let usual = format!(
                "{}{}/{}/{}",
                api.path(),
                call.repository,
                call.section,
                call.item
            );
            request.url.set_path(
                call.page
                    .and_then(|page| page.path.as_ref())
                    .unwrap_or(&usual),
            );
            request
                .url
                .set_query(call.page.and_then(|page| page.query.as_deref()));
            request.headers.insert(ACCEPT, call.accept.clone());
            request
                .headers
                .extend(authorization.map(|value| (AUTHORIZATION, value.clone())));
            request
        };
        self.transport.to_registry(request).await
    }

    async fn conclude(
        &self,
        call: &Call<'_>,
        mut response: Response,
        sent: Option<&HeaderValue>,
    ) -> Result<Response, Fault> {
        if response.status.is_success() {
            return Ok(response);
        }
        let server = &self.transport.name;
        let is_denial = error::is_denial(response.status);
        let login = if is_denial || sent.is_some() {
            Some(self.login(call.repository).await?)
        } else {
            None
        };
        error::scrub(
            &mut response,
            &[
                credential_in(sent),
                login.as_ref().map_or("", Login::secret),
            ],
        );
        if let Some(fault) = Fault::if_busy(server, &response) {
            return Err(fault);
        }
        match login.filter(|_| is_denial) {
            _ if call.method == Method::HEAD => Ok(response),
            Some(_) if !self.transport.is_own(&response.url) => Err(Error::Denied(format!(
                "{server} redirects to {}, which answered {}; a login never follows a redirect, \
                 so if that is the registry, make it the `endpoint` under `registries`",
                response.url.origin().ascii_serialization(),
                error::said(&response)
            ))
            .into()),
            Some(login) => {
                let sent_password = sent.is_some_and(|sent| sent.as_bytes().starts_with(b"Basic "));
                Err(login.denied(server, &response, sent_password))
            }
            None => Ok(response),
        }
    }
}
