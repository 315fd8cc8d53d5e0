//! Tests the pull requests of teams that have their own `.tagpin.yaml`, and their `CODEOWNERS`.

use serde_json::json;

use super::{PullSetup, pinned};
use crate::support::fake_forges::{Kind, STRANGER};
use crate::support::world::deployment;
use crate::teams::ours;

const AUTO_MERGE: &str = "publish: pullRequest, pullRequest: {group: policy, autoMerge: true}";

/// Teams `a` and `b` have the same policy, and a new build waits. Nothing selects `web.yaml`.
fn two_teams() -> PullSetup {
    let mut setup = PullSetup::new(Kind::GitHub, json!({}));
    setup.settings["policies"] = json!([]);
    setup.forge.require_check();
    for team in ["a", "b"] {
        setup.commit(&format!("{team}/web.yaml"), &pinned(&setup.first_digest));
        setup.commit(&format!("{team}/.tagpin.yaml"), &ours(AUTO_MERGE));
    }
    setup.push_image("b");
    setup
}

/// Whether the open pull request of each team merges by itself.
fn armed(setup: &PullSetup) -> [bool; 2] {
    let open = setup.forge.open_pulls();
    assert_eq!(open.len(), 2);
    ["ours-in-a", "ours-in-b"].map(|name| {
        let pull = open.iter().find(|pull| pull.branch.contains(name));
        pull.unwrap().auto_merge
    })
}

#[test]
fn a_mistake_leaves_that_teams_pull_request_open_but_unarmed() {
    let setup = two_teams();
    setup.once().exits(0);
    assert_eq!(armed(&setup), [true, true]);
    setup.commit("a/.tagpin.yaml", "version: 2\n");
    setup.once().exits(1);
    assert_eq!(armed(&setup), [false, true]);
    setup.commit("a/.tagpin.yaml", &ours(AUTO_MERGE));
    setup.once().exits(0);
    assert_eq!(armed(&setup), [true, true]);
}

#[test]
fn a_team_cannot_merge_what_the_operator_wants_reviewed() {
    let mut setup = two_teams();
    setup.settings["policies"] = json!([{"name": "r", "paths": ["a"], "publish": "pullRequest"}]);
    let ran = setup.once().exits(0);
    ran.says("`pullRequest.autoMerge` of policy ours is overruled by `publish`");
    assert_eq!(armed(&setup), [false, true]);
}

#[test]
fn the_owners_of_the_changed_files_are_asked_once() {
    for (kind, path, pattern) in [
        (Kind::GitHub, ".github/CODEOWNERS", "/web.yaml"),
        (Kind::GitLab, ".gitlab/CODEOWNERS", "[Web]\n*.yaml"),
    ] {
        let setup = PullSetup::new(kind, json!({"reviewers": ["CODEOWNERS"]}));
        let text = format!("other/ @other\n{pattern} @{STRANGER} web@acme.example\n");
        setup.commit(path, &text);
        setup.push_image("b");
        let ran = setup.once().exits(0);
        assert!(!ran.text().contains("other"), "{}", ran.text());
        ran.says("web@acme.example in CODEOWNERS is not asked");
        assert_eq!(setup.forge.open_pulls()[0].reviewers, [STRANGER]);
        setup.run_expecting_no_write().exits(0);
    }
}

#[test]
fn a_mistake_leaves_a_pull_request_for_review_open() {
    let mut setup = PullSetup::new(Kind::GitHub, json!({}));
    setup.settings["policies"] = json!([]);
    let digest = setup.registry.push("acme/app", "1.0.0", "");
    setup.registry.push("acme/app", "1.1.0", "");
    let web = deployment(&format!("ghcr.io/acme/app:1.0.0@{digest}"));
    setup.commit("a/web.yaml", &web);
    let settings = ours("tags: {bump: minor}, review: minor");
    setup.commit("a/.tagpin.yaml", &settings);
    setup.run_expecting_one_pull();
    setup.commit("a/.tagpin.yaml", "version: 2\n");
    setup.run_expecting_no_write().exits(1);
}

#[test]
fn a_teams_together_takes_no_site_away_from_the_operators_reviewers() {
    for key in ["review: minor", "publish: pullRequest"] {
        let mut setup = PullSetup::new(Kind::GitHub, json!({}));
        setup.settings["policies"] = json!([{
            "name": "rules",
            "paths": ["a/app.yaml"],
            "review": "major",
            "pullRequest": {"reviewers": [STRANGER]},
        }]);
        for image in ["api", "app"] {
            let name = format!("acme/{image}");
            let digest = setup.registry.push(&name, "1.0.0", "");
            setup.registry.push(&name, "2.0.0", "");
            let manifest = deployment(&format!("ghcr.io/{name}:1.0.0@{digest}"));
            setup.commit(&format!("a/{image}.yaml"), &manifest);
        }
        let together = ours("tags: {bump: major}, together: sameTag");
        let settings = format!("{together}  - {{name: api, paths: [api.yaml], {key}}}\n");
        setup.commit("a/.tagpin.yaml", &settings);

        assert_eq!(
            setup.run_expecting_one_pull().reviewers,
            [STRANGER],
            "{key}"
        );
        setup.run_expecting_no_write().exits(0);
    }
}

#[test]
fn a_teams_extract_hides_no_update_from_the_operators_review() {
    let mut setup = PullSetup::new(Kind::GitHub, json!({}));
    setup.settings["policies"] = json!([{"name": "rules", "paths": ["a"], "review": "minor"}]);
    let digest = setup.registry.push("acme/app", "1.0.0", "");
    setup.registry.push("acme/app", "2.0.1", "");
    let web = deployment(&format!("ghcr.io/acme/app:1.0.0@{digest}"));
    setup.commit("a/web.yaml", &web);
    let tags = r"tags: {semver: '*', pattern: '^\d+\.\d+\.(\d+)$', extract: '1.0.$1'}";
    setup.commit("a/.tagpin.yaml", &ours(tags));

    assert!(setup.run_expecting_one_pull().body.contains("**major**"));
    assert_eq!(setup.forge.read("main", "a/web.yaml"), web);
}
