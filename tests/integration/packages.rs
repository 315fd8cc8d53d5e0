//! The packages that changed between two images, in `explain` and in pull requests.

use base64::prelude::{BASE64_STANDARD, Engine};
use serde_json::{Value, json};

use crate::support::fake_forges::{Fake, Forge, Kind};
use crate::support::fake_registry::{FakeRegistry, INDEX, Reply};
use crate::support::fleet::{APP, Fleet};
use crate::support::world::deployment;

const REPOSITORY: &str = "acme/app";
const OLD: [&str; 3] = ["openssl@3.0.11", "zlib@1.2.13", "telnet@0.17"];
const NEW: [&str; 3] = ["openssl@3.0.15", "zlib@1.2.13", "netcat@1.10"];
const SPDX: &str = "https://spdx.dev/Document";

/// Where a publisher has put an SBOM that nobody has signed.
#[derive(Debug, Clone, Copy)]
enum Place {
    BuildKit,
    AttTag,
    SbomTag,
}

fn spdx(packages: &[&str]) -> Value {
    let package = |text: &&str| {
        let url = format!("pkg:deb/debian/{text}");
        json!({"externalRefs": [{"referenceType": "purl", "referenceLocator": url}]})
    };
    json!({"spdxVersion": "SPDX-2.3", "packages": Vec::from_iter(packages.iter().map(package))})
}

fn statement(subject: &str, document: &Value) -> String {
    let digest = json!({"sha256": subject.trim_start_matches("sha256:")});
    let statement = json!({
        "_type": "https://in-toto.io/Statement/v0.1",
        "subject": [{"name": APP, "digest": digest}],
        "predicateType": SPDX,
        "predicate": document,
    });
    statement.to_string()
}

fn manifest_with(registry: &FakeRegistry, layer: &Value) -> Value {
    json!({
        "schemaVersion": 2,
        "mediaType": "application/vnd.oci.image.manifest.v1+json",
        "config": registry.put_blob("application/vnd.oci.image.config.v1+json", b"{}"),
        "layers": [layer],
    })
}

/// Moves `stable` to a multi-platform image with this SBOM, and gives its digest.
fn release(registry: &FakeRegistry, place: Place, document: &Value) -> String {
    let platforms = ["linux/arm64", "linux/amd64"];
    let index = registry.push_index(REPOSITORY, "stable", &document.to_string(), &platforms);
    let cosign_tag = |ending: &str| index.replace(':', "-") + ending;
    match place {
        Place::BuildKit => {
            let mut with_sboms = registry.document(REPOSITORY, &index);
            for image in registry.children(REPOSITORY, &index) {
                let content = statement(&image, document);
                let mut layer =
                    registry.put_blob("application/vnd.in-toto+json", content.as_bytes());
                layer["annotations"] = json!({"in-toto.io/predicate-type": SPDX});
                let mut child = registry.put_manifest(REPOSITORY, &manifest_with(registry, &layer));
                child["platform"] = json!({"os": "unknown", "architecture": "unknown"});
                child["annotations"] = json!({
                    "vnd.docker.reference.type": "attestation-manifest",
                    "vnd.docker.reference.digest": image,
                });
                with_sboms["manifests"].as_array_mut().unwrap().push(child);
            }
            assert_eq!(with_sboms["mediaType"], INDEX);
            registry.push_manifest(REPOSITORY, "stable", &with_sboms);
        }
        Place::AttTag => {
            let envelope = json!({
                "payloadType": "application/vnd.in-toto+json",
                "payload": BASE64_STANDARD.encode(statement(&index, document)),
                "signatures": [{"sig": "c2ln"}],
            });
            let content = envelope.to_string();
            let layer =
                registry.put_blob("application/vnd.dsse.envelope.v1+json", content.as_bytes());
            registry.push_manifest(
                REPOSITORY,
                &cosign_tag(".att"),
                &manifest_with(registry, &layer),
            );
        }
        Place::SbomTag => {
            let layer = registry.put_blob("text/spdx+json", document.to_string().as_bytes());
            registry.push_manifest(
                REPOSITORY,
                &cosign_tag(".sbom"),
                &manifest_with(registry, &layer),
            );
        }
    }
    registry.digest(REPOSITORY, "stable")
}

/// A fleet that pins an image with the [`OLD`] packages, whose tag has moved to one with this SBOM.
fn fleet_with(place: Place, new_document: &Value) -> Fleet {
    let fleet = Fleet::new(&[("README.md", "")]);
    let old = release(&fleet.registry, place, &spdx(&OLD));
    let manifest = deployment(&format!("{APP}@{old}"));
    fleet.remote.commit(&[("web.yaml", &manifest)]);
    release(&fleet.registry, place, new_document);
    fleet
}

fn propose_on_forge(fleet: &mut Fleet) -> Fake {
    let manifest = fleet.remote.read("web.yaml");
    let forge = Fake::start(Kind::GitHub, &fleet.world, &[("web.yaml", &manifest)]);
    fleet.settings["repositories"] = json!([forge.entry()]);
    fleet.settings["policies"] = json!([{"name": "all", "publish": "pullRequest"}]);
    forge
}

fn body(forge: &Fake) -> String {
    forge.open_pulls()[0].body.clone()
}

#[test]
fn explain_lists_the_packages_wherever_the_sbom_is() {
    for place in [Place::BuildKit, Place::AttTag, Place::SbomTag] {
        let fleet = fleet_with(place, &spdx(&NEW));
        let args = ["explain", "app", "--config", &fleet.config()];
        let ran = fleet.world.tagpin_in(&fleet.remote.work, &args).exits(0);
        assert!(!ran.out.contains("zlib"), "{place:?}\n{}", ran.out);
        ran.says("deb/debian/openssl: 3.0.11 → 3.0.15")
            .says("added deb/debian/netcat 1.10")
            .says("removed deb/debian/telnet 0.17")
            .says("both SBOMs are unsigned");
    }
}

#[test]
fn a_pass_that_only_pushes_asks_for_no_sbom() {
    let fleet = fleet_with(Place::SbomTag, &spdx(&NEW));
    assert_eq!(fleet.once().exits(0).outcomes(), ["update"]);
    for request in fleet.registry.log() {
        let is_for_sbom = request.kind == "referrers" || request.reference.starts_with("sha256-");
        assert!(!is_for_sbom, "{}", request.path);
    }
}

#[test]
fn a_pull_request_gets_its_packages_once_they_can_be_read_and_then_keeps_them() {
    let mut fleet = fleet_with(Place::BuildKit, &spdx(&NEW));
    let forge = propose_on_forge(&mut fleet);
    let break_sboms = || {
        let outage = Reply::error(503, "UNAVAILABLE", "try later");
        let registry = &fleet.registry;
        registry.reply_when(|request| request.kind == "referrers", outage);
    };

    break_sboms();
    assert_eq!(fleet.once().exits(0).outcomes(), ["update"]);
    assert!(body(&forge).contains("could not be read"));

    fleet.registry.behave();
    fleet.once().exits(0);
    let complete = body(&forge);
    let row = "| `deb/debian/openssl` | `3.0.11` | `3.0.15` |";
    assert!(complete.contains(row), "{complete}");

    break_sboms();
    fleet.registry.take_requests();
    fleet.once().exits(0);
    assert_eq!(fleet.registry.count("referrers"), 0);
    assert_eq!(body(&forge), complete);

    // A new verdict calls for a new text, which waits until nothing would be lost from it.
    let mut settings = fleet.settings.clone();
    settings["policies"][0]["platforms"] = json!(["linux/arm64"]);
    let config = fleet.world.config(settings);
    fleet.world.once(&config).exits(0);
    assert_eq!(body(&forge), complete);
    fleet.registry.behave();
    fleet.world.once(&config).exits(0);
    assert!(body(&forge).contains(row) && body(&forge).contains("built for"));
}

#[test]
fn an_sbom_that_is_malformed_or_huge_holds_nothing_and_is_not_asked_for_again() {
    for is_huge in [false, true] {
        let malformed = json!({"spdxVersion": "SPDX-2.3", "packages": 7});
        let mut fleet = fleet_with(Place::SbomTag, &malformed);
        if is_huge {
            let registry = &fleet.registry;
            let mut layer = registry.put_blob("text/spdx+json", spdx(&NEW).to_string().as_bytes());
            layer["size"] = json!(1_u64 << 30);
            let tag = registry.digest(REPOSITORY, "stable").replace(':', "-") + ".sbom";
            registry.push_manifest(REPOSITORY, &tag, &manifest_with(registry, &layer));
        }
        let forge = propose_on_forge(&mut fleet);
        assert_eq!(fleet.once().exits(0).outcomes(), ["update"]);
        assert!(!body(&forge).contains("Packages"));

        fleet.registry.take_requests();
        fleet.once().exits(0);
        assert_eq!(fleet.registry.count("referrers"), 0);
    }
}
