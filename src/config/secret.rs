//! Secrets. The config never holds one: it names the file or environment variable that does.

use std::path::PathBuf;
use std::sync::Arc;
use std::{fmt, io};

use schemars::JsonSchema;
use secrecy::{SecretSlice, SecretString};
use serde::{Deserialize, Deserializer, de};
use serde_yaml::Value;

use crate::failure::{Classified, ErrorKind};

/// Where a secret is kept: `{file: PATH}` or `{env: NAME}`, and never the text itself. It is read
/// again on each use, so rotating it needs no restart.
#[derive(Debug, Clone, PartialEq, Eq, Hash, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Secret {
    /// A file that holds the secret. A final line end is not part of it.
    File(PathBuf),
    /// The name of an environment variable that holds the secret.
    Env(String),
}

/// Why a [`Secret`] cannot be read. It names where the secret is kept, never the secret.
#[derive(Debug, Clone, thiserror::Error)]
pub enum SecretError {
    #[error("cannot read the secret file {path}: {source}; check that it is mounted and readable")]
    ReadFile {
        path: PathBuf,
        source: Arc<io::Error>,
    },
    /// The cause is not kept, because a `VarError` holds the value if that is not Unicode.
    #[error("the environment variable {name} is not set; set it to the secret")]
    ReadVariable { name: String },
    #[error("the secret in {place} is empty; fill it in")]
    Empty { place: Secret },
}

impl Classified for SecretError {
    /// A file may be mounted late, or be empty for a moment while it is rotated. The environment never changes.
    fn kind(&self) -> ErrorKind {
        match self {
            Self::ReadFile { .. }
            | Self::Empty {
                place: Secret::File(_),
            } => ErrorKind::Passing,
            Self::ReadVariable { .. } | Self::Empty { .. } => ErrorKind::Lasting,
        }
    }
}

impl Secret {
    /// The secret as it is now, without a byte-order mark or final line ends.
    pub fn read(&self) -> Result<SecretString, SecretError> {
        let text = self.read_untrimmed()?;
        let secret = text
            .trim_start_matches('\u{feff}')
            .trim_end_matches(['\r', '\n']);
        if secret.is_empty() {
            return Err(SecretError::Empty {
                place: self.clone(),
            });
        }
        Ok(secret.into())
    }

    /// The secret with its final line end, for a peer that keeps that in its own copy.
    pub fn read_verbatim(&self) -> Result<SecretString, SecretError> {
        Ok(self.read_untrimmed()?.into())
    }

    /// The secret byte for byte, for one that need not be text.
    pub fn read_bytes(&self) -> Result<SecretSlice<u8>, SecretError> {
        let bytes = match self {
            Self::File(path) => std::fs::read(path).map_err(|source| SecretError::ReadFile {
                path: path.clone(),
                source: Arc::new(source),
            })?,
            Self::Env(_) => self.read_untrimmed()?.into_bytes(),
        };
        if bytes.trim_ascii().is_empty() {
            return Err(SecretError::Empty {
                place: self.clone(),
            });
        }
        Ok(bytes.into())
    }

    fn read_untrimmed(&self) -> Result<String, SecretError> {
        match self {
            Self::File(path) => {
                std::fs::read_to_string(path).map_err(|source| SecretError::ReadFile {
                    path: path.clone(),
                    source: Arc::new(source),
                })
            }
            Self::Env(name) => {
                std::env::var(name).map_err(|_| SecretError::ReadVariable { name: name.clone() })
            }
        }
    }
}

/// Names the place, never the secret.
impl fmt::Display for Secret {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::File(path) => write!(f, "the file {}", path.display()),
            Self::Env(name) => write!(f, "the environment variable {name}"),
        }
    }
}

/// This is not derived, because serde's own errors quote the value at fault, which here would be a
/// pasted secret.
impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        if let Some(path) = text_under_only_key(&value, "file") {
            return Ok(Self::File(path.into()));
        }
        if let Some(name) = text_under_only_key(&value, "env")
            && is_variable_name(name)
        {
            return Ok(Self::Env(name.into()));
        }
        Err(de::Error::custom(
            "a secret is never written here; use `{file: PATH}` or `{env: NAME}`",
        ))
    }
}

/// The text of a value that is written `{key: text}`. `None` for any other value.
pub(super) fn text_under_only_key<'a>(value: &'a Value, key: &str) -> Option<&'a str> {
    let entries = value.as_mapping()?;
    if entries.len() != 1 {
        return None;
    }
    entries.get(key)?.as_str()
}

fn is_variable_name(name: &str) -> bool {
    !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
}
