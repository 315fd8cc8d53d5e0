//! YAML that is written inside a scalar of other YAML. Its nodes give their places in the outer file.

use std::iter;
use std::ops::Range;
use std::rc::Rc;

use super::source_map::SourceMap;
use super::{Document, Node, Sharing, parse};

/// Of documents within each other. Each level parses its text again.
const MAX_LEVELS: usize = 4;

#[derive(Clone)]
pub(super) struct Host<'a> {
    scalar: Node<'a>,
    map: Rc<SourceMap>,
}

impl<'d> Node<'d> {
    /// The documents that this scalar's value holds. `None` if it is no YAML.
    pub fn inner_documents(self) -> Option<Vec<Document<'d>>> {
        let text = self.text().filter(|_| self.hosts().count() < MAX_LEVELS)?;
        let host = Host {
            scalar: self,
            map: Rc::new(self.source_map()?),
        };
        let mut documents = parse(text).ok()?;
        documents
            .iter_mut()
            .for_each(|document| document.host = Some(host.clone()));
        Some(documents)
    }

    /// The anchors through which an edit here shows elsewhere: the scalar's own, and those of the scalars around it.
    pub fn sharings(self) -> impl Iterator<Item = Sharing> {
        iter::once(self)
            .chain(self.hosts())
            .filter_map(Node::sharing)
    }

    /// The scalars that this node is written in, from the innermost.
    pub(super) fn hosts(self) -> impl Iterator<Item = Self> {
        let host = |node: &Self| node.document.host.as_ref().map(|host| host.scalar);
        iter::successors(host(&self), host)
    }

    pub(super) fn file_text(self) -> &'d str {
        self.hosts().last().unwrap_or(self).document.text
    }
}

impl Document<'_> {
    pub(super) fn in_file(&self, offset: usize) -> usize {
        self.host.as_ref().map_or(offset, |host| {
            host.scalar.document.in_file(host.map.nearest(offset))
        })
    }

    pub(super) fn span_in_file(&self, span: Range<usize>) -> Option<Range<usize>> {
        match &self.host {
            Some(host) => host.scalar.document.span_in_file(host.map.locate(span)?),
            None => Some(span),
        }
    }
}
