//! Makes one attempt at a request, with whatever login the registry turns out to want.
//!
//! A registry that wants a login answers with a challenge, which `challenge` parses. A Basic
//! challenge is answered with the password, and a Bearer challenge with a token from `token`.
//! `known_challenges` remembers them, so that later requests carry the answer from the start.
//! `password_guard` keeps a wrong password from being sent again and again.
//! `redirected` gets an anonymous token for another registry to which this one redirects.

mod challenge;
mod known_challenges;
mod password_guard;
mod redirected;
mod token;

use std::sync::Mutex;

use reqwest::Method;
use reqwest::header::HeaderValue;
use tokio::sync::OnceCell;
use url::Url;

pub use self::challenge::Challenge;
use self::known_challenges::{ExpectedChallenge, KnownChallenges};
use self::password_guard::PasswordGuard;
use self::token::TokenCache;
use super::error::{AttemptError, Denial, Error};
use super::locked;
use super::login::{Credential, Login, LoginSource};
use super::request::{ApiRequest, root_request};
use super::response::{ResponseSummary, is_denial, remove_secrets, secret_in};
use super::transport::Transport;
use crate::outside::http::{Response, basic_authorization, bearer_authorization};

/// The logins, tokens and challenges of one registry. Its `Host` calls [`Self::attempt`] for each
/// try at a request.
pub struct Session {
    pub transport: Transport,
    pub passwords: PasswordGuard,
    login_source: LoginSource,
    tokens: TokenCache,
    known_challenges: Mutex<KnownChallenges>,
    /// The challenge at `/v2/`, once it has been requested. `None` if there is none.
    root_challenge: OnceCell<Option<Challenge>>,
}

/// A challenge, and the `Authorization` header that answers it.
struct ChallengeAnswer {
    challenge: Challenge,
    header: HeaderValue,
}

impl Session {
    pub fn new(transport: Transport, login_source: LoginSource) -> Self {
        Self {
            transport,
            login_source,
            passwords: PasswordGuard::default(),
            tokens: TokenCache::default(),
            known_challenges: Mutex::default(),
            root_challenge: OnceCell::new(),
        }
    }

    /// Makes the first request carry the password, without waiting for a challenge.
    pub fn expect_basic_challenge(&self) {
        locked(&self.known_challenges).assume(Challenge::Basic);
    }

    /// The current login for a repository, which may be the anonymous one.
    pub async fn login(&self, repository: &str) -> Result<Login, AttemptError> {
        self.login_source
            .login(&self.transport, repository, None)
            .await
    }

    /// Sends the request, and sends it again if the registry asks for a login or a newer one.
    ///
    /// A busy server is an error, and so is the denial of anything but a HEAD. Every other
    /// response, such as a 404, is returned.
    pub async fn attempt(&self, request: &ApiRequest<'_>) -> Result<Response, AttemptError> {
        let mut answer = self.answer_expected_challenge(request).await?;
        // A rejected header is replaced only once.
        let mut has_replaced_header = false;
        loop {
            let sent = answer.as_ref().map(|answer| &answer.header);
            let response = self.send(request, sent).await?;

            let answered = answer.as_ref().map(|answer| &answer.challenge);
            let next = self.next_challenge(&response, request.repository, answered);
            let Some(challenge) = next.await? else {
                if response.status.is_success() && sent.is_none() {
                    locked(&self.known_challenges).record(request, None);
                }
                return self.check_response(request, response, sent).await;
            };
            locked(&self.known_challenges).record(request, Some(&challenge));
            if has_replaced_header {
                return self.check_response(request, response, sent).await;
            }

            let challenge = challenge.for_request(request);
            let header = self.authorization(&challenge, request.repository, sent);
            let Some(header) = header.await? else {
                return self.check_response(request, response, sent).await;
            };
            // An unchanged password would fail again. An unchanged token is worth a try, since a
            // token service may hand out the same one again.
            if challenge == Challenge::Basic && Some(&header) == sent {
                return self.check_response(request, response, sent).await;
            }
            has_replaced_header = sent.is_some();
            answer = Some(ChallengeAnswer { challenge, header });
        }
    }

    async fn send(
        &self,
        request: &ApiRequest<'_>,
        authorization: Option<&HeaderValue>,
    ) -> Result<Response, AttemptError> {
        let build = |api: &Url| request.to_http(api, authorization);
        let sending = self.send_through_redirects(build);
        let Some(password) = authorization.filter(|header| is_password(header)) else {
            return sending.await;
        };
        let build_login = |api: &Url| root_request(api, authorization);
        let bare_login = Box::pin(self.send_through_redirects(build_login));
        Box::pin(self.passwords.send(password, sending, bare_login)).await
    }

    /// Answers in advance the challenge that the request is expected to meet. `None` means that
    /// the request is first sent without a login.
    async fn answer_expected_challenge(
        &self,
        request: &ApiRequest<'_>,
    ) -> Result<Option<ChallengeAnswer>, AttemptError> {
        let expected = locked(&self.known_challenges).expected_for(request);
        let Some(ExpectedChallenge {
            challenge,
            is_guess,
        }) = expected
        else {
            return Ok(None);
        };
        let challenge = challenge.for_request(request);
        let header = self.authorization(&challenge, request.repository, None);
        match header.await {
            Ok(header) => Ok(header.map(|header| ChallengeAnswer { challenge, header })),
            // The guess may be wrong: the repository may be public, or want another scope.
            Err(AttemptError::Final(_) | AttemptError::WrongLogin(_)) if is_guess => Ok(None),
            Err(failure) => Err(failure),
        }
    }

    /// The challenge to answer next, if a login or a newer login could change this response.
    /// `answered` is the challenge that the request has answered, if it carried a login.
    async fn next_challenge(
        &self,
        response: &Response,
        repository: &str,
        answered: Option<&Challenge>,
    ) -> Result<Option<Challenge>, AttemptError> {
        if !self.transport.is_registry_url(&response.url) {
            return Ok(None);
        }
        let stated = self.stated_challenge(response, repository);
        let status = response.status.as_u16();
        if let Some(answered) = answered {
            // Public ECR signals an expired token with 400, and some others with 403.
            if !matches!(status, 400 | 401 | 403) {
                return Ok(None);
            }
            return Ok(Some(stated.unwrap_or_else(|| answered.clone())));
        }
        if matches!(status, 400 | 401 | 403 | 404) && stated.is_some() {
            return Ok(stated);
        }
        // A registry that hides its private repositories from strangers states its challenge only
        // at `/v2/`.
        if matches!(status, 401 | 403 | 404) && !self.login(repository).await?.is_anonymous() {
            return self.challenge_at_root(repository).await;
        }
        Ok(None)
    }

    /// The challenge in a response. Only the registry itself may say where its login goes, so a
    /// challenge from the target of a redirect does not count here.
    pub fn stated_challenge(&self, response: &Response, repository: &str) -> Option<Challenge> {
        if !self.transport.is_registry_url(&response.url) {
            return None;
        }
        Challenge::parse(&response.headers, repository)
    }

    /// The challenge at `/v2/`, adapted to this repository. It is requested only once.
    async fn challenge_at_root(&self, repository: &str) -> Result<Option<Challenge>, AttemptError> {
        let fetch = || self.fetch_root_challenge(repository);
        let challenge = self.root_challenge.get_or_try_init(fetch).await?.as_ref();
        Ok(challenge.map(|challenge| challenge.guess_for(repository)))
    }

    async fn fetch_root_challenge(
        &self,
        repository: &str,
    ) -> Result<Option<Challenge>, AttemptError> {
        let build = |api: &Url| root_request(api, None);
        let response = self.transport.send_to_registry(build).await?;
        AttemptError::check_not_busy(&self.transport.host, &response)?;
        Ok(self.stated_challenge(&response, repository))
    }

    /// The `Authorization` header that answers a challenge, or `None` if the login cannot answer
    /// it. `rejected` is the header that the registry has just rejected, if any.
    pub async fn authorization(
        &self,
        challenge: &Challenge,
        repository: &str,
        rejected: Option<&HeaderValue>,
    ) -> Result<Option<HeaderValue>, AttemptError> {
        let login = self.login(repository).await?;
        let outcome = self.authorization_with(&login, challenge, rejected).await;
        let is_login_rejected = match &outcome {
            Ok(header) => *challenge == Challenge::Basic && header.as_ref() == rejected,
            Err(AttemptError::WrongLogin(_) | AttemptError::Final(Error::Denied(_))) => true,
            Err(_) => false,
        };
        if !is_login_rejected {
            return outcome;
        }

        // A login from a credential helper or a cloud may have been revoked, or have expired early.
        let newer = self
            .login_source
            .login(&self.transport, repository, Some(&login))
            .await?;
        if newer.fingerprint() == login.fingerprint() {
            return outcome;
        }
        self.authorization_with(&newer, challenge, rejected).await
    }

    /// As [`Self::authorization`], with one given login.
    async fn authorization_with(
        &self,
        login: &Login,
        challenge: &Challenge,
        rejected: Option<&HeaderValue>,
    ) -> Result<Option<HeaderValue>, AttemptError> {
        match (challenge, &login.credential) {
            (_, Credential::RegistryToken(_)) => Ok(bearer_authorization(login.secret())),
            (Challenge::Basic, Credential::Password { username, .. }) => {
                Ok(basic_authorization(username, login.secret()))
            }
            (Challenge::Basic, _) => Ok(None),
            (Challenge::Bearer(wanted), _) => {
                let header =
                    self.tokens
                        .get(&self.transport, &self.passwords, wanted, login, rejected);
                Ok(Some(header.await?))
            }
        }
    }

    /// Removes the secrets from an attempt's last response, and turns a busy server or a denial
    /// into an error. `sent` is the request's `Authorization` header.
    async fn check_response(
        &self,
        request: &ApiRequest<'_>,
        mut response: Response,
        sent: Option<&HeaderValue>,
    ) -> Result<Response, AttemptError> {
        if response.status.is_success() {
            return Ok(response);
        }
        let is_denied = is_denial(response.status);
        // Looking up a login may run a credential helper, so it is done only where it is needed.
        let login = if is_denied || sent.is_some() {
            Some(self.login(request.repository).await?)
        } else {
            None
        };
        let login_secret = login.as_ref().map_or("", Login::secret);
        remove_secrets(&mut response, &[secret_in(sent), login_secret]);
        AttemptError::check_not_busy(&self.transport.host, &response)?;

        // The host repeats a denied HEAD as a GET.
        if is_denied
            && request.method != Method::HEAD
            && let Some(login) = login
        {
            return Err(self.denial(&response, &login, sent));
        }
        Ok(response)
    }

    /// The failure for a 401 or a 403.
    fn denial(
        &self,
        response: &Response,
        login: &Login,
        sent: Option<&HeaderValue>,
    ) -> AttemptError {
        let host = &self.transport.host;
        if !self.transport.is_registry_url(&response.url) {
            return AttemptError::Final(Error::from(Denial::AfterRedirect {
                host: host.clone(),
                target: response.url.origin().ascii_serialization(),
                response: ResponseSummary::of(response),
            }));
        }
        if sent.is_some_and(is_password) {
            login.rejected_by(host, response)
        } else {
            AttemptError::Final(login.denial(host, response).into())
        }
    }
}

fn is_password(authorization: &HeaderValue) -> bool {
    authorization.as_bytes().starts_with(b"Basic ")
}
