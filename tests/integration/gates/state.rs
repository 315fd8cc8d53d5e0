//! The state ref.

use serde_json::json;

use super::{STATE, Scene, pinned};
use crate::support::gitea::Project;
use crate::support::process::{succeed, until};

#[test]
fn it_is_written_only_on_a_change_and_its_history_does_not_grow() {
    let scene = Scene::new(json!({"minAge": "2h"}));
    let remote = &scene.fleet.remote;
    scene.expect("current", &scene.first);
    scene.push("second");
    scene.fleet.run(&["--dry-run"]).exits(0).says("held");
    assert_eq!(remote.pushes(), 0);
    for content in ["second", "second", "third", "third"] {
        scene.push(content);
        scene.expect("held", &scene.first);
    }
    assert_eq!((remote.pushes(), remote.git(&["rev-list", "--count", STATE]).trim()), (2, "1"));
    scene.let_hours_pass(3);
    scene.fleet.run(&["--dry-run"]).exits(0).says("1 to update");
    assert_eq!(remote.pushes(), 2);
}

#[test]
fn one_that_is_corrupt_or_too_new_is_left_alone_and_holds_only_what_needs_it() {
    for (text, fault) in [("{\"version\": 99}", "version 99"), ("<<<<", "corrupt")] {
        let scene = Scene::with_files(json!({"minAge": "1s", "paths": ["web.yaml"]}), &["web.yaml", "plain.yaml"]);
        scene.set_state(text);
        let second = scene.push("second");
        let reason = scene.expect("held", &scene.first);
        assert!(reason.contains(fault) && reason.contains("git push origin --delete"), "{reason}");
        assert_eq!(scene.fleet.remote.read("plain.yaml"), pinned(&second));
        assert_eq!(scene.fleet.remote.git(&["show", &format!("{STATE}:state.json")]), text);
    }
}

#[test]
fn a_time_in_the_future_restarts_the_wait() {
    let scene = Scene::new(json!({"minAge": "2h"}));
    let second = scene.push("second");
    scene.expect("held", &scene.first);
    scene.let_hours_pass(-1000);
    scene.expect("held", &scene.first);
    scene.let_hours_pass(3);
    scene.expect("update", &second);
}

#[test]
fn a_race_keeps_what_the_rival_wrote() {
    let scene = Scene::new(json!({"minAge": "2h"}));
    scene.push("second");
    let hold =
        json!({"path": "a", "image": "a.example/b", "left": {"tag": "1"}, "commit": "1".repeat(40), "author": "A"});
    scene.set_state(&json!({"version": 1, "branches": {"other": {"takenBack": [hold]}}}).to_string());
    let rivals = scene.fleet.remote.git(&["rev-parse", STATE]);
    scene.fleet.remote.git(&["update-ref", "-d", STATE]);
    scene
        .fleet
        .remote
        .before_push(move |person| drop(person.git(&["push", "-q", "origin", &format!("{}:{STATE}", rivals.trim())])));
    scene.expect("held", &scene.first);
    let branches = &scene.state()["branches"];
    assert_eq!(
        (&branches["other"]["takenBack"][0], branches["main"]["sightings"].as_array().map(Vec::len)),
        (&hold, Some(1))
    );
}

#[test]
fn the_state_directory_stands_in_where_the_ref_is_refused() {
    let mut scene = Scene::new(json!({"minAge": "1s"}));
    scene.fleet.settings["stateDir"] = json!(scene.fleet.world.folder(&[]));
    let hooks = scene
        .fleet
        .world
        .folder(&[("update", "#!/bin/sh\ncase $1 in refs/heads/*) ;; *) echo branches only; exit 1;; esac\n")]);
    succeed(scene.fleet.world.command("chmod").arg("+x").arg(hooks.join("update")));
    scene.fleet.remote.git(&["config", "core.hooksPath", hooks.to_str().unwrap()]);
    let second = scene.push("second");
    scene.fleet.once().exits(0).says("branches only").says("the state directory stands in");
    until("the wait ends", || scene.fleet.once().exits(0).outcomes() == ["update"]);
    assert_eq!(scene.fleet.remote.read("web.yaml"), pinned(&second));
    assert_eq!(scene.fleet.remote.git(&["for-each-ref", "refs/tagpin"]), "");
}

#[test]
fn real_gitea_keeps_the_sightings_and_serves_the_history() {
    let mut scene = Scene::new(json!({"minAge": "1s"}));
    let project = Project::new(&scene.fleet.world, &[("web.yaml", &pinned(&scene.first))]);
    scene.fleet.world.set("TOKEN", &project.gitea.token);
    *scene.fleet.repository() = json!({"name": "fleet", "url": project.url, "auth": {"token": {"env": "TOKEN"}}});
    let second = scene.push("second");
    assert_eq!(scene.fleet.once().exits(0).outcomes(), ["held"]);
    until("the wait ends", || scene.fleet.once().exits(0).outcomes() == ["update"]);
    assert_eq!(project.read("web.yaml"), pinned(&second));
    project.revert_tip();
    scene.fleet.once().exits(0).says("back in commit");
    assert!(project.git(&["ls-remote", "origin"]).contains(STATE));
}
