//! A tag as `bump` reads it: a version, and the text around it that must stay the same.

use std::sync::LazyLock;

use regex::Regex;

use super::Loss;
use super::number::{Number, runs};
use crate::image::order::Bump;

/// Words whose number counts builds of one version, as in `-r4`, `-ls212`, `-k3s1` and `8u392-b08`. Any other word's
/// number is part of a variant, as in `-alpine3.20` and `-debian-12`.
const COUNTED: [&str; 17] = [
    "r", "rev", "p", "patch", "post", "u", "b", "build", "ls", "k3s", "rke2r", "k0s", "ce", "ee",
    "gke", "eksbuild", "hotfix",
];

/// Words whose number is never the image's own version.
const PLATFORMS: [&str; 7] = ["arm", "armv", "amd", "win", "alpine", "ubi", "oraclelinux"];

/// A first part of this many digits, or a later one of that many, may be a date or a build number.
const LONG_FIRST: usize = 3;
const LONG_LATER: usize = 6;

/// A tag cannot hold this, so it can stand for a counter in a variant.
const COUNTER: char = '#';

/// The fields are in order of rank, so tags of one shape sort together, and by version.
#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
pub struct Shaped {
    shape: Shape,
    parts: Vec<Number>,
    stage: Stage,
    /// The number of the prerelease.
    attempt: Option<Number>,
    counters: Vec<Number>,
}

#[derive(Debug, Clone, PartialEq, Eq, PartialOrd, Ord)]
struct Shape {
    prefix: Box<str>,
    parts: usize,
    is_date: bool,
    /// What follows the version, without its prerelease and with [`COUNTER`] for each counter.
    variant: String,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Stage {
    Early,
    Alpha,
    Beta,
    Preview,
    Candidate,
    Release,
}

impl Shaped {
    pub fn parse(text: &str) -> Option<Self> {
        let (prefix, rest) = text.split_at(start_of_version(text)?);
        let date = length_of_date(rest);
        let (version, suffix) = rest.split_at(date.unwrap_or_else(|| length_of_dotted(rest)));
        let parts: Vec<_> = runs(version).filter_map(Number::parse).collect();
        let shape = Shape {
            prefix: prefix.into(),
            parts: parts.len(),
            is_date: date.is_some(),
            variant: String::new(),
        };
        let mut shaped = Self {
            shape,
            parts,
            stage: Stage::Release,
            attempt: None,
            counters: Vec::new(),
        };
        shaped.read_suffix(suffix);
        Some(shaped)
    }

    fn read_suffix(&mut self, mut suffix: &str) {
        // A bare number is a revision only while no variant has begun: `-1-bookworm`, but not `-debian-12`.
        let mut follows_number = true;
        while !suffix.is_empty() {
            let (piece, rest) = Piece::read(suffix);
            let stage = piece.stage();
            let is_counted = match piece.word {
                "" => follows_number && !is_hash(&piece.whole[piece.before_number.len()..]),
                word => COUNTED.contains(&word),
            };
            match piece.number {
                number if stage != Stage::Release && self.stage == Stage::Release => {
                    (self.stage, self.attempt) = (stage, number);
                }
                // The `-4` of `-rc-4`.
                number
                    if piece.word.is_empty()
                        && follows_number
                        && self.stage != Stage::Release
                        && self.attempt.is_none() =>
                {
                    self.attempt = number;
                }
                Some(number) if is_counted => {
                    self.shape
                        .variant
                        .extend(piece.before_number.chars().chain([COUNTER]));
                    self.counters.push(number);
                }
                _ => {
                    self.shape.variant.push_str(piece.whole);
                    follows_number = false;
                }
            }
            suffix = rest;
        }
    }

    /// Why `bump` may not go from `current` to this, whichever is higher.
    pub fn objection(&self, current: &Self, bump: Bump) -> Option<Loss> {
        if self.shape.prefix != current.shape.prefix {
            Some(Loss::OtherPrefix)
        } else if (self.shape.parts, self.shape.is_date)
            != (current.shape.parts, current.shape.is_date)
        {
            Some(Loss::OtherParts)
        } else if self.shape.variant != current.shape.variant {
            Some(Loss::OtherVariant)
        } else if !self.is_comparable_to(current) {
            Some(Loss::OtherMagnitude)
        } else if self.stage != Stage::Release && current.stage == Stage::Release {
            Some(Loss::Prerelease)
        } else if self.fixed(bump).ne(current.fixed(bump)) {
            Some(if self > current {
                Loss::BeyondBump
            } else {
                Loss::Lower
            })
        } else {
            None
        }
    }

    /// Whether both number the same thing: they have one shape, and neither has a date where the other has a version.
    pub fn is_comparable_to(&self, other: &Self) -> bool {
        let mut pairs = self.numbers().zip(other.numbers()).enumerate();
        self.shape == other.shape
            && pairs.all(|(index, (one, another))| {
                let long = if index == 0 { LONG_FIRST } else { LONG_LATER };
                !one.dwarfs(another, long) && !another.dwarfs(one, long)
            })
    }

    /// Whether this sorts above all that `bump` can reach from `current`. If so, so does every tag that sorts higher.
    pub fn is_out_of_reach(&self, current: &Self, bump: Bump) -> bool {
        let leaps = || {
            self.parts
                .iter()
                .zip(&current.parts)
                .take(1)
                .any(|(to, from)| to.dwarfs(from, LONG_FIRST))
        };
        self.shape > current.shape
            || (self.shape == current.shape
                && (self.fixed(bump).gt(current.fixed(bump)) || leaps()))
    }

    /// Whether one of its numbers could be a commit hash that happens to have no letter.
    pub fn may_hold_a_hash(&self) -> bool {
        let is_time = |number: &Number| match number.length() {
            8 | 12 | 14 => number.digits().starts_with("20"),
            10 | 13 => number.digits().starts_with(['1', '2']),
            _ => false,
        };
        self.numbers()
            .any(|number| number.length() >= LONG_LATER && !is_time(number))
    }

    fn numbers(&self) -> impl Iterator<Item = &Number> {
        self.parts.iter().chain(&self.counters)
    }

    fn fixed(&self, bump: Bump) -> impl Iterator<Item = &Number> {
        self.parts.iter().take(match bump {
            Bump::Major => 0,
            Bump::Minor => 1,
            Bump::Patch => 2,
        })
    }
}

/// A stretch of a suffix: `-rc.1`, `_13`, `-alpine3.20`, `-slim`.
struct Piece<'a> {
    whole: &'a str,
    separator: &'a str,
    /// All between the separator and the last number: `rc`, `alpine3`, or the `3` of `-3.4`.
    word: &'a str,
    before_number: &'a str,
    number: Option<Number>,
}

impl<'a> Piece<'a> {
    fn read(text: &'a str) -> (Self, &'a str) {
        let start = text.len() - text.trim_start_matches(['-', '_', '.', '+']).len();
        let end = text[start..]
            .find(['-', '_', '+'])
            .map_or(text.len(), |length| start + length);
        let (whole, rest) = text.split_at(end);
        let before_number = whole.trim_end_matches(|c: char| c.is_ascii_digit());
        let word = before_number.get(start..).unwrap_or_default();
        let number = Number::parse(&whole[before_number.len()..]);
        let word = word.strip_suffix('.').unwrap_or(word);
        (
            Self {
                whole,
                separator: &text[..start],
                word,
                before_number,
                number,
            },
            rest,
        )
    }

    /// Without a number, `-dev` is a variant; and `-m1` is a processor, while `-M1` and `-m01` are milestones.
    fn stage(&self) -> Stage {
        let (is_numbered, is_attached) = (self.number.is_some(), self.separator.is_empty());
        match self.word.to_ascii_lowercase().as_str() {
            "dev" | "ea" if is_numbered => Stage::Early,
            "m" if is_numbered && (self.word == "M" || self.whole.contains("m0")) => Stage::Early,
            "a" if is_numbered && is_attached => Stage::Alpha,
            "b" if is_numbered && is_attached => Stage::Beta,
            "alpha" => Stage::Alpha,
            "beta" => Stage::Beta,
            "pre" | "preview" => Stage::Preview,
            "rc" => Stage::Candidate,
            _ => Stage::Release,
        }
    }
}

/// The first number that starts a word, as in `amd64-1.2.3`. Failing that, it is one that ends the first word, as in
/// `jdk17-temurin`, or a counter, as in `main-b12`. In `lts-alpine3.20` and `armv7` there is only a variant.
fn start_of_version(text: &str) -> Option<usize> {
    let (mut offset, mut attached) = (0, None);
    for word in text.split(['-', '_']) {
        if let Some(digit) = word
            .find(|c: char| c.is_ascii_digit())
            .filter(|_| !is_hash(word))
        {
            let letters = &word[..digit];
            if matches!(letters, "" | "v" | "V") || letters.ends_with('.') {
                return Some(offset + digit);
            }
            if (offset == 0 && !PLATFORMS.contains(&letters)) || COUNTED.contains(&letters) {
                attached = attached.or(Some(offset + digit));
            }
        }
        offset += word.len() + 1;
    }
    attached
}

/// One short hash in thirty has no letter, so a number of that length is taken for one unless it is a date.
fn is_hash(word: &str) -> bool {
    match word.bytes().all(|b| b.is_ascii_digit()) {
        true => word.len() == 7 || (word.len() == 8 && !word.starts_with("20")),
        false => word.len() >= 6 && word.bytes().all(|b| b.is_ascii_hexdigit()),
    }
}

fn length_of_dotted(text: &str) -> usize {
    let mut length = 0;
    for part in text.split('.') {
        let digits = part.bytes().take_while(u8::is_ascii_digit).count();
        if digits > 0 {
            length += digits + usize::from(length > 0);
        }
        if digits == 0 || digits < part.len() {
            break;
        }
    }
    length
}

/// A date with dashes, or any with a time, is one version: `2024-03-30`, `2024-03-30T09-41-56Z`, `20240330T094156Z`.
fn length_of_date(text: &str) -> Option<usize> {
    static DATE: LazyLock<Option<Regex>> = LazyLock::new(|| {
        Regex::new(r"(?-u)^20\d\d(-\d\d-\d\d(T\d\d(-?\d\d){1,2}|\b)|\d{4}T\d{4,6})").ok()
    });
    if !text.starts_with("20") {
        return None;
    }
    DATE.as_ref()?.find(text).map(|date| date.end())
}
