//! The text of a pull request's body, and the marker that tagpin keeps in it.

/// The start of the marker: the HTML comment in which a body records what it proposes.
pub const MARKER_START: &str = "<!-- tagpin:";
const MARKER_END: &str = "-->";

/// A body with `\n` line ends and no white space at its end. Forges differ in which of these they
/// keep, so two bodies can be compared only in this form.
pub fn normalize_body(body: &str) -> String {
    body.replace("\r\n", "\n").trim_end().into()
}

/// Splits a body into the text before its marker, the marker, and the text after it. Only a marker
/// that starts a line counts. One that is never closed runs to the end of the body.
pub fn split_at_marker(body: &str) -> Option<(&str, &str, &str)> {
    let start = body
        .match_indices(MARKER_START)
        .map(|(offset, _)| offset)
        .find(|&offset| offset == 0 || body[..offset].ends_with('\n'))?;
    let (before, rest) = body.split_at(start);
    let marker_length = match rest.find(MARKER_END) {
        Some(offset) => offset + MARKER_END.len(),
        None => rest.len(),
    };
    let (marker, after) = rest.split_at(marker_length);
    Some((before, marker, after))
}
