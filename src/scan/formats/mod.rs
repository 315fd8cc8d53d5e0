//! The kinds of file that name images. Each has a file here, a variant of [`Format`] and an entry in `READERS`.

mod kubernetes;

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};

use super::findings::Findings;
use super::source::Source;

/// Where two find the same place, the earlier one's finding stands.
const READERS: &[Reader] = &[kubernetes::READER];

/// A kind of place where an image is written.
#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum Format {
    /// The containers of Kubernetes objects, in YAML or JSON.
    Kubernetes,
}

impl fmt::Display for Format {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.pad(&format!("{self:?}").to_lowercase())
    }
}

/// Finds the sites of one format.
pub struct Reader {
    /// Whether a file at this path could hold one.
    wants: fn(&str) -> bool,
    pub read: fn(&Source, &mut Findings),
}

pub fn readers_of(path: &str) -> impl Iterator<Item = &'static Reader> {
    READERS.iter().filter(move |reader| (reader.wants)(path))
}
