//! Just enough of a registry for the demo, in memory and on loopback.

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

/// Manifests, by the path that they are served at.
type Shelf = Arc<Mutex<HashMap<String, Vec<u8>>>>;

pub struct Registry {
    pub address: SocketAddr,
    shelf: Shelf,
}

impl Registry {
    /// It serves until the runtime ends.
    pub async fn start() -> io::Result<Self> {
        let listener = TcpListener::bind("127.0.0.1:0").await?;
        let registry = Self {
            address: listener.local_addr()?,
            shelf: Shelf::default(),
        };
        let routes = Router::new()
            .fallback(serve)
            .with_state(Arc::clone(&registry.shelf));
        tokio::spawn(axum::serve(listener, routes).into_future());
        Ok(registry)
    }

    /// Points `tag` at an image whose one layer is `content`.
    pub fn push(&self, repository: &str, tag: &str, content: &str) -> serde_json::Result<Digest> {
        let layers = [ImageLayer::oci_v1(content.as_bytes().to_vec(), None)];
        let mut manifest =
            OciImageManifest::build(&layers, &Config::oci_v1(b"{}".to_vec(), None), None);
        manifest.media_type = Some(OCI_IMAGE_MEDIA_TYPE.into());
        let bytes = serde_json::to_vec(&manifest)?;
        let digest = Digest::of(&bytes);
        let mut shelf = self.shelf.lock().unwrap_or_else(PoisonError::into_inner);
        for reference in [tag, digest.as_str()] {
            shelf.insert(
                format!("/v2/{repository}/manifests/{reference}"),
                bytes.clone(),
            );
        }
        Ok(digest)
    }
}

async fn serve(State(shelf): State<Shelf>, uri: Uri) -> Response {
    let manifest = shelf
        .lock()
        .unwrap_or_else(PoisonError::into_inner)
        .get(uri.path())
        .cloned();
    let Some(bytes) = manifest else {
        return StatusCode::NOT_FOUND.into_response();
    };
    let digest = Digest::of(&bytes);
    (
        [
            ("content-type", OCI_IMAGE_MEDIA_TYPE),
            ("docker-content-digest", digest.as_str()),
        ],
        bytes,
    )
        .into_response()
}
