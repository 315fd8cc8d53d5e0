use std::net::Ipv6Addr;
use std::str::FromStr;
use std::sync::Arc;

use super::ParseError;

const DOCKER_HUB: &str = "docker.io";

/// An image's canonical name, without tag or digest: `nginx` is `docker.io/library/nginx`.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Name(Arc<str>);

text_type!(Name);

impl Name {
    /// Host and path, joined by `/`.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// The registry's host, with its port if the name has one.
    pub fn host(&self) -> &str {
        self.0.split_once('/').map_or("", |(host, _)| host)
    }

    /// The repository within the registry.
    pub fn path(&self) -> &str {
        self.0.split_once('/').map_or("", |(_, path)| path)
    }

    pub(super) fn shared_text(&self) -> Arc<str> {
        Arc::clone(&self.0)
    }

    /// The name as Docker prints it: without Docker Hub's host and `library/`, where that means the same image.
    pub(crate) fn familiar(&self) -> &str {
        if self.host() != DOCKER_HUB || split_host(self.path()).0.is_some() {
            return self.as_str();
        }
        self.path()
            .strip_prefix("library/")
            .filter(|rest| !rest.contains('/') && !is_id(rest))
            .unwrap_or(self.path())
    }

    /// Fills in Docker Hub's defaults without validating, so that patterns can use it too.
    pub(crate) fn expand(text: &str) -> String {
        let (host, path) = split_host(text);
        let host = match host {
            None => DOCKER_HUB.to_owned(),
            Some(host) if host.eq_ignore_ascii_case("index.docker.io") => DOCKER_HUB.to_owned(),
            Some(host) if host.contains(['.', ':']) => host.to_ascii_lowercase(),
            // Only its upper case marks this one as a host.
            Some(host) => host.to_owned(),
        };
        let namespace = if host == DOCKER_HUB && !path.contains('/') {
            "library/"
        } else {
            ""
        };
        format!("{host}/{namespace}{path}")
    }
}

impl FromStr for Name {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let ((host, path), canonical) = (split_host(text), Self(Self::expand(text).into()));
        let cause = if path.is_empty() {
            "the image's name is empty"
        } else if host.is_some_and(|host| !is_host(host)) {
            "the registry must be a host name or address, with an optional port"
        } else if path.bytes().any(|byte| byte.is_ascii_uppercase()) {
            "an image's name is in lower case"
        } else if !path.split('/').all(is_path_component) {
            "each part of a name is letters and digits, joined by `.`, `_`, `__` or dashes"
        } else if canonical.path().len() > 255 {
            "an image's name has at most 255 characters, Docker Hub's `library/` included"
        } else if is_id(text) {
            "this is a local image ID, not a name"
        } else {
            return Ok(canonical);
        };
        Err(ParseError::new(text, "image name", cause))
    }
}

fn split_host(text: &str) -> (Option<&str>, &str) {
    let looks_like_host = |first: &str| {
        first == "localhost"
            || first
                .bytes()
                .any(|byte| byte == b'.' || byte == b':' || byte.is_ascii_uppercase())
    };
    match text.split_once('/') {
        Some((first, rest)) if looks_like_host(first) => (Some(first), rest),
        _ => (None, text),
    }
}

fn is_id(text: &str) -> bool {
    text.len() == 64 && text.bytes().all(|byte| byte.is_ascii_hexdigit())
}

fn is_host(text: &str) -> bool {
    let is_port =
        |port: &str| port.bytes().all(|byte| byte.is_ascii_digit()) && port.parse::<u16>().is_ok();
    let is_label = |label: &str| {
        !label.is_empty()
            && !label.starts_with('-')
            && !label.ends_with('-')
            && label
                .bytes()
                .all(|byte| byte.is_ascii_alphanumeric() || byte == b'-')
    };
    let host = text
        .rsplit_once(':')
        .filter(|(_, port)| is_port(port))
        .map_or(text, |(host, _)| host);
    match host
        .strip_prefix('[')
        .and_then(|host| host.strip_suffix(']'))
    {
        Some(address) => address.parse::<Ipv6Addr>().is_ok(),
        None => host.split('.').all(is_label),
    }
}

fn is_path_component(text: &str) -> bool {
    let is_word = |c: char| c.is_ascii_lowercase() || c.is_ascii_digit();
    let is_separator = |between: &str| {
        matches!(between, "." | "_" | "__") || between.bytes().all(|byte| byte == b'-')
    };
    text.starts_with(is_word) && text.ends_with(is_word) && text.split(is_word).all(is_separator)
}
