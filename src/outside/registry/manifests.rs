//! Questions about manifests: what to ask, and what the answer proves.

use std::collections::HashSet;

use futures::future::try_join_all;
use oci_client::manifest::{ImageIndexEntry, OciManifest};
use reqwest::{Method, StatusCode};

use super::auth::Call;
use super::details::stated_platform;
use super::error::{self, Error};
use super::host::{Answer, Repository};
use super::{Registries, document};
use crate::image::{Digest, Name, Tag};
use crate::outside::http::{Response, quotable};

const LARGEST_MANIFEST: usize = 4 << 20;
pub const MOST_CHILDREN: usize = 1000;
const DIGEST_HEADER: &str = "docker-content-digest";

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Verified {
    Whole,
    Absent,
    /// Says what is missing.
    Incomplete(String),
}

/// What a registry holds under a tag or digest.
enum Found {
    Nothing,
    /// Its word that there is a manifest with this digest.
    Named(Digest),
    Content(Response),
}

impl Registries {
    /// The digest that the tag points at now, or `None` if the registry definitely has no such tag.
    pub async fn digest(&self, name: &Name, tag: &Tag) -> Result<Option<Digest>, Error> {
        let repository = self.repository(name)?;
        let response = match repository.look_up(tag.as_str(), |_| true).await? {
            Found::Nothing => return Ok(None),
            Found::Named(digest) => return Ok(Some(digest)),
            Found::Content(response) => response,
        };
        repository.parse(&response.body)?;
        let digest = match response.header(DIGEST_HEADER) {
            Some(stated) => {
                let stated = stated
                    .parse()
                    .ok()
                    .filter(|stated: &Digest| stated.matches(&response.body));
                stated.ok_or_else(|| repository.mismatch("the digest that it states"))?
            }
            None => Digest::of(&response.body),
        };
        self.cache.put(&digest, &response.body);
        Ok(Some(digest))
    }

    /// Whether the registry holds a manifest with this digest now.
    pub async fn exists(&self, name: &Name, digest: &Digest) -> Result<bool, Error> {
        let repository = self.repository(name)?;
        match repository.holds(digest).await {
            // docker-registry 2.8 answers 500 when asked for a local image ID, which is a config blob's digest.
            Err(Error::Unavailable(_)) if repository.is_other_content(digest).await => Ok(false),
            held => held,
        }
    }

    /// Whether the digest is that of a manifest which the registry holds now, with every child if it is an index.
    pub async fn verify(&self, name: &Name, digest: &Digest) -> Result<Verified, Error> {
        let repository = self.repository(name)?;
        let children = match self.present_manifest(&repository, digest).await {
            Ok(Some(OciManifest::ImageIndex(index))) => index.manifests,
            Ok(Some(OciManifest::Image(_))) => return Ok(Verified::Whole),
            Ok(None) => return Ok(Verified::Absent),
            Err(Error::Unavailable(_)) if repository.is_other_content(digest).await => {
                return Ok(Verified::Absent);
            }
            Err(error) => return Err(error),
        };
        Box::pin(self.verify_children(&repository, children)).await
    }

    async fn verify_children(
        &self,
        repository: &Repository,
        mut level: Vec<ImageIndexEntry>,
    ) -> Result<Verified, Error> {
        if level.is_empty() {
            return Ok(Verified::Incomplete("the index lists no image".into()));
        }
        let mut seen = HashSet::new();
        while !level.is_empty() {
            level.retain(|child| seen.insert(child.digest.clone()));
            if seen.len() > MOST_CHILDREN {
                return Err(repository.too_many_children());
            }
            let found =
                try_join_all(level.iter().map(|child| self.child(repository, child))).await?;
            let missing = level
                .iter()
                .zip(&found)
                .filter(|(_, found)| found.is_none());
            let missing: Vec<_> = missing.map(|(child, _)| describe(child)).collect();
            if !missing.is_empty() {
                let list = quotable(&missing.join(", "), &[]);
                return Ok(Verified::Incomplete(format!(
                    "the index lists {list}, which the registry does not have"
                )));
            }
            level = found.into_iter().flatten().flatten().collect();
        }
        Ok(Verified::Whole)
    }

    /// A child's own children, or `None` if it is missing. Only an index is fetched, since a GET may count as a pull.
    async fn child(
        &self,
        repository: &Repository,
        child: &ImageIndexEntry,
    ) -> Result<Option<Vec<ImageIndexEntry>>, Error> {
        let digest = repository.digest_in(&child.digest)?;
        if !document::is_index_type(&child.media_type) {
            return Ok(repository.holds(&digest).await?.then(Vec::new));
        }
        Ok(self
            .present_manifest(repository, &digest)
            .await?
            .map(|manifest| match manifest {
                OciManifest::ImageIndex(index) => index.manifests,
                OciManifest::Image(_) => Vec::new(),
            }))
    }

    /// The manifest, if the registry holds it now. The cache may spare its download, but never the question.
    pub(super) async fn present_manifest(
        &self,
        repository: &Repository,
        digest: &Digest,
    ) -> Result<Option<OciManifest>, Error> {
        if self.cache.has(digest) && !repository.holds(digest).await? {
            return Ok(None);
        }
        self.manifest(repository, digest).await
    }

    /// The manifest, from the cache if it is there. That does not show that the registry still holds it.
    pub(super) async fn manifest(
        &self,
        repository: &Repository,
        digest: &Digest,
    ) -> Result<Option<OciManifest>, Error> {
        if let Some(manifest) = self
            .cache
            .get(digest)
            .and_then(|content| document::parse(&content).ok())
        {
            return Ok(Some(manifest));
        }
        let answer = repository.ask(Method::GET, digest.as_str()).await?;
        let Some(response) = repository.found(answer.response)? else {
            return Ok(None);
        };
        repository.check(digest, &response)?;
        let manifest = repository.parse(&response.body)?;
        self.cache.put(digest, &response.body);
        Ok(Some(manifest))
    }
}

impl Repository {
    async fn holds(&self, digest: &Digest) -> Result<bool, Error> {
        match self
            .look_up(digest.as_str(), |stated| stated == digest)
            .await?
        {
            Found::Nothing => Ok(false),
            Found::Named(_) => Ok(true),
            Found::Content(response) => self
                .check(digest, &response)
                .map(|()| document::parse(&response.body).is_ok()),
        }
    }

    /// Whether a blob proves that this digest is not a manifest's.
    async fn is_other_content(&self, digest: &Digest) -> bool {
        let answer = self
            .host
            .ask(self.call(Method::GET, "blobs", digest.as_str()))
            .await;
        answer.is_ok_and(|Answer { response, .. }| {
            digest.matches(&response.body) && document::parse(&response.body).is_err()
        })
    }

    /// Asks with HEAD, and takes nothing but a clear yes from it: some registries leave the digest out, some
    /// refuse the method, and Nexus has answered it with 404 for manifests that it holds.
    async fn look_up(
        &self,
        reference: &str,
        is_expected: impl Fn(&Digest) -> bool,
    ) -> Result<Found, Error> {
        let Answer { method, response } = self.ask(Method::HEAD, reference).await?;
        if method == Method::GET {
            return self.content(response);
        }
        let is_manifest = response.status == StatusCode::OK
            && response
                .media_type()
                .is_some_and(document::is_manifest_type);
        let stated = response
            .header(DIGEST_HEADER)
            .and_then(|stated| stated.parse().ok());
        drop(response);
        match stated.filter(|stated| is_manifest && is_expected(stated)) {
            Some(digest) => Ok(Found::Named(digest)),
            None => self.content(self.ask(Method::GET, reference).await?.response),
        }
    }

    async fn ask(&self, method: Method, item: &str) -> Result<Answer, Error> {
        self.host.ask(self.call(method, "manifests", item)).await
    }

    pub(super) fn call<'a>(
        &'a self,
        method: Method,
        section: &'static str,
        item: &'a str,
    ) -> Call<'a> {
        let (repository, accept) = (self.path.as_str(), &document::ACCEPT);
        Call {
            method,
            repository,
            section,
            item,
            page: None,
            accept,
            limit: LARGEST_MANIFEST,
        }
    }

    fn content(&self, response: Response) -> Result<Found, Error> {
        Ok(self.found(response)?.map_or(Found::Nothing, Found::Content))
    }

    /// Reads the response to a GET. A web server's 404 page says nothing about what a registry holds.
    pub(super) fn found(&self, response: Response) -> Result<Option<Response>, Error> {
        match response.status {
            StatusCode::OK if error::is_web_page(&response) => {
                Err(error::unexpected(self.host.name(), &response))
            }
            StatusCode::OK => Ok(Some(response)),
            StatusCode::NOT_FOUND if !error::is_web_page(&response) => Ok(None),
            _ => Err(error::unexpected(self.host.name(), &response)),
        }
    }

    fn check(&self, digest: &Digest, response: &Response) -> Result<(), Error> {
        if digest.matches(&response.body) {
            Ok(())
        } else {
            Err(self.mismatch(digest.as_str()))
        }
    }

    fn parse(&self, content: &[u8]) -> Result<OciManifest, Error> {
        document::parse(content)
            .map_err(|why| self.invalid(&format!("something that is not a manifest ({why})")))
    }

    /// A digest that a manifest names.
    pub(super) fn digest_in(&self, text: &str) -> Result<Digest, Error> {
        text.parse()
            .map_err(|_| self.invalid("a manifest with a malformed digest in it"))
    }

    pub(super) fn too_many_children(&self) -> Error {
        self.invalid(&format!(
            "an index with more than the limit of {MOST_CHILDREN} images"
        ))
    }

    pub(super) fn mismatch(&self, digest: &str) -> Error {
        self.invalid(&format!("content that does not hash to {digest}"))
    }

    pub(super) fn invalid(&self, what: &str) -> Error {
        let host = self.host.name();
        Error::Invalid(format!(
            "{host} sent {what}; push the image again, or check any proxy before the registry"
        ))
    }
}

fn describe(child: &ImageIndexEntry) -> String {
    match stated_platform(child) {
        platform if platform.is_empty() => child.digest.clone(),
        platform => format!("{platform} ({})", child.digest),
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::outside::registry::Options;

    const INDEX: &str = r#"{"schemaVersion": 2, "manifests": []}"#;
    const CONFIG: &str = r#"{"architecture": "amd64"}"#;

    /// Asks a registry that holds `content` as a blob, and sends it with `status` when asked for a manifest.
    async fn exists(content: &'static str, status: StatusCode) -> Option<bool> {
        let listener = tokio::net::TcpListener::bind("127.0.0.1:0").await.unwrap();
        let name = format!("{}/app", listener.local_addr().unwrap())
            .parse()
            .unwrap();
        let answer = move |uri: http::Uri| async move {
            (
                if uri.path().contains("/blobs/") {
                    StatusCode::OK
                } else {
                    status
                },
                content,
            )
        };
        tokio::spawn(axum::serve(listener, axum::Router::new().fallback(answer)).into_future());
        Registries::new(&[], Options::default())
            .exists(&name, &Digest::of(content.as_bytes()))
            .await
            .ok()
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
        let found =
            futures::future::join_all(cases.map(|(content, status, _)| exists(content, status)))
                .await;
        assert_eq!(found, cases.map(|(.., wanted)| wanted));
    }
}
