//! Semantic versions, as Flux reads them in a tag: a leading `v` and leading zeros are fine.

use super::number::Number;

/// A version has a major, a minor and a patch part.
pub(super) const PARTS: usize = 3;

/// A first part with more digits than this is a date or a hash, not a major version.
const MAX_MAJOR_DIGITS: usize = 4;

/// A semantic version without its build metadata, as a policy's `semver` reads a tag. The derived
/// order is the one that the specification gives.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    pub parts: [Number; PARTS],
    pub maturity: Maturity,
}

/// Whether a version is a release or a prerelease. A release ranks above its prereleases.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Maturity {
    Prerelease(Box<[Identifier]>),
    Release,
}

/// One dotted part of a prerelease: `-rc.1` has a word and a number. Words rank above numbers.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Identifier {
    Number(Number),
    Word(Box<str>),
}

impl Version {
    /// `None` unless `text` is a version of exactly three parts.
    pub fn parse(text: &str) -> Option<Self> {
        let written = WrittenVersion::split(text)?;
        Some(Self {
            parts: written.numbers()?.try_into().ok()?,
            maturity: written.maturity,
        })
    }

    /// The lowest version that a tag such as `1.27` or `16-alpine` stands for. `None` if the tag is
    /// no version, or starts with a date or a hash.
    pub fn lowest_meant_by(text: &str) -> Option<Self> {
        let written = WrittenVersion::split(text)?;
        let version = Self::padded(written.numbers()?, written.maturity);
        let [major, ..] = &version.parts;
        if major.length() > MAX_MAJOR_DIGITS {
            return None;
        }
        Some(version)
    }

    /// The version made of the first three of `numbers`, with a zero for each that is missing.
    pub(super) fn padded(numbers: Vec<Number>, maturity: Maturity) -> Self {
        let mut numbers = numbers.into_iter();
        Self {
            parts: std::array::from_fn(|_| numbers.next().unwrap_or_default()),
            maturity,
        }
    }

    pub fn is_prerelease(&self) -> bool {
        self.maturity != Maturity::Release
    }
}

/// A version whose dotted parts are still text, because a range may have wildcards among them.
pub(super) struct WrittenVersion<'a> {
    pub parts: Vec<&'a str>,
    pub maturity: Maturity,
}

impl<'a> WrittenVersion<'a> {
    /// Splits `[v]parts[-prerelease][+metadata]`, and drops the metadata. `None` if the prerelease
    /// or the metadata is malformed.
    pub fn split(text: &'a str) -> Option<Self> {
        let mut text = text.strip_prefix('v').unwrap_or(text);
        if let Some((before, metadata)) = text.split_once('+') {
            if !metadata.split('.').all(is_word) {
                return None;
            }
            text = before;
        }
        let mut maturity = Maturity::Release;
        if let Some((before, prerelease)) = text.split_once('-') {
            let identifiers: Option<_> = prerelease.split('.').map(Identifier::parse).collect();
            maturity = Maturity::Prerelease(identifiers?);
            text = before;
        }
        Some(Self {
            parts: text.split('.').collect(),
            maturity,
        })
    }

    /// `None` if any part is not a number.
    fn numbers(&self) -> Option<Vec<Number>> {
        self.parts.iter().copied().map(Number::parse).collect()
    }
}

impl Identifier {
    fn parse(text: &str) -> Option<Self> {
        // Flux forgives a leading zero in a dotted part, but not in the number of a prerelease.
        let has_leading_zero = text.len() > 1 && text.starts_with('0');
        match Number::parse(text) {
            Some(_) if has_leading_zero => None,
            Some(number) => Some(Self::Number(number)),
            None if is_word(text) => Some(Self::Word(text.into())),
            None => None,
        }
    }
}

fn is_word(text: &str) -> bool {
    let is_allowed = |byte: u8| byte.is_ascii_alphanumeric() || byte == b'-';
    !text.is_empty() && text.bytes().all(is_allowed)
}
