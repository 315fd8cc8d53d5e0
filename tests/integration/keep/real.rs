//! A multi-platform image that cosign has signed outlives its tag, in docker-registry and in Gitea.

use std::process::Command;

use serde_json::{Value, json};

use crate::signatures::cosign::{Cosign, FORMATS};
use crate::support::git_server::Remote;
use crate::support::gitea::{Gitea, USER};
use crate::support::process::succeed;
use crate::support::real_registry::{Kind, RealRegistry};
use crate::support::world::{Ran, World, deployment};

/// A repository that follows one image in a real registry, with `keep: 2`.
struct Setup {
    world: World,
    remote: Remote,
    registry: RealRegistry,
    repository: String,
    image: String,
}

impl Setup {
    fn new(registry: RealRegistry, repository: &str) -> Self {
        let world = World::new();
        let image = format!("{}/{repository}", registry.host);
        let manifest = deployment(&format!("{image}:stable"));
        Self {
            remote: Remote::new(&world, &[("web.yaml", &manifest)]),
            world,
            registry,
            repository: repository.into(),
            image,
        }
    }

    fn config(&self, entry: Value) -> String {
        self.world.config(json!({
            "registries": [entry],
            "repositories": [{"name": "fleet", "url": self.remote.url}],
            "policies": [{"name": "all", "keep": 2}],
        }))
    }

    fn push(&self, content: &str, kind: Kind) -> String {
        let registry = &self.registry;
        registry.push_kind(&self.repository, "stable", content, kind)
    }

    fn once(&self) -> Ran {
        self.world.once(&self.config(self.registry.entry()))
    }

    fn doctor(&self, entry: Value) -> Ran {
        let config = self.config(entry);
        self.world.tagpin(&["doctor", "--config", &config])
    }

    fn tags(&self) -> String {
        self.registry.crane(&["ls", &self.image])
    }

    /// Whether crane can download the image, with every platform and layer.
    fn can_be_pulled(&self, digest: &str) -> bool {
        let mut crane = self.world.command("crane");
        crane
            .env("DOCKER_CONFIG", self.registry.docker_config())
            .args(["pull", "--format=oci", &format!("{}@{digest}", self.image)])
            .arg(self.world.folder(&[]).join("layout"));
        crane.output().unwrap().status.success()
    }

    /// Pins three images in turn, moves the tag past them, and runs the registry's clean-up.
    fn check_pins_outlive(&self, clean_up: impl Fn(), why_old_tags_stay: &str) {
        let mut cosign = Cosign::new();
        let logins = self.registry.docker_config();
        cosign.world.set("DOCKER_CONFIG", logins.display());

        let never_pinned = self.push("never pinned", Kind::OciIndex);
        let oldest = self.push("oldest", Kind::DockerList);
        let tags = self.tags();
        self.doctor(self.registry.entry()).exits(0).says("may push");
        assert_eq!(self.tags(), tags);
        self.once().exits(0);

        let signed = self.push("signed", Kind::OciIndex);
        let signed_image = format!("{}@{signed}", self.image);
        for format in FORMATS {
            cosign.sign(format, &signed_image);
        }
        self.once().exits(0);
        let newest = self.push("newest", Kind::OciIndex);
        self.once().exits(0).says(why_old_tags_stay);

        self.push("the tag moves on", Kind::OciImage);
        clean_up();
        assert!(!self.can_be_pulled(&never_pinned));
        for digest in [&oldest, &signed, &newest] {
            assert!(self.can_be_pulled(digest), "{digest}\n{}", self.tags());
        }
        for format in FORMATS {
            assert!(cosign.verifies(format, &signed_image), "{format:?}");
        }
    }
}

#[test]
fn pins_outlive_the_garbage_collector_of_docker_registry() {
    let setup = Setup::new(RealRegistry::start(), "acme/app");
    let collect_garbage = || {
        let mut command = Command::new("docker-registry");
        command.args(["garbage-collect", "--delete-untagged"]);
        succeed(command.arg(setup.registry.file("registry.yaml")));
    };
    setup.check_pins_outlive(collect_garbage, "does not remove a tag alone");
}

#[test]
fn pins_outlive_a_moved_tag_in_gitea() {
    let gitea = Gitea::shared();
    let mut setup = Setup::new(RealRegistry::of_gitea(&gitea), &format!("{USER}/kept"));
    setup.check_pins_outlive(|| (), "could delete the image");

    setup.world.set("TOKEN", gitea.new_token(&["read:package"]));
    let mut reader = setup.registry.entry();
    reader["password"] = json!({"env": "TOKEN"});
    let advice = "let that login write";
    setup.doctor(reader.clone()).exits(1).says(advice);
    setup.push("not to be pinned", Kind::OciIndex);
    setup
        .world
        .once(&setup.config(reader))
        .exits(1)
        .says(advice);
}
