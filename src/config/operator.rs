//! The two config files: the operator's, and a repository's own.

use std::collections::HashSet;
use std::net::SocketAddr;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::{Deserialize, Deserializer};

use super::load::{self, Invalid};
use super::policy::Policy;
use super::registry::Registry;
use super::repository::Repository;
use super::service::{LeaderElection, Receiver, Webhooks};
use super::{Glob, Globs, Mistake, Policies};

/// tagpin's configuration.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Config {
    /// The version of this file's format.
    #[serde(rename = "version")]
    _version: Version,
    /// Where clones and manifests are cached. It can be deleted at any time. Default: the user's cache directory.
    state_dir: Option<PathBuf>,
    /// More certificate authorities to trust, in PEM, for git, forges and registries.
    pub ca_file: Option<PathBuf>,
    /// The address of the daemon's status port, such as `127.0.0.1:8080`. Without it, none is opened.
    pub listen: Option<SocketAddr>,
    /// A port for events from registries and forges. Without it, none is opened.
    #[serde(default, deserialize_with = "filled")]
    pub webhooks: Option<Webhooks>,
    /// Whom to tell about updates and failures.
    #[serde(default)]
    pub notify: Vec<Receiver>,
    /// Elects one of several replicas through a Kubernetes Lease. Without it, `run` needs no cluster access.
    #[serde(default, deserialize_with = "filled")]
    pub leader_election: Option<LeaderElection>,
    /// The repositories that `run` keeps current.
    #[serde(default)]
    pub repositories: Vec<Repository>,
    /// How to reach registries. The first entry whose `host` matches applies.
    #[serde(default)]
    pub registries: Vec<Registry>,
    /// Which sites to track, and how. Every matching policy applies, in order.
    #[serde(default)]
    #[schemars(with = "Vec<Policy>")]
    pub policies: Policies,
    #[serde(skip)]
    written: serde_yaml::Value,
}

/// A repository's own `.tagpin.yaml`. Anyone who can commit can write it, so it names no file, secret or address.
#[derive(Debug, Clone, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct OwnConfig {
    /// The version of this file's format.
    #[serde(rename = "version")]
    _version: Version,
    /// The paths to work on. Default: all.
    pub include: Option<Globs<Glob>>,
    /// Paths to leave alone.
    pub exclude: Option<Globs<Glob>>,
    /// These apply before the operator's policies, which so have the last word.
    #[serde(default)]
    #[schemars(with = "Vec<Policy>")]
    pub policies: Policies,
}

#[derive(Debug, Clone, Copy, Default, Deserialize, JsonSchema)]
#[serde(try_from = "u64")]
#[schemars(inline, extend("const" = 1))]
struct Version;

impl TryFrom<u64> for Version {
    type Error = String;

    fn try_from(version: u64) -> Result<Self, String> {
        match version {
            1 => Ok(Self),
            _ => Err(format!(
                "this release reads version 1, not {version}; write `version: 1`, or upgrade tagpin"
            )),
        }
    }
}

/// A key with nothing under it is a slip, and must not read as "switched off".
fn filled<'de, D: Deserializer<'de>, T: Deserialize<'de>>(
    deserializer: D,
) -> Result<Option<T>, D::Error> {
    T::deserialize(deserializer).map(Some)
}

impl Config {
    pub fn load(path: &Path) -> Result<Self, Invalid> {
        let name = path.display().to_string();
        let unreadable = |cause| {
            Invalid::whole(
                &name,
                format!("cannot read it: {cause}; `tagpin init` prints a starter"),
            )
        };
        let bytes = std::fs::read(path).map_err(unreadable)?;
        let path = std::path::absolute(path).map_err(unreadable)?;
        Self::parse(&name, &bytes, path.parent().unwrap_or(&path))
    }

    /// Relative paths start at `folder`.
    pub fn parse(name: &str, bytes: &[u8], folder: &Path) -> Result<Self, Invalid> {
        let mut config = load::parse(name, bytes, Some(folder), Self::mistakes)?;
        config.repositories = config
            .repositories
            .into_iter()
            .map(|repository| repository.anchored(folder))
            .collect();
        let text = crate::text::decode_text(bytes);
        config.written =
            serde_yaml::from_str(text.trim_start_matches('\u{feff}')).unwrap_or_default();
        // The loader has read and merged this same text, so neither step can fail.
        let _ = config.written.apply_merge();
        Ok(config)
    }

    /// The file's YAML, by which a reload tells what has changed.
    pub fn written(&self) -> &serde_yaml::Value {
        &self.written
    }

    /// What to tell someone who gives `run` a config with nothing to run on.
    pub fn lacks_repositories(&self) -> Option<String> {
        let advice = "the config has no `repositories`; add one with a `name` and a `url`";
        self.repositories.is_empty().then(|| advice.into())
    }

    /// The configured directory, or the user's cache if there is one.
    pub fn state_dir(&self) -> Option<PathBuf> {
        self.state_dir
            .clone()
            .or_else(|| Some(dirs::cache_dir()?.join("tagpin")))
    }

    fn mistakes(&self) -> Vec<Mistake> {
        let mut names = HashSet::new();
        let mut mistakes = Mistake::in_each("repositories", &self.repositories, |repository| {
            let mut mistakes = repository.mistakes();
            if !names.insert(repository.name.clone()) {
                mistakes.push(Mistake::at(
                    "name",
                    "another repository has this name; give each its own",
                ));
            }
            mistakes
        });
        mistakes.extend(Mistake::in_each(
            "registries",
            &self.registries,
            Registry::mistakes,
        ));
        mistakes.extend(Mistake::in_each("policies", &self.policies, |policy| {
            policy.mistakes()
        }));
        mistakes.extend(self.service_mistakes());
        mistakes
    }

    fn service_mistakes(&self) -> Vec<Mistake> {
        let repositories: Vec<&str> = self
            .repositories
            .iter()
            .map(|repository| repository.name.as_str())
            .collect();
        let mut names = HashSet::new();
        let mut mistakes = Mistake::in_each("notify", &self.notify, |receiver| {
            let mut mistakes = receiver.mistakes(&repositories);
            if !names.insert(receiver.name().to_owned()) {
                mistakes.push(Mistake::at(
                    "name",
                    "another receiver has this name or kind; give each its own `name`",
                ));
            }
            mistakes
        });
        let election = self
            .leader_election
            .iter()
            .flat_map(LeaderElection::mistakes);
        mistakes.extend(election.map(|mistake| mistake.under("leaderElection")));
        if self
            .listen
            .zip(self.webhooks.as_ref())
            .is_some_and(|(status, hooks)| overlap(status, hooks.listen))
        {
            mistakes.push(Mistake::at(
                "webhooks.listen",
                "the status page has this port; give webhooks their own",
            ));
        }
        mistakes
    }
}

fn overlap(one: SocketAddr, other: SocketAddr) -> bool {
    let shares_address =
        one.ip() == other.ip() || one.ip().is_unspecified() || other.ip().is_unspecified();
    shares_address && one.port() == other.port() && one.port() != 0
}

impl OwnConfig {
    pub const PATH: &str = ".tagpin.yaml";

    pub fn parse(bytes: &[u8]) -> Result<Self, Invalid> {
        load::parse(Self::PATH, bytes, None, |own: &Self| {
            Mistake::in_each("policies", &own.policies, |policy| {
                policy.mistakes_in_a_repository()
            })
        })
    }
}
