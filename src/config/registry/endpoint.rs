//! A registry entry's `endpoint`: the URL of a mirror that is asked in place of the image's host.

use std::str::FromStr;

use url::Url;

use crate::config::http_url::{self, HttpUrlError};

/// A mirror's URL, split at `/v2/`, where the registry API starts. `/v2/` is added if the URL lacks
/// it. With `https://mirror.example/v2/hub`, the registry client asks for `library/nginx` at
/// `https://mirror.example/v2/hub/library/nginx`.
#[derive(Debug, Clone)]
pub struct Endpoint {
    /// The root of the API. It ends in `/v2/`.
    pub api: Url,
    /// What goes before each repository's name. It is empty, or ends in `/`.
    pub namespace: String,
}

parsed_from_text!(
    Endpoint,
    "A URL: `https://mirror.example`, or `https://mirror.example/v2/PROJECT` for a project."
);

/// Why text is not an [`Endpoint`]. No variant holds the text, which may include a password.
#[derive(Debug, thiserror::Error)]
pub enum EndpointError {
    #[error("an endpoint is a URL; write it as `https://mirror.example`")]
    NotHttp(#[from] HttpUrlError),
    #[error("an endpoint holds no login; use `username` and `password`")]
    HasLogin,
    #[error("an endpoint has no `?` or `#` part; remove it")]
    HasQueryOrFragment,
}

impl FromStr for Endpoint {
    type Err = EndpointError;

    fn from_str(text: &str) -> Result<Self, EndpointError> {
        let mut api = http_url::parse(text)?;
        if http_url::has_login(&api) {
            return Err(EndpointError::HasLogin);
        }
        if api.query().is_some() || api.fragment().is_some() {
            return Err(EndpointError::HasQueryOrFragment);
        }
        let path = format!("{}/", api.path().trim_end_matches('/'));
        let (before_v2, namespace) = match path.split_once("/v2/") {
            Some(around_v2) => around_v2,
            None => (path.trim_end_matches('/'), ""),
        };
        api.set_path(&format!("{before_v2}/v2/"));
        Ok(Self {
            api,
            namespace: namespace.into(),
        })
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_endpoints_path_is_split_at_v2() {
        for (text, api, namespace) in [
            ("https://m.example", "https://m.example/v2/", ""),
            ("https://m.example/v2/", "https://m.example/v2/", ""),
            (
                "https://m.example/api/docker/",
                "https://m.example/api/docker/v2/",
                "",
            ),
            (
                "https://m.example/v2/hub/cache",
                "https://m.example/v2/",
                "hub/cache/",
            ),
        ] {
            let endpoint: Endpoint = text.parse().unwrap();
            assert_eq!(endpoint.api.as_str(), api);
            assert_eq!(endpoint.namespace, namespace);
        }
        for text in [
            "m.example",
            "m.example:5000",
            "oci://m.example",
            "https://a:b@m.example",
            "https://m.example?a",
        ] {
            assert!(text.parse::<Endpoint>().is_err(), "{text}");
        }
    }
}
