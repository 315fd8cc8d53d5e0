//! The logins in Docker's `config.json`.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};
use std::sync::{Arc, Mutex};

use base64::Engine;
use base64::prelude::BASE64_STANDARD_NO_PAD;
use serde::Deserialize;

use super::credentials::{Login, Proof};
use super::locked;
use crate::config::registry::canonical_host;
use crate::outside::http::Stamp;
use crate::text::decode_text;

/// Docker's own name, then those of the keys in Kubernetes' two kinds of pull Secret.
const FILE_NAMES: [&str; 3] = ["config.json", ".dockerconfigjson", ".dockercfg"];

/// The file, read again when it changes.
pub struct DockerConfig {
    /// The file's folder, or the file itself.
    place: Option<PathBuf>,
    last_read: Mutex<Option<(Stamp, Reading)>>,
}

type Reading = Result<Arc<Contents>, String>;

/// What the file has for one registry.
pub enum Stored {
    Login(Login),
    /// The name of the credential helper to ask.
    Helper(String),
}

#[derive(Default, Deserialize)]
#[serde(rename_all = "camelCase")]
struct Contents {
    auths: Option<BTreeMap<String, Entry>>,
    cred_helpers: Option<BTreeMap<String, String>>,
    creds_store: Option<String>,
}

#[derive(Deserialize)]
struct Entry {
    auth: Option<String>,
    username: Option<String>,
    password: Option<String>,
    identitytoken: Option<String>,
    registrytoken: Option<String>,
}

impl DockerConfig {
    pub fn from_environment() -> Self {
        let chosen = std::env::var_os("DOCKER_CONFIG")
            .filter(|folder| !folder.is_empty())
            .map(PathBuf::from);
        Self {
            place: chosen.or_else(|| Some(dirs::home_dir()?.join(".docker"))),
            last_read: Mutex::default(),
        }
    }

    /// As in Docker, a file that cannot be read does not stand in the way of public images.
    pub fn look_up(&self, host: &str, repository: &str) -> Stored {
        let Some(place) = &self.place else {
            return Stored::Login(Login::new(Proof::Anonymous, "Docker's config.json".into()));
        };
        let mut candidates = FILE_NAMES
            .iter()
            .map(|name| place.join(name))
            .chain([place.clone()]);
        let path = candidates
            .find(|path| path.is_file())
            .unwrap_or_else(|| place.join(FILE_NAMES[0]));
        let found =
            self.current(&path)
                .and_then(|contents| match contents.helper(host, repository)? {
                    Some(name) => Ok(Stored::Helper(name.into())),
                    None => Ok(Stored::Login(Login::new(
                        contents.proof(host, repository)?,
                        path.display().to_string(),
                    ))),
                });
        found.unwrap_or_else(|cause| {
            Stored::Login(Login::new(
                Proof::Anonymous,
                format!("{} ({cause})", path.display()),
            ))
        })
    }

    fn current(&self, path: &Path) -> Reading {
        let stamp = Stamp::of(path);
        let mut last_read = locked(&self.last_read);
        if let Some((_, reading)) = last_read.as_ref().filter(|(last, _)| *last == stamp) {
            return reading.clone();
        }
        let reading = match std::fs::read(path) {
            Ok(bytes) => Contents::parse(&decode_text(&bytes)).map(Arc::new),
            Err(cause) if cause.kind() == std::io::ErrorKind::NotFound => Ok(Arc::default()),
            Err(cause) => Err(cause.to_string()),
        };
        if let Err(cause) = &reading {
            tracing::warn!(
                "{}: {cause}; its logins are not used until it is repaired",
                path.display()
            );
        }
        *last_read = Some((stamp, reading.clone()));
        reading
    }
}

impl Contents {
    fn parse(text: &str) -> Result<Self, String> {
        let text = text.trim_start_matches('\u{feff}').trim_end();
        if text.is_empty() {
            return Ok(Self::default());
        }
        // serde's own message may quote a password.
        let contents: Self = serde_json::from_str(text)
            .map_err(|error| format!("not a Docker config at line {}", error.line()))?;
        // The older `.dockercfg` is the bare content of `auths`.
        Ok(Self {
            auths: contents.auths.or_else(|| serde_json::from_str(text).ok()),
            ..contents
        })
    }

    /// A host's own helper beats `credsStore`, and an empty name there means `auths`.
    fn helper(&self, host: &str, repository: &str) -> Result<Option<&str>, String> {
        let own = self
            .cred_helpers
            .iter()
            .flatten()
            .filter_map(|(key, name)| Some((fit(key, host, repository)?, name)));
        match own
            .max()
            .map(|(_, name)| name)
            .or(self.creds_store.as_ref())
            .filter(|name| !name.is_empty())
        {
            Some(name)
                if !name
                    .chars()
                    .all(|c| c.is_ascii_alphanumeric() || "._-".contains(c)) =>
            {
                Err("a credential helper's name is not a plain word".into())
            }
            name => Ok(name.map(String::as_str)),
        }
    }

    fn proof(&self, host: &str, repository: &str) -> Result<Proof, String> {
        let entries = self.auths.iter().flatten();
        let fitting = entries.filter_map(|(key, entry)| {
            Some((fit(key, host, repository)?, entry.proof().transpose()?))
        });
        fitting
            .max_by_key(|(fit, _)| *fit)
            .map_or(Ok(Proof::Anonymous), |(_, proof)| proof)
    }
}

/// How well a key of `auths` fits: a path that leads to the repository beats the bare host, which beats a URL.
fn fit(key: &str, host: &str, repository: &str) -> Option<(usize, bool)> {
    let (is_url, rest) = key
        .split_once("://")
        .map_or((false, key), |(_, rest)| (true, rest));
    let (key_host, path) = rest.split_once('/').unwrap_or((rest, ""));
    let path = path.trim_end_matches('/');
    let leads_there = repository
        .strip_prefix(path)
        .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'));
    if canonical_host(key_host) != canonical_host(host) {
        None
    } else if leads_there {
        Some((path.len(), !is_url))
    } else if matches!(path, "" | "v1" | "v2") {
        Some((0, !is_url))
    } else {
        is_url.then_some((0, false))
    }
}

impl Entry {
    fn proof(&self) -> Result<Option<Proof>, String> {
        let filled = |field: &Option<String>| field.clone().filter(|text| !text.is_empty());
        if let Some(token) = filled(&self.registrytoken) {
            return Ok(Some(Proof::RegistryToken(token.into())));
        }
        if let Some(token) = filled(&self.identitytoken) {
            return Ok(Some(Proof::IdentityToken(token.into())));
        }
        let pair = match filled(&self.auth) {
            Some(auth) => {
                Some(decode(&auth).ok_or("its `auth` is not the base64 of `user:password`")?)
            }
            None => filled(&self.username).zip(filled(&self.password)),
        };
        Ok(pair.map(|(username, password)| Proof::Password {
            username,
            password: password.into(),
        }))
    }
}

/// Forgives the line ends that `echo user:password | base64` leaves inside and outside.
fn decode(auth: &str) -> Option<(String, String)> {
    let bare: String = auth
        .chars()
        .filter(|c| !c.is_whitespace() && *c != '=')
        .collect();
    let text = String::from_utf8(BASE64_STANDARD_NO_PAD.decode(bare).ok()?).ok()?;
    let (username, password) = text.trim_end_matches(['\r', '\n']).split_once(':')?;
    Some((username.into(), password.into()))
}

#[cfg(test)]
mod tests {
    use serde_json::json;

    use super::*;

    fn secret(auths: serde_json::Value, host: &str, repository: &str) -> String {
        let proof = Contents::parse(&json!({"auths": auths}).to_string())
            .unwrap()
            .proof(host, repository)
            .unwrap();
        Login::new(proof, String::new()).secret().into()
    }

    #[test]
    fn the_key_that_fits_best_is_used() {
        for (keys, host, repository, chosen) in [
            (
                &["https://index.docker.io/v1/"][..],
                "docker.io",
                "library/nginx",
                "https://index.docker.io/v1/",
            ),
            (&["docker.io"], "registry-1.docker.io", "a/b", "docker.io"),
            (&["http://A.io", "b.io"], "a.io", "b", "http://A.io"),
            (&["a.io", "https://a.io/v2/"], "a.io", "b", "a.io"),
            (
                &["https://a.io/artifactory/x"],
                "a.io",
                "b",
                "https://a.io/artifactory/x",
            ),
            (
                &["a.io", "a.io/team", "a.io/team/b/"],
                "a.io",
                "team/b",
                "a.io/team/b/",
            ),
            (&["a.io", "a.io/team"], "a.io", "teams/b", "a.io"),
            (
                &["a.io/team", "a.io:5000", "a.io.example", "*.io"],
                "a.io",
                "b",
                "",
            ),
        ] {
            let auths = keys
                .iter()
                .map(|key| (key.to_string(), json!({"username": "u", "password": key})));
            assert_eq!(
                secret(auths.collect(), host, repository),
                chosen,
                "{keys:?}"
            );
        }
    }

    #[test]
    fn each_form_of_entry_gives_its_secret() {
        for (entry, wanted) in [
            (json!({"auth": "dTpwOnc="}), "p:w"),
            (json!({"auth": "dTpw\nOncK\n"}), "p:w"),
            (json!({"auth": "dTo=", "identitytoken": "i"}), "i"),
            (json!({"registrytoken": "r"}), "r"),
            (json!({"auth": ""}), ""),
        ] {
            assert_eq!(secret(json!({"a.io": entry}), "a.io", "b"), wanted);
        }
    }

    fn login(config: &DockerConfig) -> Login {
        let Stored::Login(login) = config.look_up("a.io", "b") else {
            panic!("a helper was chosen")
        };
        login
    }

    #[test]
    fn a_hosts_own_helper_beats_the_store() {
        let helpers = json!({"a.io": "own", "https://index.docker.io/v1/": "hub", "file.io": "", "odd.io": "../x"});
        let contents =
            Contents::parse(&json!({"credsStore": "store", "credHelpers": helpers}).to_string())
                .unwrap();
        let chosen = ["a.io", "docker.io", "b.io", "file.io", "odd.io"]
            .map(|host| contents.helper(host, "b").ok());
        assert_eq!(
            chosen,
            [
                Some(Some("own")),
                Some(Some("hub")),
                Some(Some("store")),
                Some(None),
                None
            ]
        );
    }

    #[test]
    fn a_mounted_pull_secret_of_either_kind_is_found_by_its_folder_or_its_path() {
        let auths = json!({"a.io": {"auth": "dTpwOnc=", "email": "e"}});
        for (name, content) in [
            (".dockerconfigjson", json!({"auths": auths})),
            (".dockercfg", auths),
        ] {
            let folder = tempfile::tempdir().unwrap();
            std::fs::write(folder.path().join(name), content.to_string()).unwrap();
            for place in [folder.path().into(), folder.path().join(name)] {
                assert_eq!(
                    login(&DockerConfig {
                        place: Some(place),
                        last_read: Mutex::default()
                    })
                    .secret(),
                    "p:w"
                );
            }
        }
    }

    #[test]
    fn a_changed_file_is_read_again_and_a_broken_one_is_not_quoted() {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("config.json");
        let config = DockerConfig {
            place: Some(folder.path().into()),
            last_read: Mutex::default(),
        };
        assert!(login(&config).is_anonymous());
        std::fs::write(&path, r#"{"auths": {"a.io": {"auth": "dTpwOnc="}}}"#).unwrap();
        assert_eq!(login(&config).secret(), "p:w");
        std::fs::write(&path, r#"{"auths": {"a.io": "s3cret"}}"#).unwrap();
        let login = login(&config);
        assert!(
            login.is_anonymous() && login.source.ends_with("(not a Docker config at line 1)"),
            "{login:?}"
        );
    }
}
