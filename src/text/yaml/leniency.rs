//! What Kubernetes' tools read although YAML forbids it. Each is respelt in as many bytes, so that offsets hold.

use std::borrow::Cow;

use granit_parser::ErrorKind;

use super::tree::{Content, Document, Stored};

/// The offset and the new spelling of what the parser refused at `at`.
pub(super) fn respelling(text: &str, at: usize, error: &ErrorKind) -> Option<(usize, String)> {
    let rest = text.get(at..)?;
    match error {
        // `[tar, xf, -]`
        ErrorKind::PlainScalarStartsWithDashFlowIndicator if rest.starts_with('-') => {
            Some((at, "_".into()))
        }
        // `"a"# comment`
        ErrorKind::CommentNotSeparated if rest.starts_with('#') => Some((
            at,
            " ".repeat(rest.find(['\r', '\n']).unwrap_or(rest.len())),
        )),
        // `"it\'s"`. The error points at the opening quote.
        ErrorKind::UnknownQuotedScalarEscape => {
            let mut characters = rest.char_indices();
            while let Some((_, character)) = characters.next() {
                if character == '\\'
                    && let Some((offset, '\'')) = characters.next()
                {
                    return Some((at + offset, "\"".into()));
                }
            }
            None
        }
        // Files from Windows that were joined with `---`.
        ErrorKind::BomInsideDocument
            if rest.starts_with('\u{feff}') && text.get(..at)?.ends_with(['\r', '\n']) =>
        {
            Some((at, "\n".repeat('\u{feff}'.len_utf8())))
        }
        _ => None,
    }
}

/// A document of a respelt copy, as one of `text` itself.
pub(super) fn restored<'a>(document: Document<'_>, text: &'a str) -> Document<'a> {
    let nodes = document.nodes.into_iter().map(
        |Stored {
             content,
             span,
             custom_tag,
         }| {
            let content = match content {
                Content::Scalar(value, style) => {
                    Content::Scalar(Cow::Owned(value.into_owned()), style)
                }
                Content::List(items) => Content::List(items),
                Content::Map(entries) => Content::Map(entries),
                Content::Alias(target) => Content::Alias(target),
            };
            Stored {
                content,
                span,
                custom_tag,
            }
        },
    );
    Document {
        text,
        nodes: nodes.collect(),
        anchors: document.anchors,
        host: None,
        searched: Default::default(),
    }
}
