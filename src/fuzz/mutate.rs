//! Makes new inputs from old ones. The same seed makes the same ones.

use std::ops::Range;

const LONGEST: usize = 4096;

/// Characters that are wide, invisible, blank or a line end to some parsers only, or change length with their case.
const ODD: &str =
    "é漢🙂İßK٣\u{301}\u{a0}\u{85}\u{2028}\u{3000}\u{200b}\u{feff}\0\u{b}\u{c}\u{1b}\u{7f}\t\r\n";

pub struct Mutator<'a> {
    state: u64,
    tokens: &'a [&'a str],
}

impl<'a> Mutator<'a> {
    pub fn new(seed: u64, tokens: &'a [&'a str]) -> Self {
        Self {
            state: seed,
            tokens,
        }
    }

    /// One of `parents`, changed one to four times.
    pub fn offspring(&mut self, parents: &[String]) -> String {
        let mut text = self.pick(parents).clone();
        for _ in 0..*self.pick(&[1, 1, 2, 2, 3, 4]) {
            let other = self.pick(parents);
            let (span, new) = self.change(&text, other);
            text.replace_range(span, &new);
        }
        text.truncate(text.floor_char_boundary(LONGEST));
        text
    }

    /// A span of `text`, and what takes its place.
    fn change(&mut self, text: &str, other: &str) -> (Range<usize>, String) {
        let (span, word, line) = (self.span(text), self.word(text), self.line(text));
        let at = |offset| offset..offset;
        let token = String::from(*self.pick(self.tokens));
        match self.below(16) {
            0 => (at(span.start), token),
            1 => (at(word.start), token),
            2 => (at(word.end), token),
            3 | 4 => (word, token),
            5 => (at(line.start + text[line].trim_end().len()), token),
            6 => (span, String::new()),
            7 => (line, String::new()),
            8 => (
                at(span.start),
                text[span].repeat(*self.pick(&[1, 1, 2, 20])),
            ),
            9 => (at(line.start), text[self.line(text)].into()),
            10 => (span, other[self.span(other)].into()),
            11 => (word, other[self.word(other)].into()),
            12 => {
                let indent = text[line.clone()]
                    .bytes()
                    .take_while(|byte| b" -".contains(byte))
                    .count();
                (
                    at(line.end),
                    format!(
                        "{}{}",
                        " ".repeat(indent),
                        other[self.line(other)].trim_start()
                    ),
                )
            }
            13 => {
                let quote = self.pick(&['"', '\'']);
                (word.clone(), format!("{quote}{}{quote}", &text[word]))
            }
            14 => {
                let offset = *self.pick(&[span.start, word.start, word.end]);
                (
                    at(offset),
                    self.pick(&Vec::from_iter(ODD.chars())).to_string(),
                )
            }
            _ => {
                let part = if self.below(2) == 0 {
                    line
                } else {
                    0..text.len()
                };
                let line_end = *self.pick(&["\r\n", "\r\n", "\r", "\n\n", " \n"]);
                (part.clone(), text[part].replace('\n', line_end))
            }
        }
    }

    fn span(&mut self, text: &str) -> Range<usize> {
        let start = self.offset(text);
        let longest = *self.pick(&[2, 8, 64]);
        start..text.floor_char_boundary(start + 1 + self.below(longest))
    }

    fn word(&mut self, text: &str) -> Range<usize> {
        let breaks = *self.pick(&[" \r\n", " \r\n\"',[]{}=", " \r\n\"',[]{}=:@/.-"]);
        self.between(text, breaks)
    }

    /// With its end.
    fn line(&mut self, text: &str) -> Range<usize> {
        let line = self.between(text, "\n");
        line.start..text.len().min(line.end + 1)
    }

    /// A stretch that holds none of `breaks`, which are ASCII.
    fn between(&mut self, text: &str, breaks: &str) -> Range<usize> {
        let (at, is_break) = (self.offset(text), |c: char| breaks.contains(c));
        let start = text[..at].rfind(is_break).map_or(0, |found| found + 1);
        start
            ..text[at..]
                .find(is_break)
                .map_or(text.len(), |found| at + found)
    }

    fn offset(&mut self, text: &str) -> usize {
        text.floor_char_boundary(self.below(text.len() + 1))
    }

    fn pick<'t, T>(&mut self, items: &'t [T]) -> &'t T {
        &items[self.below(items.len())]
    }

    /// The high bits of a linear congruential generator.
    fn below(&mut self, bound: usize) -> usize {
        self.state = self
            .state
            .wrapping_mul(6_364_136_223_846_793_005)
            .wrapping_add(1_442_695_040_888_963_407);
        (self.state >> 33) as usize % bound
    }
}
