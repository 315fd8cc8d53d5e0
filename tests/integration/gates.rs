//! What holds an update back, and what git remembers. Unless a test says otherwise, each pass starts with an empty
//! state directory.

mod promotion;
mod rollback;
mod state;

use chrono::{DateTime, TimeDelta, Timelike, Utc};
use serde_json::{Value, json};

use crate::support::fake_registry::{Image, Reply};
use crate::support::fleet::{APP, Fleet};
use crate::support::process::until;
use crate::support::world::deployment;

const STATE: &str = "refs/tagpin/state";

/// One pinned image under one policy.
struct Scene {
    fleet: Fleet,
    first: String,
}

impl Scene {
    fn new(policy: Value) -> Self {
        Self::with_files(policy, &["web.yaml"])
    }

    fn with_files(mut policy: Value, paths: &[&str]) -> Self {
        let mut fleet = Fleet::new(&[("README", "")]);
        policy["name"] = json!("careful");
        fleet.settings["policies"] = json!([{"name": "all"}, policy]);
        let scene = Self {
            first: fleet.registry.push("acme/app", "stable", "first"),
            fleet,
        };
        let text = pinned(&scene.first);
        scene.fleet.remote.commit(
            &paths
                .iter()
                .map(|path| (*path, text.as_str()))
                .collect::<Vec<_>>(),
        );
        scene
    }

    fn push(&self, content: &str) -> String {
        self.fleet.registry.push("acme/app", "stable", content)
    }

    /// Makes a pass, and gives the reason for the outcome.
    #[track_caller]
    fn expect(&self, outcome: &str, digest: &str) -> String {
        self.expect_at("web.yaml", outcome, &format!("stable@{digest}"))
    }

    #[track_caller]
    fn expect_at(&self, path: &str, outcome: &str, pin: &str) -> String {
        let report = self
            .fleet
            .once()
            .exits(i32::from(outcome == "failed"))
            .json();
        let site = report["sites"]
            .as_array()
            .unwrap()
            .iter()
            .find(|site| site["path"] == path)
            .unwrap();
        assert_eq!(site["outcome"], outcome, "{}", site["reason"]);
        assert!(
            self.fleet
                .remote
                .read(path)
                .contains(&format!("acme/app:{pin} ")),
            "{}",
            self.fleet.remote.read(path)
        );
        site["reason"].as_str().unwrap().into()
    }

    fn state(&self) -> Value {
        serde_json::from_str(
            &self
                .fleet
                .remote
                .git(&["show", &format!("{STATE}:state.json")]),
        )
        .unwrap()
    }

    fn set_state(&self, text: &str) {
        let person = &self.fleet.remote.person;
        let blob = person.git(&[
            "hash-object",
            "-w",
            self.fleet
                .world
                .folder(&[("s", text)])
                .join("s")
                .to_str()
                .unwrap(),
        ]);
        person.git(&["read-tree", "--empty"]);
        person.git(&[
            "update-index",
            "--add",
            "--cacheinfo",
            &format!("100644,{},state.json", blob.trim()),
        ]);
        let commit = person.git(&[
            "commit-tree",
            "-m",
            "Edit the state",
            person.git(&["write-tree"]).trim(),
        ]);
        person.git(&["read-tree", "HEAD"]);
        person.git(&[
            "push",
            "-qf",
            "origin",
            &format!("{}:{STATE}", commit.trim()),
        ]);
    }

    /// Moves every sighting into the past, which spares the tests the wait.
    fn let_hours_pass(&self, hours: i64) {
        let mut state = self.state();
        for track in state["branches"]["main"]["sightings"]
            .as_array_mut()
            .unwrap()
        {
            for sighting in track["seen"].as_array_mut().unwrap() {
                let since: DateTime<Utc> =
                    serde_json::from_value(sighting["since"].clone()).unwrap();
                sighting["since"] = json!(since - TimeDelta::hours(hours));
            }
        }
        self.set_state(&state.to_string());
    }
}

fn pinned(digest: &str) -> String {
    deployment(&format!("{APP}@{digest}"))
}

fn versioned(tag: &str, digest: &str) -> String {
    deployment(&format!("ghcr.io/acme/app:{tag}@{digest}"))
}

#[test]
fn a_frozen_tag_is_held_until_a_person_edits_it_and_fails_once_its_digest_is_gone() {
    let scene = Scene::new(json!({"digest": "freeze"}));
    scene.push("moved");
    assert!(scene.expect("held", &scene.first).contains("freezes"));
    let next = scene.fleet.registry.push("acme/app", "next", "");
    scene
        .fleet
        .remote
        .commit(&[("web.yaml", &versioned("next", &scene.first))]);
    scene.expect_at("web.yaml", "update", &format!("next@{next}"));
    scene.fleet.registry.push("acme/app", "next", "moved");
    scene.fleet.registry.delete("acme/app", &next);
    assert!(
        scene
            .expect_at("web.yaml", "failed", &format!("next@{next}"))
            .contains("is gone")
    );
}

#[test]
fn a_missing_platform_holds_and_a_missing_layer_fails() {
    let scene = Scene::new(json!({"platforms": ["linux/arm64"], "verify": "layers"}));
    let registry = &scene.fleet.registry;
    scene.push("amd64 only");
    assert!(scene.expect("held", &scene.first).contains("linux/arm64"));
    let both = registry.push_index(
        "acme/app",
        "stable",
        "both",
        &["linux/amd64", "linux/arm64/v8"],
    );
    scene.expect("update", &both);
    let broken = registry.push_index("acme/app", "stable", "broken", &["linux/arm64"]);
    let layer = &registry.document("acme/app", &registry.children("acme/app", &broken)[0])["layers"]
        [0]["digest"];
    registry.delete("acme/app", layer.as_str().unwrap());
    assert!(scene.expect("failed", &both).contains("incomplete"));
}

#[test]
fn an_error_while_checking_is_never_a_pass() {
    let scene = Scene::new(json!({"platforms": ["linux/amd64"]}));
    scene.push("new");
    scene.fleet.registry.meddle(|request, reply| {
        if request.kind == "blobs" {
            Reply::new(403)
        } else {
            reply
        }
    });
    assert!(scene.expect("failed", &scene.first).contains("403"));
}

#[test]
fn a_rebuild_is_skipped_but_a_change_of_user_is_not() {
    let scene = Scene::new(json!({"rebuilds": "skip"}));
    let rebuild = |config| {
        scene.fleet.registry.push_image(
            "acme/app",
            "stable",
            &Image {
                content: "first",
                platforms: &[],
                config,
            },
        )
    };
    rebuild(
        json!({"created": "2030-01-01T00:00:00Z", "config": {"Labels": {"built-on": "another machine"}}}),
    );
    assert!(scene.expect("held", &scene.first).contains("same content"));
    scene.expect("update", &rebuild(json!({"config": {"User": "root"}})));
}

#[test]
fn a_closed_window_holds_and_says_when_it_opens() {
    let hour = (Utc::now().hour() + 12) % 24;
    let mut scene = Scene::new(json!({"window": format!("* {hour} * * *")}));
    scene.expect("current", &scene.first);
    let second = scene.push("new");
    assert!(
        scene
            .expect("held", &scene.first)
            .contains(&format!(" {hour:02}:00:00 UTC"))
    );
    scene.fleet.settings["policies"][1]["window"] = json!("* * * * *");
    scene.expect("update", &second);
}

#[test]
fn min_age_counts_from_first_sight_and_starts_again_when_the_tag_moves() {
    let scene = Scene::new(json!({"minAge": "2h"}));
    let second = scene.push("second");
    assert!(scene.expect("held", &scene.first).contains("waits until"));
    scene.let_hours_pass(3);
    scene.push("third");
    scene.expect("held", &scene.first);
    scene.push("second");
    scene.expect("held", &scene.first);
    scene.let_hours_pass(3);
    scene.expect("update", &second);
    assert_eq!(scene.state()["branches"], json!({}));
}

#[test]
fn a_first_pin_need_not_wait_and_pin_holds_what_must() {
    let scene = Scene::new(json!({"minAge": "2h"}));
    scene.push("second");
    let folder = scene.fleet.world.folder(&[
        ("new.yaml", &deployment(APP)),
        ("old.yaml", &pinned(&scene.first)),
    ]);
    assert_eq!(
        scene
            .fleet
            .world
            .pin(&folder, &scene.fleet.config())
            .exits(0)
            .outcomes(),
        ["update", "held"]
    );
}

#[test]
fn a_superseded_digest_is_taken_if_it_is_old_enough_and_still_there() {
    let scene = Scene::new(json!({"minAge": "3h", "allowSuperseded": true, "verify": "digest"}));
    let [second, third, _] = ["second", "third", "fourth"].map(|content| {
        let digest = scene.push(content);
        scene.expect("held", &scene.first);
        scene.let_hours_pass(1);
        digest
    });
    scene.let_hours_pass(1);
    scene.fleet.registry.delete("acme/app", &third);
    scene.expect("update", &second);
    scene.expect("held", &second);
}

#[test]
fn the_next_best_tag_is_taken_when_a_gate_holds_the_best_and_explain_says_so() {
    let scene = Scene::new(json!({"tags": {"bump": "minor"}, "platforms": ["linux/arm64"]}));
    let Fleet {
        registry,
        remote,
        world,
        ..
    } = &scene.fleet;
    let [old, fit] =
        ["1.0.0", "1.1.0"].map(|tag| registry.push_index("acme/app", tag, "", &["linux/arm64"]));
    registry.push("acme/app", "1.2.0", "");
    registry.push("acme/app", "2.0.0", "");
    remote.commit(&[("web.yaml", &versioned("1.0.0", &old))]);

    let explain = |args: &[&str]| {
        world.tagpin_in(
            &remote.work,
            &[&["explain", "--config", &scene.fleet.config()], args].concat(),
        )
    };
    let ran = explain(&["ghcr.io/acme/app"])
        .exits(0)
        .says("tags: {bump: minor}  (set by careful)");
    ran.says("HOLD  platforms")
        .says("best first: 1.2.0, 1.1.0")
        .says("2.0.0");
    let site = &explain(&["ghcr.io/acme/app", "--format", "json"])
        .exits(0)
        .json()["sites"][0];
    assert_eq!(
        (&site["to"]["tag"], &site["explanation"]["policies"]),
        (&json!("1.1.0"), &json!(["all", "careful"]))
    );
    explain(&["ghcr.io/acme/apps"])
        .exits(1)
        .says("did you mean ghcr.io/acme/app?");

    assert!(
        scene
            .expect_at("web.yaml", "update", &format!("1.1.0@{fit}"))
            .contains("1.2.0")
    );
    scene.expect_at("web.yaml", "held", &format!("1.1.0@{fit}"));
}

#[test]
fn the_daemon_wakes_when_a_wait_ends() {
    let mut scene = Scene::new(json!({"minAge": "2s"}));
    scene.fleet.repository()["schedule"] = json!("12h");
    let second = scene.push("second");
    let _daemon = scene
        .fleet
        .world
        .start(&["run", "--config", &scene.fleet.config()]);
    until("the update lands", || {
        scene.fleet.remote.read("web.yaml").contains(&second)
    });
}
