//! Where GitLab's API is, how to log in to it, and what it calls its permissions.

use std::sync::Arc;

use reqwest::header::{HeaderName, HeaderValue};
use secrecy::ExposeSecret;
use url::Url;

use super::GitLab;
use crate::history::ObjectId;
use crate::outside::forge::Forge;
use crate::outside::forge::address::{ClonePath, encode_segment};
use crate::outside::forge::api::Api;
use crate::outside::forge::call::Permission;
use crate::outside::forge::conventions::{Conventions, ReleaseRoutes};
use crate::outside::forge::error::Cause;
use crate::outside::forge::pull_cache::PullCache;
use crate::outside::forge::sender::Credential;

const API_PATH: &str = "/api/v4";

pub struct GitLabConventions;

impl Conventions for GitLabConventions {
    fn connect(&self, api: Api) -> Arc<dyn Forge> {
        Arc::new(GitLab {
            api,
            cache: PullCache::default(),
        })
    }

    fn default_api_root(&self, mut site: Url, _: &ClonePath) -> Url {
        // This host serves only SSH, on port 443.
        if site.host_str() == Some("altssh.gitlab.com") {
            // Setting a valid host on a URL that has one cannot fail.
            let _ = site.set_host(Some("gitlab.com"));
        }
        site.set_path(API_PATH);
        site
    }

    fn permission(&self, needs: Permission) -> &'static str {
        match needs {
            Permission::Merge => "the `api` scope, and a role that may merge into the base branch",
            _ => "the `api` scope, and the Developer role in this project",
        }
    }

    fn repository_path(&self, api_root: &Url, path: &ClonePath) -> String {
        let mut parts = outer_groups(api_root, path).to_vec();
        parts.push(path.owner);
        parts.push(path.name);
        project_api_path(&parts.join("/"))
    }

    fn login_header(&self, credential: &Credential) -> Option<(HeaderName, HeaderValue)> {
        let token = credential.secret.expose_secret().trim();
        let value = token.parse().ok()?;
        Some((HeaderName::from_static("private-token"), value))
    }

    fn commit_page(&self, commit: ObjectId) -> String {
        format!("/-/commit/{commit}")
    }

    fn line_page(&self, commit: ObjectId, path: &str, line: u32) -> String {
        format!("/-/blob/{commit}/{path}#L{line}")
    }

    fn release_routes(&self) -> Option<ReleaseRoutes> {
        Some(ReleaseRoutes {
            api_path: project_api_path,
            has_nested_groups: true,
            web_page: "-/releases",
        })
    }

    /// GitLab answers 401 to a user who may not merge.
    fn unusual_cause(&self, status: u16, message: &str, needs: Permission) -> Option<Cause> {
        if status == 401 && needs == Permission::Merge {
            return Some(Cause::Denied {
                message: message.into(),
                permission: self.permission(needs),
            });
        }
        None
    }
}

/// GitLab names a project by its whole path, `group/subgroup/name`, as one segment.
fn project_api_path(project_path: &str) -> String {
    format!("/projects/{}", encode_segment(project_path))
}

/// The folders of a clone address that are groups. An HTTP address may start with the path under
/// which GitLab itself is served. Groups nest, so only the API's root can tell where that ends.
fn outer_groups<'a>(api_root: &Url, path: &ClonePath<'a>) -> &'a [&'a str] {
    if !path.is_http {
        return path.folders;
    }
    let root_path = api_root.path().trim_end_matches('/');
    let served_under = root_path.strip_suffix(API_PATH).unwrap_or_default();
    let served_under: Vec<&str> = served_under
        .split('/')
        .filter(|part| !part.is_empty())
        .collect();
    if path.folders.starts_with(&served_under) {
        &path.folders[served_under.len()..]
    } else {
        path.folders
    }
}
