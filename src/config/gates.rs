//! The values of the policy keys that can hold an update back, which are called gates: `digest`,
//! `verify`, `rebuilds` and `platforms`. The code that applies them is in `decide`.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

// The value of a policy's `digest`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Follow {
    /// tagpin writes the new digest whenever the tag moves.
    Follow,
    /// tagpin pins a tag once, and holds the update if the tag moves later.
    Freeze,
}

// The value of a policy's `verify`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Verify {
    /// tagpin trusts the digest that the registry reports. This spends few Docker Hub pulls, but
    /// platforms and build dates are not compared.
    Digest,
    /// tagpin checks that the manifest matches its digest, and that the manifest of each platform
    /// exists.
    Manifest,
    /// tagpin checks the manifests, and also that each layer exists. It downloads no layer.
    Layers,
}

// The value of a policy's `rebuilds`.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Rebuilds {
    /// tagpin deploys a rebuilt image like any other.
    Follow,
    /// tagpin holds an image that has the same layers and run-time settings as the pinned one.
    Skip,
}

/// A platform that an image must have: one item of a policy's `platforms`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Platform(String);

parsed_from_text!(
    Platform,
    "`os/architecture`, or `os/architecture/variant`: `linux/arm64`, `linux/arm/v7`."
);
serialized_as_text!(Platform);

/// Text that is not a [`Platform`].
#[derive(Debug, thiserror::Error)]
#[error("{text:?} is not a platform; write it as `linux/amd64`, `linux/arm64` or `linux/arm/v7`")]
pub struct PlatformError {
    text: String,
}

impl Platform {
    /// Whether an image for the `offered` platform will do. Asking for no variant accepts any.
    pub fn accepts(&self, offered: &str) -> bool {
        let mut offered_parts = offered.split('/').chain([implied_variant(offered)]);
        let mut wanted_parts = self.0.split('/');
        wanted_parts.all(|wanted| offered_parts.next() == Some(wanted))
    }
}

/// The variant that an image has if its platform names none. It is empty if there is no usual one.
fn implied_variant(platform: &str) -> &'static str {
    match platform {
        "linux/arm64" => "v8",
        "linux/arm" => "v7",
        "linux/amd64" => "v1",
        _ => "",
    }
}

impl FromStr for Platform {
    type Err = PlatformError;

    fn from_str(text: &str) -> Result<Self, PlatformError> {
        let has_two_or_three_parts = matches!(text.split('/').count(), 2 | 3);
        if !has_two_or_three_parts || !text.split('/').all(is_platform_part) {
            return Err(PlatformError { text: text.into() });
        }
        Ok(Self(text.into()))
    }
}

fn is_platform_part(part: &str) -> bool {
    let is_allowed = |byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.');
    !part.is_empty() && part.bytes().all(is_allowed)
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_variant_counts_only_if_it_is_asked_for() {
        for (wanted, offered, expected) in [
            ("linux/arm64", "linux/arm64/v8", true),
            ("linux/arm64/v8", "linux/arm64", true),
            ("linux/arm/v7", "linux/arm/v6", false),
            ("linux/arm", "linux/arm64", false),
            ("linux/amd64", "windows/amd64", false),
            ("linux/amd64", "", false),
        ] {
            let platform: Platform = wanted.parse().unwrap();
            assert_eq!(
                platform.accepts(offered),
                expected,
                "{wanted} from {offered}"
            );
        }
    }
}
