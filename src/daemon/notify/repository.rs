//! Turns one repository's reports into notifications, and remembers on disk what has been notified.

use std::collections::HashMap;
use std::io::Write;
use std::path::{Path, PathBuf};

use aws_lc_rs::digest::{SHA256, digest};
use chrono::Utc;
use url::Position;

use super::Notifier;
use super::notification::Notification;
use super::notified::NotifiedState;
use crate::config::Config;
use crate::config::remote::{Address, Url};
use crate::config::repository::Repository;
use crate::report::Report;

/// Notifies what is new in each report of one repository. Whoever makes the repository's passes
/// owns it, and calls it after each.
pub struct RepositoryNotifier {
    repository: String,
    web_url: String,
    /// What tells this repository's saved states from those of others.
    identity: String,
    /// Where the states are saved, so that a restart or the next `run --once` does not notify
    /// everything again. `None` if there is no state directory.
    state_folder: Option<PathBuf>,
    /// By the key of their audience. Each is loaded from its file for the first report.
    states: HashMap<String, NotifiedState>,
}

impl RepositoryNotifier {
    pub fn new(config: &Config, repository: &Repository) -> Self {
        Self {
            repository: repository.name.clone(),
            web_url: web_url(&repository.url),
            identity: format!("{}\n{}", repository.name, repository.url),
            state_folder: config.state_dir().map(|folder| folder.join("notified")),
            states: HashMap::new(),
        }
    }

    /// Queues a notification for each event in the report that has not been notified before.
    pub fn notify(&mut self, report: &Report, notifier: &Notifier) {
        for (key, audience) in notifier.audiences() {
            let known = self.states.remove(&key).or_else(|| self.load(&key));
            let before = known.unwrap_or_default();
            let after = before.after(report, &audience);
            for event in before.events_until(&after, report, &audience) {
                let notification = Notification {
                    repository: self.repository.clone(),
                    url: self.web_url.clone(),
                    time: Utc::now(),
                    event,
                };
                notifier.send(notification, &audience);
            }
            if after != before
                && let Some(path) = self.state_file(&key)
                && let Err(error) = save(&path, &after)
            {
                tracing::warn!(
                    "cannot record which notifications were sent, so a restart repeats them: \
                     {error}; check `stateDir`"
                );
            }
            self.states.insert(key, after);
        }
    }

    /// `None` if no state was saved, or it cannot be read.
    fn load(&self, audience_key: &str) -> Option<NotifiedState> {
        let json = std::fs::read(self.state_file(audience_key)?).ok()?;
        serde_json::from_slice(&json).ok()
    }

    fn state_file(&self, audience_key: &str) -> Option<PathBuf> {
        let identity = format!("{}{audience_key}", self.identity);
        let hash = hex::encode(digest(&SHA256, identity.as_bytes()));
        Some(self.state_folder.as_ref()?.join(format!("{hash}.json")))
    }
}

/// Replaces the file in one step, so that a crash cannot leave half of it.
fn save(path: &Path, state: &NotifiedState) -> std::io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&serde_json::to_vec(state)?)?;
    file.persist(path)?;
    Ok(())
}

/// The repository's URL as a forge's own events give it, by which Argo CD finds its applications.
fn web_url(remote: &Url) -> String {
    let text = remote.to_string();
    let url = match remote.address() {
        Address::Local(_) => return text,
        Address::Http(url) => url[..Position::AfterPath].to_owned(),
        Address::Ssh(ssh) => format!("https://{}/{}", ssh.host, ssh_path(&text)),
    };
    url.trim_end_matches('/').trim_end_matches(".git").into()
}

/// The path in `ssh://host/path` or `host:path`, with no leading slash.
fn ssh_path(remote: &str) -> &str {
    let host_and_path = match remote.split_once("://") {
        Some((_scheme, rest)) => rest.split_once('/'),
        None => remote.rsplit_once(':'),
    };
    let (_host, path) = host_and_path.unwrap_or_default();
    path.trim_start_matches('/')
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_form_of_a_remote_has_one_web_url() {
        for remote in [
            "https://bot@g.example/a/b.git/",
            "git@g.example:a/b.git",
            "ssh://git@g.example:2222/a/b",
        ] {
            let url = web_url(&remote.parse().unwrap());
            assert_eq!(url, "https://g.example/a/b", "{remote}");
        }
    }
}
