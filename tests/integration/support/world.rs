//! One test's scratch space, and the binary in a clean environment.

use std::collections::BTreeMap;
use std::io::Write;
use std::path::{Path, PathBuf};
use std::process::{Command, Stdio};
use std::sync::atomic::{AtomicUsize, Ordering};

use serde_json::{Value, json};
use tempfile::TempDir;

use super::process::Process;

/// A digest that no registry holds.
pub const STALE: &str = "sha256:0123456789abcdef0123456789abcdef0123456789abcdef0123456789abcdef";

pub struct World {
    root: TempDir,
    folders: AtomicUsize,
    pub env: BTreeMap<String, String>,
}

/// What a run of the binary gave.
#[derive(Debug)]
pub struct Ran {
    pub code: Option<i32>,
    pub out: String,
    pub err: String,
}

impl World {
    pub fn new() -> Self {
        let mut world = Self {
            root: TempDir::new().unwrap(),
            folders: AtomicUsize::new(0),
            env: BTreeMap::new(),
        };
        let home = world.folder(&[]);
        world.set("HOME", home.display());
        world.set("PATH", std::env::var("PATH").unwrap());
        world
    }

    /// Sets an environment variable for every later command.
    pub fn set(&mut self, name: &str, value: impl ToString) {
        self.env.insert(name.into(), value.to_string());
    }

    /// A new folder with these files in it.
    pub fn folder(&self, files: &[(&str, &str)]) -> PathBuf {
        let folder = self
            .root
            .path()
            .join(self.folders.fetch_add(1, Ordering::Relaxed).to_string());
        write_files(&folder, files);
        folder
    }

    /// A config file with an empty state directory that tracks every site, unless `settings` says otherwise.
    pub fn config(&self, settings: Value) -> String {
        let mut config =
            json!({"version": 1, "stateDir": self.folder(&[]), "policies": [{"name": "all"}]});
        config
            .as_object_mut()
            .unwrap()
            .extend(settings.as_object().unwrap().clone());
        self.folder(&[("tagpin.yaml", &format!("{config:#}"))])
            .join("tagpin.yaml")
            .display()
            .to_string()
    }

    /// Any program, with this world's environment alone.
    pub fn command(&self, program: &str) -> Command {
        let mut command = Command::new(program);
        command
            .env_clear()
            .envs(&self.env)
            .current_dir(&self.env["HOME"]);
        command
    }

    pub fn tagpin(&self, args: &[&str]) -> Ran {
        self.tagpin_in(Path::new(&self.env["HOME"]), args)
    }

    pub fn tagpin_in(&self, folder: &Path, args: &[&str]) -> Ran {
        self.tagpin_with_input(folder, args, b"")
    }

    pub fn tagpin_with_input(&self, folder: &Path, args: &[&str], input: &[u8]) -> Ran {
        let mut command = self.command(&binary());
        command
            .args(args)
            .current_dir(folder)
            .stdin(Stdio::piped())
            .stdout(Stdio::piped())
            .stderr(Stdio::piped());
        let mut child = command.spawn().unwrap();
        // The binary may end without reading its input.
        let _ = child.stdin.take().unwrap().write_all(input);
        let output = child.wait_with_output().unwrap();
        let text = |bytes: &[u8]| String::from_utf8_lossy(bytes).into_owned();
        let ran = Ran {
            code: output.status.code(),
            out: text(&output.stdout),
            err: text(&output.stderr),
        };
        assert!(!ran.err.contains("panicked at"), "{}", ran.err);
        ran
    }

    /// One pass of the daemon, reported as JSON.
    pub fn once(&self, config: &str) -> Ran {
        self.tagpin(&["run", "--once", "--config", config, "--format", "json"])
    }

    /// `pin` in a folder, reported as JSON.
    pub fn pin(&self, folder: &Path, config: &str) -> Ran {
        self.tagpin_in(folder, &["pin", "--config", config, "--format", "json"])
    }

    /// Starts the binary and leaves it running.
    pub fn start(&self, args: &[&str]) -> Process {
        Process::start(
            self.command(&binary()).args(args),
            self.folder(&[]).join("tagpin.log"),
        )
    }
}

impl Ran {
    #[track_caller]
    pub fn exits(self, code: i32) -> Self {
        assert_eq!(self.code, Some(code), "exit code\n{}", self.text());
        self
    }

    #[track_caller]
    pub fn says(self, words: &str) -> Self {
        assert!(
            self.text().contains(words),
            "{words:?} is not in:\n{}",
            self.text()
        );
        self
    }

    /// Both streams.
    pub fn text(&self) -> String {
        format!("{}{}", self.out, self.err)
    }

    #[track_caller]
    pub fn json(&self) -> Value {
        serde_json::from_str(&self.out)
            .unwrap_or_else(|error| panic!("{error} in:\n{}", self.text()))
    }

    /// Each site's outcome, in the report's order.
    #[track_caller]
    pub fn outcomes(&self) -> Vec<String> {
        self.json()["sites"]
            .as_array()
            .unwrap()
            .iter()
            .map(|site| site["outcome"].as_str().unwrap().into())
            .collect()
    }
}

/// The build under test. The benchmark names a release build.
pub fn binary() -> String {
    std::env::var("TAGPIN_TEST_BINARY").unwrap_or_else(|_| env!("CARGO_BIN_EXE_tagpin").into())
}

pub fn write_files(folder: &Path, files: &[(&str, &str)]) {
    std::fs::create_dir_all(folder).unwrap();
    for (path, text) in files {
        let path = folder.join(path);
        std::fs::create_dir_all(path.parent().unwrap()).unwrap();
        std::fs::write(path, text).unwrap();
    }
}

/// A Deployment named `web`, with `image` on line 10.
pub fn deployment(image: &str) -> String {
    format!(
        "apiVersion: apps/v1
kind: Deployment
metadata:
  name: web
spec:
  template:
    spec:
      containers:
        - name: web
          image: {image} # stays as it is
"
    )
}
