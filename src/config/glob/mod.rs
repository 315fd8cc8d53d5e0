//! Patterns in which `*` stops at `/` and `**` does not.
//!
//! This file reads one pattern, for paths, repositories or images. `list` holds the patterns of
//! one key, and `index` searches the lists of many policies at once.

mod index;
mod list;
#[cfg(test)]
mod tests;

use std::collections::HashSet;
use std::iter;
use std::str::FromStr;

use globset::{GlobBuilder, GlobSet};

pub(super) use self::index::GlobIndex;
pub use self::list::Globs;
use crate::image::{Name, ParseError, Reference};

/// The characters that make text a glob rather than a literal name.
pub(super) const WILDCARDS: [char; 4] = ['*', '?', '[', '{'];

/// A kind of pattern.
pub trait Pattern: AsRef<globset::Glob> {
    /// True if a pattern that matches a folder matches all that is below it.
    const COVERS_FOLDERS: bool = false;
}

/// A pattern for the paths of a tree. If it names a folder, it means all below that folder.
#[derive(Debug, Clone)]
pub struct Glob(globset::Glob);

parsed_from_text!(
    Glob,
    "A path or a glob: `*` stops at `/` and `**` does not. A folder means all below it."
);

/// A pattern for the names of repositories.
#[derive(Debug, Clone)]
pub struct NameGlob(globset::Glob);

parsed_from_text!(NameGlob, "A glob: `*` stops at `/` and `**` does not.");

/// A pattern for canonical image names. Docker Hub's defaults are filled in as they are for a name,
/// so `nginx*` matches `docker.io/library/nginx-unprivileged`.
#[derive(Debug, Clone)]
pub struct ImageGlob(globset::Glob);

parsed_from_text!(
    ImageGlob,
    "An image name or a glob of names. `nginx` is `docker.io/library/nginx`."
);

/// Why a pattern, or a list of patterns, cannot be used.
#[derive(Debug, thiserror::Error)]
pub enum GlobError {
    #[error("an empty pattern matches nothing; write `**` to match everything")]
    Empty,
    #[error("{pattern:?} is not a glob: {}; correct it, or escape with `\\`", source.kind())]
    Syntax {
        pattern: String,
        source: globset::Error,
    },
    #[error("{pattern:?} has a tag or digest, but policies select by name; leave that part out")]
    HasTagOrDigest { pattern: String },
    /// An image pattern has no wildcard, and is not a valid name either.
    #[error(transparent)]
    InvalidName(#[from] ParseError),
    #[error("{source}; use fewer or simpler patterns")]
    ListTooLarge { source: globset::Error },
}

impl FromStr for Glob {
    type Err = GlobError;

    /// Every path starts at the root, so `./apps` and `/apps` are `apps`, and `.` is everything.
    /// `apps/` can only mean what lies under `apps`, so it is read as `apps/**`.
    fn from_str(text: &str) -> Result<Self, GlobError> {
        if text.is_empty() {
            return Err(GlobError::Empty);
        }
        let mut parts: Vec<&str> = text.split('/').collect();
        parts.retain(|part| !matches!(*part, "" | "."));
        if parts.is_empty() || text.ends_with('/') {
            parts.push("**");
        }
        compile(&parts.join("/")).map(Self)
    }
}

impl Globs<Glob> {
    /// The same patterns, starting at `folder` in place of the root.
    pub(super) fn inside(&self, folder: &str) -> Result<Self, GlobError> {
        let prefix = globset::escape(&folder.replace('\\', "\\\\"));
        let mut patterns = Vec::new();
        for pattern in self.patterns() {
            patterns.push(Glob(compile(&format!("{prefix}/{pattern}"))?));
        }
        Self::new(patterns)
    }
}

impl FromStr for NameGlob {
    type Err = GlobError;

    /// `team/` is read as `team/**`.
    fn from_str(text: &str) -> Result<Self, GlobError> {
        let relative = text.trim_start_matches("./").trim_start_matches('/');
        let mut pattern = relative.to_owned();
        if text.ends_with('/') {
            pattern.push_str("**");
        }
        compile(&pattern).map(Self)
    }
}

impl FromStr for ImageGlob {
    type Err = GlobError;

    fn from_str(text: &str) -> Result<Self, GlobError> {
        if let Ok(name) = Name::parse_image_or_chart(text) {
            // The brackets of an IPv6 host must not be read as a class of characters.
            return compile(&globset::escape(name.as_str())).map(Self);
        }
        let last_part = text.rsplit('/').next().unwrap_or(text);
        if last_part.contains([':', '@']) {
            return Err(GlobError::HasTagOrDigest {
                pattern: text.into(),
            });
        }
        // Text with no wildcard was meant as a name, so the error says why it is not one.
        if !text.contains(WILDCARDS)
            && let Err(error) = text.parse::<Reference>()
        {
            return Err(GlobError::InvalidName(error));
        }
        compile(&with_docker_hub_defaults(text)).map(Self)
    }
}

/// Fills in Docker Hub's host and `library/`, unless a wildcard may stand for the host.
fn with_docker_hub_defaults(pattern: &str) -> String {
    let may_match_any_host = match pattern.split_once('/') {
        Some((first_part, _)) => first_part.contains(WILDCARDS),
        None => pattern.starts_with('*'),
    };
    if may_match_any_host {
        return pattern.to_owned();
    }
    if pattern.ends_with("/**") {
        // `docker.io/**` is all of Docker Hub, not only its `library`. A further slash keeps
        // `expand` from taking `**` for the name of an official image.
        let expanded = Name::expand(&format!("{pattern}/"));
        return expanded.trim_end_matches('/').to_owned();
    }
    Name::expand(pattern)
}

fn compile(pattern: &str) -> Result<globset::Glob, GlobError> {
    if pattern.is_empty() {
        return Err(GlobError::Empty);
    }
    GlobBuilder::new(pattern)
        .literal_separator(true)
        .backslash_escape(true)
        .build()
        .map_err(|source| GlobError::Syntax {
            pattern: pattern.into(),
            source,
        })
}

/// The texts that a pattern may match in order to match `text`: the text itself and, if the pattern
/// `covers_folders`, each folder above it.
fn candidates(text: &str, covers_folders: bool) -> impl Iterator<Item = &str> {
    iter::successors(Some(text), move |text| {
        let (folder, _) = text.rsplit_once('/')?;
        covers_folders.then_some(folder)
    })
}

/// The paths of these files and of the folders above them, each once.
pub fn files_and_folders<'a>(files: impl IntoIterator<Item = &'a str>) -> Vec<&'a str> {
    let all = files.into_iter().flat_map(|path| candidates(path, true));
    let distinct: HashSet<&str> = all.collect();
    distinct.into_iter().collect()
}

impl Pattern for Glob {
    const COVERS_FOLDERS: bool = true;
}

impl Pattern for NameGlob {}

impl Pattern for ImageGlob {}

impl AsRef<globset::Glob> for NameGlob {
    fn as_ref(&self) -> &globset::Glob {
        &self.0
    }
}

impl AsRef<globset::Glob> for Glob {
    fn as_ref(&self) -> &globset::Glob {
        &self.0
    }
}

impl AsRef<globset::Glob> for ImageGlob {
    fn as_ref(&self) -> &globset::Glob {
        &self.0
    }
}

/// For each pattern of the set, whether it matches one of the `texts` itself.
fn matched_patterns(set: &GlobSet, texts: &[&str]) -> Vec<bool> {
    let mut is_matched = vec![false; set.len()];
    let mut unmatched_count = set.len();
    for text in texts {
        if unmatched_count == 0 {
            break;
        }
        for position in set.matches(text) {
            if !is_matched[position] {
                is_matched[position] = true;
                unmatched_count -= 1;
            }
        }
    }
    is_matched
}
