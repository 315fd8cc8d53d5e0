//! Parses one signature or attestation, in any of cosign's formats, and checks it against keys.
//! Only what is inside the signed bytes says what kind of claim it is, and about which image.

use std::collections::HashMap;

use aws_lc_rs::digest::{SHA256, digest};
use base64::Engine;
use base64::prelude::{BASE64_STANDARD, BASE64_URL_SAFE};
use oci_client::manifest::OciDescriptor;
use serde::Deserialize;
use serde_json::{Value, json};
use sigstore_verify::types::dsse::pae;

use crate::config::signature::PublicKey;
use crate::image::Digest;

/// The predicate type that makes a statement a signature. Any other makes it an attestation.
pub const SIGNATURE_PREDICATE: &str = "https://sigstore.dev/cosign/sign/v1";
pub const PROVENANCE_PREDICATES: [&str; 2] = [
    "https://slsa.dev/provenance/v1",
    "https://slsa.dev/provenance/v0.2",
];
/// The `critical.type` of a legacy signature's payload.
const LEGACY_PAYLOAD_TYPE: &str = "cosign container image signature";
/// The payload type of an envelope that holds an in-toto statement.
const STATEMENT_TYPE: &str = "application/vnd.in-toto+json";
const SIGNATURE_ANNOTATION: &str = "dev.cosignproject.cosign/signature";
const CERTIFICATE_ANNOTATION: &str = "dev.sigstore.cosign/certificate";
const LOG_ENTRY_ANNOTATION: &str = "dev.sigstore.cosign/bundle";

/// The ways in which a layer holds a claim.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Format {
    /// A "simple signing" payload. The layer's annotations have the rest.
    LegacySignature,
    /// A statement in a DSSE envelope. The layer's annotations have the certificate and log entry.
    LegacyAttestation,
    /// A Sigstore bundle, which holds such an envelope and all the rest.
    Bundle,
}

/// What somebody has signed about an image. Nothing about it has been verified.
pub struct Claim {
    /// A legacy signature has [`SIGNATURE_PREDICATE`] too.
    pub predicate_type: String,
    /// True if it names the image for which it is stored.
    pub is_about_image: bool,
    /// The in-toto statement, or the payload of a legacy signature.
    pub payload: Vec<u8>,
    /// The claim as a Sigstore bundle in JSON. `None` if it has no certificate.
    pub keyless_bundle: Option<String>,
    pub format: Format,
    signature: Vec<u8>,
    /// The hash of the key that made the signature, if a bundle states it.
    key_hint: Option<Vec<u8>>,
}

/// Why a claim does not count. The variants go from the least to the most telling, so the greatest
/// flaw of an image's claims speaks for all of them.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub enum Flaw {
    /// It is not the kind of claim that is wanted, as an attestation is no signature.
    OtherKind,
    Malformed,
    OtherKey,
    /// A legacy signature does not say which key made it, so the two cannot be told apart.
    OtherKeyOrChanged,
    Changed,
    /// Sigstore does not vouch for it, for this reason.
    Unverified(String),
    OtherDigest,
}

/// The parts of an in-toto statement that say what it is about. Its predicate may be large.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Statement {
    predicate_type: String,
    subject: Vec<Subject>,
}

#[derive(Deserialize)]
struct Subject {
    /// By algorithm.
    digest: HashMap<String, String>,
}

impl Format {
    pub fn of(media_type: &str) -> Option<Self> {
        match media_type {
            "application/vnd.dev.cosign.simplesigning.v1+json" => Some(Self::LegacySignature),
            "application/vnd.dsse.envelope.v1+json" => Some(Self::LegacyAttestation),
            _ if media_type.starts_with("application/vnd.dev.sigstore.bundle") => {
                Some(Self::Bundle)
            }
            _ => None,
        }
    }
}

impl Claim {
    /// Parses the `content` of a layer that is stored for `image`.
    pub fn parse(layer: &OciDescriptor, content: Vec<u8>, image: &Digest) -> Result<Self, Flaw> {
        let claim = match Format::of(&layer.media_type) {
            Some(Format::LegacySignature) => Self::of_legacy_signature(layer, content, image),
            Some(Format::LegacyAttestation) => Self::of_legacy_attestation(layer, &content, image),
            Some(Format::Bundle) => Self::of_bundle(&content, image),
            None => None,
        };
        claim.ok_or(Flaw::Malformed)
    }

    fn of_legacy_signature(
        layer: &OciDescriptor,
        payload: Vec<u8>,
        image: &Digest,
    ) -> Option<Self> {
        let signature = decode_base64(annotation(layer, SIGNATURE_ANNOTATION)?)?;
        let parsed: Value = serde_json::from_slice(&payload).ok()?;
        let critical = &parsed["critical"];
        if critical["type"] != LEGACY_PAYLOAD_TYPE {
            return None;
        }
        let content = json!({
            "messageDigest": {
                "algorithm": "SHA2_256",
                "digest": BASE64_STANDARD.encode(digest(&SHA256, &payload)),
            },
            "signature": BASE64_STANDARD.encode(&signature),
        });
        Some(Self {
            predicate_type: SIGNATURE_PREDICATE.into(),
            is_about_image: critical["image"]["docker-manifest-digest"] == image.as_str(),
            payload,
            keyless_bundle: repack_as_bundle(layer, "messageSignature", content),
            format: Format::LegacySignature,
            signature,
            key_hint: None,
        })
    }

    fn of_legacy_attestation(
        layer: &OciDescriptor,
        content: &[u8],
        image: &Digest,
    ) -> Option<Self> {
        let envelope: Value = serde_json::from_slice(content).ok()?;
        let claim = Self::of_envelope(&envelope, Format::LegacyAttestation, image)?;
        Some(Self {
            keyless_bundle: repack_as_bundle(layer, "dsseEnvelope", envelope),
            ..claim
        })
    }

    fn of_bundle(content: &[u8], image: &Digest) -> Option<Self> {
        let bundle: Value = serde_json::from_slice(content).ok()?;
        let mut claim = Self::of_envelope(&bundle["dsseEnvelope"], Format::Bundle, image)?;
        let material = &bundle["verificationMaterial"];
        claim.key_hint = material["publicKey"]["hint"]
            .as_str()
            .and_then(decode_base64);
        if material["certificate"].is_object() || material["x509CertificateChain"].is_object() {
            // The verifier gets the very value that was read here, so both see the same statement.
            claim.keyless_bundle = Some(bundle.to_string());
        }
        Some(claim)
    }

    /// `None` if the envelope is incomplete, or holds something other than a statement.
    fn of_envelope(envelope: &Value, format: Format, image: &Digest) -> Option<Self> {
        if envelope["payloadType"] != STATEMENT_TYPE {
            return None;
        }
        let payload = decode_base64(envelope["payload"].as_str()?)?;
        // Cosign writes exactly one signature in an envelope.
        let signature = decode_base64(envelope["signatures"][0]["sig"].as_str()?)?;
        let statement: Statement = serde_json::from_slice(&payload).ok()?;
        let subjects = statement.subject.iter();
        let mut hashes = subjects.filter_map(|subject| subject.digest.get(image.algorithm()));
        let is_about_image = hashes.any(|hash| hash == image.hex());
        Some(Self {
            predicate_type: statement.predicate_type,
            is_about_image,
            payload,
            keyless_bundle: None,
            format,
            signature,
            key_hint: None,
        })
    }

    pub fn is_signed_by_any(&self, keys: &[PublicKey]) -> bool {
        let signed_bytes = match self.format {
            Format::LegacySignature => self.payload.clone(),
            Format::LegacyAttestation | Format::Bundle => pae(STATEMENT_TYPE, &self.payload),
        };
        let mut schemes = keys.iter().flat_map(PublicKey::schemes);
        schemes.any(|scheme| scheme.verify_sig(&signed_bytes, &self.signature).is_ok())
    }

    /// Why none of the keys has signed this. The hint is not signed, so it only chooses the words.
    pub fn flaw_against(&self, keys: &[PublicKey]) -> Flaw {
        if self.format != Format::Bundle && !keys.is_empty() {
            return Flaw::OtherKeyOrChanged;
        }
        let is_hinted_at =
            |key: &PublicKey| self.key_hint.as_deref() == Some(digest(&SHA256, key.der()).as_ref());
        if keys.iter().any(is_hinted_at) {
            return Flaw::Changed;
        }
        Flaw::OtherKey
    }
}

/// Sigstore's verifier reads only bundles. A legacy layer has what a bundle of version 0.1 needs: a
/// certificate, and the log's signed promise to include the entry. `None` if it has no certificate.
fn repack_as_bundle(layer: &OciDescriptor, content_key: &str, content: Value) -> Option<String> {
    let pem = annotation(layer, CERTIFICATE_ANNOTATION)?;
    let base64_lines = pem.lines().filter(|line| !line.starts_with("-----"));
    let certificate: String = base64_lines.collect();
    if certificate.is_empty() {
        return None;
    }
    let bundle = json!({
        "mediaType": "application/vnd.dev.sigstore.bundle+json;version=0.1",
        "verificationMaterial": {
            "x509CertificateChain": {"certificates": [{"rawBytes": certificate}]},
            "tlogEntries": Vec::from_iter(log_entry(layer)),
        },
        content_key: content,
    });
    Some(bundle.to_string())
}

/// The log entry of a legacy layer, as a bundle would write it.
fn log_entry(layer: &OciDescriptor) -> Option<Value> {
    let promise: Value = serde_json::from_str(annotation(layer, LOG_ENTRY_ANNOTATION)?).ok()?;
    let entry = &promise["Payload"];
    let body: Value = serde_json::from_slice(&decode_base64(entry["body"].as_str()?)?).ok()?;
    let log_id = hex::decode(entry["logID"].as_str()?).ok()?;
    Some(json!({
        "logIndex": entry["logIndex"].as_u64()?.to_string(),
        "logId": {"keyId": BASE64_STANDARD.encode(log_id)},
        "kindVersion": {"kind": body["kind"], "version": body["apiVersion"]},
        "integratedTime": entry["integratedTime"].as_u64()?.to_string(),
        "inclusionPromise": {"signedEntryTimestamp": promise["SignedEntryTimestamp"]},
        "canonicalizedBody": entry["body"],
    }))
}

fn annotation<'a>(layer: &'a OciDescriptor, key: &str) -> Option<&'a str> {
    layer.annotations.as_ref()?.get(key).map(String::as_str)
}

/// DSSE allows either alphabet. `None` if the text is empty or in neither.
fn decode_base64(text: &str) -> Option<Vec<u8>> {
    let bytes = BASE64_STANDARD
        .decode(text)
        .or_else(|_| BASE64_URL_SAFE.decode(text))
        .ok()?;
    if bytes.is_empty() { None } else { Some(bytes) }
}
