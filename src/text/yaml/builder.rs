//! Builds one document from the parser's events, without recursion.

use std::borrow::Cow;
use std::collections::{HashMap, HashSet};
use std::ops::Range;

use granit_parser::{Event, ScalarStyle, Tag};

use super::document::{Anchor, Content, MERGE_KEY, MapEntry, NodeId, StoredNode, Style};
use super::parse::{Cause, MAX_DEPTH};
use super::{BLANKS, Document};

/// The parser's number for an anchor. It is new for each anchor, even if a name is used again.
type AnchorNumber = usize;

/// The number that the parser gives to a node with no anchor.
const NO_ANCHOR: AnchorNumber = 0;

/// A document that is being read. `parse` hands it each event, and takes the document at its end.
pub(super) struct Builder<'a> {
    text: &'a str,
    nodes: Vec<StoredNode<'a>>,
    anchors: HashMap<NodeId, Anchor>,
    /// The finished nodes that an alias may name.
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
    start: usize,
    anchor: AnchorNumber,
    has_custom_tag: bool,
    /// In a map, keys and values alternate.
    children: Vec<NodeId>,
    max_child_height: usize,
}

/// A node that has been read to its end, and is ready to be stored.
struct FinishedNode<'a> {
    content: Content<'a>,
    span: Range<usize>,
    anchor: AnchorNumber,
    has_custom_tag: bool,
    /// How many levels of lists and maps the node has, counted through aliases. A scalar has none.
    height: usize,
}

impl<'a> Builder<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            text,
            nodes: Vec::new(),
            anchors: HashMap::new(),
            alias_targets: HashMap::new(),
            open: Vec::new(),
        }
    }

    pub fn into_document(self) -> Document<'a> {
        Document::new(self.text, self.nodes, self.anchors)
    }

    /// Takes the next event, which the parser found at `span` of the text.
    pub fn handle(&mut self, event: Event<'a>, span: Range<usize>) -> Result<(), Cause> {
        match event {
            Event::Scalar {
                value,
                style,
                anchor_id,
                tag,
                ..
            } => self.add_scalar(value, style_of(style), span, anchor_id, tag.as_deref()),
            Event::Alias { anchor_id, .. } => self.add_alias(anchor_id, span),
            Event::SequenceStart { anchor_id, tag, .. }
            | Event::MappingStart { anchor_id, tag, .. } => {
                self.open.push(OpenCollection {
                    start: span.start,
                    anchor: anchor_id,
                    has_custom_tag: is_custom(tag.as_deref()),
                    children: Vec::new(),
                    max_child_height: 0,
                });
                Ok(())
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                self.close_collection(&event, span.end)
            }
            _ => Ok(()),
        }
    }

    fn add_scalar(
        &mut self,
        mut value: Cow<'a, str>,
        style: Style,
        mut span: Range<usize>,
        anchor: AnchorNumber,
        tag: Option<&Tag>,
    ) -> Result<(), Cause> {
        let written = self.text.get(span.clone()).unwrap_or_default();
        if style.is_block() && !value.trim().is_empty() {
            let indent = written.len() - written.trim_start_matches(BLANKS).len();
            span.start += indent;
        } else if style.is_block() {
            // The parser puts an empty block on the next line, which belongs to something else.
            let before = self.text.get(..span.start).unwrap_or_default();
            let header_end = before.trim_end().len();
            span = header_end..header_end;
        } else if style == Style::Plain && written != value && matches!(&*value, "" | "~") {
            // The parser makes up a `~` where nothing is written.
            value = "".into();
            span.end = span.start;
        }
        self.add(FinishedNode {
            content: Content::Scalar(value, style),
            span,
            anchor,
            has_custom_tag: is_custom(tag),
            height: 0,
        })
    }

    fn add_alias(&mut self, anchor: AnchorNumber, span: Range<usize>) -> Result<(), Cause> {
        // The parser has seen the anchor, so if its node is not finished, the alias is inside it.
        let Some(&target) = self.alias_targets.get(&anchor) else {
            let description = "an alias stands inside the value that it names";
            return Err(Cause::Syntax(description.into()));
        };
        if let Some(anchor) = self.anchors.get_mut(&target.id) {
            anchor.alias_count += 1;
        }
        self.add(FinishedNode {
            content: Content::Alias(target.id),
            span,
            anchor: NO_ANCHOR,
            has_custom_tag: false,
            height: target.height,
        })
    }

    fn close_collection(&mut self, end_event: &Event, end: usize) -> Result<(), Cause> {
        let Some(collection) = self.open.pop() else {
            return Ok(());
        };
        let content = match end_event {
            Event::MappingEnd { .. } => Content::Map(self.map_entries(&collection.children)),
            _ => Content::List(collection.children.into()),
        };
        self.add(FinishedNode {
            content,
            span: collection.start..end,
            anchor: collection.anchor,
            has_custom_tag: collection.has_custom_tag,
            height: collection.max_child_height + 1,
        })
    }

    /// Stores the node, as the next child of the innermost open list or map.
    fn add(&mut self, node: FinishedNode<'a>) -> Result<(), Cause> {
        let height = node.height;
        if self.open.len() + height > MAX_DEPTH {
            return Err(Cause::TooDeep);
        }
        let id = self.nodes.len();
        if node.anchor != NO_ANCHOR {
            let target = AliasTarget { id, height };
            self.alias_targets.insert(node.anchor, target);
            let anchor = Anchor {
                alias_count: 0,
                is_definition_only: self.is_in_definitions(),
            };
            self.anchors.insert(id, anchor);
        }
        let narrow = |offset| u32::try_from(offset).unwrap_or(u32::MAX);
        self.nodes.push(StoredNode {
            content: node.content,
            span: narrow(node.span.start)..narrow(node.span.end),
            has_custom_tag: node.has_custom_tag,
        });
        if let Some(parent) = self.open.last_mut() {
            parent.children.push(id);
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
        let root = self.open.first()?;
        let (_finished_entries, unpaired) = root.children.as_chunks::<2>();
        self.scalar_text(*unpaired.first()?)
    }

    /// Pairs keys with values, and drops each entry that a later one with the same key overrides.
    fn map_entries(&self, children: &[NodeId]) -> Box<[MapEntry]> {
        let (pairs, _) = children.as_chunks::<2>();
        let mut later_keys = HashSet::with_capacity(pairs.len());
        let mut entries = Vec::with_capacity(pairs.len());
        for &[key, value] in pairs.iter().rev() {
            let is_overridden = match self.scalar_text(key) {
                None | Some(MERGE_KEY) => false,
                Some(text) => !later_keys.insert(text),
            };
            if !is_overridden {
                entries.push(MapEntry { key, value });
            }
        }
        entries.reverse();
        entries.into()
    }

    fn scalar_text(&self, id: NodeId) -> Option<&str> {
        match &self.nodes.get(id)?.content {
            Content::Scalar(value, _) => Some(value),
            _ => None,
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
