//! Writes the text of a new line. Keys and versions come from charts, so each is checked first.

use super::comment::{ADDED, CHART, DEFAULT};
use super::refusal::{RefusalCause, shown};
use super::{NewPin, PinHome, PinSpot, line};
use crate::image::{Pin, Reference};
use crate::scan::markers::TAGPIN_KEYWORD;
use crate::text::yaml::needs_quotes;

const MAX_TEXT_BYTES: usize = 512;
const MAX_KEYS: usize = 64;

/// What a key may hold besides letters and digits. Left out is whatever ends a quoted string,
/// starts a comment, merges a map, or starts a variable for Flux, Argo CD or a template.
const KEY_PUNCTUATION: &str = " !%&()*+,-./:;=?@[]^_|~";
const VERSION_PUNCTUATION: &str = "+-._";
const PREFIX_PUNCTUATION: &str = "-./:@[]_";

/// The characters that mean something in the name of a `--set` argument.
const SET_SYNTAX: [char; 4] = ['.', ',', '=', '['];

/// Checks that a chart's version can stand after `chart=`.
pub fn check_version(version: &str) -> Result<(), RefusalCause> {
    check_text("version", version, VERSION_PUNCTUATION)
}

/// Checks all the text that a pin in values or parameters takes from its chart.
pub fn check_spot(spot: &PinSpot) -> Result<(), RefusalCause> {
    if !(1..=MAX_KEYS).contains(&spot.keys.len()) {
        return Err(RefusalCause::NoKeys);
    }
    for key in &spot.keys {
        check_text("key", key, KEY_PUNCTUATION)?;
    }
    if !spot.prefix.is_empty() {
        check_text("value", &spot.prefix, PREFIX_PUNCTUATION)?;
    }
    check_version(&spot.chart_version)
}

fn check_text(what: &'static str, text: &str, punctuation: &str) -> Result<(), RefusalCause> {
    let is_allowed = |one: char| one.is_ascii_alphanumeric() || punctuation.contains(one);
    let is_safe = (1..=MAX_TEXT_BYTES).contains(&text.len())
        && text.chars().all(is_allowed)
        && !text.contains(TAGPIN_KEYWORD);
    if is_safe {
        return Ok(());
    }
    let text = shown(text);
    Err(RefusalCause::UnsafeText { what, text })
}

/// The keys as Helm's `--set` takes them, such as `a\.b.tag`.
pub fn parameter_name(keys: &[String]) -> String {
    let mut name = String::new();
    for (position, key) in keys.iter().enumerate() {
        if position > 0 {
            name.push('.');
        }
        for character in key.chars() {
            if SET_SYNTAX.contains(&character) {
                name.push('\\');
            }
            name.push(character);
        }
    }
    name
}

/// The `name` with which an entry of `images` selects this image.
pub fn selector_name(image: &Reference) -> String {
    match image.tag() {
        Some(tag) => format!("{}:{tag}", image.typed_name()),
        // The name is a regular expression. Without the `$` it would select every tag, and not lapse.
        None => format!("{}$", image.typed_name()),
    }
}

/// A holder's line, without its indent and dash.
pub fn holder(key: &str) -> String {
    format!("{}: # {TAGPIN_KEYWORD} {ADDED}", quoted_if_needed(key))
}

/// A pin's line, without its indent and dash. Its spot must have been checked.
pub fn pin(pin: &NewPin, image: &Reference, to: &Pin) -> Result<String, RefusalCause> {
    let Pin { tag, digest } = to;
    if *tag != image.tag_or_latest() {
        return Err(RefusalCause::OtherTag(tag.to_string()));
    }
    let marker = format!("# {TAGPIN_KEYWORD} {DEFAULT}{}:{tag}", image.typed_name());
    let Some(spot) = pin.value_spot() else {
        let name = selector_name(image);
        let item = format!("{{name: \"{name}\", newTag: \"{tag}\", digest: \"{digest}\"}}");
        return Ok(format!("{item} {marker}"));
    };
    let value = format!("{}{}", spot.prefix, spot.form.spell(digest));
    if let Some((before, _)) = value.rsplit_once('@')
        && !line::names_image(before, image)
    {
        return Err(RefusalCause::OtherTag(shown(before)));
    }
    let code = if matches!(pin.home, PinHome::Parameters { .. }) {
        let name = quoted_if_needed(&parameter_name(&spot.keys));
        format!("{{name: {name}, value: \"{value}\"}}")
    } else {
        let key = spot.keys.last().ok_or(RefusalCause::NoKeys)?;
        format!("{}: \"{value}\"", quoted_if_needed(key))
    };
    Ok(format!("{code} {marker} {CHART}{}", spot.chart_version))
}

/// Single quotes are used for a backslash, which they leave as it is.
fn quoted_if_needed(text: &str) -> String {
    let is_plain = text.starts_with(|first: char| first.is_ascii_alphabetic())
        && text
            .chars()
            .all(|one| one.is_ascii_alphanumeric() || "-./_".contains(one))
        && !needs_quotes(text);
    if is_plain {
        text.into()
    } else if text.contains('\\') {
        format!("'{text}'")
    } else {
        format!("\"{text}\"")
    }
}
