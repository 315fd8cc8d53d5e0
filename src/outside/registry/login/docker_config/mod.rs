//! Looks up logins in Docker's `config.json`, or in a mounted Kubernetes pull Secret.
//!
//! This file finds the file and reads it again when it changes. `contents` parses it, and chooses
//! the entry for a registry.

mod contents;

use std::io;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use self::contents::DockerConfigContents;
use super::{Credential, Login};
use crate::outside::http::Stamp;
use crate::outside::registry::locked;
use crate::text::decode_text;

const DOCKER_FILE_NAME: &str = "config.json";
/// Docker's own name for the file, then the keys of Kubernetes' two kinds of pull Secret.
const FILE_NAMES: [&str; 3] = [DOCKER_FILE_NAME, ".dockerconfigjson", ".dockercfg"];

/// Docker's config file. All hosts without a login in tagpin's own config share one.
pub struct DockerConfig {
    /// The file's folder, or the file itself. `None` if there is no home folder to look in.
    location: Option<PathBuf>,
    last_read: Mutex<Option<LastRead>>,
}

/// The outcome of reading the file, which holds for as long as its stamp stays the same.
struct LastRead {
    stamp: Stamp,
    outcome: Result<Arc<DockerConfigContents>, DockerConfigError>,
}

/// What the file has for one registry.
pub enum DockerLogin {
    /// The login in the file itself, which is anonymous if the file has none.
    InFile(Login),
    /// The credential helper to ask.
    FromHelper { name: String },
}

/// Why the file gives no login. The JSON and base64 errors are not kept, since they may quote a
/// password.
#[derive(Debug, Clone, thiserror::Error)]
enum DockerConfigError {
    #[error(transparent)]
    Read(Arc<io::Error>),
    #[error("not a Docker config at line {line}")]
    Parse { line: usize },
    #[error("a credential helper's name is not a plain word")]
    BadHelperName,
    #[error("its `auth` is not the base64 of `user:password`")]
    BadAuth,
}

impl DockerConfig {
    /// The config at `DOCKER_CONFIG`, or else in `~/.docker`.
    pub fn from_environment() -> Self {
        let location = match std::env::var_os("DOCKER_CONFIG") {
            Some(location) if !location.is_empty() => Some(location.into()),
            _ => dirs::home_dir().map(|home| home.join(".docker")),
        };
        Self::at(location)
    }

    fn at(location: Option<PathBuf>) -> Self {
        Self {
            location,
            last_read: Mutex::default(),
        }
    }

    /// As in Docker, a file that cannot be read does not stand in the way of public images: it
    /// gives the anonymous login, whose origin says what is wrong.
    pub fn look_up(&self, host: &str, repository: &str) -> DockerLogin {
        let anonymous = |origin| DockerLogin::InFile(Login::new(Credential::Anonymous, origin));
        let Some(location) = &self.location else {
            return anonymous("Docker's config.json".into());
        };
        let path = find_file(location);
        match self.look_up_in(&path, host, repository) {
            Ok(found) => found,
            Err(cause) => anonymous(format!("{} ({cause})", path.display())),
        }
    }

    fn look_up_in(
        &self,
        path: &Path,
        host: &str,
        repository: &str,
    ) -> Result<DockerLogin, DockerConfigError> {
        let contents = self.current_contents(path)?;
        if let Some(name) = contents.helper(host, repository)? {
            return Ok(DockerLogin::FromHelper { name: name.into() });
        }
        let credential = contents.credential(host, repository)?;
        let origin = path.display().to_string();
        Ok(DockerLogin::InFile(Login::new(credential, origin)))
    }

    /// Reads the file, unless it is unchanged since the last time.
    fn current_contents(
        &self,
        path: &Path,
    ) -> Result<Arc<DockerConfigContents>, DockerConfigError> {
        let stamp = Stamp::of(path);
        let mut last_read = locked(&self.last_read);
        if let Some(last) = &*last_read
            && last.stamp == stamp
        {
            return last.outcome.clone();
        }
        let outcome = read_file(path).map(Arc::new);
        if let Err(cause) = &outcome {
            tracing::warn!(
                "{}: {cause}; its logins are not used until it is repaired",
                path.display()
            );
        }
        *last_read = Some(LastRead {
            stamp,
            outcome: outcome.clone(),
        });
        outcome
    }
}

/// The config file in or at `location`. If there is none, the path where Docker would put it.
fn find_file(location: &Path) -> PathBuf {
    for name in FILE_NAMES {
        let path = location.join(name);
        if path.is_file() {
            return path;
        }
    }
    if location.is_file() {
        location.into()
    } else {
        location.join(DOCKER_FILE_NAME)
    }
}

/// A missing file counts as an empty one.
fn read_file(path: &Path) -> Result<DockerConfigContents, DockerConfigError> {
    match std::fs::read(path) {
        Ok(bytes) => DockerConfigContents::parse(&decode_text(&bytes)),
        Err(cause) if cause.kind() == io::ErrorKind::NotFound => {
            Ok(DockerConfigContents::default())
        }
        Err(cause) => Err(DockerConfigError::Read(Arc::new(cause))),
    }
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn login(config: &DockerConfig) -> Login {
        let DockerLogin::InFile(login) = config.look_up("a.io", "b") else {
            panic!("a helper was chosen")
        };
        login
    }

    #[test]
    fn a_mounted_pull_secret_of_either_kind_is_found_by_its_folder_or_its_path() {
        let auths = json!({"a.io": {"auth": "dTpwOnc=", "email": "e"}});
        for (name, content) in [
            (".dockerconfigjson", json!({"auths": auths})),
            (".dockercfg", auths),
        ] {
            let folder = tempfile::tempdir().unwrap();
            let file = folder.path().join(name);
            std::fs::write(&file, content.to_string()).unwrap();
            for location in [folder.path().into(), file] {
                let config = DockerConfig::at(Some(location));
                assert_eq!(login(&config).secret(), "p:w");
            }
        }
    }

    #[test]
    fn a_changed_file_is_read_again_and_a_broken_one_is_not_quoted() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("config.json");
        let config = DockerConfig::at(Some(folder.path().into()));
        assert!(login(&config).is_anonymous());

        std::fs::write(&path, r#"{"auths": {"a.io": {"auth": "dTpwOnc="}}}"#).unwrap();
        assert_eq!(login(&config).secret(), "p:w");

        std::fs::write(&path, r#"{"auths": {"a.io": "s3cret"}}"#).unwrap();
        let login = login(&config);
        assert!(login.is_anonymous(), "{login:?}");
        assert!(
            login.origin.ends_with("(not a Docker config at line 1)"),
            "{login:?}"
        );
    }
}
