use std::path::PathBuf;

use schemars::JsonSchema;
use secrecy::SecretString;
use serde::{Deserialize, Deserializer, de};

/// Where a secret is kept. It is read again on each use, so rotating it needs no restart.
#[derive(Debug, Clone, PartialEq, Eq, Hash, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Secret {
    /// A file that holds the secret. A final line end is not part of it.
    File(PathBuf),
    /// The name of an environment variable that holds the secret.
    Env(String),
}

#[derive(Debug, Clone, thiserror::Error)]
pub enum SecretError {
    #[error("cannot read the secret file {path}: {cause}; check that it is mounted and readable")]
    File { path: PathBuf, cause: String },
    #[error("the environment variable {0} is not set; set it to the secret")]
    Env(String),
    #[error("the secret in {0} is empty; fill it in")]
    Empty(String),
}

impl Secret {
    pub fn read(&self) -> Result<SecretString, SecretError> {
        let text = match self {
            Self::File(path) => {
                std::fs::read_to_string(path).map_err(|cause| SecretError::File {
                    path: path.clone(),
                    cause: cause.to_string(),
                })?
            }
            Self::Env(name) => std::env::var(name).map_err(|_| SecretError::Env(name.clone()))?,
        };
        match text
            .trim_start_matches('\u{feff}')
            .trim_end_matches(['\r', '\n'])
        {
            "" => Err(SecretError::Empty(self.to_string())),
            secret => Ok(secret.into()),
        }
    }
}

/// Names the place, never the secret.
impl std::fmt::Display for Secret {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        match self {
            Self::File(path) => write!(f, "the file {}", path.display()),
            Self::Env(name) => write!(f, "the environment variable {name}"),
        }
    }
}

/// Written by hand because serde's own errors quote the offending value, which here would be a pasted secret.
impl<'de> Deserialize<'de> for Secret {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = serde_yaml::Value::deserialize(deserializer)?;
        let only = |key: &str| {
            value
                .as_mapping()
                .filter(|keys| keys.len() == 1)?
                .get(key)?
                .as_str()
        };
        let is_variable = |name: &&str| {
            !name.is_empty() && name.chars().all(|c| c.is_ascii_alphanumeric() || c == '_')
        };
        match (only("file"), only("env").filter(is_variable)) {
            (Some(path), _) => Ok(Self::File(path.into())),
            (_, Some(name)) => Ok(Self::Env(name.into())),
            _ => Err(de::Error::custom(
                "a secret is never written here; use `{file: PATH}` or `{env: NAME}`",
            )),
        }
    }
}
