//! Unified diffs, as `git apply` reads them.

use similar::TextDiff;

use super::one_line;
use crate::publish::Rewritten;
use crate::scan::decode_text;

pub fn unified(files: &[Rewritten]) -> String {
    let of_file = |file: &Rewritten| {
        // Valid UTF-8 is taken as it is, so that a byte-order mark stays in the first line.
        let text = |bytes| std::str::from_utf8(bytes).map_or_else(|_| decode_text(bytes), Into::into);
        let (before, after, path) = (text(&file.before), text(&file.after), one_line(&file.path));
        TextDiff::from_lines(&*before, &*after)
            .unified_diff()
            .header(&format!("a/{path}"), &format!("b/{path}"))
            .to_string()
    };
    files.iter().map(of_file).collect()
}
