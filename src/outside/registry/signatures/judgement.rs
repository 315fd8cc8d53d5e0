//! Decides whether an image's signatures meet what a policy demands, and says why not.

use std::sync::Arc;

use super::claim::{Claim, Flaw};
use super::keyless::Keyless;
use super::roots::{Freshness, TrustedRoots};
use super::search::Wanted;
use crate::config::signature::{Demand, PublicKey, Signer};
use crate::image::{Digest, Identity};
use crate::outside::registry::error::Error;
use crate::text::first_few;

/// What the claims that were found so far show about one image.
pub struct Judgement<'a> {
    image: &'a Digest,
    demand: &'a Demand,
    roots: &'a TrustedRoots,
    keys: Vec<PublicKey>,
    is_signed_by_key: bool,
    /// Who has signed a claim of the wanted kind about the image, whether or not the demand names them.
    signers: Vec<Identity>,
    /// The most telling flaw of the other claims.
    flaw: Option<Flaw>,
}

impl<'a> Judgement<'a> {
    pub fn new(
        image: &'a Digest,
        demand: &'a Demand,
        roots: &'a TrustedRoots,
    ) -> Result<Self, Error> {
        let mut keys = Vec::new();
        if let Demand::SignedBy(signers) = demand {
            for key in signers.iter().filter_map(Signer::public_key) {
                keys.push(key.map_err(|error| Error::ReadSigningKey(Arc::new(error)))?);
            }
        }
        Ok(Self {
            image,
            demand,
            roots,
            keys,
            is_signed_by_key: false,
            signers: Vec::new(),
            flaw: None,
        })
    }

    pub fn wanted(&self) -> Wanted {
        match self.demand {
            Demand::SignedBy(_) | Demand::SameAs(_) => Wanted::Signatures,
            Demand::BuiltFrom(_) => Wanted::Provenance,
        }
    }

    /// Verifies one more claim. Returns true if it helps to meet the demand.
    pub async fn add(&mut self, claim: Result<Claim, Flaw>) -> Result<bool, Error> {
        let flaw = match claim {
            Err(flaw) => flaw,
            Ok(claim) if !self.wanted().includes(&claim.predicate_type) => Flaw::OtherKind,
            Ok(claim) if claim.is_signed_by_any(&self.keys) => {
                if claim.is_about_image {
                    self.is_signed_by_key = true;
                    return Ok(true);
                }
                Flaw::OtherDigest
            }
            Ok(claim) => match self
                .roots
                .verify(&claim, self.image, self.freshness())
                .await?
            {
                Keyless::SignedBy(signer) => {
                    let is_named = self.demand.names(&signer);
                    if !self.signers.contains(&signer) {
                        self.signers.push(signer);
                    }
                    return Ok(is_named);
                }
                Keyless::Flawed(flaw) => flaw,
                Keyless::NoCertificate => claim.flaw_against(&self.keys),
            },
        };
        self.flaw = self.flaw.take().max(Some(flaw));
        Ok(false)
    }

    pub fn is_met(&self) -> bool {
        self.is_signed_by_key || self.demand.is_met_by(&self.signers)
    }

    /// Under a list of keys alone, a keyless signature is verified only to say who made it.
    fn freshness(&self) -> Freshness {
        match self.demand {
            Demand::SignedBy(signers) if signers.len() == self.keys.len() => Freshness::AsCached,
            _ => Freshness::Refreshed,
        }
    }

    /// What was found in place of what is demanded. The gate adds the next step.
    pub fn why_not_met(&self) -> String {
        let is_provenance = self.wanted() == Wanted::Provenance;
        let noun = if is_provenance {
            "provenance"
        } else {
            "signature"
        };
        let mut findings = Vec::new();
        if is_provenance && !self.signers.is_empty() {
            let builds = first_few(self.signers.iter().map(describe_build));
            findings.push(format!(
                "its provenance says that it was built from {builds}"
            ));
        } else if !self.signers.is_empty() {
            findings.push(format!("it is signed by {}", first_few(&self.signers)));
        }
        match &self.flaw {
            None | Some(Flaw::OtherKind) if !findings.is_empty() => {}
            None | Some(Flaw::OtherKind) if is_provenance => {
                findings.push("no signed SLSA provenance of this digest was found".into());
            }
            None => findings.push("no cosign signature of this digest was found".into()),
            Some(flaw) => findings.push(self.describe(flaw, noun)),
        }
        findings.join(", and ")
    }

    fn describe(&self, flaw: &Flaw, noun: &str) -> String {
        match flaw {
            Flaw::OtherKind => "it has an attestation, which is not a signature".into(),
            Flaw::Malformed => format!("a stored {noun} is incomplete or malformed"),
            Flaw::OtherKey if self.keys.is_empty() => {
                format!("its {noun} was made with a key, so it names no signer")
            }
            Flaw::OtherKey => format!("its {noun} is by another key"),
            Flaw::OtherKeyOrChanged => {
                format!("its {noun} is by another key, or the payload was changed")
            }
            Flaw::Changed => format!("its {noun}'s payload was changed after signing"),
            Flaw::Unverified(reason) => format!("a keyless {noun} does not verify, as {reason}"),
            Flaw::OtherDigest => format!("a {noun} that is stored for it is for another digest"),
        }
    }
}

fn describe_build(builder: &Identity) -> String {
    let repository = builder.repository.as_deref().unwrap_or("no repository");
    let git_ref = builder.git_ref.as_deref().unwrap_or("no ref");
    format!("{repository} at {git_ref} (issuer {})", builder.issuer)
}
