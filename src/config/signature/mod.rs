//! A policy's `signedBy`.

use std::path::PathBuf;

use aws_lc_rs::signature::{self as algorithms, ParsedPublicKey, VerificationAlgorithm};
use rustls::pki_types::SubjectPublicKeyInfoDer;
use rustls::pki_types::pem::PemObject;
use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use super::Mistake;
use crate::text::decode_text;

/// Cosign 3 signs with the hash that suits the curve, and `cosign verify` assumes SHA-256 whatever the key.
const SCHEMES: [&dyn VerificationAlgorithm; 6] = [
    &algorithms::ECDSA_P256_SHA256_ASN1,
    &algorithms::ECDSA_P384_SHA256_ASN1,
    &algorithms::ECDSA_P384_SHA384_ASN1,
    &algorithms::ECDSA_P521_SHA256_ASN1,
    &algorithms::ECDSA_P521_SHA512_ASN1,
    &algorithms::RSA_PKCS1_2048_8192_SHA256,
];

/// A key whose cosign signature lets an image through.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Signer {
    /// The public key, as `cosign.pub` holds it: ECDSA (P-256, P-384 or P-521) or RSA.
    key: KeySource,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash, Serialize, JsonSchema)]
#[serde(untagged, deny_unknown_fields)]
enum KeySource {
    /// The key in PEM form.
    Inline(String),
    File {
        /// A PEM file, read again on each use. Only the operator's config may name one.
        file: PathBuf,
    },
}

impl Signer {
    /// A file is judged when it is used, since it may be mounted later and may change.
    pub fn mistakes(&self) -> Vec<Mistake> {
        let KeySource::Inline(pem) = &self.key else {
            return Vec::new();
        };
        PublicKey::parse(pem)
            .err()
            .map(|why| Mistake::at("key", why))
            .into_iter()
            .collect()
    }

    /// Whether the key is read from a file, which a repository's own config may not ask for.
    pub fn is_file(&self) -> bool {
        matches!(self.key, KeySource::File { .. })
    }

    pub fn read(&self) -> Result<PublicKey, String> {
        match &self.key {
            KeySource::Inline(pem) => {
                PublicKey::parse(pem).map_err(|why| format!("a key under `signedBy`: {why}"))
            }
            KeySource::File { file } => {
                let shown = file.display();
                let pem = std::fs::read(file).map_err(|cause| {
                    format!("cannot read the key file {shown}: {cause}; check that it is mounted and readable")
                })?;
                PublicKey::parse(&decode_text(&pem))
                    .map_err(|why| format!("the key file {shown}: {why}"))
            }
        }
    }
}

impl<'de> Deserialize<'de> for KeySource {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = serde_yaml::Value::deserialize(deserializer)?;
        let file = value
            .as_mapping()
            .filter(|keys| keys.len() == 1)
            .and_then(|keys| keys.get("file")?.as_str());
        match (value.as_str(), file) {
            (Some(pem), _) => Ok(Self::Inline(pem.into())),
            (_, Some(file)) => Ok(Self::File { file: file.into() }),
            _ => Err(de::Error::custom(
                "paste the content of `cosign.pub` here, or write `{file: PATH}`",
            )),
        }
    }
}

pub struct PublicKey {
    der: SubjectPublicKeyInfoDer<'static>,
    schemes: Vec<ParsedPublicKey>,
}

impl PublicKey {
    /// No error quotes the text, which may be a private key pasted by mistake.
    fn parse(pem: &str) -> Result<Self, &'static str> {
        if pem.contains("PRIVATE KEY-----") {
            return Err(
                "this is a private key; use the public one, which `cosign public-key` prints",
            );
        }
        // YAML folds the lines of a key that is pasted without `|`.
        let lines = pem
            .trim_start_matches('\u{feff}')
            .replace("-----BEGIN", "\n-----BEGIN");
        let lines = lines
            .replace("KEY-----", "KEY-----\n")
            .replace("-----END", "\n-----END");
        let mut found = SubjectPublicKeyInfoDer::pem_slice_iter(lines.as_bytes());
        let der = found.next().and_then(Result::ok).ok_or(
            "this is not a PEM public key; use the content of `cosign.pub`, from `-----BEGIN PUBLIC KEY-----` on, \
             or `{file: PATH}`",
        )?;
        if found.next().is_some() {
            return Err("this holds several keys; give each its own entry under `signedBy`");
        }
        let schemes: Vec<_> = SCHEMES
            .iter()
            .filter_map(|scheme| ParsedPublicKey::new(*scheme, &der).ok())
            .collect();
        // An RSA key of another size parses, and then fails every signature. Only this constructor checks the size.
        let is_rsa = ParsedPublicKey::new(&algorithms::RSA_PKCS1_2048_8192_SHA256, &der).is_ok();
        if schemes.is_empty()
            || (is_rsa && aws_lc_rs::rsa::PublicEncryptingKey::from_der(&der).is_err())
        {
            return Err(
                "this key's type is not supported, or the key is damaged; use ECDSA (P-256, P-384 or P-521), \
                        as `cosign generate-key-pair` makes, or RSA of 2048 to 8192 bits",
            );
        }
        Ok(Self { der, schemes })
    }

    /// The key, once for each signature scheme that it can be used with.
    pub fn schemes(&self) -> &[ParsedPublicKey] {
        &self.schemes
    }

    /// What a bundle's `hint` is the hash of.
    pub fn der(&self) -> &[u8] {
        &self.der
    }
}

#[cfg(test)]
mod tests {
    use aws_lc_rs::encoding::AsDer;
    use aws_lc_rs::signature::{EcdsaKeyPair, Ed25519KeyPair, KeyPair};
    use base64::Engine;
    use serde_json::json;

    use super::*;

    const RSA_1024: &str = "-----BEGIN PUBLIC KEY-----
MIGfMA0GCSqGSIb3DQEBAQUAA4GNADCBiQKBgQDKraCbQSjyeYPJ5mwfWOQmpvYS
ITX+JWNBPqPEhD/IOxUzrbAm1xI95GUSrL1zw+7Q4er1RKytkLhZ9FFw+tJyDenb
zShmoEwYkoaWH+3IXJG7FzAgSx4JWhe8KTBQV6pt2tj/xCYxVx+qRacPYrc6/VEA
7Rx54TPU42yy7HcriwIDAQAB
-----END PUBLIC KEY-----";

    fn pem(der: &[u8]) -> String {
        format!(
            "-----BEGIN PUBLIC KEY-----\n{}\n-----END PUBLIC KEY-----\n",
            base64::prelude::BASE64_STANDARD.encode(der)
        )
    }

    fn new_key() -> String {
        let pair = EcdsaKeyPair::generate(&algorithms::ECDSA_P256_SHA256_ASN1_SIGNING).unwrap();
        pem(pair.public_key().as_der().unwrap().as_ref())
    }

    fn signer(key: serde_json::Value) -> Signer {
        serde_json::from_value(json!({"key": key})).unwrap()
    }

    #[test]
    fn a_key_is_read_however_it_was_pasted() {
        let key = new_key();
        for pasted in [
            key.replace('\n', "\r\n"),
            key.replace('\n', " "),
            format!("\u{feff}# ours\n  {key}"),
            key,
        ] {
            assert_eq!(signer(json!(pasted)).mistakes(), [], "{pasted}");
        }
    }

    #[test]
    fn what_is_no_usable_key_is_named_and_not_quoted() {
        let edwards = pem(Ed25519KeyPair::generate()
            .unwrap()
            .public_key()
            .as_der()
            .unwrap()
            .as_ref());
        for (text, words) in [
            (edwards.as_str(), "not supported"),
            (RSA_1024, "2048"),
            (&pem(b"s3cret"), "damaged"),
            (
                "-----BEGIN ENCRYPTED SIGSTORE PRIVATE KEY-----\ns3cret",
                "private key",
            ),
            ("s3cret.pub", "{file: PATH}"),
            (&(new_key() + &new_key()), "several keys"),
        ] {
            let said = signer(json!(text)).mistakes()[0].to_string();
            assert!(said.contains(words) && !said.contains("s3cret"), "{said}");
        }
    }

    #[test]
    fn a_key_file_is_read_on_each_use() {
        let folder = tempfile::tempdir().unwrap();
        let file = folder.path().join("cosign.pub");
        let signer = signer(json!({"file": file}));
        assert!(signer.is_file() && signer.read().is_err_and(|why| why.contains("cosign.pub")));
        let [first, second] = [new_key(), new_key()].map(|key| {
            std::fs::write(&file, key).unwrap();
            signer.read().unwrap()
        });
        assert_ne!(first.der(), second.der());
        // As PowerShell writes `cosign public-key > cosign.pub`.
        let utf16 = format!("\u{feff}{}", pem(first.der()))
            .encode_utf16()
            .flat_map(u16::to_le_bytes)
            .collect::<Vec<_>>();
        std::fs::write(&file, utf16).unwrap();
        assert_eq!(signer.read().unwrap().der(), first.der());
    }
}
