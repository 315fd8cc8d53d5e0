//! A daemon with a long schedule, so that only a webhook or its own retry can explain a pass.

use std::io::{self, Read, Write};
use std::net::TcpStream;
use std::path::PathBuf;

use serde_json::{Value, json};

use crate::support::process::{Process, free_port, until};
use crate::support::world::{World, binary};

pub const HOOK_SECRET: &str = "hook-s3cret";

pub struct Daemon {
    pub process: Process,
    pub hooks: String,
    status: String,
    pid_file: PathBuf,
}

impl Daemon {
    /// Waits for its first passes. `limits` is shell code that runs before it.
    pub fn start(world: &World, settings: &Value, limits: &str) -> Self {
        let [status, hooks] = [free_port(), free_port()].map(|port| format!("127.0.0.1:{port}"));
        let (mut settings, folder) = (settings.clone(), world.folder(&[("secret", HOOK_SECRET)]));
        settings["listen"] = json!(status);
        settings["webhooks"] = json!({"listen": hooks, "secret": {"file": folder.join("secret")}});
        for repository in settings["repositories"].as_array_mut().unwrap() {
            repository["schedule"] = json!("12h");
        }
        let (mut shell, pid_file) = (world.command("sh"), folder.join("pid"));
        shell
            .arg("-c")
            .arg(format!("{limits}\necho $$ >\"$0\"; exec \"$@\""))
            .arg(&pid_file);
        shell.args([&binary(), "run", "--config", &world.config(settings)]);
        let daemon = Self {
            process: Process::start(&mut shell, folder.join("tagpin.log")),
            hooks,
            status,
            pid_file,
        };
        until("it is ready", || {
            daemon.get("/readyz").starts_with("HTTP/1.0 200")
        });
        daemon
    }

    /// The whole answer, head and all, or nothing.
    pub fn get(&self, path: &str) -> String {
        exchange(&self.status, &format!("GET {path} HTTP/1.0\r\n\r\n")).unwrap_or_default()
    }

    #[track_caller]
    pub fn hint(&self, image: &str) {
        let body = json!({"image": image}).to_string();
        let head = format!(
            "POST /hooks/registry?token={HOOK_SECRET} HTTP/1.0\r\nContent-Length: {}",
            body.len()
        );
        let answer = exchange(&self.hooks, &format!("{head}\r\n\r\n{body}")).unwrap();
        assert!(answer.starts_with("HTTP/1.0 202"), "{answer}");
    }

    /// How many passes each repository has finished.
    pub fn passes(&self) -> Vec<u64> {
        let metrics = self.get("/metrics");
        let counts = metrics
            .lines()
            .filter(|line| line.starts_with("tagpin_pass_duration_seconds_count"));
        counts
            .map(|line| line.rsplit(' ').next().unwrap().parse().unwrap())
            .collect()
    }

    /// Its folder in `/proc`.
    pub fn proc(&self) -> PathBuf {
        PathBuf::from("/proc").join(std::fs::read_to_string(&self.pid_file).unwrap().trim())
    }

    /// Ends it as Kubernetes would, and gives its log.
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
    let (mut stream, mut answer) = (TcpStream::connect(address)?, String::new());
    stream.write_all(request.as_bytes())?;
    stream.read_to_string(&mut answer)?;
    Ok(answer)
}
