use std::str::FromStr;
use std::sync::Arc;

use aws_lc_rs::digest::{SHA256, SHA512, digest};

use super::ParseError;

/// The address of content in a registry: `sha256:` or `sha512:` and the hash in hexadecimal.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Digest(Arc<str>);

text_type!(Digest);

impl Digest {
    /// The whole digest, algorithm included.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    pub(crate) fn of(content: &[u8]) -> Self {
        Self(format!("sha256:{}", hex::encode(digest(&SHA256, content))).into())
    }

    pub(crate) fn algorithm(&self) -> &str {
        &self.0[.."sha256".len()]
    }

    pub(crate) fn hex(&self) -> &str {
        &self.0["sha256:".len()..]
    }

    /// The first twelve hexadecimal digits, as people compare digests.
    pub(crate) fn short(&self) -> &str {
        &self.hex()[..12]
    }

    /// Whether `content` hashes to this digest, by its own algorithm.
    pub(crate) fn matches(&self, content: &[u8]) -> bool {
        let algorithm = if self.algorithm() == "sha512" {
            &SHA512
        } else {
            &SHA256
        };
        hex::encode(digest(algorithm, content)) == self.hex()
    }
}

impl FromStr for Digest {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let is_hex = |hex: &str| {
            hex.bytes()
                .all(|byte| matches!(byte, b'0'..=b'9' | b'a'..=b'f'))
        };
        let cause = match text.split_once(':') {
            Some(("sha256", hex)) if hex.len() == 64 && is_hex(hex) => {
                return Ok(Self(text.into()));
            }
            Some(("sha512", hex)) if hex.len() == 128 && is_hex(hex) => {
                return Ok(Self(text.into()));
            }
            Some(("sha512", _)) => "a sha512 digest has 128 lower-case hexadecimal digits",
            _ => "a digest is `sha256:` and 64 lower-case hexadecimal digits",
        };
        Err(ParseError::new(text, "digest", cause))
    }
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
        assert!(empty.matches(b"") && !empty.matches(b" "));
        let long: Digest = format!("sha512:{}", hex::encode(digest(&SHA512, b"x")))
            .parse()
            .unwrap();
        assert!(long.matches(b"x") && !long.matches(b"y"));
    }
}
