//! The addresses of a repository's commits and files on its forge's web site.

use super::address::{ClonePath, encode_segment};
use crate::config::forge::Kind;
use crate::config::remote::on_forge::ForgeAddress;
use crate::config::repository::Repository;
use crate::history::ObjectId;

/// How the root of each forge's API ends, below the forge's web site.
const API_PATHS: [&str; 6] = [
    "/api/v1",
    "/api/v3",
    "/api/v4",
    "/rest",
    "/rest/api/1.0",
    "/rest/api/latest",
];

/// Where one repository is on its forge's web site. The status page links to it.
pub struct WebPages {
    kind: Kind,
    /// The repository's own page. It has no login, query or final slash.
    root: String,
}

impl WebPages {
    /// `None` if the config names no forge, and the host is none of the public ones.
    pub fn of(repository: &Repository) -> Option<Self> {
        let address = repository.url.on_forge().ok()?;
        let kind = repository.forge_kind()?;
        let mut root = match address.public_forge() {
            Some((_, host)) => format!("https://{host}"),
            None => private_site(repository, &address),
        };
        let folders: Vec<&str> = address.folders.iter().map(String::as_str).collect();
        let path = ClonePath {
            folders: &folders,
            owner: &address.owner,
            name: &address.name,
            is_http: address.is_http,
        };
        for segment in kind.conventions().web_path(&path) {
            root.push('/');
            root.push_str(&encode_segment(segment));
        }
        Some(Self { kind, root })
    }

    pub fn commit(&self, commit: ObjectId) -> String {
        let page = self.kind.conventions().commit_page(commit);
        format!("{}{page}", self.root)
    }

    /// One line of a file, as it is in this commit.
    pub fn line(&self, commit: ObjectId, path: &str, line: u32) -> String {
        let segments: Vec<String> = path.split('/').map(encode_segment).collect();
        let path = segments.join("/");
        let page = self.kind.conventions().line_page(commit, &path, line);
        format!("{}{page}", self.root)
    }
}

/// An SSH address tells neither the port nor the folder of the web site, but `forge.api` may.
fn private_site(repository: &Repository, address: &ForgeAddress) -> String {
    if !address.is_http
        && let Some(forge) = &repository.forge
        && let Some(api) = &forge.api
    {
        let api = api.url().as_str().trim_end_matches('/');
        if let Some(site) = API_PATHS.iter().find_map(|path| api.strip_suffix(path)) {
            return site.into();
        }
    }
    address.site.origin().ascii_serialization()
}

#[cfg(test)]
mod tests {
    use super::*;

    /// `keys` is the YAML that follows `url:`.
    fn pages(keys: &str) -> Option<WebPages> {
        WebPages::of(&serde_yaml::from_str(&format!("{{name: r, url: {keys}}}")).unwrap())
    }

    #[test]
    fn each_forge_has_its_own_routes_and_no_link_has_a_login() {
        let id = ObjectId([0xaa; 20]);
        for (keys, commit, file) in [
            (
                "'ssh://git@ssh.github.com:443/a/b.git'",
                "https://github.com/a/b/commit",
                "https://github.com/a/b/blob",
            ),
            (
                "'https://s3cret@h:8443/a/g/b.git', forge: {kind: gitlab}",
                "https://h:8443/a/g/b/-/commit",
                "https://h:8443/a/g/b/-/blob",
            ),
            (
                "'git@ssh.h:a/b', forge: {kind: gitea, api: 'https://h/tea/api/v1/'}",
                "https://h/tea/a/b/commit",
                "https://h/tea/a/b/src/commit",
            ),
        ] {
            let pages = pages(keys).unwrap();
            assert_eq!(pages.commit(id), format!("{commit}/{id}"));
            let expected = format!("{file}/{id}/x%20y/%23%3F.yaml#L7");
            assert_eq!(pages.line(id, "x y/#?.yaml", 7), expected);
        }
    }

    #[test]
    fn bitbucket_and_azure_name_files_in_ways_of_their_own() {
        let id = ObjectId([0xaa; 20]);
        for (keys, root, commit, line) in [
            (
                "'git@bitbucket.org:a/b.git'",
                "https://bitbucket.org/a/b",
                "/commits/ID",
                "/src/ID/x/y#lines-7",
            ),
            (
                "'https://h/bb/scm/ops/b.git', forge: {kind: bitbucketDataCenter}",
                "https://h/bb/projects/ops/repos/b",
                "/commits/ID",
                "/browse/x/y?at=ID#7",
            ),
            (
                "'ssh://git@h:7999/~ann/b.git', forge: {kind: bitbucketDataCenter}",
                "https://h/users/ann/repos/b",
                "/commits/ID",
                "/browse/x/y?at=ID#7",
            ),
            (
                "'git@ssh.dev.azure.com:v3/o/p/b'",
                "https://dev.azure.com/o/p/_git/b",
                "/commit/ID",
                "?path=/x/y&version=GCID&line=7&lineEnd=8&lineStartColumn=1&lineEndColumn=1",
            ),
        ] {
            let pages = pages(keys).unwrap();
            let url = |page: &str| format!("{root}{}", page.replace("ID", &id.to_string()));
            assert_eq!(pages.commit(id), url(commit));
            assert_eq!(pages.line(id, "x/y", 7), url(line));
        }
    }

    #[test]
    fn an_unknown_host_gets_no_links() {
        assert!(pages("'https://git.example/a/b.git'").is_none());
        assert!(pages("/srv/a/b.git").is_none());
    }
}
