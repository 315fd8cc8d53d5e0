//! Reads a clone address as the address of a repository on a forge.

use super::parse::percent_decode;
use super::{Address, Url};
use crate::config::forge::Kind;

const AZURE_HOST: &str = "dev.azure.com";
/// The segment that stands before the repository's name in an address on Azure DevOps.
const AZURE_SEGMENT: &str = "_git";

/// The public forges, each with the hosts that it is cloned from. The first is its web site.
const PUBLIC_FORGES: [(Kind, &[&str]); 5] = [
    (
        Kind::Github,
        &["github.com", "www.github.com", "ssh.github.com"],
    ),
    (Kind::Gitlab, &["gitlab.com", "altssh.gitlab.com"]),
    (Kind::Gitea, &["codeberg.org"]),
    (
        Kind::BitbucketCloud,
        &[
            "bitbucket.org",
            "www.bitbucket.org",
            "altssh.bitbucket.org",
            "ssh.bitbucket.org",
        ],
    ),
    (Kind::AzureDevOps, &[AZURE_HOST]),
];

/// A clone address in the parts that a forge's API needs. The forge client builds its URLs from
/// them, and the config is checked for having them.
pub struct ForgeAddress {
    /// The forge's web site. For an SSH address, it is the same host over HTTPS.
    pub site: url::Url,
    /// The parts of the path before the owner: GitLab's groups, Azure's organization, or the folder
    /// that the forge is served from.
    pub folders: Vec<String>,
    /// On Azure DevOps, this is the project.
    pub owner: String,
    pub name: String,
    /// Whether the clone address is an HTTP one. Only then may `folders` start with the forge's own
    /// folder.
    pub is_http: bool,
    /// Whether the address has a form that only Azure DevOps uses.
    is_azure: bool,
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
        let address = ForgeAddress {
            site,
            folders,
            owner,
            name,
            is_http,
            is_azure: false,
        };
        address.in_azures_usual_form()
    }

    /// The forge that this address is on, if the address alone makes that certain.
    pub fn known_forge(&self) -> Option<Kind> {
        let address = self.on_forge().ok()?;
        if address.is_azure {
            return Some(Kind::AzureDevOps);
        }
        address.public_forge().map(|(kind, _)| kind)
    }
}

impl ForgeAddress {
    /// The kind and the web host of the public forge that this address is on, if it is on one.
    pub fn public_forge(&self) -> Option<(Kind, &'static str)> {
        let host = self.site.host_str()?;
        let mut forges = PUBLIC_FORGES.iter();
        let (kind, hosts) = forges.find(|(_, hosts)| hosts.contains(&host))?;
        Some((*kind, hosts.first()?))
    }

    /// Azure DevOps gives one repository many addresses. This turns each into the organization,
    /// the project and the name, and leaves the address of any other forge as it is.
    fn in_azures_usual_form(mut self) -> Result<Self, NoForgeAddress> {
        let host = self.site.host_str().unwrap_or_default().to_owned();
        if matches!(&*host, "ssh.dev.azure.com" | "vs-ssh.visualstudio.com") {
            // The path is `v3/organization/project/name`, and is percent-encoded in any form.
            let organization = self.folders.pop().ok_or(NoForgeAddress::ShortPath)?;
            self.site = web_site_of(AZURE_HOST)?;
            self.folders = vec![organization];
            self.owner = percent_decode(&self.owner);
            self.name = percent_decode(&self.name);
            self.is_azure = true;
            return Ok(self);
        }
        if self.owner != AZURE_SEGMENT {
            return Ok(self);
        }
        if let Some(organization) = host.strip_suffix(".visualstudio.com") {
            self.site = web_site_of(AZURE_HOST)?;
            self.folders
                .retain(|folder| !folder.eq_ignore_ascii_case("DefaultCollection"));
            self.folders.insert(0, organization.into());
        }
        // The project may be left out if the repository has the same name.
        if self.folders.len() == 1 {
            self.folders.push(self.name.clone());
        }
        self.owner = self.folders.pop().ok_or(NoForgeAddress::ShortPath)?;
        self.is_azure = true;
        Ok(self)
    }

    /// Whether both name one repository, on a forge whose paths differ between SSH and HTTP.
    pub(super) fn is_other_form_of(&self, other: &Self) -> bool {
        let has_same_names = self.site.host() == other.site.host()
            && self.owner.eq_ignore_ascii_case(&other.owner)
            && self.name.eq_ignore_ascii_case(&other.name);
        let is_same_on_azure = self.is_azure && other.is_azure && self.folders == other.folders;
        let is_same_on_data_center =
            self.is_data_centers_http_form_of(other) || other.is_data_centers_http_form_of(self);
        has_same_names && (is_same_on_azure || is_same_on_data_center)
    }

    /// Bitbucket Data Center serves `/project/name` over SSH, and `/scm/project/name` over HTTP.
    fn is_data_centers_http_form_of(&self, ssh: &Self) -> bool {
        let is_below_scm = self.folders.last().is_some_and(|folder| folder == "scm");
        let is_private = self.public_forge().is_none();
        self.is_http && is_below_scm && is_private && !ssh.is_http && ssh.folders.is_empty()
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
