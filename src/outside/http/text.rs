//! Outside text, made fit for a log line or an error.

use url::Url;

use crate::text::{clipped, steers};

const LONGEST_QUOTE: usize = 300;

/// A URL without its user, password, query and fragment, any of which may be a secret.
pub fn redacted(url: &Url) -> String {
    format!(
        "{}://{}{}",
        url.scheme(),
        &url[url::Position::BeforeHost..url::Position::AfterPort],
        url.path()
    )
}

/// A server's words as one short line, without control characters or any of the `secrets` that it was sent.
pub fn quotable(text: &str, secrets: &[&str]) -> String {
    let mut text = text.to_owned();
    for secret in secrets.iter().filter(|secret| !secret.is_empty()) {
        let in_form: String = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
        let in_json = serde_json::Value::from(*secret).to_string();
        for spelling in [
            in_form.as_str(),
            &in_form.replace('+', "%20"),
            &in_json[1..in_json.len() - 1],
            secret,
        ] {
            text = text.replace(spelling, "***");
        }
    }
    let words = text
        .split(|c: char| c.is_whitespace() || steers(c))
        .filter(|word| !word.is_empty());
    clipped(&words.collect::<Vec<_>>().join(" "), LONGEST_QUOTE)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_shown_url_has_no_login_or_query() {
        let url = Url::parse("https://bot:pw@store.example:8443/a/b?signature=s#f").unwrap();
        assert_eq!(redacted(&url), "https://store.example:8443/a/b");
    }

    #[test]
    fn a_quote_is_one_short_line_without_secrets() {
        assert_eq!(quotable(" no\r\n\x1b[31mway\u{202e} ", &[]), "no [31mway");
        assert_eq!(
            quotable(r#"a "b" a+%22b%22 a%20%22b%22 a \"b\""#, &["a \"b\"", ""]),
            "*** *** *** ***"
        );
        assert_eq!(
            quotable(&"é".repeat(999), &[]).chars().count(),
            LONGEST_QUOTE + 1
        );
    }
}
