//! Unified diffs, as `git apply` reads them.

use similar::TextDiff;

use crate::text::{decode_text, one_line};

pub fn unified(path: &str, before: &[u8], after: &[u8]) -> String {
    // Valid UTF-8 is taken as it is, so that a byte-order mark stays in the first line.
    let text = |bytes| std::str::from_utf8(bytes).map_or_else(|_| decode_text(bytes), Into::into);
    let (before, after, path) = (text(before), text(after), one_line(path));
    TextDiff::from_lines(&*before, &*after)
        .unified_diff()
        .header(&format!("a/{path}"), &format!("b/{path}"))
        .to_string()
}
