//! Tests the ways in which GitHub and GitLab differ when they merge: queues, methods and
//! signatures. These run on fakes.

use serde_json::json;

use super::{FAKES, ForgeSetup};
use crate::support::fake_forges::{Fake, Fault, Forge, Kind, State};

/// A setup that asks for auto-merge, and a forge whose base requires a check.
fn with_auto_merge(kind: Kind) -> (ForgeSetup, Fake) {
    let mut setup = ForgeSetup::new();
    setup.pull_request = json!({"autoMerge": true});
    let forge = Fake::start(kind, &setup.world, &setup.files());
    forge.require_check();
    (setup, forge)
}

#[test]
fn a_pause_takes_it_out_of_the_merge_queue_and_it_joins_again_afterwards() {
    for kind in FAKES {
        let (mut setup, forge) = with_auto_merge(kind);
        forge.enable_queue();
        setup.once(&forge.entry()).exits(0);
        forge.pass_check(&forge.pulls()[0].branch);
        assert!(forge.is_queued(1), "{kind:?}");

        setup.is_paused = true;
        setup.once(&forge.entry()).exits(0);
        assert!(!forge.is_queued(1), "{kind:?}");
        assert!(!forge.pulls()[0].auto_merge, "{kind:?}");

        setup.is_paused = false;
        setup.once(&forge.entry()).exits(0);
        assert!(forge.is_queued(1), "{kind:?}");
        assert_eq!(forge.pulls()[0].state, State::Open, "{kind:?}");
    }
}

#[test]
fn github_is_asked_for_a_merge_method_that_its_rulesets_allow() {
    let allowing = |method: &str| {
        let parameters = json!({"allowed_merge_methods": [method]});
        json!({"type": "pull_request", "parameters": parameters})
    };
    let (setup, github) = with_auto_merge(Kind::GitHub);
    github.add_rule(allowing("rebase"));
    setup.once(&github.entry()).exits(0);
    assert!(github.pulls()[0].auto_merge);

    github.add_rule(allowing("merge"));
    setup.release("third");
    setup.once(&github.entry()).exits(0).says("no merge method");
    assert!(!github.pulls()[0].auto_merge);
}

#[test]
fn a_repository_on_a_plan_without_rulesets_is_armed() {
    let (setup, github) = with_auto_merge(Kind::GitHub);
    let list_rules = "GET /rules/branches/main";
    github.front().fail(list_rules, 1, Fault::Status(403));
    setup.once(&github.entry()).exits(0);
    assert!(github.pulls()[0].auto_merge);
}

#[test]
fn a_base_that_takes_only_signed_commits_gets_advice_to_sign() {
    let (setup, github) = with_auto_merge(Kind::GitHub);
    github.add_rule(json!({"type": "required_signatures"}));
    let ran = setup.once(&github.entry()).exits(0);
    ran.says("set `commit.signingKey`");
}

#[test]
fn gitlab_is_asked_for_the_squash_that_it_requires() {
    let (setup, gitlab) = with_auto_merge(Kind::GitLab);
    gitlab.require_squash();
    setup.once(&gitlab.entry()).exits(0);
    gitlab.pass_check(&gitlab.pulls()[0].branch);
    assert_eq!(gitlab.pulls()[0].state, State::Merged);
}

#[test]
fn gitlab_is_asked_again_if_it_reports_a_success_without_arming() {
    let (mut setup, gitlab) = with_auto_merge(Kind::GitLab);
    setup.pull_request = json!({});
    setup.once(&gitlab.entry()).exits(0);
    setup.pull_request = json!({"autoMerge": true});
    gitlab.front().fail("PUT /merge", 1, Fault::Status(200));
    setup
        .once(&gitlab.entry())
        .exits(0)
        .says("did not enable auto-merge");
    setup.once(&gitlab.entry()).exits(0);
    assert!(gitlab.pulls()[0].auto_merge);
}
