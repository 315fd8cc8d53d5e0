//! The digest of an image: the `sha256:…` after the `@` of a reference.

use std::str::FromStr;
use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, SHA512, digest};

use super::ParseError;

/// The names of both algorithms, `sha256` and `sha512`, have this length.
const ALGORITHM_NAME_LENGTH: usize = "sha256".len();
const SHA256_DIGITS: usize = 64;
const SHA512_DIGITS: usize = 128;
const SHORT_DIGITS: usize = 12;

/// The address of content in a registry: `sha256:` or `sha512:` and the hash in hexadecimal.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(Arc<str>);

text_type!(Digest);

impl Digest {
    /// The whole digest, algorithm included.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The SHA-256 digest of `content`.
    pub(crate) fn of(content: &[u8]) -> Self {
        let hash = hex::encode(digest(&SHA256, content));
        Self(format!("sha256:{hash}").into())
    }

    /// The part before the colon.
    pub(crate) fn algorithm(&self) -> &str {
        &self.0[..ALGORITHM_NAME_LENGTH]
    }

    /// The part after the colon.
    pub(crate) fn hex(&self) -> &str {
        &self.0[ALGORITHM_NAME_LENGTH + ":".len()..]
    }

    /// The first twelve hexadecimal digits, by which people compare digests.
    pub(crate) fn short(&self) -> &str {
        &self.hex()[..SHORT_DIGITS]
    }

    /// Whether `content` hashes to this digest, by the digest's own algorithm.
    pub(crate) fn matches(&self, content: &[u8]) -> bool {
        let algorithm = match self.algorithm() {
            "sha512" => &SHA512,
            _ => &SHA256,
        };
        hex::encode(digest(algorithm, content)) == self.hex()
    }
}

impl FromStr for Digest {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let invalid = |cause| Err(ParseError::new(text, "digest", cause));
        match text.split_once(':') {
            Some(("sha256", hash)) if is_hash(hash, SHA256_DIGITS) => Ok(Self(text.into())),
            Some(("sha512", hash)) if is_hash(hash, SHA512_DIGITS) => Ok(Self(text.into())),
            Some(("sha512", _)) => invalid("a sha512 digest has 128 lower-case hexadecimal digits"),
            _ => invalid("a digest is `sha256:` and 64 lower-case hexadecimal digits"),
        }
    }
}

/// Whether `text` is exactly `digits` hexadecimal digits in lower case.
fn is_hash(text: &str, digits: usize) -> bool {
    let is_digit = |byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f');
    text.len() == digits && text.bytes().all(is_digit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn content_is_hashed_by_the_digests_own_algorithm() {
        let empty = Digest::of(b"");
        assert_eq!(
            empty.as_str(),
            "sha256:e3b0c44298fc1c149afbf4c8996fb92427ae41e4649b934ca495991b7852b855"
        );
        assert!(empty.matches(b""));
        assert!(!empty.matches(b" "));

        let hash = hex::encode(digest(&SHA512, b"x"));
        let long: Digest = format!("sha512:{hash}").parse().unwrap();
        assert!(long.matches(b"x"));
        assert!(!long.matches(b"y"));
    }
}
