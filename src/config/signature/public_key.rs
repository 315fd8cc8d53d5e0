//! Parses a cosign public key from PEM, however it was pasted.

use aws_lc_rs::rsa::PublicEncryptingKey;
use aws_lc_rs::signature::{self as algorithms, ParsedPublicKey, VerificationAlgorithm};
use rustls::pki_types::SubjectPublicKeyInfoDer;
use rustls::pki_types::pem::PemObject;

/// The signature schemes that a key is tried with. A curve may have two, because cosign 3 signs
/// with the hash that suits the curve, while `cosign verify` assumes SHA-256 whatever the key.
const SCHEMES: [&dyn VerificationAlgorithm; 6] = [
    &algorithms::ECDSA_P256_SHA256_ASN1,
    &algorithms::ECDSA_P384_SHA256_ASN1,
    &algorithms::ECDSA_P384_SHA384_ASN1,
    &algorithms::ECDSA_P521_SHA256_ASN1,
    &algorithms::ECDSA_P521_SHA512_ASN1,
    &algorithms::RSA_PKCS1_2048_8192_SHA256,
];

/// A key of a supported type and size. The registry client verifies cosign signatures with it.
pub struct PublicKey {
    der: SubjectPublicKeyInfoDer<'static>,
    schemes: Vec<ParsedPublicKey>,
}

/// Why text is not a usable [`PublicKey`]. No variant holds the text, or a parser's error that may
/// quote it, since the text may be a private key that was pasted by mistake.
#[derive(Debug, thiserror::Error)]
pub enum KeyError {
    #[error("this is a private key; use the public one, which `cosign public-key` prints")]
    Private,
    #[error(
        "this is not a PEM public key; use the content of `cosign.pub`, \
         from `-----BEGIN PUBLIC KEY-----` on, or `{{file: PATH}}`"
    )]
    NotPem,
    #[error("this holds several keys; give each its own entry under `signedBy`")]
    SeveralKeys,
    #[error(
        "this key's type is not supported, or the key is damaged; \
         use ECDSA (P-256, P-384 or P-521), as `cosign generate-key-pair` makes, \
         or RSA of 2048 to 8192 bits"
    )]
    Unsupported,
}

impl PublicKey {
    pub(super) fn parse(pem: &str) -> Result<Self, KeyError> {
        if pem.contains("PRIVATE KEY-----") {
            return Err(KeyError::Private);
        }
        let der = decode_only_key(&restore_line_breaks(pem))?;
        let schemes: Vec<_> = SCHEMES
            .iter()
            .filter_map(|scheme| ParsedPublicKey::new(*scheme, &der).ok())
            .collect();
        if schemes.is_empty() || is_rsa_of_unsupported_size(&der) {
            return Err(KeyError::Unsupported);
        }
        Ok(Self { der, schemes })
    }

    /// The key, once for each signature scheme that it can be used with.
    pub fn schemes(&self) -> &[ParsedPublicKey] {
        &self.schemes
    }

    /// The key in DER form. A Sigstore bundle names its key by a hash of this, in its `hint`.
    pub fn der(&self) -> &[u8] {
        &self.der
    }
}

/// Puts PEM's `BEGIN` and `END` markers on lines of their own. YAML folds the lines of a key that
/// is pasted without `|`.
fn restore_line_breaks(pem: &str) -> String {
    pem.trim_start_matches('\u{feff}')
        .replace("-----BEGIN", "\n-----BEGIN")
        .replace("KEY-----", "KEY-----\n")
        .replace("-----END", "\n-----END")
}

fn decode_only_key(pem: &str) -> Result<SubjectPublicKeyInfoDer<'static>, KeyError> {
    let mut keys = SubjectPublicKeyInfoDer::pem_slice_iter(pem.as_bytes());
    let Some(Ok(first)) = keys.next() else {
        return Err(KeyError::NotPem);
    };
    if keys.next().is_some() {
        return Err(KeyError::SeveralKeys);
    }
    Ok(first)
}

/// An RSA key of an unsupported size parses, and then fails every signature. Only the constructor
/// of `PublicEncryptingKey` checks the size.
fn is_rsa_of_unsupported_size(der: &[u8]) -> bool {
    let is_rsa = ParsedPublicKey::new(&algorithms::RSA_PKCS1_2048_8192_SHA256, der).is_ok();
    is_rsa && PublicEncryptingKey::from_der(der).is_err()
}
