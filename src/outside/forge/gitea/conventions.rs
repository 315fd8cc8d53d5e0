//! Where Gitea's API is, how to log in to it, and what it calls its permissions.

use std::sync::Arc;

use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use secrecy::ExposeSecret;
use url::Url;

use super::Gitea;
use crate::history::ObjectId;
use crate::outside::forge::Forge;
use crate::outside::forge::address::ClonePath;
use crate::outside::forge::api::Api;
use crate::outside::forge::call::Permission;
use crate::outside::forge::conventions::{Conventions, PageSize, ReleaseRoutes, bearer_header};
use crate::outside::forge::pull_cache::PullCache;
use crate::outside::forge::sender::Credential;
use crate::outside::http::basic_authorization;

pub struct GiteaConventions;

impl Conventions for GiteaConventions {
    fn connect(&self, api: Api) -> Arc<dyn Forge> {
        Arc::new(Gitea {
            api,
            cache: PullCache::default(),
        })
    }

    /// Owners do not nest, so any folders before the owner are the path under which Gitea is
    /// served.
    fn default_api_root(&self, mut site: Url, path: &ClonePath) -> Url {
        let mut segments = path.folders.to_vec();
        segments.push("api/v1");
        site.set_path(&segments.join("/"));
        site
    }

    fn permission(&self, needs: Permission) -> &'static str {
        match needs {
            Permission::Identity => "the `read:user` scope",
            Permission::Discuss => "the `write:issue` scope, and write access for its user",
            Permission::Merge => {
                "the `write:repository` scope, and a user who may merge into the base branch"
            }
            _ => "the `write:repository` scope, and write access for its user",
        }
    }

    /// With a user name the secret may be a password, which Gitea takes only as a basic login.
    fn login_header(&self, credential: &Credential) -> Option<(HeaderName, HeaderValue)> {
        let Some(user) = &credential.user else {
            return bearer_header(credential);
        };
        let value = basic_authorization(user, credential.secret.expose_secret())?;
        Some((AUTHORIZATION, value))
    }

    fn line_page(&self, commit: ObjectId, path: &str, line: u32) -> String {
        format!("/src/commit/{commit}/{path}#L{line}")
    }

    fn release_routes(&self) -> Option<ReleaseRoutes> {
        Some(ReleaseRoutes::USUAL)
    }

    fn page_size(&self) -> PageSize {
        PageSize {
            parameter: "limit",
            most_items: 50,
            // Gitea takes out what we may not see after it has cut the page, and an administrator
            // can make pages smaller.
            may_be_short: true,
        }
    }
}
