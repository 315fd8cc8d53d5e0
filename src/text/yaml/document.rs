//! How one parsed document is stored: a flat list of nodes that refer to each other by position.
//!
//! An alias stays a reference to its anchor and is never copied, so a small file cannot expand
//! into a huge tree.

use std::borrow::Cow;
use std::collections::HashMap;
use std::ops::Range;

use super::Node;
use super::embedded::Host;
use super::lookup::LookupCache;

/// The key whose value is a map, or a list of maps, to merge into the map that holds the key.
pub(super) const MERGE_KEY: &str = "<<";

/// The position of a node in [`Document::nodes`].
pub(super) type NodeId = usize;

/// One YAML document or JSON value. Callers read it through [`Document::root`].
///
/// It has no cycles, and its depth is bounded even through aliases, so a walk may recurse.
pub struct Document<'a> {
    /// The whole text that the document was parsed from, with any other documents in it.
    pub(super) text: &'a str,
    /// Children come before their parent, so the root is the last.
    pub(super) nodes: Vec<StoredNode<'a>>,
    /// The anchors, by the node that each is on.
    pub(super) anchors: HashMap<NodeId, Anchor>,
    /// The scalar of another document that this one is written in. `None` for a file's own.
    pub(super) host: Option<Host<'a>>,
    pub(super) lookups: LookupCache,
}

pub(super) struct StoredNode<'a> {
    pub content: Content<'a>,
    /// Where the node is written in [`Document::text`].
    pub span: Range<u32>,
    /// True if the node has a tag such as `!Ref`.
    pub has_custom_tag: bool,
}

pub(super) enum Content<'a> {
    Scalar(Cow<'a, str>, Style),
    List(Box<[NodeId]>),
    /// If a key is written twice, only its last entry is here.
    Map(Box<[MapEntry]>),
    /// Holds the node that has the anchor.
    Alias(NodeId),
}

#[derive(Clone, Copy)]
pub(super) struct MapEntry {
    pub key: NodeId,
    pub value: NodeId,
}

/// How a scalar is written.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    Plain,
    SingleQuoted,
    DoubleQuoted,
    /// A block after `|`, which keeps its line breaks.
    Literal,
    /// A block after `>`, which joins its lines.
    Folded,
}

impl Style {
    pub fn is_block(self) -> bool {
        matches!(self, Self::Literal | Self::Folded)
    }

    pub fn is_quoted(self) -> bool {
        matches!(self, Self::SingleQuoted | Self::DoubleQuoted)
    }
}

pub(super) struct Anchor {
    pub alias_count: usize,
    /// True if the anchor stands under a key such as `x-image`, which exists only to define it.
    pub is_definition_only: bool,
}

/// Stands in for a node that does not exist, such as the root of a document with no nodes.
static NULL_NODE: StoredNode = StoredNode {
    content: Content::Scalar(Cow::Borrowed(""), Style::Plain),
    span: 0..0,
    has_custom_tag: false,
};

impl<'a> Document<'a> {
    pub(super) fn new(
        text: &'a str,
        nodes: Vec<StoredNode<'a>>,
        anchors: HashMap<NodeId, Anchor>,
    ) -> Self {
        Self {
            text,
            nodes,
            anchors,
            host: None,
            lookups: LookupCache::default(),
        }
    }

    pub fn root(&self) -> Node<'_> {
        self.node(self.nodes.len().saturating_sub(1))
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
        (0..self.nodes.len())
            .map(|id| self.node(id))
            .filter(|node| !node.is_alias())
    }

    pub(super) fn node(&self, own_id: NodeId) -> Node<'_> {
        Node {
            document: self,
            own_id,
        }
    }

    pub(super) fn stored(&self, id: NodeId) -> &StoredNode<'_> {
        self.nodes.get(id).unwrap_or(&NULL_NODE)
    }
}
