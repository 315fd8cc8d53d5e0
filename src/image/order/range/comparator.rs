//! One condition of a range, such as `>=1.2`, `~1.2.3` or `1.x`.

use std::cmp::Ordering;

use super::SyntaxError;
use crate::image::order::number::Number;
use crate::image::order::version::{PARTS, Version, WrittenVersion};

/// An operator and the version that it compares with.
#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub(super) struct Comparator {
    pub operator: Operator,
    /// The written version, with zeros for wildcards and missing parts.
    bound: Version,
    /// How many parts come before the first wildcard or missing part: 2 for `1.2` and for `1.2.x`.
    given_parts: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
pub(super) enum Operator {
    Equal,
    NotEqual,
    Above,
    AtLeast,
    Below,
    AtMost,
    /// At least the bound, with the same major and minor part as far as they are given.
    Tilde,
    /// At least the bound, with the same parts up to and including the first that is not zero.
    Caret,
}

/// The longer spellings come first, so that `>=` is not read as `>`.
const OPERATORS: [(&str, Operator); 11] = [
    (">=", Operator::AtLeast),
    ("=>", Operator::AtLeast),
    ("<=", Operator::AtMost),
    ("=<", Operator::AtMost),
    ("!=", Operator::NotEqual),
    ("~>", Operator::Tilde),
    (">", Operator::Above),
    ("<", Operator::Below),
    ("=", Operator::Equal),
    ("~", Operator::Tilde),
    ("^", Operator::Caret),
];

impl Comparator {
    /// Reads the comparator that `text` starts with, and moves `text` past it and any white space.
    pub fn read(text: &mut &str) -> Result<Self, SyntaxError> {
        let operator = read_operator(text);
        let word = read_word(text);
        if word.is_empty() {
            return Err(SyntaxError::MissingVersion);
        }
        Self::new(operator, word).ok_or_else(|| SyntaxError::NotAVersion { word: word.into() })
    }

    /// `None` unless `word` is a version of up to three parts, each a number or a wildcard.
    fn new(operator: Operator, word: &str) -> Option<Self> {
        let WrittenVersion { parts, maturity } = WrittenVersion::split(word)?;
        if parts.len() > PARTS || !parts.iter().copied().all(is_number_or_wildcard) {
            return None;
        }
        let numbers: Vec<Number> = parts.into_iter().map_while(Number::parse).collect();
        Some(Self {
            operator,
            given_parts: numbers.len(),
            bound: Version::padded(numbers, maturity),
        })
    }

    pub fn names_a_prerelease(&self) -> bool {
        self.bound.is_prerelease()
    }

    /// Whether `version` meets this condition. The odd cases are the quirks that Flux has too.
    pub fn admits(&self, version: &Version) -> bool {
        let bound = &self.bound;
        let given = self.given_parts;
        let leading_zeros = bound.parts.iter().take_while(|part| part.is_zero()).count();
        let compare_first = |count| compare_first_parts(version, bound, count);
        match (self.operator, given) {
            (Operator::Equal, 3) => version == bound,
            // `*` and `~0.0.0` have no upper end.
            (Operator::Equal | Operator::Tilde, 0 | 3) if leading_zeros == PARTS => {
                version >= bound
            }
            // `1.2` and `1.2.x` mean `~1.2`.
            (Operator::Equal | Operator::Tilde, _) => {
                version >= bound && compare_first(given.min(2)).is_eq()
            }
            (Operator::NotEqual, 1) => compare_first(1).is_ne(),
            (Operator::NotEqual, 2) => {
                compare_first(2).is_ne() || version.maturity != bound.maturity
            }
            (Operator::NotEqual, _) => version != bound,
            // `>1.2` starts at 1.3.0, not at 1.2.1.
            (Operator::Above, 1 | 2) => compare_first(given).is_gt(),
            (Operator::Above, _) => version > bound,
            (Operator::AtLeast, _) => version >= bound,
            (Operator::Below, _) => version < bound,
            // `<=1` includes 1.9.9, and `<=1.2` includes 1.2.9. `<=*` means `<=0.0`.
            (Operator::AtMost, 1) => compare_first(1).is_le(),
            (Operator::AtMost, 0 | 2) => compare_first(2).is_le(),
            (Operator::AtMost, _) => version <= bound,
            // `^*` means `^0.0.0`.
            (Operator::Caret, 0) => version >= bound && compare_first(PARTS).is_eq(),
            (Operator::Caret, _) => {
                let kept_parts = given.min(leading_zeros + 1);
                version >= bound && compare_first(kept_parts).is_eq()
            }
        }
    }
}

/// Takes the operator off the start of `text`. A version with none means `=`.
fn read_operator(text: &mut &str) -> Operator {
    for (spelling, operator) in OPERATORS {
        if let Some(rest) = text.strip_prefix(spelling) {
            *text = rest;
            return operator;
        }
    }
    Operator::Equal
}

/// Takes the next word, and the white space around it, off the start of `text`. A comma ends a
/// word.
fn read_word<'a>(text: &mut &'a str) -> &'a str {
    let trimmed = text.trim_start();
    let end = trimmed.find(|c: char| c == ',' || c.is_whitespace());
    let (word, rest) = trimmed.split_at(end.unwrap_or(trimmed.len()));
    *text = rest.trim_start();
    word
}

fn is_number_or_wildcard(part: &str) -> bool {
    matches!(part, "x" | "X" | "*") || Number::parse(part).is_some()
}

/// Compares two versions by their first `count` parts alone.
fn compare_first_parts(one: &Version, another: &Version, count: usize) -> Ordering {
    let one = one.parts.iter().take(count);
    let another = another.parts.iter().take(count);
    one.cmp(another)
}
