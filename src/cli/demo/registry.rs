//! Just enough of an image registry for the demo, in memory and on loopback.

use std::collections::HashMap;
use std::io;
use std::net::SocketAddr;
use std::sync::{Arc, Mutex, PoisonError};

use axum::Router;
use axum::extract::State;
use axum::http::{StatusCode, Uri};
use axum::response::{IntoResponse, Response};
use oci_client::client::{Config, ImageLayer};
use oci_client::manifest::{OCI_IMAGE_MEDIA_TYPE, OciImageManifest};
use tokio::net::TcpListener;

use crate::image::Digest;

/// Manifests, by the URL path that they are served at.
type Manifests = Arc<Mutex<HashMap<String, Vec<u8>>>>;

/// A registry that serves manifests and nothing else. The tour pushes images into it directly, and
/// the worker reads them over HTTP.
pub struct DemoRegistry {
    pub address: SocketAddr,
    manifests: Manifests,
}

impl DemoRegistry {
    /// Listens on a free port, and serves until the runtime ends.
    pub async fn start() -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let address = listener.local_addr()?;
        let manifests = Manifests::default();
        let routes = Router::new()
            .fallback(serve_manifest)
            .with_state(Arc::clone(&manifests));
        tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(Self { address, manifests })
    }

    /// Points `tag` at an image whose one layer is `content`.
    pub fn push(&self, repository: &str, tag: &str, content: &str) -> serde_json::Result<()> {
        let layers = [ImageLayer::oci_v1(content.as_bytes().to_vec(), None)];
        let config = Config::oci_v1(b"{}".to_vec(), None);
        let mut manifest = OciImageManifest::build(&layers, &config, None);
        manifest.media_type = Some(OCI_IMAGE_MEDIA_TYPE.into());
        let bytes = serde_json::to_vec(&manifest)?;
        let digest = Digest::of(&bytes);

        let mut manifests = self
            .manifests
            .lock()
            .unwrap_or_else(PoisonError::into_inner);
        for reference in [tag, digest.as_str()] {
            let path = format!("/v2/{repository}/manifests/{reference}");
            manifests.insert(path, bytes.clone());
        }
        Ok(())
    }
}

async fn serve_manifest(State(manifests): State<Manifests>, uri: Uri) -> Response {
    let manifests = manifests.lock().unwrap_or_else(PoisonError::into_inner);
    let Some(bytes) = manifests.get(uri.path()) else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let digest = Digest::of(bytes);
    let headers = [
        ("content-type", OCI_IMAGE_MEDIA_TYPE),
        ("docker-content-digest", digest.as_str()),
    ];
    (headers, bytes.clone()).into_response()
}
