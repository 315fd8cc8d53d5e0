//! The status page. The server groups, filters and pages, so the browser gets little however many sites there are.

mod rows;

use std::sync::LazyLock;

use aws_lc_rs::digest::{SHA256, digest};
use base64::prelude::{BASE64_STANDARD, Engine};
use chrono::{DateTime, Utc};
use minijinja::{Environment, Value, context};

pub use self::rows::Filter;
use self::rows::Listing;
use super::status::Status;
use crate::text::{counted, one_line};

const TEMPLATE: &str = include_str!("page.html");
const STYLE: &str = include_str!("page.css");
const SCRIPT: &str = include_str!("page.js");

/// Lets the page's own style and script run, and nothing else.
pub fn security_policy() -> &'static str {
    static POLICY: LazyLock<String> = LazyLock::new(|| {
        let [style, script] =
            [STYLE, SCRIPT].map(|text| BASE64_STANDARD.encode(digest(&SHA256, text.as_bytes())));
        format!(
            "default-src 'none'; style-src 'sha256-{style}'; script-src 'sha256-{script}'; connect-src 'self'; \
             img-src data:; form-action 'self'; base-uri 'none'"
        )
    });
    &POLICY
}

pub fn render(status: &Status, filter: &Filter) -> Result<String, minijinja::Error> {
    let (mut environment, now) = (Environment::new(), status.time);
    environment.set_trim_blocks(true);
    environment.set_lstrip_blocks(true);
    environment.set_formatter(|out, _, value| {
        let text = if value.is_none() {
            String::new()
        } else {
            value.to_string()
        };
        Ok(out.write_str(&if value.is_safe() {
            text
        } else {
            escaped(&text)
        })?)
    });
    environment.add_filter("when", move |time: &str| {
        time.parse()
            .map(|time| relative(time, now))
            .unwrap_or_default()
    });
    environment.add_filter("counted", |count: usize, noun: &str| counted(count, noun));
    environment.add_filter("short", |id: &str, length: usize| {
        id.rsplit(':')
            .next()
            .unwrap_or(id)
            .chars()
            .take(length)
            .collect::<String>()
    });
    environment.add_test("web", |url: &str| {
        url.starts_with("https://") || url.starts_with("http://")
    });
    let values = context! {
        style => Value::from_safe_string(STYLE.into()),
        script => Value::from_safe_string(SCRIPT.into()),
        version => env!("CARGO_PKG_VERSION"),
        role => status.role,
        leader => status.leader,
        dry_run => status.dry_run,
        warnings => status.warnings.iter().map(|warning| warning.lines().collect()).collect::<Vec<Vec<_>>>(),
        repositories => status.repositories,
        site_count => status.report.sites.len(),
        problem_count => status.report.problems.len(),
        filter => filter,
        listing => Listing::new(&status.report, filter),
    };
    environment.render_str(TEMPLATE, values)
}

/// The template engine's own escaping also rewrites `/`, which would hide image names from `curl | grep`.
fn escaped(text: &str) -> String {
    let text = one_line(text).replace('&', "&amp;");
    text.replace('<', "&lt;")
        .replace('>', "&gt;")
        .replace('"', "&quot;")
        .replace('\'', "&#39;")
}

fn relative(time: DateTime<Utc>, now: DateTime<Utc>) -> String {
    let seconds = (time - now).num_seconds();
    let span = match seconds.unsigned_abs() {
        0 => return "now".into(),
        span @ ..90 => format!("{span} s"),
        span @ ..5400 => format!("{} min", (span + 30) / 60),
        span @ ..172_800 => format!("{} h", (span + 1800) / 3600),
        span => format!("{} days", (span + 43_200) / 86_400),
    };
    if seconds < 0 {
        format!("{span} ago")
    } else {
        format!("in {span}")
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn times_are_told_in_round_words() {
        let now = Utc::now();
        for (seconds, words) in [
            (0, "now"),
            (-5, "5 s ago"),
            (299, "in 5 min"),
            (-7000, "2 h ago"),
            (259_000, "in 3 days"),
        ] {
            assert_eq!(
                relative(now + chrono::TimeDelta::seconds(seconds), now),
                words
            );
        }
    }
}
