//! Reads a file's layout from its lines: how far it indents, and where a block ends.

use std::cmp::Reverse;
use std::collections::BTreeMap;

use crate::text::LineIndex;

const USUAL_WIDTH: usize = 2;
const MAX_WIDTH: usize = 8;

/// How much further than its key a nested map or list is indented.
#[derive(Clone, Copy)]
pub struct Widths {
    map: usize,
    /// It is 0 in a file whose dashes stand directly below their key.
    list: usize,
}

impl Widths {
    /// The widths that the file uses most.
    pub fn of(lines: &LineIndex) -> Self {
        let mut map_counts = BTreeMap::new();
        let mut list_counts = BTreeMap::new();
        let mut open_key_column = None;
        let all_lines = (0..lines.count()).map(|position| lines.line(position));
        for line in all_lines.filter(|line| has_code(line)) {
            let width = open_key_column.and_then(|column| indent_of(line).checked_sub(column));
            match width {
                Some(width @ 0..=MAX_WIDTH) if starts_item(line) => {
                    *list_counts.entry(width).or_default() += 1;
                }
                Some(width @ 1..=MAX_WIDTH) => *map_counts.entry(width).or_default() += 1,
                _ => {}
            }
            let code = line.split_once(" #").map_or(line, |(code, _)| code);
            let key_column = line.len() - line.trim_start_matches([' ', '-']).len();
            open_key_column = code.trim_end().ends_with(':').then_some(key_column);
        }
        let map = most_common(map_counts).unwrap_or(USUAL_WIDTH);
        Self {
            map,
            list: most_common(list_counts).unwrap_or(map),
        }
    }

    /// How much further than its parent's key an item, or else a key, is indented.
    pub fn step(self, is_item: bool) -> usize {
        if is_item { self.list } else { self.map }
    }
}

fn most_common(counts: BTreeMap<usize, usize>) -> Option<usize> {
    let winner = counts.into_iter().min_by_key(|(_, count)| Reverse(*count));
    winner.map(|(width, _)| width)
}

pub fn indent_of(line: &str) -> usize {
    line.len() - line.trim_start_matches(' ').len()
}

pub fn is_blank(line: &str) -> bool {
    line.trim_start_matches([' ', '\t']).is_empty()
}

pub fn is_comment(line: &str) -> bool {
    line.trim_start_matches([' ', '\t']).starts_with('#')
}

pub fn has_code(line: &str) -> bool {
    !is_blank(line) && !is_comment(line)
}

pub fn starts_item(line: &str) -> bool {
    let after_dash = line.trim_start_matches(' ').strip_prefix('-');
    after_dash.is_some_and(|rest| rest.is_empty() || rest.starts_with([' ', '\t']))
}

/// The last line of a block whose keys or dashes stand in `column`, given one of its lines.
///
/// Comments that are indented further belong to the block's last entry. Any other comment, and
/// what follows it, may belong to the next thing in the file.
pub fn last_line_of_block(lines: &LineIndex, known_line: usize, column: usize) -> usize {
    let mut last = known_line;
    let mut has_met_outer_comment = false;
    for position in known_line + 1..lines.count() {
        let line = lines.line(position);
        let indent = indent_of(line);
        if is_comment(line) {
            has_met_outer_comment |= indent <= column;
            if !has_met_outer_comment {
                last = position;
            }
        } else if has_code(line) {
            let is_inside = indent > column || (indent == column && starts_item(line));
            if !is_inside {
                break;
            }
            last = position;
            has_met_outer_comment = false;
        }
    }
    last
}
