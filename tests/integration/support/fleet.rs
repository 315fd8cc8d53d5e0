//! The usual set-up of a test: one repository, and a registry that knows every name.

use serde_json::{Value, json};

use super::fake_registry::FakeRegistry;
use super::git_server::Remote;
use super::world::{Ran, World};

/// The image that most tests follow.
pub const APP: &str = "ghcr.io/acme/app:stable";

/// A git repository named `fleet`, a fake registry, and the config that joins them. A test changes
/// `settings` or the servers, and then runs a pass.
pub struct Fleet {
    pub registry: FakeRegistry,
    pub remote: Remote,
    /// The config's keys. Unless they set `stateDir`, each run starts with an empty one.
    pub settings: Value,
    pub world: World,
}

impl Fleet {
    /// A fleet whose repository has these files on `main`.
    pub fn new(files: &[(&str, &str)]) -> Self {
        let world = World::new();
        let registry = FakeRegistry::start().any_name();
        let remote = Remote::new(&world, files);
        let settings = json!({
            "registries": [registry.entry()],
            "repositories": [{"name": "fleet", "url": remote.url}],
        });
        Self {
            registry,
            remote,
            settings,
            world,
        }
    }

    /// The repository's entry in the config.
    pub fn repository(&mut self) -> &mut Value {
        &mut self.settings["repositories"][0]
    }

    /// Writes the settings to a new config file, and gives its path.
    pub fn config(&self) -> String {
        self.world.config(self.settings.clone())
    }

    /// One pass, reported as JSON.
    pub fn once(&self) -> Ran {
        self.world.once(&self.config())
    }

    /// One pass, reported as text.
    pub fn run(&self, args: &[&str]) -> Ran {
        let config = self.config();
        let pass = ["run", "--once", "--config", &config];
        self.world.tagpin(&[&pass, args].concat())
    }
}
