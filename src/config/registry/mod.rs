//! How to reach a registry.

mod cloud;

use std::num::NonZeroU16;
use std::path::PathBuf;
use std::str::FromStr;

pub use cloud::{Cloud, EcrHost};
use globset::{GlobBuilder, GlobMatcher};
use schemars::JsonSchema;
use serde::Deserialize;
use url::Url;

use super::{Duration, Mistake, Secret};
use crate::image::Name;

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
    /// Logs in with the identity that this cloud gives the Pod. Only the cloud's own registries get that login.
    pub cloud: Option<Cloud>,
    /// A mirror to ask in place of `host`. References are written as before.
    pub endpoint: Option<Endpoint>,
    /// The deadline for each request. The default is `30s`.
    pub timeout: Option<Duration>,
    /// The most requests under way to one host. The default is 8.
    pub concurrency: Option<NonZeroU16>,
    /// A PEM file of more CAs to trust for this registry.
    pub ca_file: Option<PathBuf>,
    /// A certificate to present, for a registry that demands mutual TLS.
    pub client_cert: Option<ClientCert>,
    /// Allows plain HTTP beyond loopback. Certificates are still checked: use `caFile` for a private one.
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
        let username = self.username.as_deref();
        let plain = |endpoint: &Endpoint| {
            endpoint.api.scheme() == "http" && !crate::config::loopback::is_loopback(&endpoint.api)
        };
        let goes_anywhere = self.host.literal().is_none() && self.endpoint.is_none();
        let rules = [
            (
                username.is_some() && self.password.is_none(),
                "username",
                "`username` needs a `password`; add one",
            ),
            (
                username.is_none() && self.password.is_some(),
                "password",
                "`password` needs a `username`; add one",
            ),
            (
                username.is_some_and(|name| name.is_empty() || name.contains(':')),
                "username",
                "a user name cannot be empty or hold `:`; the secret part goes in `password`",
            ),
            (
                self.password.is_some() && goes_anywhere,
                "host",
                "the password would go to every host that this glob matches; name one host, or add an `endpoint`",
            ),
            (
                self.client_cert.is_some() && goes_anywhere,
                "host",
                "`clientCert` would be shown to every host that this glob matches; name one host, or add an `endpoint`",
            ),
            (
                self.cloud.is_some() && self.password.is_some(),
                "cloud",
                "`cloud` and `password` are two logins; keep one",
            ),
            (
                !self.insecure && self.endpoint.as_ref().is_some_and(plain),
                "endpoint",
                "this endpoint is plain HTTP beyond loopback; use https, or add `insecure: true`",
            ),
            (
                self.timeout.is_some_and(|timeout| timeout.get().is_zero()),
                "timeout",
                "no request can finish in no time; use a duration such as `30s`",
            ),
        ];
        Mistake::of_rules(rules)
            .into_iter()
            .chain(self.cloud_mistake())
            .collect()
    }

    /// A glob is fine, since only the cloud's own hosts among those it matches get the login.
    fn cloud_mistake(&self) -> Option<Mistake> {
        let cloud = self.cloud?;
        let (key, host) = match self
            .endpoint
            .as_ref()
            .filter(|endpoint| !crate::config::loopback::is_loopback(&endpoint.api))
        {
            Some(endpoint) => ("endpoint", endpoint.api.authority()),
            None => ("host", self.host.literal()?),
        };
        let message = format!(
            "the login from `cloud` goes only to that cloud's registries, such as {}; \
             correct {host}, or use `username` and `password`",
            cloud.example_host()
        );
        (!cloud.owns(host)).then(|| Mistake::at(key, message))
    }
}

/// The one name for a host that has several.
pub fn canonical_host(host: &str) -> String {
    let host = host.to_ascii_lowercase();
    match host.as_str() {
        "index.docker.io" | "registry-1.docker.io" | "registry.hub.docker.com" => {
            "docker.io".into()
        }
        _ => host,
    }
}

/// Selects images by their host and, optionally, the start of their path.
#[derive(Debug, Clone)]
pub struct HostPattern {
    host: Part,
    path: Option<Part>,
}

#[derive(Debug, Clone)]
enum Part {
    Literal(String),
    Glob(GlobMatcher),
}

parsed_from_text!(
    HostPattern,
    "A registry's host or a glob of hosts, and optionally a path: `ghcr.io/acme`."
);

impl HostPattern {
    pub fn matches(&self, name: &Name) -> bool {
        let path = name.path();
        let mut prefixes = path
            .match_indices('/')
            .map(|(end, _)| &path[..end])
            .chain([path]);
        self.host.matches(&canonical_host(name.host()))
            && self
                .path
                .as_ref()
                .is_none_or(|wanted| prefixes.any(|prefix| wanted.matches(prefix)))
    }

    /// The host, unless it is a glob.
    pub fn literal(&self) -> Option<&str> {
        match &self.host {
            Part::Literal(host) => Some(host),
            Part::Glob(_) => None,
        }
    }

    /// The path, or nothing if there is none or it is a glob.
    pub fn literal_path(&self) -> &str {
        if let Some(Part::Literal(path)) = &self.path {
            path
        } else {
            ""
        }
    }
}

impl FromStr for HostPattern {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        // The text is not quoted here, since it may hold a password.
        if text.contains("://") || text.contains('@') {
            return Err(
                "a host has no scheme or user; write it as images do, such as `ghcr.io`".into(),
            );
        }
        let trimmed = text.trim_end_matches('/');
        let (host, path) = trimmed
            .split_once('/')
            .map_or((trimmed, None), |(host, path)| (host, Some(path)));
        let is_host = format!("{host}/a/a")
            .parse::<Name>()
            .is_ok_and(|name| name.path() == "a/a");
        let path_part = |path: &str| Part::new(path, format!("a.a/{path}").parse::<Name>().is_ok());
        let parse = || {
            let path = if let Some(path) = path {
                Some(path_part(path)?)
            } else {
                None
            };
            Some(Self {
                host: Part::new(&canonical_host(host), is_host)?,
                path,
            })
        };
        parse().ok_or_else(|| {
            format!(
                "{text:?} is not a registry's host; write it as `docker.io`, `ghcr.io/acme` or `*.example.com:5000`"
            )
        })
    }
}

impl Part {
    fn new(text: &str, is_literal: bool) -> Option<Self> {
        if is_literal {
            return Some(Self::Literal(text.into()));
        }
        let glob = GlobBuilder::new(text)
            .literal_separator(true)
            .build()
            .ok()?;
        text.contains(['*', '?', '[', '{'])
            .then(|| Self::Glob(glob.compile_matcher()))
    }

    fn matches(&self, text: &str) -> bool {
        match self {
            Self::Literal(literal) => literal == text,
            Self::Glob(glob) => glob.is_match(text),
        }
    }
}

/// A registry's URL. `/v2` is added unless the path has it; what follows `/v2/` goes before each repository's name.
#[derive(Debug, Clone)]
pub struct Endpoint {
    /// Ends in `/v2/`.
    pub api: Url,
    /// Empty, or ends in `/`.
    pub namespace: String,
}

parsed_from_text!(
    Endpoint,
    "A URL: `https://mirror.example`, or `https://mirror.example/v2/PROJECT` for a project."
);

impl FromStr for Endpoint {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let url = Url::parse(text)
            .ok()
            .filter(|url| matches!(url.scheme(), "http" | "https"));
        let mut api = url.ok_or("an endpoint is a URL; write it as `https://mirror.example`")?;
        if !api.username().is_empty() || api.password().is_some() {
            return Err("an endpoint holds no login; use `username` and `password`");
        }
        if api.query().is_some() || api.fragment().is_some() {
            return Err("an endpoint has no `?` or `#` part; remove it");
        }
        let path = format!("{}/", api.path().trim_end_matches('/'));
        let (root, namespace) = path
            .split_once("/v2/")
            .unwrap_or((path.trim_end_matches('/'), ""));
        api.set_path(&format!("{root}/v2/"));
        Ok(Self {
            api,
            namespace: namespace.into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_host_matches_whole_hosts_and_whole_path_components() {
        for (pattern, image, matches) in [
            ("*", "nginx", true),
            ("*", "[::1]:5000/a/b", true),
            ("GHCR.io", "ghcr.io/a/b", true),
            ("ghcr.io", "ghcr.io:444/a", false),
            ("ghcr.io", "ghcr.io.example/a", false),
            ("ghcr.io/acme/", "ghcr.io/acme/a/b", true),
            ("ghcr.io/acme", "ghcr.io/acme", true),
            ("ghcr.io/acme", "ghcr.io/acme-labs/a", false),
            ("ghcr.io/team-*", "ghcr.io/team-a/b", true),
            ("ghcr.io/acme/**", "ghcr.io/acme/a/b", true),
            ("*.example.com", "eu.example.com/a", true),
            ("*.example.com", "ghcr.io/eu.example.com", false),
            ("index.docker.io/library", "nginx", true),
            ("docker.io", "registry-1.docker.io/library/nginx", true),
            ("[::1]:5000", "[::1]:5000/a", true),
        ] {
            let parsed: HostPattern = pattern.parse().unwrap();
            assert_eq!(
                parsed.matches(&image.parse().unwrap()),
                matches,
                "{pattern} and {image}"
            );
        }
        for text in [
            "",
            "https://ghcr.io",
            "bot:pw@ghcr.io",
            "ghcr",
            "ghcr.io/Acme",
            "a b.io",
            "{a.io",
            "a.io:x",
        ] {
            assert!(
                text.parse::<HostPattern>()
                    .is_err_and(|error| !error.contains("pw")),
                "{text}"
            );
        }
    }

    #[test]
    fn an_endpoints_path_is_split_at_v2() {
        for (text, api, namespace) in [
            ("https://m.example", "https://m.example/v2/", ""),
            ("https://m.example/v2/", "https://m.example/v2/", ""),
            (
                "https://m.example/api/docker/",
                "https://m.example/api/docker/v2/",
                "",
            ),
            (
                "https://m.example/v2/hub/cache",
                "https://m.example/v2/",
                "hub/cache/",
            ),
        ] {
            let endpoint: Endpoint = text.parse().unwrap();
            assert_eq!(
                (endpoint.api.as_str(), endpoint.namespace.as_str()),
                (api, namespace)
            );
        }
        for text in [
            "m.example",
            "m.example:5000",
            "oci://m.example",
            "https://a:b@m.example",
            "https://m.example?a",
        ] {
            assert!(text.parse::<Endpoint>().is_err(), "{text}");
        }
    }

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
            let mistakes = serde_yaml::from_str::<Registry>(entry).unwrap().mistakes();
            let routes: Vec<_> = mistakes.into_iter().map(|mistake| mistake.route).collect();
            assert_eq!(
                routes,
                Vec::from_iter(key.map(|key| Mistake::at(key, "").route)),
                "{entry}"
            );
        }
    }
}
