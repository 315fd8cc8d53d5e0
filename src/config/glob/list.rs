//! The list of patterns under one key, such as `paths` or `images`.

use std::borrow::Cow;

use globset::GlobSet;
use schemars::{JsonSchema, Schema, SchemaGenerator};
use serde::{Deserialize, Deserializer, Serialize, Serializer, de};

use super::{GlobError, Pattern, candidates, matched_patterns};

/// A list of [`Glob`](super::Glob)s or [`ImageGlob`](super::ImageGlob)s, any of which may match. In
/// the config and in its schema, it is a plain list.
#[derive(Debug, Clone)]
pub struct Globs<G> {
    pub(super) patterns: Vec<G>,
    /// The same patterns, compiled to be matched all at once.
    pub(super) set: GlobSet,
}

impl<G: Pattern> Globs<G> {
    pub fn new(patterns: Vec<G>) -> Result<Self, GlobError> {
        let set = GlobSet::new(&patterns).map_err(|source| GlobError::ListTooLarge { source })?;
        Ok(Self { patterns, set })
    }

    /// Whether any of the patterns matches `text`, or a folder above it if it is a path.
    pub fn matches(&self, text: &str) -> bool {
        candidates(text, G::COVERS_FOLDERS).any(|candidate| self.set.is_match(candidate))
    }

    /// The patterns that match none of the `texts` themselves.
    pub fn unmatched(&self, texts: &[&str]) -> Vec<&str> {
        let patterns = self.patterns().zip(matched_patterns(&self.set, texts));
        let unmatched = patterns.filter(|(_, is_matched)| !is_matched);
        unmatched.map(|(pattern, _)| pattern).collect()
    }

    /// The text of each pattern, with its defaults filled in.
    pub fn patterns(&self) -> impl Iterator<Item = &str> {
        self.patterns.iter().map(|pattern| pattern.as_ref().glob())
    }
}

impl<G: Pattern> PartialEq for Globs<G> {
    fn eq(&self, other: &Self) -> bool {
        self.patterns().eq(other.patterns())
    }
}

impl<G: Pattern> Eq for Globs<G> {}

impl<'de, G: Deserialize<'de> + Pattern> Deserialize<'de> for Globs<G> {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let patterns = Vec::deserialize(deserializer)?;
        Self::new(patterns).map_err(de::Error::custom)
    }
}

impl<G: Pattern> Serialize for Globs<G> {
    fn serialize<S: Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_seq(self.patterns())
    }
}

impl<G: JsonSchema> JsonSchema for Globs<G> {
    fn inline_schema() -> bool {
        true
    }

    fn schema_name() -> Cow<'static, str> {
        Vec::<G>::schema_name()
    }

    fn json_schema(generator: &mut SchemaGenerator) -> Schema {
        Vec::<G>::json_schema(generator)
    }
}
