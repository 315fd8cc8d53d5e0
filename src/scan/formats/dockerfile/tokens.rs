//! Splits a Dockerfile into directives, instructions and words, as BuildKit does.

use std::borrow::Cow;
use std::cell::LazyCell;
use std::collections::HashMap;

use crate::text;

/// Text, and where it starts in the file.
#[derive(Clone)]
pub struct Word<'a> {
    pub offset: usize,
    /// It is owned only if a line continuation runs through it.
    pub text: Cow<'a, str>,
    /// Where it goes on after each continuation.
    pub resumes: Vec<usize>,
}

#[derive(Default)]
pub struct Dockerfile<'a> {
    /// The value of `# syntax=`.
    pub syntax: Option<Word<'a>>,
    /// Each is its keyword and arguments.
    pub instructions: Vec<Vec<Word<'a>>>,
}

type Line<'a> = (usize, &'a str);

pub fn tokenise(text: &str) -> Dockerfile<'_> {
    let mut lines = text::lines(text).peekable();
    let last_places: LazyCell<HashMap<&str, usize>, _> = LazyCell::new(|| {
        text::lines(text)
            .map(|(start, line)| (line.trim_start_matches('\t'), start))
            .collect()
    });
    let (mut file, mut escape) = (Dockerfile::default(), '\\');
    while let Some((name, value)) = lines.peek().copied().and_then(directive) {
        match &*name.to_ascii_lowercase() {
            "syntax" => file.syntax = Some(value),
            "escape" if value.text == "`" => escape = '`',
            "escape" | "check" => {}
            _ => break,
        }
        lines.next();
    }
    while let Some(words) = instruction(&mut lines, escape) {
        for (end, strips_tabs) in heredocs(&words) {
            // With no line to end it, `<<` meant something else.
            if lines
                .peek()
                .zip(last_places.get(&*end))
                .is_none_or(|((next, _), last)| next > last)
            {
                continue;
            }
            lines.find(|(_, line)| {
                (if strips_tabs {
                    line.trim_start_matches('\t')
                } else {
                    line
                }) == end
            });
        }
        file.instructions.push(words);
    }
    file
}

fn directive<'a>((start, line): Line<'a>) -> Option<(&'a str, Word<'a>)> {
    let (name, value) = line.trim_start().strip_prefix('#')?.split_once('=')?;
    let offset = start + line.len() - value.trim_start().len();
    Some((
        name.trim(),
        Word {
            offset,
            text: value.split_whitespace().next()?.into(),
            resumes: Vec::new(),
        },
    ))
}

/// The words of the next instruction. Comments and empty lines may stand between its lines.
fn instruction<'a>(
    lines: &mut impl Iterator<Item = Line<'a>>,
    escape: char,
) -> Option<Vec<Word<'a>>> {
    let mut words: Vec<Word> = Vec::new();
    let (mut quote, mut in_word) = (None, false);
    for (start, line) in
        lines.filter(|(_, line)| !line.trim().is_empty() && !line.trim_start().starts_with('#'))
    {
        let continued = line.trim_end().strip_suffix(escape);
        let mut rest = continued.unwrap_or(line);
        let end = start + rest.len();
        while !rest.is_empty() {
            let (piece, after) = rest.split_at(word_length(rest, &mut quote, escape));
            match words.last_mut() {
                _ if piece.is_empty() => {}
                Some(word) if in_word => {
                    word.text.to_mut().push_str(piece);
                    word.resumes.push(end - rest.len());
                }
                _ => words.push(Word {
                    offset: end - rest.len(),
                    text: piece.into(),
                    resumes: Vec::new(),
                }),
            }
            in_word = after.is_empty();
            rest = after.trim_start();
        }
        if continued.is_none() {
            return Some(words);
        }
    }
    Some(words).filter(|words| !words.is_empty())
}

/// Up to the first blank outside quotes.
fn word_length(text: &str, quote: &mut Option<char>, escape: char) -> usize {
    let mut characters = text.char_indices();
    while let Some((at, character)) = characters.next() {
        match (*quote, character) {
            (None, _) if character.is_whitespace() => return at,
            (None, '"' | '\'') => *quote = Some(character),
            (Some(open), _) if open == character => *quote = None,
            (None | Some('"'), _) if character == escape => drop(characters.next()),
            _ => {}
        }
    }
    text.len()
}

/// The line that ends each here-document of an instruction, and whether tabs may come before it.
fn heredocs(words: &[Word]) -> Vec<(String, bool)> {
    let is = |word: &Word, keyword| word.text.eq_ignore_ascii_case(keyword);
    let keyword = words.iter().find(|word| !is(word, "ONBUILD"));
    if !keyword.is_some_and(|word| is(word, "RUN") || is(word, "COPY") || is(word, "ADD")) {
        return Vec::new();
    }
    let opened = words.iter().enumerate().filter_map(|(index, word)| {
        let rest = word
            .text
            .trim_start_matches(|c: char| c.is_ascii_digit())
            .strip_prefix("<<")?;
        let name = match rest.strip_prefix('-').unwrap_or(rest) {
            // Not the shift in `$(( 1 << 2 ))`.
            "" => Some(&*words.get(index + 1)?.text)
                .filter(|it| !it.starts_with(|c: char| c.is_ascii_digit() || c == '$'))?,
            name => name,
        };
        (!name.contains('<')).then(|| (name.replace(['"', '\'', '\\'], ""), rest.starts_with('-')))
    });
    opened.collect()
}

impl Word<'_> {
    /// What follows the first `length` bytes, without the quotes around it.
    pub fn after(&self, length: usize) -> Self {
        let rest = self.text.get(length..).unwrap_or_default();
        let inner = ['"', '\'']
            .into_iter()
            .find_map(|quote| rest.strip_prefix(quote)?.strip_suffix(quote));
        let start = length + usize::from(inner.is_some());
        let span = start..start + inner.unwrap_or(rest).len();
        let text = match &self.text {
            Cow::Borrowed(text) => text.get(span).unwrap_or_default().into(),
            Cow::Owned(text) => text.get(span).unwrap_or_default().to_owned().into(),
        };
        Self {
            offset: if self.is_whole() {
                self.offset + start
            } else {
                self.offset
            },
            text,
            resumes: self.resumes.clone(),
        }
    }

    /// Whether it is written in one piece.
    pub fn is_whole(&self) -> bool {
        matches!(self.text, Cow::Borrowed(_))
    }
}
