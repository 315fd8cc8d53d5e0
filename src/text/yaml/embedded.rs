//! Reads YAML that is written inside a string of other YAML, such as the Helm values in an Argo CD
//! Application. The nodes of such a document still give their places in the outer file.

use std::iter;
use std::ops::Range;

use super::parse::parse_tree;
use super::source_map::SourceMap;
use super::{Document, Node, Sharing};

/// How deep documents may be embedded in each other. Each level parses its text again.
const MAX_LEVELS: usize = 4;

/// The scalar that an embedded document is written in.
pub(super) struct Host<'a> {
    scalar: Node<'a>,
    /// Maps offsets in the embedded document to offsets in the scalar's document.
    source_map: SourceMap,
}

impl<'d> Node<'d> {
    /// The documents that this scalar's value holds. `None` if the value is not YAML, or if it is
    /// embedded too deeply.
    pub fn embedded_documents(self) -> Option<Vec<Document<'d>>> {
        let text = self.text()?;
        if self.hosts().count() >= MAX_LEVELS {
            return None;
        }
        let host = Host {
            scalar: self,
            source_map: self.source_map()?,
        };
        let mut tree = parse_tree(text).ok()?;
        tree.host = Some(host);
        Some(Document::all_in(tree))
    }

    /// The anchors through which an edit here shows elsewhere: the scalar's own, and those of the
    /// scalars that it is embedded in.
    pub fn sharings(self) -> impl Iterator<Item = Sharing> {
        iter::once(self)
            .chain(self.hosts())
            .filter_map(Node::sharing)
    }

    /// The scalars that this node is embedded in, from the innermost.
    pub(super) fn hosts(self) -> impl Iterator<Item = Self> {
        let host_of = |node: &Self| Some(node.document.tree.host.as_ref()?.scalar);
        iter::successors(host_of(&self), host_of)
    }

    /// The text of the whole file, even if this node is in an embedded document.
    pub(super) fn file_text(self) -> &'d str {
        let outermost = self.hosts().last().unwrap_or(self);
        outermost.document.tree.text
    }
}

impl Document<'_> {
    /// The offset in the file that is nearest to an offset in this document.
    pub(super) fn offset_in_file(&self, offset: usize) -> usize {
        let Some(host) = &self.tree.host else {
            return offset;
        };
        let outer_offset = host.source_map.nearest(offset);
        host.scalar.document.offset_in_file(outer_offset)
    }

    /// Where a span of this document is written in the file. `None` if the document is embedded
    /// and the span holds a blank, an escape or a line break.
    pub(super) fn span_in_file(&self, span: Range<usize>) -> Option<Range<usize>> {
        let Some(host) = &self.tree.host else {
            return Some(span);
        };
        let outer_span = host.source_map.locate(span)?;
        host.scalar.document.span_in_file(outer_span)
    }
}
