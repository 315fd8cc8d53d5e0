//! Works out what a failed response means, from its status, headers and body.

use std::time::Duration;

use serde_json::Value;

use super::call::Permission;
use super::error::Cause;
use crate::config::forge::Kind;
use crate::outside::http::{Response, quotable};

/// No forge counts requests over a longer time, so a later reset comes from a wrong clock.
const LONGEST_WAIT: Duration = Duration::from_secs(60 * 60);
/// The wait after a 429 that names none.
const DEFAULT_WAIT: Duration = Duration::from_secs(1);
/// The keys under which the forges explain an error.
const MESSAGE_KEYS: [&str; 4] = ["message", "errors", "error", "error_description"];

/// Explains a `response` that is not a success, to a call that `needs` a permission. The `secrets`
/// that the forge was sent are removed from its message.
pub fn explain(forge: Kind, needs: Permission, response: &Response, secrets: &[&str]) -> Cause {
    let status = response.status.as_u16();
    if matches!(status, 403 | 429 | 503)
        && let Some(wait) = requested_wait(response)
    {
        return Cause::RateLimited(wait);
    }

    let message = status_and_message(response, secrets);
    let conventions = forge.conventions();
    if let Some(cause) = conventions.unusual_cause(status, &message, needs) {
        return cause;
    }
    let permission = conventions.permission(needs);
    match status {
        300..=399 => Cause::Redirected { message },
        401 => Cause::BadCredential { message },
        403 => Cause::Denied {
            message,
            permission,
        },
        404 => Cause::NotFound {
            message,
            permission,
        },
        429 => Cause::RateLimited(DEFAULT_WAIT),
        408 | 500.. => Cause::ServerFailed { message },
        _ => Cause::Refused { status, message },
    }
}

/// How long the response's headers ask us to wait, rounded up to whole seconds.
pub fn requested_wait(response: &Response) -> Option<Duration> {
    let wait = response
        .retry_after()
        .or_else(|| time_until_reset(response))?;
    let wait = wait.min(LONGEST_WAIT);
    if wait.subsec_nanos() == 0 {
        return Some(wait);
    }
    Some(Duration::from_secs(wait.as_secs() + 1))
}

/// The time until the rate limit is reset, if no request is left. It is at least a second.
fn time_until_reset(response: &Response) -> Option<Duration> {
    if rate_limit_header(response, "remaining")? != "0" {
        return None;
    }
    let reset: i64 = rate_limit_header(response, "reset")?.parse().ok()?;
    let now = response.server_time().timestamp();
    let seconds = reset.saturating_sub(now).max(1);
    Some(Duration::from_secs(seconds.unsigned_abs()))
}

/// GitHub starts the names of these headers with `X-`, and GitLab does not.
fn rate_limit_header<'a>(response: &'a Response, name: &str) -> Option<&'a str> {
    response
        .header(format!("x-ratelimit-{name}"))
        .or_else(|| response.header(format!("ratelimit-{name}")))
}

/// For example "HTTP 422: Validation Failed". A body that is not JSON, such as a page of HTML, is
/// not quoted.
fn status_and_message(response: &Response, secrets: &[&str]) -> String {
    let body: Value = serde_json::from_slice(&response.body).unwrap_or_default();
    let mut messages = Vec::new();
    for key in MESSAGE_KEYS {
        collect_messages(&body[key], &mut messages);
    }
    let message = quotable(&messages.join("; "), secrets);
    if message.is_empty() {
        format!("HTTP {}", response.status)
    } else {
        format!("HTTP {}: {message}", response.status.as_u16())
    }
}

/// A forge may write a message as text, as a list of messages, or as an object.
fn collect_messages(value: &Value, messages: &mut Vec<String>) {
    match value {
        Value::String(text) => messages.push(text.clone()),
        Value::Array(items) => {
            for item in items {
                collect_messages(item, messages);
            }
        }
        Value::Object(fields) => match fields.get("message") {
            Some(message) => collect_messages(message, messages),
            None => messages.push(value.to_string()),
        },
        Value::Null | Value::Bool(_) | Value::Number(_) => {}
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::failure::{Classified, ErrorKind};

    /// Explains a response to a write that was sent with the token `s3cret`.
    fn cause(forge: Kind, status: u16, headers: &[(&'static str, &str)], body: &str) -> Cause {
        let response = Response {
            url: "https://forge.example".parse().unwrap(),
            status: status.try_into().unwrap(),
            headers: headers
                .iter()
                .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
                .collect(),
            body: body.into(),
        };
        explain(forge, Permission::Write, &response, &["s3cret"])
    }

    #[test]
    fn a_403_is_a_rate_limit_only_when_it_says_so() {
        let date = ("date", "Thu, 01 Jan 1970 00:01:00 GMT");
        for (headers, body, expected) in [
            (vec![("retry-after", "7")], "", "for 7s"),
            (
                vec![
                    date,
                    ("x-ratelimit-remaining", "0"),
                    ("x-ratelimit-reset", "180"),
                ],
                "",
                "for 2m",
            ),
            (
                vec![
                    date,
                    ("ratelimit-remaining", "0"),
                    ("ratelimit-reset", "99999999999"),
                ],
                "",
                "for 1h",
            ),
            (
                vec![],
                r#"{"message": "You have exceeded a secondary rate limit."}"#,
                "for 1m 1s",
            ),
            (
                vec![("x-ratelimit-remaining", "9"), ("x-ratelimit-reset", "180")],
                "",
                "`Pull requests: write`",
            ),
        ] {
            let shown = cause(Kind::Github, 403, &headers, body).to_string();
            assert!(shown.contains(expected), "{shown}");
        }
    }

    #[test]
    fn an_errors_message_is_quoted_in_any_shape_without_the_token() {
        for (body, expected) in [
            (
                r#"{"message": "Failed", "errors": [{"message": "no s3cret"}]}"#,
                "(HTTP 422: Failed; no ***)",
            ),
            (
                r#"{"message": {"title": ["is long"]}}"#,
                r#"(HTTP 422: {"title":["is long"]})"#,
            ),
            (r#"{"message": ["a", "b"]}"#, "(HTTP 422: a; b)"),
            ("<html>s3cret", "(HTTP 422 Unprocessable Entity)"),
        ] {
            let shown = cause(Kind::Gitlab, 422, &[], body).to_string();
            assert!(shown.contains(expected), "{shown}");
        }
    }

    #[test]
    fn only_outages_and_rate_limits_are_passing() {
        for (status, kind) in [
            (301, ErrorKind::Lasting),
            (401, ErrorKind::Lasting),
            (403, ErrorKind::Lasting),
            (404, ErrorKind::Absent),
            (408, ErrorKind::Passing),
            (422, ErrorKind::Lasting),
            (429, ErrorKind::Passing),
            (502, ErrorKind::Passing),
        ] {
            assert_eq!(cause(Kind::Gitea, status, &[], "").kind(), kind, "{status}");
        }
        let rate_limit = cause(Kind::Github, 403, &[("retry-after", "7")], "");
        assert_eq!(rate_limit.kind(), ErrorKind::Passing);
    }
}
