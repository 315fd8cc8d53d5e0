//! Names a node of a file in a way that outlasts edits to other lines.

use super::{Document, Node, Step};

/// The way to one node of a file: its document, and the steps from that document's root.
#[derive(Debug, Clone, Default, PartialEq, Eq, Hash)]
pub struct Address {
    /// The position of the document in the file, counted from 0.
    pub document: usize,
    pub steps: Vec<Step>,
}

impl Address {
    /// The root of a document.
    pub fn root(document: usize) -> Self {
        Self {
            document,
            steps: Vec::new(),
        }
    }

    /// The address of the value under these keys, each within the one before.
    pub fn under(mut self, keys: &[&str]) -> Self {
        let steps = keys.iter().map(|key| Step::Key((*key).into()));
        self.steps.extend(steps);
        self
    }

    /// The address of an item of this list.
    pub fn item(mut self, index: usize) -> Self {
        self.steps.push(Step::Index(index));
        self
    }

    /// The node at this address, if the documents have one.
    pub fn find<'d>(&self, documents: &'d [Document<'d>]) -> Option<Node<'d>> {
        let root = documents.get(self.document)?.root();
        self.steps.iter().try_fold(root, |node, step| match step {
            Step::Key(key) => node.get(key),
            Step::Index(index) => node.item(*index),
        })
    }
}
