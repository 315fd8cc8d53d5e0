//! Finds the keys under which an offset of a file stands. They help to recognise a site after the
//! lines around it have changed.

use std::hash::{DefaultHasher, Hash, Hasher};

use serde::{Deserialize, Serialize};

use super::{Document, Node};

/// The keys from the root of a document to a value, such as `spec.containers[web].image`.
///
/// An item of a list counts by its `name` and never by its position, so reordering a list changes
/// no path. Only a hash of the keys is kept, since paths are only compared. The hash may differ
/// between releases, so only a cache may hold it.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash, Serialize, Deserialize)]
pub struct KeyPath(u64);

impl KeyPath {
    /// The path of the value at each of the `offsets` in the file, which must ascend.
    pub fn of_each(documents: &[Document], offsets: &[usize]) -> Vec<Self> {
        let mut paths = vec![Self::default(); offsets.len()];
        let roots = documents.iter().map(|document| Child {
            key: None,
            node: document.root(),
        });
        descend(roots, offsets, &mut paths);
        paths
    }

    /// The path of a site that is told from others by something else than the keys above it.
    pub fn of_traits(traits: &impl Hash) -> Self {
        let mut hasher = DefaultHasher::new();
        traits.hash(&mut hasher);
        Self(hasher.finish())
    }

    /// This path with one more step. The name is `None` for an item that has no `name`.
    fn extended(self, name: Option<&str>) -> Self {
        let mut hasher = DefaultHasher::new();
        self.hash(&mut hasher);
        name.hash(&mut hasher);
        Self(hasher.finish())
    }
}

/// A value of a map, an item of a list, or the root of a document.
struct Child<'d> {
    /// The key of a value. It is `None` for an item or a root.
    key: Option<Node<'d>>,
    node: Node<'d>,
}

impl<'d> Child<'d> {
    /// Where the child starts in the file, with its key.
    fn start(&self) -> usize {
        self.key.unwrap_or(self.node).own_offset()
    }

    /// What the child adds to a path: its key, or else its `name`.
    fn name(&self) -> Option<&'d str> {
        match self.key {
            Some(key) => key.text(),
            None => self.node.text_at(&["name"]),
        }
    }
}

/// Extends each path by the child that holds its offset, and then by that child's children.
///
/// The `children` are in the order in which they are written, and each holds the offsets from its
/// start to that of the next. `offsets` and `paths` belong together by position. On entry, every
/// path is that of the parent.
fn descend<'d>(
    children: impl Iterator<Item = Child<'d>>,
    offsets: &[usize],
    paths: &mut [KeyPath],
) {
    let count_before = |child: &Child| offsets.partition_point(|offset| *offset < child.start());
    let mut children = children.peekable();
    while let Some(child) = children.next() {
        let first = count_before(&child);
        if first == offsets.len() {
            return;
        }
        let end = children.peek().map_or(offsets.len(), count_before);
        if first >= end {
            continue;
        }
        let path = paths[first].extended(child.name());
        paths[first..end].fill(path);
        // The children of an alias are written at its anchor.
        if !child.node.is_alias() {
            descend(
                children_of(child.node),
                &offsets[first..end],
                &mut paths[first..end],
            );
        }
    }
}

fn children_of(parent: Node<'_>) -> impl Iterator<Item = Child<'_>> {
    let values = parent.pairs().map(|(key, node)| Child {
        key: Some(key),
        node,
    });
    let items = parent.items().map(|node| Child { key: None, node });
    values.chain(items)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::yaml::parse;

    fn path_of(word: &str, text: &str) -> KeyPath {
        KeyPath::of_each(&parse(text).unwrap(), &[text.find(word).unwrap()])[0]
    }

    #[test]
    fn an_item_counts_by_its_name_and_not_by_its_position() {
        let text = "containers:\n- {name: web, image: ONE}\n- {name: log, image: TWO}\n";
        let reordered = "x: 1\ncontainers:\n- image: TWO\n  name: log\n- image: ONE\n  name: web\n";
        assert_ne!(path_of("ONE", text), path_of("TWO", text));
        assert_eq!(path_of("ONE", text), path_of("ONE", reordered));
        assert_eq!(path_of("TWO", text), path_of("TWO", reordered));
    }

    #[test]
    fn every_key_counts_and_the_document_does_not() {
        let text = "a: {image: ONE}\nb: {image: TWO}\n---\na: {image: THREE}\n";
        let offsets = ["ONE", "TWO", "THREE"].map(|word| text.find(word).unwrap());
        let paths = KeyPath::of_each(&parse(text).unwrap(), &offsets);
        assert_ne!(paths[0], paths[1]);
        assert_eq!(paths[0], paths[2]);
    }
}
