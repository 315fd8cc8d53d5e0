//! What tagpin says when a registry has dropped a pinned digest.

use serde_json::{Value, json};

use super::{REPOSITORY, assert_kept, fleet_keeping, propose_on_forge, reason, release};
use crate::support::fake_registry::FakeRegistry;
use crate::support::fleet::Fleet;

/// Gives the receiver of the fleet's notifications.
fn notify(fleet: &mut Fleet) -> FakeRegistry {
    let receiver = FakeRegistry::start();
    fleet
        .world
        .set("HOOK", format!("http://{}/hook", receiver.host));
    fleet.settings["notify"] = json!([{"kind": "json", "url": {"env": "HOOK"}}]);
    fleet.settings["stateDir"] = json!(fleet.world.folder(&[]));
    receiver
}

fn events_named(receiver: &FakeRegistry, name: &str) -> Vec<Value> {
    let mut events = Vec::new();
    for request in receiver.log() {
        events.push(serde_json::from_str::<Value>(&request.body).unwrap());
    }
    events.retain(|event| event["event"] == name);
    events
}

#[test]
fn a_site_that_waits_is_reported_and_notified_once() {
    for waits_for in ["minAge", "review"] {
        let (mut fleet, first) = fleet_keeping(0);
        let _forge = (waits_for == "review").then(|| propose_on_forge(&mut fleet, &first));
        if waits_for == "minAge" {
            fleet.settings["policies"][0]["minAge"] = json!("12h");
        }
        let receiver = notify(&mut fleet);
        release(&fleet, "second");
        assert!(!reason(&fleet.once().exits(0)).contains("gone"));

        fleet.registry.delete(REPOSITORY, &first);
        for _ in 0..2 {
            let reason = reason(&fleet.once());
            assert!(reason.contains("the pinned digest is gone"), "{reason}");
            assert!(reason.contains("set `keep`"), "{reason}");
        }
        let [event] = events_named(&receiver, "failure").try_into().unwrap();
        let [failure] = event["failures"].as_array().unwrap().as_slice() else {
            panic!("{event}");
        };
        assert!(failure["message"].to_string().contains("set `keep`"));
    }
}

#[test]
fn a_push_says_that_the_old_digest_is_gone_and_does_not_bring_it_back() {
    let (mut fleet, first) = fleet_keeping(2);
    let receiver = notify(&mut fleet);
    fleet.once().exits(0);
    fleet.registry.delete(REPOSITORY, &first);
    let second = release(&fleet, "second");

    let reason = reason(&fleet.once().exits(0));
    assert!(reason.contains("nothing can roll back to it"), "{reason}");
    let [event] = events_named(&receiver, "update").try_into().unwrap();
    assert!(
        event["changes"][0]["warning"]
            .to_string()
            .contains("`keep`")
    );
    assert_kept(&fleet.registry, &[&second]);
}
