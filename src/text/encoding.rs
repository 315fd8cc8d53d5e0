//! Decodes a file, and carries changes to its text back to its bytes.

use std::borrow::Cow;
use std::ops::Range;

const UTF8_BOM: &[u8] = b"\xEF\xBB\xBF";
const UTF16_BOM_BYTES: usize = 2;

/// A file's text, without its byte-order mark.
pub struct Text<'a> {
    bytes: &'a [u8],
    text: Cow<'a, str>,
    encoding: Encoding,
}

enum Encoding {
    /// `strays` are the offsets in the text of bytes that were not UTF-8. Each became a character of two bytes.
    Utf8 {
        bom_bytes: usize,
        strays: Vec<usize>,
    },
    Utf16 {
        unit_bytes: fn(u16) -> [u8; 2],
    },
}

/// New text for a span of a [`Text`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Splice {
    pub span: Range<usize>,
    pub text: String,
}

/// A file's text: UTF-8 with or without a byte-order mark, or UTF-16 with one. Stray bytes are read as Latin-1.
pub fn decode_text(bytes: &[u8]) -> Cow<'_, str> {
    Text::decode(bytes).text
}

impl<'a> Text<'a> {
    pub fn decode(bytes: &'a [u8]) -> Self {
        let (text, encoding) = match bytes {
            [0xFF, 0xFE, rest @ ..] => (
                utf16(rest, u16::from_le_bytes),
                Encoding::Utf16 {
                    unit_bytes: u16::to_le_bytes,
                },
            ),
            [0xFE, 0xFF, rest @ ..] => (
                utf16(rest, u16::from_be_bytes),
                Encoding::Utf16 {
                    unit_bytes: u16::to_be_bytes,
                },
            ),
            _ => {
                let rest = bytes.strip_prefix(UTF8_BOM).unwrap_or(bytes);
                let (text, strays) = utf8(rest);
                (
                    text,
                    Encoding::Utf8 {
                        bom_bytes: bytes.len() - rest.len(),
                        strays,
                    },
                )
            }
        };
        Self {
            bytes,
            text,
            encoding,
        }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The file with these changes, in its own encoding. Every other byte is copied, never encoded again.
    /// `None` if two of them overlap, or one lies outside the text.
    pub fn spliced(&self, mut splices: Vec<Splice>) -> Option<Vec<u8>> {
        splices.sort_by_key(|splice| (splice.span.start, splice.span.end));
        let mut text_done = 0;
        let mut bytes_done = match self.encoding {
            Encoding::Utf8 { bom_bytes, .. } => bom_bytes,
            Encoding::Utf16 { .. } => UTF16_BOM_BYTES,
        };
        let mut result = self.bytes.get(..bytes_done)?.to_vec();
        for Splice { span, text } in splices {
            let kept = self.width(text_done..span.start)?;
            result.extend_from_slice(self.bytes.get(bytes_done..bytes_done + kept)?);
            match self.encoding {
                Encoding::Utf8 { .. } => result.extend_from_slice(text.as_bytes()),
                Encoding::Utf16 { unit_bytes } => {
                    result.extend(text.encode_utf16().flat_map(unit_bytes))
                }
            }
            text_done = span.end;
            bytes_done += kept + self.width(span)?;
        }
        result.extend_from_slice(self.bytes.get(bytes_done..)?);
        Some(result)
    }

    /// How many of the file's bytes this span was decoded from.
    fn width(&self, span: Range<usize>) -> Option<usize> {
        let text = self.text.get(span.clone())?;
        Some(match &self.encoding {
            Encoding::Utf8 { strays, .. } => {
                let before = |offset| strays.partition_point(|&stray| stray < offset);
                text.len() - (before(span.end) - before(span.start))
            }
            Encoding::Utf16 { .. } => text.encode_utf16().count() * 2,
        })
    }
}

fn utf8(bytes: &[u8]) -> (Cow<'_, str>, Vec<usize>) {
    if let Ok(text) = str::from_utf8(bytes) {
        return (text.into(), Vec::new());
    }
    let (mut text, mut strays) = (String::with_capacity(bytes.len()), Vec::new());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        for &byte in chunk.invalid() {
            strays.push(text.len());
            // Below 0xA0, Latin-1 has control characters, which YAML forbids, where Windows has punctuation.
            text.push(if byte < 0xA0 { '¿' } else { byte.into() });
        }
    }
    (text.into(), strays)
}

fn utf16(bytes: &[u8], unit: fn([u8; 2]) -> u16) -> Cow<'static, str> {
    let units = bytes.as_chunks().0.iter().map(|&pair| unit(pair));
    char::decode_utf16(units)
        .map(|decoded| decoded.unwrap_or(char::REPLACEMENT_CHARACTER))
        .collect()
}

/// Each line, without its end, and the offset at which it starts.
pub fn lines(text: &str) -> impl Iterator<Item = (usize, &str)> {
    let pieces = text.split_inclusive(['\n', '\r']).scan(0, |next, line| {
        Some((std::mem::replace(next, *next + line.len()), line))
    });
    let ends_crlf = |start: usize, line: &str| {
        line == "\n" && text.get(..start).is_some_and(|it| it.ends_with('\r'))
    };
    pieces
        .filter(move |(start, line)| !ends_crlf(*start, line))
        .map(|(start, line)| (start, line.trim_end_matches(['\n', '\r'])))
}

/// Turns ascending offsets into line numbers, reading the text once.
pub struct LineCounter<'a> {
    text: &'a [u8],
    offset: usize,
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

    pub fn line_at(&mut self, offset: usize) -> u32 {
        let passed = self.text.get(self.offset..offset).unwrap_or_default();
        for found in memchr::memchr2_iter(b'\n', b'\r', passed) {
            let starts_crlf = self
                .text
                .get(self.offset + found..)
                .is_some_and(|rest| rest.starts_with(b"\r\n"));
            self.line += u32::from(!starts_crlf);
        }
        self.offset += passed.len();
        self.line
    }
}

#[cfg(test)]
mod tests {
    use proptest::prelude::*;

    use super::*;

    #[test]
    fn each_encoding_is_decoded() {
        for bytes in [
            &b"a\xC3\xA9"[..],
            b"\xEF\xBB\xBFa\xC3\xA9",
            b"a\xE9",
            b"\xFF\xFEa\0\xE9\0",
            b"\xFE\xFF\0a\0\xE9",
        ] {
            assert_eq!(decode_text(bytes), "aé");
        }
    }

    #[test]
    fn splices_that_overlap_or_miss_the_text_are_refused() {
        let splice = |span| Splice {
            span,
            text: "x".into(),
        };
        let text = Text::decode("abcé".as_bytes());
        assert_eq!(
            text.spliced(vec![splice(2..3), splice(0..1)]).unwrap(),
            "xbxé".as_bytes()
        );
        for wrong in [
            vec![splice(0..2), splice(1..3)],
            vec![splice(4..5)],
            vec![splice(5..6)],
        ] {
            assert_eq!(text.spliced(wrong), None);
        }
    }

    #[test]
    fn every_kind_of_line_end_counts_once() {
        let mut lines = LineCounter::new("a\nb\r\nc\rd");
        assert_eq!(
            [0, 2, 4, 5, 7].map(|offset| lines.line_at(offset)),
            [1, 2, 2, 3, 4]
        );
        assert_eq!(
            Vec::from_iter(super::lines("a\r\n\nb\rc")),
            [(0, "a"), (3, ""), (4, "b"), (6, "c")]
        );
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(256))]

        #[test]
        fn bytes_around_a_splice_stay_however_badly_they_decode(
            before in prop::collection::vec(prop::array::uniform2(0x80..=0xFFu8), 0..8),
            after in prop::collection::vec(0x80..=0xFFu8, 0..8),
            (bom, old, new) in prop::sample::select(vec![
                (&b" "[..], &b"A"[..], &b"BC"[..]),
                (UTF8_BOM, b"A", b"BC"),
                (b"\xFF\xFE", b"A\0", b"B\0C\0"),
                (b"\xFE\xFF", b"\0A", b"\0B\0C"),
            ]),
        ) {
            let file = |middle| [bom, before.as_flattened(), middle, &after].concat();
            let bytes = file(old);
            let text = Text::decode(&bytes);
            let at = text.as_str().find('A').unwrap();
            prop_assert_eq!(text.spliced(vec![Splice { span: at..at + 1, text: "BC".into() }]), Some(file(new)));
        }
    }
}
