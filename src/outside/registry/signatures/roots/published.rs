//! Keeps a root current that its Sigstore publishes through TUF, The Update Framework.
//!
//! The program has a copy built in. A refresh replaces that only with a root that TUF has verified,
//! and a refresh that fails changes nothing.

use std::borrow::Cow;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::time::{Duration, SystemTime};
use std::{fs, io};

use sigstore_verify::trust_root::{self, SigstoreInstance, TrustedRoot, TufBootstrap, TufConfig};
use tokio::sync::Mutex;

use super::{Freshness, RootError, authority_of, read_root_file};
use crate::image::Digest;
use crate::outside::registry::signatures::keyless::Authority;
use crate::outside::{files, http};

/// A refresh is tried once in this time, whether or not it succeeds.
const REFRESH_INTERVAL: Duration = Duration::from_secs(24 * 60 * 60);
/// The longest that a whole refresh keeps a verification waiting.
const REFRESH_DEADLINE: Duration = Duration::from_secs(10);
const ROOT_FILE: &str = "trusted_root.json";
/// An empty file, which is written whenever a refresh begins.
pub(super) const ATTEMPT_FILE: &str = "last-refresh";

/// Where a root is published, and what the program knows of it from the start.
pub struct Source {
    pub url: Cow<'static, str>,
    /// The TUF metadata from which every refresh is verified.
    pub tuf_root: Cow<'static, [u8]>,
    pub built_in_root: &'static str,
    pub deadline: Duration,
}

pub struct PublishedRoot {
    source: Source,
    ca_files: Vec<PathBuf>,
    cache_dir: Option<PathBuf>,
    /// `None` until the root is first needed.
    loaded: Mutex<Option<Loaded>>,
}

struct Loaded {
    authority: Arc<Authority>,
    last_attempt: Option<SystemTime>,
}

#[derive(Debug, thiserror::Error)]
enum RefreshError {
    #[error(transparent)]
    Url(#[from] url::ParseError),
    #[error(transparent)]
    Client(#[from] http::Error),
    #[error("there was no answer in time")]
    Deadline(#[from] tokio::time::error::Elapsed),
    #[error(transparent)]
    Tuf(#[from] Box<trust_root::Error>),
    #[error(transparent)]
    Unusable(#[from] Box<sigstore_verify::Error>),
}

impl Source {
    pub fn of(instance: SigstoreInstance) -> Self {
        Self {
            url: instance.tuf_url().into(),
            tuf_root: instance.tuf_root().into(),
            built_in_root: instance.embedded_trusted_root_json(),
            deadline: REFRESH_DEADLINE,
        }
    }
}

impl PublishedRoot {
    pub fn new(source: Source, ca_file: Option<&Path>, cache_dir: Option<&Path>) -> Self {
        Self {
            source,
            ca_files: Vec::from_iter(ca_file.map(PathBuf::from)),
            cache_dir: cache_dir.map(PathBuf::from),
            loaded: Mutex::default(),
        }
    }

    /// The last good root. Callers that come during a refresh wait for it.
    pub async fn authority(&self, freshness: Freshness) -> Result<Arc<Authority>, RootError> {
        let mut slot = self.loaded.lock().await;
        let loaded = match slot.take() {
            Some(loaded) => slot.insert(loaded),
            None => slot.insert(self.load()?),
        };
        if freshness == Freshness::Refreshed && is_due(loaded.last_attempt) {
            loaded.last_attempt = Some(SystemTime::now());
            self.store(ATTEMPT_FILE, b"");
            match Box::pin(self.refresh()).await {
                Ok(authority) => loaded.authority = Arc::new(authority),
                Err(error) => tracing::warn!(
                    "cannot refresh Sigstore's trusted root from {}: {}; the last good root \
                     stays in use until the next try in a day. Allow that host, or set \
                     `sigstore.trustedRoot`",
                    self.source.url,
                    http::quotable(&error.to_string(), &[]),
                ),
            }
        }
        Ok(Arc::clone(&loaded.authority))
    }

    /// The cached root, or else the built-in one.
    fn load(&self) -> Result<Loaded, RootError> {
        let folder = self.folder();
        let cached = folder
            .as_ref()
            .map(|folder| read_root_file(&folder.join(ROOT_FILE)));
        let authority = match cached {
            Some(Ok(authority)) => authority,
            _ => {
                let built_in = TrustedRoot::from_json(self.source.built_in_root);
                authority_of(built_in, "that is built in")?
            }
        };
        let attempt = folder.and_then(|folder| fs::metadata(folder.join(ATTEMPT_FILE)).ok());
        Ok(Loaded {
            authority: Arc::new(authority),
            last_attempt: attempt.and_then(|file| file.modified().ok()),
        })
    }

    async fn refresh(&self) -> Result<Authority, RefreshError> {
        let root = tokio::time::timeout(self.source.deadline, self.download()).await??;
        let authority = Authority::new(&root)?;
        if let Ok(json) = serde_json::to_vec(&root) {
            self.store(ROOT_FILE, &json);
        }
        Ok(authority)
    }

    async fn download(&self) -> Result<TrustedRoot, RefreshError> {
        let client = http::Client::new(http::Settings {
            ca_files: self.ca_files.clone(),
            timeout: self.source.deadline,
        });
        let url: url::Url = self.source.url.parse()?;
        let pool = client.pool_for(&url, http::Reach::Anywhere).await?;
        let bootstrap = TufBootstrap::trusted(&self.source.tuf_root);
        let config = TufConfig::custom(url.as_str(), bootstrap).with_http_client(pool);
        // TUF's own cache lets it refuse metadata that is older than what it has seen.
        let config = match self.folder() {
            Some(folder) if folder.is_dir() => config.with_cache_dir(folder.join("tuf")),
            _ => config.without_cache(),
        };
        Ok(TrustedRoot::from_tuf(config).await.map_err(Box::new)?)
    }

    /// The folder is named after the built-in root, so that a release with a newer one does not go
    /// on using an older one from the cache.
    pub(super) fn folder(&self) -> Option<PathBuf> {
        let built_in = Digest::of(self.source.built_in_root.as_bytes());
        let roots = self.cache_dir.as_ref()?.join("sigstore-v1");
        Some(roots.join(built_in.short()))
    }

    /// The cache only saves requests, so a failure here is no error.
    fn store(&self, file: &str, content: &[u8]) {
        let Some(folder) = self.folder() else {
            return;
        };
        let write = || -> io::Result<()> {
            fs::create_dir_all(&folder)?;
            files::replace(&folder.join(file), content)
        };
        if let Err(cause) = write() {
            tracing::debug!(%cause, folder = %folder.display(), "cannot cache the trusted root");
        }
    }
}

/// A time in the future counts as long ago, so that a clock that was wrong stops no refresh.
fn is_due(last_attempt: Option<SystemTime>) -> bool {
    let age = last_attempt.and_then(|time| time.elapsed().ok());
    age.is_none_or(|age| age >= REFRESH_INTERVAL)
}
