//! Parses a text into documents. A text that is not strict YAML gets two more tries: with the
//! repairs of `leniency`, and as a series of JSON values.

use std::ops::Range;

use granit_parser::{ErrorKind, Parser, ScanError};
use serde::de::IgnoredAny;

use super::Document;
use super::builder::Builder;
use super::leniency::{self, Repair};
use super::tree::Tree;
use crate::text::LineCounter;

/// How deep lists and maps may stand within each other, counted through aliases too.
pub(super) const MAX_DEPTH: usize = 256;

/// The text is parsed again after each repair, so their number is limited.
const MAX_REPAIRS: usize = 32;

/// Why a text cannot be read as YAML, and on which line.
#[derive(Debug, thiserror::Error)]
#[error("{cause}")]
pub struct Error {
    pub line: u32,
    offset: usize,
    cause: Cause,
    /// A change that would get the parser past this error, if Kubernetes' tools accept the text.
    repair: Option<Repair>,
}

#[derive(Debug, thiserror::Error)]
pub(super) enum Cause {
    /// Holds the description of the mistake, which is the parser's or our own.
    #[error("does not parse: {0}; correct it, or list the file under `exclude`")]
    Syntax(String),
    #[error(
        "nested deeper than the limit of {MAX_DEPTH} levels; flatten it, or list the file under \
         `exclude`"
    )]
    TooDeep,
    #[error("has too many values to be read; split it, or list the file under `exclude`")]
    TooManyNodes,
}

impl Error {
    /// True if the text has a mistake. False if it is only too deep or too large.
    pub fn is_syntax(&self) -> bool {
        matches!(self.cause, Cause::Syntax(_))
    }

    fn new(text: &str, offset: usize, cause: Cause) -> Self {
        // A mistake at the very end belongs to the last line that has text.
        let offset_in_text = offset.min(text.trim_end().len());
        Self {
            line: LineCounter::new(text).line_at(offset_in_text),
            offset,
            cause,
            repair: None,
        }
    }

    /// The parser was reading the part of `text` that starts at `part_start`.
    fn from_parser(error: &ScanError, text: &str, part_start: usize) -> Self {
        let cause = match error.kind() {
            ErrorKind::RecursionLimitExceeded => Cause::TooDeep,
            _ => Cause::Syntax(error.info()),
        };
        let offset = part_start + error.marker().byte_offset().unwrap_or_default();
        Self {
            repair: leniency::repair_for(text, offset, error.kind()),
            ..Self::new(text, offset, cause)
        }
    }
}

/// Every document of a YAML stream, or of JSON values one after another as `jq` prints them.
pub fn parse(text: &str) -> Result<Vec<Document<'_>>, Error> {
    parse_tree(text).map(Document::all_in)
}

pub(super) fn parse_tree(text: &str) -> Result<Tree<'_>, Error> {
    if let Some(offset) = memchr::memchr(0, text.as_bytes()) {
        let cause = Cause::Syntax("it holds a NUL byte".into());
        return Err(Error::new(text, offset, cause));
    }
    let strict_error = match parse_strictly(text, text) {
        Ok(tree) => return Ok(tree),
        Err(error) => error,
    };
    let error = match parse_with_repairs(text, strict_error) {
        Ok(tree) => return Ok(tree),
        Err(error) => error,
    };
    if !error.is_syntax() {
        return Err(error);
    }
    let Some(json_spans) = json_value_spans(text) else {
        return Err(error);
    };
    let mut builder = Builder::new(text, text);
    for span in json_spans {
        parse_part(text, span, &mut builder)?;
    }
    Ok(builder.into_tree())
}

/// Repairs a copy of the text, one error at a time, until it parses or an error has no repair.
fn parse_with_repairs(text: &str, mut error: Error) -> Result<Tree<'_>, Error> {
    // The copy is made only once there is something to repair.
    let mut copy: Option<String> = None;
    for _ in 0..MAX_REPAIRS {
        let Some(repair) = error.repair.take() else {
            break;
        };
        let repaired = copy.get_or_insert_with(|| text.into());
        repair.apply(repaired);
        match parse_strictly(repaired, text) {
            Ok(tree) => return Ok(tree),
            Err(next_error) => error = next_error,
        }
    }
    // A repair can add line ends, so the line is counted again in the original text.
    Err(Error::new(text, error.offset, error.cause))
}

/// Where each value of a series of JSON values is written. `None` if the text is not such a series.
fn json_value_spans(text: &str) -> Option<Vec<Range<usize>>> {
    let mut values = serde_json::Deserializer::from_str(text).into_iter::<IgnoredAny>();
    let mut spans = Vec::new();
    let mut previous_end = 0;
    while let Some(value) = values.next() {
        if value.is_err() {
            return None;
        }
        let end = values.byte_offset();
        let written = text.get(previous_end..end)?.trim_start();
        spans.push(end - written.len()..end);
        previous_end = end;
    }
    Some(spans)
}

/// Parses `text` as strict YAML. It is the `original`, or a repaired copy of that.
fn parse_strictly<'a>(text: &str, original: &'a str) -> Result<Tree<'a>, Error> {
    let mut builder = Builder::new(text, original);
    parse_part(text, 0..text.len(), &mut builder)?;
    Ok(builder.into_tree())
}

/// Parses one part of the text as strict YAML. Offsets count from the start of the whole text.
fn parse_part(text: &str, part: Range<usize>, builder: &mut Builder) -> Result<(), Error> {
    let options = granit_parser::options! {
        emit_comments: false,
        flow_nesting_limit: MAX_DEPTH,
        block_nesting_limit: MAX_DEPTH,
    };
    let source = text.get(part.clone()).unwrap_or_default();
    for parsed in Parser::new_from_str_with_options(source, options) {
        let (event, span) = parsed.map_err(|error| Error::from_parser(&error, text, part.start))?;
        let span_in_part = span.byte_range().unwrap_or_default();
        let start = part.start + span_in_part.start;
        let end = part.start + span_in_part.end;
        builder
            .handle(event, start..end)
            .map_err(|cause| Error::new(text, start, cause))?;
    }
    Ok(())
}
