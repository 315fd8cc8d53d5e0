//! Production takes what staging has held.

use serde_json::json;

use super::{Scene, pinned};

const PROD: &str = "prod/web.yaml";

fn staged(more: &[&str]) -> Scene {
    let policy = json!({"paths": ["prod/**"], "promote": {"from": ["staging/**"], "after": "2h"}});
    Scene::with_files(policy, &[&["staging/web.yaml", PROD], more].concat())
}

impl Scene {
    #[track_caller]
    fn expect_in_prod(&self, outcome: &str, digest: &str) -> String {
        self.expect_at(PROD, outcome, &format!("stable@{digest}"))
    }
}

#[test]
fn the_wait_begins_with_the_push_to_staging_and_ends_with_exactly_that_digest() {
    let mut scene = staged(&[]);
    let second = scene.push("second");
    scene.expect_in_prod("current", &scene.first);
    scene.let_hours_pass(1);
    assert!(scene.expect_in_prod("held", &scene.first).contains("it has stood in staging/** since"));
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
    scene.let_hours_pass(3);
    scene.expect_in_prod("update", &good);
}

#[test]
fn a_persons_edit_of_production_stands_until_staging_next_changes() {
    let scene = staged(&[]);
    let hotfix = scene.fleet.registry.push("acme/app", "hotfix", "");
    scene.fleet.remote.commit(&[(PROD, &pinned(&hotfix))]);
    let ignored = pinned(&hotfix).replace("# stays as it is", "# tagpin: ignore");
    scene.fleet.remote.commit(&[("staging/worker.yaml", &pinned(&scene.first)), ("staging/old.yaml", &ignored)]);
    scene.expect_in_prod("held", &hotfix);
    scene.let_hours_pass(3);
    assert!(scene.expect_in_prod("held", &hotfix).contains("stands until staging/** next changes"));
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
    assert!(scene.expect_in_prod("held", &scene.first).contains("disagree"));
    scene.fleet.settings["policies"][1]["promote"]["from"] = json!(["qa/**"]);
    assert!(scene.expect_in_prod("held", &scene.first).contains("nowhere under qa/**"));
    scene.fleet.settings["policies"][1]["promote"]["from"] = json!(["**"]);
    assert!(scene.expect_in_prod("failed", &scene.first).contains("this very file"));
    scene.fleet.settings["policies"][1]["promote"]["from"] = json!(["prod/**"]);
    scene.fleet.once().exits(2).says("its own source");
}
