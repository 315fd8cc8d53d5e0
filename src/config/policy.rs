//! One entry of `policies`.

use schemars::JsonSchema;
use serde::Deserialize;

use super::{Glob, Globs, ImageGlob, Mistake};
use crate::scan::Format;

/// Selects sites and says how they are kept. A missing selector matches all; a later policy's key replaces an
/// earlier one's, whole.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Policy {
    /// What reports and markers call it.
    pub name: String,
    /// Selects by canonical image name.
    pub images: Option<Globs<ImageGlob>>,
    /// Selects by the file's path in the repository.
    pub paths: Option<Globs<Glob>>,
    /// Selects by the repository's name.
    pub repositories: Option<Globs<Glob>>,
    /// Selects by the kind of place.
    pub formats: Option<Vec<Format>>,
    /// Skips these sites, in `check` too.
    pub ignore: Option<bool>,
    /// Holds these sites; `check` still judges them.
    pub pause: Option<bool>,
    /// How much of a new digest is checked before it is written. Default: `manifest`.
    pub verify: Option<Verify>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Deserialize, JsonSchema)]
#[serde(rename_all = "camelCase")]
pub enum Verify {
    /// Takes the registry's word, which spends no Docker Hub pulls.
    Digest,
    /// Fetches and hashes the manifest, and looks for each child of an index.
    Manifest,
}

impl Policy {
    pub(super) fn mistakes(&self) -> Vec<Mistake> {
        let mut mistakes = Vec::new();
        if self.name.trim().is_empty() || self.name.contains(char::is_control) {
            mistakes.push(Mistake::at("name", "give the policy a name of one line, such as `production`"));
        }
        mistakes
    }
}
