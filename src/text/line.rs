//! Splits a text into lines, and finds the line of an offset. A line ends at LF, CRLF or CR.

const LINE_ENDS: [char; 2] = ['\n', '\r'];

/// Each line, as the offset at which it starts and its text without the line end.
pub fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let mut next_start = 0;
    text.split_inclusive(LINE_ENDS).filter_map(move |piece| {
        let start = next_start;
        next_start += piece.len();
        let is_second_half_of_crlf = piece == "\n" && text[..start].ends_with('\r');
        if is_second_half_of_crlf {
            return None;
        }
        Some((start, piece.trim_end_matches(LINE_ENDS)))
    })
}

/// Turns offsets into line numbers. It reads the text only once, so the offsets must ascend.
pub struct LineCounter<'a> {
    text: &'a [u8],
    /// How far the text has been read.
    offset: usize,
    /// The line that `offset` is on.
    line: u32,
}

impl<'a> LineCounter<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            text: text.as_bytes(),
            offset: 0,
            line: 1,
        }
    }

    /// The line that holds `offset`, counted from 1.
    pub fn line_at(&mut self, offset: usize) -> u32 {
        let passed = self.text.get(self.offset..offset).unwrap_or_default();
        for line_end in memchr::memchr2_iter(b'\n', b'\r', passed) {
            let rest = self.text.get(self.offset + line_end..).unwrap_or_default();
            // A CRLF is counted at its LF.
            if !rest.starts_with(b"\r\n") {
                self.line += 1;
            }
        }
        self.offset += passed.len();
        self.line
    }
}

/// The lines of a text, to be looked up in any order. Their positions count from 0.
pub struct LineIndex<'a> {
    pub text: &'a str,
    lines: Vec<(usize, &'a str)>,
}

impl<'a> LineIndex<'a> {
    pub fn new(text: &'a str) -> Self {
        Self {
            text,
            lines: lines(text).collect(),
        }
    }

    pub fn count(&self) -> usize {
        self.lines.len()
    }

    /// The position of the line that holds `offset`.
    pub fn position_of(&self, offset: usize) -> usize {
        let started = self.lines.partition_point(|(start, _)| *start <= offset);
        started.saturating_sub(1)
    }

    /// The offset at which a line starts. Past the last line, that is the end of the text.
    pub fn start(&self, position: usize) -> usize {
        let line = self.lines.get(position);
        line.map_or(self.text.len(), |(start, _)| *start)
    }

    /// The offset at which a line's text ends and its line end starts.
    pub fn end(&self, position: usize) -> usize {
        self.start(position) + self.line(position).len()
    }

    /// A line without its line end. Past the last line, it is empty.
    pub fn line(&self, position: usize) -> &'a str {
        self.lines.get(position).map_or("", |(_, line)| line)
    }

    /// The characters that end a line. The last line may have none.
    pub fn line_end(&self, position: usize) -> &'a str {
        &self.text[self.end(position)..self.start(position + 1)]
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_kind_of_line_end_counts_once() {
        let mut counter = LineCounter::new("a\nb\r\nc\rd");
        assert_eq!(
            [0, 2, 4, 5, 7].map(|offset| counter.line_at(offset)),
            [1, 2, 2, 3, 4]
        );
        assert_eq!(
            Vec::from_iter(lines("a\r\n\nb\rc")),
            [(0, "a"), (3, ""), (4, "b"), (6, "c")]
        );
    }
}
