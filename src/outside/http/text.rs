//! Makes text from outside safe to put in a log line or an error.

use url::{Position, Url};

use crate::text::{clipped, is_unsafe_to_print};

/// The most characters of a server's message that are shown.
const LONGEST_QUOTE: usize = 300;

/// A URL without its user, password, query and fragment, any of which may be a secret.
pub fn redacted(url: &Url) -> String {
    format!("{}://{}{}", url.scheme(), host_and_port(url), url.path())
}

/// The URL's host, followed by its port unless that is the scheme's default.
pub fn host_and_port(url: &Url) -> &str {
    &url[Position::BeforeHost..Position::AfterPort]
}

/// A server's message as one short line, without control characters or any of the `secrets` that
/// the server was sent.
pub fn quotable(text: &str, secrets: &[&str]) -> String {
    let mut text = text.to_owned();
    for secret in secrets.iter().filter(|secret| !secret.is_empty()) {
        for spelling in spellings(secret) {
            text = text.replace(&spelling, "***");
        }
    }
    let words: Vec<&str> = text
        .split(|c: char| c.is_whitespace() || is_unsafe_to_print(c))
        .filter(|word| !word.is_empty())
        .collect();
    clipped(&words.join(" "), LONGEST_QUOTE)
}

/// The ways in which a server may write a secret when it echoes a request.
fn spellings(secret: &str) -> [String; 4] {
    let in_form: String = url::form_urlencoded::byte_serialize(secret.as_bytes()).collect();
    let in_url = in_form.replace('+', "%20");
    let quoted = serde_json::Value::from(secret).to_string();
    let in_json = quoted[1..quoted.len() - 1].to_owned();
    [in_form, in_url, in_json, secret.to_owned()]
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
