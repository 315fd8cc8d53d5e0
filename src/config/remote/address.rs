//! A repository's `url`: where it is, and whether another URL names the same repository.

use std::fmt;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use super::parse::{self, UrlError, host_of, percent_decode};

pub(super) const DEFAULT_SSH_PORT: u16 = 22;

/// Where a repository is, in any form that `git clone` takes. It is safe to log: it holds no
/// password, and does not print the user name of an HTTP URL, which may be a token.
#[derive(Clone, PartialEq, Eq)]
pub struct Url {
    pub(super) address: Address,
    pub(super) user: Option<String>,
}

parsed_from_text!(
    Url,
    "A git remote: `https://host/path`, `ssh://git@host/path`, `git@host:path` or a local path."
);

/// The place that a [`Url`] names, by the protocol that reaches it.
#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Address {
    /// An `http://` or `https://` URL with no user, password, query or fragment.
    Http(url::Url),
    Ssh(SshAddress),
    Local(PathBuf),
}

/// The parts of `ssh://host/path` or of `host:path`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SshAddress {
    /// The host in lower case. An IPv6 address has no brackets.
    pub host: String,
    pub port: u16,
    pub path: String,
    /// The address in the form in which it was written. The form matters, because the path of
    /// `host:path` starts at the user's home, and that of `ssh://host/path` at the root.
    pub(super) text: String,
}

impl Url {
    pub fn address(&self) -> &Address {
        &self.address
    }

    /// The user name before the `@`, if there is one.
    pub fn user(&self) -> Option<&str> {
        self.user.as_deref()
    }

    /// Makes a relative local path start at the config file's folder.
    pub fn anchored(mut self, config_dir: &Path) -> Self {
        if let Address::Local(path) = &mut self.address {
            *path = config_dir.join(&path);
        }
        self
    }

    /// Whether `other` names this repository too, whatever its scheme, its login, its `.git` and
    /// the case of its host.
    pub fn same_repository(&self, other: &str) -> bool {
        let Ok(parsed) = parse::parse(other) else {
            return false;
        };
        let other = &parsed.url.address;
        // One server has a port for each protocol, so ports say something only within one protocol.
        let ports_agree = match (&self.address, other) {
            (Address::Http(ours), Address::Http(theirs)) => ours.port() == theirs.port(),
            (Address::Ssh(ours), Address::Ssh(theirs)) => ours.port == theirs.port,
            _ => true,
        };
        if !ports_agree {
            return false;
        }
        if let (Ok(ours), Ok(theirs)) = (self.on_forge(), parsed.url.on_forge())
            && ours.is_other_form_of(&theirs)
        {
            return true;
        }
        self.address.host() == other.host()
            && self.address.comparable_path() == other.comparable_path()
    }
}

impl FromStr for Url {
    type Err = UrlError;

    fn from_str(text: &str) -> Result<Self, UrlError> {
        let parsed = parse::parse(text)?;
        if parsed.had_secret {
            return Err(UrlError::HasSecret);
        }
        Ok(parsed.url)
    }
}

impl Address {
    /// The host in lower case. It is empty for a local path.
    fn host(&self) -> String {
        match self {
            Self::Http(url) => host_of(url),
            Self::Ssh(ssh) => ssh.host.clone(),
            Self::Local(_) => String::new(),
        }
    }

    /// The path without `.git` or outer slashes. Links in a local path are followed if it exists.
    fn comparable_path(&self) -> String {
        let path = match self {
            Self::Http(url) => percent_decode(url.path()),
            Self::Ssh(ssh) => ssh.path.clone(),
            Self::Local(path) => {
                let real_path = path.canonicalize().unwrap_or_else(|_| path.clone());
                real_path.to_string_lossy().into_owned()
            }
        };
        let without_suffix = path.trim_end_matches('/').trim_end_matches(".git");
        without_suffix.trim_matches('/').to_owned()
    }
}

impl SshAddress {
    /// The host as a known_hosts file names it.
    pub fn known_as(&self) -> String {
        if self.port == DEFAULT_SSH_PORT {
            self.host.clone()
        } else {
            format!("[{}]:{}", self.host, self.port)
        }
    }
}

impl fmt::Display for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match &self.address {
            Address::Http(url) => url.fmt(f),
            Address::Ssh(ssh) => ssh.text.fmt(f),
            Address::Local(path) => path.display().fmt(f),
        }
    }
}

impl fmt::Debug for Url {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "Url({self})")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn url(text: &str) -> Url {
        text.parse().unwrap()
    }

    #[test]
    fn ssh_urls_name_their_host_as_known_hosts_does() {
        for (text, known_as) in [
            ("git@Example.com:acme/fleet.git", "example.com"),
            ("example.com:/srv/fleet", "example.com"),
            ("git@[::1]:fleet", "::1"),
            ("ssh://git@example.com:22/fleet", "example.com"),
            ("git+ssh://git@[::1]:2222/fleet", "[::1]:2222"),
        ] {
            let Address::Ssh(ssh) = url(text).address else {
                panic!("{text} is not read as SSH");
            };
            assert_eq!(ssh.known_as(), known_as, "{text}");
        }
    }

    #[test]
    fn only_relative_paths_are_anchored() {
        for (text, shown) in [
            ("a.git", "/etc/a.git"),
            ("./a:b", "/etc/./a:b"),
            ("file:///a%20b", "/a b"),
            ("h:a", "h:a"),
        ] {
            assert_eq!(url(text).anchored(Path::new("/etc")).to_string(), shown);
        }
    }

    #[test]
    fn secrets_in_a_url_are_refused_or_never_shown() {
        for text in [
            "https://me:s3cret@example.com/a",
            "https://me:s3cret/x@example.com/a",
            "https://me:12/s3cret@example.com/a",
            "https://example.com/a?token=s3cret",
            "https:/me:s3cret@example.com/a",
            "ssh://me:s3cret@example.com/a",
            "me:s3cret@example.com:a",
        ] {
            let error = text.parse::<Url>().unwrap_err();
            assert!(!format!("{error} {error:?}").contains("s3cret"), "{text}");
        }
        let url = url("https://s3cret@example.com/a");
        assert!(!format!("{url} {url:?}").contains("s3cret"));
    }

    #[test]
    fn what_git_could_not_clone_is_refused() {
        for text in [
            "",
            " ",
            "https://",
            "ftp://example.com/a",
            "git://example.com/a",
            "ssh://host",
            "host:",
            "a\nb",
        ] {
            assert!(text.parse::<Url>().is_err(), "{text:?}");
        }
    }

    #[test]
    fn azure_and_bitbucket_data_center_have_other_paths_for_ssh() {
        let on_azure = url("https://acme@dev.azure.com/acme/My%20Shop/_git/fleet");
        for other in [
            "git@ssh.dev.azure.com:v3/acme/My%20Shop/fleet",
            "acme@vs-ssh.visualstudio.com:v3/acme/My%20Shop/fleet",
            "https://acme.visualstudio.com/DefaultCollection/My%20Shop/_git/fleet",
        ] {
            assert!(on_azure.same_repository(other), "{other}");
        }
        assert!(!on_azure.same_repository("git@ssh.dev.azure.com:v3/other/My%20Shop/fleet"));
        let on_data_center = url("ssh://git@h:7999/ops/fleet.git");
        assert!(on_data_center.same_repository("https://h/bitbucket/scm/OPS/fleet.git"));
        assert!(!on_data_center.same_repository("https://h/group/ops/fleet.git"));
    }

    #[test]
    fn one_repository_has_many_spellings() {
        let ours = url("https://example.com/acme/fleet.git");
        for other in [
            "git@EXAMPLE.com:acme/fleet",
            "ssh://example.com:2222/acme/fleet.git/",
            "http://a:b@example.com/acme/fleet",
        ] {
            assert!(ours.same_repository(other), "{other}");
        }
        for other in [
            "https://example.com/acme/fleet2",
            "https://example.com:8443/acme/fleet",
            "/acme/fleet",
            "",
        ] {
            assert!(!ours.same_repository(other), "{other}");
        }
    }
}
