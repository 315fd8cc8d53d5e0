//! One document's nodes, and the ways to get about in them. Aliases are followed but never copied.

use std::borrow::Cow;
use std::cell::RefCell;
use std::collections::HashMap;
use std::ops::Range;

use super::inner::Host;
use super::source_map::SourceMap;

pub(super) const MERGE_KEY: &str = "<<";

/// Maps up to this size are searched afresh each time.
const SMALL_MAP: usize = 16;

/// The ids of a key and its value.
pub(super) type Entry = (usize, usize);

/// The id of a map, and a key looked for in it.
type Search = (usize, Box<str>);

/// One document. It has no cycles and, even through aliases, a bounded depth, so a walk may recurse.
pub struct Document<'a> {
    pub(super) text: &'a str,
    /// Children come before their parent, so the root is the last.
    pub(super) nodes: Vec<Stored<'a>>,
    /// By the id of the anchored node.
    pub(super) anchors: HashMap<usize, Anchor>,
    /// The scalar of another document that this one is written in.
    pub(super) host: Option<Host<'a>>,
    /// Any number of aliases and merge keys can lead to one map, so searches that could be slow are made once.
    pub(super) searched: RefCell<HashMap<Search, Option<Entry>>>,
}

pub(super) struct Stored<'a> {
    pub content: Content<'a>,
    pub span: Range<u32>,
    /// It has a tag such as `!Ref`.
    pub custom_tag: bool,
}

pub(super) enum Content<'a> {
    Scalar(Cow<'a, str>, Style),
    List(Box<[usize]>),
    /// Of duplicate keys, only the last is here.
    Map(Box<[Entry]>),
    Alias(usize),
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Style {
    Plain,
    SingleQuoted,
    DoubleQuoted,
    Literal,
    Folded,
}

impl Style {
    pub fn is_block(self) -> bool {
        matches!(self, Self::Literal | Self::Folded)
    }
}

pub(super) struct Anchor {
    pub aliases: usize,
    /// It stands under a key such as `x-image`, which is there only to hold it.
    pub is_parked: bool,
}

/// How a scalar is shared through its anchor.
#[derive(Clone, Copy)]
pub struct Sharing {
    /// The offset of the anchored scalar.
    pub anchor: usize,
    /// How many places take its value.
    pub uses: usize,
    /// Whether the anchor's own place is among them.
    pub anchor_is_use: bool,
    /// Which of those this is, if any.
    pub this_use: Option<usize>,
}

/// A place in a document. If it is an alias, it answers as the node that the alias names.
#[derive(Clone, Copy)]
pub struct Node<'d> {
    pub(super) document: &'d Document<'d>,
    place: usize,
}

static NOTHING: Stored = Stored {
    content: Content::Scalar(Cow::Borrowed(""), Style::Plain),
    span: 0..0,
    custom_tag: false,
};

impl Document<'_> {
    pub fn root(&self) -> Node<'_> {
        Node {
            document: self,
            place: self.nodes.len().saturating_sub(1),
        }
    }

    /// Each scalar that is written as a value or an item, with the list or map around it and its key there.
    pub fn scalars(&self) -> impl Iterator<Item = (Node<'_>, Option<Node<'_>>, Node<'_>)> {
        let parents = (0..self.nodes.len()).map(|place| Node {
            document: self,
            place,
        });
        let children = parents
            .filter(|parent| !parent.is_alias())
            .flat_map(|parent| {
                let values = parent
                    .pairs()
                    .map(move |(key, value)| (parent, Some(key), value));
                values.chain(parent.items().map(move |item| (parent, None, item)))
            });
        children.filter(|(_, _, child)| child.text().is_some() && !child.is_alias())
    }

    /// Each key, value and item that is written with no quotes or block header.
    pub fn plain_scalars(&self) -> impl Iterator<Item = Node<'_>> {
        let nodes = (0..self.nodes.len()).map(|place| Node {
            document: self,
            place,
        });
        nodes.filter(|node| !node.is_alias() && node.style() == Some(Style::Plain))
    }

    fn stored(&self, id: usize) -> &Stored<'_> {
        self.nodes.get(id).unwrap_or(&NOTHING)
    }
}

impl<'d> Node<'d> {
    /// The same for a node and its aliases, and for no other node of the document.
    pub fn id(self) -> usize {
        match self.document.stored(self.place).content {
            Content::Alias(target) => target,
            _ => self.place,
        }
    }

    /// A scalar's value as text, so `1.10` stays `1.10`.
    pub fn text(self) -> Option<&'d str> {
        match &self.stored().content {
            Content::Scalar(value, _) => Some(value),
            _ => None,
        }
    }

    pub fn is_null(self) -> bool {
        matches!(&self.stored().content, Content::Scalar(value, Style::Plain) if matches!(&**value, "" | "~" | "null" | "Null" | "NULL"))
    }

    /// Whether another program supplies the value: `!Ref x`, or a `{{ x }}` that happens to parse as maps.
    pub fn is_computed(self) -> bool {
        self.stored().custom_tag || (self.text().is_none() && self.source().starts_with("{{"))
    }

    /// The items of a list; none for anything else.
    pub fn items(self) -> impl Iterator<Item = Self> {
        self.item_ids().iter().map(move |&id| self.node(id))
    }

    pub fn item(self, index: usize) -> Option<Self> {
        self.item_ids().get(index).map(|&id| self.node(id))
    }

    /// The entries written in a map; none for anything else. What it merges comes under the key `<<`.
    pub fn entries(self) -> impl Iterator<Item = (&'d str, Self)> {
        self.pairs()
            .filter_map(|(key, value)| Some((key.text()?, value)))
    }

    /// The same entries, with their keys as nodes.
    pub fn pairs(self) -> impl Iterator<Item = (Self, Self)> {
        self.entry_ids()
            .iter()
            .map(move |&(key, value)| (self.node(key), self.node(value)))
    }

    pub fn is_map(self) -> bool {
        matches!(self.stored().content, Content::Map(_))
    }

    /// A map's key and value, its own or merged.
    pub fn entry(self, key: &str) -> Option<(Self, Self)> {
        self.is_map()
            .then(|| self.search(key))
            .flatten()
            .map(|(key, value)| (self.node(key), self.node(value)))
    }

    pub fn get(self, key: &str) -> Option<Self> {
        self.entry(key).map(|(_, value)| value)
    }

    /// The value under these keys, one within the other.
    pub fn at(self, keys: &[&str]) -> Option<Self> {
        keys.iter().try_fold(self, |node, key| node.get(key))
    }

    /// The text of the scalar under these keys, unless it is null.
    pub fn text_at(self, keys: &[&str]) -> Option<&'d str> {
        self.at(keys).filter(|node| !node.is_null())?.text()
    }

    /// Where in the file the value is written: for an alias, at its anchor.
    pub fn offset(self) -> usize {
        self.document.in_file(self.span().start)
    }

    /// Where this place is: for an alias, the alias itself.
    pub fn own_offset(self) -> usize {
        self.document
            .in_file(self.document.stored(self.place).span.start as usize)
    }

    /// The value as it is written, with its quotes but without anchor, tag or block header.
    pub fn source(self) -> &'d str {
        self.document.text.get(self.span()).unwrap_or_default()
    }

    /// Where in the file this part of a scalar's value is written, unless it holds a blank, escape or line break.
    pub fn locate(self, part: Range<usize>) -> Option<Range<usize>> {
        self.document.span_in_file(self.source_map()?.locate(part)?)
    }

    /// Where in its own document each part of a scalar's value is written.
    pub(super) fn source_map(self) -> Option<SourceMap> {
        let Content::Scalar(value, style) = &self.stored().content else {
            return None;
        };
        let quote = usize::from(matches!(style, Style::SingleQuoted | Style::DoubleQuoted));
        SourceMap::new(
            value,
            self.source().get(quote..)?,
            self.span().start + quote,
            *style,
        )
    }

    /// Within its own document.
    pub(super) fn span(self) -> Range<usize> {
        self.stored().span.start as usize..self.stored().span.end as usize
    }

    pub(super) fn style(self) -> Option<Style> {
        match self.stored().content {
            Content::Scalar(_, style) => Some(style),
            _ => None,
        }
    }

    fn is_alias(self) -> bool {
        self.place != self.id()
    }

    pub fn is_anchored(self) -> bool {
        self.document.anchors.contains_key(&self.id())
    }

    /// `None` unless the node has aliases.
    pub fn sharing(self) -> Option<Sharing> {
        let anchor = self
            .document
            .anchors
            .get(&self.id())
            .filter(|anchor| anchor.aliases > 0)?;
        let is_use = self.is_alias() || !anchor.is_parked;
        Some(Sharing {
            anchor: self.offset(),
            uses: anchor.aliases + usize::from(!anchor.is_parked),
            anchor_is_use: !anchor.is_parked,
            this_use: is_use.then(|| self.own_offset()),
        })
    }

    /// Looks in a map, or in a list of maps to merge.
    fn search(self, key: &str) -> Option<Entry> {
        let entries = self.entry_ids();
        let under = |wanted| {
            entries
                .iter()
                .copied()
                .filter(move |&(key, _)| self.node(key).text() == Some(wanted))
        };
        if !entries.is_empty() && entries.len() <= SMALL_MAP && under(MERGE_KEY).next().is_none() {
            return under(key).next();
        }
        let question = (self.id(), key.into());
        if let Some(&answer) = self.document.searched.borrow().get(&question) {
            return answer;
        }
        let merged = under(MERGE_KEY).rev().map(|(_, value)| self.node(value));
        let answer = under(key).next().or_else(|| {
            merged
                .chain(self.items())
                .find_map(|source| source.search(key))
        });
        self.document.searched.borrow_mut().insert(question, answer);
        answer
    }

    fn item_ids(self) -> &'d [usize] {
        match &self.stored().content {
            Content::List(items) => items,
            _ => &[],
        }
    }

    fn entry_ids(self) -> &'d [Entry] {
        match &self.stored().content {
            Content::Map(entries) => entries,
            _ => &[],
        }
    }

    fn stored(self) -> &'d Stored<'d> {
        self.document.stored(self.id())
    }

    fn node(self, place: usize) -> Self {
        Self { place, ..self }
    }
}
