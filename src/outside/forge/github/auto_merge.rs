//! Arms and cancels auto-merge on GitHub.

use super::models::Repository;
use super::{GitHub, graphql};
use crate::history::ObjectId;
use crate::outside::forge::{AutoMerge, Error, Pull};

const NOT_ALLOWED: &str =
    "the repository does not allow auto-merge; turn on `Allow auto-merge` in its settings";
/// GitHub refuses with one of these phrases if no required check or review is outstanding.
const NOTHING_TO_WAIT_FOR: [&str; 3] = ["clean status", "unstable status", "rules not configured"];

/// Implements [`Forge::arm_auto_merge`](crate::outside::forge::Forge::arm_auto_merge).
pub async fn arm(github: &GitHub, pull: &Pull, head: ObjectId) -> Result<AutoMerge, Error> {
    let request = github.read(pull).await?;
    if request.has_auto_merge() {
        return Ok(AutoMerge::Armed);
    }
    let repository = github.repository().await?;
    if let Some(reason) = why_not_allowed(&repository) {
        return Ok(AutoMerge::Declined(reason));
    }

    let method = merge_method(&repository);
    match graphql::enable_auto_merge(&github.api, &request.node_id, method, head).await {
        Ok(()) => Ok(AutoMerge::Armed),
        Err(error) if has_nothing_to_wait_for(&error) => Ok(AutoMerge::Declined(format!(
            "GitHub has nothing to wait for; merge it by hand, and protect {} with a required \
             check or review",
            pull.base
        ))),
        Err(error) => AutoMerge::after_error(error),
    }
}

/// Cancels auto-merge, and returns true if it was armed.
pub async fn disarm(github: &GitHub, pull: &Pull) -> Result<bool, Error> {
    let request = github.read(pull).await?;
    if !request.has_auto_merge() {
        return Ok(false);
    }
    let Err(error) = graphql::disable_auto_merge(&github.api, &request.node_id).await else {
        return Ok(true);
    };
    // GitHub refuses if auto-merge has been cancelled since we looked.
    if error.refusal().is_some() && !github.read(pull).await?.has_auto_merge() {
        return Ok(true);
    }
    Err(error)
}

/// The advice for the user, if the repository's settings are known to forbid auto-merge.
pub fn why_not_allowed(repository: &Repository) -> Option<String> {
    match repository.allow_auto_merge {
        Some(false) => Some(NOT_ALLOWED.into()),
        Some(true) | None => None,
    }
}

/// The first method that the repository is not known to forbid. A squash comes first, because it
/// also suits a branch that requires linear history or signed commits.
fn merge_method(repository: &Repository) -> &'static str {
    if repository.allow_squash_merge != Some(false) {
        "SQUASH"
    } else if repository.allow_merge_commit != Some(false) {
        "MERGE"
    } else {
        "REBASE"
    }
}

fn has_nothing_to_wait_for(error: &Error) -> bool {
    let Some(message) = error.refusal() else {
        return false;
    };
    NOTHING_TO_WAIT_FOR
        .iter()
        .any(|phrase| message.contains(phrase))
}
