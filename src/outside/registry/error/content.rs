//! The ways in which a manifest or a blob from a registry is unusable.

use super::InvalidJson;
use crate::image::Digest;
use crate::outside::registry::document::NotAManifest;

/// The details of an [`Error::BadContent`](super::Error::BadContent). Each message completes the
/// words "the registry sent …".
#[derive(Debug, Clone, thiserror::Error)]
pub enum BadContent {
    #[error("content that does not hash to {digest}")]
    WrongHash { digest: Digest },

    /// The body does not match the response's own `Docker-Content-Digest` header.
    #[error("content that does not hash to the digest that it states")]
    WrongStatedDigest,

    #[error("something that is not a manifest ({0})")]
    NotAManifest(#[source] NotAManifest),

    #[error("a manifest with a malformed digest in it")]
    MalformedDigest,

    #[error("an index where one image should be")]
    IndexInPlaceOfImage,

    #[error("an index that lists another index which it does not have")]
    MissingNestedIndex,

    #[error("an image whose config {digest} it does not have")]
    MissingConfig { digest: Digest },

    #[error("an image whose config is not JSON")]
    ConfigNotJson(#[source] InvalidJson),

    #[error("an index with more than the limit of {limit} images")]
    TooManyImages { limit: usize },

    #[error("an image with more than the limit of {limit} blobs")]
    TooManyBlobs { limit: usize },

    #[error("more than the limit of {limit} pages of referrers")]
    TooManyReferrerPages { limit: usize },

    #[error("more than the limit of {limit} signatures")]
    TooManySignatures { limit: usize },
}
