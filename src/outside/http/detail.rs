//! The part of an error's message that explains it, together with the error behind that.

use std::error::Error;
use std::fmt;
use std::sync::Arc;

/// Text that is safe to show, and the library error that it was taken from. The doors' errors hold
/// one where they quote a library, because library errors are neither `Clone` nor safe to print.
#[derive(Debug, Clone)]
pub struct Detail {
    text: String,
    source: Option<Arc<dyn Error + Send + Sync>>,
}

impl Detail {
    /// The `source` must hold no secret, not even in its `Debug` form. If it may, convert the text
    /// alone with `into`.
    pub fn new(text: impl Into<String>, source: impl Error + Send + Sync + 'static) -> Self {
        Self {
            text: text.into(),
            source: Some(Arc::new(source)),
        }
    }
}

impl From<String> for Detail {
    fn from(text: String) -> Self {
        Self { text, source: None }
    }
}

impl From<&str> for Detail {
    fn from(text: &str) -> Self {
        Self::from(text.to_owned())
    }
}

impl fmt::Display for Detail {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl Error for Detail {
    fn source(&self) -> Option<&(dyn Error + 'static)> {
        Some(self.source.as_deref()?)
    }
}

/// Two details are equal if a user would be told the same about both.
impl PartialEq for Detail {
    fn eq(&self, other: &Self) -> bool {
        self.text == other.text
    }
}

impl Eq for Detail {}
