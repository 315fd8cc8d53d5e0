//! A registry entry's `host`: which images the entry applies to.

use std::str::FromStr;

use globset::{GlobBuilder, GlobMatcher};

use crate::config::glob::WILDCARDS;
use crate::image::Name;

/// The one name for a host that has several: it is in lower case, and Docker Hub is `docker.io`.
pub fn canonical_host(host: &str) -> String {
    let host = host.to_ascii_lowercase();
    match host.as_str() {
        "index.docker.io" | "registry-1.docker.io" | "registry.hub.docker.com" => {
            "docker.io".into()
        }
        _ => host,
    }
}

/// Selects images by their host and, optionally, the start of their path: `ghcr.io/acme` or
/// `*.example.com`. The registry client uses it to find the entry for an image.
#[derive(Debug, Clone)]
pub struct HostPattern {
    host: Matcher,
    /// `None` matches every path.
    path: Option<Matcher>,
}

parsed_from_text!(
    HostPattern,
    "A registry's host or a glob of hosts, and optionally a path: `ghcr.io/acme`."
);

/// Why text is not a [`HostPattern`].
#[derive(Debug, thiserror::Error)]
pub enum HostPatternError {
    /// The text is not kept, since it may hold a password.
    #[error("a host has no scheme or user; write it as images do, such as `ghcr.io`")]
    HasSchemeOrUser,
    #[error(
        "{text:?} is not a registry's host; \
         write it as `docker.io`, `ghcr.io/acme` or `*.example.com:5000`"
    )]
    NotAHost { text: String },
}

impl HostPattern {
    pub fn matches(&self, name: &Name) -> bool {
        self.matches_host_and_path(name.host(), name.path())
    }

    /// As [`Self::matches`], for what is no image, such as the URL of a chart repository.
    pub fn matches_host_and_path(&self, host: &str, path: &str) -> bool {
        if !self.host.matches(&canonical_host(host)) {
            return false;
        }
        match &self.path {
            Some(wanted) => path_prefixes(path).any(|prefix| wanted.matches(prefix)),
            None => true,
        }
    }

    /// The host, or `None` if it is a glob.
    pub fn literal(&self) -> Option<&str> {
        match &self.host {
            Matcher::Literal(host) => Some(host),
            Matcher::Glob(_) => None,
        }
    }

    /// The path. It is empty if there is none, or if it is a glob.
    pub fn literal_path(&self) -> &str {
        match &self.path {
            Some(Matcher::Literal(path)) => path,
            Some(Matcher::Glob(_)) | None => "",
        }
    }
}

/// For `a/b/c`, gives `a`, `a/b` and `a/b/c`.
fn path_prefixes(path: &str) -> impl Iterator<Item = &str> {
    let parents = path.match_indices('/').map(|(slash, _)| &path[..slash]);
    parents.chain([path])
}

impl FromStr for HostPattern {
    type Err = HostPatternError;

    fn from_str(text: &str) -> Result<Self, HostPatternError> {
        if text.contains("://") || text.contains('@') {
            return Err(HostPatternError::HasSchemeOrUser);
        }
        let not_a_host = || HostPatternError::NotAHost { text: text.into() };
        let trimmed = text.trim_end_matches('/');
        let Some((host, path)) = trimmed.split_once('/') else {
            return Ok(Self {
                host: Matcher::for_host(trimmed).ok_or_else(not_a_host)?,
                path: None,
            });
        };
        Ok(Self {
            host: Matcher::for_host(host).ok_or_else(not_a_host)?,
            path: Some(Matcher::for_path(path).ok_or_else(not_a_host)?),
        })
    }
}

/// Matches the host or the path of an image's name.
#[derive(Debug, Clone)]
enum Matcher {
    Literal(String),
    Glob(GlobMatcher),
}

impl Matcher {
    /// `None` if `text` is neither a host nor a glob.
    fn for_host(text: &str) -> Option<Self> {
        // The text is a host if an image name that starts with it has only the rest as its path.
        let sample = format!("{text}/a/a").parse::<Name>();
        let host = canonical_host(text);
        if sample.is_ok_and(|name| name.path() == "a/a") {
            return Some(Self::Literal(host));
        }
        Self::glob(&host)
    }

    /// `None` if `text` is neither a path nor a glob.
    fn for_path(text: &str) -> Option<Self> {
        // The text is a path if it makes an image name when a host is put before it.
        let sample = format!("a.a/{text}").parse::<Name>();
        if sample.is_ok() {
            return Some(Self::Literal(text.into()));
        }
        Self::glob(text)
    }

    /// `None` if `text` has no wildcard, or is malformed.
    fn glob(text: &str) -> Option<Self> {
        if !text.contains(WILDCARDS) {
            return None;
        }
        let glob = GlobBuilder::new(text)
            .literal_separator(true)
            .build()
            .ok()?;
        Some(Self::Glob(glob.compile_matcher()))
    }

    fn matches(&self, text: &str) -> bool {
        match self {
            Self::Literal(literal) => literal == text,
            Self::Glob(glob) => glob.is_match(text),
        }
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
            let error = text.parse::<HostPattern>().unwrap_err();
            assert!(!format!("{error} {error:?}").contains("pw"), "{text}");
        }
    }
}
