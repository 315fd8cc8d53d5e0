//! A receiver's `url`, which is written in the config or, if it is a secret, kept elsewhere.

use schemars::JsonSchema;
use secrecy::ExposeSecret;
use serde::{Deserialize, Deserializer, de};
use url::Url;

use crate::config::http_url::{self, HttpUrlError};
use crate::config::{Secret, SecretError};

/// A URL, or the secret that holds one.
#[derive(Debug, Clone, PartialEq, Eq, JsonSchema)]
#[schemars(untagged)]
pub enum ReceiverUrl {
    Plain(#[schemars(with = "String")] Url),
    Secret(Secret),
}

/// Why a URL that is kept as a secret cannot be read. No variant holds the URL.
#[derive(Debug, thiserror::Error)]
pub enum ReceiverUrlError {
    #[error(transparent)]
    ReadSecret(#[from] SecretError),
    #[error("{secret} holds no http or https URL; put one in")]
    NotHttp {
        secret: Secret,
        source: HttpUrlError,
    },
}

impl ReceiverUrl {
    /// The URL as it is now. A secret is read again on each call.
    pub fn read(&self) -> Result<Url, ReceiverUrlError> {
        let secret = match self {
            Self::Plain(url) => return Ok(url.clone()),
            Self::Secret(secret) => secret,
        };
        let text = secret.read()?;
        http_url::parse(text.expose_secret().trim()).map_err(|source| ReceiverUrlError::NotHttp {
            secret: secret.clone(),
            source,
        })
    }
}

/// Text is read as a URL, and anything else as the place of a secret. No error quotes the value.
impl<'de> Deserialize<'de> for ReceiverUrl {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = serde_yaml::Value::deserialize(deserializer)?;
        let Some(text) = value.as_str() else {
            let secret = Secret::deserialize(value).map_err(de::Error::custom)?;
            return Ok(Self::Secret(secret));
        };
        let Ok(url) = http_url::parse(text.trim()) else {
            return Err(de::Error::custom(
                "this is not a URL; begin it with `https://`",
            ));
        };
        if url.query().is_some() || http_url::has_login(&url) {
            return Err(de::Error::custom(
                "a URL with a login or a query may hold a secret; \
                 use `{file: PATH}` or `{env: NAME}`",
            ));
        }
        Ok(Self::Plain(url))
    }
}
