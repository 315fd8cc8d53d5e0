//! Tests what an approval keeps, and what closing a pull request refuses. This does not depend on
//! the forge, so it runs on the fake of GitHub.

use serde_json::json;

use super::{PullSetup, pinned};
use crate::support::fake_forges::{Fault, Kind};
use crate::support::fake_registry::Image;
use crate::support::fleet::APP;
use crate::support::world::{Ran, deployment};

/// A setup in which a person has closed the pull request for build `b`.
fn with_closed_pull() -> PullSetup {
    let setup = PullSetup::new(Kind::GitHub, json!({}));
    setup.push_image("b");
    setup.forge.close(setup.run_expecting_one_pull().number);
    setup
}

/// Runs a command in the person's clone.
fn at_checkout(setup: &PullSetup, command: &[&str]) -> Ran {
    // A command finds the checkout's entry in the config by its `origin`.
    let url = setup.settings["repositories"][0]["url"].as_str().unwrap();
    let person = setup.forge.person();
    person.git(&["remote", "set-url", "origin", url]);
    let config = setup.world.config(setup.settings.clone());
    let args = [command, &["--config", &config, "--format", "json"]].concat();
    setup.world.tagpin_in(&person.work, &args)
}

#[test]
fn an_approved_digest_is_kept_through_a_rename_and_withdrawn_once_it_fails_a_gate() {
    let setup = PullSetup::new(Kind::GitHub, json!({}));
    let second = setup.push_image("b");
    let pull = setup.run_expecting_one_pull();
    setup.forge.approve(pull.number);
    let third = setup.push_image("c");
    setup.forge.person().git(&["mv", "web.yaml", "shop.yaml"]);
    setup.forge.person().push_staged("main");
    assert_eq!(setup.run_expecting_one_pull().number, pull.number);
    assert_eq!(setup.forge.read(&pull.branch, "shop.yaml"), pinned(&second));

    setup.registry.delete("acme/app", &second);
    let next = setup.run_expecting_one_pull();
    assert_ne!(next.number, pull.number);
    assert_eq!(setup.forge.read(&next.branch, "shop.yaml"), pinned(&third));
    assert!(setup.forge.pulls()[0].body.contains("withdrew"));
    setup.run_expecting_no_write().exits(0);
}

#[test]
fn another_image_does_not_join_an_approved_pull_request() {
    let setup = PullSetup::new(Kind::GitHub, json!({"group": "policy"}));
    setup.push_image("b");
    let pull = setup.run_expecting_one_pull();
    setup.forge.approve(pull.number);
    let head = setup.head(&pull);
    setup.commit("db.yaml", &deployment("ghcr.io/acme/db:1"));
    assert_eq!(setup.once().exits(0).outcomes(), ["held", "update"]);
    assert_eq!(setup.head(&pull), head);
}

#[test]
fn closing_one_withdraws_the_others_with_that_digest() {
    let setup = PullSetup::new(Kind::GitHub, json!({"group": "directory"}));
    setup.commit("prod/web.yaml", &pinned(&setup.first_digest));
    setup.push_image("b");
    setup.once().exits(0);
    assert_eq!(setup.forge.open_pulls().len(), 2);
    setup.forge.close(1);
    assert_eq!(setup.once().exits(0).outcomes(), ["held", "held"]);
    assert!(setup.forge.open_pulls().is_empty());
    setup.forge.reopen(1);
    setup.once().exits(0);
    assert_eq!(setup.forge.open_pulls().len(), 2);
}

#[test]
fn a_refusal_binds_pushes_and_an_outage_of_the_forge_lets_none_through() {
    let mut setup = with_closed_pull();
    let branch = setup.forge.pulls().remove(0).branch;
    let person = setup.forge.person();
    person.git(&["push", "-q", "origin", "--delete", &branch]);
    *setup.policy() = json!({"name": "all"});
    let ran = setup.run_expecting_no_write().exits(0);
    assert_eq!(ran.says("refused by closing").outcomes(), ["held"]);

    let front = setup.forge.front();
    front.fail("GET /pulls", usize::MAX, Fault::Status(503));
    let ran = setup.run_expecting_no_write().exits(1);
    assert_eq!(ran.outcomes(), ["failed"]);

    // A token that may only push still serves a repository that only pushes.
    front.fail("GET /pulls", usize::MAX, Fault::Status(403));
    let third = setup.push_image("c");
    setup
        .once()
        .exits(0)
        .says("cannot read the closed pull requests");
    assert_eq!(setup.forge.read("main", "web.yaml"), pinned(&third));
    let requests = front.count(" ");
    setup.once().exits(0);
    assert_eq!(front.count(" "), requests);
}

#[test]
fn a_rebuild_of_the_refused_revision_is_refused_in_any_registry() {
    let setup = with_closed_pull();
    let labels = json!({"org.opencontainers.image.revision": "b".repeat(40)});
    let rebuild = Image {
        content: "b, on a newer base image",
        config: json!({"config": {"Labels": labels}}),
        ..Image::default()
    };
    setup.registry.push_image("acme/app", "stable", &rebuild);
    let ran = setup.run_expecting_no_write().exits(0);
    assert_eq!(ran.says("a rebuild of").outcomes(), ["held"]);

    let moved = pinned(&setup.first_digest).replace("ghcr.io", "quay.io");
    setup.commit("web.yaml", &moved);
    let ran = setup.run_expecting_no_write().exits(0);
    assert_eq!(ran.says("a rebuild of").outcomes(), ["held"]);
}

#[test]
fn refusing_a_version_refuses_any_digest_of_it_and_those_below_but_no_fix() {
    let mut setup = PullSetup::new(Kind::GitHub, json!({}));
    setup.policy()["tags"] = json!({"bump": "minor"});
    let release = |tag: &str| {
        let digest = setup.registry.push("acme/app", tag, tag);
        deployment(&format!("ghcr.io/acme/app:{tag}@{digest}"))
    };
    setup.commit("web.yaml", &release("1.0.0"));
    release("1.2.0");
    release("1.3.0");
    setup.forge.close(setup.run_expecting_one_pull().number);
    setup.registry.push("acme/app", "1.3.0", "rebuilt");
    assert_eq!(setup.run_expecting_no_write().outcomes(), ["held"]);

    let fix = release("1.0.1");
    let pull = setup.run_expecting_one_pull();
    assert_eq!(setup.manifest_in(&pull), fix);
    setup.forge.merge(pull.number);
    assert_eq!(setup.run_expecting_no_write().outcomes(), ["held"]);

    let later = release("1.3.1");
    assert_eq!(setup.manifest_in(&setup.run_expecting_one_pull()), later);
}

#[test]
fn no_command_takes_a_squash_merge_for_a_persons_rollback() {
    let mut setup = PullSetup::new(Kind::GitHub, json!({}));
    for letter in ["b", "a"] {
        setup.push_image(letter);
        let pull = setup.run_expecting_one_pull();
        setup.forge.merge(pull.number);
        let delete_branch = ["push", "-q", "origin", "--delete", &pull.branch];
        setup.forge.person().git(&delete_branch);
    }
    setup.forge.person().git(&["pull", "-q", "origin", "main"]);
    setup.push_image("b");
    *setup.policy() = json!({"name": "all"});

    for command in [&["explain", APP][..], &["pin", "--dry-run"]] {
        let ran = at_checkout(&setup, command).exits(0);
        assert_eq!(ran.outcomes(), ["update"]);
    }
    let history = at_checkout(&setup, &["history", APP]).exits(0).json();
    assert_eq!(history["history"][0]["digest"], setup.first_digest);
    assert_eq!(history["history"][0]["rollback"], false);
    assert_eq!(setup.once().exits(0).outcomes(), ["update"]);
}

#[test]
fn explain_and_pin_know_what_was_refused() {
    let setup = with_closed_pull();
    let explain = ["explain", APP];
    for command in [&explain[..], &["pin"]] {
        let ran = at_checkout(&setup, command).exits(0);
        assert_eq!(ran.says("refused by closing").outcomes(), ["held"]);
    }

    let front = setup.forge.front();
    front.fail("GET /pulls", usize::MAX, Fault::Status(403));
    let ran = at_checkout(&setup, &explain).exits(0);
    assert_eq!(ran.says("`run` may differ").outcomes(), ["update"]);
    assert_eq!(
        at_checkout(&setup, &["pin"]).exits(1).outcomes(),
        ["failed"]
    );
    assert_eq!(setup.forge.person().git(&["status", "--porcelain"]), "");
}

#[test]
fn a_revert_in_one_file_withdraws_the_pull_request_for_that_digest_in_another() {
    let mut setup = PullSetup::new(Kind::GitHub, json!({}));
    setup.policy()["paths"] = json!(["web.yaml"]);
    let policies = setup.settings["policies"].as_array_mut().unwrap();
    policies.push(json!({"name": "staging", "paths": ["staging.yaml"]}));
    setup.commit("staging.yaml", &pinned(&setup.first_digest));
    let bad = setup.push_image("b");
    let pull = setup.run_expecting_one_pull();
    assert_eq!(setup.manifest_in(&pull), pinned(&bad));

    setup.forge.person().revert_tip();
    assert_eq!(setup.once().exits(0).outcomes(), ["held", "held"]);
    assert!(setup.forge.open_pulls().is_empty());
    assert!(setup.forge.pulls()[0].body.contains("Person reverted"));

    let fixed = setup.push_image("c");
    let next = setup.run_expecting_one_pull();
    assert_eq!(setup.manifest_in(&next), pinned(&fixed));
}

#[test]
fn a_forced_push_takes_the_dropped_commits_out_of_an_open_pull_request() {
    let mut setup = PullSetup::new(Kind::GitHub, json!({}));
    setup.policy()["paths"] = json!(["web.yaml"]);
    let policies = setup.settings["policies"].as_array_mut().unwrap();
    policies.push(json!({"name": "pushed", "paths": ["db.yaml"]}));
    setup.settings["stateDir"] = json!(setup.world.folder(&[]));
    let good = setup.registry.push("acme/db", "1", "good");
    let good = deployment(&format!("ghcr.io/acme/db:1@{good}"));
    setup.commit("db.yaml", &good);
    setup.registry.push("acme/db", "1", "bad");
    setup.push_image("b");
    setup.run_expecting_one_pull();

    let person = setup.forge.person();
    person.checkout("main");
    person.git(&["push", "-qf", "origin", "HEAD~:main"]);
    setup.forge.merge(setup.run_expecting_one_pull().number);
    assert_eq!(setup.forge.read("main", "db.yaml"), good);
}

#[test]
fn another_file_does_not_join_an_approved_pull_request() {
    let setup = PullSetup::new(Kind::GitHub, json!({}));
    setup.push_image("b");
    let pull = setup.run_expecting_one_pull();
    setup.forge.approve(pull.number);
    let head = setup.head(&pull);
    setup.commit("prod.yaml", &pinned(&setup.first_digest));
    assert_eq!(setup.once().exits(0).outcomes(), ["held", "update"]);
    let newest = setup.push_image("c");
    setup.once().exits(0);
    assert_eq!(setup.head(&pull), head);

    setup.forge.merge(pull.number);
    let next = setup.run_expecting_one_pull();
    assert_eq!(setup.forge.read(&next.branch, "prod.yaml"), pinned(&newest));
}

#[test]
fn a_revert_withdraws_a_shared_pull_request_that_has_a_persons_commit() {
    let mut setup = PullSetup::new(Kind::GitHub, json!({"group": "policy"}));
    setup.policy()["paths"] = json!(["web.yaml", "db.yaml"]);
    let policies = setup.settings["policies"].as_array_mut().unwrap();
    policies.push(json!({"name": "staging", "paths": ["staging.yaml"]}));
    setup.commit("staging.yaml", &pinned(&setup.first_digest));
    setup.commit("db.yaml", &deployment("ghcr.io/acme/db:1"));
    setup.push_image("b");
    let pull = setup.run_expecting_one_pull();
    let person = setup.forge.person();
    person.commit_on(&pull.branch, &[("note.txt", "Mine.")]);

    person.revert_tip();
    let next = setup.run_expecting_one_pull();
    assert_ne!(next.number, pull.number);
    assert_eq!(setup.manifest_in(&next), pinned(&setup.first_digest));
    assert_eq!(setup.forge.read(&pull.branch, "note.txt"), "Mine.");
    setup.run_expecting_no_write().exits(0);
}

#[test]
fn closing_refuses_the_digest_even_if_the_body_was_written_over() {
    let setup = with_closed_pull();
    setup.forge.replace_body(1, "This breaks the checkout.");
    setup.run_expecting_no_write().exits(0).says("refused");
    setup.push_image("c");
    setup.run_expecting_one_pull();
}
