//! YAML and JSON as a tree that knows where each value is written. The parser is known only here.

mod inner;
mod key_path;
mod layout;
mod leniency;
mod parse;
mod quoting;
mod source_map;
#[cfg(test)]
mod tests;
mod tree;

pub use key_path::KeyPath;
pub use parse::{Error, parse};
pub use quoting::needs_quotes;
pub use tree::{Document, Node, Sharing};

use super::LineCounter;

/// One step from a YAML node to its child.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Step {
    Key(String),
    Index(usize),
}

/// For each route into the first document, the line of its last key or item, or of the deepest step that exists.
/// It is 1 if none does.
pub fn lines_of(text: &str, routes: &[Vec<Step>]) -> Vec<u32> {
    let documents = parse(text).unwrap_or_default();
    let root = documents
        .iter()
        .map(Document::root)
        .find(|root| !root.is_null());
    let offsets = routes
        .iter()
        .map(|route| root.map_or(0, |root| offset_of(root, route)));
    let mut ascending: Vec<_> = offsets.zip(0..).collect();
    ascending.sort_unstable();
    let mut counter = LineCounter::new(text);
    let mut lines: Vec<(usize, u32)> = ascending
        .into_iter()
        .map(|(offset, route)| (route, counter.line_at(offset)))
        .collect();
    lines.sort_unstable();
    lines.into_iter().map(|(_, line)| line).collect()
}

fn offset_of(mut node: Node, route: &[Step]) -> usize {
    let mut offset = 0;
    for step in route {
        let found = match step {
            Step::Key(key) => node.entry(key),
            Step::Index(index) => node.item(*index).map(|item| (item, item)),
        };
        let Some((place, child)) = found else { break };
        (offset, node) = (place.own_offset(), child);
    }
    offset
}
