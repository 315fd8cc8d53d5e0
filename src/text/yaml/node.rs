//! Reads one node of a document: its value, its children, and where it is written.

use std::ops::Range;

use super::Document;
use super::source_map::SourceMap;
use super::stored_node::{Content, NodeId, StoredNode, Style};
use super::tree::{MapEntry, Tree};

/// A scalar, list or map of a [`Document`]. The readers of the file formats walk these.
///
/// It is cheap to copy. An alias answers as the node that it names, unless a method says otherwise.
#[derive(Clone, Copy)]
pub struct Node<'d> {
    pub(super) document: &'d Document<'d>,
    /// For an alias, this is the id of the alias itself.
    pub(super) own_id: NodeId,
}

/// How a scalar is shared through its anchor. An edit of the scalar changes every use.
#[derive(Clone, Copy)]
pub struct Sharing {
    /// The offset of the anchored scalar.
    pub anchor: usize,
    /// How many places take its value.
    pub uses: usize,
    /// True if the anchor's own place counts among the uses. It does not count under a key such as
    /// `x-image`, which only defines it.
    pub anchor_is_use: bool,
    /// The offset of the node that was asked, or `None` if that node is not one of the uses.
    pub this_use: Option<usize>,
}

impl<'d> Node<'d> {
    /// A number that a node shares with its aliases, and with no other node of the document.
    pub fn id(self) -> usize {
        match self.tree().stored(self.own_id).content() {
            Content::Alias(target) => target,
            _ => self.own_id,
        }
    }

    /// A scalar's value as text, so `1.10` stays `1.10`. `None` for a list or a map.
    pub fn text(self) -> Option<&'d str> {
        self.tree().scalar_text(self.id())
    }

    pub fn is_null(self) -> bool {
        self.style() == Some(Style::Plain)
            && matches!(self.text(), Some("" | "~" | "null" | "Null" | "NULL"))
    }

    /// Whether another program supplies the value, as in `!Ref x`, or in a `{{ x }}` that happens
    /// to parse as a map within a map.
    pub fn is_computed(self) -> bool {
        if self.stored().has_custom_tag() {
            return true;
        }
        self.text().is_none() && self.source().starts_with("{{")
    }

    /// The items of a list. Any other node has none.
    pub fn items(self) -> impl Iterator<Item = Self> {
        let ids = self.tree().items(self.id());
        ids.map(move |id| self.document.node(id))
    }

    /// The keys and values that are written in a map. Any other node has none. The maps that it
    /// merges are not expanded: they come as the value of the key `<<`.
    pub fn entries(self) -> impl Iterator<Item = (&'d str, Self)> {
        self.pairs()
            .filter_map(|(key, value)| Some((key.text()?, value)))
    }

    /// Like [`Self::entries`], but with the keys as nodes.
    pub fn pairs(self) -> impl Iterator<Item = (Self, Self)> {
        let entries = self.tree().entries(self.id());
        entries.map(move |entry| self.key_and_value(entry))
    }

    pub fn is_map(self) -> bool {
        matches!(self.stored().content(), Content::Map { .. })
    }

    /// Where in the file the value is written. For an alias, that is at its anchor.
    pub fn offset(self) -> usize {
        self.document.offset_in_file(self.span().start)
    }

    /// Where in the file this node stands. For an alias, that is the alias itself.
    pub fn own_offset(self) -> usize {
        let start = self.tree().stored(self.own_id).span().start;
        self.document.offset_in_file(start)
    }

    /// The value as it is written, with its quotes but without anchor, tag or block header.
    pub fn source(self) -> &'d str {
        self.tree().text.get(self.span()).unwrap_or_default()
    }

    /// Where in the file this part of a scalar's value is written. `None` if the part holds a
    /// blank, an escape or a line break.
    pub fn locate(self, part: Range<usize>) -> Option<Range<usize>> {
        let in_document = self.source_map()?.locate(part)?;
        self.document.span_in_file(in_document)
    }

    pub fn is_anchored(self) -> bool {
        self.tree().anchors.contains_key(&self.id())
    }

    /// How the node is shared, or `None` if no alias names it.
    pub fn sharing(self) -> Option<Sharing> {
        let anchor = self.tree().anchors.get(&self.id())?;
        if anchor.alias_count == 0 {
            return None;
        }
        let anchor_is_use = !anchor.is_definition_only;
        let is_use = self.is_alias() || anchor_is_use;
        Some(Sharing {
            anchor: self.offset(),
            uses: anchor.alias_count as usize + usize::from(anchor_is_use),
            anchor_is_use,
            this_use: is_use.then(|| self.own_offset()),
        })
    }

    /// Where in its own document each part of a scalar's value is written.
    pub(super) fn source_map(self) -> Option<SourceMap> {
        let value = self.text()?;
        let style = self.style()?;
        let quote_length = usize::from(style.is_quoted());
        let written = self.source().get(quote_length..)?;
        let start = self.span().start + quote_length;
        SourceMap::new(value, written, start, style)
    }

    /// Where the value is written in its own document, which may be embedded in the file.
    pub(super) fn span(self) -> Range<usize> {
        self.stored().span()
    }

    /// How a scalar is written. `None` for a list or a map.
    pub(super) fn style(self) -> Option<Style> {
        match self.stored().content() {
            Content::Scalar { style, .. } => Some(style),
            _ => None,
        }
    }

    pub fn is_alias(self) -> bool {
        self.own_id != self.id()
    }

    pub(super) fn key_and_value(self, entry: MapEntry) -> (Self, Self) {
        let key = self.document.node(entry.key);
        let value = self.document.node(entry.value);
        (key, value)
    }

    pub(super) fn tree(self) -> &'d Tree<'d> {
        &self.document.tree
    }

    pub(super) fn stored(self) -> StoredNode {
        self.tree().stored(self.id())
    }
}
