//! Where GitHub's API is, what it calls its permissions, and how it reports a rate limit.

use std::num::NonZeroUsize;
use std::sync::Arc;
use std::time::Duration;

use url::Url;

use super::GitHub;
use super::transport::OctocrabTransport;
use crate::outside::forge::Forge;
use crate::outside::forge::address::ClonePath;
use crate::outside::forge::api::Api;
use crate::outside::forge::call::Permission;
use crate::outside::forge::conventions::{Conventions, ReleaseRoutes};
use crate::outside::forge::error::Cause;
use crate::outside::forge::pull_cache::PullCache;
use crate::outside::forge::transport::Transport;
use crate::outside::http;

/// How long GitHub wants a client to wait after a rate limit that names no time.
pub const DEFAULT_RATE_LIMIT_WAIT: Duration = Duration::from_secs(61);

pub struct GitHubConventions;

impl Conventions for GitHubConventions {
    fn connect(&self, api: Api) -> Arc<dyn Forge> {
        Arc::new(GitHub {
            api,
            cache: PullCache::default(),
        })
    }

    fn default_api_root(&self, mut site: Url, _: &ClonePath) -> Url {
        if let Some(api_host) = cloud_api_host(&site)
            && site.set_host(Some(&api_host)).is_ok()
        {
            site.set_path("");
        } else {
            site.set_path("/api/v3");
        }
        site
    }

    fn permission(&self, needs: Permission) -> &'static str {
        match needs {
            Permission::Installation => {
                "the App installed on this repository, and `appId` must be its App ID"
            }
            Permission::Identity => "to belong to a user or an App",
            Permission::Read => {
                "`Pull requests: read` on this repository (a classic token: `repo`)"
            }
            Permission::Write | Permission::Discuss => {
                "`Pull requests: write` on this repository (a classic token: `repo`)"
            }
            Permission::Merge => {
                "`Contents: write` and `Pull requests: write` on this repository (a classic \
                 token: `repo`)"
            }
        }
    }

    fn most_writes_per_minute(&self) -> Option<NonZeroUsize> {
        NonZeroUsize::new(80)
    }

    /// GitHub may report a secondary rate limit only in its message, with no header.
    fn unusual_cause(&self, status: u16, message: &str, _: Permission) -> Option<Cause> {
        if matches!(status, 403 | 429) && message.to_lowercase().contains("rate limit") {
            return Some(Cause::RateLimited(DEFAULT_RATE_LIMIT_WAIT));
        }
        None
    }

    fn release_routes(&self) -> Option<ReleaseRoutes> {
        Some(ReleaseRoutes::USUAL)
    }

    fn transport(&self, client: http::Client) -> Box<dyn Transport> {
        Box::new(OctocrabTransport::new(client))
    }
}

/// The sites that GitHub runs have a separate host for their API. `None` means Enterprise Server,
/// which has its API on the site's own host.
fn cloud_api_host(site: &Url) -> Option<String> {
    match site.host_str()? {
        "github.com" | "www.github.com" | "ssh.github.com" => Some("api.github.com".into()),
        host if host.ends_with(".ghe.com") => Some(format!("api.{host}")),
        _ => None,
    }
}
