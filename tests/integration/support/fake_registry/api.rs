//! A fake registry's honest answers.

use std::collections::{BTreeMap, HashMap};
use std::time::Instant;

use base64::Engine;
use http::request::Parts;
use serde_json::json;

use super::Reply;
use super::store::{INDEX, MANIFEST, Store};

#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Auth {
    #[default]
    None,
    Basic,
    Bearer,
}

#[derive(Debug, Clone)]
pub struct Request {
    pub method: String,
    pub path: String,
    /// `manifests`, `blobs`, `tags`, `referrers`, `token` or `ping`.
    pub kind: &'static str,
    pub repository: String,
    /// The tag or digest.
    pub reference: String,
    /// The query's parameters, or a form's.
    pub parameters: BTreeMap<String, String>,
    /// By lower-case name.
    pub headers: BTreeMap<String, String>,
    pub body: String,
    pub at: Instant,
}

impl Request {
    pub(super) fn new(head: Parts, body: &[u8]) -> Self {
        let path = head.uri.path();
        let route = path.strip_prefix("/v2/").and_then(|rest| {
            let (rest, reference) = rest.rsplit_once('/')?;
            let (repository, kind) = rest.rsplit_once('/')?;
            let kind = ["manifests", "blobs", "tags", "referrers"]
                .into_iter()
                .find(|known| *known == kind)?;
            Some((repository, kind, reference))
        });
        let (repository, kind, reference) =
            route.unwrap_or(("", if path == "/token" { "token" } else { "ping" }, ""));
        let encoded = [head.uri.query().unwrap_or_default().as_bytes(), body];
        Self {
            method: head.method.to_string(),
            path: path.into(),
            kind,
            repository: repository.into(),
            reference: reference.into(),
            parameters: encoded
                .into_iter()
                .flat_map(|text| url::form_urlencoded::parse(text).into_owned())
                .collect(),
            headers: head
                .headers
                .iter()
                .map(|(name, value)| (name.to_string(), value.to_str().unwrap().into()))
                .collect(),
            body: String::from_utf8_lossy(body).into(),
            at: Instant::now(),
        }
    }

    /// Empty if it was not sent.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    /// Empty if it was not sent.
    pub fn parameter(&self, name: &str) -> &str {
        self.parameters.get(name).map_or("", String::as_str)
    }
}

#[derive(Default)]
pub struct State {
    pub store: Store,
    pub auth: Auth,
    pub login: Option<String>,
    pub realm: String,
    pub page_size: Option<usize>,
    /// The scope of each token.
    pub tokens: HashMap<String, String>,
    pub log: Vec<Request>,
    tokens_issued: usize,
}

impl State {
    pub fn answer(&mut self, request: &Request) -> Reply {
        self.log.push(request.clone());
        if request.kind == "token" {
            return self.token(request);
        }
        if let Some(challenge) = self.challenge(request) {
            return Reply::error(401, "UNAUTHORIZED", "log in first")
                .header("www-authenticate", &challenge);
        }
        let Request {
            repository,
            reference,
            ..
        } = request;
        match request.kind {
            "manifests" => self.manifest(request).unwrap_or(Reply::error(
                404,
                "MANIFEST_UNKNOWN",
                "no such manifest",
            )),
            "blobs" => match self.store.blobs.get(reference) {
                Some(blob) => Reply::new(200)
                    .header("docker-content-digest", reference)
                    .body(blob.clone()),
                None => Reply::error(404, "BLOB_UNKNOWN", "no such blob"),
            },
            "tags" => self.tags(request).unwrap_or(Reply::error(
                404,
                "NAME_UNKNOWN",
                "no such repository",
            )),
            "referrers" => Reply::json(200, &self.store.referrers(repository, reference))
                .header("content-type", INDEX),
            _ => Reply::json(200, &json!({})),
        }
    }

    fn manifest(&mut self, request: &Request) -> Option<Reply> {
        let Request {
            repository,
            reference,
            ..
        } = request;
        let digest = if reference.contains(':') {
            reference.clone()
        } else {
            self.store.digest(repository, reference)?
        };
        let document = self
            .store
            .manifests
            .get(&(repository.clone(), digest.clone()))?;
        let media_type = document["mediaType"].as_str().unwrap_or(MANIFEST);
        let reply = Reply::json(200, document).header("content-type", media_type);
        request
            .header("accept")
            .contains(media_type)
            .then(|| reply.header("docker-content-digest", &digest))
    }

    /// Pages by an opaque cursor, and also honours `last`.
    fn tags(&self, request: &Request) -> Option<Reply> {
        let cursor = String::from_utf8(hex::decode(request.parameter("cursor")).unwrap()).unwrap();
        let after = cursor.as_str().max(request.parameter("last"));
        let size = request
            .parameter("n")
            .parse()
            .unwrap_or(usize::MAX)
            .min(self.page_size.unwrap_or(1000));
        let later = self
            .store
            .tags
            .get(&request.repository)?
            .range(format!("{after}\0")..);
        let mut later = later.map(|(tag, _)| tag);
        let page: Vec<_> = later.by_ref().take(size).collect();
        let reply = Reply::json(200, &json!({"name": request.repository, "tags": page}));
        Some(match later.next().and(page.last()) {
            Some(last) => {
                let next = format!(
                    "/v2/{}/tags/list?n={size}&cursor={}",
                    request.repository,
                    hex::encode(last)
                );
                reply.header("link", &format!("<{next}>; rel=\"next\""))
            }
            None => reply,
        })
    }

    /// The login's password also serves as an identity token.
    fn is_logged_in(&self, request: &Request) -> bool {
        self.login.as_ref().is_none_or(|login| {
            request.header("authorization")
                == format!("Basic {}", base64::prelude::BASE64_STANDARD.encode(login))
                || login
                    .split_once(':')
                    .is_some_and(|(_, password)| password == request.parameter("refresh_token"))
        })
    }

    fn token(&mut self, request: &Request) -> Reply {
        if !self.is_logged_in(request) {
            return Reply::error(401, "UNAUTHORIZED", "wrong login");
        }
        self.tokens_issued += 1;
        let token = format!("opaque-token-{}", self.tokens_issued);
        self.tokens
            .insert(token.clone(), request.parameter("scope").into());
        Reply::json(200, &json!({"token": token, "expires_in": 300}))
    }

    fn challenge(&self, request: &Request) -> Option<String> {
        let scope = if request.kind == "ping" {
            String::new()
        } else {
            format!("repository:{}:pull", request.repository)
        };
        let granted = request
            .header("authorization")
            .strip_prefix("Bearer ")
            .and_then(|token| self.tokens.get(token));
        match self.auth {
            Auth::Basic if !self.is_logged_in(request) => Some("Basic realm=\"fake\"".into()),
            Auth::Bearer if !granted.is_some_and(|granted| granted.contains(&scope)) => {
                Some(format!(
                    "Bearer realm=\"{}\",service=\"fake\",scope=\"{scope}\"",
                    self.realm
                ))
            }
            _ => None,
        }
    }
}
