//! An update that drops a platform of the pinned image.

use serde_json::json;

use crate::support::fake_registry::Reply;
use crate::support::fleet::{APP, Fleet};
use crate::support::world::deployment;

const BOTH: &[&str] = &["linux/amd64", "linux/arm64"];

/// A fleet whose cache has the pinned image of `BOTH` platforms, and that image's digest. The tag
/// has moved on to these `platforms`.
fn moving_to(platforms: &[&str]) -> (Fleet, String) {
    let mut fleet = Fleet::new(&[("web.yaml", &deployment(APP))]);
    fleet.settings["stateDir"] = json!(fleet.world.folder(&[]));
    let pinned = fleet.registry.push_index("acme/app", "stable", "old", BOTH);
    fleet.once().exits(0);
    fleet
        .registry
        .push_index("acme/app", "stable", "new", platforms);
    fleet.registry.take_requests();
    (fleet, pinned)
}

#[test]
fn a_lost_platform_is_held_unless_the_policy_says_what_is_needed() {
    for policy in [
        json!({"name": "all", "platforms": ["linux/amd64"]}),
        json!({"name": "all", "platforms": []}),
        json!({"name": "all", "verify": "digest"}),
    ] {
        let (mut fleet, _) = moving_to(&["linux/amd64"]);
        let ran = fleet.once().exits(0).says("has no image for linux/arm64,");
        assert_eq!(ran.outcomes(), ["held"]);
        fleet.settings["policies"] = json!([policy]);
        assert_eq!(fleet.once().exits(0).outcomes(), ["update"], "{policy}");
    }
}

#[test]
fn another_spelling_is_no_loss_and_a_cached_index_is_not_fetched_again() {
    let (fleet, pinned) = moving_to(&["linux/amd64", "linux/arm64/v8"]);
    assert_eq!(fleet.once().exits(0).outcomes(), ["update"]);
    let requests = fleet.registry.log();
    assert!(requests.iter().all(|request| request.reference != pinned));
    assert_eq!(fleet.registry.count("blobs"), 0);
}

#[test]
fn a_pinned_image_that_is_gone_or_forbidden_holds_nothing_but_an_outage_does() {
    for (status, outcome) in [(404, "update"), (412, "update"), (503, "failed")] {
        let (fleet, pinned) = moving_to(&["linux/amd64"]);
        let refusal = Reply::error(status, "NO", "no");
        fleet
            .registry
            .reply_when(move |request| request.reference == pinned, refusal);
        assert_eq!(fleet.once().outcomes(), [outcome], "{status}");
    }
}
