//! Change sets, on a chart whose `values.yaml` has two overrides, beside a Pod that runs the same
//! image.

use super::*;
use crate::decide::Outcome;
use crate::image::Pin;
use crate::testing::{digest, outage, pod, survey};

/// The entries are those of `pod.yaml`, `values-dev.yaml`, `values-prod.yaml` and `values.yaml`.
/// Each is pinned to the tag that `tags` gives it.
fn chart(policies: &str, tags: [&str; 4]) -> Plan {
    let pod = pod(&["acme/app:v1"]);
    let files = [
        ("pod.yaml", pod.as_str()),
        ("values-dev.yaml", "image: {tag: v3}"),
        ("values-prod.yaml", "image: {tag: v2}"),
        (
            "values.yaml",
            "image: {repository: acme/app, tag: v1, digest: ''}",
        ),
    ];
    let survey = survey(policies, &files);
    let decisions = tags.map(|tag| Decision {
        to: Some(Pin {
            tag: tag.parse().unwrap(),
            digest: digest(tag),
        }),
        ..Decision::new(Outcome::Update, "it is new")
    });
    Plan::for_writing(&survey, decisions, Mode::Run, DateTime::UNIX_EPOCH)
}

const PUSH: &str = "[{name: all, digestField: digest}]";
const FIRST_PINS: [&str; 4] = ["v1", "v3", "v2", "v1"];

fn outcomes_after_failure(plan: Plan, path: &str) -> Vec<&'static str> {
    let plan = plan
        .withdrawing(|entry| (*entry.site.path == *path).then(|| Withdrawal::Failed(outage("no"))));
    plan.entries()
        .iter()
        .map(|entry| entry.decision.outcome.word())
        .collect()
}

#[test]
fn a_change_set_lands_whole_or_not_at_all_and_holds_up_no_other() {
    for (failing, expected) in [
        ("nothing.yaml", ["update", "update", "update", "update"]),
        ("pod.yaml", ["failed", "update", "update", "update"]),
        ("values-prod.yaml", ["update", "held", "failed", "held"]),
        ("values.yaml", ["update", "held", "held", "failed"]),
    ] {
        assert_eq!(
            outcomes_after_failure(chart(PUSH, FIRST_PINS), failing),
            expected,
            "{failing}"
        );
    }
}

#[test]
fn base_values_are_not_proposed_if_the_push_of_their_override_fails() {
    let policies = "[{name: all, digestField: digest}, {name: base, paths: [values.yaml], publish: pullRequest}]";
    let outcomes = outcomes_after_failure(chart(policies, FIRST_PINS), "values-prod.yaml");
    assert_eq!(outcomes, ["update", "update", "failed", "held"]);
}

#[test]
fn a_part_of_a_plan_keeps_its_change_sets() {
    let plan = chart(
        "[{name: all, digestField: digest, publish: pullRequest}]",
        FIRST_PINS,
    );
    let part = plan.part(plan.entries()[1..].to_vec());
    assert_eq!(
        outcomes_after_failure(part, "values-dev.yaml"),
        ["failed", "held", "held"]
    );
}

#[test]
fn a_change_set_is_never_split_over_commits() {
    let plan = chart(PUSH, ["v1", "v5", "v4", "v1"]);
    let paths = |commit: Vec<&PlanEntry>| {
        commit
            .iter()
            .map(|entry| entry.site.path.to_string())
            .collect::<Vec<_>>()
    };
    let commits: Vec<_> = plan
        .commits(PlanEntry::is_push)
        .into_iter()
        .map(paths)
        .collect();
    assert_eq!(
        commits,
        [
            vec!["pod.yaml"],
            vec!["values-dev.yaml", "values-prod.yaml", "values.yaml"]
        ]
    );
}

#[test]
fn a_pass_that_starts_again_pushes_no_more_than_its_limit() {
    let two = 2.try_into().unwrap();
    for (already_used, expected) in [(0, 2), (1, 1), (2, 0)] {
        let plan = chart(PUSH, FIRST_PINS);
        let (plan, waiting) = plan.limited_to(two, already_used, &Default::default());
        assert_eq!(plan.used_slots(), expected);
        assert_eq!(waiting.len(), 2 - expected);
    }
}
