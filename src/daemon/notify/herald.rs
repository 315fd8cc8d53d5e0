//! Turns one repository's reports into news, and remembers what has been told.

use std::io::Write;
use std::path::{Path, PathBuf};

use aws_lc_rs::digest::{SHA256, digest};
use chrono::Utc;
use url::Position;

use super::Notifier;
use super::news::{News, Told};
use crate::config::Config;
use crate::config::remote::{Address, Url};
use crate::config::repository::Repository;
use crate::report::Report;

pub struct Herald {
    repository: String,
    url: String,
    /// Keeps a restart, or the next `run --once`, from telling it all again.
    memory: Option<PathBuf>,
    told: Option<Told>,
}

impl Herald {
    pub fn new(config: &Config, repository: &Repository) -> Self {
        let key = digest(
            &SHA256,
            format!("{}\n{}", repository.name, repository.url).as_bytes(),
        );
        let memory = config
            .state_dir()
            .map(|folder| folder.join("notified").join(hex::encode(key) + ".json"));
        Self {
            repository: repository.name.clone(),
            url: web_url(&repository.url),
            memory,
            told: None,
        }
    }

    pub fn announce(&mut self, report: &Report, notifier: &Notifier) {
        if !notifier.has_receivers() {
            return;
        }
        let recall = || serde_json::from_slice(&std::fs::read(self.memory.as_ref()?).ok()?).ok();
        let before: Told = self.told.take().or_else(recall).unwrap_or_default();
        let (stories, told) = before.update(report);
        for story in stories {
            notifier.send(News {
                repository: self.repository.clone(),
                url: self.url.clone(),
                time: Utc::now(),
                story,
            });
        }
        if let Some(Err(error)) = self
            .memory
            .as_ref()
            .filter(|_| told != before)
            .map(|path| save(path, &told))
        {
            tracing::warn!(
                "cannot note what was notified, so a restart repeats it: {error}; check `stateDir`"
            );
        }
        self.told = Some(told);
    }
}

fn save(path: &Path, told: &Told) -> std::io::Result<()> {
    let folder = path.parent().unwrap_or(path);
    std::fs::create_dir_all(folder)?;
    let mut file = tempfile::NamedTempFile::new_in(folder)?;
    file.write_all(&serde_json::to_vec(told)?)?;
    file.persist(path)?;
    Ok(())
}

/// The repository as a forge's own events name it, which is how Argo CD finds its applications.
fn web_url(url: &Url) -> String {
    let text = url.to_string();
    let web = match url.address() {
        Address::Local(_) => return text,
        Address::Http(url) => url[..Position::AfterPath].to_owned(),
        Address::Ssh(ssh) => {
            let path = match text.split_once("://") {
                Some((_, rest)) => rest.split_once('/'),
                None => text.rsplit_once(':'),
            };
            format!(
                "https://{}/{}",
                ssh.host,
                path.unwrap_or_default().1.trim_start_matches('/')
            )
        }
    };
    web.trim_end_matches('/').trim_end_matches(".git").into()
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
            assert_eq!(
                web_url(&remote.parse().unwrap()),
                "https://g.example/a/b",
                "{remote}"
            );
        }
    }
}
