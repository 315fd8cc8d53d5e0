//! One node of a tree, in twelve bytes. A file at the size limit can have eight million of them.

use std::ops::Range;

/// The position of a node in its tree.
pub(super) type NodeId = usize;

/// The lowest three bits of [`StoredNode::bits`] hold the kind. The kinds of scalar come first, in
/// the order of [`STYLES`].
const KIND_MASK: u32 = 0b111;
const LIST: u32 = 5;
const MAP: u32 = 6;
const ALIAS: u32 = 7;
const STYLES: [Style; 5] = [
    Style::Plain,
    Style::SingleQuoted,
    Style::DoubleQuoted,
    Style::Literal,
    Style::Folded,
];

/// The next two bits are flags.
const HAS_CUSTOM_TAG: u32 = 1 << 3;
const IS_OVERRIDDEN: u32 = 1 << 4;

/// The other bits hold the one number that each kind of [`Content`] has.
const NUMBER_SHIFT: u32 = 5;

/// The most nodes that those bits can count.
pub(super) const MAX_NODES: usize = (u32::MAX >> NUMBER_SHIFT) as usize;

/// A node's content and its place in the text. The default is a null that is written nowhere.
#[derive(Clone, Copy, Default)]
pub(super) struct StoredNode {
    start: u32,
    end: u32,
    bits: u32,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(super) enum Content {
    Scalar {
        style: Style,
        /// The position of the value among the tree's decoded values. `None` if the value is
        /// written as it is, with no escape or folded line.
        decoded: Option<usize>,
    },
    /// The nodes that follow a list are inside it, up to `end`.
    List { end: NodeId },
    /// The same for a map, whose keys and values alternate.
    Map { end: NodeId },
    /// Holds the node that has the anchor.
    Alias(NodeId),
}

/// How a scalar is written.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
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

impl StoredNode {
    /// The number in `content` must not be above [`MAX_NODES`].
    pub fn new(content: Content, span: Range<usize>, has_custom_tag: bool) -> Self {
        let (kind, number) = match content {
            Content::Scalar { style, decoded } => (style as u32, decoded.map_or(0, |at| at + 1)),
            Content::List { end } => (LIST, end),
            Content::Map { end } => (MAP, end),
            Content::Alias(target) => (ALIAS, target),
        };
        let flags = if has_custom_tag { HAS_CUSTOM_TAG } else { 0 };
        Self {
            start: narrow(span.start),
            end: narrow(span.end),
            bits: kind | flags | (narrow(number) << NUMBER_SHIFT),
        }
    }

    #[inline]
    pub fn content(self) -> Content {
        let number = (self.bits >> NUMBER_SHIFT) as usize;
        match self.bits & KIND_MASK {
            LIST => Content::List { end: number },
            MAP => Content::Map { end: number },
            ALIAS => Content::Alias(number),
            style => Content::Scalar {
                style: STYLES[style as usize],
                decoded: number.checked_sub(1),
            },
        }
    }

    /// Where the node is written in the tree's text.
    pub fn span(self) -> Range<usize> {
        self.start as usize..self.end as usize
    }

    /// True if the node has a tag such as `!Ref`.
    pub fn has_custom_tag(self) -> bool {
        self.bits & HAS_CUSTOM_TAG != 0
    }

    /// True if the node is a key that its map has again further on.
    pub fn is_overridden(self) -> bool {
        self.bits & IS_OVERRIDDEN != 0
    }

    pub fn set_overridden(&mut self) {
        self.bits |= IS_OVERRIDDEN;
    }
}

pub(super) fn narrow(number: usize) -> u32 {
    u32::try_from(number).unwrap_or(u32::MAX)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_content_comes_back_beside_every_flag() {
        let mut contents = vec![
            Content::List { end: MAX_NODES },
            Content::Map { end: 1 },
            Content::Alias(0),
        ];
        for style in STYLES {
            for decoded in [None, Some(0), Some(MAX_NODES - 1)] {
                contents.push(Content::Scalar { style, decoded });
            }
        }
        for content in contents {
            for has_custom_tag in [false, true] {
                let mut node = StoredNode::new(content, 3..9, has_custom_tag);
                assert!(!node.is_overridden());
                node.set_overridden();
                assert!(node.is_overridden());
                assert_eq!(node.content(), content);
                assert_eq!(node.span(), 3..9);
                assert_eq!(node.has_custom_tag(), has_custom_tag);
            }
        }
    }
}
