//! Arms and cancels auto-merge on Gitea, which calls it a scheduled merge.

use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::Gitea;
use crate::history::ObjectId;
use crate::outside::forge::address::encode_segment;
use crate::outside::forge::call::{ApiCall, Permission};
use crate::outside::forge::{AutoMerge, Error, Pull};

#[derive(Deserialize)]
struct BranchProtection {
    enable_status_check: bool,
    required_approvals: u64,
}

/// The combined result of a commit's status checks.
#[derive(Deserialize)]
struct CombinedStatus {
    state: String,
    total_count: u64,
}

#[derive(Deserialize)]
struct TimelineEvent {
    #[serde(rename = "type")]
    kind: String,
}

/// Implements [`Forge::arm_auto_merge`](crate::outside::forge::Forge::arm_auto_merge).
pub async fn arm(gitea: &Gitea, pull: &Pull, head: ObjectId) -> Result<AutoMerge, Error> {
    if is_armed(gitea, pull).await? {
        return Ok(AutoMerge::Armed);
    }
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
    // A conflict may mean that it is armed already, as by a try whose answer was lost.
    if error.has_status(409) && is_armed(gitea, pull).await? {
        return Ok(AutoMerge::Armed);
    }
    AutoMerge::after_error(error)
}

/// Cancels auto-merge, and returns true if it was armed.
pub async fn disarm(gitea: &Gitea, pull: &Pull) -> Result<bool, Error> {
    if !is_armed(gitea, pull).await? {
        return Ok(false);
    }
    let path = gitea.pull_path(pull, "/merge");
    let call =
        ApiCall::idempotent("withdraw auto-merge", Method::DELETE, path).needing(Permission::Merge);
    match gitea.api.execute(call).await {
        Ok(()) => Ok(true),
        // It has been cancelled since we looked.
        Err(error) if error.has_status(404) => Ok(true),
        Err(error) => Err(error),
    }
}

/// Only the pull request's timeline tells this: the last event that scheduled or cancelled a merge.
async fn is_armed(gitea: &Gitea, pull: &Pull) -> Result<bool, Error> {
    let path = gitea.issue_path(pull, "/timeline");
    let call = ApiCall::get("see whether auto-merge is armed", path).needing(Permission::Discuss);
    let events: Vec<TimelineEvent> = gitea.api.fetch_all(call).await?;
    let last = events
        .iter()
        .rfind(|event| event.kind.ends_with("scheduled_merge"));
    Ok(last.is_some_and(|event| event.kind == "pull_scheduled_merge"))
}

/// Gitea waits only for what the base branch's protection requires. If that is nothing, it merges
/// at once, even over a failed check. That is safe only if `head` has already passed its checks.
async fn would_merge_unchecked(gitea: &Gitea, pull: &Pull, head: ObjectId) -> Result<bool, Error> {
    let path = gitea
        .api
        .path(&format!("/branches/{}", encode_segment(&pull.base)));
    let call = ApiCall::get("read the base branch's protection", path);
    let protection: BranchProtection = gitea.api.fetch(call).await?;
    if protection.enable_status_check || protection.required_approvals > 0 {
        return Ok(false);
    }

    let path = gitea.api.path(&format!("/commits/{head}/status"));
    let call = ApiCall::get("read status checks", path);
    let checks: CombinedStatus = gitea.api.fetch(call).await?;
    let has_passed = checks.total_count > 0 && checks.state == "success";
    Ok(!has_passed)
}
