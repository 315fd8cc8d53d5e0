//! A policy's `tags`.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

#[derive(Debug, Clone, Default, PartialEq, Eq, Hash, Deserialize, Serialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Tags {}

impl Tags {
    pub fn mistakes(&self) -> Vec<super::Mistake> {
        Vec::new()
    }
}
