//! Finds where the parts of a scalar's value are written, despite quotes, escapes, indentation and
//! folding.

use std::ops::Range;

use super::BLANKS;
use super::stored_node::Style;

/// Maps offsets in a scalar's value to offsets in the text that it was parsed from.
///
/// It lets an edit replace a part of a value, and leave the rest as it is written.
pub struct SourceMap {
    /// In the order of the value.
    runs: Vec<Run>,
}

/// A stretch of the value that is written exactly as it reads.
struct Run {
    value: Range<usize>,
    source_start: usize,
}

impl Run {
    /// A run that holds no text, but marks a place where text can be inserted.
    fn empty(value_offset: usize, source_offset: usize) -> Self {
        Self {
            value: value_offset..value_offset,
            source_start: source_offset,
        }
    }

    /// Where an offset of the value within this run is written.
    fn source_offset(&self, value_offset: usize) -> usize {
        self.source_start + (value_offset - self.value.start)
    }

    /// Whether `next` follows directly, both in the value and in the text.
    fn is_continued_by(&self, next: &Self) -> bool {
        let source_end = self.source_offset(self.value.end);
        self.value.end == next.value.start && source_end == next.source_start
    }
}

impl SourceMap {
    /// `written` is the scalar after its opening quote or block header, and starts at `start` in
    /// the text.
    ///
    /// Styles differ only in blanks and escapes, so all other characters of the value and of the
    /// written text pair off in order. Returns `None` if they do not.
    pub(super) fn new(value: &str, written: &str, start: usize, style: Style) -> Option<Self> {
        let mut map = Self {
            runs: vec![Run::empty(0, start)],
        };
        let mut unread = written;
        for (value_start, character) in value.char_indices() {
            if BLANKS.contains(&character) {
                continue;
            }
            let spelling = take_next_non_blank(&mut unread, style)?;
            let value_end = value_start + character.len_utf8();
            let source_end = start + written.len() - unread.len();
            let is_escape = value.get(value_start..value_end) != Some(spelling);
            if is_escape {
                // Nothing can be replaced inside an escape, but something can follow it.
                map.runs.push(Run::empty(value_end, source_end));
            } else {
                map.append(Run {
                    value: value_start..value_end,
                    source_start: source_end - spelling.len(),
                });
            }
        }
        Some(map)
    }

    /// Adds a run, and joins it to the last one if nothing lies between them.
    fn append(&mut self, run: Run) {
        match self.runs.last_mut() {
            Some(last) if last.is_continued_by(&run) => last.value.end = run.value.end,
            _ => self.runs.push(run),
        }
    }

    /// Where this part of the value is written. `None` if it holds a blank, an escape or a line
    /// break.
    pub fn locate(&self, part: Range<usize>) -> Option<Range<usize>> {
        let run = self.last_run_starting_by(part.start)?;
        if part.end > run.value.end {
            return None;
        }
        let start = run.source_offset(part.start);
        Some(start..start + part.len())
    }

    /// Where this offset of the value is written. For a blank or an escape, it is where the text
    /// before that ends.
    pub(super) fn nearest(&self, offset: usize) -> usize {
        match self.last_run_starting_by(offset) {
            Some(run) => run.source_offset(offset.min(run.value.end)),
            None => 0,
        }
    }

    fn last_run_starting_by(&self, offset: usize) -> Option<&Run> {
        let count = self.runs.partition_point(|run| run.value.start <= offset);
        self.runs.get(count.checked_sub(1)?)
    }
}

/// How one character of a value is written: as itself, or as an escape.
struct Spelling {
    length: usize,
    /// True if it stands for a blank, or for nothing as an escaped line break does.
    is_blank: bool,
}

/// Advances `unread` past the next character or escape that is not a blank, and returns its text.
fn take_next_non_blank<'a>(unread: &mut &'a str, style: Style) -> Option<&'a str> {
    loop {
        let spelling = first_spelling(unread, style)?;
        let (text, rest) = unread.split_at_checked(spelling.length)?;
        *unread = rest;
        if !spelling.is_blank {
            return Some(text);
        }
    }
}

fn first_spelling(written: &str, style: Style) -> Option<Spelling> {
    let mut characters = written.chars();
    let first = characters.next()?;
    if style == Style::SingleQuoted && first == '\'' {
        return Some(Spelling {
            length: "''".len(),
            is_blank: false,
        });
    }
    if style == Style::DoubleQuoted
        && first == '\\'
        && let Some(escaped) = characters.next()
    {
        return match escaped {
            'x' => hex_escape(written, r"\x00".len()),
            'u' => hex_escape(written, r"\u0000".len()),
            'U' => hex_escape(written, r"\U00000000".len()),
            _ => Some(Spelling {
                length: first.len_utf8() + escaped.len_utf8(),
                is_blank: BLANKS.contains(&escaped) || matches!(escaped, 'n' | 'r' | 't'),
            }),
        };
    }
    Some(Spelling {
        length: first.len_utf8(),
        is_blank: BLANKS.contains(&first),
    })
}

/// Reads the escape of `length` bytes, such as `\u00e9`, that `written` starts with.
fn hex_escape(written: &str, length: usize) -> Option<Spelling> {
    let digits = written.get(r"\u".len()..length)?;
    let code = u32::from_str_radix(digits, 16).ok()?;
    match char::from_u32(code) {
        Some(character) => Some(Spelling {
            length,
            is_blank: BLANKS.contains(&character),
        }),
        // The code is half of a surrogate pair, which JSON writes as two escapes.
        None => Some(Spelling {
            length: 2 * length,
            is_blank: false,
        }),
    }
}
