//! Production takes what staging has held.

use serde_json::json;

use super::{Scene, pinned, versioned};
use crate::support::git_server::git_command;
use crate::support::process::succeed;
use crate::support::world::deployment;

const PROD: &str = "prod/web.yaml";
const STAGING: &str = "staging/web.yaml";

fn staged(more: &[&str]) -> Scene {
    let policy = json!({"paths": ["prod/**"], "promote": {"from": ["staging/**"], "after": "2h"}});
    Scene::with_files(policy, &[&["staging/web.yaml", PROD], more].concat())
}

impl Scene {
    #[track_caller]
    fn expect_in_prod(&self, outcome: &str, digest: &str) -> String {
        self.expect_at(PROD, outcome, &format!("stable@{digest}"))
    }

    fn backdate_tip(&self, hours: i64) {
        let person = &self.fleet.remote.person;
        let time = (chrono::Utc::now() - chrono::TimeDelta::hours(hours)).to_rfc2822();
        succeed(
            git_command(&person.work)
                .env("GIT_COMMITTER_DATE", time)
                .args(["commit", "--amend", "--no-edit"]),
        );
        person.git(&["push", "-qf", "origin", "HEAD:main"]);
    }
}

#[test]
fn the_wait_begins_with_the_push_to_staging_and_ends_with_exactly_that_digest() {
    let mut scene = staged(&[]);
    let second = scene.push("second");
    scene.expect_in_prod("current", &scene.first);
    scene.let_hours_pass(1);
    assert!(
        scene
            .expect_in_prod("held", &scene.first)
            .contains("it has stood in staging/** since")
    );
    scene.let_hours_pass(2);
    scene.fleet.repository()["include"] = json!(["prod/**"]);
    scene.push("never in staging");
    scene.expect_in_prod("update", &second);
}

#[test]
fn what_staging_took_back_is_never_promoted() {
    let mut scene = staged(&[]);
    scene.fleet.settings["policies"][1]["allowSuperseded"] = json!(true);
    let [good, _] = ["good", "bad"].map(|content| {
        let digest = scene.push(content);
        scene.fleet.once().exits(0);
        digest
    });
    scene.let_hours_pass(3);
    scene.fleet.remote.revert_tip();
    scene.expect_in_prod("held", &scene.first);
    scene.backdate_tip(3);
    scene.let_hours_pass(3);
    scene.expect_in_prod("update", &good);
}

#[test]
fn a_persons_edit_of_production_stands_until_staging_next_changes() {
    let scene = staged(&[]);
    let hotfix = scene.fleet.registry.push("acme/app", "hotfix", "");
    scene.fleet.remote.commit(&[(PROD, &pinned(&hotfix))]);
    let ignored = pinned(&hotfix).replace("# stays as it is", "# tagpin: ignore");
    scene.fleet.remote.commit(&[
        ("staging/worker.yaml", &pinned(&scene.first)),
        ("staging/old.yaml", &ignored),
    ]);
    scene.expect_in_prod("held", &hotfix);
    scene.let_hours_pass(3);
    assert!(
        scene
            .expect_in_prod("held", &hotfix)
            .contains("stands until staging/** next changes")
    );
    let second = scene.push("second");
    scene.fleet.once().exits(0);
    scene.let_hours_pass(3);
    scene.expect_in_prod("update", &second);
}

#[test]
fn sources_that_disagree_are_missing_or_include_the_target_promote_nothing() {
    let mut scene = staged(&["staging/paused.yaml"]);
    scene.fleet.settings["policies"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "p", "paths": ["**/paused.yaml"], "pause": true}));
    scene.push("second");
    scene.fleet.once().exits(0);
    assert!(
        scene
            .expect_in_prod("held", &scene.first)
            .contains("disagree")
    );
    scene.fleet.settings["policies"][1]["promote"]["from"] = json!(["qa/**"]);
    assert!(
        scene
            .expect_in_prod("held", &scene.first)
            .contains("nowhere under qa/**")
    );
    scene.fleet.settings["policies"][1]["promote"]["from"] = json!(["**"]);
    assert!(
        scene
            .expect_in_prod("failed", &scene.first)
            .contains("this very file")
    );
    scene.fleet.settings["policies"][1]["promote"]["from"] = json!(["prod/**"]);
    scene.fleet.once().exits(2).says("its own source");
}

#[test]
fn what_a_rollback_in_staging_goes_past_is_not_promoted_until_staging_has_it_again() {
    for tags in [["stable"; 3], ["1.2.0", "1.4.0", "1.5.0"]] {
        let mut scene = staged(&[]);
        scene.fleet.settings["policies"][0]["tags"] = json!({"bump": "minor"});
        scene.fleet.settings["policies"][1]["allowSuperseded"] = json!(true);
        let remote = &scene.fleet.remote;
        let good = versioned(
            tags[0],
            &scene.fleet.registry.push("acme/app", tags[0], "good"),
        );
        remote.commit(&[(STAGING, &good)]);
        let [middle, _] = [1, 2].map(|index| {
            let digest = scene
                .fleet
                .registry
                .push("acme/app", tags[index], &index.to_string());
            scene.fleet.once().exits(0);
            digest
        });
        scene.let_hours_pass(3);
        remote.commit(&[(STAGING, &good)]);
        scene.expect_in_prod("held", &scene.first);

        remote.commit(&[(STAGING, &versioned(tags[1], &middle))]);
        assert!(
            scene
                .expect_in_prod("held", &scene.first)
                .contains("it is promoted at")
        );
        scene.backdate_tip(3);
        scene.let_hours_pass(3);
        scene.expect_at(PROD, "update", &format!("{}@{middle}", tags[1]));
    }
}

#[test]
fn a_source_that_cannot_be_read_or_has_another_digest_alone_promotes_nothing() {
    let scene = staged(&["staging/other.yaml"]);
    let second = scene.push("second");
    scene.fleet.once().exits(0);
    scene.let_hours_pass(3);
    let reason_with = |text: &str| {
        scene.fleet.remote.commit(&[("staging/other.yaml", text)]);
        let site = scene.fleet.once().json()["sites"][0].take();
        assert_eq!(
            (&site["path"], &site["outcome"]),
            (&json!(PROD), &json!("held"))
        );
        site["reason"].to_string()
    };
    assert!(
        reason_with(&(pinned(&second) + "  x: [\n")).contains("staging/other.yaml cannot be read")
    );
    assert!(reason_with(&pinned(&second[..20])).contains("staging/other.yaml:10 is malformed"));

    // The wait has run on, and another image's mistake holds nothing.
    let others = deployment("ghcr.io/acme/other:1@sha256:0");
    scene.fleet.remote.commit(&[
        ("staging/other.yaml", &pinned(&second)),
        ("staging/third.yaml", &others),
    ]);
    scene.fleet.run(&["--dry-run"]).exits(1).says("1 to update");
    assert!(
        reason_with(&deployment(&format!("ghcr.io/acme/app@{}", scene.first))).contains("disagree")
    );
}

#[test]
fn a_circle_of_promotions_is_an_error() {
    let mut scene = staged(&["qa/web.yaml", "tail/web.yaml"]);
    for (to, from) in [("staging", "qa"), ("qa", "prod"), ("tail", "prod")] {
        let policy = json!({"name": to, "paths": [format!("{to}/**")], "promote": {"from": [format!("{from}/**")]}});
        scene.fleet.settings["policies"]
            .as_array_mut()
            .unwrap()
            .push(policy);
    }
    let ran = scene
        .fleet
        .once()
        .exits(1)
        .says("in turn promoted from this very file");
    assert_eq!(ran.outcomes(), ["failed", "failed", "failed", "current"]);
}

#[test]
fn a_break_between_two_passes_starts_the_wait_again() {
    let scene = staged(&[]);
    let second = scene.push("second");
    scene.fleet.once().exits(0);
    scene.let_hours_pass(3);
    scene.fleet.remote.revert_tip();
    scene.fleet.remote.revert_tip();
    assert!(
        scene
            .expect_in_prod("held", &scene.first)
            .contains("it is promoted at")
    );
    scene.backdate_tip(3);
    scene.expect_in_prod("update", &second);
}

#[test]
fn a_commit_from_the_future_holds_no_promotion_until_then() {
    let scene = staged(&[]);
    let second = scene.push("second");
    scene.fleet.once().exits(0);
    scene.let_hours_pass(3);
    scene.fleet.remote.revert_tip();
    scene.fleet.remote.revert_tip();
    scene.backdate_tip(-50_000);
    scene.expect_in_prod("update", &second);
}

#[test]
fn a_hotfix_ends_even_if_staging_changes_and_then_goes_back() {
    let mut scene = staged(&[]);
    let second = scene.push("second");
    scene.fleet.once().exits(0);
    let hotfix = scene.fleet.registry.push("acme/app", "hotfix", "");
    scene.fleet.remote.commit(&[(PROD, &pinned(&hotfix))]);
    scene.expect_in_prod("held", &hotfix);
    scene.push("third");
    scene.fleet.once().exits(0);
    scene.fleet.remote.revert_tip();
    scene.fleet.settings["policies"][1]["promote"]["after"] = json!("0s");
    scene.expect_in_prod("update", &second);
}
