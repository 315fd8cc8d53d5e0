//! Semantic versions, as Flux reads them in a tag: a leading `v` and leading zeros are fine.

use super::number::Number;

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Version {
    pub parts: [Number; 3],
    pub maturity: Maturity,
}

/// A release ranks above its prereleases.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Maturity {
    Prerelease(Box<[Identifier]>),
    Release,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub enum Identifier {
    Number(Number),
    Word(Box<str>),
}

impl Version {
    pub fn parse(text: &str) -> Option<Self> {
        let (parts, maturity) = split(text)?;
        let parts: Vec<_> = parts
            .into_iter()
            .map(Number::parse)
            .collect::<Option<_>>()?;
        Some(Self {
            parts: parts.try_into().ok()?,
            maturity,
        })
    }

    /// The lowest version that a tag such as `1.27` or `16-alpine` stands for. A long first part is a date or a hash.
    pub fn lowest_meant_by(text: &str) -> Option<Self> {
        let (parts, maturity) = split(text)?;
        let mut parts: Vec<_> = parts
            .into_iter()
            .map(Number::parse)
            .collect::<Option<_>>()?;
        parts.resize(3, Number::default());
        Some(Self {
            parts: parts.try_into().ok()?,
            maturity,
        })
        .filter(|version| version.parts[0].length() <= 4)
    }

    pub fn is_prerelease(&self) -> bool {
        self.maturity != Maturity::Release
    }
}

/// The dotted parts, unread, and what follows them. Build metadata is checked and dropped.
pub fn split(text: &str) -> Option<(Vec<&str>, Maturity)> {
    let is_word = |word: &str| {
        !word.is_empty() && word.bytes().all(|b| b.is_ascii_alphanumeric() || b == b'-')
    };
    let identifier = |word: &str| match Number::parse(word) {
        Some(_) if word.len() > 1 && word.starts_with('0') => None,
        Some(number) => Some(Identifier::Number(number)),
        None => is_word(word).then(|| Identifier::Word(word.into())),
    };
    let text = text.strip_prefix('v').unwrap_or(text);
    let (text, metadata) = text.split_once('+').unwrap_or((text, "0"));
    let (parts, maturity) = match text.split_once('-') {
        Some((parts, rest)) => (
            parts,
            Maturity::Prerelease(rest.split('.').map(identifier).collect::<Option<_>>()?),
        ),
        None => (text, Maturity::Release),
    };
    metadata
        .split('.')
        .all(is_word)
        .then(|| (parts.split('.').collect(), maturity))
}
