//! The `version` key that both config files start with.

use schemars::JsonSchema;
use serde::Deserialize;

// Deserializes only from the number 1, so a config that has this field is of the right version.
#[derive(Debug, Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(try_from = "u64")]
#[schemars(inline, extend("const" = 1))]
pub(super) struct FileVersion;

/// The file is written in a format that this release does not read.
#[derive(Debug, thiserror::Error)]
#[error("this release reads version 1, not {version}; write `version: 1`, or upgrade tagpin")]
pub(super) struct UnknownVersion {
    version: u64,
}

impl TryFrom<u64> for FileVersion {
    type Error = UnknownVersion;

    fn try_from(version: u64) -> Result<Self, UnknownVersion> {
        match version {
            1 => Ok(Self),
            _ => Err(UnknownVersion { version }),
        }
    }
}
