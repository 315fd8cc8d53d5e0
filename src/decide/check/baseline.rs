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
    /// What was skipped, and why.
    skips: HashSet<(String, String)>,
}

impl Baseline {
    pub fn new<'a>(revision: &str, subjects: impl IntoIterator<Item = &'a Subject>) -> Self {
        let mut baseline = Self {
            revision: revision.into(),
            ..Self::default()
        };
        for subject in subjects {
            match subject.image() {
                Some(image) => baseline.references.extend([identity(image)]),
                None => baseline.words.extend(subject.text().map(String::from)),
            }
            baseline.skips.extend(skip(subject));
        }
        baseline
    }

    /// Takes in a file that could not be scanned, then or now. Breaking, moving or mending one brings no new image.
    pub fn add_text(&mut self, text: &str) {
        self.words.extend(words(text).map(String::from));
    }

    pub fn holds(&self, subject: &Subject) -> bool {
        let is_known = |word: &str| self.words.contains(word);
        let Some(image) = subject.image() else {
            return subject.text().is_some_and(is_known);
        };
        let written_apart = is_known(image.typed_name())
            && image.tag().is_some_and(|tag| is_known(tag.as_str()))
            && image
                .digest()
                .is_none_or(|digest| is_known(digest.as_str()));
        self.references.contains(&identity(image)) || is_known(&image.to_string()) || written_apart
    }

    /// Whether the same text was skipped for the same reason.
    pub fn skipped(&self, subject: &Subject) -> bool {
        skip(subject).is_some_and(|skip| self.skips.contains(&skip))
    }

    /// Whether a file that cannot be scanned may name an image that is new: a new word follows `image` or `tag`.
    pub fn may_lack_an_image_in(&self, text: &str) -> bool {
        let is_key = |word: &str| {
            ["image", "tag", "repository", "digest"]
                .iter()
                .any(|key| word.ends_with(key))
        };
        let is_new = |word: &str| {
            !self.words.contains(word)
                && !word
                    .parse()
                    .is_ok_and(|image| self.references.contains(&identity(&image)))
        };
        let mut pairs = words(text).zip(words(text).skip(1));
        pairs.any(|(key, value)| is_key(&key.to_ascii_lowercase()) && is_new(value))
    }
}

/// `nginx` and `docker.io/library/nginx:latest` are one reference.
fn identity(image: &Reference) -> (Name, Tag, Option<Digest>) {
    (
        image.name().clone(),
        image.tag_or_latest(),
        image.digest().cloned(),
    )
}

fn skip(subject: &Subject) -> Option<(String, String)> {
    let Subject::Skipped { text, reason, .. } = subject else {
        return None;
    };
    Some((text.clone(), reason.clone()))
}

fn words(text: &str) -> impl Iterator<Item = &str> {
    let uncommented = text
        .split(['\n', '\r'])
        .filter_map(|line| line.split('#').next());
    let words = uncommented
        .flat_map(|line| line.split(|c: char| c.is_whitespace() || "\"',[]{}".contains(c)));
    words
        .map(|word| word.trim_matches(':'))
        .filter(|word| !word.is_empty())
}
