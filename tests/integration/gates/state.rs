//! The state ref.

use serde_json::json;

use super::{STATE, Scene, pinned, versioned};
use crate::support::fleet::APP;
use crate::support::gitea::Project;
use crate::support::process::{succeed, until};
use crate::support::world::deployment;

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
    assert_eq!(
        (
            remote.pushes(),
            remote.git(&["rev-list", "--count", STATE]).trim()
        ),
        (2, "1")
    );
    scene.let_hours_pass(3);
    scene.fleet.run(&["--dry-run"]).exits(0).says("1 to update");
    assert_eq!(remote.pushes(), 2);
}

#[test]
fn one_that_is_corrupt_or_too_new_is_left_alone_is_reported_and_holds_only_what_needs_it() {
    for (text, fault) in [("{\"version\": 99}", "version 99"), ("<<<<", "corrupt")] {
        let scene = Scene::with_files(
            json!({"minAge": "1s", "paths": ["web.yaml"]}),
            &["web.yaml", "plain.yaml"],
        );
        scene.set_state(text);
        let second = scene.push("second");
        let ran = scene.fleet.once().exits(0);
        assert_eq!(ran.outcomes(), ["update", "held"]);
        for words in [
            &ran.json()["sites"][1]["reason"],
            &ran.json()["problems"][0]["message"],
        ]
        .map(|it| it.to_string())
        {
            assert!(
                words.contains(fault) && words.contains("git push origin --delete"),
                "{words}"
            );
        }
        assert_eq!(scene.fleet.remote.read("plain.yaml"), pinned(&second));
        assert_eq!(
            scene
                .fleet
                .remote
                .git(&["show", &format!("{STATE}:state.json")]),
            text
        );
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
    let hold = json!({"path": "a", "image": "a.example/b", "left": {"tag": "1"}, "commit": "1".repeat(40), "author": "A"});
    scene.set_state(
        &json!({"version": 1, "branches": {"other": {"takenBack": [hold]}}}).to_string(),
    );
    let rivals = scene.fleet.remote.git(&["rev-parse", STATE]);
    scene.fleet.remote.git(&["update-ref", "-d", STATE]);
    scene.fleet.remote.before_push(move |person| {
        drop(person.git(&[
            "push",
            "-q",
            "origin",
            &format!("{}:{STATE}", rivals.trim()),
        ]))
    });
    scene.expect("held", &scene.first);
    let branches = &scene.state()["branches"];
    assert_eq!(
        (
            &branches["other"]["takenBack"][0],
            branches["main"]["sightings"].as_array().map(Vec::len)
        ),
        (&hold, Some(1))
    );
}

#[test]
fn the_state_directory_stands_in_where_the_ref_is_refused() {
    let mut scene = Scene::new(json!({"minAge": "1s"}));
    scene.fleet.settings["stateDir"] = json!(scene.fleet.world.folder(&[]));
    let hooks = scene.fleet.world.folder(&[(
        "update",
        "#!/bin/sh\ncase $1 in refs/heads/*) ;; *) echo branches only; exit 1;; esac\n",
    )]);
    succeed(
        scene
            .fleet
            .world
            .command("chmod")
            .arg("+x")
            .arg(hooks.join("update")),
    );
    scene
        .fleet
        .remote
        .git(&["config", "core.hooksPath", hooks.to_str().unwrap()]);
    let second = scene.push("second");
    scene
        .fleet
        .once()
        .exits(0)
        .says("branches only")
        .says("the state directory stands in");
    until("the wait ends", || {
        scene.fleet.once().exits(0).outcomes() == ["update"]
    });
    assert_eq!(scene.fleet.remote.read("web.yaml"), pinned(&second));
    assert_eq!(scene.fleet.remote.git(&["for-each-ref", "refs/tagpin"]), "");
}

#[test]
fn real_gitea_keeps_the_sightings_and_serves_the_history() {
    let mut scene = Scene::new(json!({"minAge": "1s"}));
    let project = Project::new(&scene.fleet.world, &[("web.yaml", &pinned(&scene.first))]);
    scene.fleet.world.set("TOKEN", &project.gitea.token);
    *scene.fleet.repository() =
        json!({"name": "fleet", "url": project.url, "auth": {"token": {"env": "TOKEN"}}});
    let second = scene.push("second");
    assert_eq!(scene.fleet.once().exits(0).outcomes(), ["held"]);
    until("the wait ends", || {
        scene.fleet.once().exits(0).outcomes() == ["update"]
    });
    assert_eq!(project.read("web.yaml"), pinned(&second));
    project.revert_tip();
    scene.fleet.once().exits(0).says("back in commit");
    assert!(project.git(&["ls-remote", "origin"]).contains(STATE));
}

/// `web.yaml` waits, and no policy selects `dev.yaml`.
fn with_bystander(mut policy: serde_json::Value) -> Scene {
    let mut scene = Scene::with_files(json!({}), &["web.yaml", "dev.yaml"]);
    (policy["name"], policy["paths"], policy["minAge"]) =
        (json!("careful"), json!(["web.yaml"]), json!("2h"));
    scene.fleet.settings["policies"] = json!([policy]);
    scene
}

#[test]
fn a_retracted_digest_is_not_taken_even_where_its_sighting_is_kept_for_another_site() {
    let scene = with_bystander(json!({"allowSuperseded": true}));
    scene.fleet.remote.commit(&[(
        "dev.yaml",
        &pinned(&scene.fleet.registry.push("acme/app", "dev", "")),
    )]);
    scene.push("retracted");
    scene.expect("held", &scene.first);
    scene.push("first");
    scene.expect("current", &scene.first);
    scene.let_hours_pass(3);
    scene.push("third");
    scene.expect("held", &scene.first);
}

#[test]
fn sightings_are_kept_for_an_unselected_site_only_while_it_may_be_waiting() {
    let scene = with_bystander(json!({}));
    let has_sightings = || scene.state()["branches"] != json!({});
    let update = |pinned: &str, content| {
        let digest = scene.push(content);
        scene.expect("held", pinned);
        scene.let_hours_pass(3);
        scene.expect("update", &digest);
        digest
    };
    let second = update(&scene.first, "second");
    assert!(has_sightings());
    scene.let_hours_pass(91 * 24);
    scene.expect("current", &second);
    assert!(!has_sightings());

    let third = update(&second, "third");
    scene.fleet.remote.commit(&[("dev.yaml", &pinned(&third))]);
    scene.expect("current", &third);
    assert!(!has_sightings());

    scene.fleet.remote.commit(&[("dev.yaml", &deployment(APP))]);
    update(&third, "fourth");
    assert!(!has_sightings());
}

#[test]
fn a_passing_mistake_in_a_file_restarts_no_wait() {
    let scene = Scene::new(json!({"minAge": "2h"}));
    let second = scene.push("second");
    scene.expect("held", &scene.first);
    scene.let_hours_pass(3);
    for mistake in [
        pinned(&scene.first) + "  x: [\n",
        pinned(&scene.first[..20]),
    ] {
        scene.fleet.remote.commit(&[("web.yaml", &mistake)]);
        scene.fleet.once().exits(1);
    }
    scene
        .fleet
        .remote
        .commit(&[("web.yaml", &pinned(&scene.first))]);
    scene.expect("update", &second);
}

#[test]
fn a_tag_comes_of_age_however_many_newer_ones_outrank_it() {
    for rule in [
        json!({"numerical": "asc"}),
        json!({"newest": "created", "pattern": "^1"}),
    ] {
        let scene = Scene::new(json!({"minAge": "2h", "allowSuperseded": true, "tags": rule}));
        let release = |number: u32| {
            let config = json!({"created": format!("2{number}-01-01T00:00:00Z")});
            let image = crate::support::fake_registry::Image {
                config,
                ..Default::default()
            };
            scene
                .fleet
                .registry
                .push_image("acme/app", &number.to_string(), &image)
        };
        let first = release(100);
        scene
            .fleet
            .remote
            .commit(&[("web.yaml", &versioned("100", &first))]);
        let oldest = release(101);
        for flood in [0, 12] {
            (102..102 + flood).for_each(|number| drop(release(number)));
            scene.expect_at("web.yaml", "held", &format!("100@{first}"));
            scene.let_hours_pass(1);
        }
        scene.expect_at("web.yaml", "update", &format!("101@{oldest}"));
    }
}
