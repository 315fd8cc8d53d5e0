//! Matches an image's name against the names that kustomizations list under `images`.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use regex::{Regex, RegexSet};

/// Names that kustomizations list, each with the first file that lists it.
///
/// Kustomize compares names as they are spelt, and reads each as a regular expression.
#[derive(Debug, Default)]
pub struct NameSet {
    paths_by_literal: HashMap<String, Arc<str>>,
    patterns: RegexSet,
    /// The file of each of the `patterns`, by position.
    pattern_paths: Vec<Arc<str>>,
}

/// A name, and the path of the file that lists it.
#[derive(Clone, Copy)]
pub struct ListedName<'a> {
    pub name: &'a str,
    pub path: &'a Arc<str>,
}

impl NameSet {
    pub fn new(names: &[ListedName]) -> Self {
        let mut set = Self::default();
        let mut patterns = Vec::new();
        let mut seen = HashSet::new();
        for &ListedName { name, path } in names {
            // Overlays repeat each other, and a set too large to compile would match nothing.
            if !seen.insert(name) {
                continue;
            }
            if let Some(pattern) = as_pattern(name) {
                patterns.push(pattern);
                set.pattern_paths.push(Arc::clone(path));
            } else {
                set.paths_by_literal.insert(name.into(), Arc::clone(path));
            }
        }
        set.patterns = RegexSet::new(patterns).unwrap_or_default();
        set
    }

    /// The path of a file that lists this name, or a pattern that matches it.
    pub fn file_listing(&self, name: &str) -> Option<&Arc<str>> {
        if let Some(path) = self.paths_by_literal.get(name) {
            return Some(path);
        }
        if self.patterns.is_empty() {
            return None;
        }
        let position = self.patterns.matches(name).into_iter().next()?;
        self.pattern_paths.get(position)
    }
}

/// The regular expression for a listed name, or `None` if the name is compared literally.
fn as_pattern(name: &str) -> Option<String> {
    if !name.contains(['*', '+', '|']) {
        return None;
    }
    let pattern = format!("^(?:{name})$");
    Regex::new(&pattern).is_ok().then_some(pattern)
}
