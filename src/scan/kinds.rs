//! Notes which kinds of Kubernetes object a file mentions, without parsing it.

use std::collections::BTreeSet;
use std::sync::Arc;

use memchr::memmem;

use super::paths;
use super::source::Source;
use super::value::clipped;

/// The word after each `kind:` of a file. A scan is cached whatever the settings say, so the survey
/// looks here to find the few files that `imageFields` concerns.
#[derive(Debug)]
pub struct Kinds {
    pub path: Arc<str>,
    /// Each word once, with spaces between them.
    names: Box<str>,
}

impl Kinds {
    /// `None` if the file is no manifest, or mentions no kind.
    pub fn of(source: &Source, path: Arc<str>) -> Option<Self> {
        if !paths::is_yaml_or_json(source.path) {
            return None;
        }
        let starts = memmem::find_iter(source.text.as_bytes(), KEY);
        let names: BTreeSet<&str> = starts
            .filter_map(|start| name_after_key(source.text.get(start + KEY.len()..)?))
            .collect();
        if names.is_empty() {
            return None;
        }
        Some(Self {
            path,
            names: Vec::from_iter(names).join(" ").into(),
        })
    }

    pub fn contains(&self, kind: &str) -> bool {
        self.names.split(' ').any(|name| name == kind)
    }
}

const KEY: &str = "kind";

/// The first word of the value that follows. An anchor or a YAML tag may stand before it.
fn name_after_key(rest: &str) -> Option<&str> {
    let value = clipped(rest)
        .trim_start_matches(['"', '\'', ' '])
        .strip_prefix(':')?;
    let mut words = value.split_whitespace();
    let word = words.find(|word| !word.starts_with(['&', '!']))?;
    word.split(|c: char| !c.is_ascii_alphanumeric())
        .find(|part| !part.is_empty())
}
