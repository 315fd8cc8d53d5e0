//! Makes the words of libraries and servers safe to print in an error.

use std::error::Error as StdError;
use std::fmt;
use std::sync::Arc;

use crate::outside::http::quotable;

/// How many lines of a server's message are shown.
const MOST_LINES: usize = 12;

/// What lies behind a git [`Error`](super::Error): the words that the user is shown, and the error
/// of libgit2, the system or the HTTP client that they came from.
#[derive(Debug, Clone)]
pub struct Cause {
    text: String,
    original: Option<Arc<dyn StdError + Send + Sync>>,
}

impl Cause {
    /// Shows `text` in place of the words of `original`.
    pub fn new(text: impl Into<String>, original: impl StdError + Send + Sync + 'static) -> Self {
        Self {
            text: text.into(),
            original: Some(Arc::new(original)),
        }
    }

    /// For trouble that has no error behind it, or whose error may quote a secret.
    pub fn from_text(text: impl Into<String>) -> Self {
        Self {
            text: text.into(),
            original: None,
        }
    }

    /// Shows the error's own words.
    pub fn from_error(error: impl StdError + Send + Sync + 'static) -> Self {
        Self::new(error.to_string(), error)
    }

    /// Shows libgit2's message, without the class and code that its `Display` adds.
    pub fn from_libgit2(error: git2::Error) -> Self {
        Self::new(printable(error.message(), &[]), error)
    }
}

impl fmt::Display for Cause {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl StdError for Cause {
    fn source(&self) -> Option<&(dyn StdError + 'static)> {
        let original = self.original.as_deref()?;
        Some(original)
    }
}

/// A server's words as one bounded line, without colours or any of the `secrets` that it was sent.
pub fn printable(words: &str, secrets: &[&str]) -> String {
    let lines: Vec<String> = words
        .split(['\n', '\r'])
        .map(|line| anstream::adapter::strip_str(line).to_string())
        .map(|line| quotable(&line, secrets))
        .filter(|line| !line.is_empty())
        .take(MOST_LINES)
        .collect();
    lines.join(" ")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_servers_words_become_one_short_plain_line() {
        let words = "\x1b[31mfrozen\x1b[0m  \r\n\nask\u{202e}ops s3cret\0";
        assert_eq!(printable(words, &["s3cret"]), "frozen ask ops ***");
        assert_eq!(printable(&"no\n".repeat(5000), &[]).split(' ').count(), 12);
    }
}
