//! Arms and cancels auto-merge on Gitea, which calls it a scheduled merge.

use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::Gitea;
use super::models::PullRequest;
use super::protection::{Checks, Protection};
use crate::history::ObjectId;
use crate::outside::forge::call::{ApiCall, Permission};
use crate::outside::forge::{AutoMerge, Error, Pull};

#[derive(Deserialize)]
struct TimelineEvent {
    #[serde(rename = "type")]
    kind: String,
}

/// Implements [`Forge::arm_auto_merge`](crate::outside::forge::Forge::arm_auto_merge).
pub async fn arm(gitea: &Gitea, pull: &Pull, head: ObjectId) -> Result<AutoMerge, Error> {
    if would_merge_unchecked(gitea, pull, head).await? {
        return Ok(AutoMerge::Declined(format!(
            "Gitea would merge with no check passed; protect {} with a required status check or \
             approval",
            pull.base
        )));
    }

    let repository = gitea.repository().await?;
    let fields = json!({
        "Do": repository.default_merge_style.as_deref().unwrap_or("merge"),
        "head_commit_id": head,
        "merge_when_checks_succeed": true,
        "delete_branch_after_merge": true,
    });
    let path = gitea.pull_path(pull, "/merge");
    let call = ApiCall::idempotent("arm auto-merge", Method::POST, path)
        .with_body(fields)
        .needing(Permission::Merge);
    let Err(error) = gitea.api.execute(call).await else {
        return Ok(AutoMerge::Armed);
    };

    if let Some(message) = error.refusal()
        && message.contains("try again later")
    {
        let reason = "Gitea is still testing it for conflicts; the next pass asks again";
        return Ok(AutoMerge::NotReadyYet(reason.into()));
    }
    if let Some(message) = error.refusal()
        && message.contains("already scheduled")
    {
        return Ok(AutoMerge::Armed);
    }
    AutoMerge::after_error(error)
}

/// Cancels auto-merge, and returns true if it was armed.
///
/// The cancel is always sent, because the timeline may hide that auto-merge is armed.
pub async fn disarm(gitea: &Gitea, pull: &Pull) -> Result<bool, Error> {
    let path = gitea.pull_path(pull, "/merge");
    let cancel =
        ApiCall::idempotent("withdraw auto-merge", Method::DELETE, path).needing(Permission::Merge);
    let first_try = ApiCall {
        is_idempotent: false,
        ..cancel.clone()
    };
    match gitea.api.execute(first_try).await {
        Ok(()) => return Ok(true),
        Err(error) if error.has_status(404) => return Ok(false),
        Err(error) if !error.is_unanswered() => return Err(error),
        Err(_) => {}
    }
    // A 404 may now mean that the first try arrived, so it no longer shows a person's cancel.
    match gitea.api.execute(cancel).await {
        Err(error) if !error.has_status(404) => Err(error),
        _ => Ok(true),
    }
}

/// Implements [`Forge::is_stalled_behind_base`](crate::outside::forge::Forge::is_stalled_behind_base).
pub async fn is_stalled_behind_base(gitea: &Gitea, pull: &Pull) -> Result<bool, Error> {
    let call = ApiCall::get("read a pull request", gitea.pull_path(pull, ""));
    let request: PullRequest = gitea.api.fetch(call).await?;
    let Some(head) = request.head_commit() else {
        return Ok(false);
    };
    if !request.is_behind_base() {
        return Ok(false);
    }
    let protection = Protection::read(gitea, &pull.base).await?;
    let is_blocked = match protection.blocks_outdated_branches(gitea).await? {
        Some(blocks) => blocks,
        // Gitea has not merged it although it lacks nothing else that we can see.
        None => protection.is_met_by(gitea, pull, head).await?,
    };
    Ok(is_blocked && seems_armed(gitea, pull).await?)
}

/// Whether the last event about auto-merge in the pull request's timeline armed it. This can be
/// wrong: a page that holds only comments on code comes back empty, and looks like the end.
async fn seems_armed(gitea: &Gitea, pull: &Pull) -> Result<bool, Error> {
    let path = gitea.issue_path(pull, "/timeline");
    let call = ApiCall::get("see whether auto-merge is enabled", path).needing(Permission::Discuss);
    let events: Vec<TimelineEvent> = gitea.api.fetch_all(call).await?;
    let last = events
        .iter()
        .rfind(|event| event.kind.ends_with("scheduled_merge"));
    Ok(last.is_some_and(|event| event.kind == "pull_scheduled_merge"))
}

/// Gitea waits only for what the base branch's protection requires. If that is nothing, it merges
/// at once, even over a failed check. That is safe only if `head` has already passed its checks.
async fn would_merge_unchecked(gitea: &Gitea, pull: &Pull, head: ObjectId) -> Result<bool, Error> {
    let protection = Protection::read(gitea, &pull.base).await?;
    if protection.requires_check_or_approval() {
        return Ok(false);
    }
    let checks = Checks::read(gitea, head).await?;
    Ok(!checks.have_all_passed())
}
