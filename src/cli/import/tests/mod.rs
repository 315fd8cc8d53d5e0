//! What the tests of both importers share. Each test imports from texts held in memory.

mod argocd;
mod flux;

use serde_json::Value;

use super::output::Import;
use super::source::SourceFile;
use crate::config::{Config, OwnConfig};

/// Named files, from pairs of a path and a text.
fn source_files(texts: &[(&str, &str)]) -> Vec<SourceFile> {
    texts
        .iter()
        .map(|&(path, text)| SourceFile {
            path: path.into(),
            text: text.into(),
            is_named: true,
        })
        .collect()
}

/// What the command would print.
struct Printed {
    /// The `policies` of the JSON output.
    policies: Value,
    /// The whole text output, with the notes.
    text: String,
}

impl Printed {
    /// Also asserts that the text is valid both as the operator's config and as `.tagpin.yaml`.
    fn of(import: &Import) -> Self {
        let text = import.to_string();
        Config::parse("c.yaml", text.as_bytes(), "/".as_ref()).unwrap();
        let own_config = OwnConfig::parse(OwnConfig::PATH, text.as_bytes()).unwrap();
        assert_eq!(own_config.policies.len(), import.policies.len());

        let policies = import.to_json()["policies"].take();
        Self { policies, text }
    }
}
