//! A repository's `auth`: the login for its remote and its forge.

use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer, de};
use serde_yaml::Value;

use crate::config::Secret;
use crate::config::forge::GithubApp;

/// How to log in to a git remote.
#[derive(Debug, Clone, Default, PartialEq, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Auth {
    /// An access token or a password, for HTTPS and for the forge.
    pub token: Option<Secret>,
    /// A GitHub App to log in as, in place of `token`.
    pub github_app: Option<GithubApp>,
    /// The user to log in as. Default: the one in `url`, or else `x-access-token` for HTTPS and `git` for SSH.
    /// With an API token of Bitbucket Cloud, give the account's email address.
    pub username: Option<String>,
    /// A private key with no passphrase, for SSH. Default: the SSH agent, then the usual keys in `~/.ssh`.
    pub ssh_key: Option<Secret>,
    /// The host keys to trust, in OpenSSH's format. Default: `~/.ssh/known_hosts`.
    pub known_hosts: Option<KnownHosts>,
}

impl Auth {
    /// Makes a relative `knownHosts` path start at the config file's folder.
    pub fn anchored(mut self, config_dir: &Path) -> Self {
        if let Some(KnownHosts::Path(path)) = &mut self.known_hosts {
            *path = config_dir.join(&path);
        }
        self
    }
}

/// Where trusted host keys are kept: a path, `{file: PATH}` or `{env: NAME}`.
#[derive(Debug, Clone, PartialEq, JsonSchema)]
#[serde(untagged)]
pub enum KnownHosts {
    Path(PathBuf),
    Secret(Secret),
}

impl<'de> Deserialize<'de> for KnownHosts {
    fn deserialize<D: Deserializer<'de>>(deserializer: D) -> Result<Self, D::Error> {
        let value = Value::deserialize(deserializer)?;
        Self::from_yaml(value).ok_or_else(|| {
            de::Error::custom("give the path of a known_hosts file, or `{env: NAME}`")
        })
    }
}

impl KnownHosts {
    /// `None` if the value is neither a path nor the place of a secret.
    fn from_yaml(value: Value) -> Option<Self> {
        let Value::String(text) = value else {
            return Secret::deserialize(value).ok().map(Self::Secret);
        };
        // Every SSH key starts with `AAAA`, so such text is the file's content and not its path.
        let is_pasted_content = text.contains(" AAAA");
        if text.is_empty() || is_pasted_content {
            return None;
        }
        Some(Self::Path(text.into()))
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn known_hosts(yaml: &str) -> KnownHosts {
        let auth: Auth = serde_yaml::from_str(yaml).unwrap();
        auth.anchored(Path::new("/etc")).known_hosts.unwrap()
    }

    #[test]
    fn known_hosts_are_a_path_or_a_place() {
        assert_eq!(
            known_hosts("knownHosts: hosts"),
            KnownHosts::Path("/etc/hosts".into())
        );
        assert_eq!(
            known_hosts("knownHosts: {env: HOSTS}"),
            KnownHosts::Secret(Secret::Env("HOSTS".into()))
        );
        let pasted = "knownHosts: example.com ssh-ed25519 AAAAC3";
        assert!(serde_yaml::from_str::<Auth>(pasted).is_err());
    }
}
