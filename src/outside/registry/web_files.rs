//! Downloads a file from a web server, such as a chart repository, with the logins, guards and
//! retries that a registry at the same host and path would get.

use reqwest::header::{
    ACCEPT_ENCODING, ETAG, HeaderMap, HeaderValue, IF_MODIFIED_SINCE, IF_NONE_MATCH, LAST_MODIFIED,
};
use reqwest::{Method, StatusCode};
use serde::{Deserialize, Serialize};
use url::Url;

use super::blobs::ACCEPT_ANYTHING;
use super::error::Error;
use super::request::{ApiRequest, Page};
use super::response::{ResponseSummary, is_web_page};
use super::transport::check_referral;
use super::{HostKey, Registries};
use crate::outside::http::{Response, host_and_port, quotable, redacted};

/// Which file is wanted, and how.
pub struct WebFileRequest<'a> {
    pub url: &'a Url,
    /// The URL of the file that named this one, such as a repository's index. If a person named the
    /// file, this is its own URL.
    pub named_by: &'a Url,
    /// What the server said of the copy that the caller holds.
    pub validators: Option<&'a Validators>,
    /// True if the caller can take the content compressed with gzip.
    pub accepts_gzip: bool,
    pub max_bytes: usize,
    /// A file that takes the content, of which the response then has only the start.
    pub spool: Option<&'a std::sync::Arc<std::fs::File>>,
}

/// The headers by which a server can tell whether a file has changed.
#[derive(Debug, Clone, Default, PartialEq, Serialize, Deserialize)]
pub struct Validators {
    etag: Option<String>,
    last_modified: Option<String>,
}

/// What a web server holds at a URL.
pub enum WebFile {
    Content(Vec<u8>, Validators),
    /// The caller's copy is current.
    Unchanged,
    Absent,
}

/// Where the request for a URL goes.
struct Destination {
    entry_index: Option<usize>,
    /// The URL itself, or its counterpart at the entry's `endpoint`.
    url: Url,
    allows_plain_http: bool,
}

impl Registries {
    /// The login that is sent is that of the file's own host, never that of `named_by`.
    pub async fn web_file(&self, wanted: WebFileRequest<'_>) -> Result<WebFile, Error> {
        let destination = self.destination_of(wanted.url);
        let url = &destination.url;
        let shown_url = || quotable(&redacted(url), &[]);
        let referrer = self.destination_of(wanted.named_by).url;
        let allows_plain_http = destination.allows_plain_http;
        check_referral(&referrer, url, allows_plain_http, &self.local_addresses).map_err(
            |reason| Error::RefusedFileUrl {
                url: shown_url(),
                reason,
            },
        )?;

        let host = self.shared_host(HostKey {
            entry_index: destination.entry_index,
            api_host: host_and_port(url).into(),
            cloud_host: None,
            web_root: url.join("/").ok(),
        })?;
        let page = Page {
            path: Some(url.path().into()),
            query: url.query().map(String::from),
        };
        let (folder, _) = url.path().rsplit_once('/').unwrap_or_default();
        let headers = wanted.headers();
        let request = ApiRequest {
            method: Method::GET,
            repository: folder.trim_start_matches('/'),
            section: "files",
            item: "",
            page: Some(&page),
            accept: &ACCEPT_ANYTHING,
            headers: Some(&headers),
            upload: None,
            max_bytes: wanted.max_bytes,
            spool: wanted.spool,
        };
        let response = host.send(request).await?.response;
        match response.status {
            StatusCode::OK if !is_web_page(&response) => {
                let validators = Validators::of(&response);
                Ok(WebFile::Content(response.body, validators))
            }
            StatusCode::NOT_MODIFIED if wanted.validators.is_some() => Ok(WebFile::Unchanged),
            StatusCode::NOT_FOUND | StatusCode::GONE => Ok(WebFile::Absent),
            _ => Err(Error::NotAFile {
                url: shown_url(),
                response: ResponseSummary::of(&response),
            }),
        }
    }

    /// With the endpoint `https://mirror.example/base`, `https://charts.example/a/index.yaml` is
    /// asked for at `https://mirror.example/base/a/index.yaml`.
    fn destination_of(&self, url: &Url) -> Destination {
        let path = url.path().trim_start_matches('/');
        let mut patterns = self.entries.iter().map(|entry| &entry.config.host);
        let entry_index =
            patterns.position(|pattern| pattern.matches_host_and_path(host_and_port(url), path));
        let config = self.entry_at(entry_index).map(|entry| &entry.config);

        let mut destination = url.clone();
        if let Some(endpoint) = config.and_then(|config| config.endpoint.as_ref()) {
            let base = endpoint.api.path().strip_suffix("v2/").unwrap_or("/");
            destination = endpoint.api.clone();
            destination.set_path(&format!("{base}{}{path}", endpoint.namespace));
            destination.set_query(url.query());
        }
        Destination {
            entry_index,
            url: destination,
            allows_plain_http: config.is_some_and(|config| config.insecure),
        }
    }
}

impl WebFileRequest<'_> {
    fn headers(&self) -> HeaderMap {
        let mut headers = HeaderMap::new();
        if self.accepts_gzip {
            headers.insert(ACCEPT_ENCODING, HeaderValue::from_static("gzip"));
        }
        let Some(validators) = self.validators else {
            return headers;
        };
        // A time has only whole seconds, so it can miss a change that an ETag shows.
        let (name, value) = match &validators.etag {
            Some(etag) => (IF_NONE_MATCH, Some(etag)),
            None => (IF_MODIFIED_SINCE, validators.last_modified.as_ref()),
        };
        if let Some(Ok(value)) = value.map(HeaderValue::try_from) {
            headers.insert(name, value);
        }
        headers
    }
}

impl Validators {
    fn of(response: &Response) -> Self {
        Self {
            etag: response.header(ETAG).map(String::from),
            last_modified: response.header(LAST_MODIFIED).map(String::from),
        }
    }
}
