//! Pull requests, through the binary.

mod contract;
mod edges;
mod gitea;

use serde_json::{Value, json};

use crate::support::fake_forges::{Forge, Kind, Pull};
use crate::support::fake_registry::{FakeRegistry, Image};
use crate::support::fleet::APP;
use crate::support::world::{Ran, World, deployment};

const SOURCE: &str = "https://github.com/acme/app";

/// A repository on a forge, whose `web.yaml` is pinned to build `a` of an image. Each run has an empty cache.
struct Scene {
    forge: Box<dyn Forge>,
    registry: FakeRegistry,
    first: String,
    /// The config's keys.
    settings: Value,
    world: World,
}

impl Scene {
    fn new(kind: Kind, pull_request: Value) -> Self {
        let (world, registry) = (World::new(), FakeRegistry::start().any_name());
        let first = push(&registry, "a", json!({"User": "app"}));
        let forge = kind.start(&world, &[("web.yaml", &pinned(&first))]);
        let policy =
            json!({"name": "reviewed", "publish": "pullRequest", "pullRequest": pull_request});
        let settings = json!({"registries": [registry.entry()], "repositories": [forge.entry()], "policies": [policy]});
        Self {
            forge,
            registry,
            first,
            settings,
            world,
        }
    }

    /// Moves the tag to another build, and gives its digest.
    fn push(&self, letter: &str) -> String {
        push(&self.registry, letter, json!({"User": "app"}))
    }

    fn policy(&mut self) -> &mut Value {
        &mut self.settings["policies"][0]
    }

    fn once(&self) -> Ran {
        self.world.once(&self.world.config(self.settings.clone()))
    }

    /// A pass that succeeds and leaves one pull request open.
    #[track_caller]
    fn proposal(&self) -> Pull {
        let ran = self.once().exits(0);
        let mut open = self.forge.open_pulls();
        assert_eq!(open.len(), 1, "{}", ran.text());
        open.remove(0)
    }

    /// A pass that neither pushes nor writes to the forge.
    #[track_caller]
    fn quiet(&self) -> Ran {
        let state = || (self.branches(), self.forge.front().writes());
        let (before, ran) = (state(), self.once());
        assert_eq!(state(), before, "{}", ran.text());
        ran
    }

    fn proposed(&self, pull: &Pull) -> String {
        self.forge.read(&pull.branch, "web.yaml")
    }

    fn branches(&self) -> String {
        self.forge.person().git(&["ls-remote", "--heads", "origin"])
    }

    fn head(&self, pull: &Pull) -> String {
        self.forge.person().git(&[
            "ls-remote",
            "origin",
            &format!("refs/heads/{}", pull.branch),
        ])
    }
}

fn push(registry: &FakeRegistry, letter: &str, mut config: Value) -> String {
    config["Labels"]["org.opencontainers.image.source"] = SOURCE.into();
    config["Labels"]["org.opencontainers.image.revision"] = letter.repeat(40).into();
    let image = Image {
        content: letter,
        config: json!({"config": config}),
        ..Image::default()
    };
    registry.push_image("acme/app", "stable", &image)
}

fn pinned(digest: &str) -> String {
    deployment(&format!("{APP}@{digest}"))
}

#[test]
fn refusing_a_higher_tag_does_not_refuse_a_rebuild_of_the_present_one() {
    let mut scene = Scene::new(Kind::GitHub, json!({}));
    scene.policy()["tags"] = json!({"bump": "minor"});
    let [old, _] = ["1.2.0", "1.3.0"].map(|tag| scene.registry.push("acme/app", tag, ""));
    scene.forge.person().commit(&[(
        "web.yaml",
        &deployment(&format!("ghcr.io/acme/app:1.2.0@{old}")),
    )]);
    scene.forge.close(scene.proposal().number);
    assert_eq!(scene.once().exits(0).outcomes(), ["held"]);
    scene.registry.delete("acme/app", &old);
    let rebuilt = scene.registry.push("acme/app", "1.2.0", "rebuilt");
    assert!(
        scene
            .forge
            .read(&scene.proposal().branch, "web.yaml")
            .contains(&format!("1.2.0@{rebuilt}"))
    );
}
