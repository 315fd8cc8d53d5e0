//! Against the real docker-registry and Gitea's registry. The expected digests are crane's.

use serde_json::json;

use super::{pin, pin_under, resolve};
use crate::support::gitea::Gitea;
use crate::support::real_registry::{KINDS, Kind, RealRegistry};
use crate::support::world::World;

#[test]
fn each_manifest_type_is_pinned_by_its_top_level_digest() {
    let (world, registry) = (World::new(), RealRegistry::start());
    let mut media_types = std::collections::BTreeSet::new();
    for kind in KINDS {
        let tag = format!("{kind:?}");
        let (digest, image) = (
            registry.push_kind("app", &tag, "", kind),
            format!("{}/app:{tag}", registry.host),
        );
        media_types.insert(registry.document("app", &digest)["mediaType"].to_string());
        assert_eq!(
            world.tagpin(&["resolve", &image]).exits(0).out,
            format!("{image}@{digest}\n")
        );
        assert_eq!(
            pin(&world, registry.entry(), &[image]).exits(0).json()["sites"][0]["to"]["digest"],
            digest
        );
    }
    assert_eq!(media_types.len(), 4);
}

#[test]
fn a_missing_tag_and_an_index_without_its_child_fail() {
    let (world, registry) = (World::new(), RealRegistry::start());
    let index = registry.push_kind("app", "1", "", Kind::OciIndex);
    registry.delete(
        "app",
        registry.document("app", &index)["manifests"][1]["digest"]
            .as_str()
            .unwrap(),
    );
    let images = ["app:1", "app:2", "other:1"].map(|image| format!("{}/{image}", registry.host));
    assert_eq!(
        pin(&world, registry.entry(), &images)
            .exits(1)
            .says("linux/arm64")
            .outcomes(),
        ["failed"; 3]
    );
}

#[test]
fn tls_needs_the_ca_and_the_password_from_either_source() {
    let (mut world, registry) = (World::new(), RealRegistry::start_secure());
    let (digest, image) = (
        registry.push("app", "1", ""),
        format!("{}/app:1", registry.host),
    );
    pin(&world, registry.entry(), &[&image])
        .exits(0)
        .says(&digest);

    resolve(&world, json!({"host": registry.host}), &image)
        .exits(1)
        .says("certificate")
        .says("caFile");
    resolve(
        &world,
        json!({"host": registry.host, "insecure": true}),
        &image,
    )
    .exits(1)
    .says("certificate");
    let not_a_ca = world.folder(&[("ca.pem", "rubbish")]).join("ca.pem");
    let ran = resolve(
        &world,
        json!({"host": registry.host, "caFile": not_a_ca}),
        &image,
    )
    .says("ca.pem");
    assert_ne!(ran.code, Some(0));

    let trusting = world.config(json!({"caFile": registry.ca_file()}));
    world
        .tagpin(&["resolve", &image, "--config", &trusting])
        .exits(1)
        .says("authentication required")
        .says("no login");
    world.set("DOCKER_CONFIG", registry.docker_config().display());
    world
        .tagpin(&["resolve", &image, "--config", &trusting])
        .exits(0)
        .says(&digest);
}

/// Pushes the four manifest types under rising versions, and sees each chosen in its turn.
fn each_type_is_listed_and_chosen(registry: &RealRegistry, repository: &str) {
    let (world, first) = (
        World::new(),
        format!("{}/{repository}:1.0.0", registry.host),
    );
    for (n, kind) in KINDS.into_iter().enumerate() {
        let tag = format!("1.{}.0", n + 8);
        let digest = registry.push_kind(repository, &tag, "", kind);
        let mut policy = json!({"tags": {"bump": "minor"}, "verify": "layers"});
        if matches!(kind, Kind::OciIndex | Kind::DockerList) {
            policy["platforms"] = json!(["linux/arm64"]);
        }
        let report = pin_under(&world, registry.entry(), policy, &first)
            .exits(0)
            .json();
        assert_eq!(
            report["sites"][0]["to"],
            json!({"tag": tag, "digest": digest}),
            "{kind:?}"
        );
    }
}

#[test]
fn docker_registry_lists_tags_of_each_type() {
    each_type_is_listed_and_chosen(&RealRegistry::start_secure(), "app");
}

#[test]
fn giteas_registry_lists_a_private_images_tags_of_each_type() {
    let gitea = Gitea::shared();
    gitea.api(
        "POST",
        "/orgs",
        json!({"username": "images", "visibility": "private"}),
    );
    let registry = RealRegistry::of_gitea(&gitea);
    each_type_is_listed_and_chosen(&registry, "images/app");
    let image = format!("{}/images/app:1.8.0", registry.host);
    resolve(&World::new(), json!({"host": registry.host}), &image)
        .exits(1)
        .says("no login");
}

#[test]
fn mutual_tls_needs_a_certificate_from_the_registrys_ca() {
    let (world, registry, stranger) = (
        World::new(),
        RealRegistry::start_mutual(),
        RealRegistry::start_secure(),
    );
    let with = |owner: &RealRegistry, key: &str| {
        let (mut entry, file) = (
            registry.entry(),
            |name| json!({"file": owner.ca_file().with_file_name(name)}),
        );
        entry["clientCert"] = json!({"cert": file("tls.crt"), "key": file(key)});
        resolve(&world, entry, &format!("{}/app:1", registry.host)).exits(1)
    };
    // The registry is empty, and says so only past the handshake and the login.
    with(&registry, "tls.key").says("has no app:1");
    with(&stranger, "tls.key").says("clientCert");
    with(&registry, "password").says("private key");
    with(&registry, "gone.key").says("gone.key");
    resolve(
        &world,
        registry.entry(),
        &format!("{}/app:1", registry.host),
    )
    .exits(1)
    .says("clientCert");
}
