//! Tests the state ref, in which tagpin remembers rollbacks and sightings between passes. A
//! sighting is the time at which it first saw a digest, and `minAge` counts from there.

use serde_json::{Value, json};

use super::{GateSetup, STATE_REF, pinned, pinned_with_tag};
use crate::support::fake_registry::Image;
use crate::support::fleet::APP;
use crate::support::gitea::Project;
use crate::support::process::{succeed, until};
use crate::support::world::deployment;

#[test]
fn it_is_written_only_on_a_change_and_its_history_does_not_grow() {
    let setup = GateSetup::new(json!({"minAge": "2h"}));
    let remote = &setup.fleet.remote;
    setup.run_expecting("current", &setup.first_digest);
    setup.push_image("second");
    setup.fleet.run(&["--dry-run"]).exits(0).says("held");
    assert_eq!(remote.pushes(), 0);
    for content in ["second", "second", "third", "third"] {
        setup.push_image(content);
        setup.run_expecting("held", &setup.first_digest);
    }
    assert_eq!(remote.pushes(), 2);
    assert_eq!(remote.git(&["rev-list", "--count", STATE_REF]).trim(), "1");
    setup.let_hours_pass(3);
    setup.fleet.run(&["--dry-run"]).exits(0).says("1 to update");
    assert_eq!(remote.pushes(), 2);
}

#[test]
fn one_that_is_corrupt_or_too_new_is_left_alone_is_reported_and_holds_only_what_needs_it() {
    for (text, fault) in [("{\"version\": 99}", "version 99"), ("<<<<", "corrupt")] {
        let setup = GateSetup::with_files(
            json!({"minAge": "1s", "paths": ["web.yaml"]}),
            &["web.yaml", "plain.yaml"],
        );
        setup.set_state(text);
        let second = setup.push_image("second");
        let ran = setup.fleet.once().exits(0);
        assert_eq!(ran.outcomes(), ["update", "held"]);
        let report = ran.json();
        let reason = report["sites"][1]["reason"].to_string();
        let problem = report["problems"][0]["message"].to_string();
        for words in [reason, problem] {
            assert!(words.contains(fault), "{words}");
            assert!(words.contains("git push origin --delete"), "{words}");
        }
        assert_eq!(setup.fleet.remote.read("plain.yaml"), pinned(&second));
        assert_eq!(setup.state_text(), text);
    }
}

#[test]
fn a_time_in_the_future_restarts_the_wait() {
    let setup = GateSetup::new(json!({"minAge": "2h"}));
    let second = setup.push_image("second");
    setup.run_expecting("held", &setup.first_digest);
    setup.let_hours_pass(-1000);
    setup.run_expecting("held", &setup.first_digest);
    setup.let_hours_pass(3);
    setup.run_expecting("update", &second);
}

#[test]
fn a_race_keeps_what_the_rival_wrote() {
    let setup = GateSetup::new(json!({"minAge": "2h"}));
    setup.push_image("second");
    let hold = json!({
        "path": "a",
        "image": "a.example/b",
        "left": {"tag": "1"},
        "commit": "1".repeat(40),
        "author": "A",
    });
    let rivals_state = json!({"version": 1, "branches": {"other": {"takenBack": [hold]}}});
    setup.set_state(&rivals_state.to_string());
    // The rival's state is taken off the remote, and comes back just before tagpin's push.
    let rivals = setup.fleet.remote.git(&["rev-parse", STATE_REF]);
    setup.fleet.remote.git(&["update-ref", "-d", STATE_REF]);
    setup.fleet.remote.before_push(move |person| {
        let refspec = format!("{}:{STATE_REF}", rivals.trim());
        person.git(&["push", "-q", "origin", &refspec]);
    });
    setup.run_expecting("held", &setup.first_digest);
    let branches = &setup.state()["branches"];
    assert_eq!(branches["other"]["takenBack"][0], hold);
    assert_eq!(branches["main"]["sightings"].as_array().unwrap().len(), 1);
}

#[test]
fn the_state_directory_stands_in_where_the_ref_is_refused() {
    let mut setup = GateSetup::new(json!({"minAge": "1s"}));
    setup.fleet.settings["stateDir"] = json!(setup.fleet.world.folder(&[]));
    let hooks = setup.fleet.world.folder(&[(
        "update",
        "#!/bin/sh\ncase $1 in refs/heads/*) ;; *) echo branches only; exit 1;; esac\n",
    )]);
    let mut chmod = setup.fleet.world.command("chmod");
    succeed(chmod.arg("+x").arg(hooks.join("update")));
    setup
        .fleet
        .remote
        .git(&["config", "core.hooksPath", hooks.to_str().unwrap()]);
    let second = setup.push_image("second");
    setup
        .fleet
        .once()
        .exits(0)
        .says("branches only")
        .says("kept in the state directory instead");
    until("the wait ends", || {
        setup.fleet.once().exits(0).outcomes() == ["update"]
    });
    assert_eq!(setup.fleet.remote.read("web.yaml"), pinned(&second));
    assert_eq!(setup.fleet.remote.git(&["for-each-ref", "refs/tagpin"]), "");
}

#[test]
fn real_gitea_keeps_the_sightings_and_serves_the_history() {
    let mut setup = GateSetup::new(json!({"minAge": "1s"}));
    let project = Project::new(
        &setup.fleet.world,
        &[("web.yaml", &pinned(&setup.first_digest))],
    );
    setup.fleet.world.set("TOKEN", &project.gitea.token);
    *setup.fleet.repository() =
        json!({"name": "fleet", "url": project.url, "auth": {"token": {"env": "TOKEN"}}});
    let second = setup.push_image("second");
    assert_eq!(setup.fleet.once().exits(0).outcomes(), ["held"]);
    until("the wait ends", || {
        setup.fleet.once().exits(0).outcomes() == ["update"]
    });
    assert_eq!(project.read("web.yaml"), pinned(&second));
    project.revert_tip();
    setup.fleet.once().exits(0).says("to deploy it now");
    assert!(project.git(&["ls-remote", "origin"]).contains(STATE_REF));
}

/// `web.yaml` is under `policy` and waits two hours. No policy selects `dev.yaml`, which pins the
/// same image.
fn with_unselected_site(mut policy: Value) -> GateSetup {
    let mut setup = GateSetup::with_files(json!({}), &["web.yaml", "dev.yaml"]);
    policy["name"] = json!("careful");
    policy["paths"] = json!(["web.yaml"]);
    policy["minAge"] = json!("2h");
    setup.fleet.settings["policies"] = json!([policy]);
    setup
}

#[test]
fn a_retracted_digest_is_not_taken_even_where_its_sighting_is_kept_for_another_site() {
    let setup = with_unselected_site(json!({"allowSuperseded": true}));
    let dev = setup.fleet.registry.push("acme/app", "dev", "");
    setup.commit("dev.yaml", &pinned(&dev));
    setup.push_image("retracted");
    setup.run_expecting("held", &setup.first_digest);
    setup.push_image("first");
    setup.run_expecting("current", &setup.first_digest);
    setup.let_hours_pass(3);
    setup.push_image("third");
    setup.run_expecting("held", &setup.first_digest);
}

#[test]
fn sightings_are_kept_for_an_unselected_site_only_while_it_may_be_waiting() {
    let setup = with_unselected_site(json!({}));
    let has_sightings = || setup.state()["branches"] != json!({});
    let update = |pinned: &str, content| {
        let digest = setup.push_image(content);
        setup.run_expecting("held", pinned);
        setup.let_hours_pass(3);
        setup.run_expecting("update", &digest);
        digest
    };
    let second = update(&setup.first_digest, "second");
    assert!(has_sightings());
    setup.let_hours_pass(91 * 24);
    setup.run_expecting("current", &second);
    assert!(!has_sightings());

    let third = update(&second, "third");
    setup.commit("dev.yaml", &pinned(&third));
    setup.run_expecting("current", &third);
    assert!(!has_sightings());

    setup.commit("dev.yaml", &deployment(APP));
    update(&third, "fourth");
    assert!(!has_sightings());
}

#[test]
fn a_passing_mistake_in_a_file_restarts_no_wait() {
    let setup = GateSetup::new(json!({"minAge": "2h"}));
    let second = setup.push_image("second");
    setup.run_expecting("held", &setup.first_digest);
    setup.let_hours_pass(3);
    for mistake in [
        pinned(&setup.first_digest) + "  x: [\n",
        pinned(&setup.first_digest[..20]),
    ] {
        setup.commit("web.yaml", &mistake);
        setup.fleet.once().exits(1);
    }
    setup.commit("web.yaml", &pinned(&setup.first_digest));
    setup.run_expecting("update", &second);
}

#[test]
fn a_tag_comes_of_age_however_many_newer_ones_outrank_it() {
    for rule in [
        json!({"numerical": "asc"}),
        json!({"newest": "created", "pattern": "^1"}),
    ] {
        let setup = GateSetup::new(json!({"minAge": "2h", "allowSuperseded": true, "tags": rule}));
        let release = |number: u32| {
            let config = json!({"created": format!("2{number}-01-01T00:00:00Z")});
            let image = Image {
                config,
                ..Default::default()
            };
            setup
                .fleet
                .registry
                .push_image("acme/app", &number.to_string(), &image)
        };
        let first = release(100);
        setup.commit("web.yaml", &pinned_with_tag("100", &first));
        let oldest = release(101);
        for newer_tags in [0, 12] {
            for number in 102..102 + newer_tags {
                release(number);
            }
            setup.run_expecting_at("web.yaml", "held", &format!("100@{first}"));
            setup.let_hours_pass(1);
        }
        setup.run_expecting_at("web.yaml", "update", &format!("101@{oldest}"));
    }
}
