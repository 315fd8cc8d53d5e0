//! Where Bitbucket Data Center's API is, how to log in to it, and what it calls its permissions.

use std::sync::Arc;

use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use secrecy::ExposeSecret;
use url::Url;

use super::DataCenter;
use crate::history::ObjectId;
use crate::outside::forge::Forge;
use crate::outside::forge::address::{ClonePath, encode_segment};
use crate::outside::forge::api::Api;
use crate::outside::forge::call::Permission;
use crate::outside::forge::conventions::{Conventions, PageSize, Paging, bearer_header};
use crate::outside::forge::error::Cause;
use crate::outside::forge::pull_cache::PullCache;
use crate::outside::forge::sender::Credential;
use crate::outside::http::basic_authorization;

/// The user in every SSH address, who has no account.
const SSH_USER: &str = "git";

/// The root of the API is `/rest`, because builds have an API of their own beside `/rest/api`.
pub struct DataCenterConventions;

impl Conventions for DataCenterConventions {
    fn connect(&self, api: Api) -> Arc<dyn Forge> {
        Arc::new(DataCenter {
            api,
            cache: PullCache::default(),
        })
    }

    fn default_api_root(&self, mut site: Url, path: &ClonePath) -> Url {
        let mut segments = served_under(path).to_vec();
        segments.push("rest");
        site.set_path(&segments.join("/"));
        site
    }

    fn configured_api_root(&self, mut configured: Url) -> Url {
        let path = configured.path().trim_end_matches('/');
        let root = path.trim_end_matches("/api/1.0");
        let root = root.trim_end_matches("/api/latest").to_owned();
        configured.set_path(&root);
        configured
    }

    fn permission(&self, _: Permission) -> &'static str {
        "`Repository write` on this repository"
    }

    fn repository_path(&self, _: &Url, path: &ClonePath) -> String {
        let project = encode_segment(path.owner);
        let name = encode_segment(path.name);
        format!("/api/1.0/projects/{project}/repos/{name}")
    }

    /// With a user name the secret may be a password. A project's or a repository's token has no
    /// user, and is taken only as a bearer token.
    fn login_header(&self, credential: &Credential) -> Option<(HeaderName, HeaderValue)> {
        match &credential.user {
            Some(user) if user != SSH_USER => {
                let secret = credential.secret.expose_secret();
                Some((AUTHORIZATION, basic_authorization(user, secret)?))
            }
            _ => bearer_header(credential),
        }
    }

    /// Without this, Bitbucket may take a write for a request that a web page has forged.
    fn fixed_header(&self) -> Option<(&'static str, &'static str)> {
        Some(("x-atlassian-token", "no-check"))
    }

    fn paging(&self) -> Paging {
        Paging::NextStart
    }

    fn page_size(&self) -> PageSize {
        PageSize {
            parameter: "limit",
            most_items: 100,
            may_be_short: false,
        }
    }

    /// Bitbucket answers 401 to a known user who lacks a permission.
    fn unusual_cause(&self, status: u16, message: &str, needs: Permission) -> Option<Cause> {
        if status == 401 && message.contains("not permitted") {
            return Some(Cause::Denied {
                message: message.into(),
                permission: self.permission(needs),
            });
        }
        None
    }

    /// A person's own repositories are in a project whose key is `~name`.
    fn web_path<'a>(&self, path: &ClonePath<'a>) -> Vec<&'a str> {
        let owner = match path.owner.strip_prefix('~') {
            Some(user) => ["users", user],
            None => ["projects", path.owner],
        };
        [served_under(path), &owner, &["repos", path.name]].concat()
    }

    fn commit_page(&self, commit: ObjectId) -> String {
        format!("/commits/{commit}")
    }

    fn line_page(&self, commit: ObjectId, path: &str, line: u32) -> String {
        format!("/browse/{path}?at={commit}#{line}")
    }
}

/// The folders under which Bitbucket itself is served. An HTTP address has `scm` after them.
fn served_under<'a>(path: &ClonePath<'a>) -> &'a [&'a str] {
    match path.folders {
        [before @ .., "scm"] => before,
        all => all,
    }
}
