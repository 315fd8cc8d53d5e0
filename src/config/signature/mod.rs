//! A policy's `signedBy`: the keys whose cosign signature an image must have.
//!
//! This file says where a key is kept, and `public_key` parses one. The signatures themselves are
//! fetched and verified in `outside::registry`.

mod public_key;
#[cfg(test)]
mod tests;

use std::io;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

use self::public_key::KeyError;
pub use self::public_key::PublicKey;
use super::Mistake;
use super::secret::text_under_only_key;
use crate::text::decode_text;

/// A key whose cosign signature lets an image through.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Signer {
    /// The public key, as `cosign.pub` holds it: ECDSA (P-256, P-384 or P-521) or RSA.
    key: KeySource,
}

// The value of a signer's `key`.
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

/// Why a [`Signer`] has no usable key.
#[derive(Debug, thiserror::Error)]
pub enum SignerError {
    #[error("a key under `signedBy`: {source}")]
    ParseInline { source: KeyError },
    #[error("cannot read the key file {path}: {source}; check that it is mounted and readable")]
    ReadFile { path: PathBuf, source: io::Error },
    #[error("the key file {path}: {source}")]
    ParseFile { path: PathBuf, source: KeyError },
}

impl Signer {
    /// Checks a pasted key. A file is checked only when it is used, since it may be mounted later
    /// and may change.
    pub fn mistakes(&self) -> Vec<Mistake> {
        if let KeySource::Inline(pem) = &self.key
            && let Err(error) = PublicKey::parse(pem)
        {
            return vec![Mistake::at("key", error.to_string())];
        }
        Vec::new()
    }

    /// Whether the key is read from a file, which a repository's own config may not ask for.
    pub fn is_file(&self) -> bool {
        matches!(self.key, KeySource::File { .. })
    }

    /// The key as it is now. A file is read again on each call.
    pub fn public_key(&self) -> Result<PublicKey, SignerError> {
        match &self.key {
            KeySource::Inline(pem) => {
                PublicKey::parse(pem).map_err(|source| SignerError::ParseInline { source })
            }
            KeySource::File { file } => read_key_file(file),
        }
    }
}

fn read_key_file(path: &Path) -> Result<PublicKey, SignerError> {
    let bytes = std::fs::read(path).map_err(|source| SignerError::ReadFile {
        path: path.into(),
        source,
    })?;
    PublicKey::parse(&decode_text(&bytes)).map_err(|source| SignerError::ParseFile {
        path: path.into(),
        source,
    })
}

/// This is not derived, because serde's error for an untagged enum does not say what to write.
impl<'de> Deserialize<'de> for KeySource {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = serde_yaml::Value::deserialize(deserializer)?;
        if let Some(pem) = value.as_str() {
            return Ok(Self::Inline(pem.into()));
        }
        if let Some(file) = text_under_only_key(&value, "file") {
            return Ok(Self::File { file: file.into() });
        }
        Err(de::Error::custom(
            "paste the content of `cosign.pub` here, or write `{file: PATH}`",
        ))
    }
}
