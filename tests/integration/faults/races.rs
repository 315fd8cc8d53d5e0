//! Other writers: daemons, people, and whoever moves a tag.

use std::sync::Arc;

use serde_json::json;

use super::daemon::Daemon;
use super::scene::Scene;
use crate::support::fake_forges::Forge;
use crate::support::fake_registry::FakeRegistry;
use crate::support::fleet::APP;

#[test]
fn four_daemons_and_a_person_lose_nothing_and_write_each_digest_once() {
    let mut scene = Scene::new();
    // Two of them share a state directory.
    let mut daemons = vec![scene.daemon(), scene.daemon()];
    for _ in 0..2 {
        scene.settings["stateDir"] = json!(scene.world.folder(&[]));
        daemons.push(scene.daemon());
    }
    for round in 0..4 {
        for _ in 0..2 {
            scene.release();
            daemons.iter().for_each(|daemon| daemon.hint(APP));
            scene.branch.edit();
        }
        scene.settles(&format!("round {round}"));
    }
    daemons.into_iter().map(Daemon::stop).for_each(drop);
    scene.converges("the end");
}

#[test]
fn a_daemon_brings_back_nothing_that_a_force_push_dropped() {
    let mut scene = Scene::new();
    let daemon = scene.daemon();
    scene.change();
    daemon.hint(APP);
    scene.settles("the start");
    let dropped = scene
        .forge
        .remote
        .git(&["rev-list", "--max-parents=0", "main"]);
    scene.branch.squash();
    scene.change();
    daemon.hint(APP);
    scene.settles("after the force-push");
    assert_eq!(
        scene
            .forge
            .remote
            .git(&["branch", "--contains", dropped.trim()]),
        ""
    );
    assert_eq!(scene.forge.pulls().len(), 1);
}

#[test]
fn a_daemon_outlives_its_state_directory() {
    let mut scene = Scene::new();
    let daemon = scene.daemon();
    std::fs::remove_dir_all(&scene.state_dir).unwrap();
    scene.change();
    daemon.hint(APP);
    scene.settles("deleted");
    assert!(scene.state_dir.join("git").is_dir());
}

/// One pass, in which `act` comes between the registry's answer about the tag and the next request.
fn once_with_a_move(
    scene: &Scene,
    act: impl Fn(&FakeRegistry) + Send + Sync + 'static,
) -> Option<i32> {
    let registry = Arc::clone(&scene.registry);
    scene.registry.meddle(move |request, honest| {
        if request.reference == "stable" {
            act(&registry);
        }
        honest
    });
    let ran = scene.world.once(&scene.config());
    scene.registry.behave();
    ran.code
}

#[test]
fn a_tag_that_moves_to_a_broken_image_after_it_was_read_gives_the_digest_that_was_checked() {
    let mut scene = Scene::new();
    let broken = scene.registry.push_index(
        "acme/app",
        "next",
        "broken",
        &["linux/amd64", "linux/arm64"],
    );
    scene
        .registry
        .delete("acme/app", &scene.registry.children("acme/app", &broken)[1]);
    scene.release();
    assert_eq!(
        once_with_a_move(&scene, move |registry| registry
            .tag("acme/app", "stable", &broken)),
        Some(0)
    );
    scene.is_settled("the move");
    scene.world.once(&scene.config()).exits(1);
    assert!(scene.branch.holds(&scene.released[1]));
    scene.release();
    scene.converges("a whole image");
}

#[test]
fn a_digest_that_is_deleted_after_its_tag_was_read_is_not_written() {
    let mut scene = Scene::new();
    let fleeting = scene.registry.push("acme/app", "stable", "fleeting");
    let code = once_with_a_move(&scene, move |registry| {
        registry.delete("acme/app", &fleeting)
    });
    assert_eq!(
        (
            code,
            scene.forge.remote.commits(),
            scene.forge.pulls().len()
        ),
        (Some(1), 1, 0)
    );
    scene.release();
    scene.converges("the next image");
}

#[test]
fn a_tag_that_moves_during_a_lost_race_is_read_again() {
    let mut scene = Scene::new();
    let (newer, registry) = (scene.release(), Arc::clone(&scene.registry));
    scene.registry.push("acme/app", "stable", "overtaken");
    scene.forge.remote.before_push(move |person| {
        person.commit(&[("notes.txt", "first")]);
        registry.tag("acme/app", "stable", &newer);
    });
    scene.converges("the race");
    assert_eq!(scene.branch.show("main:notes.txt"), "first");
}
