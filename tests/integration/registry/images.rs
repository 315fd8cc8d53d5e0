//! Platforms, configs and layers, seen through the gates that ask for them.

use serde_json::{Value, json};

use super::{APP, manifests, pin_under, with_app};
use crate::support::fake_registry::{FakeRegistry, INDEX, Reply};
use crate::support::world::{Ran, World};

fn layer_of(registry: &FakeRegistry, image: &str) -> String {
    registry.document("acme/app", image)["layers"][0]["digest"]
        .as_str()
        .unwrap()
        .into()
}

fn retag(registry: &FakeRegistry, document: &Value) {
    registry.tag(
        "acme/app",
        "stable",
        registry.put_manifest("acme/app", document)["digest"]
            .as_str()
            .unwrap(),
    );
}

fn verify_layers(registry: &FakeRegistry) -> Ran {
    pin_under(
        &World::new(),
        registry.entry(),
        json!({"verify": "layers"}),
        APP,
    )
}

#[test]
fn every_platforms_blobs_are_looked_for_and_none_is_downloaded() {
    let registry = FakeRegistry::start();
    let index = registry.push_index("acme/app", "stable", "", &["linux/amd64", "linux/arm64"]);
    verify_layers(&registry).exits(0);
    let for_blobs: Vec<_> = registry
        .take_requests()
        .into_iter()
        .filter(|request| request.ends_with("blobs"))
        .collect();
    assert_eq!(for_blobs, ["HEAD blobs"; 4]);
    let layer = layer_of(&registry, &registry.children("acme/app", &index)[1]);
    registry.delete("acme/app", &layer);
    verify_layers(&registry).exits(1).says(&layer);
}

#[test]
fn a_blob_is_there_only_if_the_registry_says_so_at_its_full_size() {
    type Lie = fn(&str, Reply) -> Reply;
    let cases: [(Lie, i32, &str); 5] = [
        (
            |method, honest| {
                if method == "HEAD" {
                    Reply::new(404)
                } else {
                    honest
                }
            },
            0,
            "update",
        ),
        (
            |method, honest| {
                if method == "HEAD" {
                    Reply::new(403)
                } else {
                    honest
                }
            },
            0,
            "update",
        ),
        (|_, honest| honest.body("cut"), 1, "has 3 bytes"),
        (
            |_, _| {
                Reply::new(200)
                    .header("content-type", "text/html")
                    .body("<html>")
            },
            1,
            "that this is a registry",
        ),
        (|_, _| Reply::new(503), 1, "503"),
    ];
    let (registry, _) = with_app();
    for (lie, code, words) in cases {
        registry.meddle(move |request, honest| {
            if request.kind == "blobs" {
                lie(&request.method, honest)
            } else {
                honest
            }
        });
        verify_layers(&registry).exits(code).says(words);
    }
}

#[test]
fn a_foreign_layer_need_not_be_in_the_registry() {
    let (registry, digest) = with_app();
    let mut image = registry.document("acme/app", &digest);
    image["layers"][0]["urls"] = json!(["https://base.example/layer"]);
    retag(&registry, &image);
    registry.delete("acme/app", &layer_of(&registry, &digest));
    verify_layers(&registry).exits(0);
}

#[test]
fn platforms_come_from_nested_indexes_and_a_lone_images_config() {
    let (world, registry) = (World::new(), FakeRegistry::start());
    let outcome = |platform| {
        pin_under(
            &world,
            registry.entry(),
            json!({"platforms": [platform]}),
            APP,
        )
        .outcomes()
    };
    let inner = registry.push_index(
        "acme/app",
        "stable",
        "",
        &["linux/arm/v7", "unknown/unknown"],
    );
    let child = registry.put_manifest("acme/app", &registry.document("acme/app", &inner));
    retag(
        &registry,
        &json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": [child]}),
    );
    assert_eq!(
        ["linux/arm/v7", "unknown/unknown"].map(outcome),
        [["update"], ["held"]]
    );
    registry.tag(
        "acme/app",
        "stable",
        &registry.children("acme/app", &inner)[0],
    );
    assert_eq!(
        ["linux/arm/v7", "linux/amd64"].map(outcome),
        [["update"], ["held"]]
    );
}

#[test]
fn what_is_known_by_digest_is_downloaded_once() {
    let (world, (registry, pinned)) = (World::new(), with_app());
    registry.push("acme/app", "stable", "new");
    let policies = json!([{"name": "test", "platforms": ["linux/amd64"], "rebuilds": "skip"}]);
    let config = world.config(json!({"registries": [registry.entry()], "policies": policies}));
    let requests = || {
        assert_eq!(
            world
                .pin(&manifests(&world, &[format!("{APP}@{pinned}")]), &config)
                .outcomes(),
            ["update"]
        );
        registry.take_requests()
    };
    assert_eq!(
        requests()
            .iter()
            .filter(|request| *request == "GET blobs")
            .count(),
        2
    );
    let again = requests();
    assert!(
        again.iter().all(|request| request == "HEAD manifests"),
        "{again:?}"
    );
}

#[test]
fn a_config_that_is_missing_or_altered_decides_nothing() {
    let (world, (registry, _)) = (World::new(), with_app());
    for (reply, words) in [
        (Reply::new(404), "does not have"),
        (Reply::new(200).body("{}"), "does not hash"),
    ] {
        registry.meddle(move |request, honest| {
            if request.kind == "blobs" {
                reply.clone()
            } else {
                honest
            }
        });
        let ran = pin_under(
            &world,
            registry.entry(),
            json!({"platforms": ["linux/amd64"]}),
            APP,
        )
        .exits(1)
        .says(words);
        assert_eq!(ran.outcomes(), ["failed"]);
    }
}
