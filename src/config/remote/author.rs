//! A repository's `commit.author`.

use std::fmt;
use std::str::FromStr;

/// Who a commit is by. Neither part holds a line break or an angle bracket, so an author cannot add
/// headers to a commit.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Author {
    name: String,
    email: String,
}

parsed_from_text!(Author, "A name and an address, as `Name <email>`.");

/// Text that is not an [`Author`].
#[derive(Debug, thiserror::Error)]
#[error("{text:?} is not an author; write it as `Name <email>`")]
pub struct AuthorError {
    text: String,
}

impl Author {
    pub fn name(&self) -> &str {
        &self.name
    }

    pub fn email(&self) -> &str {
        &self.email
    }
}

impl Default for Author {
    fn default() -> Self {
        Self {
            name: "tagpin".into(),
            email: "tagpin@localhost".into(),
        }
    }
}

impl FromStr for Author {
    type Err = AuthorError;

    fn from_str(text: &str) -> Result<Self, AuthorError> {
        let invalid = || AuthorError { text: text.into() };
        let before_closing_bracket = text.trim().strip_suffix('>').ok_or_else(invalid)?;
        let (name, email) = before_closing_bracket.split_once('<').ok_or_else(invalid)?;
        let author = Self {
            name: name.trim().into(),
            email: email.trim().into(),
        };
        if !fits_commit_header(&author.name) || !fits_commit_header(&author.email) {
            return Err(invalid());
        }
        Ok(author)
    }
}

fn fits_commit_header(part: &str) -> bool {
    !part.is_empty() && !part.contains(char::is_control) && !part.contains(['<', '>'])
}

impl fmt::Display for Author {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{} <{}>", self.name, self.email)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_author_cannot_add_commit_headers() {
        let author: Author = " Bot  <bot@example.com> ".parse().unwrap();
        assert_eq!(author.to_string(), "Bot <bot@example.com>");
        for text in [
            "Bot",
            "<bot@example.com>",
            "Bot <>",
            "Bot\nparent x <a@b>",
            "Bot <a> <b>",
        ] {
            assert!(text.parse::<Author>().is_err(), "{text}");
        }
    }
}
