//! `git revert` is the rollback.

use serde_json::json;

use super::{Scene, pinned, versioned};
use crate::support::fleet::{APP, Fleet};
use crate::support::git_server::{Ask, Fault};
use crate::support::process::until;
use crate::support::world::{STALE, deployment, write_files};

/// A scene in which the daemon has just written a bad image, and that image's digest.
fn bad_update() -> (Scene, String) {
    let scene = Scene::new(json!({}));
    let bad = scene.push("bad");
    scene.expect("update", &bad);
    scene.fleet.remote.checkout("main");
    (scene, bad)
}

#[test]
fn a_rollback_holds_however_it_reaches_the_branch_and_the_next_digest_flows() {
    let ways: [&[&[&str]]; 4] = [
        &[&["revert", "--no-edit", "HEAD"]],
        &[
            &["checkout", "HEAD~", "--", "web.yaml"],
            &["commit", "-m", "Go back"],
        ],
        &[
            &["switch", "-c", "fix"],
            &["revert", "--no-edit", "HEAD"],
            &["switch", "main"],
            &["merge", "--no-ff", "--no-edit", "fix"],
        ],
        &[
            &["switch", "-c", "fix"],
            &["revert", "--no-edit", "HEAD"],
            &["switch", "main"],
            &["merge", "--squash", "fix"],
            &["commit", "-m", "Fix the shop (#7)"],
        ],
    ];
    for commands in ways {
        let (scene, _) = bad_update();
        let person = &scene.fleet.remote.person;
        commands
            .iter()
            .for_each(|command| drop(person.git(command)));
        person.git(&["push", "-q", "origin", "HEAD:main"]);
        let commit = scene.fleet.remote.tip();
        scene.fleet.remote.bury(3);
        let reason = scene.expect("held", &scene.first);
        assert!(
            reason.contains(&commit[..7]) && reason.contains("next new digest"),
            "{reason}"
        );
        scene.expect("update", &scene.push("fixed"));
    }
}

#[test]
fn a_rollback_follows_its_file_through_renames_and_binds_no_other() {
    let (scene, bad) = bad_update();
    let remote = &scene.fleet.remote;
    remote.revert_tip();
    remote.person.git(&["mv", "web.yaml", "moved.yaml"]);
    remote.push_staged("main");
    remote.commit(&[("other.yaml", &pinned(&scene.first))]);
    remote.person.git(&["mv", "moved.yaml", "shop.yaml"]);
    std::fs::write(
        remote.work.join("shop.yaml"),
        format!("# edited too\n{}", pinned(&scene.first)),
    )
    .unwrap();
    remote.person.git(&["add", "-A"]);
    remote.push_staged("main");
    scene.expect_at("shop.yaml", "held", &format!("stable@{}", scene.first));
    assert_eq!(remote.read("other.yaml"), pinned(&bad));
}

#[test]
fn putting_the_image_back_by_hand_releases_it() {
    let (scene, bad) = bad_update();
    scene.fleet.remote.revert_tip();
    scene.expect("held", &scene.first);
    scene.fleet.remote.revert_tip();
    scene.expect("current", &bad);
    scene.expect("update", &scene.push("first"));
    scene.expect("update", &scene.push("bad"));
}

#[test]
fn an_edit_forward_or_a_dropped_digest_is_no_rollback_but_a_reverted_first_pin_is() {
    let (scene, newest) = bad_update();
    for edit in [pinned(STALE), deployment(APP)] {
        scene.fleet.remote.commit(&[("web.yaml", &edit)]);
        scene.expect("update", &newest);
    }
    scene.fleet.remote.revert_tip();
    assert_eq!(scene.fleet.once().exits(0).outcomes(), ["held"]);
}

#[test]
fn a_lowered_tag_holds_every_tag_up_to_the_one_that_was_left() {
    let scene = Scene::new(json!({"tags": {"bump": "minor"}}));
    let Fleet {
        registry, remote, ..
    } = &scene.fleet;
    let [_, low, _, high] =
        ["1.1.0", "1.2.0", "1.4.0", "1.10.0"].map(|tag| registry.push("acme/app", tag, ""));
    remote.commit(&[("web.yaml", &versioned("1.10.0", &high))]);
    remote.commit(&[("web.yaml", &deployment("ghcr.io/acme/app:1.2.0"))]);
    scene.expect_at("web.yaml", "update", &format!("1.2.0@{low}"));
    registry.delete("acme/app", "1.10.0");
    assert!(
        scene
            .expect_at("web.yaml", "held", &format!("1.2.0@{low}"))
            .contains("a tag above 1.10.0")
    );
    let fixed = registry.push("acme/app", "1.10.1", "");
    scene.expect_at("web.yaml", "update", &format!("1.10.1@{fixed}"));
}

#[test]
fn a_rollback_is_found_deep_in_the_history_and_then_remembered_beyond_it() {
    let (scene, _) = bad_update();
    scene.fleet.remote.revert_tip();
    scene.fleet.remote.bury(990);
    scene.expect("held", &scene.first);
    scene.fleet.remote.bury(50);
    scene.expect("held", &scene.first);

    scene.set_state("{");
    assert_eq!(
        scene.fleet.once().exits(0).says("corrupt").outcomes(),
        ["held"]
    );
    scene.set_state(r#"{"version": 1}"#);
    scene.expect("update", &scene.push("bad"));
}

#[test]
fn history_is_fetched_only_for_an_update_and_without_it_nothing_is_written() {
    let mut scene = Scene::new(json!({}));
    scene.fleet.settings["stateDir"] = json!(scene.fleet.world.folder(&[]));
    scene.expect("current", &scene.first);
    let second = scene.push("second");
    scene
        .fleet
        .remote
        .fail(Ask::Download, 1, Fault::Status(403, "no".into()));
    assert!(scene.expect("failed", &scene.first).contains("history"));
    scene.expect("update", &second);
}

#[test]
fn a_running_daemon_notices_a_rollback_among_many_new_commits() {
    let mut scene = Scene::new(json!({}));
    scene.fleet.repository()["schedule"] = json!("1s");
    let bad = scene.push("bad");
    let daemon = scene
        .fleet
        .world
        .start(&["run", "--config", &scene.fleet.config()]);
    until("the bad image lands", || {
        scene.fleet.remote.read("web.yaml").contains(&bad)
    });
    daemon.signal("STOP");
    scene.fleet.remote.revert_tip();
    scene.fleet.remote.bury(40);
    daemon.signal("CONT");
    until("the hold is logged", || {
        daemon.log().contains("back in commit")
    });
    assert_eq!(scene.fleet.remote.read("web.yaml"), pinned(&scene.first));
}

#[test]
fn history_tells_what_stood_where_and_marks_the_rollback() {
    let (scene, bad) = bad_update();
    let Fleet { remote, world, .. } = &scene.fleet;
    remote.revert_tip();
    let revert = remote.tip();
    remote.person.git(&["mv", "web.yaml", "shop.yaml"]);
    remote.push_staged("main");

    let told = world
        .tagpin_in(
            &remote.work,
            &["history", "ghcr.io/acme/app", "--format", "json"],
        )
        .exits(0)
        .json();
    let stays = told["history"].as_array().unwrap().iter();
    let stays: Vec<_> = stays
        .map(|stay| {
            json!([
                stay["path"],
                stay["digest"],
                stay["until"].is_null(),
                stay["rollback"]
            ])
        })
        .collect();
    let first = &scene.first;
    assert_eq!(
        json!(stays),
        json!([
            ["shop.yaml", first, true, true],
            ["shop.yaml", bad, false, false],
            ["shop.yaml", first, false, false]
        ])
    );
    world
        .tagpin_in(&remote.work, &["history", APP])
        .exits(0)
        .says(&revert[..7])
        .says("rollback");
    world
        .tagpin(&["history", APP])
        .exits(2)
        .says("not a git checkout");
}

#[test]
fn going_back_to_an_image_that_was_once_held_is_a_rollback_too() {
    let (scene, bad) = bad_update();
    scene.fleet.remote.revert_tip();
    scene.expect("update", &scene.push("worse"));
    scene.fleet.remote.commit(&[("web.yaml", &pinned(&bad))]);
    scene.expect("held", &bad);
    assert_eq!(
        scene
            .fleet
            .world
            .pin(&scene.fleet.remote.work, &scene.fleet.config())
            .exits(0)
            .outcomes(),
        ["held"]
    );
}

#[test]
fn a_lower_tag_of_the_same_image_is_pinned() {
    let scene = Scene::new(json!({}));
    ["1.2.0", "1.2.1"]
        .iter()
        .for_each(|tag| scene.fleet.registry.tag("acme/app", tag, &scene.first));
    scene
        .fleet
        .remote
        .commit(&[("web.yaml", &versioned("1.2.1", &scene.first))]);
    scene
        .fleet
        .remote
        .commit(&[("web.yaml", &deployment("ghcr.io/acme/app:1.2.0"))]);
    scene.expect_at("web.yaml", "update", &format!("1.2.0@{}", scene.first));
}

#[test]
fn a_superseded_digest_does_not_replace_what_a_person_chose_later() {
    let scene = Scene::new(json!({"minAge": "1h", "allowSuperseded": true}));
    scene.push("second");
    scene.expect("held", &scene.first);
    scene.let_hours_pass(2);
    let hotfix = scene.push("hotfix");
    scene.fleet.remote.commit(&[("web.yaml", &pinned(&hotfix))]);
    scene.push("later");
    scene.expect("held", &hotfix);
}

#[test]
fn a_rollback_in_two_commits_holds_whatever_lies_between() {
    let detours: [fn(&str) -> String; 6] = [
        |good| pinned(good) + "  x: [\n",
        |good| pinned(&good[..20]),
        |good| deployment(&format!("ghcr.io/acme/app@{good}")),
        |_| pinned(STALE),
        |_| deployment(APP),
        |_| deployment("ghcr.io/acme/app:old"),
    ];
    for detour in detours {
        let (scene, _) = bad_update();
        scene
            .fleet
            .remote
            .commit(&[("web.yaml", &detour(&scene.first))]);
        scene
            .fleet
            .remote
            .commit(&[("web.yaml", &pinned(&scene.first))]);
        for _ in 0..2 {
            let reason = scene.expect("held", &scene.first);
            assert!(reason.contains("the next new digest"), "{reason}");
        }
        scene.expect("update", &scene.push("fixed"));
    }
}

#[test]
fn a_first_pin_that_is_reverted_anywhere_on_a_merged_branch_holds() {
    let mut scene = Scene::with_files(json!({}), &[]);
    scene.fleet.repository()["schedule"] = json!("1s");
    let remote = &scene.fleet.remote;
    remote.commit(&[("web.yaml", &deployment(APP))]);
    let daemon = scene
        .fleet
        .world
        .start(&["run", "--config", &scene.fleet.config()]);
    until("it is pinned", || daemon.log().contains("1 current"));
    remote.checkout("main");
    remote.person.git(&["switch", "-c", "fix"]);
    remote.person.git(&["revert", "--no-edit", "HEAD"]);
    remote
        .person
        .git(&["commit", "--allow-empty", "-m", "Add notes"]);
    remote.person.git(&["switch", "main"]);
    remote.person.git(&["merge", "--no-ff", "--no-edit", "fix"]);
    remote.person.git(&["push", "-q", "origin", "HEAD:main"]);
    until("the hold is logged", || {
        daemon.log().contains("back in commit")
    });
    assert_eq!(remote.read("web.yaml"), deployment(APP));
}

#[test]
fn a_rollback_moves_with_a_chart() {
    let mut scene = Scene::with_files(json!({}), &[]);
    scene.fleet.settings["policies"] = json!([{"name": "all"}]);
    let (remote, tag) = (
        &scene.fleet.remote,
        format!("  tag: stable@{}\n", scene.first),
    );
    remote.commit(&[
        (
            "old/values.yaml",
            &format!("image:\n  repository: ghcr.io/acme/app\n{tag}"),
        ),
        ("old/values-prod.yaml", &format!("image:\n{tag}")),
    ]);
    scene.push("bad");
    assert_eq!(scene.fleet.once().exits(0).outcomes(), ["update", "update"]);
    remote.revert_tip();
    remote.person.git(&["mv", "old", "new"]);
    remote.push_staged("main");
    assert_eq!(scene.fleet.once().exits(0).outcomes(), ["held", "held"]);
}

#[test]
fn a_rollback_follows_its_image_out_of_a_file_that_is_split() {
    let rest = (0..30).fold("---\nkind: Other\n".to_owned(), |text, key| {
        format!("{text}key{key}: value\n")
    });
    for rests_path in ["web.yaml", "rest.yaml"] {
        let (scene, bad) = bad_update();
        let remote = &scene.fleet.remote;
        remote.commit(&[("web.yaml", &(pinned(&bad) + &rest))]);
        remote.commit(&[("web.yaml", &(pinned(&scene.first) + &rest))]);
        scene.expect("held", &scene.first);
        remote.person.git(&["rm", "-q", "web.yaml"]);
        write_files(
            &remote.work,
            &[("shop.yaml", &pinned(&scene.first)), (rests_path, &rest)],
        );
        remote.person.git(&["add", "-A"]);
        remote.push_staged("main");
        scene.expect_at("shop.yaml", "held", &format!("stable@{}", scene.first));
    }
}

#[test]
fn a_file_of_one_line_can_be_renamed_and_rolled_back_at_once() {
    let scene = Scene::with_files(json!({}), &[]);
    let (remote, good) = (&scene.fleet.remote, format!("FROM {APP}@{}\n", scene.first));
    remote.commit(&[("a/Dockerfile", &good)]);
    scene.push("bad");
    assert_eq!(scene.fleet.once().exits(0).outcomes(), ["update"]);
    remote.checkout("main");
    remote.person.git(&["mv", "a", "b"]);
    write_files(&remote.work, &[("b/Dockerfile", &good)]);
    remote.person.git(&["add", "-A"]);
    remote.push_staged("main");
    assert_eq!(scene.fleet.once().exits(0).outcomes(), ["held"]);
}

#[test]
fn history_ends_a_stay_with_the_last_site_and_invents_no_tag() {
    let (scene, bad) = bad_update();
    let Fleet { remote, world, .. } = &scene.fleet;
    for second in [
        pinned(&bad),
        deployment(&format!("ghcr.io/acme/app@{}", scene.first)),
    ] {
        remote.commit(&[("web.yaml", &format!("{}---\n{second}", pinned(&bad)))]);
    }
    let told = world
        .tagpin_in(
            &remote.work,
            &["history", "ghcr.io/acme/app", "--format", "json"],
        )
        .exits(0)
        .json();
    let open = told["history"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|stay| stay["until"].is_null());
    let open: Vec<_> = open
        .map(|stay| json!([stay["tag"], stay["digest"]]))
        .collect();
    assert_eq!(
        json!(open),
        json!([[null, scene.first], ["stable", bad], ["stable", bad]])
    );
    world
        .tagpin_in(&remote.work, &["history", "ghcr.io/acme/app"])
        .exits(0)
        .says("no tag");
}

#[test]
fn a_new_file_takes_no_past_of_an_image_that_did_not_move_there() {
    let mut scene = Scene::with_files(json!({}), &[]);
    scene.fleet.settings["policies"] =
        json!([{"name": "all", "images": ["ghcr.io/acme/app"], "paths": ["qa.yaml"]}]);
    let (remote, db) = (&scene.fleet.remote, deployment("ghcr.io/acme/db:1"));
    let second = scene.push("second");
    remote.commit(&[(
        "staging.yaml",
        &format!("{}---\n{db}", pinned(&scene.first)),
    )]);
    remote.commit(&[("staging.yaml", &format!("{}---\n{db}", pinned(&second)))]);
    remote.commit(&[
        ("staging.yaml", &pinned(&second)),
        ("qa.yaml", &format!("{}---\n{db}", pinned(&scene.first))),
    ]);
    scene.fleet.once().exits(0);
    assert!(remote.read("qa.yaml").contains(&second));
}

#[test]
fn a_revert_of_something_else_on_a_merged_branch_leaves_a_fresh_pin_free() {
    let scene = Scene::with_files(json!({}), &[]);
    let remote = &scene.fleet.remote;
    remote.commit(&[("web.yaml", &deployment(APP))]);
    scene.fleet.once().exits(0);
    remote.checkout("main");
    let commit = |text: &str| {
        write_files(&remote.work, &[("web.yaml", text)]);
        remote.person.git(&["commit", "-am", "Edit"]);
    };
    remote.person.git(&["switch", "-c", "fix"]);
    commit(&(pinned(&scene.first) + "# A note.\n"));
    remote.person.git(&["revert", "--no-edit", "HEAD"]);
    commit(&deployment(APP));
    remote.person.git(&["switch", "main"]);
    remote.person.git(&["merge", "--no-ff", "--no-edit", "fix"]);
    remote.person.git(&["push", "-q", "origin", "HEAD:main"]);
    scene.expect("update", &scene.first);
}
