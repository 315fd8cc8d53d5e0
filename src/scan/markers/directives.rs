//! Reads what a marker says: the words after `tagpin:`, or the JSON of a Flux marker.

use std::collections::BTreeMap;

use super::comment::{Comment, FLUX_KEYWORD, Part};
use super::{Marker, lookalike};
use crate::image::Reference;
use crate::scan::value;

/// The directives end where their comment closes, or where another one starts.
const TERMINATORS: [&str; 5] = ["*/", "-->", "#}", " #", " //"];

/// A word that is this many edits from a directive, or fewer, is taken for a typo.
const MAX_TYPO_DISTANCE: usize = 2;

/// Where `tagpin:` stands, which decides whether an unknown word after it is a mistake.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Context {
    /// It opens a comment after some code, so it is surely meant as a marker.
    OwnComment,
    /// It may be a part of a sentence, so it is a marker only if a directive or a typo follows.
    MaybeProse,
}

/// Reads `text`, which follows `tagpin:`, into `comment`. Returns false if it is only prose.
pub fn read_tagpin(text: &str, context: Context, comment: &mut Comment) -> bool {
    let mut words = up_to_terminator(text)
        .split([' ', '\t', ',', ';'])
        .filter(|word| !word.is_empty());

    let first = words.next().unwrap_or_default();
    if !read_directive(first, &mut comment.marker) {
        // If more words follow, `lookalike` tells a slip from a sentence.
        let is_lone_typo = resembles_directive(first) && words.next().is_none();
        let is_marker = context == Context::OwnComment || is_lone_typo;
        if is_marker {
            comment.mistake = Some(not_understood(first));
        }
        return is_marker;
    }
    for word in words {
        if read_directive(word, &mut comment.marker) {
            continue;
        }
        // What follows the directives is a note for people, unless it looks like one more.
        let is_guarded = comment.marker.pause || comment.marker.ignore;
        if word.contains('=') || (!is_guarded && lookalike::is_misspelt_guard(word)) {
            comment.mistake = Some(not_understood(word));
        }
        break;
    }
    true
}

/// Reads `{"$imagepolicy": "NAMESPACE:NAME[:PART]"}` into `comment`.
pub fn read_flux(json: &str, comment: &mut Comment) {
    const MISTAKE: &str = "its Flux marker is not understood; write \
        {\"$imagepolicy\": \"NAMESPACE:NAME\"}, and nothing after it";
    let object: BTreeMap<String, String> = serde_json::from_str(json).unwrap_or_default();
    let id = object.get(FLUX_KEYWORD).map_or("", String::as_str);
    let segments: Vec<&str> = id.split(':').collect();
    let (namespace, name, part) = match segments[..] {
        [namespace, name] => (namespace, name, Part::Whole),
        [namespace, name, "name"] => (namespace, name, Part::Name),
        [namespace, name, "tag"] => (namespace, name, Part::Tag),
        [namespace, name, "digest"] => (namespace, name, Part::Digest),
        _ => {
            comment.mistake = Some(MISTAKE.into());
            return;
        }
    };
    comment.part = part;
    comment.marker.flux = Some(value::excerpt(&format!("{namespace}:{name}")));
}

fn up_to_terminator(text: &str) -> &str {
    let ends = TERMINATORS.iter().filter_map(|end| text.find(end));
    match ends.min() {
        Some(end) => &text[..end],
        None => text,
    }
}

/// Records one directive in `marker`. Returns false if `word` is none.
fn read_directive(word: &str, marker: &mut Marker) -> bool {
    let Some((key, quoted)) = word.split_once('=') else {
        match word {
            // That there is a marker is all that `track` says.
            "track" => {}
            "pause" => marker.pause = true,
            "ignore" => marker.ignore = true,
            _ => return false,
        }
        return true;
    };
    let name = quoted.trim_matches(['"', '\'']);
    match key {
        "policy" if !name.is_empty() => marker.policies.push(value::excerpt(name)),
        "image" if is_name_alone(name) => marker.image = Some(name.into()),
        _ => return false,
    }
    true
}

/// Whether `text` is an image's name with neither tag nor digest.
fn is_name_alone(text: &str) -> bool {
    text.parse::<Reference>()
        .is_ok_and(|image| image.typed_name() == text)
}

/// Whether `word` is a directive, or is surely meant as one.
pub fn resembles_directive(word: &str) -> bool {
    let lower_case = word.to_lowercase();
    let is_typo_of = |directive| strsim::osa_distance(&lower_case, directive) <= MAX_TYPO_DISTANCE;
    word.contains('=') || ["track", "pause", "ignore"].into_iter().any(is_typo_of)
}

fn not_understood(word: &str) -> String {
    format!(
        "its marker `{}` is not understood; write `track`, `image=NAME`, `policy=NAME`, `pause` \
         or `ignore` after `tagpin:`",
        value::excerpt(word)
    )
}
