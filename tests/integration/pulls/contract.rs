//! Tests the life cycle of a pull request, which must be the same on every forge.

use serde_json::json;

use super::{PullSetup, SOURCE, pinned, push_build};
use crate::support::fake_forges::{Fault, Kind, Outsider, STRANGER, State};
use crate::support::fake_registry::Reply;
use crate::support::process::until;

/// Turns each function that takes a [`Kind`] into a test for each of the listed forges.
macro_rules! on_forges {
    (@each $test:ident [$($name:ident: $kind:ident),*]) => {$(
        #[test]
        fn $name() {
            super::$test(super::Kind::$kind);
        }
    )*};
    ($forges:tt $($test:ident,)*) => {$(
        mod $test {
            $crate::pulls::contract::on_forges!(@each $test $forges);
        }
    )*};
}

macro_rules! on_every_forge {
    ($($test:ident,)*) => {
        $crate::pulls::contract::on_forges! {
            [gitea: Gitea, github: GitHub, gitlab: GitLab, bitbucket_cloud: BitbucketCloud,
             bitbucket_data_center: BitbucketDataCenter, azure: Azure]
            $($test,)*
        }
    };
}

macro_rules! on_every_forge_with_auto_merge {
    ($($test:ident,)*) => {
        $crate::pulls::contract::on_forges! {
            [gitea: Gitea, github: GitHub, gitlab: GitLab,
             bitbucket_data_center: BitbucketDataCenter, azure: Azure]
            $($test,)*
        }
    };
}

pub(crate) use {on_every_forge, on_every_forge_with_auto_merge, on_forges};

on_every_forge! {
    one_is_kept_fresh_in_place_until_it_is_merged,
    closing_refuses_that_digest_and_no_later_one,
    an_approved_one_keeps_its_digest_until_it_is_merged_or_dismissed,
    an_outage_closes_nothing_and_our_own_closing_refuses_nothing,
    a_persons_commit_is_built_upon_or_else_left_alone,
    a_failed_write_is_made_up_for,
    a_branch_left_behind_is_deleted_only_where_that_cannot_close_the_next_one,
    somebody_elses_pull_request_refuses_nothing_and_is_not_edited,
    reopening_undoes_a_refusal,
    reopening_an_old_one_does_not_close_the_newer_on_its_branch,
    deleting_a_closed_ones_branch_does_not_close_the_next,
}

on_every_forge_with_auto_merge! {
    auto_merge_waits_for_the_check_and_is_off_while_the_site_is_paused,
    auto_merge_that_a_person_cancelled_stays_off_until_the_next_push,
}

/// Runs passes until auto-merge is on. A busy Gitea declines it for longer than one pass waits.
pub fn run_until_auto_merge_is_on(setup: &PullSetup) {
    until("auto-merge is on", || {
        setup.run_expecting_one_pull().auto_merge
    });
}

fn one_is_kept_fresh_in_place_until_it_is_merged(kind: Kind) {
    let labels = Vec::from_iter(kind.has_labels().then_some("images"));
    let [reviewer, unknown] = kind.reviewers();
    let setup = PullSetup::new(
        kind,
        json!({"labels": labels, "reviewers": [reviewer, unknown]}),
    );
    let second = push_build(&setup.registry, "b", json!({"User": "root"}));
    let ran = setup.once().exits(0).says(unknown);
    let pull = setup.forge.open_pulls().remove(0);
    assert_eq!(ran.json()["sites"][0]["pullRequest"]["number"], pull.number);
    assert!(ran.json()["sites"][0]["pullRequest"]["opened"].is_string());
    assert_eq!(setup.manifest_in(&pull), pinned(&second));
    assert_eq!(
        setup.forge.read("main", "web.yaml"),
        pinned(&setup.first_digest)
    );
    assert_eq!(pull.labels, labels);
    assert_eq!(pull.reviewers, [STRANGER]);
    let link = format!("{SOURCE}/compare/{}...{}", "a".repeat(40), "b".repeat(40));
    for part in [
        &second,
        &link,
        "now runs as root",
        "`Deployment web` in `web.yaml`",
    ] {
        assert!(pull.body.contains(part), "{part} is not in:\n{}", pull.body);
    }
    setup.commit("README.md", "Unrelated.");
    setup.run_expecting_no_write().exits(0);

    let third = setup.push_image("c");
    let updated = setup.run_expecting_one_pull();
    assert_eq!(updated.number, pull.number);
    assert_eq!(setup.manifest_in(&updated), pinned(&third));
    assert!(updated.title.contains(&third[7..19]));
    assert_eq!(updated.reviewers, [STRANGER]);
    assert!(!updated.body.contains(&second));
    assert!(!updated.body.contains("root"));

    setup.forge.merge(pull.number);
    let ran = setup.run_expecting_no_write().exits(0);
    assert_eq!(ran.outcomes(), ["current"]);
    let fourth = setup.push_image("d");
    let proposal = setup.run_expecting_one_pull();
    assert_eq!(setup.manifest_in(&proposal), pinned(&fourth));
}

fn closing_refuses_that_digest_and_no_later_one(kind: Kind) {
    let setup = PullSetup::new(kind, json!({"draft": true}));
    setup.push_image("b");
    let pull = setup.run_expecting_one_pull();
    assert!(pull.draft);
    setup.forge.close(pull.number);
    let ran = setup
        .run_expecting_no_write()
        .exits(0)
        .says(&format!("refused by closing pull request #{}", pull.number));
    assert_eq!(ran.outcomes(), ["held"]);
    let hold = &ran.json()["sites"][0]["hold"];
    assert_eq!(hold["kind"], "refusal");
    assert!(hold["since"].is_string(), "{hold}");
    let closer = match kind {
        Kind::GitLab | Kind::BitbucketCloud => Some(STRANGER),
        Kind::Azure => Some(kind.reviewers()[0]),
        Kind::GitHub | Kind::Gitea | Kind::BitbucketDataCenter => None,
    };
    assert_eq!(hold["by"].as_str(), closer);
    let third = setup.push_image("c");
    let proposal = setup.run_expecting_one_pull();
    assert_eq!(setup.manifest_in(&proposal), pinned(&third));
}

fn reopening_undoes_a_refusal(kind: Kind) {
    let setup = PullSetup::new(kind, json!({}));
    let second = setup.push_image("b");
    let pull = setup.run_expecting_one_pull();
    setup.forge.close(pull.number);
    let remedy = match kind {
        Kind::BitbucketCloud => "comment `tagpin reopen` on that",
        _ => "reopen that",
    };
    setup.run_expecting_no_write().exits(0).says(remedy);
    setup.forge.reopen(pull.number);
    let again = setup.run_expecting_one_pull();
    assert_eq!(setup.manifest_in(&again), pinned(&second));
    assert_eq!(setup.run_expecting_no_write().outcomes(), ["update"]);
    setup.forge.close(again.number);
    assert_eq!(setup.run_expecting_no_write().outcomes(), ["held"]);
}

fn an_approved_one_keeps_its_digest_until_it_is_merged_or_dismissed(kind: Kind) {
    let setup = PullSetup::new(kind, json!({}));
    let front = setup.forge.front();
    let read_reviews = match kind {
        Kind::GitLab => "GET /approvals",
        Kind::GitHub | Kind::Gitea => "GET /reviews",
        Kind::BitbucketCloud | Kind::BitbucketDataCenter | Kind::Azure => "GET /1",
    };
    let second = setup.push_image("b");
    let pull = setup.run_expecting_one_pull();
    setup.forge.approve(pull.number);
    setup.run_expecting_no_write().exits(0);
    // Azure's listing cuts a description short, so there each open one is read anyway.
    assert_eq!(front.count(read_reviews), usize::from(kind == Kind::Azure));

    let head = setup.head(&pull);
    let third = setup.push_image("c");
    front.fail(read_reviews, usize::MAX, Fault::Status(403));
    let ran = setup.run_expecting_no_write().exits(1);
    assert_eq!(ran.outcomes(), ["failed"]);
    front.fail(read_reviews, 0, Fault::Status(403));

    let kept = setup.run_expecting_one_pull();
    assert_eq!(setup.head(&pull), head);
    assert!(kept.body.contains(&second), "{}", kept.body);
    let notice = kept.notice();
    assert!(notice.contains("waits for the next"), "{notice}");
    assert!(notice.contains(&third[7..19]), "{notice}");
    let ran = setup.run_expecting_no_write().exits(0).says("is approved");
    assert_eq!(ran.outcomes(), ["held"]);

    setup.forge.dismiss_approval(pull.number);
    let updated = setup.run_expecting_one_pull();
    assert_eq!(setup.manifest_in(&pull), pinned(&third));
    assert!(!updated.body.contains("waits for the next"));

    setup.forge.approve(pull.number);
    let fourth = setup.push_image("d");
    setup.run_expecting_one_pull();
    setup.forge.merge(pull.number);
    assert_eq!(setup.forge.read("main", "web.yaml"), pinned(&third));
    let next = setup.run_expecting_one_pull();
    assert_eq!(setup.manifest_in(&next), pinned(&fourth));
}

fn an_outage_closes_nothing_and_our_own_closing_refuses_nothing(kind: Kind) {
    let setup = PullSetup::new(kind, json!({}));
    let second = setup.push_image("b");
    let pull = setup.run_expecting_one_pull();
    setup.registry.meddle(|_, _| Reply::new(503));
    let report = setup.run_expecting_no_write().exits(1).json();
    assert_eq!(report["sites"][0]["pullRequest"]["number"], pull.number);
    setup.registry.behave();

    setup.push_image("a");
    let any_request = " ";
    let front = setup.forge.front();
    front.fail(any_request, usize::MAX, Fault::Status(503));
    setup.run_expecting_no_write().exits(1).says("503");
    front.fail(any_request, 0, Fault::Status(503));

    setup.once().exits(0);
    let closed = setup.forge.pulls().remove(0);
    assert_eq!(closed.state, State::Closed);
    assert_eq!(setup.head(&closed), "");
    let comments = closed.comments.concat();
    assert!(
        comments.contains("the base branch already has"),
        "{comments}"
    );
    setup.push_image("b");
    let proposal = setup.run_expecting_one_pull();
    assert_eq!(setup.manifest_in(&proposal), pinned(&second));
}

fn a_persons_commit_is_built_upon_or_else_left_alone(kind: Kind) {
    let setup = PullSetup::new(kind, json!({}));
    let second = setup.push_image("b");
    let pull = setup.run_expecting_one_pull();
    let edited = |digest: &str| format!("# Needs the migration.\n{}", pinned(digest));
    setup.forge.person().commit_on(
        &pull.branch,
        &[
            ("migration.sql", "select 1;"),
            ("web.yaml", &edited(&second)),
        ],
    );
    setup.run_expecting_no_write().exits(0);
    let third = setup.push_image("c");
    let proposal = setup.run_expecting_one_pull();
    assert!(proposal.body.contains(&third));
    assert_eq!(setup.manifest_in(&pull), edited(&third));
    assert_eq!(setup.forge.read(&pull.branch, "migration.sql"), "select 1;");

    let chosen = setup.registry.push("acme/app", "other", "chosen");
    setup
        .forge
        .person()
        .commit_on(&pull.branch, &[("web.yaml", &edited(&chosen))]);
    let head = setup.head(&pull);
    let fourth = setup.push_image("d");
    let stuck = setup.run_expecting_one_pull();
    assert!(
        stuck
            .notice()
            .starts_with("> **tagpin cannot bring this up to date")
    );
    assert!(!stuck.body.contains(&fourth));
    let ran = setup.run_expecting_no_write().exits(0);
    assert_eq!(ran.outcomes(), ["held"]);

    setup.push_image("a");
    setup.once().exits(0);
    assert_eq!(setup.forge.open_pulls().len(), 0);
    assert_eq!(setup.head(&pull), head);
    setup.push_image("d");
    let proposal = setup.run_expecting_one_pull();
    assert_eq!(setup.manifest_in(&proposal), pinned(&fourth));
    assert_eq!(setup.head(&pull), head);
}

fn a_failed_write_is_made_up_for(kind: Kind) {
    let setup = PullSetup::new(kind, json!({}));
    let front = setup.forge.front();
    let edit_request = match kind {
        Kind::GitLab | Kind::BitbucketCloud | Kind::BitbucketDataCenter => "PUT ",
        Kind::GitHub | Kind::Gitea | Kind::Azure => "PATCH ",
    };
    setup.push_image("b");
    front.fail("POST ", usize::MAX, Fault::Status(403));
    assert_eq!(setup.once().exits(1).outcomes(), ["failed"]);
    let pushed = setup.branches();
    front.fail("POST ", 1, Fault::LoseAnswer);
    setup.run_expecting_one_pull();
    assert_eq!(setup.branches(), pushed);

    let third = setup.push_image("c");
    front.fail(edit_request, 1, Fault::Status(403));
    setup.once().exits(1);
    let pushed = setup.branches();
    let proposal = setup.run_expecting_one_pull();
    assert!(proposal.body.contains(&third));
    assert_eq!(setup.branches(), pushed);
}

fn a_branch_left_behind_is_deleted_only_where_that_cannot_close_the_next_one(kind: Kind) {
    let setup = PullSetup::new(kind, json!({}));
    let second = setup.push_image("b");
    let pull = setup.run_expecting_one_pull();
    let person = setup.forge.person();
    person.commit_on(&pull.branch, &[("theirs.txt", "Theirs.")]);
    setup.push_image("a");
    setup.once().exits(0);
    person.git(&[
        "push",
        "-q",
        "--force",
        "origin",
        &format!("HEAD~:refs/heads/{}", pull.branch),
    ]);
    setup.once().exits(0);
    assert_eq!(setup.head(&pull).is_empty(), kind != Kind::Gitea);
    setup.push_image("b");
    let next = setup.run_expecting_one_pull();
    assert_eq!(next.branch, pull.branch);
    assert_eq!(setup.manifest_in(&next), pinned(&second));
}

fn somebody_elses_pull_request_refuses_nothing_and_is_not_edited(kind: Kind) {
    let setup = PullSetup::new(kind, json!({}));
    setup.push_image("b");
    let ours = setup.run_expecting_one_pull();
    // Gitea closes what is open from a deleted branch, some time later. A person's commit keeps
    // this one.
    setup
        .forge
        .person()
        .commit_on(&ours.branch, &[("theirs.txt", "Theirs.")]);
    setup.push_image("a");
    setup.once().exits(0);
    for who in [Outsider::Fork, Outsider::Stranger] {
        let number = setup.forge.open_as(who, &ours.branch, &ours.body);
        setup.forge.close(number);
    }
    setup
        .forge
        .open_as(Outsider::Stranger, &ours.branch, &ours.body);
    let theirs = setup.forge.open_pulls();
    let head = setup.head(&ours);
    let second = setup.push_image("b");
    setup.once().exits(0);
    let open = setup.forge.open_pulls();
    assert_eq!(open[..1], theirs[..]);
    assert_eq!(setup.head(&ours), head);
    assert_eq!(setup.manifest_in(&open[1]), pinned(&second));
}

fn auto_merge_waits_for_the_check_and_is_off_while_the_site_is_paused(kind: Kind) {
    let mut setup = PullSetup::new(kind, json!({"autoMerge": true}));
    setup.forge.require_check();
    setup.push_image("b");
    run_until_auto_merge_is_on(&setup);
    setup.run_expecting_no_write().exits(0);
    setup.policy()["pause"] = true.into();
    let proposal = setup.run_expecting_one_pull();
    assert!(!proposal.auto_merge);
    setup.policy()["pause"] = false.into();
    run_until_auto_merge_is_on(&setup);

    let third = setup.push_image("c");
    run_until_auto_merge_is_on(&setup);
    let pull = setup.forge.open_pulls().remove(0);
    assert_eq!(setup.manifest_in(&pull), pinned(&third));
    assert_eq!(
        setup.forge.read("main", "web.yaml"),
        pinned(&setup.first_digest)
    );
    setup.forge.pass_check(&pull.branch);
    until("the forge merges it", || {
        setup.forge.open_pulls().is_empty()
    });
    assert_eq!(setup.forge.read("main", "web.yaml"), pinned(&third));
    assert_eq!(setup.once().exits(0).outcomes(), ["current"]);
}

fn auto_merge_that_a_person_cancelled_stays_off_until_the_next_push(kind: Kind) {
    let mut setup = PullSetup::new(kind, json!({"autoMerge": true}));
    setup.forge.require_check();
    setup.push_image("b");
    run_until_auto_merge_is_on(&setup);
    let pull = setup.run_expecting_one_pull();
    setup.forge.cancel_auto_merge(pull.number);
    for is_paused in [true, false, true, false] {
        setup.policy()["pause"] = is_paused.into();
        let proposal = setup.run_expecting_one_pull();
        assert!(!proposal.auto_merge);
    }
    setup.run_expecting_no_write().exits(0);
    setup.push_image("c");
    run_until_auto_merge_is_on(&setup);
}

fn reopening_an_old_one_does_not_close_the_newer_on_its_branch(kind: Kind) {
    let setup = PullSetup::new(kind, json!({}));
    setup.push_image("b");
    let old = setup.run_expecting_one_pull();
    setup.forge.close(old.number);
    let third = setup.push_image("c");
    let newer = setup.run_expecting_one_pull();
    setup.forge.reopen(old.number);
    let proposal = setup.run_expecting_one_pull();
    assert_eq!(proposal.number, newer.number);
    assert_eq!(setup.manifest_in(&newer), pinned(&third));
    let ran = setup.run_expecting_no_write().exits(0);
    assert_eq!(ran.outcomes(), ["update"]);
}

fn deleting_a_closed_ones_branch_does_not_close_the_next(kind: Kind) {
    let setup = PullSetup::new(kind, json!({}));
    setup.push_image("b");
    let old = setup.run_expecting_one_pull();
    setup.forge.close(old.number);
    setup
        .forge
        .person()
        .git(&["push", "-q", "origin", "--delete", &old.branch]);
    setup.push_image("c");
    let proposal = setup.run_expecting_one_pull();
    assert_eq!(proposal.branch == old.branch, kind != Kind::Gitea);
    let ran = setup.run_expecting_no_write().exits(0);
    assert_eq!(ran.outcomes(), ["update"]);
}
