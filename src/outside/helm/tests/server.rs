//! A server on loopback that is both a chart repository and an OCI registry.

use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, MutexGuard};

use axum::response::{IntoResponse, Response};
use http::{HeaderMap, Method, StatusCode, Uri};
use serde_json::{Value, json};
use tokio::net::TcpListener;

use crate::image::Digest;

const MANIFEST_TYPE: &str = "application/vnd.oci.image.manifest.v1+json";

pub struct Server {
    pub host: String,
    state: Arc<Mutex<State>>,
}

#[derive(Default)]
pub struct State {
    pub files: BTreeMap<String, Vec<u8>>,
    /// Each request, as in `GET /charts/index.yaml 200`.
    pub log: Vec<String>,
    /// If set, a request without this `Authorization` gets 404.
    pub required_login: Option<&'static str>,
    pub has_seen_a_login: bool,
    pub denies_all: bool,
    index: Value,
    tags: BTreeMap<String, Vec<String>>,
}

impl Server {
    pub async fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let server = Self {
            host: listener.local_addr().unwrap().to_string(),
            state: Arc::default(),
        };
        let state = Arc::clone(&server.state);
        let respond = move |method: Method, uri: Uri, headers: HeaderMap| async move {
            let mut state = state.lock().unwrap();
            let response = state.answer(uri.path(), &headers);
            let status = response.status().as_u16();
            state.log.push(format!("{method} {} {status}", uri.path()));
            response
        };
        let router = axum::Router::new().fallback(respond);
        tokio::spawn(axum::serve(listener, router).into_future());
        server
    }

    pub fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock().unwrap()
    }

    pub fn http_url(&self) -> String {
        format!("http://{}/charts", self.host)
    }

    pub fn oci_url(&self) -> String {
        format!("oci://{}/charts", self.host)
    }

    /// The requests since the last call.
    pub fn take_log(&self) -> Vec<String> {
        std::mem::take(&mut self.state().log)
    }

    /// Publishes in both ways, and gives the manifest's digest.
    pub fn publish(&self, name: &str, version: &str, archive: &[u8]) -> Digest {
        let file = format!("{name}-{version}.tgz");
        let entry =
            json!({"version": version, "urls": [file], "digest": Digest::of(archive).hex()});
        self.list(name, entry);
        let path = format!("/charts/{file}");
        self.state().files.insert(path, archive.into());
        self.push(name, &version.replace('+', "_"), archive)
    }

    /// Adds an entry to the index, before the others.
    pub fn list(&self, name: &str, entry: Value) {
        let mut state = self.state();
        let versions = &mut state.index["entries"][name];
        let mut listed = versions.as_array().cloned().unwrap_or_default();
        listed.insert(0, entry);
        *versions = listed.into();
        let index = serde_yaml::to_string(&state.index).unwrap();
        state
            .files
            .insert("/charts/index.yaml".into(), index.into());
    }

    pub fn push(&self, name: &str, tag: &str, archive: &[u8]) -> Digest {
        let layer = Digest::of(archive);
        let manifest = json!({
            "schemaVersion": 2,
            "config": {"mediaType": "config", "digest": layer, "size": 1},
            "layers": [
                {"mediaType": "provenance", "digest": Digest::of(b""), "size": 0},
                {
                    "mediaType": "application/vnd.cncf.helm.chart.content.v1.tar+gzip",
                    "digest": layer,
                    "size": archive.len(),
                },
            ],
        });
        let manifest = manifest.to_string().into_bytes();
        let digest = Digest::of(&manifest);

        let mut state = self.state();
        let tags = state.tags.entry(name.into()).or_default();
        tags.push(tag.into());
        let list = json!({"name": name, "tags": tags}).to_string();
        for (path, content) in [
            (format!("manifests/{tag}"), manifest.clone()),
            (format!("manifests/{digest}"), manifest),
            (format!("blobs/{layer}"), archive.into()),
            ("tags/list".into(), list.into()),
        ] {
            let path = format!("/v2/charts/{name}/{path}");
            state.files.insert(path, content);
        }
        digest
    }
}

impl State {
    fn answer(&mut self, path: &str, headers: &HeaderMap) -> Response {
        let header = |name| headers.get(name).map(|value| value.to_str().unwrap());
        let login = header("authorization");
        self.has_seen_a_login |= login.is_some();
        if self.denies_all {
            return StatusCode::FORBIDDEN.into_response();
        }
        let is_hidden = self.required_login.is_some() && login != self.required_login;
        let content = match self.files.get(path) {
            Some(content) if !is_hidden => content.clone(),
            _ => return StatusCode::NOT_FOUND.into_response(),
        };
        let digest = Digest::of(&content);
        if header("if-none-match") == Some(digest.as_str()) {
            return StatusCode::NOT_MODIFIED.into_response();
        }
        let headers = [
            ("content-type", MANIFEST_TYPE),
            ("docker-content-digest", digest.as_str()),
            ("etag", digest.as_str()),
        ];
        (headers, content).into_response()
    }
}
