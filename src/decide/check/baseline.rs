//! What stood in the tree at the revision of `check --since`, in any file.

use std::collections::{HashMap, HashSet};
use std::sync::Arc;

use crate::history::KnownSigners;
use crate::image::{Digest, Name, Reference, Tag};
use crate::scan::{Site, Subject};

/// A key that ends with one of these is taken to name an image, in a file that cannot be scanned.
const IMAGE_KEY_ENDINGS: [&str; 4] = ["image", "tag", "repository", "digest"];

/// The references that a tree had at an earlier revision. `check --since` passes over those, so
/// that a change is blamed only for what it adds.
#[derive(Debug, Default)]
pub struct Baseline {
    /// The revision, as the user named it.
    pub revision: String,
    references: HashSet<CanonicalReference>,
    /// What each image was pinned to, and in which file.
    pins: HashMap<Name, Vec<(Arc<str>, Reference)>>,
    /// Who signed those pins, as far as the daemon remembers.
    pub signers: KnownSigners,
    /// The text of each site at which no reference could be read, and the words of the files that
    /// could not be scanned.
    words: HashSet<String>,
    skips: HashSet<Skip>,
    marker_mistakes: HashSet<Skip>,
    /// The images that its containers ran, as far as the tree has been rendered.
    deployed: HashSet<CanonicalReference>,
}

/// A reference without its spelling: `nginx` and `docker.io/library/nginx:latest` are the same one.
#[derive(Debug, PartialEq, Eq, Hash)]
struct CanonicalReference {
    name: Name,
    tag: Tag,
    digest: Option<Digest>,
}

/// The text of a skipped site, and why it was skipped.
#[derive(Debug, PartialEq, Eq, Hash)]
struct Skip {
    text: String,
    reason: String,
}

impl Baseline {
    pub fn new<'a>(revision: &str, sites: impl IntoIterator<Item = &'a Site>) -> Self {
        let mut baseline = Self {
            revision: revision.into(),
            ..Self::default()
        };
        for site in sites {
            baseline.marker_mistakes.extend(Skip::of_marker(site));
            let subject = &site.subject;
            if let Some(image) = subject.image() {
                baseline.references.insert(CanonicalReference::of(image));
                if image.digest().is_some() || site.is_version_alone() {
                    let pins = baseline.pins.entry(image.name().clone()).or_default();
                    pins.push((Arc::clone(&site.path), image.clone()));
                }
            } else if let Some(text) = subject.text() {
                baseline.words.insert(text.into());
            }
            if let Some(skip) = Skip::of(subject) {
                baseline.skips.insert(skip);
            }
        }
        baseline
    }

    /// Adds the old text of a file that could not be scanned, then or now. Breaking, moving or
    /// mending such a file brings no new image.
    pub fn add_text(&mut self, text: &str) {
        self.words.extend(words(text).map(String::from));
    }

    /// What the file at `path` had pinned this image to. If it had not, what any other file had.
    pub(super) fn replaced_by(&self, path: &str, image: &Name) -> Vec<&Reference> {
        let mut pins = Vec::from_iter(self.pins.get(image).into_iter().flatten());
        if pins.iter().any(|(pin_path, _)| **pin_path == *path) {
            pins.retain(|(pin_path, _)| **pin_path == *path);
        }
        pins.into_iter().map(|(_, reference)| reference).collect()
    }

    /// Adds an image that only a rendering of the tree shows.
    pub fn add_reference(&mut self, image: &Reference) {
        self.references.insert(CanonicalReference::of(image));
    }

    /// Adds the image of a container that the tree deployed.
    pub fn add_deployed(&mut self, image: &Reference) {
        self.add_reference(image);
        self.deployed.insert(CanonicalReference::of(image));
    }

    pub fn had_deployed(&self, image: &Reference) -> bool {
        self.deployed.contains(&CanonicalReference::of(image))
    }

    /// Whether the tree already had this reference, or this text if it is no reference.
    pub fn had(&self, subject: &Subject) -> bool {
        let Some(image) = subject.image() else {
            return subject.text().is_some_and(|text| self.words.contains(text));
        };
        self.references.contains(&CanonicalReference::of(image))
            || self.words.contains(&image.to_string())
            || self.had_each_part_of(image)
    }

    /// Whether the same text was skipped for the same reason.
    pub(super) fn had_skipped(&self, subject: &Subject) -> bool {
        Skip::of(subject).is_some_and(|skip| self.skips.contains(&skip))
    }

    /// Whether the same text had the same misspelt marker.
    pub(super) fn had_marker_mistake(&self, site: &Site) -> bool {
        Skip::of_marker(site).is_some_and(|skip| self.marker_mistakes.contains(&skip))
    }

    /// Whether a file that cannot be scanned may name an image that the baseline lacks. It may if a
    /// new word follows a key such as `image` or `tag`.
    pub fn may_lack_an_image_in(&self, text: &str) -> bool {
        let next_words = words(text).skip(1);
        let mut pairs = words(text).zip(next_words);
        pairs.any(|(key, value)| is_image_key(key) && !self.had_word(value))
    }

    /// Whether the name, tag and digest were all there as words, as Helm values write them apart.
    fn had_each_part_of(&self, image: &Reference) -> bool {
        let had_name = self.words.contains(image.typed_name());
        let had_tag = image
            .tag()
            .is_some_and(|tag| self.words.contains(tag.as_str()));
        let had_digest = image
            .digest()
            .is_none_or(|digest| self.words.contains(digest.as_str()));
        had_name && had_tag && had_digest
    }

    fn had_word(&self, word: &str) -> bool {
        if self.words.contains(word) {
            return true;
        }
        let Ok(image) = word.parse::<Reference>() else {
            return false;
        };
        self.references.contains(&CanonicalReference::of(&image))
    }
}

impl CanonicalReference {
    fn of(image: &Reference) -> Self {
        Self {
            name: image.name().clone(),
            tag: image.tag_or_latest(),
            digest: image.digest().cloned(),
        }
    }
}

impl Skip {
    /// `None` if the site has no misspelt marker.
    fn of_marker(site: &Site) -> Option<Self> {
        Some(Self {
            reason: site.marker_mistake()?.into(),
            text: site.subject.text().unwrap_or_default().into(),
        })
    }

    /// `None` if the subject is not skipped.
    fn of(subject: &Subject) -> Option<Self> {
        let Subject::Skipped { text, reason, .. } = subject else {
            return None;
        };
        Some(Self {
            text: text.clone(),
            reason: reason.clone(),
        })
    }
}

fn is_image_key(word: &str) -> bool {
    let word = word.to_ascii_lowercase();
    IMAGE_KEY_ENDINGS
        .iter()
        .any(|ending| word.ends_with(ending))
}

/// Splits YAML or JSON that does not parse into keys and values, roughly. Comments are left out.
fn words(text: &str) -> impl Iterator<Item = &str> {
    let lines = text.split(['\n', '\r']);
    let uncommented = lines.filter_map(|line| line.split('#').next());
    uncommented
        .flat_map(|line| line.split(is_separator))
        .map(|word| word.trim_matches(':'))
        .filter(|word| !word.is_empty())
}

fn is_separator(character: char) -> bool {
    character.is_whitespace() || "\"',[]{}".contains(character)
}
