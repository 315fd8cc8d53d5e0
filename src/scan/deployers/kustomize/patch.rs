//! Reads where one patch of a kustomization is written, and which objects it selects.

use std::sync::Arc;

use regex::{Regex, RegexBuilder};

use super::SettingsPlace;
use crate::scan::deployers::flux::{KEYWORDS, Kind};
use crate::scan::flux::labels::Selector;
use crate::scan::value::clipped;
use crate::text::yaml::Node;

/// A compiled pattern may take this much memory. One that needs more matches nothing.
const MAX_PATTERN_BYTES: usize = 1 << 16;

/// One item of a list of patches. The patch's own text is read only where it applies.
#[derive(Debug, Clone)]
pub struct Patch {
    /// The file in which the patch's text is written.
    pub path: Arc<str>,
    pub body: PatchBody,
    /// With no target, each document of the patch changes the object of its own kind and name.
    pub target: Option<Arc<Target>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum PatchBody {
    /// The patch is the whole file.
    File,
    /// The patch is the string at this JSON pointer. See [`SettingsPlace`] for `document`.
    Inline {
        document: Option<usize>,
        pointer: Arc<str>,
    },
}

/// The objects that a patch selects.
#[derive(Debug)]
pub struct Target {
    pub group: Pattern,
    pub version: Pattern,
    pub kind: Pattern,
    pub name: Pattern,
    pub namespace: Pattern,
    pub labels: Selector,
    pub annotations: Selector,
}

/// A field of a target. Kustomize reads it as a regular expression for the whole value.
#[derive(Debug)]
pub enum Pattern {
    Any,
    Literal(String),
    Regex(Regex),
}

impl Patch {
    /// `pointer` leads from the settings to the item.
    pub(super) fn read(item: Node, pointer: &str, place: &SettingsPlace) -> Option<Self> {
        let inline = |suffix: &str| PatchBody::Inline {
            document: place.document,
            pointer: format!("{}{pointer}{suffix}", place.pointer).into(),
        };
        let is_inline_string = item.text().is_some_and(|text| text.contains(['\n', '{']));
        let (path, body) = if is_inline_string {
            (Arc::clone(&place.path), inline(""))
        } else if item.get("patch").is_some() {
            (Arc::clone(&place.path), inline("/patch"))
        } else {
            let file = item.get("path").unwrap_or(item);
            (place.resolve(file)?, PatchBody::File)
        };
        let target = item.get("target").filter(|target| target.is_map());
        let target = target.map(Target::read).map(Arc::new);
        Some(Self { path, body, target })
    }

    /// False if the `item` that the patch was read from shows it to be for no object of a [`Kind`].
    pub(super) fn may_change_known_kind(&self, item: Node) -> bool {
        if let Some(target) = &self.target {
            let mut kinds = Kind::ALL.iter();
            return kinds.any(|kind| target.kind.matches(kind.name()));
        }
        let text = item.get("patch").unwrap_or(item).source();
        self.body == PatchBody::File || KEYWORDS.iter().any(|word| text.contains(word))
    }
}

impl Target {
    fn read(target: Node) -> Self {
        let text = |key| target.text_at(&[key]).map_or("", clipped);
        Self {
            group: Pattern::new(text("group")),
            version: Pattern::new(text("version")),
            kind: Pattern::new(text("kind")),
            name: Pattern::new(text("name")),
            namespace: Pattern::new(text("namespace")),
            labels: Selector::parse(text("labelSelector")),
            annotations: Selector::parse(text("annotationSelector")),
        }
    }
}

impl Pattern {
    /// A dot alone is taken literally, as it is meant in a group or a registry's name.
    pub fn new(text: &str) -> Self {
        if text.is_empty() {
            return Self::Any;
        }
        if !text.contains(['*', '+', '?', '|', '[', '(', '^', '$', '\\']) {
            return Self::Literal(text.into());
        }
        let mut builder = RegexBuilder::new(&format!("^(?:{text})$"));
        match builder.size_limit(MAX_PATTERN_BYTES).build() {
            Ok(regex) => Self::Regex(regex),
            Err(_) => Self::Literal(text.into()),
        }
    }

    pub fn matches(&self, text: &str) -> bool {
        match self {
            Self::Any => true,
            Self::Literal(literal) => literal == text,
            Self::Regex(regex) => regex.is_match(text),
        }
    }
}
