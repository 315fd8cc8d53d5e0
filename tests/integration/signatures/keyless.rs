//! Tests `signedBy` identities, `builtFrom` and `signer: same` on a real registry, with keyless
//! signatures that the real cosign made.

use serde_json::{Value, json};

use super::certificates::Build;
use super::cosign::{Cosign, FORMATS, Format};
use super::signature_tag;
use super::sigstore::{ISSUER, Sigstore, build};
use crate::support::charts::Chart;
use crate::support::git_server::Remote;
use crate::support::process::succeed;
use crate::support::real_registry::{Kind, RealRegistry};
use crate::support::world::{Ran, World, deployment, write_files};

const MAIN: &str = "refs/heads/main";

pub fn ours() -> Build {
    build("acme/app", MAIN)
}

fn stranger() -> Build {
    build("stranger/app", MAIN)
}

pub fn signed_by_us() -> Value {
    json!({"signedBy": [{"issuer": ISSUER, "subject": ours().subject}]})
}

pub fn built_by_us() -> Value {
    json!({"builtFrom": {"issuer": ISSUER, "repository": ours().repository, "ref": MAIN}})
}

/// A repository that pins `app:stable` under one policy. Each command has an empty state directory.
struct Setup {
    world: World,
    registry: RealRegistry,
    sigstore: Sigstore,
    remote: Remote,
    policy: Value,
    /// The digest that the repository pins at the start.
    first: String,
}

impl Setup {
    fn new(policy: Value) -> Self {
        let world = World::new();
        let registry = RealRegistry::start();
        let first = registry.push("app", "stable", "first");
        let pinned = deployment(&format!("{}/app:stable@{first}", registry.host));
        Self {
            remote: Remote::new(&world, &[("web.yaml", &pinned)]),
            sigstore: Sigstore::start(),
            world,
            registry,
            policy,
            first,
        }
    }

    fn push(&self, content: &str) -> String {
        self.registry.push("app", "stable", content)
    }

    fn image(&self, digest: &str) -> String {
        format!("{}/app:stable@{digest}", self.registry.host)
    }

    fn sign(&self, digest: &str, build: &Build) {
        self.sigstore
            .sign(Format::Bundle, &self.image(digest), build);
    }

    fn delete_signatures(&self, digest: &str) {
        let tag = signature_tag(Format::Bundle, digest);
        let index = format!("{}/app:{tag}", self.registry.host);
        self.registry
            .delete("app", &self.registry.crane(&["digest", &index]));
    }

    fn config(&self) -> String {
        let mut policy = self.policy.clone();
        policy["name"] = json!("trusted");
        self.world.config(json!({
            "registries": [self.registry.entry()],
            "repositories": [{"name": "fleet", "url": self.remote.url}],
            "sigstore": {"trustedRoot": self.sigstore.trusted_root()},
            "policies": [policy],
        }))
    }

    #[track_caller]
    fn pass(&self, outcome: &str) -> Ran {
        let ran = self.world.once(&self.config());
        assert_eq!(ran.outcomes(), [outcome], "{}", ran.text());
        ran
    }

    #[track_caller]
    fn held_by(&self, gate: &str) -> Ran {
        let ran = self.pass("held");
        assert_eq!(ran.json()["sites"][0]["hold"]["kind"], gate);
        ran
    }

    /// Runs a command in a person's checkout, whose origin is the config's repository.
    fn in_checkout(&self, command: &[&str]) -> Ran {
        let person = &self.remote.person;
        person.git(&["remote", "set-url", "origin", &self.remote.url]);
        let config = self.config();
        let arguments = [command, &["--config", &config]].concat();
        self.world.tagpin_in(&self.remote.work, &arguments)
    }
}

#[test]
fn only_the_named_identity_lets_a_multi_platform_image_through() {
    let setup = Setup::new(signed_by_us());
    for format in FORMATS {
        let digest =
            setup
                .registry
                .push_kind("app", "stable", &format!("{format:?}"), Kind::OciIndex);
        let sign = |build: &Build| setup.sigstore.sign(format, &setup.image(&digest), build);
        setup.held_by("signedBy").says("no cosign signature");

        sign(&stranger());
        sign(&Build {
            issuer: "https://other.example".into(),
            ..ours()
        });
        setup
            .held_by("signedBy")
            .says(&stranger().subject)
            .says("https://other.example");

        sign(&ours());
        setup.pass("update");
        assert_eq!(
            setup.remote.read("web.yaml"),
            deployment(&setup.image(&digest))
        );
    }
}

#[test]
fn a_key_and_an_identity_stand_in_one_list_which_a_team_cannot_lift() {
    let cosign = Cosign::new();
    let pattern = r"https://git\.example/acme/.+@refs/tags/v[0-9]+";
    let setup = Setup::new(json!({"signedBy": [
        {"key": {"file": cosign.public_key()}},
        {"issuer": ISSUER, "subjectPattern": pattern},
    ]}));
    let lifted = "version: 1\npolicies: [{name: team, signedBy: [], signer: any, builtFrom: {}}]\n";
    setup.remote.commit(&[(".tagpin.yaml", lifted)]);

    let digest = setup.push("keyless");
    setup.sign(&digest, &build("acme/app", "refs/tags/v1-mine"));
    setup.held_by("signedBy");
    setup.sign(&digest, &build("acme/app", "refs/tags/v1"));
    setup.pass("update");

    cosign.sign(Format::Bundle, &setup.image(&setup.push("by key")));
    setup.pass("update");
}

#[test]
fn provenance_from_a_reusable_workflow_is_judged_by_its_caller() {
    let setup = Setup::new(built_by_us());
    let called_by = |caller: Build, workflow: Build| Build {
        subject: workflow.subject,
        ..caller
    };
    for format in FORMATS {
        let image = setup.image(&setup.push(&format!("{format:?}")));
        let attest = |build: Build| setup.sigstore.attest_provenance(format, &image, &build);
        setup.sigstore.sign(format, &image, &ours());
        setup.held_by("builtFrom").says("no signed SLSA provenance");

        attest(called_by(stranger(), ours()));
        attest(build("acme/app", "refs/pull/7/merge"));
        setup
            .held_by("builtFrom")
            .says(&stranger().repository)
            .says("refs/pull/7/merge");

        attest(called_by(ours(), build("acme/workflows", "refs/tags/v3")));
        setup.pass("update");
    }
}

#[test]
fn the_signer_is_remembered_when_signatures_vanish_or_are_added() {
    let setup = Setup::new(json!({"signer": "same"}));
    setup.pass("current");
    setup.sign(&setup.first, &build("acme/app", "refs/tags/v1"));
    setup.pass("current");

    setup.delete_signatures(&setup.first);
    let second = setup.push("second");
    setup.held_by("signer").says("acme/app");
    setup
        .in_checkout(&["set", "app:stable"])
        .says("is not signed by");
    assert_eq!(setup.remote.person.git(&["status", "--porcelain"]), "");

    setup.sign(&setup.first, &stranger());
    setup.sign(&second, &stranger());
    setup.held_by("signer").says(&stranger().subject);
    setup.sign(&second, &build("acme/app", "refs/tags/v2"));
    setup.pass("update");

    // The stranger's signature beside ours is neither enough nor required from now on.
    let third = setup.push("third");
    setup.sign(&third, &stranger());
    setup.held_by("signer");
    setup.sign(&setup.push("fourth"), &ours());
    setup.pass("update");
}

#[test]
fn a_person_accepts_a_new_signer_by_committing_the_pin() {
    let setup = Setup::new(json!({"signer": "same"}));
    let successor = build("acme/renamed", MAIN);
    setup.sign(&setup.first, &ours());
    let second = setup.push("second");
    setup.sign(&second, &successor);
    setup
        .held_by("signer")
        .says(&format!("write stable@{second}"));

    setup
        .remote
        .commit(&[("web.yaml", &deployment(&setup.image(&second)))]);
    let third = setup.push("third");
    setup.sign(&third, &ours());
    setup.held_by("signer");
    setup.sign(&third, &successor);
    setup.pass("update");

    setup
        .in_checkout(&["check", "--since", "HEAD~1"])
        .exits(1)
        .says("is not signed by");
}

#[test]
fn an_unsigned_pinned_image_asks_nothing_but_one_that_does_not_verify_holds() {
    let setup = Setup::new(json!({"signer": "same"}));
    let second = setup.push("second");
    setup.pass("update");

    Sigstore::start().sign(Format::Bundle, &setup.image(&second), &ours());
    setup.push("third");
    setup.held_by("signer").says("sigstore.trustedRoot");
}

#[test]
fn explain_prints_a_policy_that_check_then_accepts() {
    let mut setup = Setup::new(json!({}));
    let release = build("acme/app", "refs/tags/v1");
    setup.sign(&setup.first, &release);
    setup
        .sigstore
        .attest_provenance(Format::Bundle, &setup.image(&setup.first), &release);

    let text = setup
        .in_checkout(&["explain", "app"])
        .exits(0)
        .says(&release.subject)
        .out;
    let (_, advice) = text.split_once("add this to its policy:\n").unwrap();
    setup.policy = serde_yaml::from_str(advice).unwrap();
    assert_eq!(setup.policy.as_object().unwrap().len(), 2, "{advice}");
    setup.in_checkout(&["check"]).exits(0);

    let second = setup.push("second");
    setup.sign(&second, &release);
    write_files(
        &setup.remote.work,
        &[("web.yaml", &deployment(&setup.image(&second)))],
    );
    setup.in_checkout(&["check"]).exits(1).says("builtFrom");
}

#[test]
fn a_tag_that_a_person_typed_or_set_does_not_pass_unsigned() {
    let setup = Setup::new(signed_by_us());
    setup.registry.push("app", "next", "unsigned");
    let typed = deployment(&setup.image(&setup.first).replace(":stable", ":next"));

    setup.remote.commit(&[("web.yaml", &typed)]);
    setup
        .world
        .once(&setup.config())
        .says("no cosign signature");
    assert_eq!(setup.remote.read("web.yaml"), typed);

    setup
        .in_checkout(&["set", "app:next"])
        .says("no cosign signature");
    assert_eq!(setup.remote.person.git(&["status", "--porcelain"]), "");
}

#[test]
fn a_chart_in_an_oci_registry_is_gated_like_an_image() {
    let mut policy = signed_by_us();
    policy["formats"] = json!(["chart"]);
    policy["tags"] = json!({"bump": "minor"});
    policy["render"] = json!("none");
    let setup = Setup::new(policy);
    let charts = format!("{}/charts", setup.registry.host);
    for version in ["1.0.0", "1.1.0"] {
        let archive = setup.world.folder(&[]).join("shop.tgz");
        let chart = Chart::new("shop").version(version, "1");
        std::fs::write(&archive, chart.archive()).unwrap();
        let mut helm = setup.world.command("helm");
        helm.args(["push", "--plain-http"])
            .arg(archive)
            .arg(format!("oci://{charts}"));
        succeed(&mut helm);
    }
    let helmfile =
        format!("releases:\n- name: shop\n  chart: oci://{charts}/shop\n  version: 1.0.0\n");
    setup
        .remote
        .commit(&[("helmfile.yaml", &helmfile), ("web.yaml", "")]);
    setup.held_by("signedBy");

    let digest = setup
        .registry
        .crane(&["digest", &format!("{charts}/shop:1.1.0")]);
    setup
        .sigstore
        .sign(Format::Bundle, &format!("{charts}/shop@{digest}"), &ours());
    setup.pass("update");

    // The checkout still has the version that is not signed.
    setup.in_checkout(&["check"]).exits(1).says("signedBy");
}
