//! Pieces of JSON that several forges write alike, and how to read them.

use serde::Deserialize;

use crate::history::ObjectId;

/// An account on the forge.
#[derive(Debug, Clone, PartialEq, Eq, Deserialize)]
pub struct User {
    pub login: String,
}

/// Any object of which only the id is needed.
#[derive(Deserialize)]
pub struct WithId {
    pub id: u64,
}

#[derive(Deserialize)]
pub struct Comment {
    pub body: Option<String>,
}

/// What our user may do in a repository.
#[derive(Deserialize)]
pub struct RepositoryPermissions {
    pub push: bool,
}

pub fn comment_texts(comments: Vec<Comment>) -> Vec<String> {
    comments
        .into_iter()
        .filter_map(|comment| comment.body)
        .collect()
}

/// Reads a commit's id. Forges write an unknown commit as `null` or as empty text.
pub fn parse_commit(text: Option<&str>) -> Option<ObjectId> {
    text?.parse().ok()
}

/// A title on GitLab or Gitea, where a prefix of the title makes the pull request a draft.
pub struct Title {
    /// The title without that prefix.
    pub text: String,
    pub is_draft: bool,
}

impl Title {
    /// The case of a prefix does not matter.
    pub fn parse(title: &str, draft_prefixes: &[&str]) -> Self {
        for prefix in draft_prefixes {
            if let Some((start, rest)) = title.split_at_checked(prefix.len())
                && start.eq_ignore_ascii_case(prefix)
            {
                return Self {
                    text: rest.trim().into(),
                    is_draft: true,
                };
            }
        }
        Self {
            text: title.trim().into(),
            is_draft: false,
        }
    }
}
