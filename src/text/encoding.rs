//! Decodes a file's bytes to text, and applies changes of that text to the original bytes.

use std::borrow::Cow;
use std::ops::Range;

const UTF8_BOM: &[u8] = b"\xEF\xBB\xBF";
const UTF16_LITTLE_ENDIAN_BOM: &[u8] = b"\xFF\xFE";
const UTF16_BIG_ENDIAN_BOM: &[u8] = b"\xFE\xFF";
const UTF16_UNIT_BYTES: usize = 2;

/// Below this byte, Latin-1 has control characters, which YAML forbids, and Windows has
/// punctuation.
const FIRST_PRINTABLE_HIGH_BYTE: u8 = 0xA0;

/// A file's text, without its byte-order mark, together with the bytes that it was decoded from.
///
/// The scanner reads the text, and the rewriter calls [`Text::spliced`] to get the edited bytes.
pub struct Text<'a> {
    bytes: &'a [u8],
    /// The length of the byte-order mark at the start of `bytes`, or 0 if there is none.
    bom_length: usize,
    text: Cow<'a, str>,
    encoding: Encoding,
}

enum Encoding {
    Utf8 {
        /// The offsets in the text of the bytes that were not valid UTF-8. Each such byte became a
        /// character of two bytes.
        invalid_offsets: Vec<usize>,
    },
    Utf16(ByteOrder),
}

#[derive(Clone, Copy)]
enum ByteOrder {
    LittleEndian,
    BigEndian,
}

impl ByteOrder {
    fn decode(self, bytes: [u8; UTF16_UNIT_BYTES]) -> u16 {
        match self {
            Self::LittleEndian => u16::from_le_bytes(bytes),
            Self::BigEndian => u16::from_be_bytes(bytes),
        }
    }

    fn encode(self, unit: u16) -> [u8; UTF16_UNIT_BYTES] {
        match self {
            Self::LittleEndian => unit.to_le_bytes(),
            Self::BigEndian => unit.to_be_bytes(),
        }
    }
}

/// New text for a span of a [`Text`].
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Splice {
    pub span: Range<usize>,
    pub text: String,
}

/// Decodes a file as [`Text::decode`] does, for a caller that will not edit it.
pub fn decode_text(bytes: &[u8]) -> Cow<'_, str> {
    Text::decode(bytes).text
}

impl<'a> Text<'a> {
    /// Decodes UTF-8 with or without a byte-order mark, or UTF-16 with one. Bytes that are not
    /// valid UTF-8 are read as Latin-1.
    pub fn decode(bytes: &'a [u8]) -> Self {
        if bytes.starts_with(UTF16_LITTLE_ENDIAN_BOM) {
            Self::decode_utf16(bytes, ByteOrder::LittleEndian)
        } else if bytes.starts_with(UTF16_BIG_ENDIAN_BOM) {
            Self::decode_utf16(bytes, ByteOrder::BigEndian)
        } else {
            Self::decode_utf8(bytes)
        }
    }

    fn decode_utf8(bytes: &'a [u8]) -> Self {
        let content = bytes.strip_prefix(UTF8_BOM).unwrap_or(bytes);
        let mut invalid_offsets = Vec::new();
        let text = match str::from_utf8(content) {
            Ok(text) => Cow::Borrowed(text),
            Err(_) => Cow::Owned(decode_invalid_utf8(content, &mut invalid_offsets)),
        };
        Self {
            bytes,
            bom_length: bytes.len() - content.len(),
            text,
            encoding: Encoding::Utf8 { invalid_offsets },
        }
    }

    fn decode_utf16(bytes: &'a [u8], order: ByteOrder) -> Self {
        let (pairs, _odd_byte) = bytes.as_chunks();
        // The first unit is the byte-order mark.
        let units = pairs.iter().skip(1).map(|&pair| order.decode(pair));
        let text = char::decode_utf16(units)
            .map(|decoded| decoded.unwrap_or(char::REPLACEMENT_CHARACTER))
            .collect();
        Self {
            bytes,
            bom_length: UTF16_UNIT_BYTES,
            text,
            encoding: Encoding::Utf16(order),
        }
    }

    pub fn as_str(&self) -> &str {
        &self.text
    }

    /// The file with these changes, in its own encoding. Every other byte is copied, and never
    /// encoded again.
    ///
    /// Returns `None` if two splices overlap, or if one lies outside the text.
    pub fn spliced(&self, mut splices: Vec<Splice>) -> Option<Vec<u8>> {
        splices.sort_by_key(|splice| (splice.span.start, splice.span.end));
        // These two mark the same place, in the text and in the bytes.
        let mut text_offset = 0;
        let mut byte_offset = self.bom_length;
        let added_length: usize = splices.iter().map(|splice| splice.text.len()).sum();
        let mut result = Vec::with_capacity(self.bytes.len() + added_length);
        result.extend_from_slice(self.bytes.get(..byte_offset)?);
        for Splice { span, text } in splices {
            let kept_length = self.length_in_file(text_offset..span.start)?;
            let kept = self.bytes.get(byte_offset..byte_offset + kept_length)?;
            result.extend_from_slice(kept);
            self.append_encoded(&text, &mut result);
            text_offset = span.end;
            byte_offset += kept_length + self.length_in_file(span)?;
        }
        result.extend_from_slice(self.bytes.get(byte_offset..)?);
        Some(result)
    }

    fn append_encoded(&self, text: &str, output: &mut Vec<u8>) {
        match self.encoding {
            Encoding::Utf8 { .. } => output.extend_from_slice(text.as_bytes()),
            Encoding::Utf16(order) => {
                output.extend(text.encode_utf16().flat_map(|unit| order.encode(unit)));
            }
        }
    }

    /// How many of the file's bytes this span of the text was decoded from.
    fn length_in_file(&self, span: Range<usize>) -> Option<usize> {
        let text = self.text.get(span.clone())?;
        match &self.encoding {
            Encoding::Utf8 { invalid_offsets } => {
                let count_before = |end| invalid_offsets.partition_point(|&offset| offset < end);
                let invalid_count = count_before(span.end) - count_before(span.start);
                Some(text.len() - invalid_count)
            }
            Encoding::Utf16(_) => Some(text.encode_utf16().count() * UTF16_UNIT_BYTES),
        }
    }
}

/// Reads each invalid byte as Latin-1, and adds its offset in the text to `invalid_offsets`.
fn decode_invalid_utf8(bytes: &[u8], invalid_offsets: &mut Vec<usize>) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text.push_str(chunk.valid());
        for &byte in chunk.invalid() {
            invalid_offsets.push(text.len());
            if byte < FIRST_PRINTABLE_HIGH_BYTE {
                text.push('¿');
            } else {
                text.push(byte.into());
            }
        }
    }
    text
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
            let splice = Splice { span: at..at + 1, text: "BC".into() };
            prop_assert_eq!(text.spliced(vec![splice]), Some(file(new)));
        }
    }
}
