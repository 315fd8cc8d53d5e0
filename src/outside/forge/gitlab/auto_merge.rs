//! Arms and cancels auto-merge on GitLab.
//!
//! With no pipeline to wait for, GitLab answers a request for auto-merge by merging at once. So
//! tagpin asks only when a pipeline is testing the very commit that it wants merged.

use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::GitLab;
use super::models::{Account, MergeRequest, Pipeline};
use crate::history::ObjectId;
use crate::outside::forge::address::encode_segment;
use crate::outside::forge::call::{ApiCall, Permission};
use crate::outside::forge::error::Cause;
use crate::outside::forge::{AutoMerge, Error, Pull};

const NO_PIPELINE: &str = "GitLab has started no pipeline for it, and would merge it unchecked; \
                           the next pass looks again";
const PIPELINE_FAILED: &str = "its pipeline did not pass; run that again";
const NOT_ARMED: &str =
    "GitLab accepted the request but did not enable auto-merge; the next pass asks again";
/// The statuses of a pipeline that will not pass unless it is run again.
const FAILED_STATUSES: [&str; 4] = ["failed", "canceled", "canceling", "skipped"];

#[derive(Deserialize)]
struct Commit {
    parent_ids: Vec<String>,
}

#[derive(Deserialize)]
struct Project {
    /// Only the paid tiers have this.
    merge_trains_enabled: Option<bool>,
}

#[derive(Deserialize)]
struct Note {
    body: String,
    author: Account,
    /// True if GitLab wrote it, to record what its author did.
    system: bool,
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

    let read_project = ApiCall::get("read the project", gitlab.api.path(""));
    let project: Project = gitlab.api.fetch(read_project).await?;
    let mut fields = json!({"sha": head});
    // A project that requires a squash fails the merge unless it is asked for one.
    if request.squash_on_merge == Some(true) {
        fields["squash"] = true.into();
    }
    let call = if project.merge_trains_enabled == Some(true) {
        let is_ready = pipeline.status == "success"
            && request.detailed_merge_status.as_deref() == Some("mergeable");
        add_to_train_call(gitlab, pull, fields, is_ready)
    } else {
        merge_call(gitlab, pull, fields)
    };
    let result = gitlab.api.execute(call.needing(Permission::Merge)).await;

    // GitLab can report a success without arming it, and refuses a repeat of a request that worked.
    let request = gitlab.read(pull).await?;
    if request.has_auto_merge() || request.is_merged_or_merging() {
        return Ok(AutoMerge::Armed);
    }
    match result {
        Ok(()) => Ok(AutoMerge::Declined(NOT_ARMED.into())),
        Err(error) => AutoMerge::after_error(error),
    }
}

fn merge_call(gitlab: &GitLab, pull: &Pull, mut fields: Value) -> ApiCall {
    fields["auto_merge"] = true.into();
    // A server before 17.11 ignores `auto_merge`, and with only that would merge at once.
    fields["merge_when_pipeline_succeeds"] = true.into();
    let path = gitlab.pull_path(pull, "/merge");
    ApiCall::idempotent("arm auto-merge", Method::PUT, path).with_body(fields)
}

/// The ordinary call would merge past the train. GitLab refuses to wait for a merge request that
/// `is_ready`, so that one joins the train at once.
fn add_to_train_call(gitlab: &GitLab, pull: &Pull, mut fields: Value, is_ready: bool) -> ApiCall {
    if !is_ready {
        fields["auto_merge"] = true.into();
        // This is the name of `auto_merge` before 17.11.
        fields["when_pipeline_succeeds"] = true.into();
    }
    let path = format!("/merge_trains/merge_requests/{}", pull.number);
    ApiCall::idempotent("arm auto-merge", Method::POST, gitlab.api.path(&path)).with_body(fields)
}

/// Implements [`Forge::is_stalled_behind_base`](crate::outside::forge::Forge::is_stalled_behind_base).
///
/// Where a merge must be a fast-forward, GitLab itself ends auto-merge when the base moves, and
/// does not arm it again. So only the notes tell whether a person has cancelled it.
pub async fn is_stalled_behind_base(gitlab: &GitLab, pull: &Pull) -> Result<bool, Error> {
    let request = gitlab.read(pull).await?;
    let needs_rebase = request.detailed_merge_status.as_deref() == Some("need_rebase");
    if !needs_rebase || request.head_pipeline.is_none() {
        return Ok(false);
    }
    if request.has_auto_merge() {
        return Ok(true);
    }
    let call = ApiCall::get("read comments", gitlab.pull_path(pull, "/notes"));
    let newest_first: Vec<Note> = gitlab.api.fetch_all(call).await?;
    let last = newest_first
        .iter()
        .find(|note| note.system && note.body.contains("automatic merge"));
    match last {
        Some(note) if note.body.starts_with("cancel") => {
            Ok(note.author.username == gitlab.our_user().await?.login)
        }
        _ => Ok(true),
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

/// The pipeline of merged results or of a merge train runs on a trial merge, which has the head as
/// one of its parents.
async fn runs_on_trial_merge_of(
    gitlab: &GitLab,
    pipeline: &Pipeline,
    head: &str,
) -> Result<bool, Error> {
    let git_ref = pipeline.git_ref.as_deref().unwrap_or_default();
    if !git_ref.ends_with("/merge") && !git_ref.ends_with("/train") {
        return Ok(false);
    }
    let sha = encode_segment(&pipeline.sha);
    let path = gitlab.api.path(&format!("/repository/commits/{sha}"));
    let call = ApiCall::get("read a pipeline's commit", path);
    let trial_merge: Commit = gitlab.api.fetch(call).await?;
    Ok(trial_merge.parent_ids.iter().any(|parent| parent == head))
}
