//! The fake registry's honest answers: the OCI distribution API without blob uploads, and its logins.

use std::collections::HashMap;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::json;

use super::store::{INDEX, MANIFEST, Store};
use super::{Reply, Request};

const DEFAULT_PAGE_SIZE: usize = 1000;

/// How a client must log in.
#[derive(Debug, Clone, Copy, Default, PartialEq)]
pub enum Auth {
    #[default]
    None,
    /// With the password on every request.
    Basic,
    /// With a token from the token service.
    Bearer,
}

/// All that the registry knows. The test changes it, and the server answers from it.
#[derive(Default)]
pub struct RegistryState {
    pub store: Store,
    pub auth: Auth,
    /// The `user:password` that is accepted. With `None`, any login is, and so is none.
    pub login: Option<String>,
    /// The URL of the token service.
    pub realm: String,
    pub page_size: Option<usize>,
    /// The reply to every write, by the repository that takes none.
    pub write_refusals: HashMap<String, Reply>,
    pub log: Vec<Request>,
    /// The scope of each token that was issued.
    token_scopes: HashMap<String, String>,
}

impl RegistryState {
    /// Logs a request, and answers it.
    pub fn answer(&mut self, request: &Request) -> Reply {
        self.log.push(request.clone());
        if request.kind == "token" {
            return self.issue_token(request);
        }
        if let Some(challenge) = self.challenge(request) {
            let refusal = Reply::error(401, "UNAUTHORIZED", "log in first");
            return refusal.header("www-authenticate", &challenge);
        }
        if matches!(request.method.as_str(), "PUT" | "DELETE")
            && let Some(refusal) = self.write_refusals.get(&request.repository)
        {
            return refusal.clone();
        }
        match request.kind {
            "manifests" if request.method == "PUT" => self.put_manifest(request),
            "manifests" if request.method == "DELETE" => self.delete_manifest(request),
            "manifests" => {
                let unknown = Reply::error(404, "MANIFEST_UNKNOWN", "no such manifest");
                self.manifest(request).unwrap_or(unknown)
            }
            "blobs" => self.blob(&request.reference),
            "tags" => self.tags(request),
            "referrers" => {
                let index = self
                    .store
                    .referrers(&request.repository, &request.reference);
                Reply::json(200, &index).header("content-type", INDEX)
            }
            _ => Reply::json(200, &json!({})),
        }
    }

    /// `None` if there is no such manifest, or the client does not accept its media type.
    fn manifest(&mut self, request: &Request) -> Option<Reply> {
        let is_by_digest = request.reference.contains(':');
        let digest = if is_by_digest {
            request.reference.clone()
        } else {
            self.store.digest(&request.repository, &request.reference)?
        };
        let document = self.store.manifest(&request.repository, &digest)?;
        let media_type = document["mediaType"].as_str().unwrap_or(MANIFEST);
        // Quay sends a manifest in schema 1 whatever the client accepts.
        let is_retired = document["schemaVersion"] == 1;
        if !is_retired && !request.header("accept").contains(media_type) {
            return None;
        }
        let reply = Reply::json(200, document)
            .header("content-type", media_type)
            .header("docker-content-digest", &digest);
        Some(reply)
    }

    fn put_manifest(&mut self, request: &Request) -> Reply {
        let Ok(document) = serde_json::from_str(&request.body) else {
            return Reply::error(400, "MANIFEST_INVALID", "this is no manifest");
        };
        let descriptor = self.store.put_manifest(&request.repository, &document);
        let digest = descriptor["digest"].as_str().unwrap();
        let store = &mut self.store;
        store.tag(&request.repository, &request.reference, digest);
        Reply::new(201).header("docker-content-digest", digest)
    }

    /// Deleting a tag leaves its manifest, as in version 3 of distribution.
    fn delete_manifest(&mut self, request: &Request) -> Reply {
        let is_by_digest = request.reference.contains(':');
        let tags = self.store.tags.get(&request.repository);
        if !is_by_digest && !tags.is_some_and(|tags| tags.contains_key(&request.reference)) {
            return Reply::error(404, "MANIFEST_UNKNOWN", "no such tag");
        }
        self.store.delete(&request.repository, &request.reference);
        Reply::new(202)
    }

    fn blob(&self, digest: &str) -> Reply {
        let Some(blob) = self.store.blobs.get(digest) else {
            return Reply::error(404, "BLOB_UNKNOWN", "no such blob");
        };
        Reply::new(200)
            .header("docker-content-digest", digest)
            .body(blob.clone())
    }

    /// One page of tags. Its link has an opaque cursor, but a client may also page by `last`.
    fn tags(&self, request: &Request) -> Reply {
        let repository = &request.repository;
        let Some(tags) = self.store.tags.get(repository) else {
            return Reply::error(404, "NAME_UNKNOWN", "no such repository");
        };
        let cursor = hex::decode(request.parameter("cursor")).unwrap();
        let cursor = String::from_utf8(cursor).unwrap();
        let after = cursor.as_str().max(request.parameter("last"));
        let asked_size = request.parameter("n").parse().unwrap_or(usize::MAX);
        let size = asked_size.min(self.page_size.unwrap_or(DEFAULT_PAGE_SIZE));

        // With a NUL added, `after` becomes the first string that sorts after it.
        let mut later_tags = tags.range(format!("{after}\0")..).map(|(tag, _)| tag);
        let page: Vec<_> = later_tags.by_ref().take(size).collect();
        let has_more = later_tags.next().is_some();
        let mut reply = Reply::json(200, &json!({"name": repository, "tags": page}));
        if has_more && let Some(last) = page.last() {
            let cursor = hex::encode(last);
            let next = format!("/v2/{repository}/tags/list?n={size}&cursor={cursor}");
            reply = reply.header("link", &format!("<{next}>; rel=\"next\""));
        }
        reply
    }

    /// Whether the request has the login. Its password also serves as an identity token.
    fn is_logged_in(&self, request: &Request) -> bool {
        let Some(login) = &self.login else {
            return true;
        };
        let basic = format!("Basic {}", BASE64_STANDARD.encode(login));
        let password = login.split_once(':').map(|(_, password)| password);
        request.header("authorization") == basic
            || password == Some(request.parameter("refresh_token"))
    }

    fn issue_token(&mut self, request: &Request) -> Reply {
        if !self.is_logged_in(request) {
            return Reply::error(401, "UNAUTHORIZED", "wrong login");
        }
        let token = format!("opaque-token-{}", self.token_scopes.len() + 1);
        let scope = request.parameter("scope").to_owned();
        self.token_scopes.insert(token.clone(), scope);
        Reply::json(200, &json!({"token": token, "expires_in": 300}))
    }

    fn has_token_for(&self, request: &Request, scope: &str) -> bool {
        let Some(token) = request.header("authorization").strip_prefix("Bearer ") else {
            return false;
        };
        let granted = self.token_scopes.get(token);
        granted.is_some_and(|granted| granted.contains(scope))
    }

    /// The `WWW-Authenticate` header with which to refuse a request, or `None` if it may pass.
    fn challenge(&self, request: &Request) -> Option<String> {
        let scope = match request.kind {
            "ping" => String::new(),
            _ if request.method == "PUT" => format!("repository:{}:pull,push", request.repository),
            _ => format!("repository:{}:pull", request.repository),
        };
        let realm = &self.realm;
        match self.auth {
            Auth::Basic if !self.is_logged_in(request) => Some(r#"Basic realm="fake""#.into()),
            Auth::Bearer if !self.has_token_for(request, &scope) => Some(format!(
                r#"Bearer realm="{realm}",service="fake",scope="{scope}""#
            )),
            _ => None,
        }
    }
}
