//! All of tagpin's requests to container registries. Other modules use only [`Registries`].
//!
//! A lookup passes down through these layers:
//!
//! 1. `manifests`, `verify`, `tags`, `details`, `signatures` and `probe` hold the public methods
//!    of [`Registries`]. They decide what to request, and what the response proves. They share
//!    `blobs`, `index`, `cache`, `document` (parses a manifest) and `link` (finds a next page).
//!    `kind` tells an image from a chart or another artifact.
//!    `artifacts` and `web_files` do the same for Helm charts, in registries and on web servers.
//!    `product` tells `probe` which registry software answers.
//!    `sboms` finds an image's list of packages.
//!    `keep` has the only methods that write.
//! 2. `repository` builds a `request` about one image's repository.
//! 3. `host` limits how many requests run at once, and retries them as `health` allows.
//!    `pull_reserve` keeps it from spending the last of a limited number of pulls.
//! 4. `auth` makes one attempt, and answers the registry's challenge with a login from `login`,
//!    which may in turn ask a `cloud`.
//! 5. `transport` chooses HTTP or HTTPS, follows redirects, and feeds `statistics`.
//!
//! Every layer uses `error`, and `response` to quote a server safely.

mod artifacts;
mod auth;
mod blobs;
mod cache;
mod cloud;
mod details;
mod document;
mod error;
#[cfg(test)]
mod fixtures;
mod health;
mod host;
mod index;
mod keep;
mod kind;
mod link;
mod login;
mod manifests;
mod probe;
mod product;
mod pull_reserve;
mod repository;
mod request;
mod response;
mod sboms;
mod signatures;
mod statistics;
mod tags;
mod transport;
mod verify;
mod web_files;

use std::collections::HashMap;
use std::path::PathBuf;
use std::sync::{Arc, Mutex, MutexGuard, PoisonError};
use std::time::{Duration, Instant};

use url::Url;

use self::cache::ContentCache;
use self::cloud::CloudIdentity;
pub use self::error::Error;
use self::host::Host;
pub use self::keep::TagRemoval;
use self::login::{DockerConfig, LoginSource};
pub use self::probe::Probe;
use self::repository::Repository;
pub use self::signatures::check_root_file;
use self::signatures::{FoundBefore, TrustedRoots};
pub use self::statistics::HostStatistics;
use self::statistics::Statistics;
use self::transport::{LocalAddresses, Transport};
pub use self::verify::Verified;
pub use self::web_files::{Validators, WebFile, WebFileRequest};
use super::http;
use crate::config::registry::{Registry, canonical_host};
use crate::image::Name;

const DEFAULT_TIMEOUT: Duration = Duration::from_secs(30);
const DEFAULT_CONCURRENCY: usize = 8;
/// Anybody who can commit can name a host, so idle hosts are forgotten once there are this many.
const MAX_HOSTS: usize = 1000;

/// The settings that apply to every registry.
#[derive(Debug, Clone, Default)]
pub struct Options {
    /// A file with more CAs to trust.
    pub ca_file: Option<PathBuf>,
    /// The file of a Sigstore trusted root that replaces the public one.
    pub trusted_root: Option<PathBuf>,
    /// Where content that was fetched by digest is cached. `None` turns the cache off.
    pub cache_dir: Option<PathBuf>,
    /// If true, loopback and link-local addresses are refused unless a `registries` entry names
    /// them.
    pub guard_local_addresses: bool,
}

/// The client for every registry, which passes and `doctor` ask about images.
///
/// Share one: it holds the connections, the tokens and what is known of each host's health.
pub struct Registries {
    entries: Vec<ConfiguredRegistry>,
    /// The HTTP client for images that no entry matches.
    default_client: Arc<http::Client>,
    local_addresses: Arc<LocalAddresses>,
    docker_config: Arc<DockerConfig>,
    cache: ContentCache,
    found_before: FoundBefore,
    trusted_roots: TrustedRoots,
    statistics: Statistics,
    hosts: Mutex<HashMap<HostKey, Arc<Host>>>,
}

/// An entry of `registries` in the config, and an HTTP client with that entry's CA and timeout.
struct ConfiguredRegistry {
    config: Registry,
    client: Arc<http::Client>,
}

/// Images share a [`Host`] only if all of this is the same, so two logins never share any state.
#[derive(PartialEq, Eq, Hash)]
struct HostKey {
    /// The index of the `registries` entry that applies, if one does.
    entry_index: Option<usize>,
    /// The host that gets the requests: the entry's `endpoint`, or else the image's own host.
    api_host: String,
    /// The cloud's host for which a login is fetched, if the login comes from a cloud.
    cloud_host: Option<String>,
    /// The root URL of a web server, such as a chart repository. `None` for a registry.
    web_root: Option<Url>,
}

impl Registries {
    pub fn new(entries: &[Registry], options: Options) -> Self {
        let configure = |config: &Registry| ConfiguredRegistry {
            config: config.clone(),
            client: http_client(&options, Some(config)),
        };
        Self {
            entries: entries.iter().map(configure).collect(),
            default_client: http_client(&options, None),
            local_addresses: Arc::new(LocalAddresses::new(entries, options.guard_local_addresses)),
            docker_config: Arc::new(DockerConfig::from_environment()),
            found_before: FoundBefore::new(options.cache_dir.as_deref()),
            trusted_roots: TrustedRoots::new(
                options.trusted_root,
                options.ca_file.as_deref(),
                options.cache_dir.as_deref(),
            ),
            cache: ContentCache::new(options.cache_dir),
            statistics: Statistics::default(),
            hosts: Mutex::default(),
        }
    }

    /// How many requests each host has been sent since the start.
    pub fn statistics(&self) -> Vec<HostStatistics> {
        self.statistics.snapshot()
    }

    /// Lets the passwords that were rejected before `time` be tried again.
    pub fn forget_rejected_passwords(&self, time: Instant) {
        for host in locked(&self.hosts).values() {
            host.session.passwords.forget_before(time);
        }
    }

    /// The index of the `registries` entry that applies to an image.
    pub fn entry_for(&self, name: &Name) -> Option<usize> {
        self.entries
            .iter()
            .position(|entry| entry.config.host.matches(name))
    }

    /// The repository to which requests about this image go.
    fn repository(&self, name: &Name) -> Result<Repository, Error> {
        self.repository_under_entry(self.entry_for(name), name.host(), name.path())
    }

    /// As [`Self::repository`], for a caller that has chosen the entry itself.
    fn repository_under_entry(
        &self,
        entry_index: Option<usize>,
        image_host: &str,
        image_path: &str,
    ) -> Result<Repository, Error> {
        let config = self.entry_at(entry_index).map(|entry| &entry.config);
        let endpoint = config.and_then(|config| config.endpoint.as_ref());
        let api_host = match endpoint {
            Some(endpoint) => endpoint.api.authority().to_owned(),
            None => canonical_host(image_host),
        };
        let namespace = endpoint.map_or("", |endpoint| &endpoint.namespace);
        let cloud_host = config
            .and_then(|config| cloud::login_host(config, image_host, &api_host))
            .map(String::from);
        let host = self.shared_host(HostKey {
            entry_index,
            api_host,
            cloud_host,
            web_root: None,
        })?;
        Ok(Repository {
            host,
            path: format!("{namespace}{image_path}"),
        })
    }

    fn entry_at(&self, index: Option<usize>) -> Option<&ConfiguredRegistry> {
        self.entries.get(index?)
    }

    /// The host for this key, which is created on its first use.
    fn shared_host(&self, key: HostKey) -> Result<Arc<Host>, Error> {
        let mut hosts = locked(&self.hosts);
        if let Some(host) = hosts.get(&key) {
            return Ok(Arc::clone(host));
        }
        let host = Arc::new(self.new_host(&key)?);
        if hosts.len().is_multiple_of(MAX_HOSTS) {
            // A host that only this map holds has no request under way.
            hosts.retain(|_, host| Arc::strong_count(host) > 1);
        }
        hosts.insert(key, Arc::clone(&host));
        Ok(host)
    }

    fn new_host(&self, key: &HostKey) -> Result<Host, Error> {
        let entry = self.entry_at(key.entry_index);
        let config = entry.map(|entry| &entry.config);
        let client = entry.map_or(&self.default_client, |entry| &entry.client);
        let mut transport = Transport::new(
            &key.api_host,
            config,
            Arc::clone(client),
            Arc::clone(&self.local_addresses),
            self.statistics.counter_for(&key.api_host),
        )?;
        if let Some(root) = &key.web_root {
            transport.send_only_to(root.clone());
        }

        let login_source = if let Some(cloud) = config.and_then(|config| config.cloud)
            && let Some(cloud_host) = &key.cloud_host
        {
            LoginSource::from_cloud(CloudIdentity {
                cloud,
                host: cloud_host.clone(),
                client: Arc::clone(client),
            })
        } else {
            LoginSource::from_config(&key.api_host, config, Arc::clone(&self.docker_config))
        };

        let concurrency = config
            .and_then(|config| config.concurrency)
            .map_or(DEFAULT_CONCURRENCY, |limit| limit.get().into());
        let host = Host::new(transport, login_source, concurrency);
        // Some web servers state no challenge, and answer a stranger with 404 or a sign-in page.
        if key.web_root.is_some() && config.is_some_and(|config| config.password.is_some()) {
            host.session.expect_basic_challenge();
        }
        Ok(host)
    }
}

/// An HTTP client that trusts the common CA file, and has the entry's own CA file and timeout.
fn http_client(options: &Options, entry: Option<&Registry>) -> Arc<http::Client> {
    let own_ca_file = entry.and_then(|entry| entry.ca_file.as_ref());
    let ca_files = options.ca_file.iter().chain(own_ca_file).cloned().collect();
    let timeout = entry
        .and_then(|entry| entry.timeout)
        .map_or(DEFAULT_TIMEOUT, |timeout| timeout.get());
    Arc::new(http::Client::new(http::Settings { ca_files, timeout }))
}

/// Locks a mutex even if another thread panicked with it. The mutexes of this module guard only
/// caches, which stay usable after that.
fn locked<T>(mutex: &Mutex<T>) -> MutexGuard<'_, T> {
    mutex.lock().unwrap_or_else(PoisonError::into_inner)
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::image::{Digest, Tag};

    fn registries(entries: &str) -> Registries {
        let entries: Vec<Registry> = serde_yaml::from_str(entries).unwrap();
        Registries::new(&entries, Options::default())
    }

    fn repository(registries: &Registries, name: &str) -> Repository {
        registries.repository(&name.parse().unwrap()).unwrap()
    }

    #[test]
    fn images_share_a_host_when_the_same_entry_sends_them_to_the_same_place() {
        let registries = registries(
            "[{host: a.example/team}, {host: '*.io', endpoint: 'https://m.example/v2/cache'}]",
        );
        let team = repository(&registries, "a.example/team/x");
        let other = repository(&registries, "a.example/x");
        assert!(!Arc::ptr_eq(&team.host, &other.host));

        let hub = repository(&registries, "nginx");
        let quay = repository(&registries, "quay.io/x");
        assert!(Arc::ptr_eq(&hub.host, &quay.host));
        assert_eq!(hub.host.name(), "m.example");
        assert_eq!(hub.path, "cache/library/nginx");
    }

    #[test]
    fn hosts_past_the_limit_are_forgotten_unless_they_are_in_use() {
        let registries = registries("[]");
        let host = |number: usize| repository(&registries, &format!("{number}.example/x")).host;
        let in_use = host(0);
        for number in 1..3 * MAX_HOSTS {
            host(number);
        }
        assert!(locked(&registries.hosts).len() <= MAX_HOSTS);
        assert!(Arc::ptr_eq(&in_use, &host(0)));
    }

    /// The futures are never polled, so nothing is sent.
    #[test]
    fn a_queued_lookup_is_small_and_may_move_between_threads() {
        fn size(lookup: impl Future + Send) -> usize {
            size_of_val(&lookup)
        }
        let registries = registries("[]");
        let name = "a.example/x".parse().unwrap();
        let digest = Digest::of(b"");
        let sizes = [
            size(registries.digest(&name, &Tag::latest())),
            size(registries.exists(&name, &digest)),
            size(registries.verify(&name, &digest)),
        ];
        assert!(sizes.iter().all(|size| *size < 2048), "{sizes:?}");
    }
}
