//! Tests that what a person replaced does not come back, however the change reached the branch, and
//! how far a rollback reaches beyond its own site.

use serde_json::json;

use super::rollback::bad_update;
use super::{GateSetup, pinned, pinned_with_tag};
use crate::support::fleet::APP;
use crate::support::world::write_files;

#[test]
fn a_revert_behind_the_second_parent_of_nested_merges_holds() {
    let (setup, _) = bad_update();
    let remote = &setup.fleet.remote;
    let before_update = remote.git(&["rev-parse", "main~"]);
    remote.revert_tip();
    let revert = remote.tip();
    let person = &remote.person;
    for colleague in ["first", "second"] {
        let tip = remote.tip();
        person.git(&["switch", "-c", colleague, before_update.trim()]);
        person.git(&["commit", "--allow-empty", "-m", colleague]);
        person.git(&["merge", "--no-edit", tip.trim()]);
        person.git(&["push", "-q", "origin", "HEAD:main"]);
    }
    let reason = setup.run_expecting("held", &setup.first_digest);
    assert!(reason.contains(&revert[..7]), "{reason}");
}

#[test]
fn a_forced_push_is_noticed_by_the_next_process_and_then_remembered_in_git() {
    let mut setup = GateSetup::new(json!({}));
    setup.fleet.settings["stateDir"] = json!(setup.fleet.world.folder(&[]));
    let bad = setup.push_image("bad");
    setup.run_expecting("update", &bad);
    setup.fleet.remote.checkout("main");
    let person = &setup.fleet.remote.person;
    person.git(&["push", "-qf", "origin", "HEAD~:main"]);
    let reason = setup.run_expecting("held", &setup.first_digest);
    assert!(reason.contains("A forced push reverted"), "{reason}");

    setup.fleet.settings["stateDir"] = json!(setup.fleet.world.folder(&[]));
    setup.run_expecting("held", &setup.first_digest);
    let fixed = setup.push_image("fixed");
    setup.run_expecting("update", &fixed);
}

#[test]
fn a_rollback_binds_other_files_until_it_is_undone_where_it_was_made() {
    let (setup, bad) = bad_update();
    let good = pinned(&setup.first_digest);
    setup.commit("web.yaml", &good);
    setup.commit("other.yaml", &good);
    assert_eq!(setup.fleet.once().exits(0).outcomes(), ["held", "held"]);
    setup.commit("web.yaml", &pinned(&bad));
    setup.run_expecting_at("other.yaml", "update", &format!("stable@{bad}"));
}

#[test]
fn a_patch_of_the_line_returned_to_is_found_below_many_held_tags() {
    let setup = GateSetup::new(json!({"tags": {"bump": "minor"}}));
    let registry = &setup.fleet.registry;
    let good = registry.push("acme/app", "1.0.0", "");
    for minor in 1..=12 {
        registry.push("acme/app", &format!("1.{minor}.0"), "");
    }
    setup.commit("web.yaml", &pinned_with_tag("1.0.0", &good));
    assert_eq!(setup.fleet.once().exits(0).outcomes(), ["update"]);
    setup.fleet.remote.revert_tip();
    let reason = setup.run_expecting_at("web.yaml", "held", &format!("1.0.0@{good}"));
    assert!(reason.contains("reverted 1.12.0 in"), "{reason}");
    let fixed = registry.push("acme/app", "1.0.1", "");
    setup.run_expecting_at("web.yaml", "update", &format!("1.0.1@{fixed}"));
}

#[test]
fn a_hold_follows_its_site_into_a_file_that_exists_and_to_another_registry() {
    let (setup, _) = bad_update();
    let remote = &setup.fleet.remote;
    let good = pinned(&setup.first_digest);
    setup.commit("web.yaml", &good);
    setup.commit("all.yaml", "kind: Other\n");
    remote.person.git(&["rm", "-q", "web.yaml"]);
    let merged = format!("kind: Other\n---\n{good}");
    write_files(&remote.work, &[("all.yaml", &merged)]);
    remote.person.git(&["add", "-A"]);
    remote.push_staged("main");
    assert_eq!(setup.fleet.once().exits(0).outcomes(), ["held"]);

    setup.commit("all.yaml", &merged.replace("ghcr.io", "quay.io"));
    assert_eq!(setup.fleet.once().exits(0).outcomes(), ["held"]);
}

#[test]
fn a_new_overlay_keeps_out_what_its_base_has_and_binds_no_other_file() {
    let setup = GateSetup::with_files(json!({}), &["base/web.yaml"]);
    let overlay = "resources: [../base]\n";
    setup.fleet.remote.commit(&[
        ("base/kustomization.yaml", "resources: [web.yaml]\n"),
        ("prod/kustomization.yaml", overlay),
    ]);
    let bad = setup.push_image("bad");
    setup.fleet.once().exits(0);
    let good = &setup.first_digest;
    let (name, tag) = APP.split_once(':').unwrap();
    let entry = format!("images:\n  - name: {name}\n    newTag: {tag}\n    digest: {good}\n");
    setup.commit("prod/kustomization.yaml", &format!("{overlay}{entry}"));
    setup.commit("web.yaml", &pinned(good));
    setup.run_expecting("update", &bad);
    let text = setup.fleet.remote.read("prod/kustomization.yaml");
    assert!(text.contains(good), "{text}");
}
