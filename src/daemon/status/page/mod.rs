//! Renders the status page.
//!
//! The server groups, filters and pages the sites, so the browser gets little however many there
//! are. `rows` does that, and this file fills the result into the template `page.html`. The style
//! `page.css` and the script `page.js` are written into the page itself.

mod rows;

use std::sync::LazyLock;

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{DateTime, Utc};
use minijinja::{Environment, Value, context};

use self::rows::Listing;
pub use self::rows::PageQuery;
use super::document::StatusDocument;
use crate::text::{counted, one_line};

const TEMPLATE: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

/// These three are in seconds.
const MINUTE: u64 = 60;
const HOUR: u64 = 60 * MINUTE;
const DAY: u64 = 24 * HOUR;

/// The `Content-Security-Policy` that lets the page's own style and script run, and nothing else.
pub fn security_policy() -> &'static str {
    static POLICY: LazyLock<String> = LazyLock::new(build_security_policy);
    &POLICY
}

fn build_security_policy() -> String {
    let style = BASE64_STANDARD.encode(digest(&SHA256, STYLE.as_bytes()));
    let script = BASE64_STANDARD.encode(digest(&SHA256, SCRIPT.as_bytes()));
    format!(
        "default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; \
         connect-src 'self'; img-src data:; form-action 'self'; base-uri 'none'"
    )
}

/// The page's HTML, with the sites that `query` asks for.
pub fn render(status: &StatusDocument, query: &PageQuery) -> Result<String, minijinja::Error> {
    let lines_of_warnings: Vec<Vec<&str>> = status
        .warnings
        .iter()
        .map(|warning| warning.lines().collect())
        .collect();
    let values = context! {
        style => Value::from_safe_string(STYLE.into()),
        script => Value::from_safe_string(SCRIPT.into()),
        version => env!("CARGO_PKG_VERSION"),
        role => status.role,
        leader => status.leader,
        dry_run => status.dry_run,
        warnings => lines_of_warnings,
        repositories => status.repositories,
        site_count => status.report.sites.len(),
        problem_count => status.report.problems.len(),
        filter => query,
        listing => Listing::new(&status.report, query),
    };
    template_engine(status.time).render_str(TEMPLATE, values)
}

/// The template engine, with the filters and tests that `page.html` uses.
fn template_engine(now: DateTime<Utc>) -> Environment<'static> {
    let mut engine = Environment::new();
    engine.set_trim_blocks(true);
    engine.set_lstrip_blocks(true);
    engine.set_formatter(|out, _state, value| Ok(out.write_str(&to_html(value))?));
    engine.add_filter("when", move |time: &str| match time.parse() {
        Ok(time) => relative_time(time, now),
        Err(_) => String::new(),
    });
    engine.add_filter("counted", |count: usize, noun: &str| counted(count, noun));
    engine.add_filter("short", shorten_hash);
    engine.add_test("web", is_web_url);
    engine
}

fn to_html(value: &Value) -> String {
    if value.is_none() {
        String::new()
    } else if value.is_safe() {
        value.to_string()
    } else {
        escape_html(&value.to_string())
    }
}

/// The template engine's own escaping also rewrites `/`, which would hide the names of images from
/// `curl | grep`.
fn escape_html(text: &str) -> String {
    one_line(text)
        .replace('&', "&amp;")
        .replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace('\'', "&#39;")
}

/// The first characters of a commit's id or of a digest, without a prefix such as `sha256:`.
fn shorten_hash(id: &str, length: usize) -> String {
    let hash = id.rsplit(':').next().unwrap_or(id);
    hash.chars().take(length).collect()
}

fn is_web_url(url: &str) -> bool {
    url.starts_with("https://") || url.starts_with("http://")
}

/// A time in words such as "5 s ago" or "in 3 days".
fn relative_time(time: DateTime<Utc>, now: DateTime<Utc>) -> String {
    let seconds = (time - now).num_seconds();
    if seconds == 0 {
        return "now".into();
    }
    let span = rounded_span(seconds.unsigned_abs());
    if seconds < 0 {
        format!("{span} ago")
    } else {
        format!("in {span}")
    }
}

fn rounded_span(seconds: u64) -> String {
    let rounded_to = |unit: u64| (seconds + unit / 2) / unit;
    if seconds < 90 {
        format!("{seconds} s")
    } else if seconds < 90 * MINUTE {
        format!("{} min", rounded_to(MINUTE))
    } else if seconds < 48 * HOUR {
        format!("{} h", rounded_to(HOUR))
    } else {
        format!("{} days", rounded_to(DAY))
    }
}

#[cfg(test)]
mod tests {
    use chrono::TimeDelta;

    use super::*;

    #[test]
    fn times_are_shown_in_round_numbers() {
        let now: DateTime<Utc> = "2026-01-01T00:00:00Z".parse().unwrap();
        for (seconds, expected) in [
            (0, "now"),
            (-5, "5 s ago"),
            (299, "in 5 min"),
            (-7000, "2 h ago"),
            (259_000, "in 3 days"),
        ] {
            let time = now + TimeDelta::seconds(seconds);
            assert_eq!(relative_time(time, now), expected);
        }
    }
}
