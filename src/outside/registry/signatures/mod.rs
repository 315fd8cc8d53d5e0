//! Verifies the cosign signatures and the attestations of an image.
//!
//! - `search` finds what a registry stores about the image, and `claim` parses each find.
//!   `found_before` records where the good ones were, so that the next search needs no request.
//! - `keyless` verifies a claim with Sigstore, against a root from `roots`.
//! - `judgement` decides whether the claims meet a policy's demand, and says why not.
//! - `attestations` lists the signers and the statements, without any demand.

mod attestations;
mod claim;
mod found_before;
mod judgement;
mod keyless;
mod roots;
mod search;

pub(super) use self::found_before::FoundBefore;
use self::judgement::Judgement;
pub(super) use self::roots::TrustedRoots;
pub use self::roots::{RootError, check_root_file};
use self::search::Search;
use super::Registries;
use super::error::Error;
use crate::config::signature::Demand;
use crate::image::{Digest, Name};

impl Registries {
    /// `None` if this very digest is signed as demanded, or else what was found instead.
    ///
    /// A good signature is proof, so an error in one place counts only if no other place has one.
    pub async fn why_not_signed(
        &self,
        name: &Name,
        image: &Digest,
        demand: &Demand,
    ) -> Result<Option<String>, Error> {
        let mut judgement = Judgement::new(image, demand, &self.trusted_roots)?;
        let known_manifests = self.found_before.get(name, image);
        let mut search =
            Search::new(self, name, image, judgement.wanted())?.starting_with(known_manifests);

        let mut good_manifests = Vec::new();
        while let Some(found) = search.next().await {
            if judgement.add(found.claim).await? {
                good_manifests.push(found.manifest);
            }
            if judgement.is_met() {
                if search.has_asked_registry() {
                    self.found_before.add(name, image, good_manifests);
                }
                return Ok(None);
            }
        }
        match search.into_error() {
            Some(error) => Err(error),
            None => Ok(Some(judgement.why_not_met())),
        }
    }
}
