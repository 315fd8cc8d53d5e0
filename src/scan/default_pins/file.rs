//! A file as it is written, with tagpin's own lines in it.

use std::collections::{BTreeMap, BTreeSet};

use super::comment::{self, MarkedLine};
use super::line::{self, Kind, Meaning, PinLine};
use super::outline::Outline;
use crate::text::yaml::{self, Document};
use crate::text::{LineIndex, Splice};

/// One parse of a file, and what each of its marked lines means. A scan reads the pins from it, and
/// a rewrite asks it for the changes that add or remove lines.
pub struct PinFile<'a> {
    pub lines: LineIndex<'a>,
    pub parsed: Result<Vec<Document<'a>>, yaml::Error>,
    /// By the position of the line.
    pub(super) marked: BTreeMap<usize, Marked<'a>>,
    /// It is empty if no line is marked.
    pub(super) outline: Outline,
}

pub(super) struct Marked<'a> {
    pub line: MarkedLine<'a>,
    pub meaning: Meaning,
    /// The position in the outline of what the line starts. `None` if the parse does not show it.
    pub entry: Option<usize>,
}

/// The changes that add or remove whole lines.
pub struct LineEdit {
    pub splices: Vec<Splice>,
    /// The positions of those lines, in the text that has them.
    pub lines: BTreeSet<usize>,
}

impl<'a> PinFile<'a> {
    pub fn new(text: &'a str) -> Self {
        Self::with_marked_lines(text, comment::find_all(text))
    }

    /// `None` if the text has no marked line. That costs one search, and no parse.
    pub fn if_marked(text: &'a str) -> Option<Self> {
        let marked_lines = comment::find_all(text);
        (!marked_lines.is_empty()).then(|| Self::with_marked_lines(text, marked_lines))
    }

    fn with_marked_lines(text: &'a str, marked_lines: Vec<MarkedLine<'a>>) -> Self {
        let lines = LineIndex::new(text);
        let parsed = yaml::parse(text);
        let outline = match &parsed {
            Ok(documents) if !marked_lines.is_empty() => Outline::new(documents, &lines),
            _ => Outline::default(),
        };
        let mut marked = BTreeMap::new();
        for line in marked_lines {
            let position = lines.position_of(line.span.start);
            let meaning = line::read(&line, text);
            let entry = match &meaning {
                Meaning::Holder { starts_item } => outline.entry_on(position, *starts_item),
                Meaning::Pin(pin) => outline.entry_on(position, pin.kind != Kind::Value),
                Meaning::Edited => None,
            };
            let read_line = Marked {
                line,
                meaning,
                entry,
            };
            marked.insert(position, read_line);
        }
        Self {
            lines,
            parsed,
            marked,
            outline,
        }
    }

    /// What the line at this offset is. `None` if it is not marked.
    pub(super) fn meaning_at(&self, offset: usize) -> Option<&Meaning> {
        let marked = self.marked.get(&self.lines.position_of(offset))?;
        Some(&marked.meaning)
    }

    /// The number of the line at this offset, counted from 1.
    pub(super) fn line_number_at(&self, offset: usize) -> u32 {
        u32::try_from(self.lines.position_of(offset) + 1).unwrap_or(u32::MAX)
    }
}

impl Marked<'_> {
    pub fn pin(&self) -> Option<&PinLine> {
        match &self.meaning {
            Meaning::Pin(pin) => Some(pin),
            Meaning::Holder { .. } | Meaning::Edited => None,
        }
    }
}
