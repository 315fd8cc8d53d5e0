//! Tests auto-merge where the base has rules of its own: above all, that a branch must be up to
//! date. Merge queues and merge methods are tested in [`crate::forges`].

use serde_json::json;

use super::contract::{on_every_forge_with_auto_merge, on_forges, run_until_auto_merge_is_on};
use super::{PullSetup, pinned};
use crate::support::fake_forges::{Fault, Kind, Pull, STRANGER, State};
use crate::support::gitea::PASSWORD;
use crate::support::process::until;

on_forges! {
    [gitea: Gitea, github: GitHub, gitlab: GitLab]
    behind_a_strict_base_they_are_rebuilt_one_at_a_time,
    behind_a_strict_base_an_approved_one_keeps_its_digest,
    one_that_a_person_cancelled_is_not_rebuilt,
}

on_every_forge_with_auto_merge! {
    behind_a_lenient_base_nothing_is_written,
    one_whose_check_passed_during_a_pause_merges_afterwards,
}

/// A setup with one armed pull request into a base that takes only branches that are up to date.
fn armed_for_a_strict_base(kind: Kind) -> (PullSetup, Pull) {
    let setup = PullSetup::new(kind, json!({"autoMerge": true}));
    setup.forge.require_check_on_latest_base();
    setup.push_image("b");
    run_until_auto_merge_is_on(&setup);
    let pull = setup.forge.open_pulls().remove(0);
    (setup, pull)
}

/// Whether the pull request's branch has every commit of `main`.
fn is_up_to_date(setup: &PullSetup, pull: &Pull) -> bool {
    let person = setup.forge.person();
    person.git(&["fetch", "-q", "origin"]);
    let missing = format!("origin/{}..origin/main", pull.branch);
    person.git(&["rev-list", &missing]).is_empty()
}

fn run_until_rebuilt_and_armed(setup: &PullSetup, pull: &Pull) {
    until("it is rebuilt and armed", || {
        setup.once().exits(0);
        let now = setup.forge.pulls().remove(pull.number as usize - 1);
        is_up_to_date(setup, pull) && now.auto_merge
    });
}

fn pass_check_and_await_merge(setup: &PullSetup, pull: &Pull) {
    setup.forge.pass_check(&pull.branch);
    until("the forge merges it", || {
        setup.forge.pulls()[pull.number as usize - 1].state == State::Merged
    });
}

fn behind_a_strict_base_they_are_rebuilt_one_at_a_time(kind: Kind) {
    let setup = PullSetup::new(kind, json!({"autoMerge": true, "group": "directory"}));
    setup.commit("other/web.yaml", &pinned(&setup.first_digest));
    setup.forge.require_check_on_latest_base();
    setup.push_image("b");
    until("both are armed", || {
        setup.once().exits(0);
        setup.forge.open_pulls().iter().all(|pull| pull.auto_merge)
    });
    let pulls = setup.forge.open_pulls();
    setup.commit("README.md", "Unrelated.");
    run_until_rebuilt_and_armed(&setup, &pulls[0]);
    let ran = setup.run_expecting_no_write().exits(0);
    ran.says("cannot merge yet; it is rebuilt after #1");
    assert!(!is_up_to_date(&setup, &pulls[1]));

    pass_check_and_await_merge(&setup, &pulls[0]);
    run_until_rebuilt_and_armed(&setup, &pulls[1]);
    pass_check_and_await_merge(&setup, &pulls[1]);
    assert_eq!(setup.once().exits(0).outcomes(), ["current", "current"]);
}

fn behind_a_strict_base_an_approved_one_keeps_its_digest(kind: Kind) {
    let (setup, pull) = armed_for_a_strict_base(kind);
    let approved = setup.manifest_in(&pull);
    setup.forge.approve(pull.number);
    setup.push_image("c");
    setup.commit("README.md", "Unrelated.");
    run_until_rebuilt_and_armed(&setup, &pull);
    pass_check_and_await_merge(&setup, &pull);
    assert_eq!(setup.forge.read("main", "web.yaml"), approved);
}

fn one_that_a_person_cancelled_is_not_rebuilt(kind: Kind) {
    let (setup, pull) = armed_for_a_strict_base(kind);
    setup.forge.cancel_auto_merge(pull.number);
    setup.commit("README.md", "Unrelated.");
    setup.run_expecting_no_write().exits(0);
}

fn behind_a_lenient_base_nothing_is_written(kind: Kind) {
    let setup = PullSetup::new(kind, json!({"autoMerge": true}));
    setup.forge.require_check();
    setup.push_image("b");
    run_until_auto_merge_is_on(&setup);
    setup.commit("README.md", "Unrelated.");
    setup.run_expecting_no_write().exits(0);
}

fn one_whose_check_passed_during_a_pause_merges_afterwards(kind: Kind) {
    let mut setup = PullSetup::new(kind, json!({"autoMerge": true}));
    setup.forge.require_check();
    let second = setup.push_image("b");
    run_until_auto_merge_is_on(&setup);
    setup.policy()["pause"] = true.into();
    let pull = setup.run_expecting_one_pull();
    setup.forge.pass_check(&pull.branch);
    assert!(!setup.run_expecting_one_pull().auto_merge);

    setup.policy()["pause"] = false.into();
    until("it is merged", || {
        setup.once();
        setup.forge.pulls()[0].state == State::Merged
    });
    assert_eq!(setup.forge.read("main", "web.yaml"), pinned(&second));
}

/// Merges `main` into the pull request's branch, as the button "Update branch" does.
fn update_branch(setup: &PullSetup, pull: &Pull, extra_file: Option<&str>) {
    let person = setup.forge.person();
    person.checkout(&pull.branch);
    person.git(&["merge", "-q", "--no-commit", "origin/main"]);
    if let Some(path) = extra_file {
        std::fs::write(person.work.join(path), "Theirs.").unwrap();
        person.git(&["add", path]);
    }
    person.push_staged(&pull.branch);
}

#[test]
fn a_merge_of_the_base_leaves_auto_merge_on_unless_it_adds_something() {
    for kind in [Kind::GitHub, Kind::Gitea] {
        let (setup, pull) = armed_for_a_strict_base(kind);
        setup.commit("README.md", "Unrelated.");
        update_branch(&setup, &pull, None);
        setup.run_expecting_no_write().exits(0);
        assert!(setup.forge.open_pulls()[0].auto_merge, "{kind:?}");

        setup.commit("README.md", "Still unrelated.");
        let ran = setup.run_expecting_no_write().exits(0);
        ran.says("update the branch on the forge");

        update_branch(&setup, &pull, Some("theirs.txt"));
        assert!(!setup.run_expecting_one_pull().auto_merge, "{kind:?}");
    }
}

#[test]
fn gitea_hides_its_rule_from_a_plain_user_who_rebuilds_once_nothing_else_is_missing() {
    let mut setup = PullSetup::new(Kind::Gitea, json!({"autoMerge": true}));
    let password = setup.world.file("password", PASSWORD);
    setup.settings["repositories"][0]["auth"] =
        json!({"username": STRANGER, "token": {"file": password}});
    setup.forge.require_check_on_latest_base();
    setup.push_image("b");
    run_until_auto_merge_is_on(&setup);
    let pull = setup.forge.open_pulls().remove(0);
    setup.commit("README.md", "Unrelated.");
    setup.run_expecting_no_write().exits(0);

    setup.forge.await_outdated(pull.number);
    setup.forge.pass_check(&pull.branch);
    run_until_rebuilt_and_armed(&setup, &pull);
    pass_check_and_await_merge(&setup, &pull);
}

#[test]
fn a_cancel_whose_answer_is_lost_is_not_taken_for_a_persons() {
    let (mut setup, _) = armed_for_a_strict_base(Kind::Gitea);
    let front = setup.forge.front();
    front.fail("DELETE /merge", 1, Fault::LoseAnswer);
    setup.policy()["pause"] = true.into();
    assert!(!setup.run_expecting_one_pull().auto_merge);
    setup.policy()["pause"] = false.into();
    run_until_auto_merge_is_on(&setup);
}
