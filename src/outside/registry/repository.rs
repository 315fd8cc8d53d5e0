//! One image's repository on a registry: builds its requests, and the errors about its responses.

use std::sync::Arc;

use reqwest::{Method, StatusCode};

use super::document;
use super::error::{BadContent, Denial, Error};
use super::host::Host;
use super::request::ApiRequest;
use super::response::{ResponseSummary, is_web_page};
use crate::image::Digest;
use crate::outside::http::Response;

const MAX_MANIFEST_BYTES: usize = 4 << 20;

/// The host that is asked about an image, and the image's path there. Every lookup starts by
/// getting one from `Registries`. The files for manifests, blobs and tags add methods to it.
pub struct Repository {
    pub host: Arc<Host>,
    /// The image's path, after the namespace of the `endpoint` if there is one.
    pub path: String,
}

impl Repository {
    /// A request for `<section>/<item>`, with the `Accept` header and size limit of a manifest.
    pub fn request<'a>(
        &'a self,
        method: Method,
        section: &'static str,
        item: &'a str,
    ) -> ApiRequest<'a> {
        ApiRequest {
            method,
            repository: &self.path,
            section,
            item,
            page: None,
            accept: &document::ACCEPT,
            headers: None,
            upload: None,
            max_bytes: MAX_MANIFEST_BYTES,
            spool: None,
        }
    }

    /// The response to a GET, or `None` if the registry says that it has no such thing.
    pub fn if_found(&self, response: Response) -> Result<Option<Response>, Error> {
        // A web server's page, even a 404, says nothing about what a registry holds.
        if is_web_page(&response) {
            return Err(self.unexpected(&response));
        }
        match response.status {
            StatusCode::OK => Ok(Some(response)),
            StatusCode::NOT_FOUND => Ok(None),
            StatusCode::PRECONDITION_FAILED => Err(Error::from(Denial::BlockedByPolicy {
                host: self.host.name().into(),
                response: ResponseSummary::of(&response),
            })),
            _ => Err(self.unexpected(&response)),
        }
    }

    /// Parses a digest that one of this repository's manifests names.
    pub fn parse_digest(&self, text: &str) -> Result<Digest, Error> {
        text.parse()
            .map_err(|_| self.bad_content(BadContent::MalformedDigest))
    }

    pub fn unexpected(&self, response: &Response) -> Error {
        Error::unexpected_response(self.host.name(), response)
    }

    /// The error for content that was requested by `digest`, and has another hash.
    pub fn wrong_hash(&self, digest: &Digest) -> Error {
        self.bad_content(BadContent::WrongHash {
            digest: digest.clone(),
        })
    }

    pub fn bad_content(&self, cause: BadContent) -> Error {
        Error::BadContent {
            host: self.host.name().into(),
            cause,
        }
    }
}

/// True if `path` is `prefix` or lies below it: `team/app` is under `team`, but `teams` is not.
pub fn is_under(path: &str, prefix: &str) -> bool {
    path.strip_prefix(prefix)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}
