//! Tests `publish: pullRequest`: how tagpin opens, updates and closes its pull requests.
//!
//! This file has the shared [`PullSetup`]. [`contract`] runs the life cycle on every forge, and
//! [`gitea`] tests what only a real forge can show. The rest does not depend on the forge, and runs
//! on the fake of GitHub: [`edited_branches`] for a person's commits, [`gated`] for gates and
//! promotion, [`people`] for approvals and refusals, and [`edges`] for failures, limits and the
//! other cases. [`auto_merge`] has what a base's rules mean for merging. [`review`] has updates that wait
//! for a person, and [`release_notes`] what a body quotes of their publisher.
//! [`trouble`] puts every forge through crashes, rate limits and long lists, and [`differences`] has
//! what only Bitbucket or Azure DevOps does.

mod auto_merge;
mod contract;
mod differences;
mod edges;
mod edited_branches;
mod edited_tags;
mod gated;
mod gitea;
mod people;
mod release_notes;
mod review;
mod teams;
mod trouble;

use serde_json::{Value, json};

use crate::support::fake_forges::{Forge, Kind, Pull};
use crate::support::fake_registry::{FakeRegistry, Image};
use crate::support::fleet::APP;
use crate::support::world::{Ran, World, deployment};

/// The source repository that each image's labels name.
const SOURCE: &str = "https://github.com/acme/app";

/// A repository on a forge, whose `web.yaml` is pinned to build `a` of an image. A test pushes
/// other builds or acts as a person, and then runs a pass. Each pass has an empty cache.
struct PullSetup {
    forge: Box<dyn Forge>,
    registry: FakeRegistry,
    /// The digest of build `a`.
    first_digest: String,
    /// The config's keys.
    settings: Value,
    world: World,
}

impl PullSetup {
    /// `pull_request` becomes the `pullRequest` settings of the one policy.
    fn new(kind: Kind, pull_request: Value) -> Self {
        let world = World::new();
        let registry = FakeRegistry::start().any_name();
        let first_digest = push_build(&registry, "a", json!({"User": "app"}));
        let forge = kind.start(&world, &[("web.yaml", &pinned(&first_digest))]);
        let policy =
            json!({"name": "reviewed", "publish": "pullRequest", "pullRequest": pull_request});
        let settings = json!({
            "registries": [registry.entry()],
            "repositories": [forge.entry()],
            "policies": [policy],
            // The images' labels name github.com, which no test may ask.
            "releaseNotes": {"enabled": false},
        });
        Self {
            forge,
            registry,
            first_digest,
            settings,
            world,
        }
    }

    /// Moves the tag to another build, and gives its digest.
    fn push_image(&self, letter: &str) -> String {
        push_build(&self.registry, letter, json!({"User": "app"}))
    }

    /// Commits one file to `main`, as a person would.
    fn commit(&self, path: &str, text: &str) {
        self.forge.person().commit(&[(path, text)]);
    }

    /// The config's first policy, for a test to change.
    fn policy(&mut self) -> &mut Value {
        &mut self.settings["policies"][0]
    }

    fn once(&self) -> Ran {
        self.world.once(&self.world.config(self.settings.clone()))
    }

    /// Runs a pass that must succeed and leave exactly one pull request open, and gives that one.
    #[track_caller]
    fn run_expecting_one_pull(&self) -> Pull {
        let ran = self.once().exits(0);
        let mut open = self.forge.open_pulls();
        assert_eq!(open.len(), 1, "{}", ran.text());
        open.remove(0)
    }

    /// Runs a pass that must neither move a branch nor write to the forge.
    #[track_caller]
    fn run_expecting_no_write(&self) -> Ran {
        let branches = self.branches();
        let writes = self.forge.front().writes();
        let ran = self.once();
        assert_eq!(self.branches(), branches, "{}", ran.text());
        assert_eq!(self.forge.front().writes(), writes, "{}", ran.text());
        ran
    }

    /// `web.yaml` as it stands on the pull request's branch.
    fn manifest_in(&self, pull: &Pull) -> String {
        self.forge.read(&pull.branch, "web.yaml")
    }

    /// Every branch on the forge with its commit, as `git ls-remote` lists them.
    fn branches(&self) -> String {
        self.forge.person().git(&["ls-remote", "--heads", "origin"])
    }

    /// The line of [`Self::branches`] for the pull request's branch. It is empty if that is gone.
    fn head(&self, pull: &Pull) -> String {
        self.forge.person().git(&[
            "ls-remote",
            "origin",
            &format!("refs/heads/{}", pull.branch),
        ])
    }
}

/// Moves the tag to a build whose revision label is `letter` 40 times, and gives its digest.
/// `config` is the `config` object of the image's config.
fn push_build(registry: &FakeRegistry, letter: &str, mut config: Value) -> String {
    config["Labels"]["org.opencontainers.image.source"] = SOURCE.into();
    config["Labels"]["org.opencontainers.image.revision"] = letter.repeat(40).into();
    let image = Image {
        content: letter,
        config: json!({"config": config}),
        ..Image::default()
    };
    registry.push_image("acme/app", "stable", &image)
}

/// A Deployment of [`APP`] at this digest.
fn pinned(digest: &str) -> String {
    deployment(&format!("{APP}@{digest}"))
}

#[test]
fn refusing_a_higher_tag_does_not_refuse_a_rebuild_of_the_present_one() {
    let mut setup = PullSetup::new(Kind::GitHub, json!({}));
    setup.policy()["tags"] = json!({"bump": "minor"});
    let old = setup.registry.push("acme/app", "1.2.0", "");
    setup.registry.push("acme/app", "1.3.0", "");
    setup.commit(
        "web.yaml",
        &deployment(&format!("ghcr.io/acme/app:1.2.0@{old}")),
    );
    let higher_tag = setup.run_expecting_one_pull();
    setup.forge.close(higher_tag.number);
    assert_eq!(setup.once().exits(0).outcomes(), ["held"]);
    setup.registry.delete("acme/app", &old);
    let rebuilt = setup.registry.push("acme/app", "1.2.0", "rebuilt");
    let pull = setup.run_expecting_one_pull();
    assert!(
        setup
            .manifest_in(&pull)
            .contains(&format!("1.2.0@{rebuilt}"))
    );
}
