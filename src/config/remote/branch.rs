//! A repository's `branch`.

use std::fmt;
use std::str::FromStr;

/// A valid branch name, without `refs/heads/`.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Branch(String);

parsed_from_text!(Branch, "The name of a branch, such as `main`.");

/// Why text is not a [`Branch`].
#[derive(Debug, thiserror::Error)]
pub enum BranchError {
    #[error("{text:?} is a full ref; write only {name:?}")]
    FullRef { text: String, name: String },
    #[error("{text:?} is not a branch name; name one branch, such as `main`")]
    InvalidName { text: String },
}

impl Branch {
    pub fn as_str(&self) -> &str {
        &self.0
    }
}

impl FromStr for Branch {
    type Err = BranchError;

    fn from_str(text: &str) -> Result<Self, BranchError> {
        if let Some(name) = text.strip_prefix("refs/heads/") {
            return Err(BranchError::FullRef {
                text: text.into(),
                name: name.into(),
            });
        }
        if breaks_gits_rules(text) {
            return Err(BranchError::InvalidName { text: text.into() });
        }
        Ok(Self(text.into()))
    }
}

/// Whether git refuses `name` for a branch. `git help check-ref-format` lists the rules.
fn breaks_gits_rules(name: &str) -> bool {
    matches!(name, "@" | "HEAD")
        || name.starts_with('-')
        || name.ends_with('.')
        || name.contains("..")
        || name.contains("@{")
        || name.contains(is_forbidden_character)
        || name.split('/').any(is_forbidden_part)
}

fn is_forbidden_character(character: char) -> bool {
    character.is_control() || " ~^:?*[\\".contains(character)
}

fn is_forbidden_part(part: &str) -> bool {
    part.is_empty() || part.starts_with('.') || part.ends_with(".lock")
}

impl fmt::Display for Branch {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn branch_names_follow_gits_rules() {
        for name in ["main", "release/1.2", "größe", "a@b"] {
            assert_eq!(name.parse::<Branch>().unwrap().as_str(), name);
        }
        for name in [
            "",
            "HEAD",
            "-x",
            "a..b",
            "a b",
            "a:b",
            "a/",
            "a//b",
            "a/.b",
            "a.lock",
            "x/*",
            "refs/heads/x",
        ] {
            assert!(name.parse::<Branch>().is_err(), "{name}");
        }
    }
}
