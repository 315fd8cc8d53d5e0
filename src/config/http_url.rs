//! Parses the URLs that must be `http://` or `https://`: those of forges, mirrors and receivers.

use url::Url;

/// Why text is not an HTTP URL. No variant holds the text, which may include a secret.
#[derive(Debug, thiserror::Error)]
pub enum HttpUrlError {
    #[error(transparent)]
    Syntax(#[from] url::ParseError),
    #[error("the scheme is neither http nor https")]
    OtherScheme,
}

pub fn parse(text: &str) -> Result<Url, HttpUrlError> {
    let url = Url::parse(text)?;
    match url.scheme() {
        "http" | "https" => Ok(url),
        _ => Err(HttpUrlError::OtherScheme),
    }
}

/// Whether the URL has a user name or a password before its host.
pub fn has_login(url: &Url) -> bool {
    !url.username().is_empty() || url.password().is_some()
}
