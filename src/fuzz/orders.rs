//! Ranges and the orders of tags, through the choices that they lead to.

use std::cmp::Ordering;
use std::sync::{Arc, LazyLock};

use super::{Checked, ensure, kind_of, run};
use crate::config::tags::Tags;
use crate::decide::tags::{Listing, candidates, compare};
use crate::decide::{Answer, Fact, Facts, Question};
use crate::image::order::{Range, compare_versions};
use crate::image::{Name, Tag};

/// Highest first, and no more than the candidates that a choice gives.
const RELEASES: &str = "10.0.0 2.0.0 1.10.0 1.3.0 1.2.4 1.2.3 1.2.0 1.0.0 0.2.3 0.0.0";

static RULES: LazyLock<Vec<Tags>> = LazyLock::new(|| {
    let rules = "[bump: major, bump: minor, bump: patch, semver: '>=0.0.0-0', numerical: desc, alphabetical: asc]";
    serde_yaml::from_str(rules).unwrap()
});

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
    let tokens =
        "> < = != ~ ~> ^ || , - * x . 0 1 2 3 10 v -0 -rc.1 +b 99999999999999999999".split(' ');
    run(
        &seeds,
        &Vec::from_iter(tokens.chain([" ", " - "])),
        check_range,
    );
}

#[test]
fn orders() {
    let seeds = [
        "1.2.3 1.2.10 v1.3.0 1.11 1.11.0 2.0.0-rc.1 2.0.0",
        "3 3.20 4 99 100 20240329 edge",
        "1.2-alpine3.20 1.3-alpine3.20 1.3-alpine3.21 1.3-slim",
        "3.12.0-9 3.12.0-10 3.12.1-1 3.12.0-r4 3.12.0-20240329",
        "2.0.0-beta.2 2.0.0-rc-4 2.0.0b1 2.0.0-M1 2.0.0",
        "2024-03-30T09-41-56Z 2024-04-01T00-00-00Z 2024-04-01 24.04 24.4",
        "8u392-b08 8u402-b06 jdk17-temurin main-b12 main-3fa9c21",
    ];
    let tokens =
        "0 1 9 10 00 1000 20240329 . - _ v rc -rc1 -r1 -alpine u b sha256- 99999999999999999999"
            .split(' ');
    run(&seeds, &Vec::from_iter(tokens.chain([" "])), check_order);
}

fn tags(text: &str) -> Vec<Tag> {
    text.split_whitespace()
        .filter_map(|word| word.parse().ok())
        .collect()
}

fn better(rule: &Tags, current: &Tag, listed: &[Tag]) -> Vec<Tag> {
    let (name, mut facts): (Name, _) = ("app".parse().unwrap(), Facts::default());
    facts.learn(
        Question::Tags(name.clone()),
        Answer::Tags(Fact::Known(Arc::new(Listing::new(listed.into())))),
    );
    match candidates(rule, &name, current, &facts) {
        Ok(Fact::Known(tags)) => tags.to_vec(),
        other => panic!("{other:?}"),
    }
}

/// Highest first. `None` if the text is no range.
fn admitted(range: &str, versions: &[Tag]) -> Option<Vec<Tag>> {
    let rule = Tags {
        semver: Some(range.parse().ok()?),
        ..Tags::default()
    };
    Some(better(&rule, &Tag::latest(), versions))
}

fn check_range(text: &str) -> Checked {
    let range = match text.parse::<Range>() {
        Ok(range) => range,
        Err(message) => {
            ensure!(
                !message.contains(char::is_control),
                "an error is one plain line",
                "{message:?}"
            );
            return Ok(vec![kind_of(
                message.rsplit_once(';').map_or("", |(cause, _)| cause),
            )]);
        }
    };
    ensure!(
        range.to_string() == text,
        "a range prints as it was typed",
        "{range}"
    );
    let releases = tags(RELEASES);
    let inside = admitted(text, &releases).unwrap();
    let padded = admitted(&format!(" {text} || {text} "), &releases);
    ensure!(
        padded.as_ref() == Some(&inside),
        "blanks and repeats change nothing",
        "{padded:?} for {inside:?}"
    );
    let early = admitted(text, &tags("1.2.3-rc.1 2.0.0-0 0.0.1-a")).unwrap();
    ensure!(
        early.is_empty() || text.contains('-'),
        "only a range with a prerelease admits one",
        "{early:?}"
    );
    if !text.contains("||") {
        let is_unbroken = inside.is_empty()
            || releases
                .windows(inside.len())
                .any(|window| window == inside);
        ensure!(
            is_unbroken || text.contains("!="),
            "bounds admit one unbroken stretch",
            "{inside:?}"
        );
        let narrowed = admitted(&format!("{text}, >=1.2.4"), &releases);
        let wanted = Vec::from_iter(
            inside
                .iter()
                .filter(|tag| releases[..5].contains(tag))
                .cloned(),
        );
        ensure!(
            narrowed == Some(wanted),
            "a comma means both",
            "{narrowed:?} of {inside:?}"
        );
    }
    Ok(vec![format!("{inside:?} {early:?}")])
}

fn check_order(text: &str) -> Checked {
    let listed = Vec::from_iter(tags(text).into_iter().take(8));
    let Some(current) = listed.first() else {
        return Ok(Vec::new());
    };
    let mut traits = check_laws(&listed, compare_versions)?;
    for (index, rule) in RULES.iter().enumerate() {
        check_laws(&listed, |one, another| compare(rule, one, another))?;
        let winners = better(rule, current, &listed);
        let descends =
            winners.is_sorted_by(|one, next| compare(rule, one, next) != Some(Ordering::Less));
        ensure!(descends, "the best comes first", "{winners:?} by {rule:?}");
        for tag in &listed {
            let wins = winners.contains(tag);
            let wins_alone = !better(rule, current, std::slice::from_ref(tag)).is_empty();
            ensure!(
                wins == wins_alone,
                "other tags do not decide whether one wins",
                "{tag} by {rule:?}"
            );
            let is_higher = compare(rule, tag, current).is_none_or(Ordering::is_gt);
            ensure!(
                !wins || is_higher,
                "only a higher tag wins",
                "{tag} by {rule:?}"
            );
            let swings = wins && better(rule, tag, &listed).contains(current);
            ensure!(
                !swings,
                "two tags never beat each other",
                "{tag} by {rule:?}"
            );
        }
        let shapes = winners
            .iter()
            .map(|tag| tag.as_str().replace(|c: char| c.is_alphanumeric(), ""));
        traits.extend(shapes.map(|shape| format!("{index} {} {shape:.6}", winners.len())));
    }
    Ok(traits)
}

fn check_laws(tags: &[Tag], order: impl Fn(&Tag, &Tag) -> Option<Ordering>) -> Checked {
    let table: Vec<Vec<_>> = tags
        .iter()
        .map(|one| tags.iter().map(|another| order(one, another)).collect())
        .collect();
    for (a, row) in table.iter().enumerate() {
        for (b, first) in row.iter().enumerate() {
            let is_mirrored = *first == table[b][a].map(Ordering::reverse);
            ensure!(
                is_mirrored,
                "an order reads the same from both sides",
                "{} and {}",
                tags[a],
                tags[b]
            );
            for (c, tag) in tags.iter().enumerate() {
                let (Some(first), Some(second), Some(whole)) = (*first, table[b][c], row[c]) else {
                    continue;
                };
                let follows = first.is_gt() || second.is_gt() || whole == first.then(second);
                ensure!(
                    follows,
                    "an order is transitive",
                    "{}, {} and {tag}",
                    tags[a],
                    tags[b]
                );
            }
        }
    }
    Ok(vec![format!(
        "{} comparable",
        table.iter().flatten().flatten().count()
    )])
}
