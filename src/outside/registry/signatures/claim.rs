//! Judging one cosign signature. Only what is inside the signed bytes is believed.

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE};
use serde_json::Value;

use crate::config::signature::PublicKey;
use crate::image::Digest;

const LEGACY_KIND: &str = "cosign container image signature";
const STATEMENT: &str = "application/vnd.in-toto+json";
pub const SIGNATURE_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";

/// From the least to the most telling, so that the greatest of several speaks for all.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum Verdict {
    Unsigned,
    Attestation,
    Malformed,
    OtherKey,
    /// A legacy signature does not say which key made it.
    OtherKeyOrChanged,
    Changed,
    OtherDigest,
    Signed,
}

impl Verdict {
    /// Why the image does not count as signed, and the next step.
    pub fn fault(self) -> Option<&'static str> {
        Some(match self {
            Self::Signed => return None,
            Self::Unsigned => {
                "no cosign signature of this digest was found; sign it with `cosign sign --key`"
            }
            Self::Attestation => {
                "it has an attestation, which is not a signature; sign it with `cosign sign --key`"
            }
            Self::Malformed => "its cosign signature is incomplete or malformed; sign it again",
            Self::OtherKey => {
                "its signature is by another key; sign it with a key under `signedBy`, or add that key"
            }
            Self::OtherKeyOrChanged => {
                "its signature is by another key, or the payload was changed; sign it with a key under `signedBy`"
            }
            Self::Changed => {
                "its signature's payload was changed after signing; find out by whom, then sign it again"
            }
            Self::OtherDigest => {
                "its signature is for another digest; find out who put it there, then sign this digest"
            }
        })
    }
}

/// Judges a simple-signing payload and its signature in base64.
pub fn of_legacy(payload: &[u8], signature: &str, image: &Digest, keys: &[PublicKey]) -> Verdict {
    let Some(signature) = decode(signature) else {
        return Verdict::Malformed;
    };
    if !keys.iter().any(|key| verifies(key, payload, &signature)) {
        return Verdict::OtherKeyOrChanged;
    }
    let claim: Value = serde_json::from_slice(payload).unwrap_or_default();
    match &claim["critical"] {
        critical if critical["type"] != LEGACY_KIND => Verdict::Malformed,
        critical if critical["image"]["docker-manifest-digest"] != image.as_str() => {
            Verdict::OtherDigest
        }
        _ => Verdict::Signed,
    }
}

/// Judges a Sigstore bundle, which holds an in-toto statement in a DSSE envelope.
pub fn of_bundle(bundle: &[u8], image: &Digest, keys: &[PublicKey]) -> Verdict {
    let bundle: Value = serde_json::from_slice(bundle).unwrap_or_default();
    let envelope = &bundle["dsseEnvelope"];
    let payload = envelope["payload"]
        .as_str()
        .and_then(decode)
        .filter(|_| envelope["payloadType"] == STATEMENT);
    // Cosign writes exactly one signature in an envelope.
    let signature = envelope["signatures"][0]["sig"].as_str().and_then(decode);
    let (Some(payload), Some(signature)) = (payload, signature) else {
        return Verdict::Malformed;
    };
    let signed = [
        format!("DSSEv1 {} {STATEMENT} {} ", STATEMENT.len(), payload.len()).as_bytes(),
        &payload,
    ]
    .concat();
    let statement: Value = serde_json::from_slice(&payload).unwrap_or_default();
    let names_image = |subject: &Value| subject["digest"][image.algorithm()] == image.hex();
    if !keys.iter().any(|key| verifies(key, &signed, &signature)) {
        let hint = bundle["verificationMaterial"]["publicKey"]["hint"]
            .as_str()
            .and_then(decode);
        let is_ours = keys
            .iter()
            .any(|key| hint.as_deref() == Some(digest(&SHA256, key.der()).as_ref()));
        if is_ours {
            Verdict::Changed
        } else {
            Verdict::OtherKey
        }
    } else if statement["predicateType"] != SIGNATURE_PREDICATE {
        Verdict::Attestation
    } else if statement["subject"]
        .as_array()
        .is_some_and(|subjects| subjects.iter().any(names_image))
    {
        Verdict::Signed
    } else {
        Verdict::OtherDigest
    }
}

/// DSSE allows either alphabet.
fn decode(text: &str) -> Option<Vec<u8>> {
    BASE64_STANDARD
        .decode(text)
        .or_else(|_| BASE64_URL_SAFE.decode(text))
        .ok()
        .filter(|bytes| !bytes.is_empty())
}

fn verifies(key: &PublicKey, message: &[u8], signature: &[u8]) -> bool {
    key.schemes()
        .iter()
        .any(|scheme| scheme.verify_sig(message, signature).is_ok())
}
