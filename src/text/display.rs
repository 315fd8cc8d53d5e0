//! Prepares text for messages: escapes it to one line, shortens it, or puts a count before it.

use std::borrow::Cow;

/// Escapes each character of outside text that could start a line or control a terminal.
pub fn one_line(text: &str) -> Cow<'_, str> {
    if !text.contains(is_unsafe_to_print) {
        return text.into();
    }
    let mut escaped = String::with_capacity(text.len());
    for character in text.chars() {
        if is_unsafe_to_print(character) {
            escaped.extend(character.escape_default());
        } else {
            escaped.push(character);
        }
    }
    escaped.into()
}

/// Whether a character could start a line, control a terminal or reorder the text around it.
pub fn is_unsafe_to_print(character: char) -> bool {
    let is_line_separator = matches!(character, '\u{2028}' | '\u{2029}');
    let sets_direction = matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}');
    character.is_control() || is_line_separator || sets_direction
}

/// The first `max_characters` characters, and an ellipsis if there were more.
pub fn clipped(text: &str, max_characters: usize) -> String {
    match text.char_indices().nth(max_characters) {
        Some((end, _)) => format!("{}…", &text[..end]),
        None => text.into(),
    }
}

/// The first few items of outside text as one short line, and how many more there are.
pub fn first_few(items: impl IntoIterator<Item = impl ToString>) -> String {
    const MAX_ITEMS: usize = 3;
    const MAX_ITEM_CHARS: usize = 400;
    let mut items = items.into_iter();
    let mut shown = Vec::new();
    for item in items.by_ref().take(MAX_ITEMS) {
        shown.push(clipped(&one_line(&item.to_string()), MAX_ITEM_CHARS));
    }
    let left_out = items.count();
    if left_out > 0 {
        shown.push(format!("{left_out} more"));
    }
    shown.join(" and ")
}

/// A count with its noun in the right number: `1 image`, `2 images`.
pub fn counted(count: usize, noun: &str) -> String {
    let ending = if count == 1 { "" } else { "s" };
    format!("{count} {noun}{ending}")
}
