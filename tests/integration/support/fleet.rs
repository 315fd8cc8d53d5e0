//! The usual scene: one repository, and a registry that knows every name.

use serde_json::{Value, json};

use super::fake_registry::FakeRegistry;
use super::git_server::Remote;
use super::world::{Ran, World};

pub const APP: &str = "ghcr.io/acme/app:stable";

pub struct Fleet {
    pub registry: FakeRegistry,
    pub remote: Remote,
    /// The config's keys. Unless they set `stateDir`, each run starts with an empty one.
    pub settings: Value,
    pub world: World,
}

impl Fleet {
    pub fn new(files: &[(&str, &str)]) -> Self {
        let world = World::new();
        let (registry, remote) = (FakeRegistry::start().any_name(), Remote::new(&world, files));
        let settings = json!({"registries": [registry.entry()], "repositories": [{"name": "fleet", "url": remote.url}]});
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

    pub fn config(&self) -> String {
        self.world.config(self.settings.clone())
    }

    /// One pass, reported as JSON.
    pub fn once(&self) -> Ran {
        self.world.once(&self.config())
    }

    /// One pass, reported as text.
    pub fn run(&self, args: &[&str]) -> Ran {
        self.world
            .tagpin(&[&["run", "--once", "--config", &self.config()], args].concat())
    }
}
