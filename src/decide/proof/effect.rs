//! Traces the differences between two renderings to the edits that were made between them.
//!
//! Many edits are tried in one rendering. Each writes a digest, and is known by that digest wherever
//! it shows. A difference that holds none is unexplained.

use std::collections::BTreeSet;

use super::Harm;
use super::rendering::{Difference, Field, Rendering};
use crate::image::{Name, Pin, Reference, Tag};

/// A label holds 63 characters, so a chart may cut a digest short. This many digits identify it.
const IDENTIFYING_DIGITS: usize = 8;

/// What one edit is meant to do: to have the image that ran as `old_tag` run as `pin`.
#[derive(Debug, Clone)]
pub struct Intent {
    pub old_tag: Tag,
    pub pin: Pin,
    pub strictness: Strictness,
}

/// How much else an edit may change.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Strictness {
    /// It adds a first digest, and must change nothing but its image.
    OnlyImage,
    /// It replaces a tag or a digest, so whatever shows those will change too. It must still not put
    /// its digest where that cannot work.
    NoHarm,
}

/// What one edit did.
#[derive(Debug, Clone, Default)]
pub struct Effect {
    /// The images that took its digest, as the chart spells their names.
    pub images: Vec<Reference>,
    /// The fields in which they stand.
    pub fields: BTreeSet<Field>,
    /// The first harm that it did.
    pub harm: Option<Harm>,
}

/// Which names are taken for copies of one image, with the same digests.
#[derive(Debug, Clone, Copy)]
pub enum Copies {
    None,
    /// Those with the same path, behind another host and perhaps a prefix.
    Mirrors,
    /// Those with the same last part, since a person has said which image is meant.
    EndingAlike,
}

impl Copies {
    fn include(self, one: &Name, other: &Name) -> bool {
        let path = |name: &Name| format!("/{}", name.path().trim_start_matches("library/"));
        match self {
            Self::None => false,
            Self::Mirrors => path(one).ends_with(&path(other)) || path(other).ends_with(&path(one)),
            Self::EndingAlike => one.last_part() == other.last_part(),
        }
    }
}

/// The differences between two renderings, by their cause.
#[derive(Debug, Default)]
pub struct Traced {
    /// One for each intent.
    pub effects: Vec<Effect>,
    /// The fields that differ for no known reason. They may just vary from run to run.
    pub unexplained: Vec<Field>,
}

/// What a word that holds an edit's digest turns out to be.
enum Use {
    /// A reference with the intended tag, or with the digest in the place of that tag.
    Image(Reference),
    OtherTag(Reference, Tag),
    NoReference,
}

pub fn trace(before: &Rendering, after: &Rendering, intents: &[Intent]) -> Traced {
    let mut traced = Traced {
        effects: vec![Effect::default(); intents.len()],
        unexplained: Vec::new(),
    };
    for difference in before.differences(after) {
        if !traced.explain(&difference, intents, before) && !difference.field.is_checksum() {
            traced.unexplained.push(difference.field);
        }
    }
    traced
}

impl Traced {
    /// Adds the difference to the effects of the edits whose digests it holds. Returns whether those
    /// account for all of it.
    fn explain(&mut self, difference: &Difference, intents: &[Intent], before: &Rendering) -> bool {
        let old_words = words(&difference.before);
        let new_words = words(&difference.after);
        let words_pair_up = old_words.len() == new_words.len();
        let mut is_explained =
            words_pair_up && separators(&difference.before).eq(separators(&difference.after));
        let mut has_harm = false;
        for (position, new_word) in new_words.iter().enumerate() {
            let old_word = if words_pair_up {
                old_words[position]
            } else {
                ""
            };
            if old_word == *new_word {
                continue;
            }
            let Some((edit, used_as)) = best_use(old_word, new_word, intents) else {
                is_explained = false;
                continue;
            };
            let harm = harm_of(
                &used_as,
                new_word,
                &intents[edit],
                &difference.field,
                before,
            );
            has_harm |= harm.is_some();
            let effect = &mut self.effects[edit];
            effect.harm = effect.harm.take().or(harm);
            match used_as {
                Use::Image(image) if !difference.field.is_label_or_name() => {
                    is_explained &= was_same_image(old_word, &image, &intents[edit]);
                    effect.fields.insert(difference.field.clone());
                    effect.add_image(image);
                }
                Use::OtherTag(image, _) => effect.add_image(image),
                Use::Image(_) | Use::NoReference => {}
            }
        }
        // A harm has its culprit already, so there is no more to find out about this field.
        is_explained || has_harm
    }
}

impl Effect {
    fn add_image(&mut self, image: Reference) {
        if self.images.iter().all(|known| known.name() != image.name()) {
            self.images.push(image);
        }
    }

    /// Takes in what the same edit did in another deployment.
    pub fn absorb(&mut self, other: Self) {
        self.harm = self.harm.take().or(other.harm);
        other
            .images
            .into_iter()
            .for_each(|image| self.add_image(image));
    }

    /// The harm of giving one digest to images of different names, unless they count as `copies`.
    pub fn mixes_images(&self, copies: Copies) -> Option<Harm> {
        let (first, others) = self.images.split_first()?;
        let is_other = |image: &&Reference| !copies.include(first.name(), image.name());
        let other = others.iter().find(is_other)?;
        Some(Harm::SeveralImages {
            one: first.typed_name().into(),
            other: other.typed_name().into(),
        })
    }
}

/// The edit whose digest the new word holds, and how it is used. Two tags may have one digest, so an
/// edit that accounts for the word comes before one that does not.
fn best_use(old_word: &str, new_word: &str, intents: &[Intent]) -> Option<(usize, Use)> {
    let mut best = None;
    for (edit, intent) in intents.iter().enumerate() {
        if !new_word.contains(&intent.pin.digest.hex()[..IDENTIFYING_DIGITS]) {
            continue;
        }
        let used_as = use_of(old_word, new_word, intent);
        if matches!(used_as, Use::Image(_)) {
            return Some((edit, used_as));
        }
        best.get_or_insert((edit, used_as));
    }
    best
}

fn use_of(old_word: &str, new_word: &str, intent: &Intent) -> Use {
    let Some(image) = reference_in(new_word) else {
        return Use::NoReference;
    };
    // `1.2@sha256:…` parses as the image `1.2`, but is only a tag with its digest.
    let is_bare_tag = image.tag().is_none() && image.typed_name() == intent.pin.tag.as_str();
    if is_bare_tag || image.digest() != Some(&intent.pin.digest) {
        return Use::NoReference;
    }
    if let Some(tag) = image.tag().cloned() {
        if tag == intent.pin.tag {
            return Use::Image(image);
        }
        return Use::OtherTag(image, tag);
    }
    // The chart writes the digest in the place of the tag, so only the old word tells whose it is.
    let old_image = reference_in(old_word).filter(|old| old.name() == image.name());
    match old_image.as_ref().map(Reference::tag) {
        Some(Some(tag)) if *tag != intent.old_tag => Use::OtherTag(image, tag.clone()),
        Some(_) => Use::Image(image),
        None => Use::NoReference,
    }
}

fn harm_of(
    used_as: &Use,
    word: &str,
    intent: &Intent,
    field: &Field,
    before: &Rendering,
) -> Option<Harm> {
    let described = || before.describe(field);
    if field.is_label_or_name() {
        // A name or a label can hold some digits of a digest, if the chart has made them fit.
        let has_room = !word.contains(['@', ':']) && intent.strictness == Strictness::NoHarm;
        return (!has_room).then(|| Harm::OtherField { field: described() });
    }
    match used_as {
        Use::Image(_) => None,
        Use::OtherTag(_, tag) => Some(Harm::OtherTag {
            field: described(),
            tag: tag.clone(),
        }),
        Use::NoReference if field.is_image() => Some(Harm::InvalidReference { field: described() }),
        Use::NoReference if intent.strictness == Strictness::OnlyImage => {
            Some(Harm::OtherField { field: described() })
        }
        Use::NoReference => None,
    }
}

/// Whether the old word named the same image, under the intent's old tag or by a digest alone.
fn was_same_image(old_word: &str, image: &Reference, intent: &Intent) -> bool {
    let Some(old) = reference_in(old_word) else {
        return false;
    };
    let had_digest_alone = old.tag().is_none() && old.digest().is_some();
    old.name() == image.name() && (had_digest_alone || old.tag_or_latest() == intent.old_tag)
}

fn reference_in(word: &str) -> Option<Reference> {
    let without_scheme = word.split_once("://").map_or(word, |(_, rest)| rest);
    without_scheme.parse().ok()
}

/// The runs of characters that a reference can have.
fn words(text: &str) -> Vec<&str> {
    text.split(is_separator).collect()
}

fn separators(text: &str) -> impl Iterator<Item = char> {
    text.chars().filter(|character| is_separator(*character))
}

fn is_separator(character: char) -> bool {
    !character.is_ascii_alphanumeric() && !"._-:/@+".contains(character)
}
