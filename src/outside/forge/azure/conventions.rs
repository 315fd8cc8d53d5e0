//! Where the API of Azure DevOps is, how to log in to it, and what it calls its permissions.

use std::sync::Arc;

use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use secrecy::ExposeSecret;
use url::Url;

use super::Azure;
use crate::history::ObjectId;
use crate::outside::forge::Forge;
use crate::outside::forge::address::{ClonePath, encode_segment};
use crate::outside::forge::api::Api;
use crate::outside::forge::call::Permission;
use crate::outside::forge::conventions::{Conventions, PageSize, Paging, bearer_header};
use crate::outside::forge::pull_cache::PullCache;
use crate::outside::forge::sender::Credential;
use crate::outside::http::basic_authorization;

/// The version for the calls that Azure DevOps has only as a preview.
pub const PREVIEW_VERSION: &str = "7.1-preview.1";

/// The root of the API is the organization, which Azure DevOps Server calls a collection.
pub struct AzureConventions;

impl Conventions for AzureConventions {
    fn connect(&self, api: Api) -> Arc<dyn Forge> {
        Arc::new(Azure {
            api,
            cache: PullCache::default(),
        })
    }

    fn default_api_root(&self, mut site: Url, path: &ClonePath) -> Url {
        site.set_path(&path.folders.join("/"));
        site
    }

    fn permission(&self, _: Permission) -> &'static str {
        "the scope `Code (Read & write)`, and `Contribute to pull requests` for its user"
    }

    fn repository_path(&self, _: &Url, path: &ClonePath) -> String {
        let project = encode_segment(path.owner);
        let name = encode_segment(path.name);
        format!("/{project}/_apis/git/repositories/{name}")
    }

    /// A personal access token is the password of no user. A token from Microsoft Entra or from a
    /// pipeline is a JWT, which alone has dots.
    fn login_header(&self, credential: &Credential) -> Option<(HeaderName, HeaderValue)> {
        let token = credential.secret.expose_secret().trim();
        if token.contains('.') {
            return bearer_header(credential);
        }
        Some((AUTHORIZATION, basic_authorization("", token)?))
    }

    /// Without this, a wrong token gets a sign-in page with the status of a success.
    fn fixed_header(&self) -> Option<(&'static str, &'static str)> {
        Some(("x-tfs-fedauthredirect", "Suppress"))
    }

    fn default_parameter(&self) -> Option<(&'static str, &'static str)> {
        Some(("api-version", "7.1"))
    }

    fn paging(&self) -> Paging {
        Paging::Skip
    }

    fn page_size(&self) -> PageSize {
        PageSize {
            parameter: "$top",
            most_items: 100,
            may_be_short: false,
        }
    }

    fn web_path<'a>(&self, path: &ClonePath<'a>) -> Vec<&'a str> {
        [path.folders, &[path.owner, "_git", path.name]].concat()
    }

    fn line_page(&self, commit: ObjectId, path: &str, line: u32) -> String {
        let next_line = line.saturating_add(1);
        format!(
            "?path=/{path}&version=GC{commit}\
             &line={line}&lineEnd={next_line}&lineStartColumn=1&lineEndColumn=1"
        )
    }
}
