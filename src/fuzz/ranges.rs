//! Fuzzes version ranges, and judges each by the tags that it admits.

use super::orders::{better_tags, parse_tags};
use super::{Checked, Fault, Reach, Target, ensure, fuzz};
use crate::config::tags::Tags;
use crate::image::Tag;
use crate::image::order::Range;

/// The versions that each range is tried on, highest first. There are no more of them than the
/// candidates that one choice of a tag gives.
const RELEASES: &str = "10.0.0 2.0.0 1.10.0 1.3.0 1.2.4 1.2.3 1.2.0 1.0.0 0.2.3 0.0.0";
const RELEASES_FROM_1_2_4: &str = "10.0.0 2.0.0 1.10.0 1.3.0 1.2.4";
const PRERELEASES: &str = "1.2.3-rc.1 2.0.0-0 0.0.1-a";

#[test]
fn ranges() {
    let seeds = [
        "1.x",
        "~1.2.3",
        "^0.2 || >=2",
        ">=1.0.0-0, <2.0.0",
        "1.2 - 1.10 !=1.3.0",
        "v1.2.3+b.1",
        "<= 1.2.*",
    ];
    let words = "> < = != ~ ~> ^ || , - * x . 0 1 2 3 10 v -0 -rc.1 +b 99999999999999999999";
    let tokens = words.split(' ').chain([" ", " - "]);
    fuzz!(Target::new(seeds, tokens, check));
}

/// The versions that a range admits, highest first. `None` if the text is not a range.
fn admitted(range: &str, versions: &str) -> Option<Vec<Tag>> {
    let rule = Tags {
        semver: Some(range.parse().ok()?),
        ..Tags::default()
    };
    Some(better_tags(&rule, &Tag::latest(), &parse_tags(versions)))
}

fn check(text: &str) -> Checked {
    let range = match text.parse::<Range>() {
        Ok(range) => range,
        Err(error) => {
            let message = error.to_string();
            ensure!(
                !message.contains(char::is_control),
                "an error is one plain line",
                "{message:?}"
            );
            return Ok(Reach::Rejected);
        }
    };
    ensure!(
        range.to_string() == text,
        "a range prints as it was typed",
        "{range}"
    );

    let releases = admitted(text, RELEASES).unwrap();
    let when_repeated = admitted(&format!(" {text} || {text} "), RELEASES);
    ensure!(
        when_repeated.as_ref() == Some(&releases),
        "blanks and repeats change nothing",
        "{when_repeated:?} for {releases:?}"
    );
    let prereleases = admitted(text, PRERELEASES).unwrap();
    ensure!(
        prereleases.is_empty() || text.contains('-'),
        "only a range with a prerelease admits one",
        "{prereleases:?}"
    );
    if !text.contains("||") {
        check_bounds(text, &releases)?;
    }
    Ok(Reach::Accepted)
}

/// Checks a range that has no alternatives. `releases` are the ones that it admits.
fn check_bounds(text: &str, releases: &[Tag]) -> Result<(), Fault> {
    let is_unbroken = releases.is_empty()
        || parse_tags(RELEASES)
            .windows(releases.len())
            .any(|stretch| stretch == releases);
    ensure!(
        is_unbroken || text.contains("!="),
        "bounds admit one unbroken stretch",
        "{releases:?}"
    );

    let narrowed = admitted(&format!("{text}, >=1.2.4"), RELEASES);
    let high_releases = parse_tags(RELEASES_FROM_1_2_4);
    let mut expected = releases.to_vec();
    expected.retain(|tag| high_releases.contains(tag));
    ensure!(
        narrowed == Some(expected),
        "a comma means both",
        "{narrowed:?} of {releases:?}"
    );
    Ok(())
}
