//! Lists who has signed an image and what is attested about it, whatever a policy demands.

use super::claim::Flaw;
use super::keyless::Keyless;
use super::roots::Freshness;
use super::search::{Search, Wanted};
use crate::failure::{Classified, ErrorKind};
use crate::image::{Attestation, Authors, Digest, Name, Signers};
use crate::outside::registry::Registries;
use crate::outside::registry::error::Error;

/// All the attestations of one image may together be this many times as large as one may be.
const TOTAL_SIZE_FACTOR: usize = 4;

impl Registries {
    /// Everybody who has signed this digest without a key.
    pub async fn signers(&self, name: &Name, image: &Digest) -> Result<Signers, Error> {
        self.signers_of(name, image, Wanted::Signatures, Freshness::Refreshed)
            .await
    }

    /// Who has signed this digest or its provenance. This is for showing, so no root is refreshed.
    pub async fn authors(&self, name: &Name, image: &Digest) -> Result<Authors, Error> {
        let search = |wanted| self.signers_of(name, image, wanted, Freshness::AsCached);
        let signers = search(Wanted::Signatures).await?.verified;
        let builders = search(Wanted::Provenance).await?.verified;
        Ok(Authors { signers, builders })
    }

    /// The attestations about this digest, newest first in each place. One that is malformed, or is
    /// stored in more than `max_bytes`, is left out.
    pub async fn attestations(
        &self,
        name: &Name,
        image: &Digest,
        max_bytes: usize,
    ) -> Result<Vec<Attestation>, Error> {
        let wanted = Wanted::Attestations(max_bytes);
        let mut search = Search::new(self, name, image, wanted)?;
        let mut attestations = Vec::new();
        let mut total_bytes = 0;
        while total_bytes < max_bytes.saturating_mul(TOTAL_SIZE_FACTOR)
            && let Some(found) = search.next().await
        {
            let Ok(claim) = found.claim else {
                continue;
            };
            if !claim.is_about_image || !wanted.includes(&claim.predicate_type) {
                continue;
            }
            let verified = self
                .trusted_roots
                .verify(&claim, image, Freshness::AsCached);
            let signer = match verified.await? {
                Keyless::SignedBy(signer) => Some(signer),
                Keyless::NoCertificate | Keyless::Flawed(_) => None,
            };
            total_bytes += claim.payload.len();
            attestations.push(Attestation {
                predicate_type: claim.predicate_type,
                statement: claim.payload,
                signer,
            });
        }
        check_errors(search, !attestations.is_empty())?;
        Ok(attestations)
    }

    async fn signers_of(
        &self,
        name: &Name,
        image: &Digest,
        wanted: Wanted,
        freshness: Freshness,
    ) -> Result<Signers, Error> {
        let mut search = Search::new(self, name, image, wanted)?;
        let mut signers = Signers::default();
        while let Some(found) = search.next().await {
            let claim = match found.claim {
                Ok(claim) if wanted.includes(&claim.predicate_type) => claim,
                _ => continue,
            };
            match self.trusted_roots.verify(&claim, image, freshness).await? {
                Keyless::SignedBy(signer) => signers.verified.push(signer),
                Keyless::Flawed(Flaw::Unverified(reason)) => signers.unverified = Some(reason),
                Keyless::NoCertificate | Keyless::Flawed(_) => {}
            }
        }
        check_errors(search, !signers.verified.is_empty())?;
        signers.verified.sort();
        signers.verified.dedup();
        Ok(signers)
    }
}

/// Fails if the search may have missed something. Some registries deny access to a tag that they do
/// not have, so a lasting denial in one place does not count against what another place has.
fn check_errors(search: Search, has_found_any: bool) -> Result<(), Error> {
    let Some(error) = search.into_error() else {
        return Ok(());
    };
    let is_lasting_denial = error.is_about_access() && error.kind() != ErrorKind::Passing;
    if has_found_any && is_lasting_denial {
        return Ok(());
    }
    Err(error)
}
