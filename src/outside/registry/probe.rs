//! Tests a registry and its login for `tagpin doctor`.

use reqwest::StatusCode;
use reqwest::header::HeaderValue;
use url::Url;

use super::Registries;
use super::auth::{Challenge, Session};
use super::error::{AttemptError, Denial, Error};
use super::login::Login;
use super::product::digest_dropper_behind;
use super::repository::Repository;
use super::request::root_request;
use super::response::{is_denial, is_web_page, remove_secrets, secret_in};
use crate::image::retention::DigestDropper;
use crate::image::{Name, Tag};
use crate::outside::http::Response;

const REDIRECTS: &str = "it redirects to another registry, which gets no login";

/// The outcome of testing one registry, which `doctor` shows as one finding.
#[derive(Debug, Clone)]
pub struct Probe {
    /// The host that was asked, which is the `endpoint` if there is one.
    pub host: String,
    /// Where the login came from. It is `anonymous` if there is no login, and `none` if getting
    /// one failed.
    pub credential_source: String,
    /// What the test has shown, in words for the user.
    pub result: Result<String, Error>,
}

impl Probe {
    fn failed_before_login(host: &str, error: Error) -> Self {
        Self {
            host: host.into(),
            credential_source: "none".into(),
            result: Err(error),
        }
    }
}

impl Registries {
    /// Tests the login that an image gets, with or without an entry, and then that the image can
    /// be read. It spends no pull.
    pub async fn probe_image(&self, name: &Name, tag: &Tag) -> Probe {
        let mut probe = match self.repository(name) {
            Ok(repository) => probe_login(&repository).await,
            Err(error) => Probe::failed_before_login(name.host(), error),
        };
        let Ok(login_result) = &probe.result else {
            return probe;
        };
        probe.result = match self.digest(name, tag).await {
            Ok(Some(_)) => Ok(format!("{login_result}; {name}:{tag} can be read")),
            Ok(None) => Err(Error::from(Denial::ImageHidden {
                host: probe.host.clone(),
                name: name.clone(),
                tag: tag.clone(),
            })),
            Err(error) => Err(error),
        };
        probe
    }

    /// The software of an image's registry, if it is one that drops untagged digests. A registry
    /// that cannot be reached gives `None`: [`Self::probe_image`] reports that.
    pub async fn probe_digest_dropper(&self, name: &Name) -> Option<DigestDropper> {
        self.repository(name).ok()?.digest_dropper(name).await
    }

    /// Tests that an image's tags can be listed.
    pub async fn probe_listing(&self, name: &Name) -> Result<(), Error> {
        match self.tags(name).await {
            Ok(Some(_)) => Ok(()),
            Ok(None) => Err(Denial::TagListHidden { name: name.clone() }.into()),
            Err(cause) if cause.is_about_access() => Err(Error::from(Denial::TagListDenied {
                name: name.clone(),
                cause,
            })),
            Err(error) => Err(error),
        }
    }

    /// Tests the login of the `registries` entry at this index, without an image. `None` if there
    /// is no host to test, because its `host` is a glob and it has no `endpoint`.
    pub async fn probe_entry(&self, index: usize) -> Option<Probe> {
        let entry = &self.entries.get(index)?.config;
        let host = match entry.host.literal() {
            Some(host) => host,
            None => entry.endpoint.as_ref()?.api.authority(),
        };
        let path = entry.host.literal_path();
        Some(match self.repository_under_entry(Some(index), host, path) {
            Ok(repository) => probe_login(&repository).await,
            Err(error) => Probe::failed_before_login(host, error),
        })
    }
}

impl Repository {
    /// As [`Registries::probe_digest_dropper`], for the image `name` in this repository.
    pub(super) async fn digest_dropper(&self, name: &Name) -> Option<DigestDropper> {
        if let Some(dropper) = DigestDropper::of_host(name.host()) {
            return Some(dropper);
        }
        let transport = &self.host.session.transport;
        let build = |api: &Url| root_request(api, None);
        let response = transport.send_to_registry(build).await.ok()?;
        digest_dropper_behind(&response)
    }
}

async fn probe_login(repository: &Repository) -> Probe {
    let host = repository.host.name();
    let session = &repository.host.session;
    let login = match session.login(&repository.path).await {
        Ok(login) => login,
        Err(failure) => return Probe::failed_before_login(host, failure.into_error()),
    };
    let credential_source = if login.is_anonymous() {
        "anonymous".into()
    } else {
        login.origin.clone()
    };
    let result = test_login(session, &login, &repository.path).await;
    Probe {
        host: host.into(),
        credential_source,
        result: result.map(String::from).map_err(AttemptError::into_error),
    }
}

/// Does what `docker login` does: asks at `/v2/`, answers the challenge, and asks there again.
/// Gives words for what that has shown.
async fn test_login(
    session: &Session,
    login: &Login,
    repository: &str,
) -> Result<&'static str, AttemptError> {
    let host = &session.transport.host;
    let response = request_root(session, None, login).await?;
    if is_denied_after_redirect(session, &response) {
        return Ok(REDIRECTS);
    }
    let challenge = session.stated_challenge(&response, "");

    let is_open = response.status.is_success() && !is_web_page(&response);
    let can_answer_challenge = match challenge {
        None => false,
        Some(Challenge::Basic) => !login.is_anonymous(),
        // A token service may give a token without a login.
        Some(Challenge::Bearer(_)) => true,
    };
    if !is_open && !can_answer_challenge {
        if challenge.is_some() || is_denial(response.status) {
            return Err(AttemptError::Final(login.denial(host, &response).into()));
        }
        return Err(Error::unexpected_response(host, &response).into());
    }
    if login.is_anonymous() {
        return Ok("it answers");
    }
    let Some(mut challenge) = challenge else {
        return Ok("it answers, but asks for no login here, so the login is untested");
    };

    // The scope at `/v2/` is a placeholder, such as GitHub's `repository:user/image:pull`.
    if let Challenge::Bearer(wanted) = &mut challenge {
        wanted.scope.clear();
    }
    let authorization = session.authorization(&challenge, repository, None).await?;
    let response = request_root(session, authorization.as_ref(), login).await?;
    if is_denied_after_redirect(session, &response) {
        return Ok(REDIRECTS);
    }
    match response.status {
        StatusCode::OK => Ok("the login is accepted"),
        status if is_denial(status) => Err(login.rejected_by(host, &response)),
        _ => Err(Error::unexpected_response(host, &response).into()),
    }
}

/// Asks at `/v2/`, and removes the login's secrets from the response.
async fn request_root(
    session: &Session,
    authorization: Option<&HeaderValue>,
    login: &Login,
) -> Result<Response, AttemptError> {
    let build = |api: &Url| root_request(api, authorization);
    let mut response = session.transport.send_to_registry(build).await?;
    remove_secrets(&mut response, &[secret_in(authorization), login.secret()]);
    AttemptError::check_not_busy(&session.transport.host, &response)?;
    Ok(response)
}

/// True if the denial comes from the target of a redirect, and so says nothing of the login.
fn is_denied_after_redirect(session: &Session, response: &Response) -> bool {
    is_denial(response.status) && !session.transport.is_registry_url(&response.url)
}
