//! Arms and cancels auto-merge on GitLab.
//!
//! With no pipeline to wait for, GitLab answers a request for auto-merge by merging at once. So
//! tagpin asks only when a pipeline is testing the very commit that it wants merged.

use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::GitLab;
use super::models::{MergeRequest, Pipeline};
use crate::history::ObjectId;
use crate::outside::forge::address::encode_segment;
use crate::outside::forge::call::{ApiCall, Permission};
use crate::outside::forge::error::Cause;
use crate::outside::forge::{AutoMerge, Error, Pull};

const NO_PIPELINE: &str = "GitLab has started no pipeline for it, and would merge it unchecked; \
                           the next pass looks again";
const PIPELINE_FAILED: &str = "its pipeline did not pass; run that again";
/// The statuses of a pipeline that will not pass unless it is run again.
const FAILED_STATUSES: [&str; 4] = ["failed", "canceled", "canceling", "skipped"];

#[derive(Deserialize)]
struct Commit {
    parent_ids: Vec<String>,
}

/// Implements [`Forge::arm_auto_merge`](crate::outside::forge::Forge::arm_auto_merge).
pub async fn arm(gitlab: &GitLab, pull: &Pull, head: ObjectId) -> Result<AutoMerge, Error> {
    let request = gitlab.read(pull).await?;
    if request.has_auto_merge() {
        return Ok(AutoMerge::Armed);
    }
    let Some(pipeline) = pipeline_of(gitlab, &request, &head.to_string()).await? else {
        return Ok(AutoMerge::Declined(NO_PIPELINE.into()));
    };
    if FAILED_STATUSES.contains(&pipeline.status.as_str()) {
        return Ok(AutoMerge::Declined(PIPELINE_FAILED.into()));
    }

    // A server before 17.11 ignores `auto_merge`, and with only that would merge at once.
    let fields = json!({"auto_merge": true, "merge_when_pipeline_succeeds": true, "sha": head});
    let path = gitlab.pull_path(pull, "/merge");
    let call = ApiCall::idempotent("arm auto-merge", Method::PUT, path)
        .with_body(fields)
        .needing(Permission::Merge);
    match gitlab.api.execute(call).await {
        Ok(()) => Ok(AutoMerge::Armed),
        Err(error) => AutoMerge::after_error(error),
    }
}

/// Cancels auto-merge, and returns true if it was armed.
pub async fn disarm(gitlab: &GitLab, pull: &Pull) -> Result<bool, Error> {
    const ACTION: &str = "withdraw auto-merge";
    if !gitlab.read(pull).await?.has_auto_merge() {
        return Ok(false);
    }
    let path = gitlab.pull_path(pull, "/cancel_merge_when_pipeline_succeeds");
    let call = ApiCall::idempotent(ACTION, Method::POST, path)
        .with_body(json!({}))
        .needing(Permission::Merge);
    // GitLab reports a failure in the body, with the HTTP status of a success.
    let (response, credential) = gitlab.api.send_keeping_credential(&call).await?;
    let body: Value = gitlab.api.sender.parse(&call, &response)?;
    if body["status"] == "error" && gitlab.read(pull).await?.has_auto_merge() {
        let message = body["message"].as_str().unwrap_or_default();
        let message = credential.quote(message);
        let cause = Cause::Refused {
            status: 406,
            message,
        };
        return Err(gitlab.api.error(ACTION, cause));
    }
    Ok(true)
}

/// The merge request's pipeline, if it tests `head`. After a push, GitLab shows the pipeline of the
/// earlier head until it has made the next one.
async fn pipeline_of<'a>(
    gitlab: &GitLab,
    request: &'a MergeRequest,
    head: &str,
) -> Result<Option<&'a Pipeline>, Error> {
    let Some(pipeline) = &request.head_pipeline else {
        return Ok(None);
    };
    if request.sha.as_deref() != Some(head) {
        return Ok(None);
    }
    if pipeline.sha == head || runs_on_trial_merge_of(gitlab, pipeline, head).await? {
        return Ok(Some(pipeline));
    }
    Ok(None)
}

/// A merged-results pipeline runs on a trial merge, which has the head as one of its parents.
async fn runs_on_trial_merge_of(
    gitlab: &GitLab,
    pipeline: &Pipeline,
    head: &str,
) -> Result<bool, Error> {
    let git_ref = pipeline.git_ref.as_deref().unwrap_or_default();
    if !git_ref.ends_with("/merge") {
        return Ok(false);
    }
    let sha = encode_segment(&pipeline.sha);
    let path = gitlab.api.path(&format!("/repository/commits/{sha}"));
    let call = ApiCall::get("read a pipeline's commit", path);
    let trial_merge: Commit = gitlab.api.fetch(call).await?;
    Ok(trial_merge.parent_ids.iter().any(|parent| parent == head))
}
