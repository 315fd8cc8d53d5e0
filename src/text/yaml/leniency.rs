//! Repairs what Kubernetes' tools accept although YAML forbids it.
//!
//! The repairs are made in a copy of the text. Each keeps the number of bytes, so every offset in
//! the copy is right for the original too.

use granit_parser::ErrorKind;

const BYTE_ORDER_MARK: char = '\u{feff}';

/// Text that overwrites as many bytes at an offset.
#[derive(Debug)]
pub(super) struct Repair {
    offset: usize,
    replacement: String,
}

impl Repair {
    pub fn apply(&self, text: &mut String) {
        let end = self.offset + self.replacement.len();
        text.replace_range(self.offset..end, &self.replacement);
    }
}

/// The repair for what the parser refused at `offset`, or `None` if the text is really wrong.
pub(super) fn repair_for(text: &str, offset: usize, error: &ErrorKind) -> Option<Repair> {
    let (before, rest) = text.split_at_checked(offset)?;
    match error {
        // A lone dash in a flow list, as in `[tar, xf, -]`.
        ErrorKind::PlainScalarStartsWithDashFlowIndicator if rest.starts_with('-') => {
            Some(Repair {
                offset,
                replacement: "_".into(),
            })
        }
        // A comment with no blank before it, as in `"a"# comment`.
        ErrorKind::CommentNotSeparated if rest.starts_with('#') => {
            let comment_length = rest.find(['\r', '\n']).unwrap_or(rest.len());
            Some(Repair {
                offset,
                replacement: " ".repeat(comment_length),
            })
        }
        // An escaped apostrophe, as in `"it\'s"`. The error points at the opening quote.
        ErrorKind::UnknownQuotedScalarEscape => Some(Repair {
            offset: offset + find_escaped_apostrophe(rest)?,
            replacement: "\"".into(),
        }),
        // A byte-order mark that starts a line, where files from Windows were joined with `---`.
        ErrorKind::BomInsideDocument
            if rest.starts_with(BYTE_ORDER_MARK) && before.ends_with(['\r', '\n']) =>
        {
            Some(Repair {
                offset,
                replacement: "\n".repeat(BYTE_ORDER_MARK.len_utf8()),
            })
        }
        _ => None,
    }
}

/// The offset of the first apostrophe that a backslash escapes.
fn find_escaped_apostrophe(text: &str) -> Option<usize> {
    let mut is_escaped = false;
    for (offset, character) in text.char_indices() {
        if is_escaped && character == '\'' {
            return Some(offset);
        }
        is_escaped = !is_escaped && character == '\\';
    }
    None
}
