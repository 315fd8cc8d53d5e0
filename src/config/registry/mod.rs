//! One entry of `registries`: how to reach a registry, and how to log in to it.
//!
//! This file holds the keys and the rules between them. `host` selects the images that an entry
//! applies to, `endpoint` reads a mirror's URL, and `cloud` knows each cloud's own hosts.

mod cloud;
mod endpoint;
mod host;

use std::num::NonZeroU16;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;

pub use self::cloud::{Cloud, EcrHost};
pub use self::endpoint::Endpoint;
pub use self::host::{HostPattern, canonical_host};
use super::loopback::{is_loopback, is_plain_http_beyond_loopback};
use super::{Duration, Mistake, Secret};

/// How to reach the registries that `host` matches. The first entry that matches an image applies.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct Registry {
    /// The host as images name it, or a glob (`*` matches every host). It may end in a path: `ghcr.io/acme`.
    pub host: HostPattern,
    /// The user to log in as. The default is the login in Docker's `config.json`, then none.
    pub username: Option<String>,
    /// The user's password or access token.
    pub password: Option<Secret>,
    /// tagpin logs in with the identity that this cloud gives the Pod. Only the cloud's own
    /// registries get that login. By default no cloud identity is used.
    pub cloud: Option<Cloud>,
    /// The URL of a mirror that tagpin asks in place of `host`. The images keep their names in your
    /// files. Default: `host` itself.
    pub endpoint: Option<Endpoint>,
    /// The deadline for each request. The default is `30s`.
    pub timeout: Option<Duration>,
    /// The most requests that tagpin sends to one host at the same time. Default: 8.
    pub concurrency: Option<NonZeroU16>,
    /// A PEM file of more CAs to trust for this registry.
    pub ca_file: Option<PathBuf>,
    /// A certificate to present, for a registry that demands mutual TLS.
    pub client_cert: Option<ClientCert>,
    /// With `true`, tagpin may use plain HTTP to a registry that is not on this machine.
    /// Certificates are still checked, so use `caFile` for a private CA. Default: `false`.
    #[serde(default)]
    pub insecure: bool,
}

/// A TLS client certificate. It is read again on use, so renewing it needs no restart.
#[derive(Debug, Clone, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields, rename_all = "camelCase")]
pub struct ClientCert {
    /// The certificate in PEM form, followed by any intermediate ones.
    pub cert: Secret,
    /// Its private key in PEM form, not encrypted.
    pub key: Secret,
}

impl Registry {
    pub fn mistakes(&self) -> Vec<Mistake> {
        let mut mistakes = self.login_mistakes();
        if let Some(endpoint) = &self.endpoint
            && is_plain_http_beyond_loopback(&endpoint.api)
            && !self.insecure
        {
            mistakes.push(Mistake::at(
                "endpoint",
                "this endpoint is plain HTTP beyond loopback; use https, or add `insecure: true`",
            ));
        }
        if self.timeout.is_some_and(|timeout| timeout.get().is_zero()) {
            mistakes.push(Mistake::at(
                "timeout",
                "a timeout of zero lets no request finish; use a duration such as `30s`",
            ));
        }
        if let Some(mistake) = self.cloud_host_mistake() {
            mistakes.push(mistake);
        }
        mistakes
    }

    /// The login must be complete, must be the only one, and must go to only one host.
    fn login_mistakes(&self) -> Vec<Mistake> {
        let mut mistakes = Vec::new();
        if self.username.is_some() && self.password.is_none() {
            mistakes.push(Mistake::at(
                "username",
                "`username` needs a `password`; add one",
            ));
        }
        if self.username.is_none() && self.password.is_some() {
            mistakes.push(Mistake::at(
                "password",
                "`password` needs a `username`; add one",
            ));
        }
        if let Some(username) = &self.username
            && (username.is_empty() || username.contains(':'))
        {
            mistakes.push(Mistake::at(
                "username",
                "a user name cannot be empty or hold `:`; the secret part goes in `password`",
            ));
        }
        let reaches_many_hosts = self.host.literal().is_none() && self.endpoint.is_none();
        if self.password.is_some() && reaches_many_hosts {
            mistakes.push(Mistake::at(
                "host",
                "the password would go to every host that this glob matches; \
                 name one host, or add an `endpoint`",
            ));
        }
        if self.client_cert.is_some() && reaches_many_hosts {
            mistakes.push(Mistake::at(
                "host",
                "`clientCert` would be shown to every host that this glob matches; \
                 name one host, or add an `endpoint`",
            ));
        }
        if self.cloud.is_some() && self.password.is_some() {
            mistakes.push(Mistake::at(
                "cloud",
                "`cloud` and `password` are two logins; keep one",
            ));
        }
        mistakes
    }

    /// With `cloud`, the host that is asked must be one of that cloud's registries. A glob is fine,
    /// since only the cloud's own hosts among those that it matches get the login.
    fn cloud_host_mistake(&self) -> Option<Mistake> {
        let cloud = self.cloud?;
        let (key, host) = match &self.endpoint {
            Some(endpoint) if !is_loopback(&endpoint.api) => ("endpoint", endpoint.api.authority()),
            _ => ("host", self.host.literal()?),
        };
        if cloud.owns(host) {
            return None;
        }
        let message = format!(
            "the login from `cloud` goes only to that cloud's registries, such as {}; \
             correct {host}, or use `username` and `password`",
            cloud.example_host()
        );
        Some(Mistake::at(key, message))
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::config::mistake::assert_only_mistake_at;

    #[test]
    fn rules_between_keys_name_the_key_at_fault() {
        for (entry, key) in [
            ("{host: a.io/*, username: u, password: {env: P}}", None),
            (
                "{host: '*', endpoint: 'http://localhost:1', username: u, password: {env: P}}",
                None,
            ),
            (
                "{host: a.io, endpoint: 'http://m.example', insecure: true}",
                None,
            ),
            (
                "{host: a.io, endpoint: 'http://m.example'}",
                Some("endpoint"),
            ),
            (
                "{host: '*.io', username: u, password: {env: P}}",
                Some("host"),
            ),
            ("{host: a.io, username: u}", Some("username")),
            (
                "{host: a.io, username: 'u:p', password: {env: P}}",
                Some("username"),
            ),
            ("{host: a.io, password: {env: P}}", Some("password")),
            ("{host: a.io, timeout: 0s}", Some("timeout")),
            (
                "{host: '*', clientCert: {cert: {env: C}, key: {env: K}}}",
                Some("host"),
            ),
            ("{host: '*', cloud: aws}", None),
            (
                "{host: docker.io, cloud: gcp, endpoint: 'https://us-docker.pkg.dev/v2/p/hub'}",
                None,
            ),
            ("{host: gcr.io, cloud: azure}", Some("host")),
            (
                "{host: gcr.io, cloud: gcp, endpoint: 'https://m.example'}",
                Some("endpoint"),
            ),
            (
                "{host: gcr.io, cloud: gcp, username: u, password: {env: P}}",
                Some("cloud"),
            ),
        ] {
            let registry: Registry = serde_yaml::from_str(entry).unwrap();
            assert_only_mistake_at(&registry.mistakes(), key, entry);
        }
    }
}
