//! Reads the release notes of projects on the repository's own forge, github.com and gitlab.com.
//!
//! Whoever builds an image chooses its source label, and could name a private project that our token
//! may read but the readers of the pull request may not. So a project is asked with no login, and
//! gives only what is public. The exceptions are the repository itself and `privateSources`. Without
//! that key, a private repository also gets the notes of its owner's other projects.
//!
//! Notes are optional, so a request is sent once, with a short deadline, and follows no redirect.

mod project;

use std::collections::HashMap;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use reqwest::header::{ACCEPT, HeaderValue};
use reqwest::{Method, StatusCode};
use serde::Deserialize;
use tokio::time::Instant;
use url::Url;

use self::project::{Project, ReleaseHost};
use super::App;
use super::address::ApiAddress;
use super::sender::Credential;
use crate::config::forge::{ApiUrl, Kind};
use crate::config::repository::Repository;
use crate::config::{Config, Glob, Globs, SecretError};
use crate::outside::http::{self, Reach, Request, Response};

const TIMEOUT: Duration = Duration::from_secs(5);
/// How long a host that has failed is left alone, so that it slows only one pull request.
const PAUSE: Duration = Duration::from_secs(600);
const PAGE_SIZE: usize = 50;
const MAX_PAGES: usize = 4;
const MAX_PAGE_BYTES: usize = 8 << 20;

/// Reads release notes for the pull requests of one repository. It lasts from pass to pass.
pub struct ReleaseReader {
    client: http::Client,
    /// The repository's own forge comes first.
    hosts: Vec<ReleaseHost>,
    repository: Arc<Repository>,
    app: Option<Arc<App>>,
    own_kind: Kind,
    /// The repository's path below the root of its API.
    own_path: String,
    private_sources: Option<Globs<Glob>>,
    /// When each host that has failed may be asked again.
    paused_until: Mutex<HashMap<String, Instant>>,
}

/// Why release notes were not read.
#[derive(Debug, thiserror::Error)]
pub enum ReleaseError {
    #[error("{host}: {source}; if it is out of reach, set `releaseNotes: {{enabled: false}}`")]
    Unreachable { host: String, source: http::Error },
    #[error("{host} answered {status}; they are asked for again when the pull request changes")]
    Refused { host: String, status: StatusCode },
    #[error("the answer is no list of releases; check the addresses under `releaseNotes`")]
    Malformed(#[source] serde_json::Error),
    #[error("the host has failed a moment ago")]
    Paused,
    #[error(transparent)]
    Token(#[from] SecretError),
    #[error(transparent)]
    App(#[from] super::Error),
}

/// The fields of a release that GitHub, GitLab and Gitea have in common.
#[derive(Deserialize)]
struct Release {
    tag_name: String,
    #[serde(default, alias = "description")]
    body: Option<String>,
    /// Only those who may write to the project are meant to see a draft.
    #[serde(default)]
    draft: bool,
}

/// Who may see a repository. Gitea has only `private`, and GitLab only `visibility`.
#[derive(Default, Deserialize)]
struct Visibility {
    visibility: Option<String>,
    #[serde(default)]
    private: bool,
}

impl ReleaseReader {
    /// `None` if release notes are switched off, or the repository has no forge. This makes no
    /// request.
    pub fn new(
        config: &Config,
        repository: &Arc<Repository>,
        app: Option<&Arc<App>>,
    ) -> Option<Self> {
        let settings = &config.release_notes;
        if settings.enabled == Some(false) {
            return None;
        }
        let forge = repository.forge.as_ref()?;
        let address = ApiAddress::of(&repository.url, forge).ok()?;
        let site = repository.url.on_forge().ok()?.site;
        let hosts = [
            ReleaseHost::own(forge.kind, &site, address.root),
            public_host(
                Kind::Github,
                "https://github.com",
                "https://api.github.com",
                settings.github_api.as_ref(),
            ),
            public_host(
                Kind::Gitlab,
                "https://gitlab.com",
                "https://gitlab.com/api/v4",
                settings.gitlab_api.as_ref(),
            ),
        ];
        Some(Self {
            client: http::Client::new(http::Settings {
                ca_files: Vec::from_iter(config.ca_file.clone()),
                timeout: TIMEOUT,
            }),
            hosts: hosts.into_iter().flatten().collect(),
            repository: Arc::clone(repository),
            app: app.cloned(),
            own_kind: forge.kind,
            own_path: address.repository_path,
            private_sources: settings.private_sources.clone(),
            paused_until: Mutex::default(),
        })
    }

    /// The project that a source label names. `None` if it is on no host that may be asked.
    pub fn project(&self, source: &str) -> Option<Project<'_>> {
        self.hosts.iter().find_map(|host| host.project(source))
    }

    /// The notes of each of the `wanted` releases, if it has any. Each is given as the git tags that
    /// it may have, the most likely first.
    pub async fn notes(
        &self,
        project: &Project<'_>,
        wanted: &[Vec<String>],
    ) -> Result<Vec<Option<String>>, ReleaseError> {
        let logs_in = self.may_log_in_for(project).await?;
        let mut texts_by_tag = HashMap::new();
        for page in 1..=MAX_PAGES {
            let releases = self.page(project, page, logs_in).await?;
            let is_last_page = releases.len() < PAGE_SIZE;
            for release in releases.into_iter().filter(|release| !release.draft) {
                texts_by_tag.insert(release.tag_name, release.body.unwrap_or_default());
            }
            let is_found = |tags: &Vec<String>| tags.iter().any(|t| texts_by_tag.contains_key(t));
            if is_last_page || wanted.iter().all(is_found) {
                break;
            }
        }
        let mut notes = Vec::new();
        for tags in wanted {
            let text = tags.iter().find_map(|tag| texts_by_tag.get(tag));
            notes.push(text.filter(|text| !text.trim().is_empty()).cloned());
        }
        Ok(notes)
    }

    /// A project that is hidden, gone or moved has no releases.
    async fn page(
        &self,
        project: &Project<'_>,
        page: usize,
        logs_in: bool,
    ) -> Result<Vec<Release>, ReleaseError> {
        let url = project.releases_url(page, PAGE_SIZE);
        let host = http::host_and_port(&url).to_owned();
        let response = self.get(url, logs_in).await?;
        let status = response.status;
        if !status.is_success() {
            tracing::info!(
                "{host} shows no releases of {} ({status}); a private project on the repository's \
                 own forge needs `releaseNotes.privateSources`",
                project.path
            );
            return Ok(Vec::new());
        }
        serde_json::from_slice(&response.body).map_err(ReleaseError::Malformed)
    }

    /// A host that fails or limits us is paused. Any other answer is given to the caller.
    async fn get(&self, url: Url, logs_in: bool) -> Result<Response, ReleaseError> {
        let host = http::host_and_port(&url).to_owned();
        let paused_until = self.paused_hosts().get(&host).copied();
        if paused_until.is_some_and(|end| Instant::now() < end) {
            return Err(ReleaseError::Paused);
        }
        let request = self.request(url, logs_in).await?;
        // The operator chose each of these addresses, or left it at its default.
        let response = match self.client.send(&request, Reach::Anywhere).await {
            Ok(response) => response,
            Err(source) => {
                self.pause(&host);
                return Err(ReleaseError::Unreachable { host, source });
            }
        };
        let status = response.status;
        if status.is_server_error() || is_rate_limit(&response) {
            self.pause(&host);
            return Err(ReleaseError::Refused { host, status });
        }
        Ok(response)
    }

    async fn request(&self, url: Url, logs_in: bool) -> Result<Request, ReleaseError> {
        let mut request = Request::new(Method::GET, url, MAX_PAGE_BYTES);
        let json = HeaderValue::from_static("application/json");
        request.headers.insert(ACCEPT, json);
        if logs_in
            && let Some(credential) = self.credential().await?
            && let Some((name, value)) = self.own_kind.conventions().login_header(&credential)
        {
            request.headers.insert(name, value);
        }
        Ok(request)
    }

    async fn may_log_in_for(&self, project: &Project<'_>) -> Result<bool, ReleaseError> {
        if !project.host.is_own {
            return Ok(false);
        }
        if project.api_path().eq_ignore_ascii_case(&self.own_path) {
            return Ok(true);
        }
        if let Some(listed) = &self.private_sources {
            return Ok(listed.matches(&project.path));
        }
        if !project.has_owner_of(&self.own_path) {
            return Ok(false);
        }
        self.is_repository_private(project.host).await
    }

    /// False unless the forge says so. A repository that the whole company can see is not private.
    async fn is_repository_private(&self, own_host: &ReleaseHost) -> Result<bool, ReleaseError> {
        let response = self.get(own_host.api_url(&self.own_path), true).await?;
        let answer: Visibility = serde_json::from_slice(&response.body).unwrap_or_default();
        Ok(match answer.visibility {
            Some(visibility) => visibility == "private",
            None => answer.private,
        })
    }

    async fn credential(&self) -> Result<Option<Credential>, ReleaseError> {
        if let Some(app) = &self.app {
            let secret = app.token().await?;
            return Ok(Some(Credential { secret, user: None }));
        }
        let auth = &self.repository.auth;
        let Some(token) = &auth.token else {
            return Ok(None);
        };
        let user = auth.username.as_deref().or(self.repository.url.user());
        Ok(Some(Credential {
            secret: token.read()?,
            user: user.map(String::from),
        }))
    }

    fn pause(&self, host: &str) {
        let end = Instant::now() + PAUSE;
        self.paused_hosts().insert(host.into(), end);
    }

    fn paused_hosts(&self) -> MutexGuard<'_, HashMap<String, Instant>> {
        let locked = self.paused_until.lock();
        locked.unwrap_or_else(PoisonError::into_inner)
    }
}

fn public_host(
    kind: Kind,
    site: &str,
    usual_api: &str,
    configured_api: Option<&ApiUrl>,
) -> Option<ReleaseHost> {
    let api_root = match configured_api {
        Some(configured) => configured.url().clone(),
        None => Url::parse(usual_api).ok()?,
    };
    ReleaseHost::public(kind, &Url::parse(site).ok()?, api_root)
}

/// GitHub answers 403 at a rate limit, and tells it from a refusal by its headers.
fn is_rate_limit(response: &Response) -> bool {
    let has_limit_headers =
        response.retry_after().is_some() || response.header("x-ratelimit-remaining") == Some("0");
    response.status == StatusCode::TOO_MANY_REQUESTS
        || (response.status == StatusCode::FORBIDDEN && has_limit_headers)
}
