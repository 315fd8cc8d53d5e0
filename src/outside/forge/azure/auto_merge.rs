//! Arms and cancels auto-merge on Azure DevOps, which calls it auto-complete.
//!
//! Azure completes a pull request at once if no policy blocks it. So tagpin asks only where a
//! policy requires a build, a status or a review.

use serde::Deserialize;
use serde_json::{Value, json};

use super::Azure;
use super::conventions::PREVIEW_VERSION;
use super::models::{NOBODY, PullRequest};
use crate::history::ObjectId;
use crate::outside::forge::call::{ApiCall, Permission};
use crate::outside::forge::error::Cause;
use crate::outside::forge::{AutoMerge, Error, Pull, State};

const NO_POLICY: &str = "no branch policy requires a build, a status or a review, so Azure DevOps \
                         would complete it unchecked; add such a policy to the base branch";
const OLD_HEAD: &str = "Azure DevOps has not noticed the last push yet; the next pass asks again";
const NOT_ARMED: &str =
    "Azure DevOps accepted the request but did not set auto-complete; the next pass asks again";

/// The types of policy that judge a change: build, status, number of reviewers, named reviewers.
const CHECK_POLICIES: [&str; 4] = [
    "0609b952-1397-4640-95ec-e00a01b2c241",
    "cbdc66da-9728-4af8-aada-9a5a32e4a226",
    "fa4e907d-c16b-4a4c-9dfa-4906e5d171dd",
    "fd2167ab-b0be-447a-8ec8-39368250530e",
];
/// The type of policy that limits how a pull request is merged.
const STRATEGY_POLICY: &str = "fa4e907d-c16b-4a4c-9dfa-4916e5d171ab";
/// The ways to merge in the order that tagpin prefers, each with the setting that allows it.
const STRATEGIES: [(&str, &str); 4] = [
    ("squash", "allowSquash"),
    ("noFastForward", "allowNoFastForward"),
    ("rebase", "allowRebase"),
    ("rebaseMerge", "allowRebaseMerge"),
];

#[derive(Deserialize)]
struct Evaluation {
    configuration: Policy,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Policy {
    is_enabled: bool,
    is_blocking: bool,
    #[serde(rename = "type")]
    kind: PolicyType,
    #[serde(default)]
    settings: Value,
}

#[derive(Deserialize)]
struct PolicyType {
    id: String,
}

/// Implements [`Forge::arm_auto_merge`](crate::outside::forge::Forge::arm_auto_merge).
pub async fn arm(azure: &Azure, pull: &Pull, head: ObjectId) -> Result<AutoMerge, Error> {
    let present = azure.read(pull.number).await?;
    if present.has_auto_complete() {
        return Ok(AutoMerge::Armed);
    }
    let noticed_head = present.last_merge_source_commit.as_ref();
    if noticed_head.is_none_or(|commit| commit.commit_id != head.to_string()) {
        return Ok(AutoMerge::NotReadyYet(OLD_HEAD.into()));
    }
    let policies = blocking_policies(azure, &present).await?;
    let is_check = |policy: &Policy| CHECK_POLICIES.contains(&policy.kind.id.as_str());
    if !policies.iter().any(is_check) {
        return Ok(AutoMerge::Declined(NO_POLICY.into()));
    }

    let fields = json!({
        "autoCompleteSetBy": {"id": present.creator_id()},
        "completionOptions": {"mergeStrategy": strategy(&policies), "deleteSourceBranch": true},
    });
    let call = azure.edit_call("arm auto-merge", pull, fields);
    match azure
        .api
        .fetch::<PullRequest>(call.needing(Permission::Merge))
        .await
    {
        Ok(edited) if edited.has_auto_complete() || edited.state() == State::Merged => {
            Ok(AutoMerge::Armed)
        }
        Ok(_) => Ok(AutoMerge::Declined(NOT_ARMED.into())),
        Err(error) => AutoMerge::after_error(error),
    }
}

/// Cancels auto-complete, and returns true if it was set.
pub async fn disarm(azure: &Azure, pull: &Pull) -> Result<bool, Error> {
    const ACTION: &str = "withdraw auto-merge";
    if !azure.read(pull.number).await?.has_auto_complete() {
        return Ok(false);
    }
    let call = azure.edit_call(ACTION, pull, json!({"autoCompleteSetBy": {"id": NOBODY}}));
    let edited: PullRequest = azure.api.fetch(call.needing(Permission::Merge)).await?;
    if edited.has_auto_complete() {
        return Err(azure.api.error(ACTION, Cause::StillArmed));
    }
    Ok(true)
}

/// The policies that this pull request must meet. Azure leaves out those that do not apply to it.
async fn blocking_policies(azure: &Azure, pull: &PullRequest) -> Result<Vec<Policy>, Error> {
    let project_id = &pull.repository.project.id;
    let number = pull.pull_request_id;
    let artifact = format!("vstfs:///CodeReview/CodeReviewId/{project_id}/{number}");
    let path = format!("/{}/_apis/policy/evaluations", azure.project());
    let call = ApiCall::get("read the branch policies", path)
        .with_query("artifactId", artifact)
        .with_query("api-version", PREVIEW_VERSION);
    let evaluations: Vec<Evaluation> = azure.api.fetch_all(call).await?;
    let policies = evaluations.into_iter().map(|one| one.configuration);
    Ok(policies
        .filter(|policy| policy.is_enabled && policy.is_blocking)
        .collect())
}

/// The first way to merge that every policy allows.
fn strategy(policies: &[Policy]) -> &'static str {
    for (strategy, setting) in STRATEGIES {
        let mut limits = policies
            .iter()
            .filter(|policy| policy.kind.id == STRATEGY_POLICY);
        if limits.all(|policy| policy.settings[setting] == true) {
            return strategy;
        }
    }
    // A policy from before those settings has only `useSquashMerge`, which demands or forbids it.
    let forbids_squash = |policy: &Policy| policy.settings["useSquashMerge"] == false;
    if policies.iter().any(forbids_squash) {
        "noFastForward"
    } else {
        "squash"
    }
}
