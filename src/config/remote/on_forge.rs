//! Reads a clone address as the address of a repository on a forge.

use super::parse::percent_decode;
use super::{Address, Url};

/// A clone address in the parts that a forge's API needs. The forge client builds its URLs from
/// them, and the config is checked for having them.
pub struct ForgeAddress {
    /// The forge's web site. For an SSH address, it is the same host over HTTPS.
    pub site: url::Url,
    /// The parts of the path before the owner: GitLab's groups, or the folder that the forge is
    /// served from.
    pub folders: Vec<String>,
    pub owner: String,
    pub name: String,
    /// Whether the clone address is an HTTP one. Only then may `folders` start with the forge's own
    /// folder.
    pub is_http: bool,
}

/// Why a clone address names no repository on a forge.
#[derive(Debug, thiserror::Error)]
pub enum NoForgeAddress {
    #[error("the host of `url` has no web address; write its full name")]
    Host(#[source] url::ParseError),
    #[error("a local path has no forge; give the clone address as `url`")]
    LocalPath,
    #[error("`url` names no owner and repository; give the clone address that the forge shows")]
    ShortPath,
}

impl Url {
    /// Where this repository is on its forge.
    pub fn on_forge(&self) -> Result<ForgeAddress, NoForgeAddress> {
        let (site, path) = match self.address() {
            Address::Http(url) => (url.clone(), percent_decode(url.path())),
            Address::Ssh(ssh) => (web_site_of(&ssh.host)?, ssh.path.clone()),
            Address::Local(_) => return Err(NoForgeAddress::LocalPath),
        };
        let path = path.trim_end_matches('/');
        let path = path.strip_suffix(".git").unwrap_or(path);
        let mut folders: Vec<String> = path
            .split('/')
            .filter(|part| !part.is_empty())
            .map(String::from)
            .collect();
        let name = folders.pop().ok_or(NoForgeAddress::ShortPath)?;
        let owner = folders.pop().ok_or(NoForgeAddress::ShortPath)?;
        let is_http = matches!(self.address(), Address::Http(_));
        Ok(ForgeAddress {
            site,
            folders,
            owner,
            name,
            is_http,
        })
    }
}

fn web_site_of(ssh_host: &str) -> Result<url::Url, NoForgeAddress> {
    let is_ipv6 = ssh_host.contains(':');
    let site = if is_ipv6 {
        format!("https://[{ssh_host}]")
    } else {
        format!("https://{ssh_host}")
    };
    url::Url::parse(&site).map_err(NoForgeAddress::Host)
}
