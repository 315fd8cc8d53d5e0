//! One request to a forge, and what its answer means.

use std::time::Duration;

use chrono::{DateTime, Utc};
use reqwest::Method;
use serde_json::Value;

use super::error::Cause;
use crate::config::forge::Kind;
use crate::outside::http::{Response, quotable};

/// No forge counts requests over a longer time, so a later reset is a wrong clock.
const LONGEST_WAIT: Duration = Duration::from_secs(60 * 60);

#[derive(Clone)]
pub struct Call {
    /// Completes "cannot …".
    pub action: &'static str,
    pub needs: Permission,
    pub method: Method,
    /// Below the root of the API, already encoded.
    pub path: String,
    pub query: Vec<(&'static str, String)>,
    pub body: Option<Value>,
    /// Whether doing it twice is the same as doing it once.
    pub is_repeatable: bool,
}

#[derive(Debug, Clone, Copy)]
pub enum Permission {
    Identity,
    Read,
    Write,
    Discuss,
    Merge,
    /// Of a GitHub App itself, before it has a token.
    Installation,
}

impl Call {
    pub fn get(action: &'static str, path: String) -> Self {
        let (query, body) = Default::default();
        Self {
            action,
            needs: Permission::Read,
            method: Method::GET,
            path,
            query,
            body,
            is_repeatable: true,
        }
    }

    /// A write that sets something, and so can be sent again.
    pub fn set(action: &'static str, method: Method, path: String, body: Value) -> Self {
        let body = Some(body).filter(|body| !body.is_null());
        Self {
            needs: Permission::Write,
            method,
            body,
            ..Self::get(action, path)
        }
    }

    /// A write that makes something, and so is sent once.
    pub fn make(action: &'static str, path: String, body: Value) -> Self {
        Self {
            is_repeatable: false,
            ..Self::set(action, Method::POST, path, body)
        }
    }

    pub fn needing(self, needs: Permission) -> Self {
        Self { needs, ..self }
    }

    pub fn with(mut self, name: &'static str, value: impl ToString) -> Self {
        self.query.push((name, value.to_string()));
        self
    }
}

/// Why `response` is not a success, if it is not. `secrets` are what the server was sent.
pub fn failure(kind: Kind, call: &Call, response: &Response, secrets: &[&str]) -> Option<Cause> {
    let status = response.status;
    if status.is_success() {
        return None;
    }
    let words = match quotable(&message(&response.body), secrets) {
        said if said.is_empty() => format!("HTTP {status}"),
        said => format!("HTTP {}: {said}", status.as_u16()),
    };
    let (dialect, status) = (kind.dialect(), status.as_u16());
    let permission = dialect.permission(call.needs);
    if let Some(wait) = asked_wait(response).filter(|_| matches!(status, 403 | 429 | 503)) {
        return Some(Cause::RateLimited(wait));
    }
    Some(dialect.unusual_cause(status, &words, call.needs).unwrap_or_else(|| match status {
        429 => Cause::RateLimited(Duration::from_secs(1)),
        300..=399 => Cause::Other(format!(
            "it answered with a redirect ({words}); if the repository has moved, change `url`, or else check `forge.api`"
        )),
        401 => Cause::BadCredential(words),
        403 => Cause::Denied { words, permission },
        404 => Cause::NotFound { words, permission },
        408 | 500.. => Cause::Unanswered(words),
        _ => Cause::Refused { status, words },
    }))
}

/// Whole seconds, rounded up.
pub fn asked_wait(response: &Response) -> Option<Duration> {
    let header = |name: &str| {
        response
            .header(format!("x-{name}"))
            .or_else(|| response.header(name))
    };
    let until_reset = || {
        let reset: i64 = header("ratelimit-remaining")
            .filter(|left| *left == "0")
            .and(header("ratelimit-reset"))?
            .parse()
            .ok()?;
        let date = response
            .header("date")
            .and_then(|date| DateTime::parse_from_rfc2822(date).ok());
        let now = date.map_or_else(|| Utc::now().timestamp(), |date| date.timestamp());
        Some(Duration::from_secs(
            reset.saturating_sub(now).max(1).unsigned_abs(),
        ))
    };
    let wait = response
        .retry_after()
        .or_else(until_reset)?
        .min(LONGEST_WAIT);
    Some(Duration::from_secs(
        wait.as_secs() + u64::from(wait.subsec_nanos() > 0),
    ))
}

/// The words of an error in any of the forges' shapes. A page of HTML has none.
fn message(body: &[u8]) -> String {
    fn collect(value: &Value, words: &mut Vec<String>) {
        match value {
            Value::String(text) => words.push(text.clone()),
            Value::Array(items) => items.iter().for_each(|item| collect(item, words)),
            Value::Object(fields) => match fields.get("message") {
                Some(message) => collect(message, words),
                None => words.push(value.to_string()),
            },
            _ => {}
        }
    }
    let (answer, mut words) = (
        serde_json::from_slice::<Value>(body).unwrap_or_default(),
        Vec::new(),
    );
    for said in ["message", "errors", "error", "error_description"]
        .into_iter()
        .filter_map(|key| answer.get(key))
    {
        collect(said, &mut words);
    }
    words.join("; ")
}

#[cfg(test)]
mod tests {
    use super::*;

    fn judged(kind: Kind, status: u16, headers: &[(&'static str, &str)], body: &str) -> String {
        let response = Response {
            url: "https://forge.example".parse().unwrap(),
            status: status.try_into().unwrap(),
            headers: headers
                .iter()
                .map(|(name, value)| (name.parse().unwrap(), value.parse().unwrap()))
                .collect(),
            body: body.into(),
        };
        failure(
            kind,
            &Call::make("try", String::new(), Value::Null),
            &response,
            &["s3cret"],
        )
        .unwrap()
        .to_string()
    }

    #[test]
    fn a_403_is_a_rate_limit_only_when_it_says_so() {
        let date = ("date", "Thu, 01 Jan 1970 00:01:00 GMT");
        for (headers, body, words) in [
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
            let said = judged(Kind::Github, 403, &headers, body);
            assert!(said.contains(words), "{said}");
        }
    }

    #[test]
    fn an_errors_words_are_quoted_in_any_shape_without_the_token() {
        for (body, words) in [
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
            let said = judged(Kind::Gitlab, 422, &[], body);
            assert!(said.contains(words), "{said}");
        }
    }
}
