//! Chooses among the versions of a chart as Helm does.

use crate::image::order::version::Version;
use crate::image::order::{Range, RangeError};

/// A chart's version. Helm also takes one with a `v` in front, or with fewer than three numbers.
fn parse(text: &str) -> Option<Version> {
    Version::parse(text).or_else(|| Version::lowest_meant_by(text))
}

/// Whether `version` is the one that is `wanted`, or in that range. An empty range takes any.
pub fn fits(wanted: &str, version: &str) -> bool {
    if wanted.is_empty() || wanted == version {
        return true;
    }
    let Ok(range) = wanted.parse::<Range>() else {
        return false;
    };
    parse(version).is_some_and(|version| range.admits(&version))
}

/// The candidate whose version is spelt as `wanted`, or else the highest in that range. Of equal
/// versions, the first wins.
pub fn choose<'a, T>(
    wanted: &str,
    candidates: &'a [T],
    version_of: impl Fn(&T) -> &str,
) -> Result<Option<&'a T>, RangeError> {
    if let Some(same) = candidates.iter().find(|one| version_of(one) == wanted) {
        return Ok(Some(same));
    }
    let range: Range = wanted.parse()?;
    let admitted = candidates.iter().rev().filter_map(|candidate| {
        let version = parse(version_of(candidate))?;
        range.admits(&version).then_some((version, candidate))
    });
    let highest = admitted.max_by(|(one, _), (another, _)| one.cmp(another));
    Ok(highest.map(|(_, candidate)| candidate))
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_same_spelling_wins_and_then_the_highest_release() {
        let versions = [
            "1.2.0+b",
            "1.2.0+a",
            "v1.10.0",
            "2.0.0-rc.1",
            "0.9",
            "nightly",
        ];
        for (wanted, expected) in [
            ("*", Some("v1.10.0")),
            ("1.10.0", Some("v1.10.0")),
            ("1.2.0+a", Some("1.2.0+a")),
            ("v1.2.0", Some("1.2.0+b")),
            (">= 2.0.0-0", Some("2.0.0-rc.1")),
            ("0.x", Some("0.9")),
            ("nightly", Some("nightly")),
            ("3.x", None),
        ] {
            let chosen = choose(wanted, &versions, |version| version).unwrap();
            assert_eq!(chosen.copied(), expected, "{wanted}");
        }
    }
}
