//! Tests `signedBy` with signatures that the real cosign made, beside the verdict of `cosign
//! verify`.
//!
//! The tests in this file use real registries. [`altered`] tampers with signatures on a fake one,
//! and [`cosign`] runs the program. [`keyless`] and [`refusals`] test signatures without a key, from
//! a [`sigstore`] of the tests' own that writes its [`certificates`].

mod altered;
mod certificates;
pub mod cosign;
mod keyless;
mod refusals;
mod sigstore;

use serde_json::{Value, json};

use self::cosign::{Cosign, FORMATS, Format};
use crate::support::gitea::{Gitea, USER};
use crate::support::real_registry::{Kind, RealRegistry};
use crate::support::world::{Ran, World, deployment};

/// What tagpin and cosign should both make of an image.
#[derive(Clone, Copy)]
enum Verdict {
    Accepted,
    /// cosign rejects the image, and tagpin holds it with these words.
    Held(&'static str),
}

/// Pins an image under a policy whose `signedBy` is `signers`.
fn pin(entry: Value, signers: Value, image: &str) -> Ran {
    let world = World::new();
    let policy = json!({"name": "signed", "signedBy": signers});
    let config = world.config(json!({"registries": [entry], "policies": [policy]}));
    let folder = world.folder(&[("web.yaml", &deployment(image))]);
    world.pin(&folder, &config)
}

/// A `signedBy` list with this one key.
fn signed_by(cosign: &Cosign) -> Value {
    json!([{"key": {"file": cosign.public_key()}}])
}

/// Checks that tagpin and `cosign verify` both reach the expected verdict with this key.
#[track_caller]
fn assert_verdict(entry: Value, cosign: &Cosign, format: Format, image: &str, expected: Verdict) {
    let ran = pin(entry, signed_by(cosign), image);
    let is_verified = cosign.verifies(format, image);
    match expected {
        Verdict::Accepted => {
            assert_eq!(ran.outcomes(), ["update"], "{format:?}: {}", ran.text());
            assert!(is_verified, "cosign rejects {format:?}");
        }
        Verdict::Held(words) => {
            assert_eq!(ran.outcomes(), ["held"], "{format:?}: {}", ran.text());
            ran.says(words);
            assert!(!is_verified, "cosign accepts {format:?}");
        }
    }
}

/// The tag under which cosign keeps this digest's signatures, on a registry without referrers.
fn signature_tag(format: Format, digest: &str) -> String {
    let tag = digest.replace(':', "-");
    match format {
        Format::Legacy => format!("{tag}.sig"),
        Format::Bundle => tag,
    }
}

#[test]
fn only_a_signature_of_this_digest_by_this_key_lets_an_image_through() {
    let registry = RealRegistry::start();
    let ours = Cosign::new();
    let theirs = Cosign::new();
    let name = format!("{}/app", registry.host);
    for format in FORMATS {
        let check = |cosign: &Cosign, tag: &str, expected| {
            let image = format!("{name}:{tag}");
            assert_verdict(registry.entry(), cosign, format, &image, expected);
        };
        let tag = format!("{format:?}");
        let digest = registry.push_kind("app", &tag, &tag, Kind::OciIndex);
        check(&ours, &tag, Verdict::Held("no cosign signature"));

        theirs.sign(format, &format!("{name}@{digest}"));
        check(&ours, &tag, Verdict::Held("another key"));

        ours.sign(format, &format!("{name}@{digest}"));
        check(&ours, &tag, Verdict::Accepted);
        check(&theirs, &tag, Verdict::Accepted);

        // The first image's signatures are copied to where a second image's would be.
        let other_tag = format!("{format:?}-other");
        let other_digest = registry.push("app", &other_tag, &other_tag);
        let signatures = format!("{name}:{}", signature_tag(format, &digest));
        registry.crane(&["tag", &signatures, &signature_tag(format, &other_digest)]);
        check(&ours, &other_tag, Verdict::Held("another digest"));
    }
}

#[test]
fn an_attestation_by_the_right_key_is_no_signature() {
    let registry = RealRegistry::start();
    let cosign = Cosign::new();
    let digest = registry.push("app", "1", "");
    let image = format!("{}/app:1", registry.host);
    let pinned = format!("{image}@{digest}");

    cosign.attest(Format::Legacy, &pinned);
    let unsigned = Verdict::Held("no cosign signature");
    assert_verdict(registry.entry(), &cosign, Format::Legacy, &image, unsigned);

    // Here tagpin differs from `cosign verify` 3.0, which takes this bundle for a signature.
    cosign.attest(Format::Bundle, &pinned);
    let ran = pin(registry.entry(), signed_by(&cosign), &image).says("attestation");
    assert_eq!(ran.outcomes(), ["held"]);

    cosign.sign(Format::Bundle, &pinned);
    assert_verdict(
        registry.entry(),
        &cosign,
        Format::Bundle,
        &image,
        Verdict::Accepted,
    );
}

#[test]
fn each_supported_key_type_verifies_in_both_formats() {
    let registry = RealRegistry::start();
    let signers = [
        Cosign::with_key("-algorithm EC -pkeyopt ec_paramgen_curve:P-384", "sha384"),
        Cosign::with_key("-algorithm EC -pkeyopt ec_paramgen_curve:P-521", "sha512"),
        Cosign::with_key("-algorithm RSA -pkeyopt rsa_keygen_bits:2048", "sha256"),
    ];
    for (n, cosign) in signers.iter().enumerate() {
        for format in FORMATS {
            let tag = format!("{format:?}-{n}");
            let digest = registry.push("app", &tag, &tag);
            let image = format!("{}/app:{tag}", registry.host);
            cosign.sign(format, &format!("{image}@{digest}"));
            assert_verdict(registry.entry(), cosign, format, &image, Verdict::Accepted);
        }
    }
}

#[test]
fn signatures_are_found_on_giteas_registry_with_any_one_of_the_keys() {
    let registry = RealRegistry::of_gitea(&Gitea::shared());
    let mut cosign = Cosign::new();
    cosign
        .world
        .set("DOCKER_CONFIG", registry.docker_config().display());
    let unused = Cosign::new();
    let keys = [&unused, &cosign]
        .map(|signer| json!({"key": std::fs::read_to_string(signer.public_key()).unwrap()}));
    let repository = format!("{USER}/signed");
    for format in FORMATS {
        let tag = format!("{format:?}");
        let digest = registry.push(&repository, &tag, &tag);
        let image = format!("{}/{repository}:{tag}", registry.host);
        let unsigned = pin(registry.entry(), json!(keys), &image);
        assert_eq!(unsigned.outcomes(), ["held"]);

        cosign.sign(format, &format!("{image}@{digest}"));
        let signed = pin(registry.entry(), json!(keys), &image);
        assert_eq!(signed.outcomes(), ["update"]);
    }
}

#[test]
fn a_legacy_signature_that_is_stored_as_a_referrer_counts() {
    let registry = RealRegistry::start();
    let ours = Cosign::new();
    let digest = registry.push("app", "1", "");
    let image = format!("{}/app:1", registry.host);
    ours.sign_as_legacy_referrer(&format!("{image}@{digest}"));
    let tags = registry.crane(&["ls", &format!("{}/app", registry.host)]);
    assert!(!tags.contains(".sig"), "{tags}");

    let ran = pin(registry.entry(), signed_by(&ours), &image);
    assert_eq!(ran.outcomes(), ["update"], "{}", ran.text());
    let ran = pin(registry.entry(), signed_by(&Cosign::new()), &image).says("another key");
    assert_eq!(ran.outcomes(), ["held"]);
}
