//! Tests for `tagpin doctor` that a login may push manifests, without storing one.
//!
//! It sends a manifest that lacks its blob, under a digest that is not its own. A registry checks
//! the login first, so a complaint about that content shows that the login may push.

use oci_client::manifest::{IMAGE_CONFIG_MEDIA_TYPE, OCI_IMAGE_MEDIA_TYPE};
use reqwest::Method;
use serde_json::json;

use crate::image::{Digest, Name};
use crate::outside::http::Response;
use crate::outside::registry::Registries;
use crate::outside::registry::error::Error;
use crate::outside::registry::request::Upload;
use crate::outside::registry::response::is_web_page;

const NEVER_PUSHED: &str = "tagpin doctor tests its permission";

impl Registries {
    /// Gives the host that was asked.
    pub async fn probe_push(&self, name: &Name) -> Result<String, Error> {
        let origin = self.origin(name)?;
        let digest = Digest::of(NEVER_PUSHED.as_bytes());
        let size = NEVER_PUSHED.len();
        // Gitea answers 500 to anything that is not well formed.
        let manifest = json!({
            "schemaVersion": 2,
            "mediaType": OCI_IMAGE_MEDIA_TYPE,
            "config": {"mediaType": IMAGE_CONFIG_MEDIA_TYPE, "digest": digest, "size": size},
            "layers": [],
        });
        let upload = Upload {
            media_type: OCI_IMAGE_MEDIA_TYPE.into(),
            content: manifest.to_string(),
        };
        let put = origin.write_manifest(Method::PUT, digest.as_str(), Some(&upload));
        let response = put.await?;
        if is_about_content(&response) || origin.has_accepted(&response) {
            return Ok(origin.host.name().into());
        }
        Err(origin.write_refused(&response))
    }
}

fn is_about_content(response: &Response) -> bool {
    match response.status.as_u16() {
        400 | 422 => !is_web_page(response),
        // Any other 404 may hide a repository from a login that may not push.
        404 => String::from_utf8_lossy(&response.body).contains("BLOB_UNKNOWN"),
        _ => false,
    }
}
