//! Asks for reviews on GitLab, which takes the whole list of reviewers at once, by their ids.

use serde_json::json;

use super::GitLab;
use super::models::{Account, MergeRequest};
use crate::outside::forge::call::ApiCall;
use crate::outside::forge::reviewers::warning;
use crate::outside::forge::{Error, Pull};

/// A reviewer whom GitLab knows.
struct Reviewer<'a> {
    /// The name as the config spells it.
    name: &'a str,
    id: u64,
}

/// Adds the users with these `names` as reviewers. Returns a warning for each that was not added.
pub async fn request(gitlab: &GitLab, pull: &Pull, names: &[String]) -> Result<Vec<String>, Error> {
    let mut warnings = Vec::new();
    let mut reviewers = Vec::new();
    for name in names {
        match look_up_id(gitlab, name).await? {
            Some(id) => reviewers.push(Reviewer { name, id }),
            None => warnings.push(warning(name, "GitLab has no such user")),
        }
    }
    if reviewers.is_empty() {
        return Ok(warnings);
    }

    // The list is set whole, so it must start with the reviewers whom a person has asked.
    let already_asked = gitlab.read(pull).await?.reviewer_ids();
    let mut wanted = already_asked.clone();
    for reviewer in &reviewers {
        if !already_asked.contains(&reviewer.id) {
            wanted.push(reviewer.id);
        }
    }
    let call = gitlab.edit_call("ask for a review", pull, json!({"reviewer_ids": wanted}));
    let edited: MergeRequest = gitlab.api.fetch(call).await?;

    let asked = edited.reviewer_ids();
    for reviewer in &reviewers {
        if !asked.contains(&reviewer.id) {
            let reason = "GitLab dropped them; its free tier keeps only one";
            warnings.push(warning(reviewer.name, reason));
        }
    }
    Ok(warnings)
}

/// The user's id, or `None` if GitLab has no such user.
async fn look_up_id(gitlab: &GitLab, name: &str) -> Result<Option<u64>, Error> {
    let username = name.trim_start_matches('@');
    let call = ApiCall::get("look a reviewer up", "/users".into()).with_query("username", username);
    let accounts: Vec<Account> = gitlab.api.fetch(call).await?;
    let account = accounts
        .iter()
        .find(|account| account.username.eq_ignore_ascii_case(username));
    Ok(account.map(|account| account.id))
}
