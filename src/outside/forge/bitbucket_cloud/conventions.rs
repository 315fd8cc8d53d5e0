//! Where Bitbucket Cloud's API is, how to log in to it, and what it calls its permissions.

use std::sync::Arc;
use std::time::Duration;

use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use secrecy::ExposeSecret;
use url::Url;

use super::BitbucketCloud;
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

/// Bitbucket counts requests over an hour, and need not say how long to wait.
const RATE_LIMIT_WAIT: Duration = Duration::from_secs(5 * 60);

pub struct CloudConventions;

impl Conventions for CloudConventions {
    fn connect(&self, api: Api) -> Arc<dyn Forge> {
        Arc::new(BitbucketCloud {
            api,
            cache: PullCache::default(),
        })
    }

    /// The token of a repository on any other host is not sent to Atlassian.
    fn default_api_root(&self, mut site: Url, _: &ClonePath) -> Url {
        let host = site.host_str().unwrap_or_default();
        if host == "bitbucket.org" || host.ends_with(".bitbucket.org") {
            // Setting a valid host on a URL that has one cannot fail.
            let _ = site.set_host(Some("api.bitbucket.org"));
        }
        site.set_path("/2.0");
        site
    }

    fn permission(&self, needs: Permission) -> &'static str {
        match needs {
            Permission::Identity => "the `read:user:bitbucket` scope",
            _ => {
                "`Pull requests: Write` (an API token: `read:pullrequest:bitbucket` and \
                 `write:pullrequest:bitbucket`)"
            }
        }
    }

    fn repository_path(&self, _: &Url, path: &ClonePath) -> String {
        let workspace = encode_segment(path.owner);
        let name = encode_segment(path.name);
        format!("/repositories/{workspace}/{name}")
    }

    /// An API token goes with its account's email address. Any other name is meant for git alone.
    fn login_header(&self, credential: &Credential) -> Option<(HeaderName, HeaderValue)> {
        match &credential.user {
            Some(email) if email.contains('@') => {
                let token = credential.secret.expose_secret().trim();
                Some((AUTHORIZATION, basic_authorization(email, token)?))
            }
            _ => bearer_header(credential),
        }
    }

    fn paging(&self) -> Paging {
        Paging::NextUrl
    }

    fn page_size(&self) -> PageSize {
        PageSize {
            parameter: "pagelen",
            most_items: 50,
            may_be_short: false,
        }
    }

    fn unusual_cause(&self, status: u16, _: &str, _: Permission) -> Option<Cause> {
        (status == 429).then_some(Cause::RateLimited(RATE_LIMIT_WAIT))
    }

    fn commit_page(&self, commit: ObjectId) -> String {
        format!("/commits/{commit}")
    }

    fn line_page(&self, commit: ObjectId, path: &str, line: u32) -> String {
        format!("/src/{commit}/{path}#lines-{line}")
    }
}
