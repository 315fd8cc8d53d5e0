//! What went wrong, in words, and whether asking again could help.

use std::time::Duration;

use reqwest::StatusCode;
use serde_json::Value;

use crate::failure::{Classified, ErrorKind};
use crate::outside::http::{self, Response, quotable};

/// Why a question has no answer. Each message names the host, the cause and the next step.
#[derive(Debug, Clone, PartialEq, Eq, thiserror::Error)]
pub enum Error {
    /// No response came.
    #[error("{0}")]
    Unreachable(String),
    /// The server says that it has failed.
    #[error("{0}")]
    Unavailable(String),
    #[error("{0}")]
    RateLimited(String),
    /// The login is missing, wrong or not enough.
    #[error("{0}")]
    Denied(String),
    /// The config forbids the request, or lacks something for it.
    #[error("{0}")]
    Config(String),
    /// The answer is not one that we can trust.
    #[error("{0}")]
    Invalid(String),
}

impl Classified for Error {
    fn kind(&self) -> ErrorKind {
        match self {
            Self::Unreachable(_) | Self::Unavailable(_) | Self::RateLimited(_) => {
                ErrorKind::Passing
            }
            Self::Denied(_) | Self::Config(_) | Self::Invalid(_) => ErrorKind::Lasting,
        }
    }
}

impl Error {
    /// The same kind of error, with a remark after it.
    pub(super) fn noting(mut self, remark: &str) -> Self {
        let (Self::Unreachable(message)
        | Self::Unavailable(message)
        | Self::RateLimited(message)
        | Self::Denied(message)
        | Self::Config(message)
        | Self::Invalid(message)) = &mut self;
        message.push_str(&format!(" ({remark})"));
        self
    }
}

/// How one attempt failed.
#[derive(Debug, Clone)]
pub enum Fault {
    /// No response came, but one may next time.
    Silent(Error),
    /// The server says that it cannot answer now, and perhaps for how long.
    Busy(Error, Option<Duration>),
    /// The password itself is turned down. Trying it for every image could get the account locked.
    WrongLogin(Error),
    /// Asking again would change nothing.
    Lasting(Error),
}

impl From<Error> for Fault {
    fn from(error: Error) -> Self {
        Self::Lasting(error)
    }
}

impl Fault {
    pub fn into_error(self) -> Error {
        let (Self::Silent(error)
        | Self::Busy(error, _)
        | Self::WrongLogin(error)
        | Self::Lasting(error)) = self;
        error
    }

    /// `server` says who was asked.
    pub fn of_request(server: &str, error: &http::Error) -> Self {
        let say = |next_step: &str| format!("{server}: {error}; {next_step}");
        match error {
            http::Error::Timeout(_) => Self::Silent(Error::Unreachable(say(
                "check that it is up, or raise `timeout` under `registries`",
            ))),
            http::Error::Connection(_) => Self::Silent(Error::Unreachable(say(
                "check the name, the network and any proxy (plain HTTP needs `insecure: true` under `registries`)",
            ))),
            http::Error::Certificate(_) => {
                Error::Config(say("if its CA is a private one, name it in `caFile`")).into()
            }
            http::Error::Setup(_) => Error::Config(say(
                "check `caFile`, `clientCert` and the system's CA certificates",
            ))
            .into(),
            http::Error::Local(_) => Error::Config(say(
                "to allow it, add a `registries` entry with exactly that `host` and port",
            ))
            .into(),
            http::Error::TooLarge(_) => Error::Invalid(say("check what was pushed there")).into(),
        }
    }

    /// The fault in a response that may be different next time.
    pub fn if_busy(server: &str, response: &Response) -> Option<Self> {
        let wait = response.retry_after();
        let error = match response.status.as_u16() {
            429 => {
                let allowance = allowance(response)
                    .map(|text| format!(" of {text}"))
                    .unwrap_or_default();
                Error::RateLimited(format!(
                    "{server}: rate limit{allowance} reached, {}; log in, ask less often, or use a mirror as `endpoint`",
                    said(response)
                ))
            }
            408 | 500 | 502..=504 | 520..=524 => Error::Unavailable(format!(
                "{server} answered {}; check the registry's health",
                said(response)
            )),
            _ => return None,
        };
        Some(Self::Busy(error, wait))
    }
}

/// Docker Hub's `ratelimit-limit: 100;w=21600`, in words.
fn allowance(response: &Response) -> Option<String> {
    let (pulls, window) = response.header("ratelimit-limit")?.split_once(";w=")?;
    let window = crate::config::Duration::from_secs(window.parse().ok()?);
    Some(format!("{} pulls in {window}", pulls.parse::<u64>().ok()?))
}

pub fn unexpected(server: &str, response: &Response) -> Error {
    Error::Invalid(format!(
        "{server} answered {}; check the image's name, and that this is a registry",
        said(response)
    ))
}

pub fn is_denial(status: StatusCode) -> bool {
    matches!(status, StatusCode::UNAUTHORIZED | StatusCode::FORBIDDEN)
}

pub fn is_web_page(response: &Response) -> bool {
    let start = response
        .body
        .trim_ascii_start()
        .iter()
        .take(9)
        .map(u8::to_ascii_lowercase)
        .collect::<Vec<_>>();
    start.starts_with(b"<html") || start.starts_with(b"<!doctype")
}

/// Replaces a failed response's body with the server's words, less the `secrets` that it may have echoed.
pub fn scrub(response: &mut Response, secrets: &[&str]) {
    if !response.status.is_success() {
        response.body = quotable(&words(&response.body), secrets).into_bytes();
    }
}

/// The status and the server's own words.
pub fn said(response: &Response) -> String {
    let status = format!(
        "{} {}",
        response.status.as_u16(),
        response.status.canonical_reason().unwrap_or_default()
    );
    match quotable(&words(&response.body), &[]) {
        _ if is_web_page(response) => format!("{} with a web page", status.trim()),
        words if words.is_empty() => status.trim().into(),
        words => format!("{} ({words})", status.trim()),
    }
}

fn words(body: &[u8]) -> String {
    let json: Value = serde_json::from_slice(body).unwrap_or_default();
    let fields = |object: &Value| {
        let keys = [
            "code",
            "__type",
            "error",
            "message",
            "error_description",
            "details",
        ];
        keys.iter()
            .filter_map(|key| object.get(key)?.as_str())
            .collect::<Vec<_>>()
            .join(": ")
    };
    let known = match json.get("errors").and_then(Value::as_array) {
        Some(errors) => errors.iter().map(fields).collect::<Vec<_>>().join(", "),
        None => fields(
            json.get("error")
                .filter(|inner| inner.is_object())
                .unwrap_or(&json),
        ),
    };
    let text = String::from_utf8_lossy(body);
    // Amazon's STS and S3 answer in XML.
    let element = |name: &str| Some(text.split_once(&format!("<{name}>"))?.1.split_once('<')?.0);
    match element("Code").zip(element("Message")) {
        _ if !known.is_empty() => known,
        Some((code, message)) => format!("{code}: {message}"),
        None => text.into(),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn response(status: u16, body: &str) -> Response {
        let (url, status) = (
            "https://registry.example".parse().unwrap(),
            status.try_into().unwrap(),
        );
        Response {
            url,
            status,
            headers: Default::default(),
            body: body.into(),
        }
    }

    #[test]
    fn the_servers_words_are_found_in_each_kind_of_body() {
        for (body, words) in [
            (
                r#"{"errors": [{"code": "DENIED", "message": "no\nway"}]}"#,
                "403 Forbidden (DENIED: no way)",
            ),
            (
                r#"{"details": "wrong password"}"#,
                "403 Forbidden (wrong password)",
            ),
            (
                r#"{"error": {"code": 403, "message": "no role"}}"#,
                "403 Forbidden (no role)",
            ),
            (
                "<Error><Code>Denied</Code><Message>no role</Message></Error>",
                "403 Forbidden (Denied: no role)",
            ),
            ("go away\n", "403 Forbidden (go away)"),
            (
                "\n<!DOCTYPE html><p>Sign in",
                "403 Forbidden with a web page",
            ),
            ("", "403 Forbidden"),
        ] {
            assert_eq!(said(&response(403, body)), words);
        }
    }

    #[test]
    fn a_rate_limit_states_docker_hubs_allowance() {
        let mut limited = response(429, "");
        limited
            .headers
            .insert("ratelimit-limit", "100;w=21600".parse().unwrap());
        let Some(Fault::Busy(error, None)) = Fault::if_busy("docker.io", &limited) else {
            panic!()
        };
        assert!(
            error
                .to_string()
                .starts_with("docker.io: rate limit of 100 pulls in 6h reached"),
            "{error}"
        );
    }
}
