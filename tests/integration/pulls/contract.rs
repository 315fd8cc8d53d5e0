//! The life cycle, the same on every forge.

use serde_json::json;

use super::{SOURCE, Scene, pinned, push};
use crate::support::fake_forges::{Fault, Kind, Outsider, STRANGER, State};
use crate::support::fake_registry::Reply;
use crate::support::process::until;

macro_rules! on_every_forge {
    ($($test:ident,)*) => {$(
        mod $test {
            #[test]
            fn gitea() {
                super::$test(super::Kind::Gitea);
            }

            #[test]
            fn github() {
                super::$test(super::Kind::GitHub);
            }

            #[test]
            fn gitlab() {
                super::$test(super::Kind::GitLab);
            }
        }
    )*};
}

on_every_forge! {
    one_is_kept_fresh_in_place_until_it_is_merged,
    closing_refuses_that_digest_and_no_later_one,
    an_outage_closes_nothing_and_our_own_closing_refuses_nothing,
    a_persons_commit_is_built_upon_or_else_left_alone,
    a_crash_between_the_writes_heals,
    a_branch_left_behind_is_deleted_only_where_that_cannot_close_the_next_one,
    somebody_elses_pull_request_refuses_nothing_and_is_not_edited,
    auto_merge_waits_for_the_check_and_is_off_while_the_site_is_paused,
    auto_merge_that_a_person_cancelled_stays_off_until_the_next_push,
    reopening_an_old_one_does_not_close_the_newer_on_its_branch,
    deleting_a_closed_ones_branch_does_not_close_the_next,
}

fn one_is_kept_fresh_in_place_until_it_is_merged(kind: Kind) {
    let scene = Scene::new(
        kind,
        json!({"labels": ["images"], "reviewers": [STRANGER, "nobody-here"]}),
    );
    let second = push(&scene.registry, "b", json!({"User": "root"}));
    let ran = scene.once().exits(0).says("nobody-here");
    let pull = scene.forge.open_pulls().remove(0);
    assert_eq!(ran.json()["sites"][0]["pullRequest"]["number"], pull.number);
    assert_eq!(
        (scene.proposed(&pull), scene.forge.read("main", "web.yaml")),
        (pinned(&second), pinned(&scene.first))
    );
    assert_eq!(
        (pull.labels.join(" "), pull.reviewers.join(" ")),
        ("images".into(), STRANGER.into())
    );
    let link = format!("{SOURCE}/compare/{}...{}", "a".repeat(40), "b".repeat(40));
    for part in [
        &second,
        &link,
        "now runs as root",
        "`Deployment web` in `web.yaml`",
    ] {
        assert!(pull.body.contains(part), "{part} is not in:\n{}", pull.body);
    }
    scene.forge.person().commit(&[("README.md", "Unrelated.")]);
    scene.quiet().exits(0);

    let third = scene.push("c");
    let updated = scene.proposal();
    assert_eq!(
        (updated.number, scene.proposed(&updated)),
        (pull.number, pinned(&third))
    );
    assert!(
        updated.title.contains(&third[7..19])
            && !updated.body.contains(&second)
            && !updated.body.contains("root")
    );

    scene.forge.merge(pull.number);
    assert_eq!(scene.quiet().exits(0).outcomes(), ["current"]);
    let fourth = scene.push("d");
    assert_eq!(scene.proposed(&scene.proposal()), pinned(&fourth));
}

fn closing_refuses_that_digest_and_no_later_one(kind: Kind) {
    let scene = Scene::new(kind, json!({"draft": true}));
    scene.push("b");
    let pull = scene.proposal();
    assert!(pull.draft);
    scene.forge.close(pull.number);
    let ran = scene
        .quiet()
        .exits(0)
        .says(&format!("refused by closing pull request #{}", pull.number));
    assert_eq!(ran.outcomes(), ["held"]);
    let third = scene.push("c");
    assert_eq!(scene.proposed(&scene.proposal()), pinned(&third));
}

fn an_outage_closes_nothing_and_our_own_closing_refuses_nothing(kind: Kind) {
    let scene = Scene::new(kind, json!({}));
    let second = scene.push("b");
    let pull = scene.proposal();
    scene.registry.meddle(|_, _| Reply::new(503));
    assert_eq!(
        scene.quiet().exits(1).json()["sites"][0]["pullRequest"]["number"],
        pull.number
    );
    scene.registry.behave();

    scene.push("a");
    scene
        .forge
        .front()
        .fail(" ", usize::MAX, Fault::Status(503));
    scene.quiet().exits(1).says("503");
    scene.forge.front().fail(" ", 0, Fault::Status(503));

    scene.once().exits(0);
    let closed = scene.forge.pulls().remove(0);
    assert_eq!(
        (closed.state, scene.head(&closed)),
        (State::Closed, String::new())
    );
    assert!(
        closed
            .comments
            .concat()
            .contains("the base branch already has"),
        "{:?}",
        closed.comments
    );
    scene.push("b");
    assert_eq!(scene.proposed(&scene.proposal()), pinned(&second));
}

fn a_persons_commit_is_built_upon_or_else_left_alone(kind: Kind) {
    let scene = Scene::new(kind, json!({}));
    let second = scene.push("b");
    let pull = scene.proposal();
    let edited = |digest: &str| format!("# Needs the migration.\n{}", pinned(digest));
    scene.forge.person().commit_on(
        &pull.branch,
        &[
            ("migration.sql", "select 1;"),
            ("web.yaml", &edited(&second)),
        ],
    );
    scene.quiet().exits(0);
    let third = scene.push("c");
    assert!(scene.proposal().body.contains(&third));
    assert_eq!(scene.proposed(&pull), edited(&third));
    assert_eq!(scene.forge.read(&pull.branch, "migration.sql"), "select 1;");

    let chosen = scene.registry.push("acme/app", "other", "chosen");
    scene
        .forge
        .person()
        .commit_on(&pull.branch, &[("web.yaml", &edited(&chosen))]);
    let (head, fourth) = (scene.head(&pull), scene.push("d"));
    let stuck = scene.proposal();
    assert!(
        stuck
            .body
            .starts_with("> **tagpin cannot bring this up to date")
            && !stuck.body.contains(&fourth)
    );
    assert_eq!(scene.quiet().exits(0).outcomes(), ["held"]);

    scene.push("a");
    scene.once().exits(0);
    assert_eq!(
        (scene.forge.open_pulls().len(), scene.head(&pull)),
        (0, head.clone())
    );
    scene.push("d");
    assert_eq!(
        (scene.proposed(&scene.proposal()), scene.head(&pull)),
        (pinned(&fourth), head)
    );
}

fn a_crash_between_the_writes_heals(kind: Kind) {
    let scene = Scene::new(kind, json!({}));
    let (front, edit) = (
        scene.forge.front(),
        if kind == Kind::GitLab {
            "PUT "
        } else {
            "PATCH "
        },
    );
    scene.push("b");
    front.fail("POST ", usize::MAX, Fault::Status(403));
    assert_eq!(scene.once().exits(1).outcomes(), ["failed"]);
    let pushed = scene.branches();
    front.fail("POST ", 1, Fault::LoseAnswer);
    scene.proposal();
    assert_eq!(scene.branches(), pushed);

    let third = scene.push("c");
    front.fail(edit, 1, Fault::Status(403));
    scene.once().exits(1);
    let pushed = scene.branches();
    assert!(scene.proposal().body.contains(&third));
    assert_eq!(scene.branches(), pushed);
}

fn a_branch_left_behind_is_deleted_only_where_that_cannot_close_the_next_one(kind: Kind) {
    let scene = Scene::new(kind, json!({}));
    let second = scene.push("b");
    let (pull, person) = (scene.proposal(), scene.forge.person());
    person.commit_on(&pull.branch, &[("theirs.txt", "Theirs.")]);
    scene.push("a");
    scene.once().exits(0);
    person.git(&[
        "push",
        "-q",
        "--force",
        "origin",
        &format!("HEAD~:refs/heads/{}", pull.branch),
    ]);
    scene.once().exits(0);
    assert_eq!(scene.head(&pull).is_empty(), kind != Kind::Gitea);
    scene.push("b");
    let next = scene.proposal();
    assert_eq!(
        (&next.branch, scene.proposed(&next)),
        (&pull.branch, pinned(&second))
    );
}

fn somebody_elses_pull_request_refuses_nothing_and_is_not_edited(kind: Kind) {
    let scene = Scene::new(kind, json!({}));
    scene.push("b");
    let ours = scene.proposal();
    // Gitea closes what is open from a deleted branch, some time later. A person's commit keeps this one.
    scene
        .forge
        .person()
        .commit_on(&ours.branch, &[("theirs.txt", "Theirs.")]);
    scene.push("a");
    scene.once().exits(0);
    for who in [Outsider::Fork, Outsider::Stranger] {
        scene
            .forge
            .close(scene.forge.open_as(who, &ours.branch, &ours.body));
    }
    scene
        .forge
        .open_as(Outsider::Stranger, &ours.branch, &ours.body);
    let (theirs, head, second) = (scene.forge.open_pulls(), scene.head(&ours), scene.push("b"));
    scene.once().exits(0);
    let open = scene.forge.open_pulls();
    assert_eq!((&open[..1], scene.head(&ours)), (&theirs[..], head));
    assert_eq!(scene.proposed(&open[1]), pinned(&second));
}

fn auto_merge_waits_for_the_check_and_is_off_while_the_site_is_paused(kind: Kind) {
    // A busy Gitea declines for longer than one pass waits.
    let armed = |scene: &Scene| until("auto-merge is armed", || scene.proposal().auto_merge);
    let mut scene = Scene::new(kind, json!({"autoMerge": true}));
    scene.forge.require_check();
    scene.push("b");
    armed(&scene);
    scene.quiet().exits(0);
    scene.policy()["pause"] = true.into();
    assert!(!scene.proposal().auto_merge);
    scene.policy()["pause"] = false.into();
    armed(&scene);

    let third = scene.push("c");
    armed(&scene);
    let pull = scene.forge.open_pulls().remove(0);
    assert_eq!(
        (scene.proposed(&pull), scene.forge.read("main", "web.yaml")),
        (pinned(&third), pinned(&scene.first))
    );
    scene.forge.pass_check(&pull.branch);
    until("the forge merges it", || {
        scene.forge.open_pulls().is_empty()
    });
    assert_eq!(scene.forge.read("main", "web.yaml"), pinned(&third));
    assert_eq!(scene.once().exits(0).outcomes(), ["current"]);
}

fn auto_merge_that_a_person_cancelled_stays_off_until_the_next_push(kind: Kind) {
    let mut scene = Scene::new(kind, json!({"autoMerge": true}));
    scene.forge.require_check();
    scene.push("b");
    until("auto-merge is armed", || scene.proposal().auto_merge);
    scene.forge.cancel_auto_merge(scene.proposal().number);
    for is_paused in [true, false, true, false] {
        scene.policy()["pause"] = is_paused.into();
        assert!(!scene.proposal().auto_merge);
    }
    scene.quiet().exits(0);
    scene.push("c");
    until("auto-merge is armed", || scene.proposal().auto_merge);
}

fn reopening_an_old_one_does_not_close_the_newer_on_its_branch(kind: Kind) {
    let scene = Scene::new(kind, json!({}));
    scene.push("b");
    let old = scene.proposal();
    scene.forge.close(old.number);
    let third = scene.push("c");
    let newer = scene.proposal();
    scene.forge.reopen(old.number);
    assert_eq!(
        (scene.proposal().number, scene.proposed(&newer)),
        (newer.number, pinned(&third))
    );
    assert_eq!(scene.quiet().exits(0).outcomes(), ["update"]);
}

fn deleting_a_closed_ones_branch_does_not_close_the_next(kind: Kind) {
    let scene = Scene::new(kind, json!({}));
    scene.push("b");
    let old = scene.proposal();
    scene.forge.close(old.number);
    scene
        .forge
        .person()
        .git(&["push", "-q", "origin", "--delete", &old.branch]);
    scene.push("c");
    assert_eq!(scene.proposal().branch == old.branch, kind != Kind::Gitea);
    assert_eq!(scene.quiet().exits(0).outcomes(), ["update"]);
}
