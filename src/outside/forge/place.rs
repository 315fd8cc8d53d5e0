//! Where a repository's API is, worked out from its clone address.

use percent_encoding::{AsciiSet, NON_ALPHANUMERIC, utf8_percent_encode};

use crate::config::forge::Forge;
use crate::config::remote::Url;
use crate::config::remote::on_forge::{ForgeAddress, NoForgeAddress};

const RESERVED: &AsciiSet = &NON_ALPHANUMERIC
    .remove(b'-')
    .remove(b'_')
    .remove(b'.')
    .remove(b'~');

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Place {
    /// The root of the API.
    pub api: url::Url,
    /// The path of the repository below that, such as `/repos/acme/fleet`.
    pub repository: String,
    /// The repository's name without its owner.
    pub name: String,
}

/// The path of a clone address, in its parts.
pub struct ClonePath<'a> {
    pub folders: &'a [&'a str],
    pub owner: &'a str,
    pub name: &'a str,
    /// If so, `folders` may start with the place where the forge itself is served.
    pub is_http: bool,
}

impl Place {
    pub fn of(url: &Url, forge: &Forge) -> Result<Self, NoForgeAddress> {
        let ForgeAddress {
            mut site,
            folders,
            owner,
            name,
            is_http,
        } = url.on_forge()?;
        let folders: Vec<&str> = folders.iter().map(String::as_str).collect();
        let path = ClonePath {
            folders: &folders,
            owner: &owner,
            name: &name,
            is_http,
        };
        let dialect = forge.kind.dialect();
        let api = forge
            .api
            .as_ref()
            .map(|api| api.url().clone())
            .unwrap_or_else(|| {
                dialect.move_to_api(&mut site, &path);
                site
            });
        Ok(Self {
            repository: dialect.repository(&api, &path),
            api,
            name: path.name.into(),
        })
    }
}

/// Text as one segment of a path.
pub fn encoded(text: &str) -> String {
    utf8_percent_encode(text, RESERVED).to_string()
}

#[cfg(test)]
mod tests {
    use super::*;

    fn place(url: &str, forge: &str) -> Result<String, NoForgeAddress> {
        let place = Place::of(
            &url.parse().unwrap(),
            &serde_yaml::from_str(&format!("{{kind: {forge}}}")).unwrap(),
        )?;
        Ok(format!(
            "{}{}",
            place.api.as_str().trim_end_matches('/'),
            place.repository
        ))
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
        ] {
            assert_eq!(place(url, forge).unwrap(), expected);
        }
        assert!(
            place("https://h/fleet.git", "gitea").is_err() && place("/srv/a/b", "gitea").is_err()
        );
    }
}
