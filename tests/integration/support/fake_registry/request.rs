//! A request to the fake registry, taken apart for its API and for tests to look at.

use std::collections::BTreeMap;
use std::time::Instant;

use http::request::Parts;

/// One request, as the registry logs it and as a meddler sees it.
#[derive(Debug, Clone)]
pub struct Request {
    pub method: String,
    pub path: String,
    /// `manifests`, `blobs`, `tags`, `referrers` or `token`; and `ping` for any other path.
    pub kind: &'static str,
    pub repository: String,
    /// The tag or digest.
    pub reference: String,
    /// The query's parameters, or a form's.
    pub parameters: BTreeMap<String, String>,
    /// The headers, by lower-case name.
    pub headers: BTreeMap<String, String>,
    pub body: String,
    /// When the request arrived.
    pub at: Instant,
}

impl Request {
    pub(super) fn new(head: Parts, body: &[u8]) -> Self {
        let path = head.uri.path();
        let route = Route::of(path);
        let query = head.uri.query().unwrap_or_default();
        let from_query = url::form_urlencoded::parse(query.as_bytes()).into_owned();
        let from_form = url::form_urlencoded::parse(body).into_owned();
        Self {
            method: head.method.to_string(),
            path: path.into(),
            kind: route.kind,
            repository: route.repository.into(),
            reference: route.reference.into(),
            parameters: from_query.chain(from_form).collect(),
            headers: head
                .headers
                .iter()
                .map(|(name, value)| (name.to_string(), value.to_str().unwrap().into()))
                .collect(),
            body: String::from_utf8_lossy(body).into(),
            at: Instant::now(),
        }
    }

    /// A header's value, which is empty if the header was not sent.
    pub fn header(&self, name: &str) -> &str {
        self.headers.get(name).map_or("", String::as_str)
    }

    /// A parameter's value, which is empty if the parameter was not sent.
    pub fn parameter(&self, name: &str) -> &str {
        self.parameters.get(name).map_or("", String::as_str)
    }
}

/// What a path asks for.
struct Route<'a> {
    kind: &'static str,
    repository: &'a str,
    reference: &'a str,
}

impl<'a> Route<'a> {
    fn of(path: &'a str) -> Self {
        if let Some(route) = Self::in_repository(path) {
            return route;
        }
        let kind = if path == "/token" { "token" } else { "ping" };
        Self {
            kind,
            repository: "",
            reference: "",
        }
    }

    /// Reads `/v2/REPOSITORY/KIND/REFERENCE`. Gives `None` for any other path.
    fn in_repository(path: &'a str) -> Option<Self> {
        let rest = path.strip_prefix("/v2/")?;
        let (rest, reference) = rest.rsplit_once('/')?;
        let (repository, kind) = rest.rsplit_once('/')?;
        let known_kinds = ["manifests", "blobs", "tags", "referrers"];
        let kind = known_kinds.into_iter().find(|known| *known == kind)?;
        Some(Self {
            kind,
            repository,
            reference,
        })
    }
}
