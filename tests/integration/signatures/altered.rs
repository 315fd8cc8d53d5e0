//! Copies cosign's signatures to a fake registry, which has a referrers API and lets a test alter
//! them.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::cosign::{Cosign, FORMATS, Format};
use super::{Verdict, assert_verdict, pin, signature_tag, signed_by};
use crate::support::fake_registry::{FakeRegistry, INDEX, Reply, Request};
use crate::support::real_registry::RealRegistry;

/// A signature or attestation that cosign made for the image `app:1`. Every fake registry builds
/// that image with the same digest, so a test can publish the artifact on any of them.
pub struct Artifact {
    format: Format,
    pub manifest: Value,
    pub layer: String,
}

impl Artifact {
    fn signature(cosign: &Cosign, format: Format) -> Self {
        Self::capture(format, |image| cosign.sign(format, image))
    }

    fn attestation(cosign: &Cosign, format: Format) -> Self {
        Self::capture(format, |image| cosign.attest(format, image))
    }

    /// Runs cosign on a copy of the image in a real registry, and reads back what it stored. A fake
    /// registry takes no uploads.
    pub fn capture(format: Format, run_cosign: impl Fn(&str)) -> Self {
        let fake = FakeRegistry::start();
        let real = RealRegistry::start();
        let digest = fake.push("app", "1", "");
        real.crane(&["copy", &image_on(&fake), &format!("{}/app:1", real.host)]);
        run_cosign(&format!("{}/app@{digest}", real.host));

        let mut manifest = real.document("app", &signature_tag(format, &digest));
        if format == Format::Bundle {
            // This tag holds an index of the referrers, whose only entry is the bundle.
            let bundle = manifest["manifests"][0]["digest"].as_str().unwrap();
            manifest = real.document("app", bundle);
        }
        let layer_digest = manifest["layers"][0]["digest"].as_str().unwrap();
        let layer = real.crane(&["blob", &format!("{}/app@{layer_digest}", real.host)]);
        Self {
            format,
            manifest,
            layer,
        }
    }

    /// Starts a registry with the image and this artifact. A bundle is found only as a referrer.
    pub fn publish(&self) -> FakeRegistry {
        let registry = FakeRegistry::start();
        let digest = registry.push("app", "1", "");
        let blob = registry.put_blob("", self.layer.as_bytes());
        let mut manifest = self.manifest.clone();
        for key in ["digest", "size"] {
            manifest["layers"][0][key] = blob[key].clone();
        }
        match self.format {
            Format::Legacy => {
                let tag = signature_tag(self.format, &digest);
                registry.push_manifest("app", &tag, &manifest);
            }
            Format::Bundle => {
                registry.put_manifest("app", &manifest);
            }
        }
        registry
    }

    /// The layer, with its signed JSON changed where it does not name the image. Its length stays.
    pub fn changed_layer(&self) -> String {
        let layer = &self.layer;
        if self.format == Format::Legacy {
            return layer.replace(r#""optional":null"#, r#""optional":{  }"#);
        }
        let bundle: Value = serde_json::from_str(layer).unwrap();
        let payload = bundle["dsseEnvelope"]["payload"].as_str().unwrap();
        let decoded = String::from_utf8(BASE64_STANDARD.decode(payload).unwrap()).unwrap();
        let changed = decoded.replace("annotations", "Annotations");
        layer.replace(payload, &BASE64_STANDARD.encode(changed))
    }
}

pub fn image_on(registry: &FakeRegistry) -> String {
    format!("{}/app:1", registry.host)
}

/// Moves the list of referrers to a second page, behind an empty first one.
fn empty_first_page(request: &Request, honest: Reply) -> Reply {
    if !request.parameter("page").is_empty() {
        return honest;
    }
    let empty = json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": []});
    let link = format!("<{}?page=2>; rel=\"next\"", request.path);
    honest.body(empty.to_string()).header("link", &link)
}

#[test]
fn a_changed_payload_holds_the_image() {
    let cosign = Cosign::new();
    for format in FORMATS {
        let check = |registry: &FakeRegistry, expected| {
            let image = image_on(registry);
            assert_verdict(registry.entry(), &cosign, format, &image, expected);
        };
        let mut signature = Artifact::signature(&cosign, format);
        let registry = signature.publish();
        check(&registry, Verdict::Accepted);

        // The registry serves the changed layer under the digest of the true one.
        let changed = signature.changed_layer();
        registry.meddle_with("blobs", move |_, honest| honest.body(changed.clone()));
        check(&registry, Verdict::Held("payload was changed"));

        // The manifest itself names the changed layer.
        signature.layer = signature.changed_layer();
        check(&signature.publish(), Verdict::Held("payload was changed"));
    }
}

#[test]
fn an_attestation_that_is_labelled_a_signature_is_still_none() {
    let cosign = Cosign::new();
    let mut attestation = Artifact::attestation(&cosign, Format::Bundle);
    attestation.manifest["annotations"]["dev.sigstore.bundle.predicateType"] =
        json!("https://sigstore.dev/cosign/sign/v1");
    let registry = attestation.publish();

    let ran = pin(registry.entry(), signed_by(&cosign), &image_on(&registry));

    assert_eq!(ran.outcomes(), ["held"]);
    ran.says("attestation");
}

#[test]
fn referrers_are_read_to_the_last_page() {
    let cosign = Cosign::new();
    let registry = Artifact::signature(&cosign, Format::Bundle).publish();
    registry.meddle_with("referrers", empty_first_page);

    let ran = pin(registry.entry(), signed_by(&cosign), &image_on(&registry));

    assert_eq!(ran.outcomes(), ["update"]);
}

#[test]
fn an_error_while_checking_is_neither_a_pass_nor_a_missing_signature() {
    let cosign = Cosign::new();
    let registry = Artifact::signature(&cosign, Format::Bundle).publish();
    let image = image_on(&registry);
    for (part, reply) in [
        (
            "/referrers/",
            Reply::error(429, "TOOMANYREQUESTS", "slow down").header("retry-after", "3600"),
        ),
        ("/referrers/", Reply::new(403)),
        (
            "/referrers/",
            Reply::new(200).header("content-type", INDEX).body("{"),
        ),
        ("/blobs/", Reply::new(200).body("<html>Sign in")),
        ("/blobs/", Reply::new(200)),
    ] {
        registry.reply_when(move |request| request.path.contains(part), reply);
        let ran = pin(registry.entry(), signed_by(&cosign), &image).exits(1);
        assert_eq!(ran.outcomes(), ["failed"], "{part}");
    }

    registry.behave();
    let missing_key = json!([{"key": {"file": "gone.pub"}}]);
    let ran = pin(registry.entry(), missing_key, &image).says("gone.pub");
    assert_eq!(ran.outcomes(), ["failed"]);
}

#[test]
fn an_error_in_one_place_does_not_hide_a_signature_in_another() {
    let cosign = Cosign::new();
    let signature = Artifact::signature(&cosign, Format::Bundle);
    let registry = signature.publish();
    let outcomes = || pin(registry.entry(), signed_by(&cosign), &image_on(&registry)).outcomes();

    // Artifactory answers 403 for a tag that it does not have.
    registry.reply_when(|request| request.path.ends_with(".sig"), Reply::new(403));
    assert_eq!(outcomes(), ["update"]);
    let stranger = Cosign::new();
    let ran = pin(registry.entry(), signed_by(&stranger), &image_on(&registry));
    assert_eq!(
        ran.outcomes(),
        ["failed"],
        "the hidden tag may hold a signature"
    );

    let bundle = registry.put_manifest("app", &signature.manifest);
    let index = json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": [bundle]});
    let fallback_tag = signature_tag(Format::Bundle, &registry.digest("app", "1"));
    registry.push_manifest("app", &fallback_tag, &index);
    for status in [403, 500] {
        registry.reply_when(|request| request.kind == "referrers", Reply::new(status));
        assert_eq!(outcomes(), ["update"], "{status}");
    }
}
