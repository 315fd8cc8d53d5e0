//! Tests the gates, which are the settings of a policy that hold an update back.
//!
//! This file has the shared [`GateSetup`] and tests the simple gates. [`promotion`] tests
//! `promote`, [`rollback`] the hold that follows a revert, [`moved_files`] that hold when files
//! move, [`history`] the command that shows it, and [`state`] what tagpin remembers between passes.
//! Unless a test says otherwise, each pass starts with an empty state directory.

mod counterparts;
mod edited_tags;
mod history;
mod mirrors;
mod moved_files;
mod overlays;
mod promotion;
mod replaced;
mod rewritten;
mod rollback;
mod stages;
mod state;
mod together;

use chrono::{DateTime, TimeDelta, Timelike, Utc};
use serde_json::{Value, json};

use crate::support::fake_registry::{Image, Reply};
use crate::support::fleet::{APP, Fleet};
use crate::support::process::until;
use crate::support::world::{Ran, deployment, write_files};

/// The git ref in which tagpin keeps `state.json`.
const STATE_REF: &str = "refs/tagpin/state";

/// A repository that pins [`APP`] under the policy being tested, and the registry that holds the
/// image. A test pushes a new image or commits a change, and then says what the next pass must do.
struct GateSetup {
    fleet: Fleet,
    /// The digest that the repository pins at the start.
    first_digest: String,
}

impl GateSetup {
    /// Pins the image in `web.yaml`.
    fn new(policy: Value) -> Self {
        Self::with_files(policy, &["web.yaml"])
    }

    /// Pins the image in each of `paths`. The config's first policy, `all`, tracks every site, and
    /// `policy` comes second under the name `careful`.
    fn with_files(mut policy: Value, paths: &[&str]) -> Self {
        let mut fleet = Fleet::new(&[("README", "")]);
        policy["name"] = json!("careful");
        fleet.settings["policies"] = json!([{"name": "all"}, policy]);
        let first_digest = fleet.registry.push("acme/app", "stable", "first");
        let text = pinned(&first_digest);
        let files: Vec<_> = paths.iter().map(|path| (*path, text.as_str())).collect();
        fleet.remote.commit(&files);
        Self {
            fleet,
            first_digest,
        }
    }

    /// Moves the tag `stable` to an image with this content, and gives its digest. The same content
    /// always has the same digest.
    fn push_image(&self, content: &str) -> String {
        self.fleet.registry.push("acme/app", "stable", content)
    }

    /// Commits one file to `main`, as a person would.
    fn commit(&self, path: &str, text: &str) {
        self.fleet.remote.commit(&[(path, text)]);
    }

    /// Commits the deletion of some files and the writing of others, as a person would.
    fn replace_files(&self, deleted: &[&str], written: &[(&str, &str)]) {
        let remote = &self.fleet.remote;
        remote.checkout("main");
        remote.person.git(&[&["rm", "-q"], deleted].concat());
        write_files(&remote.work, written);
        remote.person.git(&["add", "-A"]);
        remote.push_staged("main");
    }

    /// Gives all later passes the same state directory.
    fn keep_state_directory(&mut self) {
        self.fleet.settings["stateDir"] = json!(self.fleet.world.folder(&[]));
    }

    /// Runs a command in the person's checkout, whose origin is then the config's repository.
    fn in_checkout(&self, command: &[&str]) -> Ran {
        let remote = &self.fleet.remote;
        let set_origin = ["remote", "set-url", "origin", &remote.url];
        remote.person.git(&set_origin);
        let config = self.fleet.config();
        let args = [command, &["--config", &config]].concat();
        self.fleet.world.tagpin_in(&remote.work, &args)
    }

    /// Runs a pass, and asserts that `web.yaml` has this outcome and then pins `digest`. Gives the
    /// reason that the report states.
    #[track_caller]
    fn run_expecting(&self, outcome: &str, digest: &str) -> String {
        self.run_expecting_at("web.yaml", outcome, &format!("stable@{digest}"))
    }

    /// As [`Self::run_expecting`], for any file. `pin` is `TAG@DIGEST`.
    #[track_caller]
    fn run_expecting_at(&self, path: &str, outcome: &str, pin: &str) -> String {
        let exit_code = if outcome == "failed" { 1 } else { 0 };
        let report = self.fleet.once().exits(exit_code).json();
        let sites = report["sites"].as_array().unwrap();
        let site = sites.iter().find(|site| site["path"] == path).unwrap();
        assert_eq!(site["outcome"], outcome, "{}", site["reason"]);
        let text = self.fleet.remote.read(path);
        assert!(text.contains(&format!("acme/app:{pin} ")), "{text}");
        site["reason"].as_str().unwrap().into()
    }

    /// The text of `state.json` on the remote.
    fn state_text(&self) -> String {
        self.fleet
            .remote
            .git(&["show", &format!("{STATE_REF}:state.json")])
    }

    fn state(&self) -> Value {
        serde_json::from_str(&self.state_text()).unwrap()
    }

    /// Replaces the state ref with a commit whose `state.json` is `text`.
    fn set_state(&self, text: &str) {
        let person = &self.fleet.remote.person;
        let file = self.fleet.world.folder(&[("s", text)]).join("s");
        let blob = person.git(&["hash-object", "-w", file.to_str().unwrap()]);
        let index_entry = format!("100644,{},state.json", blob.trim());
        person.git(&["read-tree", "--empty"]);
        person.git(&["update-index", "--add", "--cacheinfo", &index_entry]);
        let tree = person.git(&["write-tree"]);
        let commit = person.git(&["commit-tree", "-m", "Edit the state", tree.trim()]);
        person.git(&["read-tree", "HEAD"]);
        let refspec = format!("{}:{STATE_REF}", commit.trim());
        person.git(&["push", "-qf", "origin", &refspec]);
    }

    /// Moves every sighting (the time at which tagpin first saw a digest) into the past, which
    /// spares the tests the wait.
    fn let_hours_pass(&self, hours: i64) {
        let mut state = self.state();
        let sightings = &mut state["branches"]["main"]["sightings"];
        for track in sightings.as_array_mut().unwrap() {
            for sighting in track["seen"].as_array_mut().unwrap() {
                let since: DateTime<Utc> =
                    serde_json::from_value(sighting["since"].clone()).unwrap();
                sighting["since"] = json!(since - TimeDelta::hours(hours));
            }
        }
        self.set_state(&state.to_string());
    }
}

/// A Deployment of [`APP`] at this digest.
fn pinned(digest: &str) -> String {
    deployment(&format!("{APP}@{digest}"))
}

/// A Deployment of the same image at any tag and digest.
fn pinned_with_tag(tag: &str, digest: &str) -> String {
    deployment(&format!("ghcr.io/acme/app:{tag}@{digest}"))
}

/// A kustomization that includes `resource`, and sets an image to `reference`.
fn overlay(resource: &str, reference: &str) -> String {
    let (name, pin) = reference.split_once(':').unwrap();
    let (tag, digest) = pin.split_once('@').unwrap();
    format!(
        "resources: [{resource}]\nimages:\n- name: {name}\n  newTag: '{tag}'\n  digest: {digest}\n"
    )
}

#[test]
fn a_frozen_tag_is_held_until_a_person_edits_it_and_fails_once_its_digest_is_gone() {
    let setup = GateSetup::new(json!({"digest": "freeze"}));
    setup.push_image("moved");
    let reason = setup.run_expecting("held", &setup.first_digest);
    assert!(reason.contains("freezes"), "{reason}");
    let next = setup.fleet.registry.push("acme/app", "next", "");
    setup.commit("web.yaml", &pinned_with_tag("next", &setup.first_digest));
    setup.run_expecting_at("web.yaml", "update", &format!("next@{next}"));
    setup.fleet.registry.push("acme/app", "next", "moved");
    setup.fleet.registry.delete("acme/app", &next);
    let reason = setup.run_expecting_at("web.yaml", "failed", &format!("next@{next}"));
    assert!(reason.contains("is gone"), "{reason}");
}

#[test]
fn a_missing_platform_holds_and_a_missing_layer_fails() {
    let setup = GateSetup::new(json!({"platforms": ["linux/arm64"], "verify": "layers"}));
    let registry = &setup.fleet.registry;
    setup.push_image("amd64 only");
    let reason = setup.run_expecting("held", &setup.first_digest);
    assert!(reason.contains("linux/arm64"), "{reason}");
    let both = registry.push_index(
        "acme/app",
        "stable",
        "both",
        &["linux/amd64", "linux/arm64/v8"],
    );
    setup.run_expecting("update", &both);
    let broken = registry.push_index("acme/app", "stable", "broken", &["linux/arm64"]);
    let child = &registry.children("acme/app", &broken)[0];
    let manifest = registry.document("acme/app", child);
    let layer = &manifest["layers"][0]["digest"];
    registry.delete("acme/app", layer.as_str().unwrap());
    let reason = setup.run_expecting("failed", &both);
    assert!(reason.contains("incomplete"), "{reason}");
}

#[test]
fn an_error_while_checking_is_never_a_pass() {
    let setup = GateSetup::new(json!({"platforms": ["linux/amd64"]}));
    setup.push_image("new");
    setup.fleet.registry.meddle(|request, reply| {
        if request.kind == "blobs" {
            Reply::new(403)
        } else {
            reply
        }
    });
    let reason = setup.run_expecting("failed", &setup.first_digest);
    assert!(reason.contains("403"), "{reason}");
}

#[test]
fn a_rebuild_is_skipped_but_a_change_of_user_is_not() {
    let setup = GateSetup::new(json!({"rebuilds": "skip"}));
    let rebuild = |config| {
        let image = Image {
            content: "first",
            platforms: &[],
            config,
        };
        setup
            .fleet
            .registry
            .push_image("acme/app", "stable", &image)
    };
    rebuild(json!({
        "created": "2030-01-01T00:00:00Z",
        "config": {"Labels": {"built-on": "another machine"}},
    }));
    let reason = setup.run_expecting("held", &setup.first_digest);
    assert!(reason.contains("same content"), "{reason}");
    let as_root = rebuild(json!({"config": {"User": "root"}}));
    setup.run_expecting("update", &as_root);
}

#[test]
fn a_closed_window_holds_and_says_when_it_opens() {
    let hour = (Utc::now().hour() + 12) % 24;
    let mut setup = GateSetup::new(json!({"window": format!("* {hour} * * *")}));
    setup.run_expecting("current", &setup.first_digest);
    let second = setup.push_image("new");
    let reason = setup.run_expecting("held", &setup.first_digest);
    assert!(
        reason.contains(&format!(" {hour:02}:00:00 UTC")),
        "{reason}"
    );
    setup.fleet.settings["policies"][1]["window"] = json!("* * * * *");
    setup.run_expecting("update", &second);
}

#[test]
fn min_age_counts_from_first_sight_and_starts_again_when_the_tag_moves() {
    let setup = GateSetup::new(json!({"minAge": "2h"}));
    let second = setup.push_image("second");
    let reason = setup.run_expecting("held", &setup.first_digest);
    assert!(reason.contains("waits until"), "{reason}");
    setup.let_hours_pass(3);
    setup.push_image("third");
    setup.run_expecting("held", &setup.first_digest);
    setup.push_image("second");
    setup.run_expecting("held", &setup.first_digest);
    setup.let_hours_pass(3);
    setup.run_expecting("update", &second);
    assert_eq!(setup.state()["branches"], json!({}));
}

#[test]
fn a_first_pin_need_not_wait_and_pin_holds_what_must() {
    let setup = GateSetup::new(json!({"minAge": "2h"}));
    setup.push_image("second");
    let folder = setup.fleet.world.folder(&[
        ("new.yaml", &deployment(APP)),
        ("old.yaml", &pinned(&setup.first_digest)),
    ]);
    let ran = setup
        .fleet
        .world
        .pin(&folder, &setup.fleet.config())
        .exits(0);
    assert_eq!(ran.outcomes(), ["update", "held"]);
}

#[test]
fn a_superseded_digest_is_taken_if_it_is_old_enough_and_still_there() {
    let setup =
        GateSetup::new(json!({"minAge": "3h", "allowSuperseded": true, "verify": "digest"}));
    let push_and_wait_an_hour = |content| {
        let digest = setup.push_image(content);
        setup.run_expecting("held", &setup.first_digest);
        setup.let_hours_pass(1);
        digest
    };
    let second = push_and_wait_an_hour("second");
    let third = push_and_wait_an_hour("third");
    push_and_wait_an_hour("fourth");
    setup.let_hours_pass(1);
    setup.fleet.registry.delete("acme/app", &third);
    setup.run_expecting("update", &second);
    setup.run_expecting("held", &second);
}

#[test]
fn the_next_best_tag_is_taken_when_a_gate_holds_the_best_and_explain_says_so() {
    let setup = GateSetup::new(json!({"tags": {"bump": "minor"}, "platforms": ["linux/arm64"]}));
    let Fleet {
        registry,
        remote,
        world,
        ..
    } = &setup.fleet;
    let old = registry.push_index("acme/app", "1.0.0", "", &["linux/arm64"]);
    let fit = registry.push_index("acme/app", "1.1.0", "", &["linux/arm64"]);
    registry.push("acme/app", "1.2.0", "");
    registry.push("acme/app", "2.0.0", "");
    remote.commit(&[("web.yaml", &pinned_with_tag("1.0.0", &old))]);

    let explain = |args: &[&str]| {
        world.tagpin_in(
            &remote.work,
            &[&["explain", "--config", &setup.fleet.config()], args].concat(),
        )
    };
    explain(&["ghcr.io/acme/app"])
        .exits(0)
        .says("tags: {bump: minor}  (set by careful in the config's policies)")
        .says("HOLD  platforms")
        .says("best first: 1.2.0, 1.1.0")
        .says("2.0.0");
    let ran = explain(&["ghcr.io/acme/app", "--format", "json"]).exits(0);
    let site = &ran.json()["sites"][0];
    assert_eq!(site["to"]["tag"], "1.1.0");
    assert_eq!(site["explanation"]["policies"], json!(["all", "careful"]));
    explain(&["ghcr.io/acme/apps"])
        .exits(1)
        .says("did you mean ghcr.io/acme/app?");

    let reason = setup.run_expecting_at("web.yaml", "update", &format!("1.1.0@{fit}"));
    assert!(reason.contains("1.2.0"), "{reason}");
    setup.run_expecting_at("web.yaml", "held", &format!("1.1.0@{fit}"));
}

#[test]
fn the_daemon_wakes_when_a_wait_ends() {
    let mut setup = GateSetup::new(json!({"minAge": "2s"}));
    setup.fleet.repository()["schedule"] = json!("12h");
    let second = setup.push_image("second");
    let _daemon = setup
        .fleet
        .world
        .start(&["run", "--config", &setup.fleet.config()]);
    until("the update lands", || {
        setup.fleet.remote.read("web.yaml").contains(&second)
    });
}
