//! Against the real docker-registry. The expected digests are crane's.

use serde_json::json;

use super::{pin, resolve};
use crate::support::real_registry::{KINDS, Kind, RealRegistry};
use crate::support::world::World;

#[test]
fn each_manifest_type_is_pinned_by_its_top_level_digest() {
    let (world, registry) = (World::new(), RealRegistry::start());
    let mut media_types = std::collections::BTreeSet::new();
    for kind in KINDS {
        let tag = format!("{kind:?}");
        let (digest, image) = (registry.push_kind("app", &tag, "", kind), format!("{}/app:{tag}", registry.host));
        media_types.insert(registry.document("app", &digest)["mediaType"].to_string());
        assert_eq!(world.tagpin(&["resolve", &image]).exits(0).out, format!("{image}@{digest}\n"));
        assert_eq!(pin(&world, registry.entry(), &[image]).exits(0).json()["sites"][0]["to"]["digest"], digest);
    }
    assert_eq!(media_types.len(), 4);
}

#[test]
fn a_missing_tag_and_an_index_without_its_child_fail() {
    let (world, registry) = (World::new(), RealRegistry::start());
    let index = registry.push_kind("app", "1", "", Kind::OciIndex);
    registry.delete("app", registry.document("app", &index)["manifests"][1]["digest"].as_str().unwrap());
    let images = ["app:1", "app:2", "other:1"].map(|image| format!("{}/{image}", registry.host));
    assert_eq!(pin(&world, registry.entry(), &images).exits(1).says("linux/arm64").outcomes(), ["failed"; 3]);
}

#[test]
fn tls_needs_the_ca_and_the_password_from_either_source() {
    let (mut world, registry) = (World::new(), RealRegistry::start_secure());
    let (digest, image) = (registry.push("app", "1", ""), format!("{}/app:1", registry.host));
    pin(&world, registry.entry(), &[&image]).exits(0).says(&digest);

    resolve(&world, json!({"host": registry.host}), &image).exits(1).says("certificate").says("caFile");
    resolve(&world, json!({"host": registry.host, "insecure": true}), &image).exits(1).says("certificate");
    let not_a_ca = world.folder(&[("ca.pem", "rubbish")]).join("ca.pem");
    let ran = resolve(&world, json!({"host": registry.host, "caFile": not_a_ca}), &image).says("ca.pem");
    assert_ne!(ran.code, Some(0));

    let trusting = world.config(json!({"caFile": registry.ca_file()}));
    world.tagpin(&["resolve", &image, "--config", &trusting]).exits(1).says("authentication required").says("no login");
    world.set("DOCKER_CONFIG", registry.docker_config().display());
    world.tagpin(&["resolve", &image, "--config", &trusting]).exits(0).says(&digest);
}
