//! The values of a policy's gates.

use std::fmt;
use std::str::FromStr;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::{Duration, Glob, Globs, Mistake};

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Follow {
    Follow,
    /// Pins a tag once, and holds the site if the tag moves later.
    Freeze,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Verify {
    /// Takes the registry's word, which spends no Docker Hub pulls.
    Digest,
    /// Fetches and hashes the manifest, and looks for each child of an index.
    Manifest,
    /// Looks for each blob too.
    Layers,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, Serialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Rebuilds {
    Follow,
    /// Holds an image whose layers and run-time config equal the pinned one's.
    Skip,
}

#[derive(Debug, Clone, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Promote {
    /// The paths where the image must have stood.
    pub from: Globs<Glob>,
    /// For how long. Default: no time at all.
    pub after: Option<Duration>,
}

impl Promote {
    /// `targets` are the policy's own `paths`. Overlaps that only a real path shows are found in the plan.
    pub(super) fn mistakes(&self, targets: Option<&Globs<Glob>>) -> Vec<Mistake> {
        let mut targets = targets.iter().flat_map(|paths| paths.patterns());
        let message = if self.from.patterns().next().is_none() {
            "name the paths to promote from, such as `clusters/staging/**`".into()
        } else if let Some(target) =
            targets.find(|target| self.from.patterns().any(|from| from == *target))
        {
            format!(
                "{target:?} is also in this policy's `paths`, so it would be its own source; take it out of one"
            )
        } else {
            return Vec::new();
        };
        vec![Mistake::at("promote.from", message)]
    }
}

/// A platform that an image must have.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Platform(String);

parsed_from_text!(
    Platform,
    "`os/architecture`, or `os/architecture/variant`: `linux/arm64`, `linux/arm/v7`."
);

impl Platform {
    /// Whether an image for `offered` will do. Asking for no variant accepts any.
    pub fn accepts(&self, offered: &str) -> bool {
        let usual_variant = match offered {
            "linux/arm64" => "v8",
            "linux/arm" => "v7",
            "linux/amd64" => "v1",
            _ => "",
        };
        let (mut wanted, mut offered) =
            (self.0.split('/'), offered.split('/').chain([usual_variant]));
        wanted.all(|part| offered.next() == Some(part))
    }
}

impl FromStr for Platform {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let is_word = |part: &str| {
            !part.is_empty()
                && part
                    .bytes()
                    .all(|byte| matches!(byte, b'a'..=b'z' | b'0'..=b'9' | b'.'))
        };
        if (2..=3).contains(&text.split('/').count()) && text.split('/').all(is_word) {
            return Ok(Self(text.into()));
        }
        Err(format!(
            "{text:?} is not a platform; write it as `linux/amd64`, `linux/arm64` or `linux/arm/v7`"
        ))
    }
}

impl fmt::Display for Platform {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

serialized_as_text!(Platform);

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
            assert_eq!(
                wanted.parse::<Platform>().unwrap().accepts(offered),
                expected,
                "{wanted} from {offered}"
            );
        }
    }
}
