//! Reads what a marker says: the words after `tagpin:`, or the JSON of a Flux marker.

use std::collections::BTreeMap;
use std::ops::Range;

use super::comment::{Comment, FLUX_KEYWORD, Part};
use super::{Marker, Pause, lookalike};
use crate::image::Reference;
use crate::scan::value;

/// The directives that take no value.
const DIRECTIVES: [&str; 3] = ["track", "pause", "ignore"];
const UNTIL: &str = "until=";
const REASON: &str = "reason=";
const SEPARATORS: [char; 4] = [' ', '\t', ',', ';'];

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

/// One word of a marker. A quoted `reason="…"` is one word, whatever it holds.
pub struct Word<'a> {
    pub span: Range<usize>,
    text: &'a str,
}

impl Word<'_> {
    pub fn is_directive(&self) -> bool {
        self.text.contains('=') || DIRECTIVES.contains(&self.text)
    }

    pub fn is_of_pause(&self) -> bool {
        self.text == "pause" || self.text.starts_with(UNTIL) || self.text.starts_with(REASON)
    }
}

/// The words of `text` from the offset `start` to the end of the marker.
pub fn words(text: &str, start: usize) -> Vec<Word<'_>> {
    let mut words = Vec::new();
    let mut offset = start;
    while let Some(rest) = text.get(offset..) {
        let Some(mut span) = word_spans(up_to_terminator(rest), offset).next() else {
            break;
        };
        if let Some(length) = quoted_reason_length(&text[span.start..]) {
            span.end = span.start + length;
        }
        offset = span.end;
        words.push(Word {
            text: &text[span.clone()],
            span,
        });
    }
    words
}

/// Where each word of `text` is, if `text` starts at the offset `start`. Unlike [`words`], this
/// knows nothing of quotes or of where a comment ends.
pub fn word_spans(text: &str, start: usize) -> impl Iterator<Item = Range<usize>> {
    let mut next_start = start;
    text.split(SEPARATORS).filter_map(move |word| {
        let span = next_start..next_start + word.len();
        next_start = span.end + 1;
        (!word.is_empty()).then_some(span)
    })
}

fn quoted_reason_length(text: &str) -> Option<usize> {
    let quoted = text.strip_prefix(REASON)?.strip_prefix('"')?;
    let after = &quoted[quoted.find('"')? + 1..];
    Some(text.len() - after.len())
}

/// Reads `text`, which follows `tagpin:`, into `comment`. Returns false if it is only prose.
pub fn read_tagpin(text: &str, context: Context, comment: &mut Comment) -> bool {
    let words = words(text, 0);
    let first = words.first().map_or("", |word| word.text);
    if !read_directive(first, &mut comment.marker) {
        // If more words follow, `lookalike` tells a slip from a sentence.
        let is_lone_typo = resembles_directive(first) && words.len() == 1;
        let is_marker = context == Context::OwnComment || is_lone_typo;
        if is_marker {
            comment.mistake = Some(not_understood(first));
        }
        return is_marker;
    }
    let marker_end = words.last().map_or(0, |word| word.span.end);
    for word in words.iter().skip(1) {
        if read_directive(word.text, &mut comment.marker) {
            continue;
        }
        // What follows the directives is a note for people, unless it looks like one more.
        let is_guarded = comment.marker.pause.is_some() || comment.marker.ignore;
        if word.text.contains('=') || (!is_guarded && lookalike::is_misspelt_guard(word.text)) {
            comment.mistake = Some(not_understood(word.text));
        } else if let Some(pause) = &mut comment.marker.pause {
            let note = &text[word.span.start..marker_end];
            pause.reason.get_or_insert_with(|| value::excerpt(note));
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
            "track" => marker.track = true,
            "pause" => marker.pause = Some(Pause::default()),
            "ignore" => marker.ignore = true,
            _ => return false,
        }
        return true;
    };
    // A reason between double quotes may itself start or end with a single one.
    let quote = if quoted.starts_with('"') { '"' } else { '\'' };
    let name = quoted.trim_matches(['"', quote]);
    match key {
        "policy" if !name.is_empty() => marker.policies.push(value::excerpt(name)),
        "image" if is_name_alone(name) => marker.image = Some(name.into()),
        _ => return read_detail_of_pause(key, name, marker).is_some(),
    }
    true
}

/// Records the `until=` or `reason=` that follows a `pause`. `None` if this is neither.
fn read_detail_of_pause(key: &str, text: &str, marker: &mut Marker) -> Option<()> {
    let pause = marker.pause.as_mut()?;
    match key {
        "until" => pause.until = Some(Pause::parse_time(text)?),
        "reason" => pause.reason = Some(value::excerpt(text)),
        _ => return None,
    }
    Some(())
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
    word.contains('=') || DIRECTIVES.into_iter().any(is_typo_of)
}

fn not_understood(word: &str) -> String {
    if word.starts_with(UNTIL) {
        return format!(
            "its marker `{}` is not understood; write it after `pause`, as `until=2030-01-31` or \
             `until=2030-01-31T18:00:00Z`",
            value::excerpt(word)
        );
    }
    format!(
        "its marker `{}` is not understood; write `track`, `image=NAME`, `policy=NAME`, `pause` \
         or `ignore` after `tagpin:`",
        value::excerpt(word)
    )
}
