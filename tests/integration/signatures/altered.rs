//! Cosign's signatures, copied to a fake registry: it has a referrers API, and lets them be altered.

use base64::Engine;
use base64::prelude::BASE64_STANDARD;
use serde_json::{Value, json};

use super::cosign::{Cosign, FORMATS, Format};
use super::{agree, by, pin, signature_tag};
use crate::support::fake_registry::{FakeRegistry, INDEX, Reply};
use crate::support::real_registry::RealRegistry;

/// One thing that cosign wrote about the image `app:1`, as a fake registry builds it.
struct Written {
    format: Format,
    manifest: Value,
    layer: String,
}

impl Written {
    fn by(write: impl Fn(&str), format: Format) -> Self {
        let (source, real) = (FakeRegistry::start(), RealRegistry::start());
        let digest = source.push("app", "1", "");
        real.crane(&[
            "copy",
            &format!("{}/app:1", source.host),
            &format!("{}/app:1", real.host),
        ]);
        write(&format!("{}/app@{digest}", real.host));
        let mut manifest = real.document("app", &signature_tag(format, &digest));
        if format == Format::Bundle {
            manifest = real.document("app", manifest["manifests"][0]["digest"].as_str().unwrap());
        }
        let layer = format!(
            "{}/app@{}",
            real.host,
            manifest["layers"][0]["digest"].as_str().unwrap()
        );
        Self {
            format,
            manifest,
            layer: real.crane(&["blob", &layer]),
        }
    }

    fn signature(cosign: &Cosign, format: Format) -> Self {
        Self::by(|image| cosign.sign(format, image), format)
    }

    /// A registry with the image and this, where a bundle is found only as a referrer; and the image.
    fn publish(&self) -> (FakeRegistry, String) {
        let registry = FakeRegistry::start();
        let (digest, mut manifest) = (registry.push("app", "1", ""), self.manifest.clone());
        let blob = registry.put_blob("", self.layer.as_bytes());
        for key in ["digest", "size"] {
            manifest["layers"][0][key] = blob[key].clone();
        }
        let stored = registry.put_manifest("app", &manifest);
        if self.format == Format::Legacy {
            registry.tag(
                "app",
                &signature_tag(self.format, &digest),
                stored["digest"].as_str().unwrap(),
            );
        }
        let image = format!("{}/app:1", registry.host);
        (registry, image)
    }

    /// The layer with its signed JSON changed where it does not name the image, at the same length.
    fn changed(&self) -> String {
        if self.format == Format::Legacy {
            return self
                .layer
                .replace(r#""optional":null"#, r#""optional":{  }"#);
        }
        let bundle: Value = serde_json::from_str(&self.layer).unwrap();
        let payload = bundle["dsseEnvelope"]["payload"].as_str().unwrap();
        let decoded = BASE64_STANDARD.decode(payload).unwrap();
        let changed = String::from_utf8(decoded)
            .unwrap()
            .replace("annotations", "Annotations");
        self.layer
            .replace(payload, &BASE64_STANDARD.encode(changed))
    }
}

#[test]
fn a_changed_payload_holds_the_image() {
    let cosign = Cosign::new();
    for format in FORMATS {
        let signed = Written::signature(&cosign, format);
        let ((registry, image), changed) = (signed.publish(), signed.changed());
        agree(registry.entry(), &cosign, format, &image, None);

        let served = changed.clone();
        registry.meddle(move |request, honest| {
            if request.kind == "blobs" {
                honest.body(served.clone())
            } else {
                honest
            }
        });
        agree(
            registry.entry(),
            &cosign,
            format,
            &image,
            Some("payload was changed"),
        );

        let (registry, image) = Written {
            layer: changed,
            ..signed
        }
        .publish();
        agree(
            registry.entry(),
            &cosign,
            format,
            &image,
            Some("payload was changed"),
        );
    }
}

#[test]
fn an_attestation_that_is_labelled_a_signature_is_still_none() {
    let cosign = Cosign::new();
    let mut attested = Written::by(|image| cosign.attest(Format::Bundle, image), Format::Bundle);
    attested.manifest["annotations"]["dev.sigstore.bundle.predicateType"] =
        json!("https://sigstore.dev/cosign/sign/v1");
    let (registry, image) = attested.publish();
    assert_eq!(
        pin(registry.entry(), by(&cosign), &image)
            .says("attestation")
            .outcomes(),
        ["held"]
    );
}

#[test]
fn referrers_are_read_to_the_last_page() {
    let cosign = Cosign::new();
    let (registry, image) = Written::signature(&cosign, Format::Bundle).publish();
    registry.meddle(
        |request, honest| match (request.kind, request.parameter("page")) {
            ("referrers", "") => honest
                .body(json!({"schemaVersion": 2, "mediaType": INDEX, "manifests": []}).to_string())
                .header("link", &format!("<{}?page=2>; rel=\"next\"", request.path)),
            _ => honest,
        },
    );
    assert_eq!(
        pin(registry.entry(), by(&cosign), &image).outcomes(),
        ["update"]
    );
}

#[test]
fn an_error_while_checking_is_neither_a_pass_nor_a_missing_signature() {
    let cosign = Cosign::new();
    let (registry, image) = Written::signature(&cosign, Format::Bundle).publish();
    for (part, reply) in [
        (".sig", Reply::new(500)),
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
        registry.meddle(move |request, honest| {
            if request.path.contains(part) {
                reply.clone()
            } else {
                honest
            }
        });
        assert_eq!(
            pin(registry.entry(), by(&cosign), &image)
                .exits(1)
                .outcomes(),
            ["failed"],
            "{part}"
        );
    }
    registry.behave();
    let unmounted = json!([{"key": {"file": "gone.pub"}}]);
    assert_eq!(
        pin(registry.entry(), unmounted, &image)
            .says("gone.pub")
            .outcomes(),
        ["failed"]
    );
}
