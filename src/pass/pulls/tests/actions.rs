//! Which action is chosen for each pull request, over several passes.

use super::bench::{BODY_LIMIT, Bench, OWNER};
use super::{PROPOSE, one_site};
use crate::config::forge::Kind;
use crate::decide::ProposalStatus;
use crate::outside::forge::State;
use crate::pass::pulls::marker::PullBody;
use crate::testing::{digest, plan, pod};

/// A bench on which pull request 1 takes `app:stable` from `a` to `b`.
fn with_open_pull() -> Bench {
    let mut bench = Bench::default();
    assert_eq!(
        bench.pass(one_site("app:stable@a", "b")),
        ["open #1 with [0]"]
    );
    bench
}

#[test]
fn each_image_and_variant_has_its_own_and_first_pins_share_one() {
    let images = [
        "app:1.0@a",
        "app:1.1@a",
        "app:1.0-slim@a",
        "db:1@a",
        "x:1",
        "y:1",
    ];
    let plan = |decisions| {
        plan(
            "[{name: p, publish: pullRequest, tags: {bump: major}}]",
            &[("a.yaml", &pod(&images))],
            decisions,
        )
    };
    let mut bench = Bench::default();
    let opened = bench.pass(plan(&["1.2@b", "1.2@b", "1.2-slim@b", "b", "b", "b"]));
    assert_eq!(
        opened,
        [
            "open #1 with [0, 1]",
            "open #2 with [2]",
            "open #3 with [3]",
            "open #4 with [4, 5]"
        ]
    );
    let later = bench.pass(plan(&["2.0@c", "2.0@c", "2.0-slim@c", "2@c", "c", "c"]));
    assert_eq!(later.len(), 4, "{later:?}");
    assert!(
        later.iter().all(|line| line.starts_with("keep")),
        "{later:?}"
    );
}

#[test]
fn groups_by_policy_or_directory_never_mix_two_policies() {
    let file = pod(&["app:1@a", "db:1"]);
    let files = [
        ("a/x.yaml", &*file),
        ("b/x.yaml", &file),
        ("b/y.yaml", &file),
    ];
    let groups = |policies: &str| {
        let lines = Bench::default().pass(plan(policies, &files, &["b"; 6]));
        let mut groups: Vec<String> = lines
            .iter()
            .map(|line| line.split_once("with ").unwrap().1.into())
            .collect();
        groups.sort();
        groups
    };
    assert_eq!(
        groups("[{name: p, publish: pullRequest, pullRequest: {group: policy}}]"),
        ["[0, 1, 2, 3, 4, 5]"]
    );
    let by_directory = "{name: p, publish: pullRequest, pullRequest: {group: directory}}";
    assert_eq!(
        groups(&format!("[{by_directory}]")),
        ["[0, 1]", "[2, 3, 4, 5]"]
    );
    let merging = "{name: q, images: [db], pullRequest: {group: directory, autoMerge: true}}";
    assert_eq!(
        groups(&format!("[{by_directory}, {merging}]")),
        ["[0]", "[1]", "[2, 4]", "[3, 5]"]
    );
}

#[test]
fn past_max_open_updates_wait_until_one_is_gone() {
    let policies = "[{name: p, publish: pullRequest, pullRequest: {maxOpen: 1}}]";
    let plan = |decisions| {
        plan(
            policies,
            &[("a.yaml", &pod(&["app:1@a", "db:1@a"]))],
            decisions,
        )
    };
    let mut bench = Bench::default();
    assert_eq!(bench.pass(plan(&["current", "b"])), ["open #1 with [1]"]);
    assert_eq!(
        bench.pass(plan(&["b", "failed"])),
        [
            "keep #1 with [1]",
            "hold [0]: maxOpen allows 1 open at a time"
        ]
    );
    assert_eq!(bench.pass(plan(&["b", "current"]))[1], "open #2 with [0]");
}

#[test]
fn closing_refuses_that_digest_until_it_is_reopened_and_no_later_one() {
    let mut bench = with_open_pull();
    bench.pull(1).state = State::Closed;
    assert_eq!(
        bench.pass(one_site("app:stable@a", "b")),
        ["refused by closing pull request #1"]
    );
    bench.pull(1).state = State::Open;
    assert_eq!(
        bench.pass(one_site("app:stable@a", "b")),
        ["keep #1 with [0]"]
    );
    bench.pull(1).state = State::Closed;
    assert_eq!(
        bench.pass(one_site("app:stable@a", "c")),
        ["open #2 with [0]"]
    );
    assert_eq!(
        bench.pass(one_site("app:stable@a", "b")),
        ["refused by closing pull request #1", "keep #2 with [0]"]
    );
}

#[test]
fn neither_a_merge_nor_our_own_withdrawal_refuses() {
    let mut bench = with_open_pull();
    bench.pull(1).state = State::Merged;
    assert_eq!(
        bench.pass(one_site("app:stable@a", "b")),
        ["open #2 with [0]"]
    );
    let withdrawn = bench.pass(one_site("app:stable@a", "current"));
    assert_eq!(
        withdrawn,
        ["withdraw #2: the base branch already has the wanted version of app:stable"]
    );
    assert_eq!(
        bench.pass(one_site("app:stable@a", "b")),
        ["open #3 with [0]"]
    );
}

#[test]
fn a_held_or_failed_site_keeps_its_edit_unless_a_gate_rules_it_out() {
    for outcome in ["held", "failed"] {
        let mut bench = with_open_pull();
        let before = bench.pull(1).body.clone();
        assert_eq!(
            bench.pass(one_site("app:stable@a", outcome)),
            ["keep #1 with [0]"]
        );
        bench.status_of_blocked_edits = Some(ProposalStatus::Waiting);
        assert_eq!(
            bench.pass(one_site("app:stable@a", outcome)),
            ["keep #1 with [0], waiting"]
        );
        assert_eq!(bench.pull(1).body, before);
        bench.status_of_blocked_edits = Some(ProposalStatus::Invalid("it is not signed".into()));
        assert_eq!(
            bench.pass(one_site("app:stable@a", outcome)),
            ["withdraw #1: it is not signed"]
        );
    }
}

#[test]
fn a_held_twin_of_a_proposed_site_is_not_taken_for_it() {
    let plan = || {
        plan(
            PROPOSE,
            &[("web.yaml", &pod(&["app:1@a", "app:1@a"]))],
            &["held", "b"],
        )
    };
    let mut bench = Bench::default();
    assert_eq!(bench.pass(plan()), ["open #1 with [1]"]);
    assert_eq!(bench.pass(plan()), ["keep #1 with [1]"]);
}

#[test]
fn a_site_that_is_skipped_gone_changed_or_pushed_no_longer_wants_it() {
    let pushing = plan(
        "[{name: prod}]",
        &[("web.yaml", &pod(&["app:stable@a"]))],
        &["b"],
    );
    for (plan, reason) in [
        (one_site("app:stable@a", "skipped"), "is now skipped"),
        (plan(PROPOSE, &[], &[]), "no longer has the reference"),
        (
            one_site("app:stable@c", "held"),
            "no longer has the reference",
        ),
        (pushing, "is no longer published by pull request"),
    ] {
        let lines = with_open_pull().pass(plan);
        assert!(lines[0].starts_with("withdraw #1"), "{lines:?}");
        assert!(lines[0].contains(reason), "{lines:?}");
    }
}

#[test]
fn what_cannot_be_read_closes_nothing_and_holds_up_no_newer_image() {
    let broken = ("web.yaml", "image: [unclosed");
    assert_eq!(
        with_open_pull().pass(plan(PROPOSE, &[broken], &[])),
        ["leave #1"]
    );
    assert_eq!(
        with_open_pull().pass(one_site("app:stable@c", "failed")),
        ["leave #1"]
    );
    assert_eq!(
        with_open_pull().pass(one_site("app:<none>", "failed")),
        ["leave #1"]
    );
    let files = [("other.yaml", &*pod(&["app:stable@a"])), broken];
    assert_eq!(
        with_open_pull().pass(plan(PROPOSE, &files, &["b"])),
        ["leave #1"]
    );
    assert_eq!(
        with_open_pull().pass(plan(PROPOSE, &files, &["c"])),
        ["keep #1 with [0]"]
    );
}

#[test]
fn a_digest_that_someone_wrote_into_the_marker_is_never_committed() {
    let mut bench = with_open_pull();
    bench.replace_in_body(1, digest("b").as_str(), digest("forged").as_str());
    assert_eq!(bench.pass(one_site("app:stable@a", "failed")), ["leave #1"]);
}

#[test]
fn a_marker_of_a_later_release_holds_when_open_and_refuses_when_closed() {
    let mut bench = with_open_pull();
    bench.replace_in_body(1, "<!-- tagpin:1 ", "<!-- tagpin:2 ");
    assert!(bench.pass(one_site("app:stable@a", "c"))[0].starts_with("hold [0]: the marker"));
    bench.pull(1).state = State::Closed;
    assert_eq!(
        bench.pass(one_site("app:stable@a", "b")),
        ["refused by closing pull request #1"]
    );
}

#[test]
fn another_entrys_pull_request_for_other_files_is_left_with_its_branch() {
    let mut bench = with_open_pull();
    bench.replace_in_body(1, OWNER, "1111bbbb");
    assert_eq!(
        bench.pass(plan(
            PROPOSE,
            &[("mine.yaml", &pod(&["app:stable@a"]))],
            &["b"]
        )),
        ["open #2 with [0]"]
    );
    assert_eq!(
        bench.pull(2).branch.clone(),
        format!("{}.2", bench.pull(1).branch)
    );
}

#[test]
fn a_leftover_branch_with_a_persons_work_is_not_used_again() {
    let mut bench = with_open_pull();
    bench.pull(1).state = State::Closed;
    for branch in bench.branches.values_mut() {
        branch.intact_base = None;
    }
    assert_eq!(
        bench.pass(one_site("app:stable@a", "c")),
        ["open #2 with [0]"]
    );
    assert!(bench.pull(2).branch.ends_with(".2"));
    assert_eq!(
        bench.pass(one_site("app:stable@a", "d")),
        ["keep #2 with [0]"]
    );
}

#[test]
fn a_body_at_the_limit_still_refuses_every_digest() {
    // The marker records whole digests, short digests, and short digests without their sites.
    for count in [40, 100, 300] {
        let images: Vec<String> = (0..count)
            .map(|number| format!("registry.example/team/app-{number}:1"))
            .collect();
        let images: Vec<&str> = images.iter().map(String::as_str).collect();
        let plan = plan(PROPOSE, &[("all.yaml", &pod(&images))], &images);
        let mut bench = Bench::default();
        bench.pass(plan.clone());
        assert!(
            bench.pull(1).body.len() + BODY_LIMIT / 8 <= BODY_LIMIT,
            "{count}"
        );
        bench.pull(1).state = State::Closed;
        assert_eq!(
            bench.pass(plan),
            vec!["refused by closing pull request #1"; count]
        );
    }
}

#[test]
fn a_branch_whose_deletion_the_forge_may_yet_act_on_is_not_written_to() {
    for ending in [State::Closed, State::Merged] {
        let mut bench = with_open_pull();
        bench.notices_deletion_late = true;
        bench.branches.clear();
        assert_eq!(
            bench.pass(one_site("app:stable@a", "c")),
            ["hold [0]: the branch of pull request #1 was deleted"]
        );
        bench.pull(1).state = ending;
        assert_eq!(
            bench.pass(one_site("app:stable@a", "c")),
            ["open #2 with [0]"]
        );
        bench.branches.clear();
        bench.pull(2).state = ending;
        assert_eq!(
            bench.pass(one_site("app:stable@a", "d")),
            ["open #3 with [0]"]
        );
        let [first, second, third] = [1, 2, 3].map(|number| bench.pull(number).branch.clone());
        assert_eq!(second, format!("{first}.2"));
        assert_eq!(third, first);
    }
}

#[test]
fn a_held_site_that_is_renamed_keeps_its_pull_request() {
    let web = pod(&["app:stable@a"]);
    let api = web.replace("web", "api");
    for file in [
        ("moved.yaml", &*web),
        ("web.yaml", &api),
        ("moved.yaml", &api),
    ] {
        let mut bench = with_open_pull();
        assert_eq!(
            bench.pass(plan(PROPOSE, &[file], &["held"])),
            ["leave #1"],
            "{file:?}"
        );
        assert_eq!(
            bench.pass(plan(PROPOSE, &[file], &["b"])),
            ["keep #1 with [0]"],
            "{file:?}"
        );
    }
    let edited = pod(&["app:stable@c"]);
    assert!(
        with_open_pull().pass(plan(PROPOSE, &[("moved.yaml", &edited)], &["held"]))[0]
            .starts_with("withdraw")
    );
    let with_a_twin = plan(
        PROPOSE,
        &[("twin.yaml", &web), ("web.yaml", &edited)],
        &["held", "current"],
    );
    assert!(with_open_pull().pass(with_a_twin)[0].starts_with("withdraw"));
}

#[test]
fn a_held_twin_does_not_keep_a_deleted_file_in_a_pull_request() {
    let web = pod(&["app:stable@a"]);
    let mut bench = Bench::default();
    let [dev, prod, qa] = ["dev.yaml", "prod.yaml", "qa.yaml"].map(|path| (path, &*web));
    assert_eq!(
        bench.pass(plan(PROPOSE, &[dev, prod, qa], &["b", "held", "b"])),
        ["open #1 with [0, 2]"]
    );
    assert_eq!(
        bench.pass(plan(PROPOSE, &[dev, prod], &["b", "held"])),
        ["keep #1 with [0]"]
    );
}

#[test]
fn a_renamed_held_site_keeps_its_pull_request_when_the_branch_was_squashed() {
    let mut bench = with_open_pull();
    bench.former_sites.clear();
    let moved = plan(
        PROPOSE,
        &[("moved.yaml", &pod(&["app:stable@a"]))],
        &["held"],
    );
    assert_eq!(bench.pass(moved), ["leave #1"]);
}

#[test]
fn a_small_body_takes_only_the_updates_that_its_marker_can_record_in_full() {
    let old: Vec<String> = (0..60).map(|n| format!("app-{n}:1@a")).collect();
    let old: Vec<&str> = old.iter().map(String::as_str).collect();
    let new: Vec<String> = (0..60).map(|n| format!("build-{n}")).collect();
    let new: Vec<&str> = new.iter().map(String::as_str).collect();
    let policies = "[{name: all, publish: pullRequest, pullRequest: {group: policy}}]";
    let plan = plan(policies, &[("all.yaml", &pod(&old))], &new);
    let mut bench = Bench::default();
    bench.forge = Some(Kind::AzureDevOps);
    let actions = bench.pass(plan.clone());
    assert!(actions[1].contains("no room for more"), "{actions:?}");

    let text = bench.pull(1).body.clone();
    assert!(text.len() <= 3_500, "{text}");
    assert!(text.contains("| `app-"), "{text}");
    let record = PullBody::parse(&text).record;
    assert!(record.pins.len() >= 20, "{text}");
    assert_eq!(record.updates.len(), record.pins.len());
    assert!(record.recorded_pins().all(|pin| pin.sites.len() == 1));
    bench.pass(plan);
    assert_eq!(bench.pull(1).body, text);
}

#[test]
fn a_persons_words_outlast_our_text_in_a_full_body() {
    let body = PullBody {
        notice: Some("> **tagpin withdrew this**".into()),
        text: format!("First.\n\n{}", "x".repeat(500)),
        below_marker: "é".repeat(200),
        ..PullBody::default()
    };
    let shortened = PullBody::parse(&body.render_within(600));
    assert_eq!(shortened.text, "First.");
    assert_eq!(shortened.below_marker, body.below_marker);
    let rendered = body.render_within(201);
    assert!(rendered.len() <= 201 && rendered.starts_with(&body.marker()));
}
