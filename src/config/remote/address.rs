//! The ways to write where a repository is.

use std::fmt;
use std::net::IpAddr;
use std::path::{Path, PathBuf};
use std::str::FromStr;

use percent_encoding::percent_decode_str;

/// Where a repository is. It holds no password, and prints no HTTP user name, which may be a token.
#[derive(Clone, PartialEq, Eq)]
pub struct Url {
    address: Address,
    user: Option<String>,
}

parsed_from_text!(
    Url,
    "A git remote: `https://host/path`, `ssh://git@host/path`, `git@host:path` or a local path."
);

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Address {
    /// With no user, password, query or fragment.
    Http(url::Url),
    Ssh(SshAddress),
    Local(PathBuf),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct SshAddress {
    /// In lower case; an IPv6 address has no brackets.
    pub host: String,
    pub port: u16,
    pub path: String,
    /// Kept as written, because `host:path` starts at the user's home and `ssh://host/path` at the root.
    text: String,
}

// No message quotes the text: whatever is wrong with it, it may hold a secret.
const MALFORMED: &str =
    "this is not a git url; write `https://host/path`, `git@host:path` or a local path";
const HAS_SECRET: &str =
    "a url may hold no password, token or query; put the secret in `auth.token`";
const SSH_PORT: u16 = 22;

impl Url {
    pub fn address(&self) -> &Address {
        &self.address
    }

    pub fn user(&self) -> Option<&str> {
        self.user.as_deref()
    }

    /// Makes a relative local path start at the config file.
    pub fn anchored(mut self, config_dir: &Path) -> Self {
        if let Address::Local(path) = &mut self.address {
            *path = config_dir.join(&path);
        }
        self
    }

    /// Whether `other` names this repository too, whatever its scheme, login, `.git` and case of host.
    pub fn same_repository(&self, other: &str) -> bool {
        let Ok((other, _)) = parse(other) else {
            return false;
        };
        let real = |path: &Path| {
            path.canonicalize()
                .unwrap_or_else(|_| path.into())
                .to_string_lossy()
                .into_owned()
        };
        let key = |address: &Address| {
            let (host, path) = match address {
                Address::Http(url) => (host_of(url), decode(url.path())),
                Address::Ssh(ssh) => (ssh.host.clone(), ssh.path.clone()),
                Address::Local(path) => (String::new(), real(path)),
            };
            (
                host,
                path.trim_end_matches('/')
                    .trim_end_matches(".git")
                    .trim_matches('/')
                    .to_owned(),
            )
        };
        // One server has a port for each protocol, so ports say something only within one.
        let same_port = match (&self.address, &other.address) {
            (Address::Http(ours), Address::Http(theirs)) => ours.port() == theirs.port(),
            (Address::Ssh(ours), Address::Ssh(theirs)) => ours.port == theirs.port,
            _ => true,
        };
        same_port && key(&self.address) == key(&other.address)
    }

    pub(super) fn is_loopback(&self) -> bool {
        matches!(&self.address, Address::Http(url) if crate::config::loopback::is_loopback(url))
    }
}

impl FromStr for Url {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        match parse(text)? {
            (url, false) => Ok(url),
            (_, true) => Err(HAS_SECRET),
        }
    }
}

/// The URL, and whether the text held a secret besides.
fn parse(text: &str) -> Result<(Url, bool), &'static str> {
    let text = text.trim();
    if text.is_empty() {
        return Err("the url is empty; write the address that `git clone` takes");
    }
    if text.contains(char::is_control) {
        return Err(MALFORMED);
    }
    if text.contains("://") {
        return parse_with_scheme(text);
    }
    // As in git, a colon before the first slash means SSH.
    if text
        .split('/')
        .next()
        .is_some_and(|start| start.contains(':'))
    {
        return parse_scp_like(text).map(|url| (url, false));
    }
    Ok((
        Url {
            address: Address::Local(text.into()),
            user: None,
        },
        false,
    ))
}

fn parse_with_scheme(text: &str) -> Result<(Url, bool), &'static str> {
    let mut url = url::Url::parse(text).map_err(|_| MALFORMED)?;
    // A password with a slash in it reads as a port and a path.
    let hides_password = url.port().is_some() && url.path().contains('@');
    let has_secret = url.password().is_some()
        || url.query().is_some()
        || url.fragment().is_some()
        || hides_password;
    let user = Some(decode(url.username())).filter(|user| !user.is_empty());
    let address = match url.scheme() {
        "http" | "https" => {
            url.set_username("")
                .and(url.set_password(None))
                .map_err(|()| MALFORMED)?;
            url.set_query(None);
            url.set_fragment(None);
            Address::Http(url)
        }
        "ssh" | "git+ssh" | "ssh+git" if url.has_host() && url.path().len() > 1 => {
            Address::Ssh(SshAddress {
                host: host_of(&url),
                port: url.port().unwrap_or(SSH_PORT),
                path: decode(url.path()),
                text: url.as_str().replacen(url.scheme(), "ssh", 1),
            })
        }
        "file" => Address::Local(url.to_file_path().map_err(|()| MALFORMED)?),
        "git" => return Err("git:// has neither login nor encryption; use https:// or ssh://"),
        _ => return Err(MALFORMED),
    };
    Ok((Url { address, user }, has_secret))
}

fn parse_scp_like(text: &str) -> Result<Url, &'static str> {
    let start = text.split('/').next().unwrap_or(text);
    let user = start.rsplit_once('@').map(|(user, _)| user);
    if user.is_some_and(|user| user.contains(':')) {
        return Err(HAS_SECRET);
    }
    let rest = user
        .and_then(|user| text.get(user.len() + 1..))
        .unwrap_or(text);
    let (host, path) = match rest.strip_prefix('[') {
        Some(rest) => rest
            .split_once("]:")
            .filter(|(host, _)| host.parse::<IpAddr>().is_ok()),
        None => rest
            .split_once(':')
            .filter(|(host, _)| url::Host::parse(host).is_ok()),
    }
    .ok_or(MALFORMED)?;
    if path.is_empty()
        || path.contains('@')
        || user == Some("")
        || matches!(host, "http" | "https" | "ssh")
    {
        return Err(MALFORMED);
    }
    let ssh = SshAddress {
        host: host.to_lowercase(),
        port: SSH_PORT,
        path: path.into(),
        text: text.into(),
    };
    Ok(Url {
        address: Address::Ssh(ssh),
        user: user.map(Into::into),
    })
}

fn host_of(url: &url::Url) -> String {
    url.host_str()
        .unwrap_or_default()
        .trim_matches(['[', ']'])
        .to_lowercase()
}

fn decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}

impl SshAddress {
    /// The host as a known_hosts file names it.
    pub fn known_as(&self) -> String {
        if self.port == SSH_PORT {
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
            assert!(
                matches!(url(text).address(), Address::Ssh(ssh) if ssh.known_as() == known_as),
                "{text}"
            );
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
            assert!(
                !text.parse::<Url>().unwrap_err().contains("s3cret"),
                "{text}"
            );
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
