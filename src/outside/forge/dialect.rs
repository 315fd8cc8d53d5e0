//! What sets one forge's API apart below its calls. Each default is the most common way.

use std::sync::Arc;

use futures::future::BoxFuture;
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use secrecy::ExposeSecret;
use url::Url;

use super::Forge;
use super::api::Api;
use super::call::Permission;
use super::error::Cause;
use super::place::{ClonePath, encoded};
use super::wire::Credential;
use crate::outside::http::{self, Client, Reach, Request, Response};

pub type Sending<'a> = BoxFuture<'a, Result<Response, http::Error>>;

pub trait Dialect: Sync {
    fn name(&self) -> &'static str;

    fn connect(&self, api: Api) -> Arc<dyn Forge>;

    /// Turns the address of the forge's site into the usual root of its API.
    fn move_to_api(&self, site: &mut Url, path: &ClonePath);

    /// Completes "the credential needs …".
    fn permission(&self, needs: Permission) -> &'static str;

    /// The repository's path below the root of the API.
    fn repository(&self, _api: &Url, path: &ClonePath) -> String {
        format!("/repos/{}/{}", encoded(path.owner), encoded(path.name))
    }

    /// The header that logs in. There is none if the secret cannot go in one.
    fn login(&self, credential: &Credential) -> Option<(HeaderName, HeaderValue)> {
        bearer(credential)
    }

    /// The parameter that sets the size of a page, and the most that it takes.
    fn page_size(&self) -> (&'static str, usize) {
        ("per_page", 100)
    }

    /// What a failure means, where that is not what its status usually does.
    fn unusual_cause(&self, _status: u16, _words: &str, _needs: Permission) -> Option<Cause> {
        None
    }

    fn send<'a>(&self, client: &'a Client, request: &'a Request) -> Sending<'a> {
        Box::pin(client.send(request, Reach::Anywhere))
    }
}

pub fn bearer(credential: &Credential) -> Option<(HeaderName, HeaderValue)> {
    Some((
        AUTHORIZATION,
        http::bearer_authorization(credential.secret.expose_secret().trim())?,
    ))
}
