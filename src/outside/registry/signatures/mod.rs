//! Finding an image's cosign signatures: under the legacy tag, among its referrers, and under their fallback tag.

mod claim;

use std::collections::HashSet;

use claim::{SIGNATURE_PREDICATE, Verdict};
use oci_client::manifest::{ImageIndexEntry, OciDescriptor, OciManifest};
use reqwest::Method;

use super::auth::Call;
use super::blobs::Blob;
use super::error::{self, Error};
use super::host::Repository;
use super::{Registries, document};
use crate::config::signature::{PublicKey, Signer};
use crate::image::{Digest, Name};
use crate::outside::http::Response;

const LEGACY_PAYLOAD: &str = "application/vnd.dev.cosign.simplesigning.v1+json";
const LEGACY_SIGNATURE: &str = "dev.cosignproject.cosign/signature";
const BUNDLE: &str = "application/vnd.dev.sigstore.bundle";
const BUNDLE_PREDICATE: &str = "dev.sigstore.bundle.predicateType";
/// What the fallback tag's index says of a bundle.
const NO_ARTIFACT_TYPE: &str = "application/vnd.oci.empty.v1+json";
/// A signature takes a few kilobytes. Anything this large is an attestation, such as an SBOM.
const LARGEST_SIGNATURE: i64 = 1 << 20;
const MOST_CANDIDATES: usize = 1000;
const MOST_PAGES: usize = 100;

/// The search for one good signature of one image.
struct Search<'a> {
    registries: &'a Registries,
    name: &'a Name,
    repository: Repository,
    image: &'a Digest,
    keys: Vec<PublicKey>,
    seen: HashSet<String>,
    candidates: usize,
    best: Verdict,
}

impl Registries {
    /// `None` if one of these keys has signed this very digest, or else why not and what to do.
    pub async fn signature_fault(
        &self,
        name: &Name,
        image: &Digest,
        signers: &[Signer],
    ) -> Result<Option<&'static str>, Error> {
        let keys = signers
            .iter()
            .map(Signer::read)
            .collect::<Result<_, _>>()
            .map_err(Error::Config)?;
        let (repository, seen) = (self.repository(name)?, HashSet::new());
        let mut search = Search {
            registries: self,
            name,
            repository,
            image,
            keys,
            seen,
            candidates: 0,
            best: Verdict::Unsigned,
        };
        search.legacy().await?;
        if !search.is_over() {
            search.referrers().await?;
        }
        // Asked even where there is a referrers API, since the image may have been signed before there was one.
        if !search.is_over()
            && let Some(OciManifest::ImageIndex(index)) = search.tagged("").await?
        {
            search.bundles(index.manifests).await?;
        }
        Ok(search.best.fault())
    }
}

impl Search<'_> {
    fn is_over(&self) -> bool {
        self.best == Verdict::Signed
    }

    async fn legacy(&mut self) -> Result<(), Error> {
        let Some(OciManifest::Image(manifest)) = self.tagged(".sig").await? else {
            return Ok(());
        };
        // The newest signature is the last.
        for layer in manifest
            .layers
            .iter()
            .rev()
            .filter(|layer| layer.media_type == LEGACY_PAYLOAD)
        {
            if self.is_over() {
                break;
            }
            self.count_candidate()?;
            let signature = layer
                .annotations
                .as_ref()
                .and_then(|annotations| annotations.get(LEGACY_SIGNATURE));
            let signature = signature.map_or("", String::as_str);
            self.judge(layer, |payload, image, keys| {
                claim::of_legacy(payload, signature, image, keys)
            })
            .await?;
        }
        Ok(())
    }

    /// The list is not filtered by type, since a registry may have filed a bundle under its config's type.
    async fn referrers(&mut self) -> Result<(), Error> {
        let mut page = None;
        for _ in 0..MOST_PAGES {
            let call = self
                .repository
                .call(Method::GET, "referrers", self.image.as_str());
            let response = self
                .repository
                .host
                .ask(Call {
                    page: page.as_ref(),
                    ..call
                })
                .await?
                .response;
            let index = match (response.status.as_u16(), document::parse(&response.body)) {
                (200, Ok(OciManifest::ImageIndex(index))) => index,
                _ if page.is_none() && says_no_such_api(&response) => return Ok(()),
                _ => return Err(error::unexpected(self.repository.host.name(), &response)),
            };
            self.bundles(index.manifests).await?;
            if self.is_over() {
                return Ok(());
            }
            page = self
                .repository
                .next_page(&response, &format!("/referrers/{}", self.image))?;
            if page.is_none() {
                return Ok(());
            }
        }
        Err(self.repository.invalid(&format!(
            "more than the limit of {MOST_PAGES} pages of referrers"
        )))
    }

    async fn bundles(&mut self, referrers: Vec<ImageIndexEntry>) -> Result<(), Error> {
        for referrer in referrers.into_iter().rev().filter(may_be_bundle) {
            if self.is_over() || !self.seen.insert(referrer.digest.clone()) {
                continue;
            }
            self.count_candidate()?;
            let digest = self.repository.digest_in(&referrer.digest)?;
            let found = self
                .registries
                .present_manifest(&self.repository, &digest)
                .await?;
            let Some(OciManifest::Image(manifest)) = found else {
                continue;
            };
            let Some(layer) = manifest
                .layers
                .iter()
                .find(|layer| layer.media_type.starts_with(BUNDLE))
            else {
                continue;
            };
            // This annotation is not signed, so it may only ever rule a bundle out.
            let predicate = manifest
                .annotations
                .as_ref()
                .and_then(|annotations| annotations.get(BUNDLE_PREDICATE));
            if layer.size > LARGEST_SIGNATURE
                || predicate.is_some_and(|predicate| predicate != SIGNATURE_PREDICATE)
            {
                self.best = self.best.max(Verdict::Attestation);
            } else {
                self.judge(layer, claim::of_bundle).await?;
            }
        }
        Ok(())
    }

    async fn judge(
        &mut self,
        layer: &OciDescriptor,
        verdict_on: impl Fn(&[u8], &Digest, &[PublicKey]) -> Verdict,
    ) -> Result<(), Error> {
        let digest = self.repository.digest_in(&layer.digest)?;
        let verdict = match self.registries.blob(&self.repository, &digest).await? {
            Blob::Whole(content) => verdict_on(&content, self.image, &self.keys),
            Blob::Absent => Verdict::Malformed,
            Blob::Different(content) if is_payload(&content) => Verdict::Changed,
            // A proxy's page or a cut-off body says nothing about the signature.
            Blob::Different(_) => return Err(self.repository.mismatch(digest.as_str())),
        };
        self.best = self.best.max(verdict);
        Ok(())
    }

    /// The manifest under the tag that cosign derives from the image's digest.
    async fn tagged(&self, suffix: &str) -> Result<Option<OciManifest>, Error> {
        let Ok(tag) = format!(
            "{}-{:.64}{suffix}",
            self.image.algorithm(),
            self.image.hex()
        )
        .parse() else {
            return Ok(None);
        };
        let Some(digest) = self.registries.digest(self.name, &tag).await? else {
            return Ok(None);
        };
        self.registries.manifest(&self.repository, &digest).await
    }

    fn count_candidate(&mut self) -> Result<(), Error> {
        self.candidates += 1;
        if self.candidates > MOST_CANDIDATES {
            return Err(self.repository.invalid(&format!(
                "more than the limit of {MOST_CANDIDATES} signatures"
            )));
        }
        Ok(())
    }
}

fn says_no_such_api(response: &Response) -> bool {
    match response.status.as_u16() {
        200 => {
            !error::is_web_page(response)
                && !response.media_type().is_some_and(document::is_index_type)
        }
        status => matches!(status, 400 | 404 | 405 | 406 | 501),
    }
}

fn may_be_bundle(referrer: &ImageIndexEntry) -> bool {
    let kind = referrer.artifact_type.as_deref().unwrap_or_default();
    document::is_manifest_type(&referrer.media_type)
        && (kind.is_empty() || kind == NO_ARTIFACT_TYPE || kind.starts_with(BUNDLE))
}

fn is_payload(content: &[u8]) -> bool {
    let json: serde_json::Value = serde_json::from_slice(content).unwrap_or_default();
    json.get("critical")
        .or_else(|| json.get("dsseEnvelope"))
        .is_some()
}
