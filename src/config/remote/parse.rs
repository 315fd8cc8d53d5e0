//! Reads the forms of address that `git clone` takes, and notices any secret in one.

use std::net::IpAddr;

use percent_encoding::percent_decode_str;

use super::address::{Address, DEFAULT_SSH_PORT, SshAddress, Url};

const NOT_A_GIT_URL: &str =
    "this is not a git url; write `https://host/path`, `git@host:path` or a local path";

/// Why text is not a [`Url`]. No variant holds the text: whatever is wrong with it, it may include
/// a secret.
#[derive(Debug, thiserror::Error)]
pub enum UrlError {
    #[error("the url is empty; write the address that `git clone` takes")]
    Empty,
    /// The text has a scheme, but is no URL.
    #[error("{NOT_A_GIT_URL}")]
    Syntax(#[from] url::ParseError),
    /// The text has none of the forms that git takes.
    #[error("{NOT_A_GIT_URL}")]
    UnknownForm,
    #[error("git:// has neither login nor encryption; use https:// or ssh://")]
    GitProtocol,
    #[error("a url may hold no password, token or query; put the secret in `auth.token`")]
    HasSecret,
}

/// An address that was read. The config refuses one that had a secret, but an address from
/// elsewhere, such as a checkout's remote, may have one and can still be compared.
pub(super) struct ParsedUrl {
    pub url: Url,
    /// True if the text had a password, a query or a fragment.
    pub had_secret: bool,
}

pub(super) fn parse(text: &str) -> Result<ParsedUrl, UrlError> {
    let text = text.trim();
    if text.is_empty() {
        return Err(UrlError::Empty);
    }
    if text.contains(char::is_control) {
        return Err(UrlError::UnknownForm);
    }
    if text.contains("://") {
        return parse_with_scheme(text);
    }
    // As in git, a colon before the first slash means SSH.
    let url = if before_first_slash(text).contains(':') {
        parse_scp_like(text)?
    } else {
        Url {
            address: Address::Local(text.into()),
            user: None,
        }
    };
    Ok(ParsedUrl {
        url,
        had_secret: false,
    })
}

/// Reads `scheme://…`.
fn parse_with_scheme(text: &str) -> Result<ParsedUrl, UrlError> {
    let url = url::Url::parse(text)?;
    let had_secret = may_hold_secret(&url);
    let user = match url.username() {
        "" => None,
        encoded => Some(percent_decode(encoded)),
    };
    let address = match url.scheme() {
        "http" | "https" => Address::Http(without_login_or_query(url)?),
        "ssh" | "git+ssh" | "ssh+git" => Address::Ssh(ssh_address(&url)?),
        "file" => Address::Local(url.to_file_path().map_err(|()| UrlError::UnknownForm)?),
        "git" => return Err(UrlError::GitProtocol),
        _ => return Err(UrlError::UnknownForm),
    };
    Ok(ParsedUrl {
        url: Url { address, user },
        had_secret,
    })
}

fn may_hold_secret(url: &url::Url) -> bool {
    // A password with a slash in it reads as a port and a path: `https://me:12/34@host`.
    let hides_password = url.port().is_some() && url.path().contains('@');
    url.password().is_some() || hides_password || url.query().is_some() || url.fragment().is_some()
}

fn without_login_or_query(mut url: url::Url) -> Result<url::Url, UrlError> {
    url.set_username("").map_err(|()| UrlError::UnknownForm)?;
    url.set_password(None).map_err(|()| UrlError::UnknownForm)?;
    url.set_query(None);
    url.set_fragment(None);
    Ok(url)
}

fn ssh_address(url: &url::Url) -> Result<SshAddress, UrlError> {
    let has_path = url.path().len() > "/".len();
    if !url.has_host() || !has_path {
        return Err(UrlError::UnknownForm);
    }
    Ok(SshAddress {
        host: host_of(url),
        port: url.port().unwrap_or(DEFAULT_SSH_PORT),
        path: percent_decode(url.path()),
        // `git+ssh://` and `ssh+git://` are other names for `ssh://`.
        text: url.as_str().replacen(url.scheme(), "ssh", 1),
    })
}

/// Reads `[user@]host:path`, the form that scp uses.
fn parse_scp_like(text: &str) -> Result<Url, UrlError> {
    let (user, host_and_path) = match before_first_slash(text).rfind('@') {
        Some(at_sign) => (Some(&text[..at_sign]), &text[at_sign + 1..]),
        None => (None, text),
    };
    if user.is_some_and(|user| user.contains(':')) {
        return Err(UrlError::HasSecret);
    }
    let (host, path) = split_host_and_path(host_and_path).ok_or(UrlError::UnknownForm)?;
    // `https:/host/path` is a URL that lacks a slash, not a path on a host called `https`.
    let is_mistyped_url = matches!(host, "http" | "https" | "ssh");
    if is_mistyped_url || user == Some("") || path.is_empty() || path.contains('@') {
        return Err(UrlError::UnknownForm);
    }
    let ssh = SshAddress {
        host: host.to_lowercase(),
        port: DEFAULT_SSH_PORT,
        path: path.into(),
        text: text.into(),
    };
    Ok(Url {
        address: Address::Ssh(ssh),
        user: user.map(String::from),
    })
}

/// Splits `host:path` or `[address]:path`. `None` if the host is not valid.
fn split_host_and_path(text: &str) -> Option<(&str, &str)> {
    if let Some(after_bracket) = text.strip_prefix('[') {
        let (address, path) = after_bracket.split_once("]:")?;
        let is_valid = address.parse::<IpAddr>().is_ok();
        return is_valid.then_some((address, path));
    }
    let (host, path) = text.split_once(':')?;
    let is_valid = url::Host::parse(host).is_ok();
    is_valid.then_some((host, path))
}

fn before_first_slash(text: &str) -> &str {
    text.split('/').next().unwrap_or(text)
}

/// The URL's host in lower case, without the brackets of an IPv6 address.
pub(super) fn host_of(url: &url::Url) -> String {
    let host = url.host_str().unwrap_or_default();
    host.trim_matches(['[', ']']).to_lowercase()
}

pub(super) fn percent_decode(text: &str) -> String {
    percent_decode_str(text).decode_utf8_lossy().into_owned()
}
