//! Finds the SBOM of one platform's image, wherever its publisher has put it.
//!
//! An SBOM is only ever shown. So one that is too large or malformed counts as none.

use oci_client::manifest::{OciDescriptor, OciManifest};
use reqwest::Method;

use super::Registries;
use super::error::Error;
use super::repository::Repository;
use crate::failure::{Classified, ErrorKind};
use crate::image::{Digest, Name, Sbom};

const MAX_SBOM_BYTES: usize = 32 << 20;
/// On one of BuildKit's attestation manifests, the digest of the image that it is about.
const SUBJECT_ANNOTATION: &str = "vnd.docker.reference.digest";
const PREDICATE_ANNOTATION: &str = "in-toto.io/predicate-type";

impl Registries {
    /// The SBOM of `image`, which is the `pinned` digest itself or one of its platforms. Those that
    /// may be signed are looked for first.
    pub async fn sbom(
        &self,
        name: &Name,
        pinned: &Digest,
        image: &Digest,
    ) -> Result<Option<Sbom>, Error> {
        let mut subjects = vec![image, pinned];
        subjects.dedup();
        for subject in &subjects {
            if let Some(sbom) = self.attested_sbom(name, subject).await? {
                return Ok(Some(sbom));
            }
        }
        let repository = self.repository(name)?;
        if let Some(sbom) = self.buildkit_sbom(&repository, pinned, image).await? {
            return Ok(Some(sbom));
        }
        for subject in &subjects {
            if let Some(sbom) = self.attached_sbom(&repository, subject).await? {
                return Ok(Some(sbom));
            }
        }
        Ok(None)
    }

    /// The newest SBOM of `cosign attest` that has a verified signer, or else the newest of all.
    async fn attested_sbom(&self, name: &Name, subject: &Digest) -> Result<Option<Sbom>, Error> {
        let mut attestations = match self.attestations(name, subject, MAX_SBOM_BYTES).await {
            Ok(attestations) => attestations,
            Err(error) if error.kind() == ErrorKind::Passing => return Err(error),
            // Some registries deny a tag that they do not have. The SBOM may still be elsewhere.
            Err(_) => return Ok(None),
        };
        attestations.retain(|attestation| Sbom::is_predicate_type(&attestation.predicate_type));
        attestations.sort_by_key(|attestation| attestation.signer.is_none());
        for attestation in attestations {
            if let Some(mut sbom) = Sbom::of_statement(&attestation.statement) {
                sbom.signer = attestation.signer;
                return Ok(Some(sbom));
            }
        }
        Ok(None)
    }

    /// BuildKit lists a manifest of statements beside each image of an index.
    async fn buildkit_sbom(
        &self,
        repository: &Repository,
        index: &Digest,
        image: &Digest,
    ) -> Result<Option<Sbom>, Error> {
        let Some(OciManifest::ImageIndex(index)) = self.manifest(repository, index).await? else {
            return Ok(None);
        };
        let about_image = index.manifests.iter().find(|child| {
            let annotations = child.annotations.as_ref();
            let subject = annotations.and_then(|all| all.get(SUBJECT_ANNOTATION));
            subject.is_some_and(|subject| subject == image.as_str())
        });
        let Some(child) = about_image else {
            return Ok(None);
        };
        let digest = repository.parse_digest(&child.digest)?;
        let layers = self.layers_of(repository, &digest).await?;
        // Any further SBOMs are those of earlier build stages.
        let first_sbom = layers.iter().find(|layer| {
            let annotations = layer.annotations.as_ref();
            let predicate_type = annotations.and_then(|all| all.get(PREDICATE_ANNOTATION));
            predicate_type.is_some_and(|text| Sbom::is_predicate_type(text))
        });
        repository.read_sbom(first_sbom, Sbom::of_statement).await
    }

    /// `cosign attach sbom` stores a bare document under a tag.
    async fn attached_sbom(
        &self,
        repository: &Repository,
        subject: &Digest,
    ) -> Result<Option<Sbom>, Error> {
        let tag = format!("{}.sbom", subject.as_tag_prefix());
        let Some(digest) = self.digest_in(repository, &tag).await? else {
            return Ok(None);
        };
        let layers = self.layers_of(repository, &digest).await?;
        repository.read_sbom(layers.last(), Sbom::of_document).await
    }

    async fn layers_of(
        &self,
        repository: &Repository,
        digest: &Digest,
    ) -> Result<Vec<OciDescriptor>, Error> {
        match self.manifest(repository, digest).await? {
            Some(OciManifest::Image(manifest)) => Ok(manifest.layers),
            Some(OciManifest::ImageIndex(_)) | None => Ok(Vec::new()),
        }
    }
}

impl Repository {
    /// Downloads a layer and parses it. It is not cached, since it would crowd out the manifests.
    async fn read_sbom(
        &self,
        layer: Option<&OciDescriptor>,
        parse: fn(&[u8]) -> Option<Sbom>,
    ) -> Result<Option<Sbom>, Error> {
        let Some(layer) = layer else {
            return Ok(None);
        };
        if layer.size > MAX_SBOM_BYTES as i64 {
            return Ok(None);
        }
        let digest = self.parse_digest(&layer.digest)?;
        let get = self.request_blob(Method::GET, &digest, MAX_SBOM_BYTES);
        let Some(response) = self.if_found(get.await?.response)? else {
            return Ok(None);
        };
        if !digest.matches(&response.body) {
            return Err(self.wrong_hash(&digest));
        }
        Ok(parse(&response.body))
    }
}
