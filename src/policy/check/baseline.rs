//! What stood in the tree at the revision of `check --since`, in any file.

use std::collections::HashSet;

use crate::image::{Digest, Name, Reference, Tag};
use crate::scan::Subject;

#[derive(Debug, Default)]
pub struct Baseline {
    pub revision: String,
    references: HashSet<(Name, Tag, Option<Digest>)>,
    /// What was written where no reference could be read, and the words of files that could not be scanned.
    words: HashSet<String>,
}

impl Baseline {
    pub fn new<'a>(revision: &str, subjects: impl IntoIterator<Item = &'a Subject>) -> Self {
        let mut baseline = Self { revision: revision.into(), ..Self::default() };
        for subject in subjects {
            match subject {
                Subject::Image(image) | Subject::Skipped { image: Some(image), .. } => {
                    baseline.references.insert(identity(image))
                }
                Subject::Skipped { text, .. } | Subject::Malformed { text, .. } => baseline.words.insert(text.clone()),
            };
        }
        baseline
    }

    /// Takes in a file that could not be scanned, then or now. Breaking, moving or mending one brings no new image.
    pub fn add_text(&mut self, text: &str) {
        self.words.extend(words(text).map(String::from));
    }

    pub fn holds(&self, subject: &Subject) -> bool {
        match subject {
            Subject::Image(image) | Subject::Skipped { image: Some(image), .. } => {
                let is_known = |word: &str| self.words.contains(word);
                let written_apart = is_known(image.typed_name())
                    && image.tag().is_some_and(|tag| is_known(tag.as_str()))
                    && image.digest().is_none_or(|digest| is_known(digest.as_str()));
                self.references.contains(&identity(image)) || is_known(&image.to_string()) || written_apart
            }
            Subject::Skipped { text, .. } | Subject::Malformed { text, .. } => self.words.contains(text),
        }
    }

    /// Whether a file that cannot be scanned may name an image that is new: a new word follows `image` or `tag`.
    pub fn may_lack_an_image_in(&self, text: &str) -> bool {
        let is_key = |word: &str| ["image", "tag", "repository", "digest"].iter().any(|key| word.ends_with(key));
        let is_new = |word: &str| {
            !self.words.contains(word) && !word.parse().is_ok_and(|image| self.references.contains(&identity(&image)))
        };
        let mut pairs = words(text).zip(words(text).skip(1));
        pairs.any(|(key, value)| is_key(&key.to_ascii_lowercase()) && is_new(value))
    }
}

/// `nginx` and `docker.io/library/nginx:latest` are one reference.
fn identity(image: &Reference) -> (Name, Tag, Option<Digest>) {
    (image.name().clone(), image.tag_or_latest(), image.digest().cloned())
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let uncommented = text.split(['\n', '\r']).filter_map(|line| line.split('#').next());
    let words = uncommented.flat_map(|line| line.split(|c: char| c.is_whitespace() || "\"',[]{}".contains(c)));
    words.map(|word| word.trim_matches(':')).filter(|word| !word.is_empty())
}
