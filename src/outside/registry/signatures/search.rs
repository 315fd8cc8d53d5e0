//! Finds the signatures and attestations that a registry stores about an image.
//!
//! Cosign stores them in one of three places, which are searched in this order:
//! 1. A legacy signature is a layer of the manifest tagged `sha256-<digest>.sig`, and a legacy
//!    attestation of the one tagged `sha256-<digest>.att`.
//! 2. A Sigstore bundle is a "referrer" of the image, which the registry's referrers API lists. So
//!    is a legacy signature that was made with `--registry-referrers-mode=oci-1-1`.
//! 3. Where there is no such API, an index tagged `sha256-<digest>` lists the referrers. It is
//!    searched even where there is one, since the image may have been signed before that.

use std::collections::HashSet;

use oci_client::manifest::{ImageIndexEntry, OciDescriptor, OciImageManifest, OciManifest};
use reqwest::{Method, StatusCode};
use serde_json::Value;

use super::claim::{Claim, Flaw, Format, PROVENANCE_PREDICATES, SIGNATURE_PREDICATE};
use crate::failure::{Classified, ErrorKind};
use crate::image::{Digest, Name};
use crate::outside::http::Response;
use crate::outside::registry::blobs::{BlobDownload, MAX_DOWNLOAD_BYTES};
use crate::outside::registry::error::{BadContent, Error};
use crate::outside::registry::repository::Repository;
use crate::outside::registry::request::ApiRequest;
use crate::outside::registry::response::is_web_page;
use crate::outside::registry::{Registries, document};

/// The artifact type of a legacy signature that is stored as a referrer.
const LEGACY_ARTIFACT_TYPE: &str = "application/vnd.dev.cosign.artifact.sig.v1+json";
/// The artifact type that the index under the fallback tag states for a bundle.
const EMPTY_ARTIFACT_TYPE: &str = "application/vnd.oci.empty.v1+json";
const BUNDLE_PREDICATE_ANNOTATION: &str = "dev.sigstore.bundle.predicateType";
/// A signature takes a few kilobytes. Anything larger than this is an attestation, such as an SBOM.
const MAX_SIGNATURE_BYTES: usize = 1 << 20;
const MAX_CANDIDATES: usize = 1000;
const MAX_REFERRER_PAGES: usize = 100;

/// What a search is for.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Wanted {
    Signatures,
    Provenance,
    /// Every attestation that is stored in at most this many bytes.
    Attestations(usize),
}

/// One signature or attestation.
pub struct Found {
    pub claim: Result<Claim, Flaw>,
    /// The manifest of which it is a layer.
    pub manifest: Digest,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Place {
    /// The manifests in which an earlier search found what it wanted.
    Cache,
    LegacyTag,
    ReferrersApi,
    FallbackTag,
}

/// A search that goes only as far as its caller asks, newest first in each place. An error ends the
/// search of one place, and the others are still searched.
pub struct Search<'a> {
    registries: &'a Registries,
    name: &'a Name,
    repository: Repository,
    image: &'a Digest,
    wanted: Wanted,
    place: Place,
    /// The manifests of this place that are still to be read. The last is next.
    manifests: Vec<Digest>,
    /// The layers that are still to be read, each with its manifest. The last is next.
    layers: Vec<(Digest, OciDescriptor)>,
    /// The manifests that were read, since two places may name the same one.
    seen_manifests: HashSet<Digest>,
    seen_layers: usize,
    errors: Vec<Error>,
}

impl Wanted {
    /// Whether a statement with this predicate type is of the wanted kind.
    pub fn includes(self, predicate_type: &str) -> bool {
        match self {
            Self::Signatures => predicate_type == SIGNATURE_PREDICATE,
            Self::Provenance => PROVENANCE_PREDICATES.contains(&predicate_type),
            Self::Attestations(_) => predicate_type != SIGNATURE_PREDICATE,
        }
    }

    fn max_bytes(self) -> usize {
        match self {
            Self::Signatures => MAX_SIGNATURE_BYTES,
            Self::Provenance => MAX_DOWNLOAD_BYTES,
            Self::Attestations(max_bytes) => max_bytes,
        }
    }

    /// The annotation is not signed, so it may only ever rule a bundle out. Cosign 3.0 annotates
    /// attestations as signatures, so that value rules nothing out.
    fn rules_out(self, manifest: &OciImageManifest) -> bool {
        let annotations = manifest.annotations.as_ref();
        let stated = annotations.and_then(|all| all.get(BUNDLE_PREDICATE_ANNOTATION));
        stated.is_some_and(|stated| stated != SIGNATURE_PREDICATE && !self.includes(stated))
    }
}

impl<'a> Search<'a> {
    pub fn new(
        registries: &'a Registries,
        name: &'a Name,
        image: &'a Digest,
        wanted: Wanted,
    ) -> Result<Self, Error> {
        Ok(Self {
            registries,
            name,
            repository: registries.repository(name)?,
            image,
            wanted,
            place: Place::Cache,
            manifests: Vec::new(),
            layers: Vec::new(),
            seen_manifests: HashSet::new(),
            seen_layers: 0,
            errors: Vec::new(),
        })
    }

    /// Has these manifests read from the cache, before the registry is asked.
    pub fn starting_with(self, manifests: Vec<Digest>) -> Self {
        Self { manifests, ..self }
    }

    pub fn has_asked_registry(&self) -> bool {
        self.place != Place::Cache
    }

    /// `None` once every place has been searched.
    pub async fn next(&mut self) -> Option<Found> {
        loop {
            let step = if let Some((manifest, layer)) = self.layers.pop() {
                match self.read_layer(&layer).await {
                    Ok(claim) => return Some(Found { claim, manifest }),
                    Err(error) => Err(error),
                }
            } else if let Some(manifest) = self.manifests.pop() {
                match self.read_manifest(&manifest).await {
                    Ok(Some(flaw)) => {
                        let claim = Err(flaw);
                        return Some(Found { claim, manifest });
                    }
                    Ok(None) => Ok(()),
                    Err(error) => Err(error),
                }
            } else {
                self.place = match self.place {
                    Place::Cache => Place::LegacyTag,
                    Place::LegacyTag => Place::ReferrersApi,
                    Place::ReferrersApi => Place::FallbackTag,
                    Place::FallbackTag => return None,
                };
                self.list_manifests().await
            };
            if let Err(error) = step {
                self.errors.push(error);
                self.manifests.clear();
                self.layers.clear();
            }
        }
    }

    /// Why some place was not searched to its end. A passing error is reported before a lasting
    /// one, so that the search is soon repeated.
    pub fn into_error(self) -> Option<Error> {
        let errors = self.errors.into_iter();
        errors.min_by_key(|error| error.kind() != ErrorKind::Passing)
    }

    async fn list_manifests(&mut self) -> Result<(), Error> {
        let referrers = match self.place {
            Place::Cache => return Ok(()),
            Place::LegacyTag => {
                let suffix = match self.wanted {
                    Wanted::Signatures => ".sig",
                    Wanted::Provenance | Wanted::Attestations(_) => ".att",
                };
                let tagged = self.digest_at_cosign_tag(suffix).await?;
                self.manifests.extend(tagged);
                return Ok(());
            }
            Place::ReferrersApi => self.referrers_by_api().await?,
            Place::FallbackTag => self.referrers_by_fallback_tag().await?,
        };
        for referrer in referrers.iter().filter(|referrer| may_be_claim(referrer)) {
            let digest = self.repository.parse_digest(&referrer.digest)?;
            self.manifests.push(digest);
        }
        Ok(())
    }

    async fn referrers_by_api(&self) -> Result<Vec<ImageIndexEntry>, Error> {
        let repository = &self.repository;
        let list_suffix = format!("/referrers/{}", self.image);
        let mut all = Vec::new();
        let mut page = None;
        for _ in 0..MAX_REFERRER_PAGES {
            // The request names no artifact type to filter by, since a registry may have filed a
            // bundle under its config's type.
            let request = ApiRequest {
                page: page.as_ref(),
                ..repository.request(Method::GET, "referrers", self.image.as_str())
            };
            let response = repository.host.send(request).await?.response;
            let Some(referrers) = referrers_in(&response) else {
                let is_first_page = page.is_none();
                if is_first_page && means_no_referrers_api(&response) {
                    return Ok(all);
                }
                return Err(repository.unexpected(&response));
            };
            all.extend(referrers.into_iter().filter(may_be_claim));
            page = repository.next_page(&response, &list_suffix)?;
            // So many are more than a search reads, and it fails when it reaches its limit.
            if page.is_none() || all.len() > MAX_CANDIDATES {
                return Ok(all);
            }
        }
        Err(repository.bad_content(BadContent::TooManyReferrerPages {
            limit: MAX_REFERRER_PAGES,
        }))
    }

    async fn referrers_by_fallback_tag(&self) -> Result<Vec<ImageIndexEntry>, Error> {
        let Some(digest) = self.digest_at_cosign_tag("").await? else {
            return Ok(Vec::new());
        };
        match self.registries.manifest(&self.repository, &digest).await? {
            Some(OciManifest::ImageIndex(index)) => Ok(index.manifests),
            _ => Ok(Vec::new()),
        }
    }

    /// What the tag that cosign derives from the image's digest points at.
    async fn digest_at_cosign_tag(&self, suffix: &str) -> Result<Option<Digest>, Error> {
        let tag = format!("{}{suffix}", self.image.as_tag_prefix());
        self.registries.digest_in(&self.repository, &tag).await
    }

    /// Queues the manifest's layers, or says why they are not worth reading. A manifest that is gone
    /// is passed over.
    async fn read_manifest(&mut self, digest: &Digest) -> Result<Option<Flaw>, Error> {
        if !self.seen_manifests.insert(digest.clone()) {
            return Ok(None);
        }
        self.check_limit(self.seen_manifests.len())?;
        let registries = self.registries;
        let found = match self.place {
            Place::Cache | Place::LegacyTag => {
                registries.manifest(&self.repository, digest).await?
            }
            // A list may name a referrer that has been deleted.
            Place::ReferrersApi | Place::FallbackTag => {
                registries
                    .manifest_if_present(&self.repository, digest)
                    .await?
            }
        };
        let Some(OciManifest::Image(manifest)) = found else {
            return Ok(None);
        };
        if self.wanted.rules_out(&manifest) {
            return Ok(Some(Flaw::OtherKind));
        }
        for layer in manifest.layers {
            if Format::of(&layer.media_type).is_some() {
                self.layers.push((digest.clone(), layer));
            }
        }
        Ok(None)
    }

    async fn read_layer(&mut self, layer: &OciDescriptor) -> Result<Result<Claim, Flaw>, Error> {
        self.seen_layers += 1;
        self.check_limit(self.seen_layers)?;
        let max_bytes = self.wanted.max_bytes();
        let Ok(size) = usize::try_from(layer.size) else {
            return Ok(Err(Flaw::Malformed));
        };
        if size > max_bytes {
            return Ok(Err(Flaw::OtherKind));
        }
        let digest = self.repository.parse_digest(&layer.digest)?;
        let download = if size > MAX_DOWNLOAD_BYTES {
            // So large a layer would push much else out of the cache.
            let content = self
                .registries
                .artifact_content(self.name, &digest, max_bytes);
            content
                .await?
                .map_or(BlobDownload::Absent, BlobDownload::Intact)
        } else {
            self.registries
                .download_blob(&self.repository, &digest)
                .await?
        };
        match download {
            BlobDownload::Intact(content) => Ok(Claim::parse(layer, content, self.image)),
            BlobDownload::Absent => Ok(Err(Flaw::Malformed)),
            BlobDownload::WrongHash(content) if looks_like_claim(&content) => {
                Ok(Err(Flaw::Changed))
            }
            // A proxy's page or a cut-off body says nothing about the signature.
            BlobDownload::WrongHash(_) => Err(self.repository.wrong_hash(&digest)),
        }
    }

    fn check_limit(&self, count: usize) -> Result<(), Error> {
        if count > MAX_CANDIDATES {
            return Err(self.repository.bad_content(BadContent::TooManySignatures {
                limit: MAX_CANDIDATES,
            }));
        }
        Ok(())
    }
}

/// `None` unless the response is a 200 with an index.
fn referrers_in(response: &Response) -> Option<Vec<ImageIndexEntry>> {
    if response.status != StatusCode::OK {
        return None;
    }
    match document::parse(&response.body) {
        Ok(OciManifest::ImageIndex(index)) => Some(index.manifests),
        _ => None,
    }
}

/// True if a response that lists no referrers is how a registry without that API answers.
fn means_no_referrers_api(response: &Response) -> bool {
    if response.status == StatusCode::OK {
        let claims_to_be_index = response.media_type().is_some_and(document::is_index_type);
        return !claims_to_be_index && !is_web_page(response);
    }
    matches!(response.status.as_u16(), 400 | 404 | 405 | 406 | 501)
}

fn may_be_claim(referrer: &ImageIndexEntry) -> bool {
    let artifact_type = referrer.artifact_type.as_deref().unwrap_or_default();
    let is_untyped = artifact_type.is_empty() || artifact_type == EMPTY_ARTIFACT_TYPE;
    let is_bundle = Format::of(artifact_type) == Some(Format::Bundle);
    let is_legacy = artifact_type == LEGACY_ARTIFACT_TYPE;
    document::is_manifest_type(&referrer.media_type) && (is_untyped || is_bundle || is_legacy)
}

/// True if the content has the shape of a legacy payload or of a bundle.
fn looks_like_claim(content: &[u8]) -> bool {
    let json: Value = serde_json::from_slice(content).unwrap_or_default();
    json.get("critical").is_some() || json.get("dsseEnvelope").is_some()
}
