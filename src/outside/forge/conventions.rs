//! The facts about a forge's API that the shared code needs in order to call it.

use std::num::NonZeroUsize;
use std::sync::Arc;

use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use secrecy::ExposeSecret;
use url::Url;

use super::Forge;
use super::address::{ClonePath, encode_segment};
use super::api::Api;
use super::call::Permission;
use super::error::Cause;
use super::sender::Credential;
use super::transport::Transport;
use crate::history::ObjectId;
use crate::outside::http;

/// How one kind of forge addresses, authenticates and pages its API. Each forge implements this on
/// a unit struct, and overrides a default only where it differs from the most common way.
pub trait Conventions: Sync {
    /// Creates the [`Forge`] that makes its requests through `api`.
    fn connect(&self, api: Api) -> Arc<dyn Forge>;

    /// The usual root of the API for a forge whose web site is at `site`.
    fn default_api_root(&self, site: Url, path: &ClonePath) -> Url;

    /// The root of the API, if `forge.api` is `configured`.
    fn configured_api_root(&self, configured: Url) -> Url {
        configured
    }

    /// The words that complete "the credential needs …", in the forge's own terms.
    fn permission(&self, needs: Permission) -> &'static str;

    /// The repository's path below the root of the API.
    fn repository_path(&self, _api_root: &Url, path: &ClonePath) -> String {
        let owner = encode_segment(path.owner);
        let name = encode_segment(path.name);
        format!("/repos/{owner}/{name}")
    }

    /// The header that logs in, or `None` if the secret cannot go in a header.
    fn login_header(&self, credential: &Credential) -> Option<(HeaderName, HeaderValue)> {
        bearer_header(credential)
    }

    /// A header that every request needs, with its name in lower case.
    fn fixed_header(&self) -> Option<(&'static str, &'static str)> {
        None
    }

    /// A parameter that every request needs. A call may give it another value.
    fn default_parameter(&self) -> Option<(&'static str, &'static str)> {
        None
    }

    fn paging(&self) -> Paging {
        Paging::Numbered
    }

    fn page_size(&self) -> PageSize {
        PageSize {
            parameter: "per_page",
            most_items: 100,
            may_be_short: false,
        }
    }

    /// The most writes that the forge takes in a minute, if it has a limit that no header shows.
    fn most_writes_per_minute(&self) -> Option<NonZeroUsize> {
        None
    }

    /// What a failed response means, where that differs from the usual meaning of its status.
    fn unusual_cause(&self, _status: u16, _message: &str, _needs: Permission) -> Option<Cause> {
        None
    }

    /// The segments of the path of the repository's own page, below the forge's web site.
    fn web_path<'a>(&self, path: &ClonePath<'a>) -> Vec<&'a str> {
        [path.folders, &[path.owner, path.name]].concat()
    }

    /// The address of a commit's page, below the repository's own.
    fn commit_page(&self, commit: ObjectId) -> String {
        format!("/commit/{commit}")
    }

    /// The address of one line of a file in a commit, likewise. `path` is percent-encoded.
    fn line_page(&self, commit: ObjectId, path: &str, line: u32) -> String {
        format!("/blob/{commit}/{path}#L{line}")
    }

    /// Where the forge keeps a project's releases. `None` if it has none.
    fn release_routes(&self) -> Option<ReleaseRoutes> {
        None
    }

    /// What sends the requests. It must use the connections of `client`, which knows the CAs,
    /// proxies and deadline.
    fn transport(&self, client: http::Client) -> Box<dyn Transport> {
        Box::new(client)
    }
}

/// How a forge gives a list, and says where its next page starts.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Paging {
    /// Each page is a bare array, and `page` counts them from 1.
    Numbered,
    /// Each page is an object whose `next` is the URL of the following one.
    NextUrl,
    /// Each page is an object whose `nextPageStart` is the `start` of the following one.
    NextStart,
    /// Each page is an object, and `$skip` counts the items that came before it.
    Skip,
}

/// How to ask a forge for the largest pages that it gives.
pub struct PageSize {
    /// The query parameter that sets the size of a page.
    pub parameter: &'static str,
    pub most_items: usize,
    /// True if a page may have fewer items although it is not the last, with no header to say so.
    pub may_be_short: bool,
}

/// How to reach the releases of any project on a forge.
pub struct ReleaseRoutes {
    /// Gives the path below the root of the API for a project's path, or for the start of one.
    pub api_path: fn(&str) -> String,
    /// False if a project's path is always an owner and a name.
    pub has_nested_groups: bool,
    /// The web page that lists the releases, below the project's own.
    pub web_page: &'static str,
}

impl ReleaseRoutes {
    pub const USUAL: Self = Self {
        api_path: |project_path| format!("/repos/{project_path}"),
        has_nested_groups: false,
        web_page: "releases",
    };
}

/// `Authorization: Bearer …`, or `None` if the token cannot go in a header.
pub fn bearer_header(credential: &Credential) -> Option<(HeaderName, HeaderValue)> {
    let token = credential.secret.expose_secret().trim();
    let value = http::bearer_authorization(token)?;
    Some((AUTHORIZATION, value))
}
