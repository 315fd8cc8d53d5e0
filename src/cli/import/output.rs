//! The result of an import, and how it prints as a config and as JSON.

use std::fmt;
use std::sync::Arc;

use serde_json::{Value, json};
use serde_yaml::Mapping;

use super::notes::Notes;
use super::repository_keys::RepositoryKeys;
use crate::config::policy::Policy;

/// The policies that replace another tool's objects, and what the user must know about them. It
/// prints as a valid config, with the notes as comments at the top.
pub struct Import {
    pub policies: Vec<Arc<Policy>>,
    pub repository_keys: RepositoryKeys,
    pub notes: Notes,
}

impl Import {
    pub fn to_json(&self) -> Value {
        json!({
            "version": 1,
            "policies": self.policies_as_yaml(),
            "repositoryKeys": self.repository_keys,
            "notes": self.notes.sorted(),
        })
    }

    fn policies_as_yaml(&self) -> Vec<Mapping> {
        self.policies.iter().map(|policy| policy.keys()).collect()
    }
}

impl fmt::Display for Import {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        let mut config = Mapping::new();
        config.insert("version".into(), 1.into());
        config.insert("policies".into(), self.policies_as_yaml().into());
        let config = serde_yaml::to_string(&config).map_err(|_| fmt::Error)?;
        write!(f, "{}{}{config}", self.notes, self.repository_keys)
    }
}
