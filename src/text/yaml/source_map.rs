//! Where the parts of a scalar's value are written, despite quotes, escapes, indentation and folding.

use std::ops::Range;

use super::tree::Style;

const BLANKS: [char; 4] = [' ', '\t', '\r', '\n'];

/// Maps offsets in a scalar's value to offsets in the text that it was parsed from.
pub struct SourceMap(Vec<Run>);

/// A stretch of the value that is written exactly as it reads.
struct Run {
    value: Range<usize>,
    source_start: usize,
}

impl SourceMap {
    /// `written` is the scalar without its quotes or block header, and starts at `start` in the text.
    ///
    /// Styles differ only in blanks and escapes, so all other characters of the two sides pair off in order.
    pub(super) fn new(value: &str, written: &str, start: usize, style: Style) -> Option<Self> {
        let mut runs = vec![Run {
            value: 0..0,
            source_start: start,
        }];
        let mut rest = written;
        for (at, character) in value
            .char_indices()
            .filter(|(_, character)| !BLANKS.contains(character))
        {
            let unit = loop {
                let (unit, is_blank) = next_unit(rest, style)?;
                rest = rest.get(unit.len()..)?;
                if !is_blank {
                    break unit;
                }
            };
            let (value_end, source_end) = (
                at + character.len_utf8(),
                start + written.len() - rest.len(),
            );
            let source_start = source_end - unit.len();
            match runs.last_mut() {
                // Nothing can be replaced inside an escape, but something can follow it.
                _ if value.get(at..value_end) != Some(unit) => {
                    runs.push(Run {
                        value: value_end..value_end,
                        source_start: source_end,
                    });
                }
                Some(run)
                    if run.value.end == at
                        && run.source_start + run.value.len() == source_start =>
                {
                    run.value.end = value_end;
                }
                _ => runs.push(Run {
                    value: at..value_end,
                    source_start,
                }),
            }
        }
        Some(Self(runs))
    }

    /// Where this part of the value is written. `None` if it holds a blank, an escape or a line break.
    pub fn locate(&self, part: Range<usize>) -> Option<Range<usize>> {
        let run = self.0.get(
            self.0
                .partition_point(|run| run.value.start <= part.start)
                .checked_sub(1)?,
        )?;
        let start = run.source_start + (part.start - run.value.start);
        (part.end <= run.value.end).then(|| start..start + part.len())
    }

    /// Where this offset of the value is written or, for a blank or an escape, where the text before it ends.
    pub(super) fn nearest(&self, offset: usize) -> usize {
        let run = self.0.get(
            self.0
                .partition_point(|run| run.value.start <= offset)
                .saturating_sub(1),
        );
        run.map_or(0, |run| {
            run.source_start + (offset.min(run.value.end) - run.value.start)
        })
    }
}

/// The character or escape that `written` starts with, and whether it stands for a blank or for nothing.
fn next_unit(written: &str, style: Style) -> Option<(&str, bool)> {
    let mut characters = written.chars();
    let (length, is_blank) = match (style, characters.next()?, characters.next()) {
        (Style::SingleQuoted, '\'', _) => (2, false),
        (Style::DoubleQuoted, '\\', Some(base @ ('x' | 'u' | 'U'))) => {
            let length = match base {
                'x' => 4,
                'u' => 6,
                _ => 10,
            };
            let code = u32::from_str_radix(written.get(2..length)?, 16).ok()?;
            match char::from_u32(code) {
                Some(character) => (length, BLANKS.contains(&character)),
                // JSON's surrogate pair.
                None => (2 * length, false),
            }
        }
        (Style::DoubleQuoted, '\\', Some(escaped)) => (
            1 + escaped.len_utf8(),
            BLANKS.contains(&escaped) || "nrt".contains(escaped),
        ),
        (_, character, _) => (character.len_utf8(), BLANKS.contains(&character)),
    };
    Some((written.get(..length)?, is_blank))
}
