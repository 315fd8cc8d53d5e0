//! What does not depend on the forge, tried on the fake of GitHub.

use serde_json::json;

use super::{Scene, pinned};
use crate::support::fake_forges::{Fault, Kind};
use crate::support::fake_registry::Reply;
use crate::support::fleet::{APP, Fleet};
use crate::support::world::{STALE, deployment};

#[test]
fn one_pass_pushes_to_staging_and_proposes_for_production() {
    let mut scene = Scene::new(Kind::GitHub, json!({}));
    scene
        .forge
        .person()
        .commit(&[("staging.yaml", &pinned(&scene.first))]);
    scene.settings["policies"] =
        json!([{"name": "all"}, {"name": "prod", "paths": ["web.yaml"], "publish": "pullRequest"}]);
    let second = scene.push("b");
    let pull = scene.proposal();
    assert_eq!(scene.forge.read("main", "staging.yaml"), pinned(&second));
    let range = format!("origin/main..origin/{}", pull.branch);
    let log = scene.forge.person().git(&[
        "log",
        "--name-only",
        "--format=%(trailers:key=Tagpin-Update)",
        &range,
    ]);
    assert_eq!(
        log.split_whitespace().collect::<Vec<_>>(),
        ["Tagpin-Update:", &format!("{APP}@{second}"), "web.yaml"]
    );
    scene.quiet().exits(0);
}

#[test]
fn a_branch_is_rebuilt_when_its_file_changes_or_the_base_drops_its_parent() {
    let scene = Scene::new(Kind::GitHub, json!({}));
    let person = scene.forge.person();
    let second = scene.push("b");
    let pull = scene.proposal();
    let edited = |digest: &str| format!("# Edited.\n{}", pinned(digest));
    person.commit(&[("web.yaml", &edited(&scene.first)), ("secret.txt", "Oops.")]);
    assert_eq!(
        (scene.proposal().body, scene.proposed(&pull)),
        (pull.body.clone(), edited(&second))
    );

    person.git(&["rm", "-q", "secret.txt"]);
    person.git(&["commit", "-q", "--amend", "--no-edit"]);
    person.git(&["push", "-q", "--force", "origin", "HEAD:main"]);
    scene.proposal();
    person.checkout(&pull.branch);
    assert_eq!(person.git(&["ls-files"]), "web.yaml\n");
}

#[test]
fn a_commit_that_a_person_amended_under_our_name_is_theirs() {
    let scene = Scene::new(Kind::GitHub, json!({}));
    scene.push("b");
    let (pull, person) = (scene.proposal(), scene.forge.person());
    person.checkout(&pull.branch);
    std::fs::write(person.work.join("note.txt"), "Mine.").unwrap();
    person.git(&["add", "-A"]);
    let ours = person.git(&["log", "-1", "--format=%cn%n%ce"]);
    let mut amend = crate::support::git_server::git_command(&person.work);
    amend.args(["commit", "-q", "--amend", "--no-edit"]).envs(
        ["GIT_COMMITTER_NAME", "GIT_COMMITTER_EMAIL"]
            .into_iter()
            .zip(ours.lines()),
    );
    crate::support::process::succeed(&mut amend);
    person.git(&["push", "-q", "--force", "origin", "HEAD"]);
    let third = scene.push("c");
    assert_eq!(scene.proposed(&scene.proposal()), pinned(&third));
    assert_eq!(scene.forge.read(&pull.branch, "note.txt"), "Mine.");
}

#[test]
fn a_helm_digest_field_on_a_persons_branch_is_updated_or_left_but_never_doubled() {
    let mut scene = Scene::new(Kind::GitHub, json!({}));
    let values =
        |more: &str| format!("image:\n  repository: ghcr.io/acme/app\n  tag: stable\n{more}");
    let with = |key: &str, digest: &str| values(&format!("  {key}: {digest}\n"));
    let person = scene.forge.person();
    person.commit(&[
        ("web.yaml", "{}"),
        ("a/values.yaml", &with("digest", &scene.first)),
        ("b/values.yaml", &with("pin", &scene.first)),
    ]);
    scene.policy()["pullRequest"] = json!({"group": "directory"});
    scene.settings["policies"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "odd", "paths": ["b/*"], "digestField": "pin"}));
    let second = scene.push("b");
    scene.once().exits(0);
    let pulls = scene.forge.open_pulls();
    for pull in &pulls {
        scene
            .forge
            .person()
            .commit_on(&pull.branch, &[("note.txt", "Mine.")]);
    }
    let third = scene.push("c");
    assert_eq!(scene.once().exits(0).outcomes(), ["update", "held"]);
    assert_eq!(
        scene.forge.read(&pulls[0].branch, "a/values.yaml"),
        with("digest", &third)
    );
    assert_eq!(
        scene.forge.read(&pulls[1].branch, "b/values.yaml"),
        with("pin", &second)
    );
}

#[test]
fn in_a_group_a_site_that_fails_keeps_its_edit_while_another_moves_on() {
    let scene = Scene::new(Kind::GitHub, json!({"group": "policy"}));
    scene.forge.person().commit(&[(
        "db.yaml",
        &deployment(&format!("ghcr.io/acme/db:1@{STALE}")),
    )]);
    let (db, _) = (scene.registry.push("acme/db", "1", "new"), scene.push("b"));
    let pull = scene.proposal();
    scene.registry.meddle(|request, honest| {
        if request.reference == "1" {
            Reply::new(404)
        } else {
            honest
        }
    });
    let third = scene.push("c");
    assert_eq!(scene.once().exits(1).outcomes(), ["failed", "update"]);
    assert!(
        scene.forge.read(&pull.branch, "db.yaml").contains(&db)
            && scene.proposed(&pull).contains(&third)
    );
    scene.quiet().exits(1);
}

#[test]
fn a_file_or_rules_that_do_not_parse_close_nothing() {
    let scene = Scene::new(Kind::GitHub, json!({}));
    scene.push("b");
    scene.proposal();
    scene
        .forge
        .person()
        .commit(&[("web.yaml", "image: [unclosed")]);
    scene.quiet().exits(1);
    scene
        .forge
        .person()
        .commit(&[("web.yaml", "{}"), (".tagpin.yaml", "nonsense: true")]);
    scene.quiet().exits(1);
}

#[test]
fn a_closed_window_keeps_the_proposal_unarmed_and_a_failed_gate_withdraws_it() {
    let mut scene = Scene::new(Kind::GitHub, json!({"autoMerge": true}));
    scene.forge.require_check();
    scene.policy()["platforms"] = json!(["linux/amd64"]);
    let second = scene.push("b");
    let pull = scene.proposal();
    assert!(
        pull.auto_merge && pull.body.contains("✓ `platforms`"),
        "{}",
        pull.body
    );
    scene.policy()["window"] = "0 0 29 2 *".into();
    scene.push("c");
    assert_eq!(
        (scene.proposal().auto_merge, scene.proposed(&pull)),
        (false, pinned(&second))
    );
    scene.quiet().exits(0);
    scene.policy()["platforms"] = json!(["linux/s390x"]);
    scene.once().exits(0);
    assert!(
        scene.forge.open_pulls().is_empty()
            && scene.forge.pulls()[0].comments[0].contains("linux/s390x")
    );
}

#[test]
fn a_promotion_says_where_the_digest_stood() {
    let mut scene = Scene::new(Kind::GitHub, json!({}));
    let second = scene.push("b");
    scene
        .forge
        .person()
        .commit(&[("staging/web.yaml", &pinned(&second))]);
    scene.policy()["paths"] = json!(["web.yaml"]);
    scene.policy()["promote"] = json!({"from": ["staging/**"], "after": "1s"});
    crate::support::process::until("it is proposed", || {
        scene.once().exits(0).outcomes()[1] == "update"
    });
    let body = scene.forge.open_pulls().remove(0).body;
    let verdict = body
        .lines()
        .find(|line| line.contains("`promote`"))
        .unwrap_or_default();
    assert!(
        verdict.contains("staging/") && verdict.contains("since"),
        "{body}"
    );
    scene.quiet().exits(0);
}

#[test]
fn a_promotion_is_withdrawn_if_staging_goes_back_past_it_or_a_person_sets_the_target() {
    for path in ["staging/web.yaml", "web.yaml"] {
        let mut scene = Scene::new(Kind::GitHub, json!({}));
        let [good, middle, bad] = ["b", "c", "d"].map(|letter| pinned(&scene.push(letter)));
        scene.policy()["paths"] = json!(["web.yaml"]);
        scene.policy()["promote"] = json!({"from": ["staging/**"]});
        scene.forge.person().commit(&[("staging/web.yaml", &good)]);
        scene
            .forge
            .person()
            .commit(&[("staging/web.yaml", &middle)]);
        scene.proposal();
        scene.policy()["promote"]["after"] = json!("1h");
        scene.forge.person().commit(&[("staging/web.yaml", &bad)]);
        scene.proposal();
        scene.forge.person().commit(&[(path, &good)]);
        scene.once().exits(0);
        assert!(scene.forge.open_pulls().is_empty(), "{path}");
    }
}

#[test]
fn an_image_that_cannot_be_compared_is_proposed_and_described_once_it_can_be() {
    let scene = Scene::new(Kind::GitHub, json!({}));
    scene.push("b");
    scene.registry.meddle(|request, honest| {
        if request.kind == "blobs" {
            Reply::new(403)
        } else {
            honest
        }
    });
    assert!(scene.proposal().body.contains("Not compared"));
    scene.quiet().exits(0);
    scene.registry.behave();
    assert!(scene.proposal().body.contains("/compare/"));
    scene.registry.take_requests();
    scene.quiet().exits(0);
    assert_eq!(scene.registry.count("blobs"), 0);
}

#[test]
fn labels_that_failed_are_added_by_the_next_pass_and_the_site_does_not_fail() {
    let scene = Scene::new(Kind::GitHub, json!({"labels": ["images"]}));
    scene.push("b");
    scene
        .forge
        .front()
        .fail("POST /labels", 1, Fault::Status(403));
    assert_eq!(scene.once().exits(1).outcomes(), ["update"]);
    assert_eq!(scene.proposal().labels, ["images"]);
}

#[test]
fn two_entries_on_one_branch_keep_their_own_pull_requests() {
    let mut scene = Scene::new(Kind::GitHub, json!({}));
    scene
        .forge
        .person()
        .commit(&[("other.yaml", &pinned(&scene.first))]);
    scene.push("b");
    for include in ["web.yaml", "other.yaml"] {
        scene.settings["repositories"][0]["include"] = json!([include]);
        scene.once().exits(0);
    }
    assert_eq!(scene.forge.open_pulls().len(), 2);
    scene.settings["repositories"][0]["include"] = json!(["web.yaml"]);
    scene.quiet().exits(0);
}

#[test]
fn a_dry_run_sees_the_limit_and_writes_nothing() {
    let scene = Scene::new(Kind::GitHub, json!({"maxOpen": 1}));
    scene
        .forge
        .person()
        .commit(&[("z.yaml", &deployment("ghcr.io/acme/db:1"))]);
    scene.push("b");
    let (before, config) = (scene.branches(), scene.world.config(scene.settings.clone()));
    let ran = scene.world.tagpin(&[
        "run",
        "--once",
        "--dry-run",
        "--config",
        &config,
        "--format",
        "json",
    ]);
    assert_eq!(ran.exits(0).says("maxOpen").outcomes(), ["update", "held"]);
    assert_eq!(
        (scene.branches(), scene.forge.front().writes()),
        (before, 0)
    );
}

#[test]
fn without_a_forge_the_site_fails_and_says_what_to_add() {
    let mut fleet = Fleet::new(&[("web.yaml", &deployment(APP))]);
    fleet.settings["policies"] = json!([{"name": "reviewed", "publish": "pullRequest"}]);
    assert_eq!(
        fleet.once().exits(1).says("add `forge:").outcomes(),
        ["failed"]
    );
    assert_eq!(fleet.remote.pushes(), 0);
}

#[test]
fn an_edit_that_a_reviewer_reverted_is_not_made_again_but_a_newer_one_is() {
    let scene = Scene::new(Kind::GitHub, json!({"group": "policy"}));
    let person = scene.forge.person();
    person.commit(&[(
        "db.yaml",
        &deployment(&format!("ghcr.io/acme/db:1@{STALE}")),
    )]);
    let (db, second) = (scene.registry.push("acme/db", "1", "new"), scene.push("b"));
    let pull = scene.proposal();
    let stays_at = |digest: &str| {
        person.commit_on(&pull.branch, &[("web.yaml", &pinned(digest))]);
        let (head, body) = (scene.head(&pull), scene.proposal().body);
        assert!(
            body.starts_with("> **tagpin cannot") && body.contains("take the update of"),
            "{body}"
        );
        assert_eq!(scene.head(&pull), head);
        assert_eq!(scene.quiet().exits(0).outcomes(), ["held", "held"]);
    };
    stays_at(&scene.first);
    let third = scene.push("c");
    assert!(!scene.proposal().body.starts_with("> **tagpin"));
    assert!(
        scene.proposed(&pull).contains(&third)
            && scene.forge.read(&pull.branch, "db.yaml").contains(&db)
    );
    stays_at(&second);

    // Here it is the registry that goes back, to a digest that the branch once had.
    scene.push("d");
    scene.proposal();
    scene.push("b");
    assert_eq!(scene.proposed(&scene.proposal()), pinned(&second));
}

#[test]
fn a_conflict_on_a_persons_branch_is_told_until_it_is_resolved() {
    let scene = Scene::new(Kind::GitHub, json!({}));
    scene.push("b");
    let (pull, person) = (scene.proposal(), scene.forge.person());
    person.commit_on(&pull.branch, &[("note.txt", "Mine.")]);
    let apart = format!("# Far from the image.\n{}", pinned(&scene.first));
    person.commit(&[("web.yaml", &apart)]);
    scene.quiet().exits(0);
    person.commit(&[(
        "web.yaml",
        &apart.replace(&scene.first, &format!("{} # Beside it.", scene.first)),
    )]);
    assert!(
        scene
            .proposal()
            .body
            .contains("conflicts with the base branch")
    );
    assert_eq!(scene.quiet().exits(0).outcomes(), ["held"]);

    person.checkout(&pull.branch);
    person.git(&["merge", "-q", "--no-edit", "-X", "ours", "origin/main"]);
    person.git(&["push", "-q", "origin", "HEAD"]);
    assert_eq!(scene.proposal().body, pull.body);
}

#[test]
fn a_held_proposal_is_withdrawn_once_the_rule_forbids_its_tag() {
    let mut scene = Scene::new(Kind::GitHub, json!({}));
    scene.policy()["tags"] = json!({"bump": "minor"});
    let [old, _] = ["1.0.0", "1.1.0"].map(|tag| scene.registry.push("acme/app", tag, ""));
    scene.forge.person().commit(&[(
        "web.yaml",
        &deployment(&format!("ghcr.io/acme/app:1.0.0@{old}")),
    )]);
    scene.proposal();
    scene.policy()["minAge"] = "1h".into();
    scene.registry.push("acme/app", "1.1.1", "");
    scene.proposal();
    scene.policy()["tags"]["exclude"] = json!(["^1.1.0$"]);
    assert_eq!(scene.once().exits(0).outcomes(), ["held"]);
    assert!(
        scene.forge.open_pulls().is_empty()
            && scene.forge.pulls()[0].comments[0].contains("no longer allows")
    );
}

#[test]
fn auto_merge_is_off_while_the_repositorys_own_rules_are_invalid() {
    let scene = Scene::new(Kind::GitHub, json!({"autoMerge": true}));
    scene.forge.require_check();
    scene.push("b");
    assert!(scene.proposal().auto_merge);
    scene
        .forge
        .person()
        .commit(&[(".tagpin.yaml", "nonsense: true")]);
    scene.once().exits(1);
    assert!(!scene.forge.open_pulls()[0].auto_merge);
    scene.quiet().exits(1);
    scene.forge.person().revert_tip();
    assert!(scene.proposal().auto_merge);
}

#[test]
fn explain_says_that_it_does_not_know_the_pull_requests() {
    let mut scene = Scene::new(Kind::GitHub, json!({}));
    for publish in ["pullRequest", "push"] {
        *scene.policy() = json!({"name": "all", "publish": publish});
        let args = [
            "explain",
            APP,
            "--config",
            &scene.world.config(scene.settings.clone()),
        ];
        let text = scene
            .world
            .tagpin_in(&scene.forge.person().work, &args)
            .exits(0)
            .text();
        assert_eq!(
            text.contains("asks the forge"),
            publish == "pullRequest",
            "{text}"
        );
    }
}
