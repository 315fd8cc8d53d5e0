//! Small parts of answers that several forges share.

use serde::Deserialize;

use super::State;
use crate::history::ObjectId;

#[derive(Deserialize)]
pub struct Numbered {
    pub id: u64,
}

#[derive(Deserialize)]
pub struct Comment {
    pub body: Option<String>,
}

#[derive(Deserialize)]
pub struct Access {
    pub push: bool,
}

pub fn texts(comments: Vec<Comment>) -> Vec<String> {
    comments
        .into_iter()
        .filter_map(|comment| comment.body)
        .collect()
}

/// Forges write an unknown commit as `null` or as empty text.
pub fn commit(text: Option<String>) -> Option<ObjectId> {
    text?.parse().ok()
}

pub fn state(is_closed: bool, is_merged: bool) -> State {
    match (is_closed, is_merged) {
        (_, true) => State::Merged,
        (true, _) => State::Closed,
        _ => State::Open,
    }
}

/// A title without any of the `prefixes` that mark a draft.
pub fn without_prefix(title: &str, prefixes: &[&str]) -> String {
    let rest = prefixes.iter().find_map(|prefix| {
        title
            .split_at_checked(prefix.len())
            .filter(|(start, _)| start.eq_ignore_ascii_case(prefix))
    });
    rest.map_or(title, |(_, rest)| rest).trim().into()
}
