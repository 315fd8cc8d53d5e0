//! Finds the line that a route of keys and list positions leads to, so that a message about a
//! setting can name its line.

use super::{Document, Node, parse};
use crate::text::LineCounter;

/// One step from a YAML node to its child.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub enum Step {
    Key(String),
    Index(usize),
}

/// For each route into the first document, the line of its last key or item.
///
/// A route that breaks off gets the line of its deepest step that exists, or 1 if none does.
pub fn lines_of(text: &str, routes: &[Vec<Step>]) -> Vec<u32> {
    let mut lines = vec![1; routes.len()];
    let documents = parse(text).unwrap_or_default();
    let mut roots = documents.iter().map(Document::root);
    let Some(root) = roots.find(|root| !root.is_null()) else {
        return lines;
    };

    // The line counter needs the offsets in ascending order.
    let offsets = routes.iter().map(|route| offset_of(root, route));
    let mut ascending: Vec<(usize, usize)> = offsets.enumerate().collect();
    ascending.sort_unstable_by_key(|&(_, offset)| offset);
    let mut counter = LineCounter::new(text);
    for (route_position, offset) in ascending {
        lines[route_position] = counter.line_at(offset);
    }
    lines
}

/// The offset of the last key or item of the route that exists.
fn offset_of(mut node: Node, route: &[Step]) -> usize {
    let mut offset = 0;
    for step in route {
        match step {
            Step::Key(name) => {
                let Some((key, value)) = node.entry(name) else {
                    break;
                };
                offset = key.own_offset();
                node = value;
            }
            Step::Index(index) => {
                let Some(item) = node.item(*index) else {
                    break;
                };
                offset = item.own_offset();
                node = item;
            }
        }
    }
    offset
}
