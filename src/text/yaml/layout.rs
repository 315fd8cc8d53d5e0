//! Where a new value or a new key can be written so that it fits its surroundings.

use super::Node;
use super::tree::Style;
use crate::text::{Opening, Quoting, Slot};

/// A key further along its line than this is in no block map that a person wrote.
const WIDEST_INDENT: usize = 1024;

impl Node<'_> {
    /// The slot that replaces this scalar's whole value, even a null one. `key` is the one that it stands under.
    pub fn slot(self, key: Option<Self>) -> Option<Slot> {
        let text = self.text()?;
        if self.source().is_empty() {
            return self.slot_after_colon(key?);
        }
        let start = text.len() - text.trim_start().len();
        let span = self.locate(start..text.trim_end().len().max(start))?;
        let is_plain = self.style() == Some(Style::Plain);
        Some(Slot {
            span,
            lead: "",
            quoting: if is_plain {
                self.quoting(key)
            } else {
                Quoting::Never
            },
        })
    }

    /// Where this map can take another key, just after its own entry of `key` and `value`.
    pub fn opening_after(self, key: Self, value: Self) -> Option<Opening> {
        let is_own = self.pairs().any(|(own, _)| own.id() == key.id());
        // Whatever merges this map, or shares the value, would get the new key too, or miss it.
        let is_shared = self.sharing().is_some() || value.sharing().is_some();
        let keeps_lines = self
            .hosts()
            .all(|host| host.style() == Some(Style::Literal));
        if !is_own
            || is_shared
            || !keeps_lines
            || value.style()?.is_block()
            || value.source().is_empty()
        {
            return None;
        }
        let (text, quoting) = (self.file_text(), self.quoting(Some(key)));
        // YAML 1.1 ends a line at these, so Helm may see a key here that we do not, or that we see below the map.
        let below =
            text.floor_char_boundary(self.document.in_file(self.span().end) + WIDEST_INDENT);
        if text
            .get(self.offset()..below)?
            .contains(['\u{85}', '\u{2028}', '\u{2029}'])
        {
            return None;
        }
        let value_end = self.document.in_file(value.span().end);
        if self.source().starts_with('{') {
            return Some(Opening {
                at: value_end,
                lead: ", ".into(),
                quoting,
            });
        }
        let before = text.get(
            text.floor_char_boundary(key.offset().saturating_sub(WIDEST_INDENT))..key.offset(),
        )?;
        let indent = before
            .rsplit(['\n', '\r'])
            .next()
            .filter(|it| it.trim_matches([' ', '-']).is_empty())?;
        let rest = text.get(value_end..)?;
        let (comment, after) = rest.split_at(rest.find(['\n', '\r']).unwrap_or(rest.len()));
        let previous = before.strip_suffix(indent)?;
        let is_line_end = |end: &&str| {
            if after.is_empty() {
                previous.ends_with(end)
            } else {
                after.starts_with(end)
            }
        };
        let line_end = ["\r\n", "\r"].into_iter().find(is_line_end).unwrap_or("\n");
        Some(Opening {
            at: value_end + comment.len(),
            lead: format!("{line_end}{}", " ".repeat(indent.len())),
            quoting,
        })
    }

    fn slot_after_colon(self, key: Self) -> Option<Slot> {
        let text = self.document.text;
        let rest = text
            .get(key.span().end..)?
            .trim_start_matches([' ', '\t'])
            .strip_prefix(':')?;
        // An anchor or a tag would have to come before the value.
        let is_bare = !rest.trim_start().starts_with(['&', '!']) && !self.style()?.is_block();
        let at = text.len() - rest.len();
        let span = self.document.span_in_file(at..at).filter(|_| is_bare)?;
        Some(Slot {
            span,
            lead: " ",
            quoting: self.quoting(Some(key)),
        })
    }

    fn quoting(self, key: Option<Self>) -> Quoting {
        let is_json = self.document.root().source().starts_with(['{', '['])
            && key.is_some_and(|key| key.style() == Some(Style::DoubleQuoted));
        let in_double_quotes = self
            .hosts()
            .any(|host| host.style() == Some(Style::DoubleQuoted));
        match (is_json, in_double_quotes) {
            (true, false) => Quoting::Always("\""),
            (true, true) => Quoting::Always("\\\""),
            (false, false) => Quoting::IfNeeded("\""),
            (false, true) => Quoting::IfNeeded("'"),
        }
    }
}
