//! Unified diffs, as `git apply` reads them.

use std::borrow::Cow;

use similar::TextDiff;

use crate::text::{decode_text, one_line};

/// The diff between two versions of the file at `path`.
pub fn unified(path: &str, before: &[u8], after: &[u8]) -> String {
    let before = as_text(before);
    let after = as_text(after);
    let path = one_line(path);
    TextDiff::from_lines(&*before, &*after)
        .unified_diff()
        .header(&format!("a/{path}"), &format!("b/{path}"))
        .to_string()
}

/// Valid UTF-8 is taken as it is, so that a byte-order mark stays in the first line.
fn as_text(bytes: &[u8]) -> Cow<'_, str> {
    match std::str::from_utf8(bytes) {
        Ok(text) => text.into(),
        Err(_) => decode_text(bytes),
    }
}
