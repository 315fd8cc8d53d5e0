//! Gathers the values files that one deployment names, and reads them.

use std::sync::Arc;

use globset::{GlobBuilder, GlobMatcher};
use memchr::memmem;

use super::definitions::Documents;
use super::{Gap, ReleaseError, Values, ValuesPart, ValuesPlace, in_tree};
use crate::scan::paths::folder;
use crate::survey::Tree;

/// Nobody writes a longer list, and each file is read for each rendering.
const MAX_FILES: usize = 256;

const GLOB_MARKS: [char; 4] = ['*', '?', '[', '{'];

/// Values files, weakest first, with what is left out because it cannot be read.
#[derive(Debug, Clone, Default)]
pub(super) struct FileList {
    files: Vec<ValuesFile>,
    pub gaps: Vec<Gap>,
}

#[derive(Debug, Clone)]
enum ValuesFile {
    InTree(Arc<str>),
    InChart { path: String, may_be_missing: bool },
}

impl FileList {
    /// Adds a file of the tree. If it is missing and may not be, reading the list fails.
    pub fn add(&mut self, tree: &dyn Tree, path: &str, may_be_missing: bool) {
        if self.is_full() || (may_be_missing && tree.read(path).is_none()) {
            return;
        }
        if is_encrypted(tree, path) {
            self.gaps.push(Gap::Secret(path.into()));
        } else {
            self.files.push(ValuesFile::InTree(path.into()));
        }
    }

    /// Adds the files that a glob matches, in the order of their paths. A pattern that matches
    /// nothing is taken as the name of a file.
    pub fn add_matching(&mut self, tree: &dyn Tree, pattern: &str, may_be_missing: bool) {
        let mut paths = Vec::new();
        if is_glob(pattern) {
            paths = matching_files(tree, pattern);
        }
        if paths.is_empty() {
            self.add(tree, pattern, may_be_missing);
        }
        for path in paths {
            self.add(tree, &path, may_be_missing);
        }
    }

    /// Adds a file inside a remote chart.
    pub fn add_in_chart(&mut self, path: String, may_be_missing: bool) {
        if !self.is_full() {
            self.files.push(ValuesFile::InChart {
                path,
                may_be_missing,
            });
        }
    }

    /// Records values that cannot be read, such as `the file x.yaml of another repository`.
    pub fn add_gap(&mut self, description: String) {
        let gap = Gap::Elsewhere(description);
        if !self.gaps.contains(&gap) && self.gaps.len() < MAX_FILES {
            self.gaps.push(gap);
        }
    }

    /// The paths of the files that are in the tree.
    pub fn paths(&self) -> impl Iterator<Item = Arc<str>> {
        self.files.iter().filter_map(|file| match file {
            ValuesFile::InTree(path) => Some(Arc::clone(path)),
            ValuesFile::InChart { .. } => None,
        })
    }

    pub fn places(&self) -> impl Iterator<Item = ValuesPlace> {
        self.paths().map(|path| ValuesPlace {
            path,
            part: ValuesPart::File,
        })
    }

    pub fn read(&self, tree: &dyn Tree) -> Result<Vec<Values>, ReleaseError> {
        let mut layers = Vec::new();
        for file in self.files.iter().cloned() {
            match file {
                ValuesFile::InTree(path) => {
                    let documents = in_tree::values_in_file(tree, &path)?;
                    layers.extend(documents.into_iter().map(Values::Given));
                }
                ValuesFile::InChart {
                    path,
                    may_be_missing,
                } => layers.push(Values::InChart {
                    path,
                    may_be_missing,
                }),
            }
        }
        Ok(layers)
    }

    /// Whether the list takes no more files. If so, that is recorded as a gap.
    fn is_full(&mut self) -> bool {
        let is_full = self.files.len() >= MAX_FILES;
        if is_full {
            self.add_gap(format!("the values files after the first {MAX_FILES}"));
        }
        is_full
    }
}

/// Whether SOPS, git-crypt or Ansible Vault has encrypted the file.
pub(super) fn is_encrypted(tree: &dyn Tree, path: &str) -> bool {
    let bytes = tree.read(path).unwrap_or_default();
    if bytes.starts_with(b"\0GITCRYPT") || bytes.starts_with(b"$ANSIBLE_VAULT") {
        return true;
    }
    if memmem::find(&bytes, b"ENC[").is_none() {
        return false;
    }
    let Documents(documents) = Documents::read(tree, path);
    documents.iter().any(|root| !root["sops"]["mac"].is_null())
}

pub(super) fn is_glob(pattern: &str) -> bool {
    pattern.contains(GLOB_MARKS)
}

/// What a `*` in a glob matches.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Star {
    StaysInFolder,
    CrossesFolders,
}

/// `None` if the glob is malformed.
pub(super) fn glob(pattern: &str, star: Star) -> Option<GlobMatcher> {
    // The matcher panics on a glob that is too large to compile.
    const MAX_GLOB_BYTES: usize = 512;
    if pattern.len() > MAX_GLOB_BYTES || pattern.matches('{').count() > 16 {
        return None;
    }
    let glob = GlobBuilder::new(pattern)
        .literal_separator(star == Star::StaysInFolder)
        .build();
    Some(glob.ok()?.compile_matcher())
}

/// The deepest folder that holds all that a glob can match.
pub(super) fn fixed_folder(pattern: &str) -> &str {
    folder(pattern.split(GLOB_MARKS).next().unwrap_or_default())
}

fn matching_files(tree: &dyn Tree, pattern: &str) -> Vec<Arc<str>> {
    let Some(matcher) = glob(pattern, Star::StaysInFolder) else {
        return Vec::new();
    };
    let mut paths = tree.paths_under(fixed_folder(pattern));
    paths.retain(|path| matcher.is_match(&**path));
    paths
}
