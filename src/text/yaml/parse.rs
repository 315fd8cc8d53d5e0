//! Builds documents from the parser's events, without recursion.

use std::collections::{HashMap, HashSet};
use std::mem;
use std::ops::Range;

use granit_parser::{ErrorKind, Event, Parser, ScalarStyle, Tag};
use serde::de::IgnoredAny;

use super::leniency;
use super::tree::{Anchor, Content, Document, Entry, MERGE_KEY, Stored, Style};
use crate::text::LineCounter;

/// Of lists and maps within each other, counted through aliases too.
const MAX_DEPTH: usize = 256;
/// Each respelling has the text parsed again.
const MOST_RESPELLINGS: usize = 32;

/// Why a text is not YAML that we read.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Error {
    pub line: u32,
    offset: usize,
    cause: Cause,
    respelling: Option<(usize, String)>,
}

#[derive(Debug, thiserror::Error)]
enum Cause {
    #[error("does not parse: {0}; correct it, or list the file under `exclude`")]
    Syntax(String),
    #[error(
        "nested deeper than the limit of {MAX_DEPTH} levels; flatten it, or list the file under `exclude`"
    )]
    TooDeep,
}

impl Error {
    /// Whether the text is at fault, as opposed to being past a limit.
    pub fn is_syntax(&self) -> bool {
        matches!(self.cause, Cause::Syntax(_))
    }

    fn new(text: &str, offset: usize, cause: Cause) -> Self {
        // A fault at the very end belongs to the last line that has text.
        Self {
            line: LineCounter::new(text).line_at(offset.min(text.trim_end().len())),
            offset,
            cause,
            respelling: None,
        }
    }
}

/// Every document of a YAML stream, or of JSON values one after another as `jq` prints them.
pub fn parse(text: &str) -> Result<Vec<Document<'_>>, Error> {
    if let Some(offset) = memchr::memchr(0, text.as_bytes()) {
        return Err(Error::new(
            text,
            offset,
            Cause::Syntax("it holds a NUL byte".into()),
        ));
    }
    parse_part(text, 0..text.len())
        .or_else(|error| parse_respelt(text, error))
        .or_else(|error| {
            let mut documents = Vec::new();
            for part in json_values(text)
                .filter(|_| error.is_syntax())
                .ok_or(error)?
            {
                documents.append(&mut parse_part(text, part)?);
            }
            Ok(documents)
        })
}

fn parse_respelt(text: &str, mut error: Error) -> Result<Vec<Document<'_>>, Error> {
    let mut copy = None;
    for _ in 0..MOST_RESPELLINGS {
        let Some((at, spelling)) = error.respelling.take() else {
            break;
        };
        let copy: &mut String = copy.get_or_insert_with(|| text.into());
        copy.replace_range(at..at + spelling.len(), &spelling);
        match parse_part(copy, 0..copy.len()) {
            Ok(documents) => {
                return Ok(documents
                    .into_iter()
                    .map(|it| leniency::restored(it, text))
                    .collect());
            }
            Err(next) => error = next,
        }
    }
    Err(Error::new(text, error.offset, error.cause))
}

fn json_values(text: &str) -> Option<Vec<Range<usize>>> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let (mut parts, mut start) = (Vec::new(), 0);
    while let Some(value) = values.next() {
        value.ok()?;
        let end = values.byte_offset();
        parts.push(end - text.get(start..end)?.trim_start().len()..end);
        start = end;
    }
    Some(parts)
}

fn parse_part(text: &str, part: Range<usize>) -> Result<Vec<Document<'_>>, Error> {
    let options = granit_parser::options! {
        emit_comments: false,
        flow_nesting_limit: MAX_DEPTH,
        block_nesting_limit: MAX_DEPTH,
    };
    let (mut documents, mut builder) = (Vec::new(), Builder::default());
    for event in
        Parser::new_from_str_with_options(text.get(part.clone()).unwrap_or_default(), options)
    {
        let (event, span) = event.map_err(|error| {
            let too_deep = *error.kind() == ErrorKind::RecursionLimitExceeded;
            let cause = if too_deep {
                Cause::TooDeep
            } else {
                Cause::Syntax(error.info())
            };
            let offset = part.start + error.marker().byte_offset().unwrap_or_default();
            Error {
                respelling: leniency::respelling(text, offset, error.kind()),
                ..Error::new(text, offset, cause)
            }
        })?;
        let span = span.byte_range().unwrap_or_default();
        let span = part.start + span.start..part.start + span.end;
        if let Event::DocumentEnd { .. } = event {
            let Builder { nodes, anchors, .. } = mem::take(&mut builder);
            documents.push(Document {
                text,
                nodes,
                anchors,
                host: None,
                searched: Default::default(),
            });
        } else {
            builder
                .take(event, text, span.clone())
                .map_err(|cause| Error::new(text, span.start, cause))?;
        }
    }
    Ok(documents)
}

#[derive(Default)]
struct Builder<'a> {
    nodes: Vec<Stored<'a>>,
    anchors: HashMap<usize, Anchor>,
    /// The id and height of each finished node, by the parser's number for its anchor.
    anchored: HashMap<usize, (usize, usize)>,
    open: Vec<Open>,
}

/// A list or map whose end has not come yet.
struct Open {
    start: usize,
    anchor: usize,
    custom_tag: bool,
    children: Vec<usize>,
    tallest_child: usize,
}

/// The parser's number for "no anchor".
const UNANCHORED: usize = 0;

impl<'a> Builder<'a> {
    fn take(&mut self, event: Event<'a>, text: &str, mut span: Range<usize>) -> Result<(), Cause> {
        match event {
            Event::Scalar {
                mut value,
                style,
                anchor_id,
                tag,
                ..
            } => {
                let style = style_of(style);
                let written = text.get(span.clone()).unwrap_or_default();
                if style.is_block() && !value.trim().is_empty() {
                    span.start +=
                        written.len() - written.trim_start_matches([' ', '\t', '\r', '\n']).len();
                } else if style.is_block() {
                    // The parser puts an empty block on the next line, which belongs to something else.
                    let header_end = text.get(..span.start).unwrap_or_default().trim_end().len();
                    span = header_end..header_end;
                } else if style == Style::Plain && written != value && matches!(&*value, "" | "~") {
                    // The parser makes up a `~` where nothing is written.
                    (value, span.end) = ("".into(), span.start);
                }
                self.add(
                    Content::Scalar(value, style),
                    span,
                    is_custom(tag.as_deref()),
                    anchor_id,
                    0,
                )
            }
            Event::Alias { anchor_id, .. } => {
                let recursive =
                    || Cause::Syntax("an alias stands inside the value that it names".into());
                let &(target, height) = self.anchored.get(&anchor_id).ok_or_else(recursive)?;
                self.anchors
                    .entry(target)
                    .and_modify(|anchor| anchor.aliases += 1);
                self.add(Content::Alias(target), span, false, UNANCHORED, height)
            }
            Event::SequenceStart { anchor_id, tag, .. }
            | Event::MappingStart { anchor_id, tag, .. } => {
                let custom_tag = is_custom(tag.as_deref());
                self.open.push(Open {
                    start: span.start,
                    anchor: anchor_id,
                    custom_tag,
                    children: Vec::new(),
                    tallest_child: 0,
                });
                Ok(())
            }
            Event::SequenceEnd { .. } | Event::MappingEnd { .. } => {
                let Some(open) = self.open.pop() else {
                    return Ok(());
                };
                let content = match event {
                    Event::MappingEnd { .. } => Content::Map(self.entries(&open.children)),
                    _ => Content::List(open.children.into()),
                };
                self.add(
                    content,
                    open.start..span.end,
                    open.custom_tag,
                    open.anchor,
                    open.tallest_child + 1,
                )
            }
            _ => Ok(()),
        }
    }

    fn add(
        &mut self,
        content: Content<'a>,
        span: Range<usize>,
        custom_tag: bool,
        anchor: usize,
        height: usize,
    ) -> Result<(), Cause> {
        if self.open.len() + height > MAX_DEPTH {
            return Err(Cause::TooDeep);
        }
        let id = self.nodes.len();
        if anchor != UNANCHORED {
            self.anchored.insert(anchor, (id, height));
            self.anchors.insert(
                id,
                Anchor {
                    aliases: 0,
                    is_parked: self.is_parking(),
                },
            );
        }
        let narrow = |offset| u32::try_from(offset).unwrap_or(u32::MAX);
        self.nodes.push(Stored {
            content,
            span: narrow(span.start)..narrow(span.end),
            custom_tag,
        });
        if let Some(parent) = self.open.last_mut() {
            parent.children.push(id);
            parent.tallest_child = parent.tallest_child.max(height);
        }
        Ok(())
    }

    /// Whether the next node lies under a top-level key that by custom only holds anchors, and in nothing that an
    /// alias could carry elsewhere.
    fn is_parking(&self) -> bool {
        let top_key = self
            .open
            .first()
            .and_then(|root| match root.children.as_chunks::<2>() {
                (_, &[key]) => self.scalar(key),
                _ => None,
            });
        let holds_anchors = |key: &str| {
            key.starts_with("x-")
                || key.starts_with(['.', '_'])
                || matches!(key, "aliases" | "anchors" | "definitions")
        };
        top_key.is_some_and(holds_anchors) && self.open.iter().all(|open| open.anchor == UNANCHORED)
    }

    /// Pairs keys with values, and drops those that a later duplicate overrides.
    fn entries(&self, children: &[usize]) -> Box<[Entry]> {
        let mut seen = HashSet::with_capacity(children.len() / 2);
        let mut stands = |key| {
            self.scalar(key)
                .is_none_or(|key| key == MERGE_KEY || seen.insert(key))
        };
        let pairs = children
            .as_chunks()
            .0
            .iter()
            .map(|&[key, value]| (key, value));
        let mut entries: Box<[Entry]> = pairs.rev().filter(|&(key, _)| stands(key)).collect();
        entries.reverse();
        entries
    }

    fn scalar(&self, id: usize) -> Option<&str> {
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

/// `!!int`, `!!binary` and the like count too: their text is not their value, and a pin would not fit their type.
fn is_custom(tag: Option<&Tag>) -> bool {
    let is_bare = |tag: &Tag| tag.original() == "!";
    tag.is_some_and(|tag| {
        !is_bare(tag)
            && tag
                .core_suffix()
                .is_none_or(|name| !matches!(name, "str" | "seq" | "map"))
    })
}
