//! `signedBy`, with signatures that the real cosign made, beside the verdict of `cosign verify`.

mod altered;
mod cosign;

use cosign::{Cosign, FORMATS, Format};
use serde_json::{Value, json};

use crate::support::gitea::{Gitea, USER};
use crate::support::real_registry::{Kind, RealRegistry};
use crate::support::world::{Ran, World, deployment};

fn pin(entry: Value, signers: Value, image: &str) -> Ran {
    let (world, policy) = (World::new(), json!({"name": "signed", "signedBy": signers}));
    let config = world.config(json!({"registries": [entry], "policies": [policy]}));
    world.pin(&world.folder(&[("web.yaml", &deployment(image))]), &config)
}

fn by(cosign: &Cosign) -> Value {
    json!([{"key": {"file": cosign.public_key()}}])
}

/// Sees tagpin and cosign agree. With a `fault`, neither accepts the image, and tagpin holds it with those words.
#[track_caller]
fn agree(entry: Value, cosign: &Cosign, format: Format, image: &str, fault: Option<&str>) {
    let ran = pin(entry, by(cosign), image).says(fault.unwrap_or_default());
    assert_eq!(
        ran.outcomes(),
        [if fault.is_some() { "held" } else { "update" }],
        "{format:?}: {}",
        ran.text()
    );
    assert_eq!(
        cosign.verifies(format, image),
        fault.is_none(),
        "cosign's verdict on {format:?}"
    );
}

/// The tag under which cosign keeps this digest's signatures, on a registry without referrers.
fn signature_tag(format: Format, digest: &str) -> String {
    digest.replace(':', "-") + if format == Format::Legacy { ".sig" } else { "" }
}

#[test]
fn only_a_signature_of_this_digest_by_this_key_lets_an_image_through() {
    let (registry, ours, theirs) = (RealRegistry::start(), Cosign::new(), Cosign::new());
    let name = format!("{}/app", registry.host);
    for format in FORMATS {
        let (tag, other_tag) = (format!("{format:?}"), format!("{format:?}-other"));
        let digest = registry.push_kind("app", &tag, &tag, Kind::OciIndex);
        let judged = |tag: &str, fault| {
            agree(
                registry.entry(),
                &ours,
                format,
                &format!("{name}:{tag}"),
                fault,
            )
        };
        judged(&tag, Some("no cosign signature"));
        theirs.sign(format, &format!("{name}@{digest}"));
        judged(&tag, Some("another key"));
        ours.sign(format, &format!("{name}@{digest}"));
        judged(&tag, None);
        agree(
            registry.entry(),
            &theirs,
            format,
            &format!("{name}:{tag}"),
            None,
        );

        let other = registry.push("app", &other_tag, &other_tag);
        registry.crane(&[
            "tag",
            &format!("{name}:{}", signature_tag(format, &digest)),
            &signature_tag(format, &other),
        ]);
        judged(&other_tag, Some("another digest"));
    }
}

#[test]
fn an_attestation_by_the_right_key_is_no_signature() {
    let (registry, cosign) = (RealRegistry::start(), Cosign::new());
    let (digest, image) = (
        registry.push("app", "1", ""),
        format!("{}/app:1", registry.host),
    );
    cosign.attest(Format::Legacy, &format!("{image}@{digest}"));
    agree(
        registry.entry(),
        &cosign,
        Format::Legacy,
        &image,
        Some("no cosign signature"),
    );
    cosign.attest(Format::Bundle, &format!("{image}@{digest}"));
    // Here we part from `cosign verify` 3.0, which takes an attestation's bundle for a signature.
    assert_eq!(
        pin(registry.entry(), by(&cosign), &image)
            .says("attestation")
            .outcomes(),
        ["held"]
    );
    cosign.sign(Format::Bundle, &format!("{image}@{digest}"));
    agree(registry.entry(), &cosign, Format::Bundle, &image, None);
}

#[test]
fn each_supported_key_type_verifies_in_both_formats() {
    let registry = RealRegistry::start();
    let key_types = [
        ("-algorithm EC -pkeyopt ec_paramgen_curve:P-384", "sha384"),
        ("-algorithm EC -pkeyopt ec_paramgen_curve:P-521", "sha512"),
        ("-algorithm RSA -pkeyopt rsa_keygen_bits:2048", "sha256"),
    ];
    for (n, cosign) in key_types.map(Cosign::with_key).iter().enumerate() {
        for format in FORMATS {
            let tag = format!("{format:?}-{n}");
            let (digest, image) = (
                registry.push("app", &tag, &tag),
                format!("{}/app:{tag}", registry.host),
            );
            cosign.sign(format, &format!("{image}@{digest}"));
            agree(registry.entry(), cosign, format, &image, None);
        }
    }
}

#[test]
fn signatures_are_found_on_giteas_registry_with_any_one_of_the_keys() {
    let (registry, mut cosign) = (RealRegistry::of_gitea(&Gitea::shared()), Cosign::new());
    cosign
        .world
        .set("DOCKER_CONFIG", registry.docker_config().display());
    let keys = [&Cosign::new(), &cosign]
        .map(|each| json!({"key": std::fs::read_to_string(each.public_key()).unwrap()}));
    for format in FORMATS {
        let (repository, tag) = (format!("{USER}/signed"), format!("{format:?}"));
        let (digest, image) = (
            registry.push(&repository, &tag, &tag),
            format!("{}/{repository}:{tag}", registry.host),
        );
        assert_eq!(
            pin(registry.entry(), json!(keys), &image).outcomes(),
            ["held"]
        );
        cosign.sign(format, &format!("{image}@{digest}"));
        assert_eq!(
            pin(registry.entry(), json!(keys), &image).outcomes(),
            ["update"]
        );
    }
}
