//! Requests and responses, held whole. Neither is `Debug`, since both carry secrets.

use std::time::Duration;

use base64::Engine;
use chrono::{DateTime, Utc};
use reqwest::header::{AsHeaderName, HeaderMap, HeaderValue};
use reqwest::{Method, StatusCode};
use url::Url;

/// The `limit` of a request whose successful response is wanted only for its status and headers.
pub const NO_BODY: usize = 0;

#[derive(Clone)]
pub struct Request {
    pub method: Method,
    pub url: Url,
    pub headers: HeaderMap,
    pub body: Option<String>,
    /// The most bytes that a successful response may have.
    pub limit: usize,
}

pub struct Response {
    pub url: Url,
    pub status: StatusCode,
    pub headers: HeaderMap,
    /// Only its start, if the status is not a success.
    pub body: Vec<u8>,
}

impl Request {
    pub fn new(method: Method, url: Url, limit: usize) -> Self {
        Self {
            method,
            url,
            headers: HeaderMap::new(),
            body: None,
            limit,
        }
    }
}

impl Response {
    pub fn header(&self, name: impl AsHeaderName) -> Option<&str> {
        self.headers
            .get(name)?
            .to_str()
            .ok()
            .map(str::trim)
            .filter(|value| !value.is_empty())
    }

    /// `Content-Type` without its parameters.
    pub fn media_type(&self) -> Option<&str> {
        self.header("content-type")?
            .split(';')
            .next()
            .map(str::trim)
    }

    /// How long the server asks us to wait. A date counts from the server's own clock, if it shows it.
    pub fn retry_after(&self) -> Option<Duration> {
        let value = self.header("retry-after")?;
        if let Ok(seconds) = value.parse::<f64>() {
            return Duration::try_from_secs_f64(seconds.min(u32::MAX.into()))
                .ok()
                .filter(|_| !seconds.is_nan());
        }
        let date = |text| {
            DateTime::parse_from_rfc2822(text)
                .ok()
                .map(|date| date.to_utc())
        };
        let now = self.header("date").and_then(date).unwrap_or_else(Utc::now);
        Some((date(value)? - now).to_std().unwrap_or_default())
    }
}

/// There is none if the token holds a character that cannot go in a header.
pub fn bearer_authorization(token: &str) -> Option<HeaderValue> {
    sensitive(format!("Bearer {token}"))
}

pub fn basic_authorization(username: &str, password: &str) -> Option<HeaderValue> {
    sensitive(format!(
        "Basic {}",
        base64::prelude::BASE64_STANDARD.encode(format!("{username}:{password}"))
    ))
}

fn sensitive(text: String) -> Option<HeaderValue> {
    let mut value = HeaderValue::try_from(text).ok()?;
    value.set_sensitive(true);
    Some(value)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn retry_after_is_seconds_or_a_date() {
        for (value, seconds) in [
            ("2", Some(2)),
            ("99999999999999999999999", Some(u32::MAX.into())),
            ("Wed, 21 Oct 2015 07:28:30 GMT", Some(30)),
            ("Wed, 21 Oct 2015 07:00:00 GMT", Some(0)),
            ("-1", None),
            ("NaN", None),
            ("soon", None),
        ] {
            let mut headers = HeaderMap::new();
            headers.insert(
                "date",
                HeaderValue::from_static("Wed, 21 Oct 2015 07:28:00 GMT"),
            );
            headers.insert("retry-after", HeaderValue::from_static(value));
            let url = Url::parse("https://registry.example").unwrap();
            let response = Response {
                url,
                status: StatusCode::TOO_MANY_REQUESTS,
                headers,
                body: Vec::new(),
            };
            assert_eq!(
                response.retry_after(),
                seconds.map(Duration::from_secs),
                "{value}"
            );
        }
    }
}
