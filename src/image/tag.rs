use std::str::FromStr;
use std::sync::Arc;

use super::ParseError;

/// An image's tag, such as `1.27-alpine`. Tags order bytewise.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tag(Arc<str>);

text_type!(Tag);

impl Tag {
    /// The tag as text.
    pub fn as_str(&self) -> &str {
        &self.0
    }

    /// What a reference without a tag means.
    pub(crate) fn latest() -> Self {
        Self("latest".into())
    }
}

impl FromStr for Tag {
    type Err = ParseError;

    fn from_str(text: &str) -> Result<Self, ParseError> {
        let cause = if !(1..=128).contains(&text.len()) {
            "a tag has 1 to 128 characters"
        } else if !text
            .bytes()
            .all(|byte| byte.is_ascii_alphanumeric() || b"_.-".contains(&byte))
        {
            "a tag holds only letters, digits, `_`, `.` and `-`"
        } else if text.starts_with(['.', '-']) {
            "a tag cannot start with `.` or `-`"
        } else {
            return Ok(Self(text.into()));
        };
        Err(ParseError::new(text, "tag", cause))
    }
}
