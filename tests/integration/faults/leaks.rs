//! Collects what tagpin shows or stores, and searches it for secrets.

use std::path::Path;

use base64::Engine;
use base64::prelude::BASE64_STANDARD;

use super::daemon::Daemon;
use crate::support::git_server::Remote;

/// The length of a full line of base64 in a PEM file.
const PEM_LINE_LENGTH: usize = 64;

/// All the text that a run has shown or stored. A test adds to it as the run goes on, and searches
/// it at the end.
#[derive(Default)]
pub struct Exposed {
    texts: Vec<ExposedText>,
}

struct ExposedText {
    /// Where the text was found, for the message of a failing test.
    place: &'static str,
    text: String,
}

impl Exposed {
    pub fn add(&mut self, place: &'static str, text: String) {
        self.texts.push(ExposedText { place, text });
    }

    pub fn add_status_pages(&mut self, daemon: &Daemon) {
        for path in ["/", "/api/v1/status", "/metrics"] {
            self.add(path, daemon.get(path));
        }
    }

    /// Adds every commit of every ref, with its diff.
    pub fn add_history(&mut self, remote: &Remote) {
        let history = remote.git(&["log", "--all", "--patch", "--format=raw"]);
        self.add("git", history);
    }

    pub fn add_state_directory(&mut self, state_dir: &Path) {
        let entries = ignore::WalkBuilder::new(state_dir)
            .standard_filters(false)
            .build();
        for entry in entries.flatten() {
            if let Ok(bytes) = std::fs::read(entry.path()) {
                let text = String::from_utf8_lossy(&bytes).into_owned();
                self.add("the state directory", text);
            }
        }
    }

    #[track_caller]
    pub fn assert_hides(&self, secrets: &[String]) {
        for exposed in &self.texts {
            assert_hidden(secrets, exposed.place, &exposed.text);
        }
    }
}

/// Looks for each secret as text, in hex and base64, and as Rust prints bytes.
#[track_caller]
pub fn assert_hidden(secrets: &[String], place: &str, text: &str) {
    for secret in secrets {
        let bytes = format!("{:?}", secret.as_bytes()).replace(['[', ']'], "");
        let forms = [
            secret.clone(),
            hex::encode(secret),
            BASE64_STANDARD.encode(secret),
            bytes,
        ];
        for form in forms {
            let line = text.lines().find(|line| line.contains(&form));
            assert_eq!(line, None, "{secret} is in {place}");
        }
    }
}

/// The full lines of a private key's PEM file, each of which counts as a secret.
pub fn lines_of_key(path: &Path) -> Vec<String> {
    let pem = std::fs::read_to_string(path).unwrap();
    pem.lines()
        .filter(|line| line.len() >= PEM_LINE_LENGTH)
        .map(Into::into)
        .collect()
}
