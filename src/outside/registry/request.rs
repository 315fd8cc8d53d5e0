//! Builds the requests to a registry and to the services that issue its logins.

use reqwest::Method;
use reqwest::header::{ACCEPT, AUTHORIZATION, CONTENT_TYPE, HeaderMap, HeaderValue};
use url::{Url, form_urlencoded};

use crate::outside::http::Request;

/// The most bytes that the response from `/v2/` itself may have.
const MAX_ROOT_BYTES: usize = 1 << 20;

/// A request for `/v2/<repository>/<section>/<item>`. A `Repository` builds it, and each attempt
/// turns it into an HTTP request anew.
#[derive(Debug, Clone)]
pub struct ApiRequest<'a> {
    pub method: Method,
    pub repository: &'a str,
    /// The part of the API, such as `manifests`. Each may need a token scope of its own.
    pub section: &'static str,
    /// What follows the section in the path, such as a tag or a digest.
    pub item: &'a str,
    pub page: Option<&'a Page>,
    pub accept: &'a HeaderValue,
    /// Further headers, such as those of a conditional request.
    pub headers: Option<&'a HeaderMap>,
    /// What a PUT sends.
    pub upload: Option<&'a Upload>,
    /// The most bytes that the response may have.
    pub max_bytes: usize,
    /// See [`Request::spool`].
    pub spool: Option<&'a std::sync::Arc<std::fs::File>>,
}

/// A manifest that is sent to a registry.
#[derive(Debug)]
pub struct Upload {
    pub media_type: String,
    pub content: String,
}

/// Which page of a list is wanted.
#[derive(Debug, PartialEq, Eq)]
pub struct Page {
    /// The whole path of the page. `None` means the list's usual path.
    pub path: Option<String>,
    pub query: Option<String>,
}

impl ApiRequest<'_> {
    /// True for the download of a manifest, which is what Docker Hub counts as a pull.
    pub fn is_pull(&self) -> bool {
        self.method == Method::GET && self.section == "manifests"
    }

    /// What a token must allow for this request, or `None` if the request only reads.
    pub fn write_actions(&self) -> Option<&'static str> {
        match self.method {
            Method::PUT => Some("pull,push"),
            Method::DELETE => Some("pull,push,delete"),
            _ => None,
        }
    }

    /// The HTTP request for the registry whose `/v2/` is at `api`.
    pub fn to_http(&self, api: &Url, authorization: Option<&HeaderValue>) -> Request {
        let mut url = api.clone();
        match self.page.and_then(|page| page.path.as_ref()) {
            Some(path) => url.set_path(path),
            None => url.set_path(&format!(
                "{}{}/{}/{}",
                api.path(),
                self.repository,
                self.section,
                self.item
            )),
        }
        url.set_query(self.page.and_then(|page| page.query.as_deref()));

        let mut request = Request::new(self.method.clone(), url, self.max_bytes);
        request.headers = self.headers.cloned().unwrap_or_default();
        request.spool = self.spool.cloned();
        request.headers.insert(ACCEPT, self.accept.clone());
        if let Some(upload) = self.upload
            && let Ok(media_type) = HeaderValue::from_str(&upload.media_type)
        {
            request.headers.insert(CONTENT_TYPE, media_type);
            request.body = Some(upload.content.clone());
        }
        authorize(&mut request, authorization);
        request
    }
}

/// A request for `/v2/` itself, where a registry states which login it wants.
pub fn root_request(api: &Url, authorization: Option<&HeaderValue>) -> Request {
    let mut request = Request::new(Method::GET, api.clone(), MAX_ROOT_BYTES);
    authorize(&mut request, authorization);
    request
}

/// Sets the `Authorization` header, if there is one.
pub fn authorize(request: &mut Request, authorization: Option<&HeaderValue>) {
    if let Some(authorization) = authorization {
        request.headers.insert(AUTHORIZATION, authorization.clone());
    }
}

/// A POST with a form as its body, as OAuth services take it.
pub fn form_request(url: Url, fields: &[(&str, &str)], max_bytes: usize) -> Request {
    let mut form = form_urlencoded::Serializer::new(String::new());
    form.extend_pairs(fields);
    let content_type = HeaderValue::from_static("application/x-www-form-urlencoded");

    let mut request = Request::new(Method::POST, url, max_bytes);
    request.headers.insert(CONTENT_TYPE, content_type);
    request.body = Some(form.finish());
    request
}
