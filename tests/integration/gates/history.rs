//! Tests `tagpin history`, which lists from git each stay of an image: a time for which one file
//! held one digest.

use serde_json::{Value, json};

use super::rollback::bad_update;
use super::{GateSetup, pinned};
use crate::support::fleet::{APP, Fleet};
use crate::support::world::deployment;

/// The stays of the image that `tagpin history` finds in the person's clone.
fn history(setup: &GateSetup) -> Vec<Value> {
    let Fleet { remote, world, .. } = &setup.fleet;
    let args = ["history", "ghcr.io/acme/app", "--format", "json"];
    let report = world.tagpin_in(&remote.work, &args).exits(0).json();
    report["history"].as_array().unwrap().clone()
}

/// A stay's path, its digest, whether it still lasts, and whether it began with a rollback.
fn summary(stay: &Value) -> Value {
    let still_lasts = stay["until"].is_null();
    json!([stay["path"], stay["digest"], still_lasts, stay["rollback"]])
}

#[test]
fn history_tells_what_stood_where_and_marks_the_rollback() {
    let (setup, bad) = bad_update();
    let Fleet { remote, world, .. } = &setup.fleet;
    remote.revert_tip();
    let revert = remote.tip();
    remote.person.git(&["mv", "web.yaml", "shop.yaml"]);
    remote.push_staged("main");

    let stays: Vec<_> = history(&setup).iter().map(summary).collect();
    let first = &setup.first_digest;
    assert_eq!(
        json!(stays),
        json!([
            ["shop.yaml", first, true, true],
            ["shop.yaml", bad, false, false],
            ["shop.yaml", first, false, false]
        ])
    );
    world
        .tagpin_in(&remote.work, &["history", APP])
        .exits(0)
        .says(&revert[..7])
        .says("rollback");
    world
        .tagpin(&["history", APP])
        .exits(2)
        .says("not a git checkout");
}

#[test]
fn history_ends_a_stay_with_the_last_site_and_invents_no_tag() {
    let (setup, bad) = bad_update();
    let Fleet { remote, world, .. } = &setup.fleet;
    for second in [
        pinned(&bad),
        deployment(&format!("ghcr.io/acme/app@{}", setup.first_digest)),
    ] {
        remote.commit(&[("web.yaml", &format!("{}---\n{second}", pinned(&bad)))]);
    }
    let open: Vec<_> = history(&setup)
        .iter()
        .filter(|stay| stay["until"].is_null())
        .map(|stay| json!([stay["tag"], stay["digest"]]))
        .collect();
    assert_eq!(
        json!(open),
        json!([[null, setup.first_digest], ["stable", bad], ["stable", bad]])
    );
    world
        .tagpin_in(&remote.work, &["history", "ghcr.io/acme/app"])
        .exits(0)
        .says("no tag");
}
