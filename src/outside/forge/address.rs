//! Works out where a repository's API is from the address that git clones.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::config::forge::Forge;
use crate::config::remote::Url;
use crate::config::remote::on_forge::NoForgeAddress;

/// Every character but those that RFC 3986 calls unreserved.
const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');

/// Where one repository is in its forge's API. The URL of every request is built from this.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct ApiAddress {
    /// The root of the API, such as `https://git.example/api/v3`.
    pub root: url::Url,
    /// The path of the repository below the root, such as `/repos/acme/fleet`.
    pub repository_path: String,
    /// The user, group or project that holds the repository, such as `acme`.
    pub owner: String,
    /// The repository's name without its owner, such as `fleet`.
    pub repository_name: String,
}

/// The path of a clone address, which has the form `folders…/owner/name`.
pub struct ClonePath<'a> {
    pub folders: &'a [&'a str],
    pub owner: &'a str,
    pub name: &'a str,
    /// True for an HTTP address. Its `folders` may start with the path under which the forge itself
    /// is served.
    pub is_http: bool,
}

impl ApiAddress {
    pub fn of(clone_url: &Url, forge: &Forge) -> Result<Self, NoForgeAddress> {
        let on_forge = clone_url.on_forge()?;
        let folders: Vec<&str> = on_forge.folders.iter().map(String::as_str).collect();
        let path = ClonePath {
            folders: &folders,
            owner: &on_forge.owner,
            name: &on_forge.name,
            is_http: on_forge.is_http,
        };
        let conventions = forge.kind.conventions();
        let root = match &forge.api {
            Some(configured) => conventions.configured_api_root(configured.url().clone()),
            None => conventions.default_api_root(on_forge.site, &path),
        };
        Ok(Self {
            repository_path: conventions.repository_path(&root, &path),
            owner: path.owner.into(),
            repository_name: path.name.into(),
            root,
        })
    }

    /// The path of the API's root, without a final slash.
    pub fn root_path(&self) -> &str {
        self.root.path().trim_end_matches('/')
    }
}

/// Percent-encodes text so that it is one segment of a path, even if it has a slash.
pub fn encode_segment(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `forge` is the YAML that follows `kind:`.
    fn repository_url(clone_url: &str, forge: &str) -> Result<String, NoForgeAddress> {
        let forge = serde_yaml::from_str(&format!("{{kind: {forge}}}")).unwrap();
        let address = ApiAddress::of(&clone_url.parse().unwrap(), &forge)?;
        let root = address.root.as_str().trim_end_matches('/');
        Ok(format!("{root}{}", address.repository_path))
    }

    #[test]
    fn the_api_is_found_from_any_clone_address() {
        for (url, forge, expected) in [
            (
                "https://github.com/acme/fleet.git",
                "github",
                "https://api.github.com/repos/acme/fleet",
            ),
            (
                "ssh://git@ssh.github.com:443/acme/fleet",
                "github",
                "https://api.github.com/repos/acme/fleet",
            ),
            (
                "acme@acme.ghe.com:a/b.git",
                "github",
                "https://api.acme.ghe.com/repos/a/b",
            ),
            (
                "https://git.example:8443/a/b/",
                "github",
                "https://git.example:8443/api/v3/repos/a/b",
            ),
            (
                "git@gitlab.com:a/b/c.git",
                "gitlab",
                "https://gitlab.com/api/v4/projects/a%2Fb%2Fc",
            ),
            (
                "https://h/lab/a/b",
                "gitlab, api: 'https://h/lab/api/v4/'",
                "https://h/lab/api/v4/projects/a%2Fb",
            ),
            (
                "git@h:lab/a/b",
                "gitlab, api: 'https://h/lab/api/v4'",
                "https://h/lab/api/v4/projects/lab%2Fa%2Fb",
            ),
            (
                "http://localhost:3000/tea/a/b.git",
                "gitea",
                "http://localhost:3000/tea/api/v1/repos/a/b",
            ),
            (
                "ssh://git@[::1]:2222/a/b%3Fc.git",
                "forgejo",
                "https://[::1]/api/v1/repos/a/b%3Fc",
            ),
            (
                "git@bitbucket.org:a/b.git",
                "bitbucketCloud",
                "https://api.bitbucket.org/2.0/repositories/a/b",
            ),
            (
                "https://h/bb/scm/ops/b.git",
                "bitbucketDataCenter",
                "https://h/bb/rest/api/1.0/projects/ops/repos/b",
            ),
            (
                "ssh://git@h:7999/~ann/b.git",
                "bitbucketDataCenter, api: 'https://h/bb/rest/api/latest/'",
                "https://h/bb/rest/api/1.0/projects/~ann/repos/b",
            ),
            (
                "git@ssh.dev.azure.com:v3/o/My%20Shop/b",
                "azureDevOps",
                "https://dev.azure.com/o/My%20Shop/_apis/git/repositories/b",
            ),
            (
                "https://o.visualstudio.com/_git/b",
                "azureDevOps",
                "https://dev.azure.com/o/b/_apis/git/repositories/b",
            ),
            (
                "https://h/tfs/Main/p/_git/b",
                "azureDevOps",
                "https://h/tfs/Main/p/_apis/git/repositories/b",
            ),
        ] {
            assert_eq!(repository_url(url, forge).unwrap(), expected);
        }
        assert!(repository_url("https://h/fleet.git", "gitea").is_err());
        assert!(repository_url("/srv/a/b", "gitea").is_err());
    }
}
