//! Tests `promote`: production gets a digest only after it has stood in staging for a set time.

use serde_json::json;

use super::{GateSetup, pinned, pinned_with_tag};
use crate::support::git_server::git_command;
use crate::support::process::succeed;
use crate::support::world::deployment;

const PROD: &str = "prod/web.yaml";
const STAGING: &str = "staging/web.yaml";

/// Staging and production both pin the image, and production is promoted from staging after two
/// hours. `more_paths` pin it too.
fn staged(more_paths: &[&str]) -> GateSetup {
    let policy = json!({"paths": ["prod/**"], "promote": {"from": ["staging/**"], "after": "2h"}});
    GateSetup::with_files(policy, &[&[STAGING, PROD], more_paths].concat())
}

impl GateSetup {
    /// As [`Self::run_expecting`], for production's file.
    #[track_caller]
    fn run_expecting_in_prod(&self, outcome: &str, digest: &str) -> String {
        self.run_expecting_at(PROD, outcome, &format!("stable@{digest}"))
    }

    /// Rewrites the last commit on `main` as if it had been made this many hours ago.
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
    let mut setup = staged(&[]);
    let second = setup.push_image("second");
    setup.run_expecting_in_prod("current", &setup.first_digest);
    setup.let_hours_pass(1);
    let reason = setup.run_expecting_in_prod("held", &setup.first_digest);
    assert!(
        reason.contains("it has been in staging/** since"),
        "{reason}"
    );
    setup.let_hours_pass(2);
    setup.fleet.repository()["include"] = json!(["prod/**"]);
    setup.push_image("never in staging");
    setup.run_expecting_in_prod("update", &second);
}

#[test]
fn what_staging_took_back_is_never_promoted() {
    let mut setup = staged(&[]);
    setup.fleet.settings["policies"][1]["allowSuperseded"] = json!(true);
    let good = setup.push_image("good");
    setup.fleet.once().exits(0);
    setup.push_image("bad");
    setup.fleet.once().exits(0);
    setup.let_hours_pass(3);
    setup.fleet.remote.revert_tip();
    setup.run_expecting_in_prod("held", &setup.first_digest);
    setup.backdate_tip(3);
    setup.let_hours_pass(3);
    setup.run_expecting_in_prod("update", &good);
}

#[test]
fn a_persons_edit_of_production_stands_until_staging_next_changes() {
    let setup = staged(&[]);
    let hotfix = setup.fleet.registry.push("acme/app", "hotfix", "");
    setup.commit(PROD, &pinned(&hotfix));
    let ignored = pinned(&hotfix).replace("# stays as it is", "# tagpin: ignore");
    setup.fleet.remote.commit(&[
        ("staging/worker.yaml", &pinned(&setup.first_digest)),
        ("staging/old.yaml", &ignored),
    ]);
    setup.run_expecting_in_prod("held", &hotfix);
    setup.let_hours_pass(3);
    let reason = setup.run_expecting_in_prod("held", &hotfix);
    assert!(
        reason.contains("is kept until staging/** next changes"),
        "{reason}"
    );
    let second = setup.push_image("second");
    setup.fleet.once().exits(0);
    setup.let_hours_pass(3);
    setup.run_expecting_in_prod("update", &second);
}

#[test]
fn sources_that_disagree_are_missing_or_include_the_target_promote_nothing() {
    let mut setup = staged(&["staging/paused.yaml"]);
    setup.fleet.settings["policies"]
        .as_array_mut()
        .unwrap()
        .push(json!({"name": "p", "paths": ["**/paused.yaml"], "pause": true}));
    setup.push_image("second");
    setup.fleet.once().exits(0);
    let reason = setup.run_expecting_in_prod("held", &setup.first_digest);
    assert!(reason.contains("disagree"), "{reason}");
    setup.fleet.settings["policies"][1]["promote"]["from"] = json!(["qa/**"]);
    let reason = setup.run_expecting_in_prod("held", &setup.first_digest);
    assert!(reason.contains("nowhere under qa/**"), "{reason}");
    setup.fleet.settings["policies"][1]["promote"]["from"] = json!(["**"]);
    let reason = setup.run_expecting_in_prod("failed", &setup.first_digest);
    assert!(reason.contains("this very file"), "{reason}");
    setup.fleet.settings["policies"][1]["promote"]["from"] = json!(["prod/**"]);
    setup.fleet.once().exits(2).says("its own source");
}

#[test]
fn what_a_rollback_in_staging_goes_past_is_not_promoted_until_staging_has_it_again() {
    for [good_tag, middle_tag, bad_tag] in [["stable"; 3], ["1.2.0", "1.4.0", "1.5.0"]] {
        let mut setup = staged(&[]);
        setup.fleet.settings["policies"][0]["tags"] = json!({"bump": "minor"});
        setup.fleet.settings["policies"][1]["allowSuperseded"] = json!(true);
        let remote = &setup.fleet.remote;
        let registry = &setup.fleet.registry;
        let good_digest = registry.push("acme/app", good_tag, "good");
        let good = pinned_with_tag(good_tag, &good_digest);
        remote.commit(&[(STAGING, &good)]);
        let middle = registry.push("acme/app", middle_tag, "1");
        setup.fleet.once().exits(0);
        registry.push("acme/app", bad_tag, "2");
        setup.fleet.once().exits(0);
        setup.let_hours_pass(3);
        remote.commit(&[(STAGING, &good)]);
        setup.run_expecting_in_prod("held", &setup.first_digest);

        remote.commit(&[(STAGING, &pinned_with_tag(middle_tag, &middle))]);
        let reason = setup.run_expecting_in_prod("held", &setup.first_digest);
        assert!(reason.contains("it is promoted at"), "{reason}");
        setup.backdate_tip(3);
        setup.let_hours_pass(3);
        setup.run_expecting_at(PROD, "update", &format!("{middle_tag}@{middle}"));
    }
}

#[test]
fn a_source_that_cannot_be_read_or_has_another_digest_alone_promotes_nothing() {
    let setup = staged(&["staging/other.yaml"]);
    let second = setup.push_image("second");
    setup.fleet.once().exits(0);
    setup.let_hours_pass(3);
    // Commits `text` as the second source, and gives the reason why production is then held.
    let reason_with = |text: &str| {
        setup.commit("staging/other.yaml", text);
        let site = setup.fleet.once().json()["sites"][0].take();
        assert_eq!(site["path"], json!(PROD));
        assert_eq!(site["outcome"], "held");
        site["reason"].to_string()
    };
    let reason = reason_with(&(pinned(&second) + "  x: [\n"));
    assert!(reason.contains("staging/other.yaml cannot be read"));
    let reason = reason_with(&pinned(&second[..20]));
    assert!(reason.contains("staging/other.yaml:10 is malformed"));

    // The wait has run on, and another image's mistake holds nothing.
    let others = deployment("ghcr.io/acme/other:1@sha256:0");
    setup.fleet.remote.commit(&[
        ("staging/other.yaml", &pinned(&second)),
        ("staging/third.yaml", &others),
    ]);
    setup.fleet.run(&["--dry-run"]).exits(1).says("1 to update");
    let digest_alone = deployment(&format!("ghcr.io/acme/app@{}", setup.first_digest));
    let reason = reason_with(&digest_alone);
    assert!(reason.contains("disagree"));
}

#[test]
fn a_circle_of_promotions_is_an_error() {
    let mut setup = staged(&["qa/web.yaml", "tail/web.yaml"]);
    for (to, from) in [("staging", "qa"), ("qa", "prod"), ("tail", "prod")] {
        let policy = json!({
            "name": to,
            "paths": [format!("{to}/**")],
            "promote": {"from": [format!("{from}/**")]},
        });
        setup.fleet.settings["policies"]
            .as_array_mut()
            .unwrap()
            .push(policy);
    }
    let ran = setup
        .fleet
        .once()
        .exits(1)
        .says("in turn promoted from this very file");
    assert_eq!(ran.outcomes(), ["failed", "failed", "failed", "current"]);
}

#[test]
fn a_break_between_two_passes_starts_the_wait_again() {
    let setup = staged(&[]);
    let second = setup.push_image("second");
    setup.fleet.once().exits(0);
    setup.let_hours_pass(3);
    setup.fleet.remote.revert_tip();
    setup.fleet.remote.revert_tip();
    let reason = setup.run_expecting_in_prod("held", &setup.first_digest);
    assert!(reason.contains("it is promoted at"), "{reason}");
    setup.backdate_tip(3);
    setup.run_expecting_in_prod("update", &second);
}

#[test]
fn a_commit_from_the_future_holds_no_promotion_until_then() {
    let setup = staged(&[]);
    let second = setup.push_image("second");
    setup.fleet.once().exits(0);
    setup.let_hours_pass(3);
    setup.fleet.remote.revert_tip();
    setup.fleet.remote.revert_tip();
    setup.backdate_tip(-50_000);
    setup.run_expecting_in_prod("update", &second);
}

#[test]
fn a_hotfix_ends_even_if_staging_changes_and_then_goes_back() {
    let mut setup = staged(&[]);
    let second = setup.push_image("second");
    setup.fleet.once().exits(0);
    let hotfix = setup.fleet.registry.push("acme/app", "hotfix", "");
    setup.commit(PROD, &pinned(&hotfix));
    setup.run_expecting_in_prod("held", &hotfix);
    setup.push_image("third");
    setup.fleet.once().exits(0);
    setup.fleet.remote.revert_tip();
    setup.fleet.settings["policies"][1]["promote"]["after"] = json!("0s");
    setup.run_expecting_in_prod("update", &second);
}
