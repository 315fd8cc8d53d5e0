//! The daemon as a service: webhooks, notifications, replicas, reloads, metrics and the page.

mod first_process;
mod hostile;
mod notifications;
mod page;
mod reload;
mod replicas;
mod senders;
mod status;
mod webhooks;
mod wire;

use std::ops::{Deref, DerefMut};

use serde_json::{Value, json};

use self::wire::Answer;
use crate::support::process::{Process, free_port, until};
use crate::support::world::World;

const SECRET: &str = "hook-s3cret";

/// A daemon with both ports open, which logs all that it can. It derefs to its process.
struct Daemon {
    status: String,
    hooks: String,
    /// The config file.
    path: String,
    process: Process,
}

impl Daemon {
    /// Unless a repository has a schedule it gets a long one, so that only an event can explain a second pass.
    fn start(world: &World, settings: &Value) -> Self {
        Self::start_with(world, settings, &[], |path| path)
    }

    /// `place` may move the config file, and gives its path.
    fn start_with(
        world: &World,
        settings: &Value,
        args: &[&str],
        place: impl FnOnce(String) -> String,
    ) -> Self {
        let [status, hooks] = [free_port(), free_port()].map(|port| format!("127.0.0.1:{port}"));
        let mut settings = settings.clone();
        settings["listen"] = json!(status);
        let secret = world.folder(&[("secret", SECRET)]).join("secret");
        settings["webhooks"] = json!({"listen": hooks, "secret": {"file": secret}});
        for repository in settings["repositories"].as_array_mut().unwrap() {
            repository
                .as_object_mut()
                .unwrap()
                .entry("schedule")
                .or_insert(json!("12h"));
        }
        let (path, mut command) = (
            place(world.config(settings)),
            world.command(env!("CARGO_BIN_EXE_tagpin")),
        );
        command
            .args(["run", "--config", &path])
            .args(args)
            .env("RUST_LOG", "trace");
        let process = Process::start(&mut command, world.folder(&[]).join("tagpin.log"));
        let daemon = Self {
            status,
            hooks,
            path,
            process,
        };
        until("both ports are open", || daemon.post("/", "").code == 404);
        daemon
    }

    fn ready(self) -> Self {
        until("it is ready", || self.get("/readyz").code == 200);
        self
    }

    fn get(&self, path: &str) -> Answer {
        wire::ask(&self.status, &format!("GET {path}"), "", b"")
    }

    fn post(&self, path: &str, body: &str) -> Answer {
        wire::ask(&self.hooks, &format!("POST {path}"), "", body.as_bytes())
    }

    /// Tells it, as a CI job would, that an image was pushed.
    fn hint(&self, image: &str) -> Answer {
        self.post(
            &format!("/hooks/registry?token={SECRET}"),
            &json!({"image": image}).to_string(),
        )
    }

    fn status(&self) -> Value {
        serde_json::from_str(&self.get("/api/v1/status").body).unwrap()
    }

    /// The value of a series such as `commits_total{repository="fleet"}`, or 0 if it is absent.
    fn metric(&self, series: &str) -> u64 {
        let (text, start) = (self.get("/metrics").body, format!("tagpin_{series} "));
        text.lines()
            .find_map(|line| line.strip_prefix(&start))
            .map_or(0, |value| value.parse().unwrap())
    }

    fn passes(&self, repository: &str) -> u64 {
        self.metric(&format!(
            r#"pass_duration_seconds_count{{repository="{repository}"}}"#
        ))
    }

    #[track_caller]
    fn logs(&self, words: &str) {
        until(&format!("the log says {words:?}"), || {
            self.log().contains(words)
        });
    }
}

impl Deref for Daemon {
    type Target = Process;

    fn deref(&self) -> &Process {
        &self.process
    }
}

impl DerefMut for Daemon {
    fn deref_mut(&mut self) -> &mut Process {
        &mut self.process
    }
}

fn hmac_hex(key: &str, body: &str) -> String {
    use aws_lc_rs::hmac::{HMAC_SHA256, Key, sign};
    hex::encode(sign(
        &Key::new(HMAC_SHA256, key.as_bytes()),
        body.as_bytes(),
    ))
}
