//! Trying a registry and its login, for `doctor`.

use reqwest::header::{AUTHORIZATION, HeaderValue};
use reqwest::{Method, StatusCode};
use url::Url;

use super::Registries;
use super::auth::Session;
use super::challenge::{Challenge, Grant};
use super::credentials::Login;
use super::error::{self, Error, Fault};
use super::host::Repository;
use super::token::credential_in;
use crate::image::{Name, Tag};
use crate::outside::http::{Request, Response};

#[derive(Debug, Clone)]
pub struct Probe {
    /// The host that was asked, which is the `endpoint` if there is one.
    pub host: String,
    /// Where the login came from, or `anonymous`.
    pub credential_source: String,
    /// What was proved, in words.
    pub result: Result<String, Error>,
}

impl Registries {
    /// Tries the login that an image gets, with or without an entry, and then the image. It spends no pull.
    pub async fn probe_image(&self, name: &Name, tag: &Tag) -> Probe {
        let mut probe = try_login(name.host(), self.repository(name)).await;
        if let Ok(proved) = &probe.result {
            probe.result = self.digest(name, tag).await.and_then(|digest| match digest {
                Some(_) => Ok(format!("{proved}; {name}:{tag} can be read")),
                None => Err(Error::Denied(format!(
                    "{} has no {name}:{tag}, or hides it; check the name, and that the login may pull it",
                    probe.host
                ))),
            });
        }
        probe
    }

    pub async fn probe_listing(&self, name: &Name) -> Result<(), Error> {
        let refused =
            |cause: &str| Error::Denied(format!("the tags of {name} cannot be listed: {cause}"));
        match self.tags(name).await {
            Ok(Some(_)) => Ok(()),
            Ok(None) => Err(refused(
                "the registry has no such list; check that the login may list them",
            )),
            Err(Error::Denied(cause)) => Err(refused(&cause)),
            Err(error) => Err(error),
        }
    }

    /// Tries an entry without an image. There is nothing to try if its `host` is a glob and it has no `endpoint`.
    pub async fn probe_entry(&self, index: usize) -> Option<Probe> {
        let (entry, _) = self.entries.get(index)?;
        let host = entry
            .host
            .literal()
            .or_else(|| Some(entry.endpoint.as_ref()?.api.authority()))?;
        Some(
            try_login(
                host,
                self.repository_by(Some(index), host, entry.host.literal_path()),
            )
            .await,
        )
    }
}

async fn try_login(host: &str, repository: Result<Repository, Error>) -> Probe {
    let Repository { host, path } = match repository {
        Ok(repository) => repository,
        Err(error) => {
            return Probe {
                host: host.into(),
                credential_source: "none".into(),
                result: Err(error),
            };
        }
    };
    let (credential_source, result) = match host.session.login(&path).await {
        Ok(login) => {
            let source = if login.is_anonymous() {
                "anonymous".into()
            } else {
                login.source.clone()
            };
            (source, host.session.prove(&login, &path).await)
        }
        Err(fault) => ("none".into(), Err(fault)),
    };
    Probe {
        host: host.name().into(),
        credential_source,
        result: result.map_err(Fault::into_error),
    }
}

impl Session {
    /// Does what `docker login` does: answers the challenge at `/v2/`, and asks there again.
    async fn prove(&self, login: &Login, repository: &str) -> Result<String, Fault> {
        let server = &self.transport.name;
        let response = self.ask_root(None, login).await?;
        let challenge = Challenge::parse(&response.headers, "")
            .filter(|_| self.transport.is_own(&response.url));
        let is_open = response.status.is_success() && !error::is_web_page(&response);
        let challenge = match challenge {
            None if !is_open && !error::is_denial(response.status) => {
                return Err(error::unexpected(server, &response).into());
            }
            None if !is_open => return Err(login.denied(server, &response, false)),
            Some(Challenge::Basic) if !is_open && login.is_anonymous() => {
                return Err(login.denied(server, &response, false));
            }
            _ if login.is_anonymous() => return Ok("it answers".into()),
            None => {
                return Ok(
                    "it answers, but asks for no login here, so the login is untested".into(),
                );
            }
            // The scope at `/v2/` is a placeholder, such as GitHub's `repository:user/image:pull`.
            Some(Challenge::Bearer(grant)) => Challenge::Bearer(Grant {
                scope: String::new(),
                ..grant
            }),
            Some(Challenge::Basic) => Challenge::Basic,
        };
        let sent = self
            .authorization(Some(&challenge), repository, None)
            .await?;
        let response = self.ask_root(sent.as_ref(), login).await?;
        match response.status {
            StatusCode::OK => Ok("the login is accepted".into()),
            status if error::is_denial(status) => Err(login.denied(server, &response, true)),
            _ => Err(error::unexpected(server, &response).into()),
        }
    }

    async fn ask_root(
        &self,
        authorization: Option<&HeaderValue>,
        login: &Login,
    ) -> Result<Response, Fault> {
        let request = |api: &Url| {
            let mut request = Request::new(Method::GET, api.clone(), 1 << 20);
            request
                .headers
                .extend(authorization.map(|value| (AUTHORIZATION, value.clone())));
            request
        };
        let mut response = self.transport.to_registry(request).await?;
        error::scrub(
            &mut response,
            &[credential_in(authorization), login.secret()],
        );
        Fault::if_busy(&self.transport.name, &response).map_or(Ok(response), Err)
    }
}
