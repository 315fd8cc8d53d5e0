//! Builds a tree from the parser's events, without recursion.

use std::collections::HashMap;
use std::ops::Range;

use granit_parser::{Event, ScalarStyle, Tag};

use super::BLANKS;
use super::document::MERGE_KEY;
use super::parse::{Cause, MAX_DEPTH};
use super::stored_node::{Content, MAX_NODES, NodeId, StoredNode, Style, narrow};
use super::tree::{Anchor, Tree};

/// The parser's number for an anchor. It is new for each anchor, even if a name is used again.
type AnchorNumber = usize;

/// The number that the parser gives to a node with no anchor.
const NO_ANCHOR: AnchorNumber = 0;

/// A text that is being read. `parse` hands it each event, and takes the tree at the end.
pub(super) struct Builder<'parsed, 'a> {
    /// The text that the parser reads. It is the tree's text, or a repaired copy of that.
    parsed_text: &'parsed str,
    tree: Tree<'a>,
    /// The finished nodes of the present document that an alias may name.
    alias_targets: HashMap<AnchorNumber, AliasTarget>,
    /// The lists and maps around the next node, from the outermost.
    open: Vec<OpenCollection>,
}

#[derive(Clone, Copy)]
struct AliasTarget {
    id: NodeId,
    height: usize,
}

/// A list or map whose end has not come yet.
struct OpenCollection {
    id: NodeId,
    start: usize,
    anchor: AnchorNumber,
    has_custom_tag: bool,
    /// In a map, the key whose value comes next.
    unpaired_key: Option<NodeId>,
    max_child_height: usize,
}

/// A node that has been read to its end, and is ready to be stored.
struct FinishedNode {
    id: NodeId,
    stored: StoredNode,
    anchor: AnchorNumber,
    /// How many levels of lists and maps the node has, counted through aliases. A scalar has none.
    height: usize,
}

impl<'parsed, 'a> Builder<'parsed, 'a> {
    pub fn new(parsed_text: &'parsed str, original_text: &'a str) -> Self {
        Self {
            parsed_text,
            tree: Tree::new(original_text),
            alias_targets: HashMap::new(),
            open: Vec::new(),
        }
    }

    pub fn into_tree(self) -> Tree<'a> {
        self.tree
    }

    /// Takes the next event, which the parser found at `span` of the text.
    pub fn handle(&mut self, event: Event, span: Range<usize>) -> Result<(), Cause> {
        match event {
            Event::Scalar {
                value,
                style,
                anchor_id,
                tag,
                ..
            } => self.add_scalar(&value, style_of(style), span, anchor_id, tag.as_deref()),
            Event::Alias { anchor_id, .. } => self.add_alias(anchor_id, span),
            Event::SequenceStart { anchor_id, tag, .. }
            | Event::MappingStart { anchor_id, tag, .. } => {
                let id = self.reserve_node()?;
                self.open.push(OpenCollection {
                    id,
                    start: span.start,
                    anchor: anchor_id,
                    has_custom_tag: is_custom(tag.as_deref()),
                    unpaired_key: None,
                    max_child_height: 0,
                });
                Ok(())
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                self.close_collection(&event, span.end)
            }
            Event::DocumentEnd { .. } => {
                self.alias_targets = HashMap::new();
                Ok(())
            }
            _ => Ok(()),
        }
    }

    fn add_scalar(
        &mut self,
        mut value: &str,
        style: Style,
        mut span: Range<usize>,
        anchor: AnchorNumber,
        tag: Option<&Tag>,
    ) -> Result<(), Cause> {
        let written = self.parsed_text.get(span.clone()).unwrap_or_default();
        if style.is_block() && !value.trim().is_empty() {
            let indent = written.len() - written.trim_start_matches(BLANKS).len();
            span.start += indent;
        } else if style.is_block() {
            // The parser puts an empty block on the next line, which belongs to something else.
            let before = self.parsed_text.get(..span.start).unwrap_or_default();
            let header_end = before.trim_end().len();
            span = header_end..header_end;
        } else if style == Style::Plain && written != value && matches!(value, "" | "~") {
            // The parser makes up a `~` where nothing is written.
            value = "";
            span.end = span.start;
        }
        let id = self.reserve_node()?;
        let content = self.tree.store_scalar(value, style, span.clone());
        self.finish(FinishedNode {
            id,
            stored: StoredNode::new(content, span, is_custom(tag)),
            anchor,
            height: 0,
        })
    }

    fn add_alias(&mut self, anchor: AnchorNumber, span: Range<usize>) -> Result<(), Cause> {
        // The parser has seen the anchor, so if its node is not finished, the alias is inside it.
        let Some(&target) = self.alias_targets.get(&anchor) else {
            let description = "an alias stands inside the value that it names";
            return Err(Cause::Syntax(description.into()));
        };
        if let Some(anchor) = self.tree.anchors.get_mut(&target.id) {
            anchor.alias_count += 1;
        }
        let id = self.reserve_node()?;
        self.finish(FinishedNode {
            id,
            stored: StoredNode::new(Content::Alias(target.id), span, false),
            anchor: NO_ANCHOR,
            height: target.height,
        })
    }

    fn close_collection(&mut self, end_event: &Event, end_offset: usize) -> Result<(), Cause> {
        let Some(collection) = self.open.pop() else {
            return Ok(());
        };
        let end = self.tree.nodes.len();
        let content = match end_event {
            Event::MappingEnd { .. } => Content::Map { end },
            _ => Content::List { end },
        };
        let span = collection.start..end_offset;
        self.finish(FinishedNode {
            id: collection.id,
            stored: StoredNode::new(content, span, collection.has_custom_tag),
            anchor: collection.anchor,
            height: collection.max_child_height + 1,
        })?;
        self.mark_overridden_keys(collection.id);
        Ok(())
    }

    /// Makes room for a node that begins here.
    fn reserve_node(&mut self) -> Result<NodeId, Cause> {
        let id = self.tree.nodes.len();
        if id >= MAX_NODES {
            return Err(Cause::TooManyNodes);
        }
        self.tree.nodes.push(StoredNode::default());
        Ok(id)
    }

    /// Stores the node, which is the latest child of the innermost open list or map.
    fn finish(&mut self, node: FinishedNode) -> Result<(), Cause> {
        let FinishedNode { id, height, .. } = node;
        if self.open.len() + height > MAX_DEPTH {
            return Err(Cause::TooDeep);
        }
        if node.anchor != NO_ANCHOR {
            let target = AliasTarget { id, height };
            self.alias_targets.insert(node.anchor, target);
            let anchor = Anchor {
                alias_count: 0,
                is_definition_only: self.is_in_definitions(),
            };
            self.tree.anchors.insert(id, anchor);
        }
        self.tree.nodes[id] = node.stored;
        if let Some(parent) = self.open.last_mut() {
            parent.unpaired_key = match parent.unpaired_key {
                Some(_) => None,
                None => Some(id),
            };
            parent.max_child_height = parent.max_child_height.max(height);
        }
        Ok(())
    }

    /// Whether the next node lies under a top-level key that by custom only defines anchors, and
    /// inside nothing that an alias could carry elsewhere.
    fn is_in_definitions(&self) -> bool {
        let Some(key) = self.current_top_level_key() else {
            return false;
        };
        let only_defines_anchors = key.starts_with("x-")
            || key.starts_with(['.', '_'])
            || matches!(key, "aliases" | "anchors" | "definitions");
        only_defines_anchors && self.open.iter().all(|open| open.anchor == NO_ANCHOR)
    }

    /// The key of the root map whose value is being read.
    fn current_top_level_key(&self) -> Option<&str> {
        self.tree.scalar_text(self.open.first()?.unpaired_key?)
    }

    /// Marks each key that the map has again further on. A map may have millions of keys, and
    /// sorting their positions takes far less memory than a set of them would.
    fn mark_overridden_keys(&mut self, map: NodeId) {
        let tree = &mut self.tree;
        let mut keys: Vec<u32> = Vec::new();
        for entry in tree.written_entries(map) {
            if !matches!(tree.scalar_text(entry.key), None | Some(MERGE_KEY)) {
                keys.push(narrow(entry.key));
            }
        }
        keys.sort_unstable_by_key(|key| (tree.scalar_text(*key as NodeId), *key));
        for neighbours in keys.windows(2) {
            let earlier = neighbours[0] as NodeId;
            let later = neighbours[1] as NodeId;
            if tree.scalar_text(earlier) == tree.scalar_text(later) {
                tree.nodes[earlier].set_overridden();
            }
        }
    }
}

fn style_of(style: ScalarStyle) -> Style {
    match style {
        ScalarStyle::SingleQuoted { .. } => Style::SingleQuoted,
        ScalarStyle::DoubleQuoted { .. } => Style::DoubleQuoted,
        ScalarStyle::Literal { .. } => Style::Literal,
        ScalarStyle::Folded { .. } => Style::Folded,
        _ => Style::Plain,
    }
}

/// Whether a tag makes its node something other than an ordinary string, list or map.
///
/// `!!int`, `!!binary` and the like count too: their text is not their value, and a pin would not
/// fit their type.
fn is_custom(tag: Option<&Tag>) -> bool {
    let Some(tag) = tag else {
        return false;
    };
    if tag.original() == "!" {
        return false;
    }
    !matches!(tag.core_suffix(), Some("str" | "seq" | "map"))
}
