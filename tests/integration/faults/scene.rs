//! A repository in which each new image calls for every kind of write: a push, a pull request and the state ref.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::branch::{Branch, pinned};
use super::daemon::Daemon;
use super::relay::Relays;
use crate::support::fake_forges::{Fake, Forge, Kind};
use crate::support::fake_registry::FakeRegistry;
use crate::support::process::until;
use crate::support::world::{Ran, World, binary};

pub struct Scene {
    pub registry: Arc<FakeRegistry>,
    pub forge: Fake,
    /// They stand before the registry, git and the forge.
    pub relays: Relays,
    pub branch: Branch,
    /// What the tag has pointed at, oldest first.
    pub released: Vec<String>,
    pub state_dir: PathBuf,
    pub settings: Value,
    pub world: World,
}

impl Scene {
    pub fn new() -> Self {
        let (world, registry, mut relays) = (
            World::new(),
            Arc::new(FakeRegistry::start()),
            Relays::default(),
        );
        let first = registry.push("acme/app", "stable", "first");
        let manifest = pinned(&first);
        let files =
            ["web.yaml", "reviewed.yaml", "aged.yaml"].map(|path| (path, manifest.as_str()));
        let forge = Fake::start(Kind::GitHub, &world, &files);
        let state_dir = world.folder(&[]);
        let mut settings = json!({
            "stateDir": state_dir,
            "registries": [registry.entry()],
            "repositories": [forge.entry()],
            "policies": [
                {"name": "all"},
                {"name": "reviewed", "paths": ["reviewed.yaml"], "publish": "pullRequest"},
                {"name": "aged", "paths": ["aged.yaml"], "minAge": "12h"},
            ],
        });
        for place in [
            "/registries/0/endpoint",
            "/repositories/0/url",
            "/repositories/0/forge/api",
        ] {
            let url = settings.pointer_mut(place).unwrap();
            *url = relays.before(url.as_str().unwrap()).into();
        }
        let branch = Branch::new(&forge.remote.bare, forge.person());
        Self {
            registry,
            forge,
            relays,
            branch,
            released: vec![first],
            state_dir,
            settings,
            world,
        }
    }

    /// Moves the tag to a new image, and gives its digest.
    pub fn release(&mut self) -> String {
        let digest = self
            .registry
            .push("acme/app", "stable", &self.released.len().to_string());
        self.released.push(digest.clone());
        digest
    }

    /// A new image, and a new commit to download.
    pub fn change(&mut self) {
        self.branch.edit();
        self.release();
    }

    pub fn config(&self) -> String {
        self.world.config(self.settings.clone())
    }

    pub fn daemon(&self) -> Daemon {
        Daemon::start(&self.world, &self.settings, "")
    }

    /// One pass, as the `"$@"` of a shell script.
    pub fn once_in(&self, mut shell: Command, script: &str) -> Ran {
        shell.args([
            "-c",
            script,
            "sh",
            &binary(),
            "run",
            "--once",
            "--format",
            "json",
            "--config",
            &self.config(),
        ]);
        let output = shell.output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        Ran {
            code: output.status.code(),
            out: text(&output.stdout),
            err: text(&output.stderr),
        }
    }

    /// Expects one more pass to put everything right.
    #[track_caller]
    pub fn converges(&self, case: &str) {
        let ran = self.world.once(&self.config());
        assert_eq!(ran.code, Some(0), "{case}\n{}", ran.text());
        self.is_settled(case);
    }

    #[track_caller]
    pub fn is_settled(&self, case: &str) {
        assert_eq!(self.lacks(), None, "{case}");
        assert_eq!(
            self.branch.show("main:aged.yaml"),
            pinned(&self.released[0]),
            "{case}"
        );
        self.branch.audit(&self.released, case);
    }

    /// Waits for a daemon to put everything right.
    #[track_caller]
    pub fn settles(&self, case: &str) {
        until(&format!("it settles: {case}"), || {
            // Each look runs git several times.
            std::thread::sleep(Duration::from_millis(150));
            self.lacks().is_none()
        });
        self.branch.audit(&self.released, case);
    }

    fn lacks(&self) -> Option<&'static str> {
        let digest = self.released.last().unwrap();
        if !self.branch.holds(digest) {
            return Some("the push");
        }
        if !self
            .branch
            .show("refs/tagpin/state:state.json")
            .contains(digest)
        {
            return Some("the sighting");
        }
        let Ok([pull]) = <[_; 1]>::try_from(self.forge.open_pulls()) else {
            return Some("one open pull request");
        };
        let is_proposed =
            self.branch.show(&format!("{}:reviewed.yaml", pull.branch)) == pinned(digest);
        (!is_proposed || !pull.body.contains(digest))
            .then_some("the new digest in the pull request")
    }
}
