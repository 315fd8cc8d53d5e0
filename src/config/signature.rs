//! A policy's `signedBy`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Signer {}

impl Signer {
    pub fn mistakes(&self) -> Vec<super::Mistake> {
        Vec::new()
    }
}

impl Signer {
    /// Whether the key is read from a file, which a repository's own config may not ask for.
    pub fn is_file(&self) -> bool {
        false
    }
}
