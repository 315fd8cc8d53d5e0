//! Checks that two texts differ in some whole lines alone, both as bytes and as YAML.

use std::collections::BTreeSet;

use crate::scan::default_pins::PinFile;
use crate::text::LineIndex;
use crate::text::yaml::{Document, Node};

/// Whether `shorter` is `longer` without the lines at the positions `extra`, and has all the same
/// values but for the entries that start on those lines.
pub fn differ_only_in(longer: &PinFile, shorter: &PinFile, extra: &BTreeSet<usize>) -> bool {
    let (Ok(longer_documents), Ok(shorter_documents)) = (&longer.parsed, &shorter.parsed) else {
        return false;
    };
    let comparison = Comparison {
        lines: &longer.lines,
        extra,
    };
    comparison.other_lines() == shorter.lines.text
        && comparison.documents_agree(longer_documents, shorter_documents)
}

/// The lines of the longer text, and which of them the shorter lacks. Of each pair of arguments,
/// the first is from the longer text.
struct Comparison<'a> {
    lines: &'a LineIndex<'a>,
    extra: &'a BTreeSet<usize>,
}

impl Comparison<'_> {
    /// The text without the extra lines. It has a final line end only if the whole text has.
    fn other_lines(&self) -> String {
        let mut text = String::new();
        let mut pending_line_end = "";
        for line in (0..self.lines.count()).filter(|line| !self.extra.contains(line)) {
            text += pending_line_end;
            text += self.lines.line(line);
            pending_line_end = self.lines.line_end(line);
        }
        if self.lines.text.ends_with(['\n', '\r']) {
            text += pending_line_end;
        }
        text
    }

    fn is_extra(&self, offset: usize) -> bool {
        self.extra.contains(&self.lines.position_of(offset))
    }

    fn documents_agree(&self, longer: &[Document], shorter: &[Document]) -> bool {
        if let ([document], []) = (longer, shorter) {
            return self.is_all_extra(document.root());
        }
        let mut pairs = longer.iter().zip(shorter);
        longer.len() == shorter.len()
            && pairs.all(|(longer, shorter)| self.values_agree(longer.root(), shorter.root()))
    }

    /// An alias is not followed: its line is unchanged, and its value is compared at the anchor.
    fn values_agree(&self, longer: Node, shorter: Node) -> bool {
        if longer.is_alias() || shorter.is_alias() {
            return longer.is_alias() && shorter.is_alias();
        }
        if longer.is_anchored() != shorter.is_anchored() {
            return false;
        }
        if longer.text().is_some() {
            return longer.is_same_scalar(shorter) || self.strings_agree(longer, shorter);
        }
        if shorter.is_unwritten() {
            return self.is_all_extra(longer);
        }
        let is_same_kind =
            longer.is_map() == shorter.is_map() && longer.is_list() == shorter.is_list();
        is_same_kind && self.entries_agree(longer, shorter) && self.items_agree(longer, shorter)
    }

    fn entries_agree(&self, longer: Node, shorter: Node) -> bool {
        let mut others = shorter.pairs();
        let all_match = longer.pairs().all(|(key, value)| {
            if self.is_extra(key.own_offset()) {
                return self.is_all_extra(value);
            }
            others.next().is_some_and(|(other_key, other_value)| {
                self.values_agree(key, other_key) && self.values_agree(value, other_value)
            })
        });
        all_match && others.next().is_none()
    }

    fn items_agree(&self, longer: Node, shorter: Node) -> bool {
        let mut others = shorter.items();
        let all_match = longer.items().all(|item| {
            if item
                .item_offset()
                .is_some_and(|offset| self.is_extra(offset))
            {
                return self.is_all_extra(item);
            }
            others
                .next()
                .is_some_and(|other| self.values_agree(item, other))
        });
        all_match && others.next().is_none()
    }

    /// Two strings may differ only if extra lines stand within the first, and then only as YAML
    /// that differs in those lines.
    fn strings_agree(&self, longer: Node, shorter: Node) -> bool {
        let first_line = self.lines.position_of(longer.offset());
        let last_line = self.lines.position_of(longer.last_offset()).max(first_line);
        let has_extra_line = self.extra.range(first_line..=last_line).next().is_some();
        if !has_extra_line || !longer.is_literal_string() || !shorter.is_literal_string() {
            return false;
        }
        match (longer.embedded_documents(), shorter.embedded_documents()) {
            (Some(longer), Some(shorter)) => self.documents_agree(&longer, &shorter),
            _ => false,
        }
    }

    /// Whether all of a value is written on extra lines.
    fn is_all_extra(&self, value: Node) -> bool {
        if value.is_unwritten() {
            return true;
        }
        if !value.is_block_collection() {
            return !value.is_alias()
                && self.is_extra(value.offset())
                && self.is_extra(value.last_offset());
        }
        let mut entries = value.pairs();
        entries.all(|(key, value)| self.is_all_extra(key) && self.is_all_extra(value))
            && value
                .items()
                .all(|item| !item.is_unwritten() && self.is_all_extra(item))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Compares `text` with itself without the lines that start with `+`.
    fn is_exact(text: &str) -> bool {
        let mut longer = String::new();
        let mut shorter = String::new();
        let mut extra = BTreeSet::new();
        for (position, line) in text.split_inclusive('\n').enumerate() {
            longer += line.trim_start_matches('+');
            if line.starts_with('+') {
                extra.insert(position);
            } else {
                shorter += line;
            }
        }
        differ_only_in(&PinFile::new(&longer), &PinFile::new(&shorter), &extra)
    }

    #[test]
    fn lines_that_add_only_their_own_entries_pass() {
        for text in [
            "a: 1\n+b:\n+  c: 2\n",
            "a:\n+  - {b: 1}\nc: &c 1\nd: *c\n",
            "a: |+\n  x\n\n+b: 1\n",
            "a: |\n  b: 1\n+  c: 2\n",
            "+a: 1\n",
        ] {
            assert!(is_exact(text), "{text}");
        }
    }

    #[test]
    fn lines_that_change_another_value_do_not() {
        for text in [
            "a: |+\n  x\n+b: 1\n\n",
            "a: |\n  x\n+b: 1\n  # more of a\n",
            "a: |\n  text\n+  b\n",
            "a: >\n  b: 1\n+  c: 2\n",
            "a:\n+  b:\n    c: 1\n",
            "a: 1\n+a: 2\n",
            "a: one\n+  two\n",
            "a: 1\n+---\n+b: 1\n",
            "a: |\n  b: |+\n    x\n+  c: 1\n\n  d: 1\n",
        ] {
            assert!(!is_exact(text), "{text}");
        }
    }

    #[test]
    fn every_other_byte_counts() {
        let longer = PinFile::new("a: 1 # note\nb: 2\n");
        let extra = BTreeSet::from([1]);
        assert!(differ_only_in(
            &longer,
            &PinFile::new("a: 1 # note\n"),
            &extra
        ));
        for shorter in ["a: 1\n", "a: 1 # note\r\n", "a: 1 # note"] {
            assert!(!differ_only_in(&longer, &PinFile::new(shorter), &extra));
        }
    }
}
