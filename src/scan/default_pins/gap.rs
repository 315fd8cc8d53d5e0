//! Finds the line at which a map, a list or an empty value can take a new entry, and its indent.

use super::indentation::{self, Widths, has_code, indent_of, is_blank, is_comment};
use super::refusal::{Obstruction, RefusalCause};
use crate::text::LineIndex;
use crate::text::yaml::Node;

/// A node that the search has reached.
#[derive(Clone, Copy)]
pub struct Stop<'d> {
    /// `None` for a root or an item.
    pub key: Option<Node<'d>>,
    pub node: Node<'d>,
    /// How many steps from the top of the document lead here.
    pub depth: usize,
}

impl Stop<'_> {
    pub fn refuse<T>(self, cause: RefusalCause) -> Result<T, Obstruction> {
        Err(cause.at(self.key.unwrap_or(self.node).own_offset()))
    }
}

/// Where the first new line goes.
pub struct Gap {
    pub next_line: usize,
    pub indent: usize,
    /// How many steps from the top of the document lead here.
    pub depth: usize,
}

/// Finds the gaps of one file.
#[derive(Clone, Copy)]
pub struct Gaps<'a> {
    lines: &'a LineIndex<'a>,
    pub widths: Widths,
}

impl<'a> Gaps<'a> {
    pub fn new(lines: &'a LineIndex<'a>) -> Self {
        let widths = Widths::of(lines);
        Self { lines, widths }
    }

    pub fn in_empty_file(&self) -> Gap {
        let lines = self.lines;
        let last_written = (0..lines.count()).rfind(|line| !is_blank(lines.line(*line)));
        Gap {
            next_line: last_written.map_or(0, |line| line + 1),
            indent: 0,
            depth: 0,
        }
    }

    /// The gap in a `|` string that has no lines, or only comments.
    pub fn in_empty_string(&self, string: Stop) -> Result<Gap, Obstruction> {
        let mut gap = self.below_key(string, false)?;
        if !string.node.source().trim().is_empty() {
            let first_line = self.lines.position_of(string.node.offset());
            gap.indent = indent_of(self.lines.line(first_line));
        }
        Ok(gap)
    }

    /// The gap for the first key or item under a key that has none.
    pub fn below_key(&self, stop: Stop, is_item: bool) -> Result<Gap, Obstruction> {
        let Some(key) = stop.key else {
            return stop.refuse(RefusalCause::Layout);
        };
        let column = self.column_of(key)?;
        let line = self.lines.position_of(key.own_offset());
        Ok(Gap {
            next_line: indentation::last_line_of_block(self.lines, line, column) + 1,
            indent: column + self.widths.step(is_item),
            depth: stop.depth,
        })
    }

    pub fn after_map(&self, map: Stop) -> Result<Gap, Obstruction> {
        let Some((last_key, _)) = map.node.pairs().last() else {
            return map.refuse(RefusalCause::Layout);
        };
        let column = self.column_of(last_key)?;
        let next_line = self
            .line_after_block(map.node, column)
            .or_else(|| self.line_above_key(last_key, column));
        match next_line {
            Some(next_line) => Ok(Gap {
                next_line,
                indent: column,
                depth: map.depth,
            }),
            None => map.refuse(RefusalCause::OpenString),
        }
    }

    pub fn after_list(&self, list: Stop) -> Result<Gap, Obstruction> {
        let lines = self.lines;
        let key_line = list.key.map(|key| lines.position_of(key.own_offset()));
        let below_key = key_line
            .into_iter()
            .flat_map(|line| line + 1..lines.count());
        let first_item = below_key
            .map(|line| lines.line(line))
            .find(|line| has_code(line));
        let Some(first_item) = first_item.filter(|line| indentation::starts_item(line)) else {
            return list.refuse(RefusalCause::Layout);
        };
        let column = indent_of(first_item);
        match self.line_after_block(list.node, column) {
            Some(next_line) => Ok(Gap {
                next_line,
                indent: column,
                depth: list.depth,
            }),
            None => list.refuse(RefusalCause::OpenString),
        }
    }

    /// The line that follows a map or a list. `None` if a line there would change its last value.
    fn line_after_block(&self, block: Node, column: usize) -> Option<usize> {
        let lines = self.lines;
        let (value, offset) = last_value(block);
        if value.lacks_final_line_end() {
            return None;
        }
        let mut next_line =
            indentation::last_line_of_block(lines, lines.position_of(offset), column) + 1;
        if includes_blank_lines(value) {
            // Spaces at the very end of a file are no line that another could follow.
            while is_blank(lines.line(next_line)) && !lines.line_end(next_line).is_empty() {
                next_line += 1;
            }
        }
        Some(next_line)
    }

    /// The first of the comments directly above a key, or else the key's own line. `None` if the
    /// key starts an item.
    fn line_above_key(&self, key: Node, column: usize) -> Option<usize> {
        let lines = self.lines;
        let key_line = lines.position_of(key.own_offset());
        if indent_of(lines.line(key_line)) != column {
            return None;
        }
        let is_own_comment = |position: &usize| {
            let line = lines.line(*position);
            is_comment(line) && indent_of(line) <= column
        };
        let first_comment = (0..key_line).rev().take_while(is_own_comment).last();
        Some(first_comment.unwrap_or(key_line))
    }

    /// The column of a key before which only the indent and the dashes of items stand.
    fn column_of(&self, key: Node) -> Result<usize, Obstruction> {
        let lines = self.lines;
        let offset = key.own_offset();
        let line_start = lines.start(lines.position_of(offset));
        match lines.text.get(line_start..offset) {
            Some(before) if before.trim_matches([' ', '-']).is_empty() => Ok(before.len()),
            _ => Err(RefusalCause::Layout.at(offset)),
        }
    }
}

/// The last value within a block that is no block itself, and the last offset that is known to lie
/// within the block.
fn last_value(block: Node<'_>) -> (Node<'_>, usize) {
    let mut node = block;
    let mut offset = block.own_offset();
    while node.is_block_collection() {
        if let Some((key, value)) = node.pairs().last() {
            offset = key.own_offset();
            node = value;
        } else if let Some(item) = node.items().last() {
            node = item;
        } else {
            break;
        }
    }
    if node.is_alias() {
        offset = node.own_offset();
    } else if !node.source().is_empty() {
        offset = node.last_offset();
    }
    (node, offset)
}

/// Whether blank lines below a value are a part of it, as they are after `|+`.
fn includes_blank_lines(value: Node) -> bool {
    let text = value.text().unwrap_or_default();
    let content = text.trim_end_matches([' ', '\t', '\n']);
    let ending = &text[content.len()..];
    let own_line_ends = usize::from(!content.is_empty());
    let ends_in_spaces = ending.contains('\n') && !ending.ends_with('\n');
    value.is_block_string() && (ending.matches('\n').count() > own_line_ends || ends_in_spaces)
}
