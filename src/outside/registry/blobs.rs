//! Questions about blobs: a small one's content, and whether an image's are all there.

use std::collections::HashSet;

use futures::future::try_join_all;
use oci_client::manifest::{OciDescriptor, OciManifest};
use reqwest::header::{CONTENT_ENCODING, CONTENT_LENGTH, HeaderValue};
use reqwest::{Method, StatusCode};

use super::auth::Call;
use super::error::{self, Error};
use super::host::{Answer, Repository};
use super::{Registries, Verified};
use crate::image::{Digest, Name};
use crate::outside::http::{NO_BODY, Response, quotable};

const LARGEST_BLOB: usize = 8 << 20;
const MOST_BLOBS: usize = 10_000;
static ANYTHING: HeaderValue = HeaderValue::from_static("*/*");

pub enum Blob {
    Whole(Vec<u8>),
    Absent,
    /// What came does not hash to the digest.
    Different(Vec<u8>),
}

impl Registries {
    /// As `verify`, and whether the registry holds each config and layer now. No layer is downloaded.
    pub async fn verify_layers(&self, name: &Name, digest: &Digest) -> Result<Verified, Error> {
        match self.verify(name, digest).await? {
            Verified::Whole => {}
            other => return Ok(other),
        }
        let repository = self.repository(name)?;
        let digests = match self.manifest(&repository, digest).await? {
            None => return Ok(Verified::Absent),
            Some(OciManifest::Image(_)) => vec![digest.clone()],
            Some(OciManifest::ImageIndex(index)) => {
                let leaves = self.leaves(&repository, index.manifests).await?;
                leaves
                    .iter()
                    .map(|leaf| repository.digest_in(&leaf.digest))
                    .collect::<Result<_, _>>()?
            }
        };
        let mut blobs = Vec::new();
        for image in
            try_join_all(digests.iter().map(|digest| self.image(&repository, digest))).await?
        {
            let Some(image) = image else {
                return Ok(Verified::Incomplete("an image of the index is gone".into()));
            };
            blobs.push(image.config);
            blobs.extend(image.layers.into_iter().filter(|layer| !is_foreign(layer)));
        }
        let mut seen = HashSet::new();
        blobs.retain(|blob| seen.insert(blob.digest.clone()));
        if blobs.len() > MOST_BLOBS {
            return Err(repository.invalid(&format!(
                "an image with more than the limit of {MOST_BLOBS} blobs"
            )));
        }
        let flaws = try_join_all(blobs.iter().map(|blob| repository.flaw_of(blob))).await?;
        let flaws: Vec<_> = flaws.into_iter().flatten().collect();
        Ok(if flaws.is_empty() {
            Verified::Whole
        } else {
            Verified::Incomplete(quotable(&flaws.join(", "), &[]))
        })
    }

    /// A config or a signature, from the cache if it is there.
    pub(super) async fn blob(
        &self,
        repository: &Repository,
        digest: &Digest,
    ) -> Result<Blob, Error> {
        if let Some(content) = self.cache.get(digest) {
            return Ok(Blob::Whole(content));
        }
        let response = repository
            .ask_for_blob(Method::GET, digest, LARGEST_BLOB)
            .await?
            .response;
        match repository.found(response)? {
            None => Ok(Blob::Absent),
            Some(response) if digest.matches(&response.body) => {
                self.cache.put(digest, &response.body);
                Ok(Blob::Whole(response.body))
            }
            Some(response) => Ok(Blob::Different(response.body)),
        }
    }
}

impl Repository {
    /// Asks with HEAD, and takes nothing but a clear yes from it. The GET that settles the rest reads no body.
    async fn flaw_of(&self, blob: &OciDescriptor) -> Result<Option<String>, Error> {
        let digest = self.digest_in(&blob.digest)?;
        let Answer {
            method,
            mut response,
        } = self.ask_for_blob(Method::HEAD, &digest, NO_BODY).await?;
        if method == Method::HEAD
            && (response.status != StatusCode::OK || length(&response) != Some(blob.size))
        {
            response = self
                .ask_for_blob(Method::GET, &digest, NO_BODY)
                .await?
                .response;
        }
        let Some(response) = self.found(response)? else {
            return Ok(Some(format!(
                "the registry does not have its blob {digest}"
            )));
        };
        match length(&response) {
            Some(length) if length == blob.size => Ok(None),
            _ if response.media_type() == Some("text/html") => {
                Err(error::unexpected(self.host.name(), &response))
            }
            Some(length) => Ok(Some(format!(
                "its blob {digest} has {length} bytes, not {}",
                blob.size
            ))),
            None => Ok(None),
        }
    }

    async fn ask_for_blob(
        &self,
        method: Method,
        digest: &Digest,
        limit: usize,
    ) -> Result<Answer, Error> {
        self.host
            .ask(Call {
                accept: &ANYTHING,
                limit,
                ..self.call(method, "blobs", digest.as_str())
            })
            .await
    }
}

fn length(response: &Response) -> Option<i64> {
    response
        .header(CONTENT_LENGTH)
        .filter(|_| response.header(CONTENT_ENCODING).is_none())?
        .parse()
        .ok()
}

/// Windows base layers are fetched from their own URLs, and need not be in the registry.
fn is_foreign(layer: &OciDescriptor) -> bool {
    layer.urls.as_ref().is_some_and(|urls| !urls.is_empty())
}
