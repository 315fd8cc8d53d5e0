//! Downloads a small blob, or checks that a blob of any size is there without downloading it.

use std::fmt;

use oci_client::manifest::OciDescriptor;
use reqwest::header::{CONTENT_ENCODING, CONTENT_LENGTH, HeaderValue};
use reqwest::{Method, StatusCode};

use super::Registries;
use super::error::Error;
use super::host::ApiResponse;
use super::repository::Repository;
use super::request::ApiRequest;
use crate::image::Digest;
use crate::outside::http::{NO_BODY, Response};

pub const MAX_DOWNLOAD_BYTES: usize = 8 << 20;
pub static ACCEPT_ANYTHING: HeaderValue = HeaderValue::from_static("*/*");

/// The outcome of downloading a blob.
pub enum BlobDownload {
    Intact(Vec<u8>),
    Absent,
    /// The registry sent this content, which does not hash to the digest.
    WrongHash(Vec<u8>),
}

/// What is wrong with a blob that an image lists.
pub enum BlobDefect {
    Missing {
        digest: Digest,
    },
    WrongSize {
        digest: Digest,
        actual: i64,
        expected: i64,
    },
}

impl fmt::Display for BlobDefect {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Missing { digest } => write!(f, "the registry does not have its blob {digest}"),
            Self::WrongSize {
                digest,
                actual,
                expected,
            } => write!(f, "its blob {digest} has {actual} bytes, not {expected}"),
        }
    }
}

impl Registries {
    /// Gets a config or a signature, from the cache if it is there.
    pub(super) async fn download_blob(
        &self,
        repository: &Repository,
        digest: &Digest,
    ) -> Result<BlobDownload, Error> {
        if let Some(content) = self.cache.get(digest) {
            return Ok(BlobDownload::Intact(content));
        }
        let get = repository.request_blob(Method::GET, digest, MAX_DOWNLOAD_BYTES);
        let Some(response) = repository.if_found(get.await?.response)? else {
            return Ok(BlobDownload::Absent);
        };
        if !digest.matches(&response.body) {
            return Ok(BlobDownload::WrongHash(response.body));
        }
        self.cache.put(digest, &response.body);
        Ok(BlobDownload::Intact(response.body))
    }
}

impl Repository {
    /// `None` if the registry has the blob, and states either the right size or none.
    pub(super) async fn check_blob(
        &self,
        blob: &OciDescriptor,
    ) -> Result<Option<BlobDefect>, Error> {
        let digest = self.parse_digest(&blob.digest)?;
        let response = self.blob_headers(&digest, blob.size).await?;
        let Some(response) = self.if_found(response)? else {
            return Ok(Some(BlobDefect::Missing { digest }));
        };
        let size = stated_size(&response);
        if size == Some(blob.size) {
            return Ok(None);
        }
        // The body is not read, so only the media type can show that this is a web page.
        if response.media_type() == Some("text/html") {
            return Err(self.unexpected(&response));
        }
        Ok(size.map(|actual| BlobDefect::WrongSize {
            digest,
            actual,
            expected: blob.size,
        }))
    }

    /// Asks with a HEAD, and takes nothing but a clear yes from it. A GET settles any other answer,
    /// and its body is not read.
    async fn blob_headers(&self, digest: &Digest, expected_size: i64) -> Result<Response, Error> {
        let ApiResponse { method, response } =
            self.request_blob(Method::HEAD, digest, NO_BODY).await?;
        let is_clear_yes =
            response.status == StatusCode::OK && stated_size(&response) == Some(expected_size);
        if is_clear_yes || method == Method::GET {
            return Ok(response);
        }
        let get = self.request_blob(Method::GET, digest, NO_BODY).await?;
        Ok(get.response)
    }

    pub(super) async fn request_blob(
        &self,
        method: Method,
        digest: &Digest,
        max_bytes: usize,
    ) -> Result<ApiResponse, Error> {
        let request = ApiRequest {
            accept: &ACCEPT_ANYTHING,
            max_bytes,
            ..self.request(method, "blobs", digest.as_str())
        };
        self.host.send(request).await
    }
}

/// The blob's size by `Content-Length`, which says nothing if the response is compressed.
fn stated_size(response: &Response) -> Option<i64> {
    if response.header(CONTENT_ENCODING).is_some() {
        return None;
    }
    response.header(CONTENT_LENGTH)?.parse().ok()
}
