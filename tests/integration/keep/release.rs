//! Old keep-tags are removed only where that is safe.

use serde_json::json;

use super::{REPOSITORY, assert_kept, fleet_keeping, pinned, reason, release};
use crate::support::fake_registry::Reply;
use crate::support::fleet::Fleet;
use crate::support::git_server::{Ask, Fault, Remote};

/// Releases a new image, has a pass pin it, and gives its digest.
fn update(fleet: &Fleet, content: &str) -> String {
    let digest = release(fleet, content);
    fleet.once().exits(0);
    digest
}

#[test]
fn the_tags_of_an_old_index_and_its_children_go_and_the_image_stays() {
    let (fleet, _first) = fleet_keeping(2);
    let platforms = ["linux/amd64", "linux/arm64"];
    let mut indexes = Vec::new();
    for content in ["one", "two", "three"] {
        let registry = &fleet.registry;
        indexes.push(registry.push_index(REPOSITORY, "stable", content, &platforms));
        fleet.once().exits(0);
    }
    let mut kept = indexes[1..].to_vec();
    for index in &indexes[1..] {
        kept.extend(fleet.registry.children(REPOSITORY, index));
    }
    assert_kept(&fleet.registry, &Vec::from_iter(&kept));
    assert_eq!(fleet.registry.children(REPOSITORY, &indexes[0]).len(), 2);
    for request in fleet.registry.log() {
        assert!(request.method != "DELETE" || request.reference.contains(".keep-"));
    }
}

#[test]
fn a_digest_that_another_branch_or_repository_names_keeps_its_tag() {
    let (mut fleet, first) = fleet_keeping(1);
    fleet.once().exits(0);
    let elsewhere = ("notes.txt", "");
    fleet.remote.commit_on("release-1", &[elsewhere]);
    let second = update(&fleet, "second");

    // No policy has `keep` for this repository, and its file is no manifest.
    let other = Remote::new(&fleet.world, &[("notes.txt", &second)]);
    let repositories = fleet.settings["repositories"].as_array_mut().unwrap();
    repositories.push(json!({"name": "other", "url": other.url}));
    let third = update(&fleet, "third");
    assert_kept(&fleet.registry, &[&first, &second, &third]);

    other.commit(&[elsewhere]);
    fleet.remote.git(&["branch", "-D", "release-1"]);
    let fourth = update(&fleet, "fourth");
    assert_kept(&fleet.registry, &[&fourth]);

    other.fail(Ask::List, 100, Fault::Status(403, "no".into()));
    let fifth = release(&fleet, "fifth");
    fleet.once().says("they may still be needed");
    assert_kept(&fleet.registry, &[&fourth, &fifth]);
}

#[test]
fn another_installations_tags_are_left_alone() {
    let (mut fleet, first) = fleet_keeping(1);
    fleet.once().exits(0);
    let second = release(&fleet, "second");
    fleet.remote = Remote::new(&fleet.world, &[("web.yaml", &pinned(&second))]);
    fleet.repository()["url"] = json!(fleet.remote.url.clone());
    fleet.once().exits(0);
    assert_kept(&fleet.registry, &[&first, &second]);
}

#[test]
fn old_tags_stay_on_an_unknown_registry_that_deletes_an_image_with_its_tag() {
    let (fleet, first) = fleet_keeping(1);
    fleet.once().exits(0);
    fleet.registry.meddle(|_, honest| {
        let is_test_index = String::from_utf8_lossy(&honest.body).contains("removal of a tag");
        if is_test_index {
            Reply::error(404, "MANIFEST_UNKNOWN", "it went with its tag")
        } else {
            honest
        }
    });
    let second = release(&fleet, "second");
    let reason = reason(&fleet.once().exits(0));
    assert!(reason.contains("could delete the image"), "{reason}");
    assert_kept(&fleet.registry, &[&first, &second]);
}
