//! How a parsed text is stored: one flat list of nodes, in the order in which they are written.
//!
//! An alias stays a reference to its anchor and is never copied, so a small file cannot expand
//! into a huge tree.

use std::collections::HashMap;
use std::iter;
use std::ops::Range;

use super::embedded::Host;
use super::lookup::LookupCache;
use super::stored_node::{Content, NodeId, StoredNode, Style};

/// The nodes of all the documents of one text. The builder fills it, and the documents share it.
pub(super) struct Tree<'a> {
    pub text: &'a str,
    /// A list or map comes directly before the nodes inside it.
    pub nodes: Vec<StoredNode>,
    /// The values of the scalars that cannot be read straight from the text, one after another.
    decoded: String,
    decoded_spans: Vec<Range<usize>>,
    /// The anchors, by the node that each is on.
    pub anchors: HashMap<NodeId, Anchor>,
    /// The scalar of another document that this text is written in. `None` for a file's own.
    pub host: Option<Host<'a>>,
    pub lookups: LookupCache,
}

pub(super) struct Anchor {
    pub alias_count: u32,
    /// True if the anchor stands under a key such as `x-image`, which exists only to define it.
    pub is_definition_only: bool,
}

#[derive(Clone, Copy)]
pub(super) struct MapEntry {
    pub key: NodeId,
    pub value: NodeId,
}

impl<'a> Tree<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            text,
            nodes: Vec::new(),
            decoded: String::new(),
            decoded_spans: Vec::new(),
            anchors: HashMap::new(),
            host: None,
            lookups: LookupCache::default(),
        }
    }

    /// The content of a scalar that is written at `span`. Its value is copied into the tree only
    /// if the text does not have it there.
    pub fn store_scalar(&mut self, value: &str, style: Style, span: Range<usize>) -> Content {
        let mut decoded = None;
        if self.written_value(style, span) != Some(value) {
            decoded = Some(self.decoded_spans.len());
            let start = self.decoded.len();
            self.decoded.push_str(value);
            self.decoded_spans.push(start..self.decoded.len());
        }
        Content::Scalar { style, decoded }
    }

    pub fn stored(&self, id: NodeId) -> StoredNode {
        self.nodes.get(id).copied().unwrap_or_default()
    }

    /// The value of a scalar. `None` for a list, a map or an alias.
    pub fn scalar_text(&self, id: NodeId) -> Option<&str> {
        let node = self.stored(id);
        let Content::Scalar { style, decoded } = node.content() else {
            return None;
        };
        match decoded {
            Some(position) => self.decoded.get(self.decoded_spans.get(position)?.clone()),
            None => self.written_value(style, node.span()),
        }
    }

    /// The first node after this one that is not inside it.
    pub fn end_of(&self, id: NodeId) -> NodeId {
        match self.stored(id).content() {
            Content::List { end } | Content::Map { end } => end,
            Content::Scalar { .. } | Content::Alias(_) => id + 1,
        }
    }

    /// The root of each document.
    pub fn roots(&self) -> impl Iterator<Item = NodeId> {
        self.outermost_in(0..self.nodes.len())
    }

    /// The items of a list. Any other node has none.
    pub fn items(&self, id: NodeId) -> impl Iterator<Item = NodeId> {
        let inside = match self.stored(id).content() {
            Content::List { end } => id + 1..end,
            _ => 0..0,
        };
        self.outermost_in(inside)
    }

    /// The entries of a map, even those that are overridden. Any other node has none.
    pub fn written_entries(&self, id: NodeId) -> impl Iterator<Item = MapEntry> {
        let inside = match self.stored(id).content() {
            Content::Map { end } => id + 1..end,
            _ => 0..0,
        };
        let mut children = self.outermost_in(inside);
        iter::from_fn(move || {
            let key = children.next()?;
            let value = children.next()?;
            Some(MapEntry { key, value })
        })
    }

    /// The entries of a map. If a key is written twice, only its last entry is among them.
    pub fn entries(&self, id: NodeId) -> impl Iterator<Item = MapEntry> {
        self.written_entries(id)
            .filter(|entry| !self.stored(entry.key).is_overridden())
    }

    /// Those of these nodes that are inside none of the others.
    fn outermost_in(&self, mut ids: Range<NodeId>) -> impl Iterator<Item = NodeId> {
        iter::from_fn(move || {
            let id = ids.next()?;
            ids.start = self.end_of(id);
            Some(id)
        })
    }

    /// The text of a scalar as it is written, without its quotes.
    fn written_value(&self, style: Style, span: Range<usize>) -> Option<&'a str> {
        let quote_length = usize::from(style.is_quoted());
        let start = span.start + quote_length;
        let end = span.end.checked_sub(quote_length)?;
        self.text.get(start..end)
    }
}
