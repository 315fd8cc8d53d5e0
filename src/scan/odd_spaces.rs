//! Reports keys that have a no-break or zero-width space beside them, as pasted text often does.
//!
//! Such a key looks right, but YAML reads it as another key or as none, so no format finds its
//! image.

use super::finding::Finding;
use super::findings::Findings;
use super::source::Source;
use super::{formats, paths, value};
use crate::text::yaml::Document;

/// A key that would lead to an image, and the odd space beside it or its colon.
struct SpoiltKey<'a> {
    key: &'a str,
    space: char,
}

/// Adds a skipped finding for each spoilt key of a YAML file.
pub fn report(source: &Source, findings: &mut Findings) {
    if !paths::is_yaml(source.path) || !may_have_spoilt_key(source) {
        return;
    }
    for scalar in source.documents().iter().flat_map(Document::plain_scalars) {
        let Some(text) = scalar.text() else {
            continue;
        };
        let Some(SpoiltKey { key, space }) = spoilt_key(value::clipped(text)) else {
            continue;
        };
        let reason = format!(
            "U+{:04X} is next to `{key}`, and YAML does not read it as a space; replace it \
             with a plain space",
            u32::from(space)
        );
        let format = formats::of_path(source.path);
        let subject = value::skipped(key, &reason);
        findings.add(Finding::guess(format, scalar.offset(), subject));
    }
}

fn may_have_spoilt_key(source: &Source) -> bool {
    // One search for `mage` finds both `image` and `Image`.
    source.mentions("mage") && !source.text.is_ascii() && source.text.contains(is_odd_space)
}

/// The spoilt key that `text` is, or starts with.
fn spoilt_key(text: &str) -> Option<SpoiltKey<'_>> {
    let (before_colon, after_colon) = text.split_once(':').unwrap_or((text, ""));
    let mut around_key = before_colon.chars().chain(after_colon.chars().next());
    let space = around_key.find(|&character| is_odd_space(character))?;
    let key = before_colon.trim_matches(|character| character == ' ' || is_odd_space(character));
    leads_to_image(key).then_some(SpoiltKey { key, space })
}

fn leads_to_image(key: &str) -> bool {
    let is_known = matches!(
        key,
        "containers" | "digest" | "image" | "images" | "newTag" | "repository" | "tag"
    );
    let has_known_end = key.ends_with("Image") || key.ends_with("Containers");
    is_known || (has_known_end && key.chars().all(char::is_alphanumeric))
}

/// Whether this is a no-break, wide or zero-width space.
pub fn is_odd_space(character: char) -> bool {
    let is_zero_width = matches!(character, '\u{200b}' | '\u{2060}' | '\u{feff}');
    is_zero_width || (character.is_whitespace() && !character.is_ascii())
}
