//! Says under which keys a place in a file stands.

use std::hash::{DefaultHasher, Hash, Hasher};

use super::{Document, Node};

/// The keys that lead from the root of a document to a value, such as `spec.containers[web].image`.
///
/// An item of a list counts by its `name` and never by its position, so reordering a list changes no path. Only a
/// hash of the keys is kept, since paths are only compared. It may differ between releases, so it is never stored.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Hash)]
pub struct KeyPath(u64);

impl KeyPath {
    /// The path of the value at each of the `offsets` in the file, which must ascend.
    pub fn of_each(documents: &[Document], offsets: &[usize]) -> Vec<Self> {
        let mut paths = vec![Self::default(); offsets.len()];
        let roots = documents.iter().map(|document| Child {
            key: None,
            node: document.root(),
        });
        descend(roots.collect(), offsets, &mut paths);
        paths
    }

    fn below(self, key: Option<&str>) -> Self {
        let mut hasher = DefaultHasher::new();
        self.hash(&mut hasher);
        key.hash(&mut hasher);
        Self(hasher.finish())
    }
}

/// A value of a map or an item of a list.
struct Child<'d> {
    /// The key of a value. It is `None` for an item or a root.
    key: Option<Node<'d>>,
    node: Node<'d>,
}

/// Extends each path by the child that holds its offset, and then by that child's children.
fn descend(mut children: Vec<Child>, mut offsets: &[usize], mut paths: &mut [KeyPath]) {
    let start = |child: &Child| child.key.unwrap_or(child.node).own_offset();
    children.sort_by_key(start);
    // Going from the last child to the first, each holds all the offsets that are left from its start on.
    for child in children.iter().rev() {
        let first_inside = offsets.partition_point(|offset| *offset < start(child));
        let (earlier_offsets, offsets_inside) = offsets.split_at(first_inside);
        let (earlier_paths, paths_inside) = paths.split_at_mut(first_inside);
        if let Some(parent) = paths_inside.first() {
            let name = match child.key {
                Some(key) => key.text(),
                None => child.node.text_at(&["name"]),
            };
            let path = parent.below(name);
            paths_inside.fill(path);
            descend(children_of(child.node), offsets_inside, paths_inside);
        }
        offsets = earlier_offsets;
        paths = earlier_paths;
    }
}

/// An alias has no children here, because their text stands at the anchor.
fn children_of(parent: Node) -> Vec<Child> {
    if parent.own_offset() != parent.offset() {
        return Vec::new();
    }
    let values = parent.pairs().map(|(key, node)| Child {
        key: Some(key),
        node,
    });
    let items = parent.items().map(|node| Child { key: None, node });
    values.chain(items).collect()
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
