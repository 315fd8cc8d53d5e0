//! Judges one cosign signature against the trusted keys. Only what is inside the signed bytes can
//! make an image count as signed.

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE};
use serde_json::Value;

use crate::config::signature::PublicKey;
use crate::image::Digest;

/// The `critical.type` of a legacy signature's payload.
const LEGACY_PAYLOAD_TYPE: &str = "cosign container image signature";
/// The payload type of a bundle's envelope: an in-toto statement.
const STATEMENT_TYPE: &str = "application/vnd.in-toto+json";
/// The predicate type that makes a statement a signature. Any other makes it an attestation.
pub const SIGNATURE_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";

/// What a signature shows about an image. The variants go from the least to the most telling, so
/// the greatest verdict of an image's signatures speaks for all of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub enum SignatureVerdict {
    Unsigned,
    Attestation,
    Malformed,
    OtherKey,
    /// A legacy signature does not say which key made it, so the two cannot be told apart.
    OtherKeyOrChanged,
    Changed,
    OtherDigest,
    Signed,
}

impl SignatureVerdict {
    /// Why the image does not count as signed, and the next step. `None` if it is signed.
    pub fn why_not_signed(self) -> Option<&'static str> {
        let reason = match self {
            Self::Signed => return None,
            Self::Unsigned => {
                "no cosign signature of this digest was found; sign it with `cosign sign --key`"
            }
            Self::Attestation => {
                "it has an attestation, which is not a signature; sign it with `cosign sign --key`"
            }
            Self::Malformed => "its cosign signature is incomplete or malformed; sign it again",
            Self::OtherKey => {
                "its signature is by another key; \
                 sign it with a key under `signedBy`, or add that key"
            }
            Self::OtherKeyOrChanged => {
                "its signature is by another key, or the payload was changed; \
                 sign it with a key under `signedBy`"
            }
            Self::Changed => {
                "its signature's payload was changed after signing; \
                 find out by whom, then sign it again"
            }
            Self::OtherDigest => {
                "its signature is for another digest; \
                 find out who put it there, then sign this digest"
            }
        };
        Some(reason)
    }
}

/// Judges a legacy signature: a "simple signing" payload, and its signature in base64.
pub fn judge_legacy(
    payload: &[u8],
    signature: &str,
    image: &Digest,
    keys: &[PublicKey],
) -> SignatureVerdict {
    let Some(signature) = decode_base64(signature) else {
        return SignatureVerdict::Malformed;
    };
    if !is_signed_by_any(keys, payload, &signature) {
        return SignatureVerdict::OtherKeyOrChanged;
    }
    let payload: Value = serde_json::from_slice(payload).unwrap_or_default();
    let claim = &payload["critical"];
    if claim["type"] != LEGACY_PAYLOAD_TYPE {
        return SignatureVerdict::Malformed;
    }
    if claim["image"]["docker-manifest-digest"] != image.as_str() {
        return SignatureVerdict::OtherDigest;
    }
    SignatureVerdict::Signed
}

/// Judges a Sigstore bundle, which holds an in-toto statement in a DSSE envelope.
pub fn judge_bundle(bundle: &[u8], image: &Digest, keys: &[PublicKey]) -> SignatureVerdict {
    let bundle: Value = serde_json::from_slice(bundle).unwrap_or_default();
    let Some(envelope) = DsseEnvelope::parse(&bundle["dsseEnvelope"]) else {
        return SignatureVerdict::Malformed;
    };
    if !is_signed_by_any(keys, &envelope.signed_bytes(), &envelope.signature) {
        if hints_at_any(&bundle, keys) {
            return SignatureVerdict::Changed;
        }
        return SignatureVerdict::OtherKey;
    }
    let statement: Value = serde_json::from_slice(&envelope.statement).unwrap_or_default();
    if statement["predicateType"] != SIGNATURE_PREDICATE {
        return SignatureVerdict::Attestation;
    }
    if !is_about_image(&statement, image) {
        return SignatureVerdict::OtherDigest;
    }
    SignatureVerdict::Signed
}

/// A statement and its signature, both decoded.
struct DsseEnvelope {
    statement: Vec<u8>,
    signature: Vec<u8>,
}

impl DsseEnvelope {
    /// `None` if the envelope is incomplete, or holds something other than a statement.
    fn parse(envelope: &Value) -> Option<Self> {
        if envelope["payloadType"] != STATEMENT_TYPE {
            return None;
        }
        Some(Self {
            statement: decode_base64(envelope["payload"].as_str()?)?,
            // Cosign writes exactly one signature in an envelope.
            signature: decode_base64(envelope["signatures"][0]["sig"].as_str()?)?,
        })
    }

    /// What DSSE signs: the payload's type and the payload, each after its length.
    fn signed_bytes(&self) -> Vec<u8> {
        let type_length = STATEMENT_TYPE.len();
        let statement_length = self.statement.len();
        let prefix = format!("DSSEv1 {type_length} {STATEMENT_TYPE} {statement_length} ");
        [prefix.as_bytes(), &self.statement].concat()
    }
}

/// True if the bundle's hint, which is the hash of the key that signed it, names one of the keys.
/// The hint is not signed, so it only chooses between two reasons for a failure.
fn hints_at_any(bundle: &Value, keys: &[PublicKey]) -> bool {
    let hint = &bundle["verificationMaterial"]["publicKey"]["hint"];
    let Some(hint) = hint.as_str().and_then(decode_base64) else {
        return false;
    };
    keys.iter()
        .any(|key| hint == digest(&SHA256, key.der()).as_ref())
}

/// True if one of the statement's subjects has the image's digest.
fn is_about_image(statement: &Value, image: &Digest) -> bool {
    let Some(subjects) = statement["subject"].as_array() else {
        return false;
    };
    subjects
        .iter()
        .any(|subject| subject["digest"][image.algorithm()] == image.hex())
}

/// DSSE allows either alphabet. `None` if the text is empty or in neither.
fn decode_base64(text: &str) -> Option<Vec<u8>> {
    let bytes = BASE64_STANDARD
        .decode(text)
        .or_else(|_| BASE64_URL_SAFE.decode(text))
        .ok()?;
    if bytes.is_empty() { None } else { Some(bytes) }
}

fn is_signed_by_any(keys: &[PublicKey], message: &[u8], signature: &[u8]) -> bool {
    keys.iter()
        .flat_map(PublicKey::schemes)
        .any(|scheme| scheme.verify_sig(message, signature).is_ok())
}
