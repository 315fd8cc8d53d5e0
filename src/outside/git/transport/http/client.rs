//! What one remote keeps from one call over HTTP to the next.

use std::path::PathBuf;
use std::sync::{Mutex, PoisonError};

use url::Url;

use super::login::Scheme;
use crate::outside::git::error::{Cause, SettingError};
use crate::outside::git::settings::RemoteSettings;
use crate::outside::git::transport::deadline::LONGEST_TRANSFER;
use crate::outside::git::{Error, setup};
use crate::outside::http::{Client, Reach, Settings};

/// Keeps a remote's connections open, and remembers how its server takes the token. Each session
/// of that remote sends its requests through it.
pub struct HttpClient {
    connections: Client,
    scheme: Mutex<Scheme>,
}

impl HttpClient {
    pub fn new(settings: &RemoteSettings) -> Self {
        let connections = Client::new(Settings {
            ca_files: Vec::from_iter(setup::ca_file().map(PathBuf::from)),
            timeout: LONGEST_TRANSFER,
        });
        Self {
            connections,
            scheme: Mutex::new(Scheme::first_for(settings)),
        }
    }

    pub(super) async fn pool(&self, url: &Url) -> Result<reqwest::Client, Error> {
        match self.connections.pool_for(url, Reach::Anywhere).await {
            Ok(pool) => Ok(pool),
            Err(error) => Err(Error::Setting(SettingError::HttpClient {
                url: url.to_string(),
                cause: Cause::from_error(error),
            })),
        }
    }

    /// The scheme that the server last accepted, or the one to try first.
    pub(super) fn scheme(&self) -> Scheme {
        *self.scheme.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub(super) fn set_scheme(&self, scheme: Scheme) {
        *self.scheme.lock().unwrap_or_else(PoisonError::into_inner) = scheme;
    }
}
