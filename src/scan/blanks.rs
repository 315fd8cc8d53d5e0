//! Keys that a pasted blank has spoilt. They look right, and to YAML they are other keys, or none.

use super::findings::{Finding, Findings};
use super::source::{self, Source};
use super::{formats, value};
use crate::text::yaml::Document;

/// Reports each key that would lead to an image, but for a blank beside it or its colon.
pub fn report(source: &Source, findings: &mut Findings) {
    let may_hide_one =
        || source.mentions("mage") && !source.text.is_ascii() && source.text.contains(is_odd);
    if !source::is_yaml(source.path) || !may_hide_one() {
        return;
    }
    for scalar in source.documents().iter().flat_map(Document::plain_scalars) {
        let Some((key, blank)) = scalar.text().map(value::clipped).and_then(spoilt_key) else {
            continue;
        };
        let reason = format!(
            "U+{:04X} stands beside `{key}`, and YAML takes it for no space; retype it",
            u32::from(blank)
        );
        findings.add(Finding::guess(
            formats::of_path(source.path),
            scalar.offset(),
            value::skipped(key, &reason),
        ));
    }
}

/// The key that `text` is or starts with, and the blank.
fn spoilt_key(text: &str) -> Option<(&str, char)> {
    let (written, rest) = text.split_once(':').unwrap_or((text, ""));
    let blank = written
        .chars()
        .chain(rest.chars().next())
        .find(|&character| is_odd(character))?;
    let key = written.trim_matches(|character| character == ' ' || is_odd(character));
    let leads_to_image = matches!(
        key,
        "containers" | "digest" | "image" | "images" | "newTag" | "repository" | "tag"
    ) || ((key.ends_with("Image") || key.ends_with("Containers"))
        && key.chars().all(char::is_alphanumeric));
    leads_to_image.then_some((key, blank))
}

/// A no-break, wide or zero-width space.
fn is_odd(character: char) -> bool {
    (character.is_whitespace() && !character.is_ascii())
        || matches!(character, '\u{200b}' | '\u{2060}' | '\u{feff}')
}
