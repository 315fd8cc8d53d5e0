//! How tagpin reads an image's platforms, config and layers, seen through the gates that ask for
//! them.

use serde_json::json;

use super::{APP, manifests, pin_under, registry_with_app};
use crate::support::fake_registry::{FakeRegistry, INDEX, Reply, Request};
use crate::support::world::{Ran, World};

/// The digest of the first layer of the image with this digest.
fn layer_of(registry: &FakeRegistry, image: &str) -> String {
    let manifest = registry.document("acme/app", image);
    manifest["layers"][0]["digest"].as_str().unwrap().into()
}

/// Pins [`APP`] under a policy that wants every layer to be there.
fn verify_layers(registry: &FakeRegistry) -> Ran {
    let policy = json!({"verify": "layers"});
    pin_under(&World::new(), registry.entry(), policy, APP)
}

/// Pins [`APP`] under a policy that requires this platform.
fn require_platform(world: &World, registry: &FakeRegistry, platform: &str) -> Ran {
    let policy = json!({"platforms": [platform]});
    pin_under(world, registry.entry(), policy, APP)
}

fn is_for_blob(request: &Request) -> bool {
    request.kind == "blobs"
}

#[test]
fn every_platforms_blobs_are_looked_for_and_none_is_downloaded() {
    let registry = FakeRegistry::start();
    let index = registry.push_index("acme/app", "stable", "", &["linux/amd64", "linux/arm64"]);
    verify_layers(&registry).exits(0);
    let mut blob_requests = registry.take_requests();
    blob_requests.retain(|request| request.ends_with("blobs"));
    assert_eq!(blob_requests, ["HEAD blobs"; 4]);

    let children = registry.children("acme/app", &index);
    let layer = layer_of(&registry, &children[1]);
    registry.delete("acme/app", &layer);
    verify_layers(&registry).exits(1).says(&layer);
}

#[test]
fn a_blob_is_there_only_if_the_registry_says_so_at_its_full_size() {
    let (registry, _) = registry_with_app();

    // A registry may refuse HEAD for a blob that it has.
    for status in [404, 403] {
        let is_head = |request: &Request| is_for_blob(request) && request.method == "HEAD";
        registry.reply_when(is_head, Reply::new(status));
        verify_layers(&registry).exits(0).says("update");
    }

    registry.meddle_with("blobs", |_, honest| honest.body("cut"));
    verify_layers(&registry).exits(1).says("has 3 bytes");

    let web_page = Reply::new(200)
        .header("content-type", "text/html")
        .body("<html>");
    registry.reply_when(is_for_blob, web_page);
    verify_layers(&registry)
        .exits(1)
        .says("that this is a registry");

    registry.reply_when(is_for_blob, Reply::new(503));
    verify_layers(&registry).exits(1).says("503");
}

#[test]
fn a_foreign_layer_need_not_be_in_the_registry() {
    let (registry, digest) = registry_with_app();
    let mut image = registry.document("acme/app", &digest);
    image["layers"][0]["urls"] = json!(["https://base.example/layer"]);
    registry.push_manifest("acme/app", "stable", &image);
    registry.delete("acme/app", &layer_of(&registry, &digest));
    verify_layers(&registry).exits(0);
}

#[test]
fn platforms_come_from_nested_indexes_and_a_lone_images_config() {
    let world = World::new();
    let registry = FakeRegistry::start();
    let outcomes = |platform| require_platform(&world, &registry, platform).outcomes();
    let platforms = ["linux/arm/v7", "unknown/unknown"];
    let inner = registry.push_index("acme/app", "stable", "", &platforms);

    let child = registry.put_manifest("acme/app", &registry.document("acme/app", &inner));
    let outer = json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": [child]});
    registry.push_manifest("acme/app", "stable", &outer);
    assert_eq!(outcomes("linux/arm/v7"), ["update"]);
    assert_eq!(outcomes("unknown/unknown"), ["held"]);

    let lone_image = &registry.children("acme/app", &inner)[0];
    registry.tag("acme/app", "stable", lone_image);
    assert_eq!(outcomes("linux/arm/v7"), ["update"]);
    assert_eq!(outcomes("linux/amd64"), ["held"]);
}

#[test]
fn what_is_known_by_digest_is_downloaded_once() {
    let world = World::new();
    let (registry, pinned) = registry_with_app();
    registry.push("acme/app", "stable", "new");
    let policies = json!([{"name": "test", "platforms": ["linux/amd64"], "rebuilds": "skip"}]);
    let config = world.config(json!({"registries": [registry.entry()], "policies": policies}));
    let requests_of_a_pin = || {
        let folder = manifests(&world, &[format!("{APP}@{pinned}")]);
        assert_eq!(world.pin(&folder, &config).outcomes(), ["update"]);
        registry.take_requests()
    };

    let first = requests_of_a_pin();
    let downloads = first.iter().filter(|request| *request == "GET blobs");
    assert_eq!(downloads.count(), 2);

    let again = requests_of_a_pin();
    assert!(
        again.iter().all(|request| request == "HEAD manifests"),
        "{again:?}"
    );
}

#[test]
fn a_config_that_is_missing_or_altered_decides_nothing() {
    let world = World::new();
    let (registry, _) = registry_with_app();
    for (reply, words) in [
        (Reply::new(404), "does not have"),
        (Reply::new(200).body("{}"), "does not hash"),
    ] {
        registry.reply_when(is_for_blob, reply);
        let ran = require_platform(&world, &registry, "linux/amd64")
            .exits(1)
            .says(words);
        assert_eq!(ran.outcomes(), ["failed"]);
    }
}
