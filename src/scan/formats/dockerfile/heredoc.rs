//! Skips the here-documents of a Dockerfile, as in `RUN <<EOF`. Their lines are no instructions,
//! even if one starts with `FROM`.

use std::cell::OnceCell;
use std::collections::HashMap;
use std::iter::Peekable;

use super::tokens::{Line, Word};
use crate::text;

/// The instructions that can have here-documents.
const KEYWORDS: [&str; 3] = ["RUN", "COPY", "ADD"];

/// Moves the tokeniser past the here-documents of one file.
pub struct HeredocSkipper<'a> {
    text: &'a str,
    /// For each line without its leading tabs, the offset at which it last occurs. With this, a
    /// `<<` that is never closed does not cost a search of the rest of the file.
    last_offsets: OnceCell<HashMap<&'a str, usize>>,
}

/// How a here-document ends.
struct Heredoc {
    /// The line that ends it.
    delimiter: String,
    /// True for `<<-`, which lets tabs come before the delimiter.
    allows_tabs: bool,
}

impl<'a> HeredocSkipper<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            text,
            last_offsets: OnceCell::new(),
        }
    }

    /// Takes from `lines` the here-documents that the `instruction` just before them opens.
    pub fn skip_those_of(
        &self,
        instruction: &[Word],
        lines: &mut Peekable<impl Iterator<Item = Line<'a>>>,
    ) {
        if !takes_heredocs(instruction) {
            return;
        }
        for (position, word) in instruction.iter().enumerate() {
            let Some(heredoc) = Heredoc::opened_by(word, instruction.get(position + 1)) else {
                continue;
            };
            let Some(&(next_offset, _)) = lines.peek() else {
                return;
            };
            // With no line to end it, `<<` meant something else.
            if !self.has_line_from(next_offset, &heredoc.delimiter) {
                continue;
            }
            for (_, line) in lines.by_ref() {
                if heredoc.ends_at(line) {
                    break;
                }
            }
        }
    }

    /// Whether `line` occurs at `offset` or later.
    fn has_line_from(&self, offset: usize, line: &str) -> bool {
        let last_offsets = self.last_offsets.get_or_init(|| last_offsets(self.text));
        last_offsets.get(line).is_some_and(|last| *last >= offset)
    }
}

impl Heredoc {
    /// Reads `<<EOF`, `<<-EOF`, `3<<"EOF"`, or a `<<` whose delimiter is the `next` word.
    fn opened_by(word: &Word, next: Option<&Word>) -> Option<Self> {
        let operator = word.text.trim_start_matches(|c: char| c.is_ascii_digit());
        let rest = operator.strip_prefix("<<")?;
        let mut delimiter = rest.strip_prefix('-').unwrap_or(rest);
        if delimiter.is_empty() {
            delimiter = &next?.text;
            // This is a shift, as in `$(( 1 << 2 ))`.
            if delimiter.starts_with(|c: char| c.is_ascii_digit() || c == '$') {
                return None;
            }
        }
        if delimiter.contains('<') {
            return None;
        }
        Some(Self {
            delimiter: delimiter.replace(['"', '\'', '\\'], ""),
            allows_tabs: rest.starts_with('-'),
        })
    }

    fn ends_at(&self, line: &str) -> bool {
        if self.allows_tabs {
            line.trim_start_matches('\t') == self.delimiter
        } else {
            line == self.delimiter
        }
    }
}

fn takes_heredocs(instruction: &[Word]) -> bool {
    let Some(first) = instruction.iter().find(|word| !word.is_keyword("ONBUILD")) else {
        return false;
    };
    KEYWORDS.iter().any(|keyword| first.is_keyword(keyword))
}

fn last_offsets(text: &str) -> HashMap<&str, usize> {
    text::lines(text)
        .map(|(start, line)| (line.trim_start_matches('\t'), start))
        .collect()
}
