//! The trusted roots: the certificates and keys by which Sigstore vouches for keyless signatures.
//!
//! A configured root is a file. Otherwise the public root and GitHub's apply, which `published`
//! keeps current.

mod published;
#[cfg(test)]
mod tests;

use std::path::{Path, PathBuf};
use std::sync::Arc;

use sigstore_verify::trust_root::{self, SigstoreInstance, TrustedRoot};
use sigstore_verify::types::Bundle;

use self::published::{PublishedRoot, Source};
use super::keyless::Authority;

/// Chooses the root for each bundle. Nothing is read until a keyless signature is found.
pub struct TrustedRoots {
    configured_file: Option<PathBuf>,
    public: PublishedRoot,
    /// GitHub's own Sigstore, which signs for private repositories.
    github: PublishedRoot,
}

/// Whether a published root is refreshed when that is due.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Freshness {
    /// A policy depends on the answer.
    Refreshed,
    /// The answer is only shown to somebody, which is worth no request.
    AsCached,
}

/// Why there is no root to verify against.
#[derive(Debug, thiserror::Error)]
pub enum RootError {
    #[error(
        "cannot read the trusted root {origin}: {source}; \
         `sigstore.trustedRoot` takes a file as `cosign trusted-root create` writes it"
    )]
    Read {
        origin: String,
        source: Box<trust_root::Error>,
    },
    #[error("the trusted root {origin} cannot be used: {source}; create it again")]
    Unusable {
        origin: String,
        source: Box<sigstore_verify::Error>,
    },
}

impl TrustedRoots {
    pub fn new(
        configured_file: Option<PathBuf>,
        ca_file: Option<&Path>,
        cache_dir: Option<&Path>,
    ) -> Self {
        let published = |instance| PublishedRoot::new(Source::of(instance), ca_file, cache_dir);
        Self {
            configured_file,
            public: published(SigstoreInstance::PublicGood),
            github: published(SigstoreInstance::GitHub),
        }
    }

    /// A bundle with no log entry can only be GitHub's. Choosing by that is safe, since the bundle
    /// must then verify against GitHub's root alone.
    pub(super) async fn authority_for(
        &self,
        bundle: &Bundle,
        freshness: Freshness,
    ) -> Result<Arc<Authority>, RootError> {
        if let Some(file) = &self.configured_file {
            return read_root_file(file).map(Arc::new);
        }
        if bundle.verification_material.tlog_entries.is_empty() {
            return self.github.authority(freshness).await;
        }
        self.public.authority(freshness).await
    }
}

/// Checks that a file can serve as `sigstore.trustedRoot`.
pub fn check_root_file(file: &Path) -> Result<(), RootError> {
    read_root_file(file).map(drop)
}

fn read_root_file(file: &Path) -> Result<Authority, RootError> {
    authority_of(TrustedRoot::from_file(file), &file.display().to_string())
}

/// `origin` says in an error where the root is from.
fn authority_of(
    root: trust_root::Result<TrustedRoot>,
    origin: &str,
) -> Result<Authority, RootError> {
    let root = root.map_err(|source| RootError::Read {
        origin: origin.into(),
        source: Box::new(source),
    })?;
    Authority::new(&root).map_err(|source| RootError::Unusable {
        origin: origin.into(),
        source,
    })
}
