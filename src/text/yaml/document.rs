//! One document of a parsed text.

use std::rc::Rc;

use super::Node;
use super::stored_node::{NodeId, Style};
use super::tree::Tree;

/// The key whose value is a map, or a list of maps, to merge into the map that holds the key.
pub(super) const MERGE_KEY: &str = "<<";

/// One YAML document or JSON value. Callers read it through [`Document::root`].
///
/// It has no cycles, and its depth is bounded even through aliases, so a walk may recurse.
pub struct Document<'a> {
    /// The nodes of the whole text, with any other documents in it.
    pub(super) tree: Rc<Tree<'a>>,
    root: NodeId,
}

impl<'a> Document<'a> {
    /// The documents of a tree that is complete.
    pub(super) fn all_in(tree: Tree<'a>) -> Vec<Self> {
        let tree = Rc::new(tree);
        let document_at = |root| Self {
            tree: Rc::clone(&tree),
            root,
        };
        tree.roots().map(document_at).collect()
    }

    pub fn root(&self) -> Node<'_> {
        self.node(self.root)
    }

    /// Each scalar that is written as a value or an item, as `(parent, key, scalar)`. The parent is
    /// the map or list around the scalar, and the key is `None` in a list.
    pub fn scalars(&self) -> impl Iterator<Item = (Node<'_>, Option<Node<'_>>, Node<'_>)> {
        let children = self.written_nodes().flat_map(|parent| {
            let values = parent
                .pairs()
                .map(move |(key, value)| (parent, Some(key), value));
            let items = parent.items().map(move |item| (parent, None, item));
            values.chain(items)
        });
        children.filter(|(_, _, child)| child.text().is_some() && !child.is_alias())
    }

    /// Each key, value and item that is written with no quotes or block header.
    pub fn plain_scalars(&self) -> impl Iterator<Item = Node<'_>> {
        self.written_nodes()
            .filter(|node| node.style() == Some(Style::Plain))
    }

    /// Every node except the aliases.
    fn written_nodes(&self) -> impl Iterator<Item = Node<'_>> {
        (self.root..self.tree.end_of(self.root))
            .map(|id| self.node(id))
            .filter(|node| !node.is_alias())
    }

    pub(super) fn node(&self, own_id: NodeId) -> Node<'_> {
        Node {
            document: self,
            own_id,
        }
    }
}
