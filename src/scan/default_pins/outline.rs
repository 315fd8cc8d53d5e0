//! Lists the keys and items of a file that start on lines of their own, and what each stands under.

use std::collections::HashMap;
use std::sync::Arc;

use super::identity;
use crate::scan::formats::objects;
use crate::scan::markers::TAGPIN_KEYWORD;
use crate::text::LineIndex;
use crate::text::yaml::{Address, Document, Node, Step};

/// The entries of a file's block maps and lists, with those in `|` strings that hold a marker.
#[derive(Default)]
pub struct Outline {
    /// In the order of the file, so a parent comes before its children.
    pub entries: Vec<Entry>,
    /// The positions in `entries`, by line and by whether the entry is an item.
    by_line: HashMap<(usize, bool), usize>,
}

/// A key with its value, or an item.
pub struct Entry {
    step: Step,
    pub surroundings: Surroundings,
    /// How many entries stand directly under this one.
    pub child_count: usize,
    /// True if the value is nothing but those entries.
    pub is_only_children: bool,
}

/// What the entries of one map or list have in common.
#[derive(Clone)]
pub struct Surroundings {
    document: usize,
    /// The position of the entry above. `None` at the top of a document.
    pub parent: Option<usize>,
    /// The innermost Kubernetes object around the entries.
    pub workload: Option<Arc<str>>,
    /// True within a string, and within the parts of an object that hold no other objects.
    is_past_objects: bool,
}

impl Outline {
    pub fn new(documents: &[Document], lines: &LineIndex) -> Self {
        let mut outline = Self::default();
        for (position, document) in documents.iter().enumerate() {
            let surroundings = Surroundings {
                document: position,
                parent: None,
                workload: None,
                is_past_objects: false,
            };
            outline.add_children(document.root(), surroundings, lines);
        }
        outline
    }

    /// The position of the key, or else of the item, that starts on this line.
    pub fn entry_on(&self, line: usize, is_item: bool) -> Option<usize> {
        self.by_line.get(&(line, is_item)).copied()
    }

    pub fn address(&self, position: usize) -> Address {
        let mut address = Address::default();
        let mut next = self.entries.get(position);
        while let Some(entry) = next {
            address.document = entry.surroundings.document;
            address.steps.push(entry.step.clone());
            next = entry
                .surroundings
                .parent
                .map(|parent| &self.entries[parent]);
        }
        address.steps.reverse();
        address
    }

    fn add_children(&mut self, node: Node, mut surroundings: Surroundings, lines: &LineIndex) {
        if node.is_literal_string() && node.source().contains(TAGPIN_KEYWORD) {
            surroundings.is_past_objects = true;
            if let Some([document]) = node.embedded_documents().as_deref() {
                self.add_children(document.root(), surroundings, lines);
            }
            return;
        }
        if !node.is_block_collection() {
            return;
        }
        let is_object = !surroundings.is_past_objects && node.get("metadata").is_some();
        let workload = if is_object {
            objects::workload_name(node)
        } else {
            None
        };
        for (key, value) in node.pairs() {
            let name = key.text().unwrap_or_default();
            let mut inner = surroundings.clone();
            if workload.is_some() && identity::OBJECT_KEYS.contains(&name) {
                inner.workload.clone_from(&workload);
            }
            inner.is_past_objects |= !matches!(name, "items" | "spec" | "resources");
            let step = Step::Key(name.into());
            self.add(step, Some(key.own_offset()), value, inner, lines);
        }
        for (index, item) in node.items().enumerate() {
            let step = Step::Index(index);
            self.add(step, item.item_offset(), item, surroundings.clone(), lines);
        }
    }

    fn add(
        &mut self,
        step: Step,
        offset: Option<usize>,
        value: Node,
        mut surroundings: Surroundings,
        lines: &LineIndex,
    ) {
        let position = self.entries.len();
        if let Some(offset) = offset {
            let is_item = matches!(step, Step::Index(_));
            let line = lines.position_of(offset);
            self.by_line.entry((line, is_item)).or_insert(position);
        }
        if let Some(parent) = surroundings.parent {
            self.entries[parent].child_count += 1;
        }
        let has_no_own_text = value.is_unwritten() || value.is_block_collection();
        self.entries.push(Entry {
            step,
            surroundings: surroundings.clone(),
            child_count: 0,
            is_only_children: has_no_own_text && !value.is_anchored() && !value.is_computed(),
        });
        surroundings.parent = Some(position);
        self.add_children(value, surroundings, lines);
    }
}
