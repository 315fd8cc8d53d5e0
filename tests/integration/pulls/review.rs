//! Tests a policy's `review`: large updates wait in a pull request, while smaller ones go on. This
//! does not depend on the forge, so it runs on the fake of GitHub.

use serde_json::{Value, json};

use super::PullSetup;
use crate::support::fake_forges::{Kind, Pull};
use crate::support::fleet::Fleet;
use crate::support::process::until;
use crate::support::world::deployment;

/// `web.yaml` runs 1.0.0, under a policy that pushes any higher version unless `review` stops it.
fn reviewing(size: &str) -> PullSetup {
    let mut setup = PullSetup::new(Kind::GitHub, json!({}));
    *setup.policy() = json!({"name": "p", "tags": {"bump": "major"}, "review": size});
    setup.commit("web.yaml", &release(&setup, "app", "1.0.0"));
    setup
}

/// Pushes this version of an image, and gives a manifest that is pinned to it.
fn release(setup: &PullSetup, image: &str, tag: &str) -> String {
    let digest = setup.registry.push(&format!("acme/{image}"), tag, "");
    deployment(&format!("ghcr.io/acme/{image}:{tag}@{digest}"))
}

fn running(setup: &PullSetup) -> String {
    setup.forge.read("main", "web.yaml")
}

/// Runs a pass, and then one that must write nothing. Gives the sites that the first reported.
#[track_caller]
fn settle(setup: &PullSetup) -> Value {
    let report = setup.once().exits(0).json();
    setup.run_expecting_no_write().exits(0);
    report["sites"].clone()
}

#[track_caller]
fn only_pull(setup: &PullSetup) -> Pull {
    let mut open = setup.forge.open_pulls();
    assert_eq!(open.len(), 1, "{open:#?}");
    open.remove(0)
}

#[test]
fn patches_are_pushed_while_one_pull_request_waits_on_top_of_them() {
    let mut setup = reviewing("minor");
    setup.policy()["pullRequest"] = json!({"autoMerge": true});
    setup.forge.require_check();
    let patch = release(&setup, "app", "1.0.1");
    release(&setup, "app", "1.1.0");
    let minor = release(&setup, "app", "1.2.0");

    let site = &settle(&setup)[0];
    let pull = only_pull(&setup);
    assert_eq!(running(&setup), patch);
    assert_eq!(setup.manifest_in(&pull), minor);
    assert!(!pull.auto_merge);
    let summary = "**minor** update from `1.0.1`. It skips `1.1.0`.";
    assert!(pull.body.contains(summary), "{}", pull.body);
    assert_eq!(site["publish"], "push");
    assert_eq!(site["review"]["to"]["tag"], "1.2.0");
    assert_eq!(site["review"]["pullRequest"]["number"], pull.number);

    let patch = release(&setup, "app", "1.0.2");
    settle(&setup);
    assert_eq!(running(&setup), patch);
    assert_eq!(setup.forge.pulls().len(), 1);
    assert!(only_pull(&setup).body.contains("update from `1.0.2`"));
    let site = &settle(&setup)[0];
    assert_eq!(site["outcome"], "update");
    assert_eq!(site["publish"], "pullRequest");

    setup.forge.merge(pull.number);
    assert_eq!(settle(&setup)[0]["outcome"], "current");
    assert_eq!(running(&setup), minor);
}

#[test]
fn a_patch_has_its_own_pull_request_that_merges_by_itself_and_its_own_count() {
    let mut setup = reviewing("minor");
    setup.policy()["publish"] = "pullRequest".into();
    setup.policy()["pullRequest"] = json!({"autoMerge": true, "maxOpen": 1});
    setup.forge.require_check();
    let minor = release(&setup, "app", "1.1.0");
    settle(&setup);
    let patch = release(&setup, "app", "1.0.1");
    settle(&setup);

    let pulls = setup.forge.open_pulls();
    assert_eq!(setup.manifest_in(&pulls[0]), minor);
    assert_eq!(setup.manifest_in(&pulls[1]), patch);
    assert!(!pulls[0].auto_merge && pulls[1].auto_merge);

    setup.forge.merge(pulls[0].number);
    settle(&setup);
    assert!(setup.forge.open_pulls().is_empty());
}

#[test]
fn an_armed_pull_request_is_withdrawn_once_its_update_needs_a_review() {
    let mut setup = reviewing("major");
    setup.policy()["publish"] = "pullRequest".into();
    setup.policy()["pullRequest"] = json!({"autoMerge": true});
    setup.forge.require_check();
    release(&setup, "app", "1.0.1");
    let minor = release(&setup, "app", "1.1.0");
    assert!(setup.run_expecting_one_pull().auto_merge);

    setup.policy()["review"] = "minor".into();
    setup.policy()["minAge"] = "1h".into();
    settle(&setup);
    assert!(setup.forge.open_pulls().is_empty());

    setup.policy()["minAge"] = Value::Null;
    setup.policy()["review"] = "patch".into();
    assert!(!setup.run_expecting_one_pull().auto_merge);

    *setup.policy() = json!({"name": "p", "tags": {"bump": "major"}});
    settle(&setup);
    assert_eq!(running(&setup), minor);
    assert!(setup.forge.open_pulls().is_empty());
}

#[test]
fn closing_the_pull_request_refuses_its_version_and_no_smaller_update() {
    let setup = reviewing("major");
    release(&setup, "app", "2.0.0");
    setup.forge.close(setup.run_expecting_one_pull().number);
    let minor = release(&setup, "app", "1.1.0");
    settle(&setup);
    assert_eq!(running(&setup), minor);
    assert_eq!(settle(&setup)[0]["hold"]["kind"], "refusal");

    let later = release(&setup, "app", "2.0.1");
    assert_eq!(setup.manifest_in(&setup.run_expecting_one_pull()), later);
}

#[test]
fn an_approved_version_stays_while_a_patch_lands_below_it() {
    let setup = reviewing("minor");
    let approved = release(&setup, "app", "1.1.0");
    let pull = setup.run_expecting_one_pull();
    setup.forge.approve(pull.number);
    release(&setup, "app", "1.2.0");
    let patch = release(&setup, "app", "1.0.1");
    settle(&setup);
    assert_eq!(running(&setup), patch);
    assert_eq!(only_pull(&setup).number, pull.number);

    setup.forge.merge(pull.number);
    assert_eq!(running(&setup), approved);
}

#[test]
fn a_first_pin_a_rebuild_and_a_typed_tag_need_no_review() {
    let setup = reviewing("patch");
    let pinned = running(&setup);
    setup.commit("web.yaml", &deployment("ghcr.io/acme/app:1.0.0"));
    let next = release(&setup, "app", "1.1.0");
    settle(&setup);
    assert_eq!(running(&setup), pinned);

    let rebuilt = setup.registry.push("acme/app", "1.0.0", "rebuilt");
    settle(&setup);
    assert!(running(&setup).contains(&rebuilt));
    assert_eq!(setup.manifest_in(&only_pull(&setup)), next);

    setup.commit("web.yaml", &running(&setup).replace("1.0.0", "1.1.0"));
    settle(&setup);
    assert_eq!(running(&setup), next);
    assert!(setup.forge.open_pulls().is_empty());
}

#[test]
fn a_step_that_may_break_anything_waits_even_under_major() {
    for (rule, old, new) in [
        (json!({"bump": "minor"}), "0.3.0", "0.4.0"),
        (json!({"numerical": "asc"}), "1041", "1042"),
    ] {
        let mut setup = reviewing("major");
        setup.policy()["tags"] = rule;
        let old = release(&setup, "cart", old);
        setup.commit("web.yaml", &old);
        let new = release(&setup, "cart", new);
        assert_eq!(setup.manifest_in(&setup.run_expecting_one_pull()), new);
        assert_eq!(running(&setup), old);
    }
}

#[test]
fn the_wait_of_a_large_update_runs_beside_that_of_a_patch() {
    let mut setup = reviewing("minor");
    setup.policy()["minAge"] = "1s".into();
    let patch = release(&setup, "app", "1.0.1");
    release(&setup, "app", "1.1.0");
    assert_eq!(setup.once().exits(0).outcomes(), ["held"]);
    until("both have waited", || {
        setup.once().exits(0);
        running(&setup) == patch && setup.forge.open_pulls().len() == 1
    });
}

#[test]
fn images_that_move_together_share_the_review_that_one_of_them_needs() {
    let mut setup = reviewing("minor");
    setup.settings["policies"] = json!([
        {"name": "shop", "tags": {"bump": "major"}, "together": "sameTag"},
        {"name": "careful", "paths": ["api.yaml"], "review": "minor"},
    ]);
    setup.commit("api.yaml", &release(&setup, "api", "1.0.0"));
    let web_patch = release(&setup, "app", "1.0.1");
    let api_patch = release(&setup, "api", "1.0.1");
    let web_minor = release(&setup, "app", "1.1.0");
    settle(&setup);
    assert_eq!(running(&setup), web_patch);
    assert_eq!(setup.forge.read("main", "api.yaml"), api_patch);
    assert!(setup.forge.pulls().is_empty());

    let api_minor = release(&setup, "api", "1.1.0");
    settle(&setup);
    let pull = only_pull(&setup);
    assert_eq!(setup.manifest_in(&pull), web_minor);
    assert_eq!(setup.forge.read(&pull.branch, "api.yaml"), api_minor);
    assert_eq!(running(&setup), web_patch);
}

#[test]
fn a_promotion_is_pushed_or_proposed_by_its_size() {
    let mut setup = reviewing("minor");
    *setup.policy() = json!({
        "name": "prod",
        "paths": ["web.yaml"],
        "promote": {"from": ["staging/**"]},
        "review": "minor",
    });
    let patch = release(&setup, "app", "1.0.1");
    setup.commit("staging/web.yaml", &patch);
    settle(&setup);
    assert_eq!(running(&setup), patch);

    release(&setup, "app", "1.1.0");
    let minor = release(&setup, "app", "1.2.0");
    setup.commit("staging/web.yaml", &minor);
    settle(&setup);
    let pull = only_pull(&setup);
    assert_eq!(running(&setup), patch);
    assert_eq!(setup.manifest_in(&pull), minor);
    assert!(pull.body.contains("skips `1.1.0`"), "{}", pull.body);
}

#[test]
fn a_dry_run_and_explain_tell_what_would_wait_and_pin_writes_it() {
    let setup = reviewing("minor");
    release(&setup, "app", "1.0.1");
    let minor = release(&setup, "app", "1.1.0");
    let config = setup.world.config(setup.settings.clone());
    let dry_run = ["run", "--once", "--dry-run", "--config", &config];
    let ran = setup.world.tagpin(&dry_run).exits(0);
    ran.says("app:1.0.1@").says("1.1.0 would wait for a review");
    assert!(setup.forge.pulls().is_empty());

    let folder = setup.world.folder(&[("web.yaml", &running(&setup))]);
    let explain = ["explain", "app", "--config", &config];
    let ran = setup.world.tagpin_in(&folder, &explain).exits(0);
    ran.says("review of this minor update, so `run` opens a pull request");
    setup.world.pin(&folder, &config).exits(0);
    let written = std::fs::read_to_string(folder.join("web.yaml")).unwrap();
    assert_eq!(written, minor);
}

#[test]
fn with_no_forge_the_operator_gets_an_error_and_a_team_a_hold() {
    let own = "version: 1\npolicies: [{name: ours, tags: {bump: minor}, review: minor}]\n";
    let manifest = deployment("ghcr.io/acme/app:1.0.0");
    let mut fleet = Fleet::new(&[("web.yaml", &manifest), (".tagpin.yaml", own)]);
    for tag in ["1.0.0", "1.0.1", "1.1.0"] {
        fleet.registry.push("acme/app", tag, "");
    }
    fleet.once().exits(0);
    assert!(fleet.remote.read("web.yaml").contains("app:1.0.1@"));
    let report = fleet.once().exits(0).says("has no `forge`").json();
    assert_eq!(report["sites"][0]["hold"]["kind"], "review");

    fleet.settings["policies"] = json!([{"name": "all", "review": "major"}]);
    fleet.run(&[]).exits(2).says("policies[0].review");
}
