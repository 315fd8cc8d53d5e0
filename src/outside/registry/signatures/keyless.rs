//! Verifies a keyless signature with `sigstore-verify`, and reads who made it.

use sigstore_verify::trust_root::TrustedRoot;
use sigstore_verify::types::{Artifact, ArtifactDigest, Bundle, HashAlgorithm};
use sigstore_verify::{CertificateError, VerificationPolicy, Verifier};

use super::claim::{Claim, Flaw, Format};
use super::roots::{Freshness, RootError, TrustedRoots};
use crate::image::{Digest, Identity};
use crate::outside::http::quotable;

/// One Sigstore's certificate authorities, logs and timestamp authorities.
pub struct Authority {
    verifier: Verifier,
    policy: VerificationPolicy,
}

/// Why Sigstore does not vouch for a signature. Each message is a clause about "it".
#[derive(Debug, thiserror::Error)]
pub enum Unverified {
    #[error("it cannot be read ({})", quoted(.0))]
    Unreadable(#[source] sigstore_verify::types::Error),
    #[error("{} ({})", summary(.0), quoted(.0))]
    Refused(#[source] Box<sigstore_verify::Error>),
    #[error("its certificate names no issuer, or neither an email address nor a URL")]
    Anonymous,
}

impl Authority {
    /// A root that names no log at all, as GitHub's for private repositories, is trusted on its
    /// timestamps. Any other demands that the certificate and the signature were logged.
    pub fn new(root: &TrustedRoot) -> Result<Self, Box<sigstore_verify::Error>> {
        let mut policy = VerificationPolicy::any_identity();
        if root.tlogs.is_empty() && root.ctlogs.is_empty() {
            policy = policy.skip_tlog_unsafe().skip_sct();
        }
        let verifier = Verifier::new(root)?;
        Ok(Self { verifier, policy })
    }

    #[cfg(test)]
    pub fn demands_log(&self) -> bool {
        self.policy.verifies_tlog()
    }

    /// Who signed the artifact, if the certificate, the logs, the time and the signature all verify.
    pub fn verify(&self, artifact: Artifact, bundle: &Bundle) -> Result<Identity, Unverified> {
        let verified = self.verifier.verify(artifact, bundle, &self.policy);
        let verified = verified.map_err(|error| Unverified::Refused(Box::new(error)))?;
        let certificate = verified.certificate().ok_or(Unverified::Anonymous)?;
        let (Some(issuer), Some(subject)) = (&certificate.issuer, &certificate.identity) else {
            return Err(Unverified::Anonymous);
        };
        Ok(Identity {
            issuer: issuer.clone(),
            subject: subject.as_str().into(),
            repository: certificate.ci_claims.source_repository_uri.clone(),
            git_ref: certificate.ci_claims.source_repository_ref.clone(),
        })
    }
}

/// What Sigstore says of a claim.
pub enum Keyless {
    /// The claim has no certificate, so only a key can verify it.
    NoCertificate,
    SignedBy(Identity),
    Flawed(Flaw),
}

impl TrustedRoots {
    /// Verifies a claim that is stored for `image`.
    pub(super) async fn verify(
        &self,
        claim: &Claim,
        image: &Digest,
        freshness: Freshness,
    ) -> Result<Keyless, RootError> {
        let Some(json) = &claim.keyless_bundle else {
            return Ok(Keyless::NoCertificate);
        };
        if !claim.is_about_image {
            return Ok(Keyless::Flawed(Flaw::OtherDigest));
        }
        let artifact = match claim.format {
            Format::LegacySignature => Some(Artifact::from_blob(&claim.payload)),
            Format::LegacyAttestation | Format::Bundle => artifact_of(image),
        };
        let Some(artifact) = artifact else {
            return Ok(Keyless::Flawed(Flaw::OtherDigest));
        };
        let verified = match Bundle::from_json(json) {
            Ok(bundle) => {
                let authority = self.authority_for(&bundle, freshness).await?;
                authority.verify(artifact, &bundle)
            }
            Err(error) => Err(Unverified::Unreadable(error)),
        };
        match verified {
            Ok(identity) => Ok(Keyless::SignedBy(identity)),
            Err(reason) => Ok(Keyless::Flawed(Flaw::Unverified(reason.to_string()))),
        }
    }
}

fn artifact_of(image: &Digest) -> Option<Artifact<'static>> {
    let algorithm = match image.algorithm() {
        "sha512" => HashAlgorithm::Sha2512,
        _ => HashAlgorithm::Sha2256,
    };
    let hash = hex::decode(image.hex()).ok()?;
    Some(ArtifactDigest::new(algorithm, hash).ok()?.into())
}

/// The verifier's own words may quote the bundle, which is outside text.
fn quoted(error: &impl ToString) -> String {
    quotable(&error.to_string(), &[])
}

fn summary(error: &sigstore_verify::Error) -> &'static str {
    use sigstore_verify::bundle::Error as Shape;
    use sigstore_verify::{Error, TransparencyLogError as Log};

    match error {
        Error::Certificate(
            CertificateError::Expired { .. } | CertificateError::NotYetValid { .. },
        )
        | Error::TransparencyLog(Log::IntegratedTimeOutsideCertificate { .. }) => {
            "it was made outside its certificate's validity"
        }
        Error::Certificate(
            CertificateError::ChainInvalid(_) | CertificateError::NoValidAuthority { .. },
        )
        | Error::TransparencyLog(Log::UnknownLog { .. })
        | Error::Timestamp(_) => "the trusted root does not vouch for it",
        Error::Bundle(
            Shape::MissingInclusionProof(_)
            | Shape::MissingInclusionPromise(_)
            | Shape::MissingSigningTimeEvidence,
        ) => "it has no proof from a transparency log",
        _ => "it is damaged or was changed",
    }
}

#[cfg(test)]
mod tests {
    use std::fs;
    use std::path::{Path, PathBuf};

    use sigstore_verify::trust_root::SigstoreInstance;

    use super::*;

    fn embedded(instance: SigstoreInstance) -> Authority {
        Authority::new(&instance.embedded_trusted_root().unwrap()).unwrap()
    }

    #[test]
    fn only_githubs_root_does_without_a_log() {
        assert!(embedded(SigstoreInstance::PublicGood).demands_log());
        assert!(!embedded(SigstoreInstance::GitHub).demands_log());
    }

    /// Who signed the artifact of one conformance case. `None` if the bundle is refused.
    async fn signer_in(case: &Path) -> Option<Identity> {
        let own_root = case.join("trusted_root.json");
        let roots = TrustedRoots::new(own_root.exists().then_some(own_root), None, None);
        let bundle = fs::read_to_string(case.join("bundle.sigstore.json")).unwrap();
        let bundle = Bundle::from_json(&bundle).ok()?;
        let artifact = fs::read(case.join("artifact"));
        let artifact = artifact.or_else(|_| fs::read(case.with_file_name("a.txt")));
        let artifact = artifact.unwrap();
        let authority = roots
            .authority_for(&bundle, Freshness::AsCached)
            .await
            .ok()?;
        authority
            .verify(Artifact::from_blob(&artifact), &bundle)
            .ok()
    }

    /// The cases with a `key.pub` are left out, since keys do not go through this verifier.
    #[tokio::test]
    #[ignore = "needs SIGSTORE_CONFORMANCE, the path of a clone of sigstore/sigstore-conformance"]
    async fn sigstores_conformance_cases_get_the_expected_verdicts() {
        let clone = PathBuf::from(std::env::var_os("SIGSTORE_CONFORMANCE").unwrap());
        let mut agreed = Vec::new();
        let mut disagreed = Vec::new();
        for entry in fs::read_dir(clone.join("test/assets/bundle-verify")).unwrap() {
            let case = entry.unwrap().path();
            if !case.is_dir() || case.join("key.pub").exists() {
                continue;
            }
            let name = case.file_name().unwrap().to_string_lossy().into_owned();
            let is_accepted = signer_in(&case).await.is_some();
            if is_accepted == name.ends_with("_fail") {
                disagreed.push(name);
            } else {
                agreed.push(name);
            }
        }
        println!("{} cases agree", agreed.len());
        assert!(!agreed.is_empty());
        assert_eq!(disagreed, [""; 0]);
    }
}
