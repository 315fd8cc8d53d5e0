//! Finds the digest of a tag, checks that a digest exists, and fetches manifests.
//!
//! A GET of a manifest may count as a pull against a rate limit, so a HEAD is tried first wherever
//! the content is not needed.

use oci_client::manifest::{OciImageManifest, OciManifest};
use reqwest::{Method, StatusCode};

use super::error::{BadContent, Error};
use super::host::ApiResponse;
use super::repository::Repository;
use super::{Registries, document};
use crate::image::{Digest, Name, Tag};
use crate::outside::http::Response;

const DIGEST_HEADER: &str = "docker-content-digest";

/// What a registry holds under a tag or a digest.
enum ManifestLookup {
    Absent,
    /// A HEAD said that there is a manifest with this digest.
    Stated(Digest),
    /// A GET brought content, which is not checked yet.
    Downloaded(Response),
}

impl Registries {
    /// The digest that the tag points at, or `None` if the registry definitely has no such tag.
    pub async fn digest(&self, name: &Name, tag: &Tag) -> Result<Option<Digest>, Error> {
        self.digest_in(&self.repository(name)?, tag.as_str()).await
    }

    /// As [`Self::digest`], for a caller that has chosen the repository itself.
    pub(super) async fn digest_in(
        &self,
        repository: &Repository,
        tag: &str,
    ) -> Result<Option<Digest>, Error> {
        let response = match repository.look_up_manifest(tag, None).await? {
            ManifestLookup::Absent => return Ok(None),
            ManifestLookup::Stated(digest) => return Ok(Some(digest)),
            ManifestLookup::Downloaded(response) => response,
        };
        let digest = repository.digest_of_download(&response)?;
        self.cache.put(&digest, &response.body);
        Ok(Some(digest))
    }

    /// Whether the registry holds a manifest with this digest at present.
    pub async fn exists(&self, name: &Name, digest: &Digest) -> Result<bool, Error> {
        self.repository(name)?.holds(digest).await
    }

    /// The manifest, or `None` if the registry does not hold it at present. The cache may spare the
    /// download, but the registry is always asked.
    pub(super) async fn manifest_if_present(
        &self,
        repository: &Repository,
        digest: &Digest,
    ) -> Result<Option<OciManifest>, Error> {
        if self.cache.has(digest) && !repository.has_manifest(digest).await? {
            return Ok(None);
        }
        self.manifest(repository, digest).await
    }

    /// The manifest, or `None` if there is none. It comes from the cache if it is there, so it does
    /// not show that the registry still holds it.
    pub(super) async fn manifest(
        &self,
        repository: &Repository,
        digest: &Digest,
    ) -> Result<Option<OciManifest>, Error> {
        let found = self.manifest_with_content(repository, digest).await?;
        Ok(found.map(|(manifest, _)| manifest))
    }

    /// As [`Self::manifest`], with the exact bytes that were parsed.
    pub(super) async fn manifest_with_content(
        &self,
        repository: &Repository,
        digest: &Digest,
    ) -> Result<Option<(OciManifest, Vec<u8>)>, Error> {
        if let Some(content) = self.cache.get(digest)
            && let Ok(manifest) = document::parse(&content)
        {
            return Ok(Some((manifest, content)));
        }
        let get = repository.request_manifest(Method::GET, digest.as_str());
        let Some(response) = repository.if_found(get.await?.response)? else {
            return Ok(None);
        };
        if !digest.matches(&response.body) {
            return Err(repository.wrong_hash(digest));
        }
        let manifest = repository.parse_manifest(&response.body)?;
        self.cache.put(digest, &response.body);
        Ok(Some((manifest, response.body)))
    }

    /// As [`Self::manifest`], where an index is an error.
    pub(super) async fn image_manifest(
        &self,
        repository: &Repository,
        digest: &Digest,
    ) -> Result<Option<OciImageManifest>, Error> {
        match self.manifest(repository, digest).await? {
            None => Ok(None),
            Some(OciManifest::Image(image)) => Ok(Some(image)),
            Some(OciManifest::ImageIndex(_)) => {
                Err(repository.bad_content(BadContent::IndexInPlaceOfImage))
            }
        }
    }
}

impl Repository {
    /// As [`Self::has_manifest`], for a digest that a person wrote, which may be that of a blob.
    pub(super) async fn holds(&self, digest: &Digest) -> Result<bool, Error> {
        let error = match self.has_manifest(digest).await {
            Ok(exists) => return Ok(exists),
            Err(error) => error,
        };
        if self.failed_on_a_blobs_digest(&error, digest).await {
            return Ok(false);
        }
        Err(error)
    }

    /// Asks the registry, never the cache, whether it holds a manifest with this digest.
    pub(super) async fn has_manifest(&self, digest: &Digest) -> Result<bool, Error> {
        let response = match self.look_up_manifest(digest.as_str(), Some(digest)).await? {
            ManifestLookup::Absent => return Ok(false),
            ManifestLookup::Stated(_) => return Ok(true),
            ManifestLookup::Downloaded(response) => response,
        };
        if !digest.matches(&response.body) {
            return Err(self.wrong_hash(digest));
        }
        Ok(document::parse(&response.body).is_ok())
    }

    /// True if a request for a manifest failed with `error` only because the digest is a blob's.
    ///
    /// docker-registry 2.8 answers 500 when it is asked for a local image ID, which is the digest
    /// of a config blob. Only downloading that blob proves that there is no such manifest.
    pub(super) async fn failed_on_a_blobs_digest(&self, error: &Error, digest: &Digest) -> bool {
        if !error.is_unavailable() {
            return false;
        }
        let request = self.request(Method::GET, "blobs", digest.as_str());
        let Ok(ApiResponse { response, .. }) = self.host.send(request).await else {
            return false;
        };
        digest.matches(&response.body) && document::parse(&response.body).is_err()
    }

    /// Looks up a tag or a digest with a HEAD, and with a GET unless the HEAD states a digest that
    /// is the `expected` one, if any is expected.
    ///
    /// Nothing but that clear yes is taken from a HEAD: some registries leave the digest out, some
    /// refuse the method, and Nexus has answered it with 404 for manifests that it holds.
    async fn look_up_manifest(
        &self,
        reference: &str,
        expected: Option<&Digest>,
    ) -> Result<ManifestLookup, Error> {
        // The block keeps the HEAD's response out of the future while the GET waits.
        {
            let first = self.request_manifest(Method::HEAD, reference).await?;
            if first.method == Method::GET {
                return self.read_download(first.response);
            }
            if let Some(stated) = digest_stated_by_head(&first.response)
                && expected.is_none_or(|expected| *expected == stated)
            {
                return Ok(ManifestLookup::Stated(stated));
            }
        }
        let second = self.request_manifest(Method::GET, reference).await?;
        self.read_download(second.response)
    }

    async fn request_manifest(
        &self,
        method: Method,
        reference: &str,
    ) -> Result<ApiResponse, Error> {
        let request = self.request(method, "manifests", reference);
        self.host.send(request).await
    }

    fn read_download(&self, response: Response) -> Result<ManifestLookup, Error> {
        match self.if_found(response)? {
            Some(response) => Ok(ManifestLookup::Downloaded(response)),
            None => Ok(ManifestLookup::Absent),
        }
    }

    /// The digest of a download by tag. The body must be a manifest, and must match any digest
    /// that the registry states.
    fn digest_of_download(&self, response: &Response) -> Result<Digest, Error> {
        self.parse_manifest(&response.body)?;
        let Some(stated) = response.header(DIGEST_HEADER) else {
            return Ok(Digest::of(&response.body));
        };
        match stated.parse::<Digest>() {
            Ok(digest) if digest.matches(&response.body) => Ok(digest),
            _ => Err(self.bad_content(BadContent::WrongStatedDigest)),
        }
    }

    fn parse_manifest(&self, content: &[u8]) -> Result<OciManifest, Error> {
        document::parse(content).map_err(|cause| self.bad_content(BadContent::NotAManifest(cause)))
    }
}

/// `None` unless the response is a 200 with a manifest's media type and a valid digest.
fn digest_stated_by_head(response: &Response) -> Option<Digest> {
    if response.status != StatusCode::OK || !document::is_manifest_type(response.media_type()?) {
        return None;
    }
    response.header(DIGEST_HEADER)?.parse().ok()
}

#[cfg(test)]
mod tests {
    use futures::future::join_all;
    use tokio::net::TcpListener;

    use super::*;
    use crate::outside::registry::Options;

    const INDEX: &str = r#"{"schemaVersion": 2, "manifests": []}"#;
    const CONFIG: &str = r#"{"architecture": "amd64"}"#;

    /// Asks a registry that holds `content` as a blob, and sends it with `status` when it is asked
    /// for a manifest. `None` means that the lookup failed.
    async fn exists(content: &'static str, status: StatusCode) -> Option<bool> {
        let listener = TcpListener::bind("127.0.0.1:0").await.unwrap();
        let name = format!("{}/app", listener.local_addr().unwrap());
        let respond = move |uri: http::Uri| async move {
            let is_blob = uri.path().contains("/blobs/");
            let status = if is_blob { StatusCode::OK } else { status };
            (status, content)
        };
        let router = axum::Router::new().fallback(respond);
        tokio::spawn(axum::serve(listener, router).into_future());

        let registries = Registries::new(&[], Options::default());
        let name = name.parse().unwrap();
        let digest = Digest::of(content.as_bytes());
        registries.exists(&name, &digest).await.ok()
    }

    #[tokio::test]
    async fn only_a_manifest_exists_and_a_failure_is_not_an_absence() {
        let cases = [
            (INDEX, StatusCode::OK, Some(true)),
            (INDEX, StatusCode::NOT_FOUND, Some(false)),
            (INDEX, StatusCode::INTERNAL_SERVER_ERROR, None),
            (CONFIG, StatusCode::OK, Some(false)),
            (CONFIG, StatusCode::INTERNAL_SERVER_ERROR, Some(false)),
        ];
        let lookups = cases.map(|(content, status, _)| exists(content, status));
        let expected = cases.map(|(_, _, expected)| expected);
        assert_eq!(join_all(lookups).await, expected);
    }
}
