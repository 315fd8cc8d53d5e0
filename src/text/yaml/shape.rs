//! Tells how a node is laid out, for code that adds or removes whole lines.

use super::Node;
use super::stored_node::{Content, Style};

impl Node<'_> {
    pub fn is_list(self) -> bool {
        matches!(self.stored().content(), Content::List { .. })
    }

    /// Whether this is a map or a list that is written in brackets.
    pub fn is_flow(self) -> bool {
        if self.text().is_some() || !self.source().starts_with(['{', '[']) {
            return false;
        }
        // The span of a block may start where its first child does, and so with its bracket.
        let first_child = self.item(0).or_else(|| Some(self.pairs().next()?.0));
        first_child.is_none_or(|child| child.own_offset() != self.offset())
    }

    /// Whether this is a map or a list that is written here, with a line for each key or item.
    pub fn is_block_collection(self) -> bool {
        self.text().is_none() && !self.is_alias() && !self.is_flow()
    }

    /// Whether this is a string that is written here, after `|` or `>`.
    pub fn is_block_string(self) -> bool {
        !self.is_alias() && self.style().is_some_and(Style::is_block)
    }

    /// Whether this is a string that is written here, after `|`.
    pub fn is_literal_string(self) -> bool {
        !self.is_alias() && self.style() == Some(Style::Literal)
    }

    /// Whether nothing is written for this value, as after `key:`. Its offset then means little.
    pub fn is_unwritten(self) -> bool {
        !self.is_alias() && self.is_null() && self.source().is_empty()
    }

    /// Whether both are scalars with the same text, written in the same style.
    pub fn is_same_scalar(self, other: Node) -> bool {
        self.text().is_some() && self.text() == other.text() && self.style() == other.style()
    }

    /// Where in the file an item of a list has its first text. `None` if it has none.
    pub fn item_offset(self) -> Option<usize> {
        if self.is_unwritten() {
            return None;
        }
        match self.pairs().next() {
            Some((key, _)) if self.is_block_collection() => Some(key.own_offset()),
            _ => Some(self.own_offset()),
        }
    }

    /// Where in the file the value's last character stands. For an alias, that is at its anchor.
    pub fn last_offset(self) -> usize {
        let length = self.source().trim_end_matches(super::BLANKS).len();
        let last = self.span().start + length.saturating_sub(1);
        self.document.offset_in_file(last)
    }

    /// Whether this is a block string that ends with its text, or with the file, and with no line
    /// end. A line below it would add a line end to its value.
    pub fn lacks_final_line_end(self) -> bool {
        let ends_open = |text: &str, last_offset: usize| {
            let rest = text.as_bytes().get(last_offset..).unwrap_or_default();
            memchr::memchr2(b'\n', b'\r', rest).is_none()
        };
        let length = self.source().trim_end_matches(super::BLANKS).len();
        self.is_block_string()
            && (ends_open(self.document.tree.text, self.span().start + length)
                || ends_open(self.file_text(), self.last_offset()))
    }
}
