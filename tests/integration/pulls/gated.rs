//! Tests when a gate or a promotion keeps a pull request open, and when it withdraws it. This does
//! not depend on the forge, so it runs on the fake of GitHub.

use serde_json::json;

use super::{PullSetup, pinned};
use crate::support::fake_forges::Kind;
use crate::support::fleet::APP;
use crate::support::git_server::Remote;
use crate::support::process::until;
use crate::support::world::deployment;

#[test]
fn a_closed_window_keeps_the_proposal_unarmed_and_a_failed_gate_withdraws_it() {
    let mut setup = PullSetup::new(Kind::GitHub, json!({"autoMerge": true}));
    setup.forge.require_check();
    setup.policy()["platforms"] = json!(["linux/amd64"]);
    let second = setup.push_image("b");
    let pull = setup.run_expecting_one_pull();
    assert!(pull.auto_merge, "{}", pull.body);
    assert!(pull.body.contains("✓ `platforms`"), "{}", pull.body);
    setup.policy()["window"] = "0 0 29 2 *".into();
    setup.push_image("c");
    let proposal = setup.run_expecting_one_pull();
    assert!(!proposal.auto_merge);
    assert_eq!(setup.manifest_in(&pull), pinned(&second));
    setup.run_expecting_no_write().exits(0);
    setup.policy()["platforms"] = json!(["linux/s390x"]);
    setup.once().exits(0);
    assert!(setup.forge.open_pulls().is_empty());
    assert!(setup.forge.pulls()[0].comments[0].contains("linux/s390x"));
}

#[test]
fn a_promotion_says_where_the_digest_stood() {
    let mut setup = PullSetup::new(Kind::GitHub, json!({}));
    let second = setup.push_image("b");
    setup.commit("staging/web.yaml", &pinned(&second));
    setup.policy()["paths"] = json!(["web.yaml"]);
    setup.policy()["promote"] = json!({"from": ["staging/**"], "after": "1s"});
    until("it is proposed", || {
        setup.once().exits(0).outcomes()[1] == "update"
    });
    let body = setup.forge.open_pulls().remove(0).body;
    let verdict = body
        .lines()
        .find(|line| line.contains("`promote`"))
        .unwrap_or_default();
    assert!(verdict.contains("staging/"), "{body}");
    assert!(verdict.contains("since"), "{body}");
    setup.run_expecting_no_write().exits(0);
}

#[test]
fn a_promotion_is_withdrawn_if_staging_goes_back_past_it_or_a_person_sets_the_target() {
    for path in ["staging/web.yaml", "web.yaml"] {
        let mut setup = PullSetup::new(Kind::GitHub, json!({}));
        let good = pinned(&setup.push_image("b"));
        let middle = pinned(&setup.push_image("c"));
        let bad = pinned(&setup.push_image("d"));
        setup.policy()["paths"] = json!(["web.yaml"]);
        setup.policy()["promote"] = json!({"from": ["staging/**"]});
        setup.commit("staging/web.yaml", &good);
        setup.commit("staging/web.yaml", &middle);
        setup.run_expecting_one_pull();
        setup.policy()["promote"]["after"] = json!("1h");
        setup.commit("staging/web.yaml", &bad);
        setup.run_expecting_one_pull();
        setup.commit(path, &good);
        setup.once().exits(0);
        assert!(setup.forge.open_pulls().is_empty(), "{path}");
    }
}

#[test]
fn a_held_proposal_is_withdrawn_once_the_rule_forbids_its_tag() {
    let mut setup = PullSetup::new(Kind::GitHub, json!({}));
    setup.policy()["tags"] = json!({"bump": "minor"});
    let old = setup.registry.push("acme/app", "1.0.0", "");
    setup.registry.push("acme/app", "1.1.0", "");
    setup.commit(
        "web.yaml",
        &deployment(&format!("ghcr.io/acme/app:1.0.0@{old}")),
    );
    setup.run_expecting_one_pull();
    setup.policy()["minAge"] = "1h".into();
    setup.registry.push("acme/app", "1.1.1", "");
    setup.run_expecting_one_pull();
    setup.policy()["tags"]["exclude"] = json!(["^1.1.0$"]);
    assert_eq!(setup.once().exits(0).outcomes(), ["held"]);
    assert!(setup.forge.open_pulls().is_empty());
    assert!(setup.forge.pulls()[0].comments[0].contains("no longer allows"));
}

#[test]
fn a_held_override_keeps_its_pull_request_when_its_chart_is_renamed() {
    let mut setup = PullSetup::new(Kind::GitHub, json!({}));
    let stable = format!("image: {{tag: 'stable@{}'}}\n", setup.first_digest);
    // Only the file beside it says which image the override is of.
    setup.commit(
        "chart/values.yaml",
        &format!(
            "image: {{repository: {}}}\n",
            APP.trim_end_matches(":stable")
        ),
    );
    setup.commit("chart/values-prod.yaml", &stable);
    setup.policy()["paths"] = json!(["*/values-prod.yaml"]);
    setup.push_image("b");
    let pull = setup.run_expecting_one_pull();

    setup.policy()["pause"] = true.into();
    setup.forge.person().git(&["mv", "chart", "renamed"]);
    setup.forge.person().push_staged("main");
    assert_eq!(setup.run_expecting_one_pull().number, pull.number);

    setup
        .forge
        .person()
        .git(&["rm", "renamed/values-prod.yaml"]);
    setup.forge.person().push_staged("main");
    setup.once().exits(0);
    assert!(setup.forge.open_pulls().is_empty());
}

#[test]
fn a_promotion_from_another_repository_outlasts_an_outage_but_not_a_rollback() {
    let mut setup = PullSetup::new(Kind::GitHub, json!({}));
    let good = pinned(&setup.push_image("b"));
    let source = Remote::new(&setup.world, &[("web.yaml", &good)]);
    source.commit(&[("web.yaml", &pinned(&setup.push_image("c")))]);
    let target = setup.settings["repositories"][0]["name"].clone();
    setup.policy()["repositories"] = json!([target]);
    setup.policy()["promote"] = json!({"repository": "test", "from": ["**"]});
    let repositories = setup.settings["repositories"].as_array_mut().unwrap();
    repositories.push(json!({"name": "test", "url": source.url}));
    let pull = setup.run_expecting_one_pull();
    let head = setup.head(&pull);

    setup.settings["repositories"][1]["branch"] = json!("gone");
    setup.once().exits(1).says("cannot read its source");
    assert_eq!(setup.forge.open_pulls().len(), 1);
    assert_eq!(setup.head(&pull), head);

    setup.settings["repositories"][1]["branch"] = json!("main");
    setup.policy()["promote"]["after"] = json!("2h");
    source.revert_tip();
    setup.once().exits(0);
    assert!(setup.forge.open_pulls().is_empty());
    assert!(setup.forge.pulls()[0].comments[0].contains("reverted it"));
}
