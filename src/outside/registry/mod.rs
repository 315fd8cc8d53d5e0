//! The one door to registries.
//!
//! A question passes down through `manifests`, `tags`, `details`, `blobs` or `signatures` (what to ask, and what the
//! answer proves), `host` (concurrency and retries, by `health`), `auth` (challenges and tokens, by `credentials`) and
//! `transport` (scheme and redirects).

mod auth;
mod blobs;
mod cache;
mod challenge;
mod cloud;
mod credentials;
mod details;
mod docker_config;
mod document;
mod error;
mod health;
mod helper;
mod host;
mod link;
mod manifests;
mod probe;
mod renewal;
mod signatures;
mod statistics;
mod tags;
mod token;
mod transport;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::Duration;

use cache::Cache;
use credentials::Credentials;
use docker_config::DockerConfig;
pub use error::Error;
use host::{Host, Repository};
pub use manifests::Verified;
pub use probe::Probe;
pub use statistics::HostStatistics;
use statistics::Statistics;
use transport::{LocalAddresses, Transport};

use super::http;
use crate::config::registry::{Registry, canonical_host};
use crate::image::Name;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const DEFAULT_CONCURRENCY: usize = 8;
/// Anybody who can commit can name a host. Past this many, those that are not being asked are forgotten.
const MOST_HOSTS: usize = 1000;

#[derive(Debug, Clone, Default)]
pub struct Options {
    /// More CAs to trust for every registry.
    pub ca_file: Option<PathBuf>,
    /// Where content that was fetched by digest is kept.
    pub cache_dir: Option<PathBuf>,
    /// Refuses loopback and link-local addresses that no entry names.
    pub guard_local_addresses: bool,
}

/// Every registry. Share one: connections, tokens and what is known of each host's health live here.
pub struct Registries {
    entries: Vec<(Registry, Arc<http::Client>)>,
    default_client: Arc<http::Client>,
    local_addresses: Arc<LocalAddresses>,
    docker_config: Arc<DockerConfig>,
    cache: Cache,
    statistics: Statistics,
    hosts: Mutex<HashMap<HostKey, Arc<Host>>>,
}

/// The entry that applies, the host that is asked, and the cloud's host that it stands for. Two logins share nothing.
type HostKey = (Option<usize>, String, Option<String>);

impl Registries {
    pub fn new(entries: &[Registry], options: Options) -> Self {
        let client = |entry: Option<&Registry>| {
            let ca_files = options
                .ca_file
                .iter()
                .chain(entry.and_then(|entry| entry.ca_file.as_ref()));
            let timeout = entry
                .and_then(|entry| entry.timeout)
                .map_or(DEFAULT_TIMEOUT, |timeout| timeout.get());
            Arc::new(http::Client::new(http::Settings {
                ca_files: ca_files.cloned().collect(),
                timeout,
            }))
        };
        Self {
            entries: entries
                .iter()
                .map(|entry| (entry.clone(), client(Some(entry))))
                .collect(),
            default_client: client(None),
            local_addresses: Arc::new(LocalAddresses::new(entries, options.guard_local_addresses)),
            docker_config: Arc::new(DockerConfig::from_environment()),
            cache: Cache::new(options.cache_dir),
            statistics: Statistics::default(),
            hosts: Mutex::default(),
        }
    }

    /// What each host has been asked since the start.
    pub fn statistics(&self) -> Vec<HostStatistics> {
        self.statistics.read()
    }

    /// The index of the `registries` entry that applies to an image.
    pub fn entry_for(&self, name: &Name) -> Option<usize> {
        self.entries
            .iter()
            .position(|(entry, _)| entry.host.matches(name))
    }

    /// Where questions about this image go.
    fn repository(&self, name: &Name) -> Result<Repository, Error> {
        self.repository_by(self.entry_for(name), name.host(), name.path())
    }

    fn repository_by(
        &self,
        index: Option<usize>,
        host: &str,
        path: &str,
    ) -> Result<Repository, Error> {
        let found = index.and_then(|index| self.entries.get(index));
        let entry = found.map(|(entry, _)| entry);
        let endpoint = entry.and_then(|entry| entry.endpoint.as_ref());
        let asked = endpoint.map_or_else(
            || canonical_host(host),
            |endpoint| endpoint.api.authority().into(),
        );
        let path = format!(
            "{}{path}",
            endpoint.map_or("", |endpoint| &endpoint.namespace)
        );
        let cloud_host = entry
            .and_then(|entry| cloud::host_for(entry, host, &asked))
            .map(String::from);
        let key = (index, asked.clone(), cloud_host.clone());
        let mut hosts = locked(&self.hosts);
        if let Some(host) = hosts.get(&key) {
            return Ok(Repository {
                host: Arc::clone(host),
                path,
            });
        }
        let client = found.map_or(&self.default_client, |(_, client)| client);
        let tally = self.statistics.tally_for(&asked);
        let transport = Transport::new(
            &asked,
            entry,
            Arc::clone(client),
            Arc::clone(&self.local_addresses),
            tally,
        )?;
        let cloud = entry.and_then(|entry| entry.cloud).zip(cloud_host);
        let identity = cloud.map(|(cloud, host)| cloud::Identity {
            cloud,
            host,
            client: Arc::clone(client),
        });
        let credentials =
            Credentials::new(&asked, entry, identity, Arc::clone(&self.docker_config));
        let concurrency = entry
            .and_then(|entry| entry.concurrency)
            .map_or(DEFAULT_CONCURRENCY, |n| n.get().into());
        let host = Arc::new(Host::new(transport, credentials, concurrency));
        if hosts.len().is_multiple_of(MOST_HOSTS) {
            hosts.retain(|_, host| Arc::strong_count(host) > 1);
        }
        hosts.insert(key, Arc::clone(&host));
        Ok(Repository { host, path })
    }
}

/// All that these locks guard is a cache, which is still usable after another thread's panic.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::image::{Digest, Tag};

    fn registries(entries: &str) -> Registries {
        Registries::new(
            &serde_yaml::from_str::<Vec<Registry>>(entries).unwrap(),
            Options::default(),
        )
    }

    #[test]
    fn images_share_a_host_when_the_same_entry_sends_them_to_the_same_place() {
        let registries = registries(
            "[{host: a.example/team}, {host: '*.io', endpoint: 'https://m.example/v2/cache'}]",
        );
        let [team, other, hub, quay] = ["a.example/team/x", "a.example/x", "nginx", "quay.io/x"]
            .map(|name| registries.repository(&name.parse().unwrap()).unwrap());
        assert!(!Arc::ptr_eq(&team.host, &other.host) && Arc::ptr_eq(&hub.host, &quay.host));
        assert_eq!(
            (hub.host.name(), hub.path.as_str()),
            ("m.example", "cache/library/nginx")
        );
    }

    #[test]
    fn hosts_past_the_limit_are_forgotten_unless_they_are_being_asked() {
        let registries = registries("[]");
        let host = |n: usize| {
            registries
                .repository(&format!("{n}.example/x").parse().unwrap())
                .unwrap()
                .host
        };
        let busy = host(0);
        (1..3 * MOST_HOSTS).for_each(|n| drop(host(n)));
        assert!(locked(&registries.hosts).len() <= MOST_HOSTS && Arc::ptr_eq(&busy, &host(0)));
    }

    /// The futures are never polled, so nothing is sent.
    #[test]
    fn a_queued_question_is_small_and_may_move_between_threads() {
        fn size(question: impl Future + Send) -> usize {
            size_of_val(&question)
        }
        let (registries, name, digest) = (
            registries("[]"),
            "a.example/x".parse().unwrap(),
            Digest::of(b""),
        );
        let sizes = [
            size(registries.digest(&name, &Tag::latest())),
            size(registries.exists(&name, &digest)),
            size(registries.verify(&name, &digest)),
        ];
        assert!(sizes.iter().all(|size| *size < 2048), "{sizes:?}");
    }
}
