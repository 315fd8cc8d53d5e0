//! The set-up that most fault tests share, and their check that tagpin has recovered.

use std::path::PathBuf;
use std::process::Command;
use std::sync::Arc;
use std::time::Duration;

use serde_json::{Value, json};

use super::branch::{Branch, pinned};
use super::daemon::Daemon;
use super::relay::Relays;
use crate::rendering::manifests::release_with_values;
use crate::support::charts::{Chart, ChartServer};
use crate::support::fake_forges::{Fake, Forge, Kind};
use crate::support::fake_registry::FakeRegistry;
use crate::support::process::until;
use crate::support::world::{Ran, World, binary};

/// A repository on a fake GitHub, in which each new image calls for every kind of write.
///
/// `web.yaml` needs a push, `reviewed.yaml` needs a pull request, and `aged.yaml` has a `minAge`,
/// so tagpin must record in the state ref when it first saw the image. tagpin has *converged* once
/// it has made all three writes for the newest image.
pub struct Fixture {
    pub registry: Arc<FakeRegistry>,
    pub forge: Fake,
    /// `None` until [`Self::add_chart`].
    pub charts: Option<ChartServer>,
    /// tagpin reaches the registry, git and the forge's API through these.
    pub relays: Relays,
    pub branch: Branch,
    /// The digests that the tag has pointed at, oldest first.
    pub released: Vec<String>,
    pub state_dir: PathBuf,
    pub settings: Value,
    pub world: World,
}

impl Fixture {
    pub fn new() -> Self {
        let world = World::new();
        let registry = Arc::new(FakeRegistry::start());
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
        let mut relays = Relays::default();
        for pointer in [
            "/registries/0/endpoint",
            "/repositories/0/url",
            "/repositories/0/forge/api",
        ] {
            let url = settings.pointer_mut(pointer).unwrap();
            *url = relays.relay_to(url.as_str().unwrap()).into();
        }
        let branch = Branch::new(&forge.remote.bare, forge.person());
        Self {
            registry,
            forge,
            charts: None,
            relays,
            branch,
            released: vec![first],
            state_dir,
            settings,
            world,
        }
    }

    /// Adds `chart.yaml`, a Helm release of the same image. To converge, tagpin must then also
    /// render its chart and pin the image there.
    pub fn add_chart(&mut self) {
        let charts = ChartServer::start();
        charts.publish(&Chart::with_digest_key("app"));
        let registries = self.settings["registries"].as_array_mut().unwrap();
        registries.insert(0, charts.entry());
        self.charts = Some(charts);

        let policy = json!({"name": "chart", "paths": ["chart.yaml"], "render": "pin"});
        self.add_to_settings("policies", policy);
        let values = "image:\n  repository: ghcr.io/acme/app\n  tag: stable\n";
        let release = release_with_values("app", values);
        self.forge.person().commit(&[("chart.yaml", &release)]);
    }

    /// Moves the tag to a new image, and gives its digest.
    pub fn release(&mut self) -> String {
        let content = self.released.len().to_string();
        let digest = self.registry.push("acme/app", "stable", &content);
        self.released.push(digest.clone());
        digest
    }

    /// Gives the next pass both a new commit to download and a new image to pin.
    pub fn edit_and_release(&mut self) {
        self.branch.edit();
        self.release();
    }

    /// Adds an entry to a list in the settings, such as `repositories`.
    pub fn add_to_settings(&mut self, list: &str, entry: Value) {
        self.settings[list].as_array_mut().unwrap().push(entry);
    }

    /// Writes the settings to a new config file, and gives its path.
    pub fn config(&self) -> String {
        self.world.config(self.settings.clone())
    }

    pub fn start_daemon(&self) -> Daemon {
        Daemon::start(&self.world, &self.settings)
    }

    /// One pass, reported as JSON.
    pub fn once(&self) -> Ran {
        self.world.once(&self.config())
    }

    /// Runs a shell script in which `"$@"` makes one pass.
    pub fn once_in_shell(&self, mut shell: Command, script: &str) -> Ran {
        shell
            .args(["-c", script, "sh"])
            .args([&binary(), "run", "--once", "--format", "json"])
            .args(["--config", &self.config()]);
        Ran::from(shell.output().unwrap())
    }

    #[track_caller]
    pub fn assert_next_pass_converges(&self, case: &str) {
        let ran = self.once();
        assert_eq!(ran.code, Some(0), "{case}\n{}", ran.text());
        self.assert_converged(case);
    }

    /// Also checks that `aged.yaml` is still held, and that the history is sound.
    #[track_caller]
    pub fn assert_converged(&self, case: &str) {
        assert_eq!(self.missing_write(), None, "{case}");
        let aged = self.branch.show("main:aged.yaml");
        assert_eq!(aged, pinned(&self.released[0]), "{case}");
        self.branch.assert_history_is_sound(&self.released, case);
    }

    /// Waits for a daemon to converge, and checks that the history is sound.
    #[track_caller]
    pub fn wait_until_converged(&self, case: &str) {
        until(&format!("tagpin converges: {case}"), || {
            // Each look runs git several times, so it should not come often.
            std::thread::sleep(Duration::from_millis(150));
            self.missing_write().is_none()
        });
        self.branch.assert_history_is_sound(&self.released, case);
    }

    /// Describes a write that the newest image still lacks. `None` means that all are made.
    fn missing_write(&self) -> Option<&'static str> {
        let digest = self.released.last().unwrap();
        if !self.branch.is_pinned_to(digest) {
            return Some("the push");
        }
        if self.charts.is_some() && !self.branch.show("main:chart.yaml").contains(digest) {
            return Some("the pin in the chart's values");
        }
        let state = self.branch.show("refs/tagpin/state:state.json");
        if !state.contains(digest) {
            return Some("the sighting");
        }
        let open_pulls = self.forge.open_pulls();
        let [pull] = open_pulls.as_slice() else {
            return Some("one open pull request");
        };
        let proposed = self.branch.show(&format!("{}:reviewed.yaml", pull.branch));
        if proposed != pinned(digest) || !pull.body.contains(digest) {
            return Some("the new digest in the pull request");
        }
        None
    }
}
