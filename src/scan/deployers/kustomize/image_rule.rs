//! Reads what one item of a kustomization's `images` does to the images that it selects.

use std::sync::Arc;

use super::patch::Pattern;
use crate::scan::formats::kustomize::images::{name_of, tag_of};
use crate::scan::value::{trimmed, without_digest};
use crate::text::yaml::Node;

#[derive(Debug, Clone)]
pub struct ImageRule {
    /// The file in which the item is written.
    pub path: Arc<str>,
    /// The name that it selects, as it is written and without a tag.
    pub name: Box<str>,
    pattern: Option<Arc<Pattern>>,
    /// The only tag that it selects, as in `name: web:1.4`.
    pub selected_tag: Option<Box<str>>,
    pub new_name: Option<Box<str>>,
    /// The new tag, without a digest.
    pub new_tag: Option<Box<str>>,
    /// True if it gives a digest, which takes the place of the old tag.
    pub has_digest: bool,
    /// True if it appends to the old tag.
    pub has_tag_suffix: bool,
}

impl ImageRule {
    /// Reads a map with a `name`, or Argo CD's string `[old=]name[:tag][@digest]`.
    pub fn read(item: Node, path: &Arc<str>) -> Option<Self> {
        if let Some(argument) = item.text() {
            return Some(Self::of_argument(trimmed(argument), path));
        }
        let setting = |key| {
            let value = item.get(key).filter(|value| !value.is_null())?;
            let text = trimmed(value.text().unwrap_or(value.source()));
            (!text.is_empty()).then_some(text)
        };
        let new_name = setting("newName");
        let new_tag = setting("newTag").or(new_name.and_then(tag_of));
        Some(Self {
            new_name: new_name.map(name_of).map(Box::from),
            new_tag: new_tag.map(without_digest).map(Box::from),
            has_digest: setting("digest").is_some(),
            has_tag_suffix: setting("tagSuffix").is_some(),
            ..Self::selecting(setting("name")?, path)
        })
    }

    fn of_argument(argument: &str, path: &Arc<str>) -> Self {
        let (old, new) = argument
            .split_once('=')
            .unwrap_or((name_of(argument), argument));
        // A `*` keeps what the image has.
        let given = |text: &str| (text != "*").then(|| Box::from(text));
        Self {
            new_name: given(name_of(new.trim())),
            new_tag: tag_of(new.trim()).map(without_digest).and_then(given),
            has_digest: new.contains('@'),
            ..Self::selecting(old.trim(), path)
        }
    }

    fn selecting(selector: &str, path: &Arc<str>) -> Self {
        let name = name_of(selector);
        let pattern = Pattern::new(name);
        Self {
            path: Arc::clone(path),
            name: name.into(),
            pattern: matches!(pattern, Pattern::Regex(_)).then(|| Arc::new(pattern)),
            selected_tag: tag_of(selector).map(without_digest).map(Box::from),
            new_name: None,
            new_tag: None,
            has_digest: false,
            has_tag_suffix: false,
        }
    }

    /// Whether it selects this image. Kustomize compares names as they are spelt.
    pub fn selects(&self, name: &str, tag: Option<&str>) -> bool {
        let has_name = match &self.pattern {
            Some(pattern) => pattern.matches(name),
            None => *self.name == *name,
        };
        let has_tag = match (self.selected_tag.as_deref(), tag) {
            (None, _) => true,
            (Some(selected), Some(tag)) => selected == tag || Pattern::new(selected).matches(tag),
            (Some(_), None) => false,
        };
        has_name && has_tag
    }

    /// A rule that gives this one's new name to the images called `name`, and does no more. `None`
    /// if it has no new name.
    pub fn renaming_of(&self, name: &str) -> Option<Self> {
        Some(Self {
            new_name: Some(self.new_name.clone()?),
            ..Self::selecting(name, &self.path)
        })
    }

    /// Whether it may select other names than its own.
    pub fn is_pattern(&self) -> bool {
        self.pattern.is_some()
    }

    /// Whether the old tag and digest are gone after it.
    pub fn sets_version(&self) -> bool {
        self.new_tag.is_some() || self.has_digest
    }

    /// The name of the image that comes out.
    pub fn final_name(&self) -> &str {
        self.new_name.as_deref().unwrap_or(&self.name)
    }
}
