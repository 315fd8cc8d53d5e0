//! The tag of an image: the `1.27` of `nginx:1.27`.

use std::str::FromStr;
use std::sync::Arc;

use super::ParseError;

/// An image's tag, such as `1.27-alpine`. Tags order bytewise.
#[derive(Clone, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct Tag(Arc<str>);

text_type!(Tag);

impl Tag {
    pub(crate) const MAX_LENGTH: usize = 128;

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
        let invalid = |cause| Err(ParseError::new(text, "tag", cause));
        if text.is_empty() || text.len() > Self::MAX_LENGTH {
            return invalid("a tag has 1 to 128 characters");
        }
        if !text.bytes().all(is_allowed_in_tag) {
            return invalid("a tag holds only letters, digits, `_`, `.` and `-`");
        }
        if text.starts_with(['.', '-']) {
            return invalid("a tag cannot start with `.` or `-`");
        }
        Ok(Self(text.into()))
    }
}

fn is_allowed_in_tag(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || b"_.-".contains(&byte)
}
