//! The `.tagpin.yaml` at the root of a repository.

use schemars::JsonSchema;
use serde::Deserialize;

use super::file_version::FileVersion;
use super::load::{self, Invalid};
use super::policy::Policy;
use super::{Glob, Globs, Mistake, Policies};

/// A repository's own `.tagpin.yaml`. Anyone who can commit can write it, so it names no file, secret or address.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct OwnConfig {
    /// The version of this file's format.
    #[serde(rename = "version")]
    _version: FileVersion,
    /// The paths to work on. Default: all.
    pub include: Option<Globs<Glob>>,
    /// Paths to leave alone.
    pub exclude: Option<Globs<Glob>>,
    /// These apply before the operator's policies, which so have the last word.
    #[serde(default)]
    #[schemars(with = "Vec<Policy>")]
    pub policies: Policies,
}

impl OwnConfig {
    /// Where the file is in its repository.
    pub const PATH: &str = ".tagpin.yaml";

    pub fn parse(bytes: &[u8]) -> Result<Self, Invalid> {
        load::parse(Self::PATH, bytes, None, Self::mistakes)
    }

    fn mistakes(&self) -> Vec<Mistake> {
        Mistake::in_each("policies", &self.policies, |policy| {
            policy.mistakes_in_own_config()
        })
    }
}
