//! Chooses between HTTP and HTTPS for a registry, and remembers which of them works.

use std::sync::Mutex;

use reqwest::StatusCode;
use url::Url;

use crate::config::loopback::is_loopback;
use crate::config::registry::Registry;
use crate::outside::http::{self, Response};
use crate::outside::registry::locked;

/// The one or two URLs at which a registry's `/v2/` may be. The `Transport` asks it which to use.
pub struct ApiUrls {
    preferred: Url,
    /// The URL in the other scheme, if that is allowed too.
    fallback: Option<Url>,
    /// The URL that last answered. `None` until one has.
    confirmed: Mutex<Option<Url>>,
}

impl ApiUrls {
    /// `None` if no URL can be made from the host.
    pub fn new(host: &str, entry: Option<&Registry>) -> Option<Self> {
        if let Some(endpoint) = entry.and_then(|entry| entry.endpoint.as_ref()) {
            return Some(Self::in_order(endpoint.api.clone(), None));
        }
        let https = api_url("https", host)?;
        let allows_plain_http = entry.is_some_and(|entry| entry.insecure);
        Some(match api_url("http", host) {
            // Plain HTTP is the usual thing on loopback, and saves loading the system's CAs.
            Some(plain) if is_loopback(&plain) => Self::in_order(plain, Some(https)),
            Some(plain) if allows_plain_http => Self::in_order(https, Some(plain)),
            _ => Self::in_order(https, None),
        })
    }

    pub fn in_order(preferred: Url, fallback: Option<Url>) -> Self {
        Self {
            preferred,
            fallback,
            confirmed: Mutex::default(),
        }
    }

    /// The URL to try first.
    pub fn current(&self) -> Url {
        let confirmed = locked(&self.confirmed);
        confirmed.as_ref().unwrap_or(&self.preferred).clone()
    }

    /// Records that the registry has answered at this URL.
    pub fn confirm(&self, api: Url) {
        *locked(&self.confirmed) = Some(api);
    }

    /// True if `url` has the scheme, host and port of one of the API's URLs.
    pub fn has_origin_of(&self, url: &Url) -> bool {
        let has_same_origin = |api: &Url| api.origin() == url.origin();
        has_same_origin(&self.preferred) || self.fallback.as_ref().is_some_and(has_same_origin)
    }

    /// The URL in the other scheme, if there is one and the `outcome` at `tried` suggests that the
    /// scheme was wrong.
    pub fn alternative_after(
        &self,
        tried: &Url,
        outcome: &Result<Response, http::Error>,
    ) -> Option<&Url> {
        let fallback = self.fallback.as_ref()?;
        let is_confirmed = locked(&self.confirmed).as_ref() == Some(tried);
        let is_plain = tried.scheme() == "http";
        // A TLS server answers plain HTTP with 400, or hangs up. A plain server may leave a TLS
        // handshake unanswered.
        let seems_wrong = match outcome {
            Ok(response) => !is_confirmed && is_plain && response.status == StatusCode::BAD_REQUEST,
            Err(http::Error::Connection(_)) => true,
            Err(http::Error::Timeout(_)) => !is_confirmed && !is_plain,
            Err(_) => false,
        };
        if !seems_wrong {
            None
        } else if tried == fallback {
            Some(&self.preferred)
        } else {
            Some(fallback)
        }
    }
}

/// The URL of a host's `/v2/`. Docker Hub serves its API from another host than its images name.
pub fn api_url(scheme: &str, host: &str) -> Option<Url> {
    let api_host = match host {
        "docker.io" => "registry-1.docker.io",
        other => other,
    };
    Url::parse(&format!("{scheme}://{api_host}/v2/")).ok()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn plain_http_is_tried_only_on_loopback_or_when_allowed() {
        for (host, entry, preferred, fallback) in [
            ("docker.io", "", "https://registry-1.docker.io/v2/", None),
            ("10.0.0.1:5000", "", "https://10.0.0.1:5000/v2/", None),
            (
                "a.example",
                "{host: '*', insecure: true}",
                "https://a.example/v2/",
                Some("http://a.example/v2/"),
            ),
            (
                "localhost:5000",
                "",
                "http://localhost:5000/v2/",
                Some("https://localhost:5000/v2/"),
            ),
            (
                "localhost",
                "{host: '*', endpoint: 'https://localhost'}",
                "https://localhost/v2/",
                None,
            ),
        ] {
            let entries: Vec<Registry> = serde_yaml::from_str(&format!("[{entry}]")).unwrap();
            let urls = ApiUrls::new(host, entries.first()).unwrap();
            assert_eq!(urls.preferred.as_str(), preferred);
            assert_eq!(urls.fallback.as_ref().map(Url::as_str), fallback);
        }
    }
}
