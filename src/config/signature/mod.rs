//! A policy's `signedBy`: the keys and identities whose cosign signature an image must have.
//!
//! `public_key` parses a key, and `keyless` has the other settings about signatures. The signatures
//! themselves are fetched and verified in `outside::registry`.

mod keyless;
mod public_key;
#[cfg(test)]
mod tests;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, Serialize, de};

pub use self::keyless::{BuiltFrom, SignerRule, Sigstore};
use self::keyless::{MISSING_ISSUER, WholePattern};
use self::public_key::KeyError;
pub use self::public_key::PublicKey;
use super::Mistake;
use super::secret::text_under_only_key;
use crate::image::Identity;
use crate::text::decode_text;

/// A key, or a keyless identity, whose cosign signature lets an image through.
#[derive(Debug, Clone, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Signer {
    /// The public key, as `cosign.pub` holds it: ECDSA (P-256, P-384 or P-521) or RSA.
    #[serde(skip_serializing_if = "Option::is_none")]
    key: Option<KeySource>,
    /// For a keyless signature: the service that the signer logged in to, such as
    /// `https://token.actions.githubusercontent.com`.
    #[serde(skip_serializing_if = "Option::is_none")]
    issuer: Option<String>,
    /// Who signed: an email address, or a workflow with its ref, such as
    /// `https://github.com/acme/app/.github/workflows/release.yml@refs/heads/main`.
    #[serde(skip_serializing_if = "Option::is_none")]
    subject: Option<String>,
    /// In place of `subject`: a regular expression that matches the whole subject, such as
    /// `https://github\.com/acme/.+@refs/tags/v.+`.
    #[serde(skip_serializing_if = "Option::is_none")]
    subject_pattern: Option<WholePattern>,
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

/// What an image must be signed with, to pass one gate.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Demand {
    /// A signature by any one of these.
    SignedBy(Arc<[Signer]>),
    /// Provenance of such a build.
    BuiltFrom(Arc<BuiltFrom>),
    /// A signature by every one of these, who are given without their refs.
    SameAs(Vec<Identity>),
}

impl Demand {
    /// Whether this identity's signature counts towards the demand.
    pub fn names(&self, identity: &Identity) -> bool {
        match self {
            Self::SignedBy(signers) => signers.iter().any(|signer| signer.accepts(identity)),
            Self::BuiltFrom(source) => source.accepts(identity),
            Self::SameAs(earlier) => earlier.contains(&identity.without_refs()),
        }
    }

    /// Whether the keyless signatures of these identities are enough.
    pub fn is_met_by(&self, identities: &[Identity]) -> bool {
        if let Self::SameAs(earlier) = self {
            let signers = Vec::from_iter(identities.iter().map(Identity::without_refs));
            return earlier.iter().all(|signer| signers.contains(signer));
        }
        identities.iter().any(|identity| self.names(identity))
    }
}

impl Signer {
    /// A pasted key is checked here. A file is checked only when it is used, since it may be mounted
    /// later and may change.
    pub fn mistakes(&self) -> Vec<Mistake> {
        let Some(key) = &self.key else {
            return Vec::from_iter(self.mistake_in_identity());
        };
        if self.issuer.is_some() || self.subject.is_some() || self.subject_pattern.is_some() {
            return vec![Mistake::at(
                "key",
                "an entry is a key or an identity, not both; give each its own entry",
            )];
        }
        if let KeySource::Inline(pem) = key
            && let Err(error) = PublicKey::parse(pem)
        {
            return vec![Mistake::at("key", error.to_string())];
        }
        Vec::new()
    }

    fn mistake_in_identity(&self) -> Option<Mistake> {
        let message = match (&self.issuer, &self.subject, &self.subject_pattern) {
            (None, None, None) => "give a `key`, or an `issuer` with a `subject`",
            (None, _, _) => MISSING_ISSUER,
            (Some(_), None, None) => {
                "add `subject` or `subjectPattern`, since anybody can sign under an issuer; \
                 `tagpin explain IMAGE` prints who signed the pinned image"
            }
            (Some(_), Some(_), Some(_)) => "give `subject` or `subjectPattern`, not both",
            (Some(_), _, _) => return None,
        };
        Some(Mistake::here(message))
    }

    /// Whether this entry names the maker of a keyless signature.
    pub fn accepts(&self, identity: &Identity) -> bool {
        let is_subject = match (&self.subject, &self.subject_pattern) {
            (Some(subject), _) => *subject == identity.subject,
            (None, Some(pattern)) => pattern.matches(&identity.subject),
            (None, None) => false,
        };
        self.issuer.as_ref() == Some(&identity.issuer) && is_subject
    }

    /// Whether the key is read from a file, which a repository's own config may not ask for.
    pub fn is_file(&self) -> bool {
        matches!(self.key, Some(KeySource::File { .. }))
    }

    /// The key as it is now, or `None` for an identity. A file is read again on each call.
    pub fn public_key(&self) -> Option<Result<PublicKey, SignerError>> {
        let key = match self.key.as_ref()? {
            KeySource::Inline(pem) => {
                PublicKey::parse(pem).map_err(|source| SignerError::ParseInline { source })
            }
            KeySource::File { file } => read_key_file(file),
        };
        Some(key)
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
