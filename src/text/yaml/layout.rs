//! Finds where a new value or a new key can be written so that it fits its surroundings.

use super::stored_node::Style;
use super::{Node, YAML_1_1_LINE_ENDS};
use crate::text::{InsertionPoint, Quoting, Slot};

/// A key further along its line than this is in no block map that a person wrote.
const MAX_INDENT: usize = 1024;
/// How far below a map to look for the line ends of YAML 1.1.
const LOOKAHEAD_BYTES: usize = 1024;

impl Node<'_> {
    /// The slot that replaces this scalar's whole value, even a null one. `key` is the key that the
    /// scalar stands under. `None` if the value cannot be replaced in one piece.
    pub fn slot(self, key: Option<Self>) -> Option<Slot> {
        let text = self.text()?;
        if self.source().is_empty() {
            return self.slot_after_colon(key?);
        }
        let start = text.len() - text.trim_start().len();
        let end = text.trim_end().len().max(start);
        let span = self.locate(start..end)?;
        let quoting = match self.style() {
            Some(Style::Plain) => self.quoting(key),
            _ => Quoting::Never,
        };
        Some(Slot {
            span,
            lead: "",
            quoting,
        })
    }

    /// The slot for a value that is not written at all, as in `digest:`.
    fn slot_after_colon(self, key: Self) -> Option<Slot> {
        let text = self.document.tree.text;
        let after_key = text.get(key.span().end..)?.trim_start_matches([' ', '\t']);
        let after_colon = after_key.strip_prefix(':')?;
        // An anchor or a tag would have to come before the value.
        let has_anchor_or_tag = after_colon.trim_start().starts_with(['&', '!']);
        if has_anchor_or_tag || self.style()?.is_block() {
            return None;
        }
        let offset = text.len() - after_colon.len();
        Some(Slot {
            span: self.document.span_in_file(offset..offset)?,
            lead: " ",
            quoting: self.quoting(Some(key)),
        })
    }

    /// Where this map can take another key, just after its own entry of `key` and `value`. `None`
    /// if no key can be inserted there safely.
    pub fn opening_after(self, key: Self, value: Self) -> Option<InsertionPoint> {
        if !self.can_insert_after(key, value) || self.may_read_differently_in_helm() {
            return None;
        }
        let quoting = self.quoting(Some(key));
        let value_end = self.document.offset_in_file(value.span().end);
        let is_flow_map = self.source().starts_with('{');
        if is_flow_map {
            return Some(InsertionPoint {
                at: value_end,
                lead: ", ".into(),
                quoting,
            });
        }
        opening_on_next_line(self.file_text(), key.offset(), value_end, quoting)
    }

    fn can_insert_after(self, key: Self, value: Self) -> bool {
        let is_own_key = self.pairs().any(|(own, _)| own.id() == key.id());
        // Whatever merges this map, or shares the value, would get the new key too, or miss it.
        let is_shared = self.sharing().is_some() || value.sharing().is_some();
        // A host is a string that this YAML is embedded in. Only a `|` block keeps a new line.
        let hosts_keep_line_breaks = self
            .hosts()
            .all(|host| host.style() == Some(Style::Literal));
        let is_inline_scalar = value.style().is_some_and(|style| !style.is_block());
        let is_written = !value.source().is_empty();
        is_own_key && !is_shared && hosts_keep_line_breaks && is_inline_scalar && is_written
    }

    /// Whether a line end of YAML 1.1 stands in or just below this map. Helm may then see a key in
    /// the map that we do not see, or that we see below it.
    fn may_read_differently_in_helm(self) -> bool {
        let text = self.file_text();
        let map_end = self.document.offset_in_file(self.span().end);
        let search_end = text.floor_char_boundary(map_end + LOOKAHEAD_BYTES);
        match text.get(self.offset()..search_end) {
            Some(nearby) => nearby.contains(YAML_1_1_LINE_ENDS),
            None => true,
        }
    }

    /// How a new value is quoted under `key`, where it replaces no quoted one.
    fn quoting(self, key: Option<Self>) -> Quoting {
        let is_double_quoted = |node: Self| node.style() == Some(Style::DoubleQuoted);
        let has_flow_root = self.document.root().source().starts_with(['{', '[']);
        let is_json = has_flow_root && key.is_some_and(is_double_quoted);
        let is_within_double_quotes = self.hosts().any(is_double_quoted);
        if is_json {
            Quoting::Always(if is_within_double_quotes {
                "\\\""
            } else {
                "\""
            })
        } else {
            Quoting::IfNeeded(if is_within_double_quotes { "'" } else { "\"" })
        }
    }
}

/// The opening for a new line below an entry of a block map, indented as far as the entry's key.
fn opening_on_next_line(
    text: &str,
    key_start: usize,
    value_end: usize,
    quoting: Quoting,
) -> Option<InsertionPoint> {
    let search_start = text.floor_char_boundary(key_start.saturating_sub(MAX_INDENT));
    let before_key = text.get(search_start..key_start)?;
    let indent = before_key.rsplit(['\n', '\r']).next()?;
    // The first key of a list item has the item's dash in its indent.
    let is_first_on_line = indent.trim_matches([' ', '-']).is_empty();
    if !is_first_on_line {
        return None;
    }
    let earlier_lines = before_key.strip_suffix(indent)?;

    // A comment after the value stays on the value's line.
    let after_value = text.get(value_end..)?;
    let comment_length = after_value.find(['\n', '\r']).unwrap_or(after_value.len());
    let later_lines = &after_value[comment_length..];

    let line_end = line_end_between(earlier_lines, later_lines);
    Some(InsertionPoint {
        at: value_end + comment_length,
        lead: format!("{line_end}{}", " ".repeat(indent.len())),
        quoting,
    })
}

/// The line end that follows a line or, if the file ends there, the one that precedes it.
fn line_end_between(earlier_lines: &str, later_lines: &str) -> &'static str {
    for line_end in ["\r\n", "\r"] {
        let is_used = if later_lines.is_empty() {
            earlier_lines.ends_with(line_end)
        } else {
            later_lines.starts_with(line_end)
        };
        if is_used {
            return line_end;
        }
    }
    "\n"
}
