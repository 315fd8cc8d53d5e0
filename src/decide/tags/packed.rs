//! Keeps a long list of tags in little memory.
//!
//! An image may have a tag for each of 20,000 commits, and a pass keeps the lists of hundreds of
//! images. As a `Tag`, each takes about 80 bytes. Here a version takes about 5, and a commit's full
//! hash 22.
//!
//! The tags are sorted, so each begins much like the one before. A tag is written as:
//!
//! 1. the number of characters that it shares with the tag before;
//! 2. its other characters, with hexadecimal digits two to a byte wherever that is shorter;
//! 3. the byte [`END`].
//!
//! The first tag of each block shares nothing, so that reading can start there.

use std::iter;

use crate::image::Tag;

const TAGS_PER_BLOCK: usize = 16;

const END: u8 = 0;

/// A tag is ASCII, so no character has this bit. A byte that has it says, in its other bits, how
/// many pairs of hexadecimal digits follow.
const HEX_RUN: u8 = 0x80;
const MIN_HEX_PAIRS: usize = 2;
const HEX_DIGITS: &[u8; 16] = b"0123456789abcdef";

/// Tags in bytewise order, each once.
#[derive(Debug)]
pub(super) struct PackedTags {
    bytes: Box<[u8]>,
    /// The offset in `bytes` of each block.
    block_starts: Box<[usize]>,
    count: usize,
}

impl PackedTags {
    pub fn new(mut tags: Vec<Tag>) -> Self {
        tags.sort_unstable();
        tags.dedup();
        let mut bytes = Vec::new();
        let mut block_starts = Vec::new();
        for block in tags.chunks(TAGS_PER_BLOCK) {
            block_starts.push(bytes.len());
            let mut previous = "";
            for tag in block {
                write_tag(tag.as_str().as_bytes(), previous.as_bytes(), &mut bytes);
                previous = tag.as_str();
            }
        }
        Self {
            bytes: bytes.into(),
            block_starts: block_starts.into(),
            count: tags.len(),
        }
    }

    pub fn count(&self) -> usize {
        self.count
    }

    pub fn iter(&self) -> impl Iterator<Item = Tag> {
        let mut reader = self.reader_at(0);
        iter::from_fn(move || reader.next_tag())
    }

    pub fn get(&self, position: usize) -> Option<Tag> {
        let block_start = self.block_starts.get(position / TAGS_PER_BLOCK)?;
        let mut reader = self.reader_at(*block_start);
        for _ in 0..position % TAGS_PER_BLOCK {
            reader.next_text()?;
        }
        reader.next_tag()
    }

    pub fn contains(&self, tag: &Tag) -> bool {
        let wanted = Some(tag.as_str().as_bytes());
        let starts_early_enough = |start: &usize| self.reader_at(*start).next_text() <= wanted;
        let early_blocks = self.block_starts.partition_point(starts_early_enough);
        let Some(block_start) = self.block_starts[..early_blocks].last() else {
            return false;
        };
        let mut reader = self.reader_at(*block_start);
        (0..TAGS_PER_BLOCK).any(|_| reader.next_text() == wanted)
    }

    fn reader_at(&self, block_start: usize) -> Reader<'_> {
        Reader {
            rest: &self.bytes[block_start..],
            text: Vec::with_capacity(Tag::MAX_LENGTH),
        }
    }
}

/// A tag has at most 128 characters, so each count that is written fits its byte.
fn write_tag(text: &[u8], previous: &[u8], bytes: &mut Vec<u8>) {
    let shared = iter::zip(text, previous).take_while(|(one, other)| one == other);
    let shared_length = shared.count();
    bytes.push(shared_length as u8);

    let mut rest = &text[shared_length..];
    while let Some((character, after_character)) = rest.split_first() {
        let digit_count = rest.iter().map_while(hex_value).count();
        let pair_count = digit_count / 2;
        if pair_count < MIN_HEX_PAIRS {
            bytes.push(*character);
            rest = after_character;
            continue;
        }
        bytes.push(HEX_RUN | pair_count as u8);
        let mut digits = rest.iter().map_while(hex_value);
        while let Some(high) = digits.next()
            && let Some(low) = digits.next()
        {
            bytes.push(high * 16 + low);
        }
        rest = &rest[2 * pair_count..];
    }
    bytes.push(END);
}

/// Capital letters do not count, because they would be read back as small ones.
fn hex_value(character: &u8) -> Option<u8> {
    match character {
        b'0'..=b'9' => Some(character - b'0'),
        b'a'..=b'f' => Some(character - b'a' + 10),
        _ => None,
    }
}

/// Reads one tag after another, from the start of a block.
struct Reader<'a> {
    rest: &'a [u8],
    /// The tag that was read last.
    text: Vec<u8>,
}

impl Reader<'_> {
    fn next_tag(&mut self) -> Option<Tag> {
        str::from_utf8(self.next_text()?).ok()?.parse().ok()
    }

    fn next_text(&mut self) -> Option<&[u8]> {
        let shared_length = *self.rest.split_off_first()?;
        self.text.truncate(shared_length.into());
        loop {
            match *self.rest.split_off_first()? {
                END => return Some(&self.text),
                character if character < HEX_RUN => self.text.push(character),
                run => {
                    let pair_count = usize::from(run - HEX_RUN);
                    for pair in self.rest.split_off(..pair_count)? {
                        self.text.push(HEX_DIGITS[usize::from(pair / 16)]);
                        self.text.push(HEX_DIGITS[usize::from(pair % 16)]);
                    }
                }
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use proptest::collection::btree_set;
    use proptest::prelude::*;

    use super::*;
    use crate::image::Digest;

    fn bytes_for_each_of_20_000(text_of: impl Fn(usize) -> String) -> usize {
        let tags = (0..20_000).map(|number| text_of(number).parse().unwrap());
        let packed = PackedTags::new(tags.collect());
        (packed.bytes.len() + size_of_val(&*packed.block_starts)) / packed.count()
    }

    #[test]
    fn versions_and_commit_hashes_take_few_bytes() {
        let version = |number| format!("1.{}.{}", number / 100, number % 100);
        assert!(bytes_for_each_of_20_000(version) <= 5);
        let hash = |number: usize| {
            let digest = Digest::of(&number.to_le_bytes());
            format!("sha-{}", &digest.hex()[..40])
        };
        assert!(bytes_for_each_of_20_000(hash) <= 22);
    }

    proptest! {
        #[test]
        fn every_tag_comes_back_and_no_other(
            texts in btree_set("[01a]{1,4}|[0-9a-f]{127,128}|[0-9a-gA_][0-9a-gA._-]{0,20}", 0..60),
            other in "[01a]{1,4}",
        ) {
            let tags: Vec<Tag> = texts.iter().map(|text| text.parse().unwrap()).collect();
            let twice_and_unsorted = tags.iter().rev().chain(&tags).cloned().collect();
            let packed = PackedTags::new(twice_and_unsorted);

            prop_assert_eq!(&Vec::from_iter(packed.iter()), &tags);
            for (position, tag) in tags.iter().enumerate() {
                prop_assert_eq!(packed.get(position), Some(tag.clone()));
                prop_assert!(packed.contains(tag));
            }
            prop_assert_eq!(packed.get(tags.len()), None);
            prop_assert_eq!(packed.contains(&other.parse().unwrap()), texts.contains(&other));
        }
    }
}
