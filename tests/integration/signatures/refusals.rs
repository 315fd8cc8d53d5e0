//! Copies keyless signatures to a fake registry, to see each kind of bad one refused and to count
//! requests.

use chrono::TimeDelta;
use serde_json::{Value, json};

use super::altered::{Artifact, image_on};
use super::cosign::{FORMATS, Format};
use super::keyless::{built_by_us, ours, signed_by_us};
use super::signature_tag;
use super::sigstore::Sigstore;
use crate::support::fake_registry::{FakeRegistry, Reply};
use crate::support::git_server::Remote;
use crate::support::world::{Ran, World, deployment};

fn signature(sigstore: &Sigstore, format: Format) -> Artifact {
    Artifact::capture(format, |image| sigstore.sign(format, image, &ours()))
}

fn settings(registry: &FakeRegistry, trusted: &Sigstore, mut policy: Value) -> Value {
    policy["name"] = json!("trusted");
    json!({
        "registries": [registry.entry()],
        "sigstore": {"trustedRoot": trusted.trusted_root()},
        "policies": [policy],
    })
}

#[track_caller]
fn pin(world: &World, config: &str, image: &str, outcome: &str) -> Ran {
    let ran = world.pin(&world.folder(&[("web.yaml", &deployment(image))]), config);
    assert_eq!(ran.outcomes(), [outcome], "{}", ran.text());
    ran
}

/// Pins the image for which the artifact is stored, under a policy that names our identity.
#[track_caller]
fn expect(outcome: &str, artifact: &Artifact, trusted: &Sigstore) -> Ran {
    let world = World::new();
    let registry = artifact.publish();
    let config = world.config(settings(&registry, trusted, signed_by_us()));
    pin(&world, &config, &image_on(&registry), outcome)
}

#[test]
fn another_digests_signature_is_refused() {
    let sigstore = Sigstore::start();
    for format in FORMATS {
        let signature = signature(&sigstore, format);
        let registry = signature.publish();
        let other = registry.push("app", "1", "another image");
        let mut manifest = signature.manifest.clone();
        if format == Format::Bundle {
            manifest["subject"]["digest"] = json!(other);
            registry.put_manifest("app", &manifest);
        } else {
            registry.push_manifest("app", &signature_tag(format, &other), &manifest);
        }
        let world = World::new();
        let config = world.config(settings(&registry, &sigstore, signed_by_us()));
        pin(&world, &config, &image_on(&registry), "held").says("for another digest");
    }
}

#[test]
fn a_signature_from_an_untrusted_root_is_refused() {
    let sigstore = Sigstore::start();
    for format in FORMATS {
        let signature = signature(&sigstore, format);
        expect("update", &signature, &sigstore);
        expect("held", &signature, &Sigstore::start()).says("trusted root does not vouch");
    }
}

#[test]
fn a_time_outside_the_certificates_validity_is_refused() {
    let sigstore = Sigstore::start();
    sigstore.set_clock_lag(TimeDelta::hours(2));
    let signature = signature(&sigstore, Format::Legacy);
    expect("held", &signature, &sigstore).says("outside its certificate's validity");
}

#[test]
fn a_signature_without_its_log_proof_is_refused() {
    let sigstore = Sigstore::start();
    let refuse = |artifact: &Artifact| {
        expect("held", artifact, &sigstore).says("no proof from a transparency log");
    };
    let mut legacy = signature(&sigstore, Format::Legacy);
    let annotations = legacy.manifest["layers"][0]["annotations"].as_object_mut();
    annotations
        .unwrap()
        .remove("dev.sigstore.cosign/bundle")
        .unwrap();
    refuse(&legacy);

    let mut bundle = signature(&sigstore, Format::Bundle);
    let mut content: Value = serde_json::from_str(&bundle.layer).unwrap();
    let entry = content["verificationMaterial"]["tlogEntries"][0].as_object_mut();
    entry.unwrap().remove("inclusionProof").unwrap();
    bundle.layer = content.to_string();
    refuse(&bundle);

    content["verificationMaterial"]["tlogEntries"] = json!([]);
    bundle.layer = content.to_string();
    refuse(&bundle);
}

#[test]
fn a_changed_payload_is_refused() {
    let sigstore = Sigstore::start();
    for format in FORMATS {
        let mut signature = signature(&sigstore, format);
        signature.layer = signature.changed_layer();
        expect("held", &signature, &sigstore).says("was changed");
    }
}

#[test]
fn an_attestation_offered_as_a_signature_is_refused() {
    let sigstore = Sigstore::start();
    let attest = |image: &str| sigstore.attest_provenance(Format::Bundle, image, &ours());
    let mut attestation = Artifact::capture(Format::Bundle, attest);
    attestation.manifest["annotations"]["dev.sigstore.bundle.predicateType"] =
        json!("https://sigstore.dev/cosign/sign/v1");
    expect("held", &attestation, &sigstore).says("attestation, which is not a signature");

    let world = World::new();
    let registry = attestation.publish();
    let config = world.config(settings(&registry, &sigstore, built_by_us()));
    pin(&world, &config, &image_on(&registry), "update");
}

#[test]
fn a_good_signature_is_not_fetched_again_but_is_judged_by_the_present_root() {
    let sigstore = Sigstore::start();
    let registry = signature(&sigstore, Format::Bundle).publish();
    let image = image_on(&registry);
    let world = World::new();
    let state_dir = world.folder(&[]);
    let config = |trusted: &Sigstore, policy: Value| {
        let mut settings = settings(&registry, trusted, policy);
        settings["stateDir"] = json!(state_dir);
        world.config(settings)
    };
    pin(&world, &config(&sigstore, signed_by_us()), &image, "update");
    registry.take_requests();

    pin(&world, &config(&sigstore, json!({})), &image, "update");
    let without_gate = registry.take_requests();
    pin(&world, &config(&sigstore, signed_by_us()), &image, "update");
    assert_eq!(registry.take_requests(), without_gate);

    pin(
        &world,
        &config(&Sigstore::start(), signed_by_us()),
        &image,
        "held",
    );
}

#[test]
fn an_idle_pass_does_not_ask_for_a_remembered_signer() {
    let sigstore = Sigstore::start();
    let registry = signature(&sigstore, Format::Bundle).publish();
    let world = World::new();
    let pinned = format!("{}@{}", image_on(&registry), registry.digest("app", "1"));
    let remote = Remote::new(&world, &[("web.yaml", &deployment(&pinned))]);
    let mut settings = settings(&registry, &sigstore, json!({"signer": "same"}));
    settings["repositories"] = json!([{"name": "fleet", "url": remote.url}]);

    for expected in [1, 0] {
        registry.take_requests();
        world.once(&world.config(settings.clone())).exits(0);
        assert_eq!(registry.count("referrers"), expected);
    }
    assert_eq!(remote.pushes(), 1);
}

#[test]
fn the_public_root_is_refreshed_only_for_a_policy_and_never_in_place_of_a_configured_one() {
    let sigstore = Sigstore::start();
    let registry = signature(&sigstore, Format::Bundle).publish();
    let image = image_on(&registry);
    // The proxy stands in for every host beyond loopback.
    let proxy = FakeRegistry::start();
    proxy.meddle(|_, _| Reply::new(403));
    let mut world = World::new();
    world.set("HTTPS_PROXY", format!("http://{}", proxy.host));
    let mut settings = settings(&registry, &sigstore, signed_by_us());
    pin(&world, &world.config(settings.clone()), &image, "update");

    settings["sigstore"]["trustedRoot"] = json!("gone.json");
    pin(&world, &world.config(settings.clone()), &image, "failed").says("gone.json");

    settings.as_object_mut().unwrap().remove("sigstore");
    let folder = world.folder(&[("web.yaml", &deployment(&image))]);
    let no_gate = world.config(json!({"registries": [registry.entry()]}));
    world
        .tagpin_in(&folder, &["explain", "app", "--config", &no_gate])
        .exits(0);
    assert!(proxy.log().is_empty());

    let config = world.config(settings);
    pin(&world, &config, &image, "held")
        .says("cannot refresh")
        .says("does not vouch");
    assert_eq!(proxy.log().len(), 1);
    pin(&world, &config, &image, "held");
    assert_eq!(proxy.log().len(), 1);
}
