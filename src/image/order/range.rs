//! The range language that Flux and Argo CD Image Updater share, with its quirks, so that a range carries over.

use std::fmt;
use std::str::FromStr;

use super::number::Number;
use super::version::{self, Version};

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
pub struct Range {
    text: String,
    /// A version must satisfy every comparator of one of these.
    alternatives: Vec<Vec<Comparator>>,
}

#[derive(Debug, Clone, PartialEq, Eq, Hash)]
struct Comparator {
    operator: Operator,
    /// With zeros for wildcards.
    version: Version,
    /// How many parts come before the first wildcard.
    given: usize,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, Hash)]
enum Operator {
    Equal,
    NotEqual,
    Above,
    AtLeast,
    Below,
    AtMost,
    Tilde,
    Caret,
}

/// The longer spellings come first.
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

impl Range {
    pub fn admits(&self, version: &Version) -> bool {
        self.alternatives.iter().any(|all| {
            // One comparator with a prerelease opens its whole group to every prerelease.
            (!version.is_prerelease()
                || all
                    .iter()
                    .any(|comparator| comparator.version.is_prerelease()))
                && all.iter().all(|comparator| comparator.admits(version))
        })
    }
}

impl Comparator {
    /// Reads the comparator that `text` starts with, and returns the rest too.
    fn read(text: &str) -> Result<(Self, &str), String> {
        let written = OPERATORS
            .iter()
            .find_map(|(sign, operator)| Some((*operator, text.strip_prefix(sign)?)));
        let (operator, rest) = written.unwrap_or((Operator::Equal, text));
        let rest = rest.trim_start();
        let (word, rest) = rest.split_at(
            rest.find(|c: char| c == ',' || c.is_whitespace())
                .unwrap_or(rest.len()),
        );
        match Self::new(operator, word) {
            Some(comparator) => Ok((comparator, rest.trim_start())),
            None if word.is_empty() => Err("a version is missing".into()),
            None => Err(format!("{word:?} is not a version")),
        }
    }

    fn new(operator: Operator, word: &str) -> Option<Self> {
        let (written, maturity) = version::split(word)?;
        let is_part =
            |part: &&str| matches!(*part, "x" | "X" | "*") || Number::parse(part).is_some();
        if written.len() > 3 || !written.iter().all(is_part) {
            return None;
        }
        let mut parts: Vec<_> = written.into_iter().map_while(Number::parse).collect();
        let given = parts.len();
        parts.resize(3, Number::default());
        Some(Self {
            operator,
            version: Version {
                parts: parts.try_into().ok()?,
                maturity,
            },
            given,
        })
    }

    fn admits(&self, version: &Version) -> bool {
        let (bound, given) = (&self.version, self.given);
        let first = |count| {
            version
                .parts
                .iter()
                .take(count)
                .cmp(bound.parts.iter().take(count))
        };
        let zeros = bound.parts.iter().take_while(|part| part.is_zero()).count();
        match (self.operator, given) {
            (Operator::Equal, 3) => version == bound,
            (Operator::Equal | Operator::Tilde, 0 | 3) if zeros == 3 => version >= bound,
            (Operator::Equal | Operator::Tilde, _) => {
                version >= bound && first(given.min(2)).is_eq()
            }
            (Operator::NotEqual, 1) => first(1).is_ne(),
            (Operator::NotEqual, 2) => first(2).is_ne() || version.maturity != bound.maturity,
            (Operator::NotEqual, _) => version != bound,
            (Operator::Above, 1 | 2) => first(given).is_gt(),
            (Operator::Above, _) => version > bound,
            (Operator::AtLeast, _) => version >= bound,
            (Operator::Below, _) => version < bound,
            (Operator::AtMost, 1) => first(1).is_le(),
            (Operator::AtMost, 0 | 2) => first(2).is_le(),
            (Operator::AtMost, _) => version <= bound,
            (Operator::Caret, 0) => version >= bound && first(3).is_eq(),
            (Operator::Caret, _) => version >= bound && first(given.min(zeros + 1)).is_eq(),
        }
    }
}

fn read_group(text: &str) -> Result<Vec<Comparator>, String> {
    let (mut group, mut text) = (Vec::new(), text.trim());
    loop {
        let (comparator, mut rest) = Comparator::read(text)?;
        match rest.strip_prefix("- ") {
            Some(upper) => {
                let (upper, after) = Comparator::read(upper.trim_start())?;
                if (comparator.operator, upper.operator) != (Operator::Equal, Operator::Equal) {
                    return Err("the two ends of `a - b` take no operator".into());
                }
                group.push(Comparator {
                    operator: Operator::AtLeast,
                    ..comparator
                });
                group.push(Comparator {
                    operator: Operator::AtMost,
                    ..upper
                });
                rest = after;
            }
            None => group.push(comparator),
        }
        if rest.is_empty() {
            return Ok(group);
        }
        text = rest.strip_prefix(',').unwrap_or(rest).trim_start();
    }
}

impl FromStr for Range {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.split("||").map(read_group).collect() {
            Ok(alternatives) => Ok(Self {
                text: text.into(),
                alternatives,
            }),
            Err(cause) => Err(format!(
                "{text:?} is not a range: {cause}; write it like `1.x`, `~1.2` or `>=1.2 <2`"
            )),
        }
    }
}

impl fmt::Display for Range {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl serde::Serialize for Range {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.serialize_str(&self.text)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn ranges_mean_what_they_mean_to_flux() {
        for (range, inside, outside) in [
            (
                "1.2.3",
                "1.2.3 v1.2.3 01.02.03 1.2.3+build",
                "1.2.4 1.2.3-rc.1",
            ),
            ("1.2", "1.2.0 1.2.9", "1.3.0 1.1.9"),
            ("v1.x", "1.0.0 1.99.1", "2.0.0 0.9.0 1.5.0-rc.1"),
            ("*", "0.0.0 9.9.9", "1.0.0-alpine"),
            ("x.x.x-0", "1.0.0-alpine 2.0.0", ""),
            (">=1.0, <2.0", "1.0.0 1.9.9", "0.9.9 2.0.0"),
            (" >= 1.0   < 2.0 ", "1.0.0", "0.9.9 2.0.0"),
            ("=>1.1,=<1.2", "1.1.0 1.2.9", "1.0.9 1.3.0"),
            ("~1.2 || 3.x", "1.2.7 3.1.0", "1.3.0 2.5.0"),
            ("1.2 - 1.4 !=1.3.1", "1.2.0 1.4.9", "1.1.9 1.5.0 1.3.1"),
            ("!=1.x", "0.9.0 2.0.0", "1.4.0"),
            ("!=1.2.x", "1.3.0", "1.2.5"),
            (">1.2", "1.3.0 2.0.0", "1.2.9"),
            (">1", "2.0.0", "1.9.0"),
            (">1.2.3", "1.2.4", "1.2.3"),
            ("<1.2", "1.1.9", "1.2.0"),
            ("<=1", "1.9.9", "2.0.0"),
            ("~1", "1.9.0", "2.0.0"),
            ("~>1.2.3", "1.2.3 1.2.9", "1.2.2 1.3.0"),
            ("~0.0.0", "5.0.0", ""),
            ("~0.0", "0.0.5", "0.1.0"),
            ("^1.2.3", "1.9.0", "1.2.2 2.0.0"),
            ("^0.2.3", "0.2.9", "0.3.0"),
            ("^0.0.3", "0.0.3", "0.0.4"),
            ("^0", "0.9.0", "1.0.0"),
            ("^0.0", "0.0.9", "0.1.0"),
            ("^*", "0.0.0", "0.0.1"),
            (">=1.0.0-0 <2.0.0", "1.5.0-rc.1 2.0.0-rc.1", "2.0.0"),
            (">=2.0.0-0 || 1.x", "2.1.0-rc.1", "1.1.0-rc.1"),
            ("6.2.x-0", "6.2.6-alpine 6.2.6", "6.3.0-alpine"),
            (
                ">1.0.0-rc.9",
                "1.0.0-rc.10 1.0.0-rc.a 1.0.0-rc.9.1",
                "1.0.0-rc 1.0.0-beta.11 1.0.0-99",
            ),
        ] {
            let parsed: Range = range.parse().unwrap();
            for (versions, expected) in [(inside, true), (outside, false)] {
                for version in versions.split_whitespace() {
                    assert_eq!(
                        parsed.admits(&Version::parse(version).unwrap()),
                        expected,
                        "{version} in {range}"
                    );
                }
            }
        }
    }

    #[test]
    fn what_is_no_range_is_refused() {
        for range in [
            "", " ", "latest", "1.2.3.4", ">=", "1.x ||", "1 | 2", "1,", "1,,2", "1 -", ">1 - 2",
            "1.é", "==1",
        ] {
            assert!(range.parse::<Range>().is_err(), "{range}");
        }
    }
}
