//! tagpin races with other writers: daemons, people, and whoever moves a tag.

use std::sync::Arc;

use serde_json::json;

use super::fixture::Fixture;
use crate::support::fake_forges::Forge;
use crate::support::fake_registry::FakeRegistry;
use crate::support::fleet::APP;
use crate::support::world::Ran;

#[test]
fn four_daemons_and_a_person_lose_nothing_and_write_each_digest_once() {
    let mut fixture = Fixture::new();
    // The first two daemons share a state directory, and the others have their own.
    let mut daemons = vec![fixture.start_daemon(), fixture.start_daemon()];
    for _ in 0..2 {
        fixture.settings["stateDir"] = json!(fixture.world.folder(&[]));
        daemons.push(fixture.start_daemon());
    }
    for round in 0..4 {
        for _ in 0..2 {
            fixture.release();
            for daemon in &daemons {
                daemon.send_webhook(APP);
            }
            fixture.branch.edit();
        }
        fixture.wait_until_converged(&format!("round {round}"));
    }
    for daemon in daemons {
        daemon.stop();
    }
    fixture.assert_next_pass_converges("the end");
}

#[test]
fn a_daemon_brings_back_nothing_that_a_force_push_dropped() {
    let mut fixture = Fixture::new();
    let daemon = fixture.start_daemon();
    fixture.edit_and_release();
    daemon.send_webhook(APP);
    fixture.wait_until_converged("the start");
    let remote = Arc::clone(&fixture.forge.remote);
    let old_root = remote.git(&["rev-list", "--max-parents=0", "main"]);

    fixture.branch.squash();
    fixture.edit_and_release();
    daemon.send_webhook(APP);
    fixture.wait_until_converged("after the force-push");

    let branches_with_old_root = remote.git(&["branch", "--contains", old_root.trim()]);
    assert_eq!(branches_with_old_root, "");
    assert_eq!(fixture.forge.pulls().len(), 1);
}

#[test]
fn a_daemon_outlives_its_state_directory() {
    let mut fixture = Fixture::new();
    let daemon = fixture.start_daemon();
    std::fs::remove_dir_all(&fixture.state_dir).unwrap();
    fixture.edit_and_release();
    daemon.send_webhook(APP);
    fixture.wait_until_converged("deleted");
    assert!(fixture.state_dir.join("git").is_dir());
}

/// One pass, in which `act` comes between the registry's answer about the tag and the next request.
fn once_with_a_move(fixture: &Fixture, act: impl Fn(&FakeRegistry) + Send + Sync + 'static) -> Ran {
    let registry = Arc::clone(&fixture.registry);
    fixture.registry.meddle(move |request, honest| {
        if request.reference == "stable" {
            act(&registry);
        }
        honest
    });
    let ran = fixture.once();
    fixture.registry.behave();
    ran
}

#[test]
fn a_tag_that_moves_to_a_broken_image_after_it_was_read_gives_the_digest_that_was_checked() {
    let mut fixture = Fixture::new();
    let registry = &fixture.registry;
    let platforms = ["linux/amd64", "linux/arm64"];
    let broken = registry.push_index("acme/app", "next", "broken", &platforms);
    let children = registry.children("acme/app", &broken);
    registry.delete("acme/app", &children[1]);
    fixture.release();

    let ran = once_with_a_move(&fixture, move |registry| {
        registry.tag("acme/app", "stable", &broken);
    });

    assert_eq!(ran.code, Some(0));
    fixture.assert_converged("the move");
    // The next pass sees the broken image, and leaves the pin as it is.
    fixture.once().exits(1);
    assert!(fixture.branch.is_pinned_to(&fixture.released[1]));
    fixture.release();
    fixture.assert_next_pass_converges("a whole image");
}

#[test]
fn a_digest_that_is_deleted_after_its_tag_was_read_is_not_written() {
    let mut fixture = Fixture::new();
    let fleeting = fixture.registry.push("acme/app", "stable", "fleeting");

    let ran = once_with_a_move(&fixture, move |registry| {
        registry.delete("acme/app", &fleeting);
    });

    assert_eq!(ran.code, Some(1));
    assert_eq!(fixture.forge.remote.commits(), 1);
    assert_eq!(fixture.forge.pulls().len(), 0);
    fixture.release();
    fixture.assert_next_pass_converges("the next image");
}

#[test]
fn a_tag_that_moves_during_a_lost_race_is_read_again() {
    let mut fixture = Fixture::new();
    let newer = fixture.release();
    let registry = Arc::clone(&fixture.registry);
    fixture.registry.push("acme/app", "stable", "overtaken");
    fixture.forge.remote.before_push(move |person| {
        person.commit(&[("notes.txt", "first")]);
        registry.tag("acme/app", "stable", &newer);
    });
    fixture.assert_next_pass_converges("the race");
    assert_eq!(fixture.branch.show("main:notes.txt"), "first");
}

#[test]
fn a_pass_whose_cache_is_deleted_during_its_push_finishes_and_reports_that_push() {
    let mut fixture = Fixture::new();
    fixture.release();
    let caches = fixture.state_dir.join("git");
    fixture
        .forge
        .remote
        .before_push(move |_| std::fs::remove_dir_all(caches).unwrap());
    let ran = fixture.once().exits(0).says("rebuilding the cache");
    assert_eq!(ran.outcomes(), ["held", "update", "update"]);
    fixture.assert_converged("the cache was deleted");
}
