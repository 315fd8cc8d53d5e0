//! Finds the project that a source label names, among the few hosts that may be asked.
//!
//! The label only chooses one of those hosts and a path on it. No request goes to its own address.

use url::Url;

use crate::config::forge::Kind;
use crate::outside::forge::conventions::ReleaseRoutes;
use crate::outside::http::host_and_port;

const MAX_SOURCE_LENGTH: usize = 300;
/// How the root of an API ends, below the folder from which its forge is served.
const API_PATHS: [&str; 3] = ["/api/v1", "/api/v3", "/api/v4"];

/// A forge whose releases may be read.
pub struct ReleaseHost {
    /// The hosts, with their ports, by which a label may name this forge.
    names: Vec<String>,
    /// The folder from which the forge is served, such as `/git`. It is usually empty.
    folder: String,
    routes: ReleaseRoutes,
    /// The query parameter that sets the size of a page.
    size_parameter: &'static str,
    api_root: Url,
    /// True for the forge of the repository that gets the pull request.
    pub is_own: bool,
}

/// One project on a [`ReleaseHost`].
pub struct Project<'a> {
    pub(super) host: &'a ReleaseHost,
    /// Such as `acme/cart`. It has only letters, digits, slashes and `-._`.
    pub(super) path: String,
    /// The scheme, host and port that the label has.
    origin: String,
}

impl ReleaseHost {
    /// `site` is the forge's web address. `None` for a kind of forge that has no releases.
    pub fn own(kind: Kind, site: &Url, api_root: Url) -> Option<Self> {
        let root_path = api_root.path().trim_end_matches('/');
        let folder = API_PATHS.iter().find_map(|end| root_path.strip_suffix(end));
        Some(Self {
            names: vec![name_of(site), name_of(&api_root)],
            folder: folder.unwrap_or_default().into(),
            is_own: true,
            ..Self::public(kind, site, api_root)?
        })
    }

    pub fn public(kind: Kind, site: &Url, api_root: Url) -> Option<Self> {
        Some(Self {
            names: vec![name_of(site)],
            folder: String::new(),
            routes: kind.conventions().release_routes()?,
            size_parameter: kind.conventions().page_size().parameter,
            api_root,
            is_own: false,
        })
    }

    /// The path below the root of the API for a project's path, or for the start of one.
    fn api_path(&self, project_path: &str) -> String {
        (self.routes.api_path)(project_path)
    }

    /// The address of this path below the root of the API.
    pub(super) fn api_url(&self, api_path: &str) -> Url {
        let mut url = self.api_root.clone();
        let root_path = self.api_root.path().trim_end_matches('/');
        url.set_path(&format!("{root_path}{api_path}"));
        url
    }

    /// `None` unless `source` is the address of a project on this forge, or of a page in one.
    pub fn project(&self, source: &str) -> Option<Project<'_>> {
        let url = web_address(source)?;
        if !self.names.contains(&name_of(&url)) {
            return None;
        }
        let below_folder = url.path().strip_prefix(&format!("{}/", self.folder))?;
        // GitLab ends a project's path with a `-` segment. Elsewhere it is an owner and a name.
        let mut segments: Vec<&str> = below_folder
            .split('/')
            .filter(|segment| !segment.is_empty())
            .take_while(|segment| *segment != "-")
            .collect();
        if !self.routes.has_nested_groups {
            segments.truncate(2);
        }
        let name = segments.pop()?;
        segments.push(name.strip_suffix(".git").unwrap_or(name));
        if segments.len() < 2 || !segments.iter().all(|segment| is_plain(segment)) {
            return None;
        }
        Some(Project {
            host: self,
            path: segments.join("/"),
            origin: url.origin().ascii_serialization(),
        })
    }
}

impl Project<'_> {
    /// The web page that lists the project's releases. It is safe to link to.
    pub fn releases_page(&self) -> String {
        let route = self.host.routes.web_page;
        format!("{}{}/{}/{route}", self.origin, self.host.folder, self.path)
    }

    /// The project's path below the root of the API, such as `/repos/acme/cart`.
    pub(super) fn api_path(&self) -> String {
        self.host.api_path(&self.path)
    }

    /// Whether the project at this path below the root of the API has the same owner, or on GitLab
    /// the same top-level group.
    pub(super) fn has_owner_of(&self, api_path: &str) -> bool {
        let (owner, _) = self.path.split_once('/').unwrap_or_default();
        let start = self.host.api_path(&format!("{owner}/"));
        api_path.to_lowercase().starts_with(&start.to_lowercase())
    }

    /// The address of one page of the releases, which come newest first. The first page is 1.
    pub(super) fn releases_url(&self, page: usize, page_size: usize) -> Url {
        let mut url = self.host.api_url(&format!("{}/releases", self.api_path()));
        let size_parameter = self.host.size_parameter;
        url.set_query(Some(&format!("{size_parameter}={page_size}&page={page}")));
        url
    }
}

/// Reads a web address, or an SSH address such as `git@github.com:acme/cart.git`.
fn web_address(source: &str) -> Option<Url> {
    if source.len() > MAX_SOURCE_LENGTH {
        return None;
    }
    let url = match source.strip_prefix("git@") {
        Some(rest) => Url::parse(&format!("https://{}", rest.replacen(':', "/", 1))),
        None => Url::parse(source.trim_start_matches("git+")),
    };
    url.ok()
        .filter(|url| matches!(url.scheme(), "http" | "https"))
}

/// The host and port, with the other names of the public forges replaced by their usual ones.
fn name_of(url: &Url) -> String {
    match (url.host_str(), url.port()) {
        (Some("github.com" | "www.github.com" | "ssh.github.com"), None) => "github.com".into(),
        (Some("gitlab.com" | "www.gitlab.com" | "altssh.gitlab.com"), None) => "gitlab.com".into(),
        _ => host_and_port(url).into(),
    }
}

/// Whether a segment of a path means nothing special to a server, to Markdown or to HTML.
fn is_plain(segment: &str) -> bool {
    let is_allowed = |c: char| c.is_ascii_alphanumeric() || "-._".contains(c);
    segment.chars().all(is_allowed) && segment.chars().any(|c| c != '.')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn first_request(source: &str) -> Option<String> {
        let url = |text: &str| Url::parse(text).unwrap();
        let own_api = url("https://git.example/lab/api/v4");
        let hosts = [
            ReleaseHost::own(Kind::Gitlab, &url("https://git.example"), own_api).unwrap(),
            ReleaseHost::public(
                Kind::Github,
                &url("https://github.com"),
                url("https://api.example"),
            )
            .unwrap(),
        ];
        let project = hosts.iter().find_map(|host| host.project(source))?;
        let mut url = project.releases_url(1, 50);
        url.set_query(None);
        Some(url.into())
    }

    #[test]
    fn any_address_within_a_project_names_it() {
        for source in [
            "https://github.com/acme/cart",
            "https://WWW.GitHub.com/acme/cart.git#3fa9c1e:debian",
            "https://github.com/acme/cart/tree/main/charts?x=1",
            "git@github.com:acme/cart.git",
            "git+https://github.com/acme/cart",
        ] {
            let expected = "https://api.example/repos/acme/cart/releases";
            assert_eq!(first_request(source).unwrap(), expected, "{source}");
        }
        assert_eq!(
            first_request("https://git.example/lab/a/b/c/-/tree/main").unwrap(),
            "https://git.example/lab/api/v4/projects/a%2Fb%2Fc/releases"
        );
    }

    #[test]
    fn an_owner_is_compared_whole() {
        let site = Url::parse("https://git.example").unwrap();
        for (kind, repository) in [
            (Kind::Gitea, "/repos/Acme/fleet"),
            (Kind::Gitlab, "/projects/acme%2Fops%2Ffleet"),
        ] {
            let host = ReleaseHost::own(kind, &site, site.clone()).unwrap();
            for (owner, expected) in [("acme", true), ("ac", false), ("acme-hr", false)] {
                let source = format!("https://git.example/{owner}/cart");
                let project = host.project(&source).unwrap();
                assert_eq!(project.has_owner_of(repository), expected, "{source}");
            }
        }
    }

    #[test]
    fn a_label_can_name_no_other_host_and_no_other_route() {
        for source in [
            "https://github.com.other.example/acme/cart",
            "https://github.com@other.example/acme/cart",
            "https://github.com:8443/acme/cart",
            "https://git.example:8443/lab/a/b",
            "https://git.example/other/a/b",
            "ftp://github.com/acme/cart",
            "https://github.com/acme",
            "https://github.com/acme/...git",
            "https://github.com/acme/..%2F..%2Fuser",
            "https://github.com/acme/cart)[x](y",
            "cart",
        ] {
            assert_eq!(first_request(source), None, "{source}");
        }
    }
}
