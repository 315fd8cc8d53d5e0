//! Moves a body's marker to the top of its description, and back.
//!
//! Azure DevOps lists only the first 400 characters of a description. With the marker there, most
//! pull requests that have ended need no request of their own. This is a stored format.

use crate::outside::forge::{MARKER_START, normalize_body, split_at_marker};

/// The line that stands where the marker was. A person's additions are below it.
const MARKER_PLACE: &str = "<!-- end of tagpin -->";
/// A description of this many UTF-16 units or more may have been cut by a listing. Azure cuts at
/// 400, and white space at the cut may be lost.
const MAY_BE_CUT_AT: usize = 380;

/// The body as Azure DevOps is to store it.
pub fn to_stored(body: &str) -> String {
    match split_at_marker(body) {
        Some((before, marker, after)) => format!("{marker}\n\n{before}{MARKER_PLACE}{after}"),
        None => body.into(),
    }
}

/// The body that Azure DevOps has stored, normalized and with its marker below the text.
pub fn from_stored(stored: &str) -> String {
    let stored = normalize_body(stored);
    let Some((above, marker, below)) = split_at_marker(&stored) else {
        return stored;
    };
    let below = below.trim_start();
    let body = match below.split_once(MARKER_PLACE) {
        Some((text, additions)) => format!("{above}{text}{marker}{additions}"),
        None => format!("{above}{below}\n\n{marker}"),
    };
    normalize_body(&body)
}

/// Whether a description from a listing may lack some of its marker.
pub fn may_lack_marker(listed: &str) -> bool {
    let has_whole_marker = listed.starts_with(MARKER_START) && listed.contains("-->");
    !has_whole_marker && listed.encode_utf16().count() >= MAY_BE_CUT_AT
}

#[cfg(test)]
mod tests {
    use super::*;

    const MARKER: &str = "<!-- tagpin:1 {} -->";

    #[test]
    fn the_marker_is_stored_first_and_read_back_in_its_place() {
        let body = format!("> A notice.\n\nText.\n\n{MARKER}\n\nA note.");
        let stored = to_stored(&body);
        assert!(stored.starts_with(MARKER));
        assert!(stored.len() <= body.len() + 30);
        assert_eq!(from_stored(&stored), body);
    }

    #[test]
    fn a_listing_is_enough_only_if_it_shows_the_whole_marker() {
        let cut_text = format!("{MARKER}\n\n{}", "x".repeat(378));
        assert!(!may_lack_marker(&cut_text));
        assert!(from_stored(&cut_text).ends_with(MARKER));
        assert!(may_lack_marker(&format!(
            "<!-- tagpin:1 {}",
            "x".repeat(386)
        )));
        assert!(!may_lack_marker("A person's short reason."));
    }
}
