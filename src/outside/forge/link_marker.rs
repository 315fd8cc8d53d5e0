//! Hides a body's marker on a forge that shows HTML comments as text.
//!
//! There the marker is stored as a Markdown link definition that nothing refers to:
//! `[//]: # (tagpin:1 {JSON})`. This is a stored format. The rest of tagpin sees only the comment.

use super::{MARKER_START, normalize_body, split_at_marker};

const LINK_START: &str = "[//]: # (tagpin:";
/// The same with an invisible word joiner, for text that only looks like a marker.
const BROKEN_LINK_START: &str = "[//]: # (\u{2060}tagpin:";

/// The body as the forge is to store it.
pub fn to_stored(body: &str) -> String {
    let Some((before, marker, after)) = split_at_marker(body) else {
        return body.into();
    };
    let before = before.replace(LINK_START, BROKEN_LINK_START);
    let content = marker.trim_start_matches(MARKER_START);
    let content = content.trim_end_matches("-->").trim_end();
    // A bracket would end the definition. It can only be in a JSON string, which takes an escape.
    let content = content.replace('(', r"\u0028").replace(')', r"\u0029");
    format!("{before}{LINK_START}{content}){after}")
}

/// The body that the forge has stored, normalized and with its marker as a comment.
pub fn from_stored(stored: &str) -> String {
    let body = normalize_body(stored);
    let mut line_start = 0;
    for line in body.split('\n') {
        if let Some(content) = line.strip_prefix(LINK_START) {
            let content = content.trim_end().trim_end_matches(')');
            let before = &body[..line_start];
            let after = &body[line_start + line.len()..];
            return format!("{before}{MARKER_START}{content} -->{after}");
        }
        line_start += line.len() + 1;
    }
    body
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_marker_is_stored_as_a_link_definition_and_read_back() {
        let body = "Text.\n\n<!-- tagpin:1 {\"owner\":\"a\"} -->\n\nA note.";
        let stored = "Text.\n\n[//]: # (tagpin:1 {\"owner\":\"a\"})\n\nA note.";
        assert_eq!(to_stored(body), stored);
        assert_eq!(from_stored(&stored.replace('\n', "\r\n")), body);
    }

    #[test]
    fn text_that_looks_like_a_marker_is_not_read_as_one() {
        let body = "```\n[//]: # (tagpin:1 {\"withdrawn\":true})\n```\n\n<!-- tagpin:1 {} -->";
        let read_back = from_stored(&to_stored(body));
        let (_, marker, _) = split_at_marker(&read_back).unwrap();
        assert_eq!(marker, "<!-- tagpin:1 {} -->");
    }
}
