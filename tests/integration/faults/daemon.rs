//! Starts a daemon for the fault tests, and talks to it over HTTP.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::process::{Process, free_port, until};
use crate::support::world::{World, binary};

pub const HOOK_SECRET: &str = "hook-s3cret";

/// A running `tagpin run`. Its schedule is long, so that only a webhook or its own retry can
/// explain a pass.
pub struct Daemon {
    process: Process,
    pub webhook_address: String,
    status_address: String,
    pid_file: PathBuf,
}

impl Daemon {
    /// Starts a daemon, and waits for its first passes.
    pub fn start(world: &World, settings: &Value) -> Self {
        Self::start_with_limits(world, settings, "")
    }

    /// As [`Self::start`]. `limits` is shell code, such as `ulimit`, that runs before the daemon.
    pub fn start_with_limits(world: &World, settings: &Value, limits: &str) -> Self {
        let status_address = format!("127.0.0.1:{}", free_port());
        let webhook_address = format!("127.0.0.1:{}", free_port());
        let folder = world.folder(&[("secret", HOOK_SECRET)]);
        let mut settings = settings.clone();
        settings["listen"] = json!(status_address);
        settings["webhooks"] =
            json!({"listen": webhook_address, "secret": {"file": folder.join("secret")}});
        for repository in settings["repositories"].as_array_mut().unwrap() {
            repository["schedule"] = json!("12h");
        }

        // The shell writes its process id to the file in `$0`, and then becomes the daemon.
        let script = format!("{limits}\necho $$ >\"$0\"; exec \"$@\"");
        let pid_file = folder.join("pid");
        let mut shell = world.command("sh");
        shell.args(["-c", &script]).arg(&pid_file);
        shell.args([&binary(), "run", "--config", &world.config(settings)]);
        let daemon = Self {
            process: Process::start(&mut shell, folder.join("tagpin.log")),
            webhook_address,
            status_address,
            pid_file,
        };
        until("the daemon is ready", || {
            daemon.get("/readyz").starts_with("HTTP/1.0 200")
        });
        daemon
    }

    /// The status port's whole answer, with its head. It is empty if the request fails.
    pub fn get(&self, path: &str) -> String {
        let request = format!("GET {path} HTTP/1.0\r\n\r\n");
        exchange(&self.status_address, &request).unwrap_or_default()
    }

    /// Tells the daemon that this image was pushed, as a registry would.
    #[track_caller]
    pub fn send_webhook(&self, image: &str) {
        let body = json!({"image": image}).to_string();
        let head = format!(
            "POST /hooks/registry?token={HOOK_SECRET} HTTP/1.0\r\nContent-Length: {}",
            body.len()
        );
        let answer = exchange(&self.webhook_address, &format!("{head}\r\n\r\n{body}")).unwrap();
        assert!(answer.starts_with("HTTP/1.0 202"), "{answer}");
    }

    /// How many passes each repository has finished.
    pub fn passes(&self) -> Vec<u64> {
        let mut counts = Vec::new();
        for line in self.get("/metrics").lines() {
            if line.starts_with("tagpin_pass_duration_seconds_count") {
                let (_, count) = line.rsplit_once(' ').unwrap();
                counts.push(count.parse().unwrap());
            }
        }
        counts
    }

    /// The daemon's folder in `/proc`.
    pub fn proc_folder(&self) -> PathBuf {
        let pid = std::fs::read_to_string(&self.pid_file).unwrap();
        PathBuf::from("/proc").join(pid.trim())
    }

    /// Ends the daemon as Kubernetes would, checks that it ended cleanly, and gives its log.
    #[track_caller]
    pub fn stop(mut self) -> String {
        self.process.signal("TERM");
        assert_eq!(self.process.exit_code(), Some(0));
        let log = self.process.log();
        assert!(!log.contains("panicked at"), "{log}");
        log
    }
}

fn exchange(address: &str, request: &str) -> io::Result<String> {
    let mut stream = TcpStream::connect(address)?;
    stream.write_all(request.as_bytes())?;
    let mut answer = String::new();
    stream.read_to_string(&mut answer)?;
    Ok(answer)
}
