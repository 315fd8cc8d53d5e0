//! A policy's `pullRequest`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct PullRequest {}

impl PullRequest {
    pub fn mistakes(&self) -> Vec<super::Mistake> {
        Vec::new()
    }
}
