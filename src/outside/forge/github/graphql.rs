//! The few things that only GitHub's GraphQL API does.

use reqwest::Method;
use serde::Deserialize;
use serde::de::{DeserializeOwned, IgnoredAny};
use serde_json::{Value, json};

use super::BOT_SUFFIX;
use super::conventions::DEFAULT_RATE_LIMIT_WAIT;
use super::rules::{MergeMethod, Protection};
use crate::history::ObjectId;
use crate::outside::forge::api::Api;
use crate::outside::forge::call::{ApiCall, Permission};
use crate::outside::forge::error::{Cause, MalformedBody};
use crate::outside::forge::{Error, status};

#[derive(Deserialize)]
struct GraphqlResponse {
    #[serde(default)]
    data: Value,
    #[serde(default)]
    errors: Vec<GraphqlError>,
}

#[derive(Deserialize)]
struct GraphqlError {
    #[serde(rename = "type")]
    kind: Option<String>,
    message: String,
}

/// Whether GitHub is going to merge a pull request by itself. The REST API knows nothing of queues.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct MergeStatus {
    /// GitHub clears this when the pull request enters the merge queue.
    auto_merge_request: Option<IgnoredAny>,
    pub is_in_merge_queue: bool,
    pub is_merge_queue_enabled: bool,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct WithBase {
    base_ref: Option<BaseBranch>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct BaseBranch {
    ref_update_rule: Option<Protection>,
}

impl MergeStatus {
    pub fn is_armed_or_queued(&self) -> bool {
        self.auto_merge_request.is_some() || self.is_in_merge_queue
    }
}

/// The login of the App whose installation token we use, spelled as the REST API spells it.
pub async fn bot_login(api: &Api) -> Result<String, Error> {
    const ACTION: &str = "identify tagpin's user";
    let body = json!({"query": "query { viewer { login } }"});
    let data = send(api, ACTION, Permission::Identity, body).await?;
    let Some(login) = data["viewer"]["login"].as_str() else {
        return Err(api.error(ACTION, Cause::Malformed(MalformedBody::NoViewer)));
    };
    let name = login.trim_end_matches(BOT_SUFFIX);
    Ok(format!("{name}{BOT_SUFFIX}"))
}

/// Reads how far the pull request with this `node_id` is on its way to being merged.
pub async fn merge_status(api: &Api, node_id: &str) -> Result<MergeStatus, Error> {
    const ACTION: &str = "see whether auto-merge is enabled";
    let query = "query($id: ID!) { node(id: $id) { ... on PullRequest { \
                 autoMergeRequest { enabledAt } isInMergeQueue isMergeQueueEnabled } } }";
    read_node(api, ACTION, query, node_id).await
}

/// Reads the branch protection of a pull request's base. `None` if that has none. Rulesets are not
/// part of it.
pub async fn base_protection(api: &Api, node_id: &str) -> Result<Option<Protection>, Error> {
    const ACTION: &str = "read the base branch's protection";
    let query = "query($id: ID!) { node(id: $id) { ... on PullRequest { baseRef { refUpdateRule { \
                 requiredStatusCheckContexts requiredApprovingReviewCount \
                 requiresLinearHistory requiresSignatures } } } } }";
    let pull: WithBase = read_node(api, ACTION, query, node_id).await?;
    Ok(pull.base_ref.and_then(|base| base.ref_update_rule))
}

/// Arms auto-merge for the pull request with this `node_id`, if its head is still `head`.
pub async fn enable_auto_merge(
    api: &Api,
    node_id: &str,
    method: MergeMethod,
    head: ObjectId,
) -> Result<(), Error> {
    let query = "mutation($input: EnablePullRequestAutoMergeInput!) { \
                 enablePullRequestAutoMerge(input: $input) { clientMutationId } }";
    let input = json!({"pullRequestId": node_id, "mergeMethod": method, "expectedHeadOid": head});
    mutate(api, "arm auto-merge", query, input).await
}

pub async fn disable_auto_merge(api: &Api, node_id: &str) -> Result<(), Error> {
    let query = "mutation($input: DisablePullRequestAutoMergeInput!) { \
                 disablePullRequestAutoMerge(input: $input) { clientMutationId } }";
    let input = json!({"pullRequestId": node_id});
    mutate(api, "withdraw auto-merge", query, input).await
}

/// Merges the pull request now, if its head is still `head`.
pub async fn merge(
    api: &Api,
    node_id: &str,
    method: MergeMethod,
    head: ObjectId,
) -> Result<(), Error> {
    let query = "mutation($input: MergePullRequestInput!) { \
                 mergePullRequest(input: $input) { clientMutationId } }";
    let input = json!({"pullRequestId": node_id, "mergeMethod": method, "expectedHeadOid": head});
    mutate(api, "merge a pull request", query, input).await
}

/// Adds the pull request to the merge queue, if its head is still `head`.
pub async fn enqueue(api: &Api, node_id: &str, head: ObjectId) -> Result<(), Error> {
    let query = "mutation($input: EnqueuePullRequestInput!) { \
                 enqueuePullRequest(input: $input) { clientMutationId } }";
    let input = json!({"pullRequestId": node_id, "expectedHeadOid": head});
    mutate(api, "add a pull request to the merge queue", query, input).await
}

pub async fn dequeue(api: &Api, node_id: &str) -> Result<(), Error> {
    let query = "mutation($input: DequeuePullRequestInput!) { \
                 dequeuePullRequest(input: $input) { clientMutationId } }";
    // Unlike the other mutations, this one calls the pull request `id`.
    let input = json!({"id": node_id});
    mutate(
        api,
        "take a pull request out of the merge queue",
        query,
        input,
    )
    .await
}

/// Sends a `query` for the `node` with the variable `$id`, and reads that node.
async fn read_node<T: DeserializeOwned>(
    api: &Api,
    action: &'static str,
    query: &str,
    node_id: &str,
) -> Result<T, Error> {
    let body = json!({"query": query, "variables": {"id": node_id}});
    let data = send(api, action, Permission::Read, body).await?;
    T::deserialize(&data["node"]).map_err(|_| {
        let path = "data.node".into();
        api.error(action, Cause::Malformed(MalformedBody::WrongField { path }))
    })
}

async fn mutate(api: &Api, action: &'static str, query: &str, input: Value) -> Result<(), Error> {
    let body = json!({"query": query, "variables": {"input": input}});
    send(api, action, Permission::Merge, body).await?;
    Ok(())
}

/// Sends a query or a mutation, and returns its `data`. GraphQL reports a failure in the body, with
/// the HTTP status of a success.
async fn send(
    api: &Api,
    action: &'static str,
    needs: Permission,
    body: Value,
) -> Result<Value, Error> {
    let call = ApiCall::idempotent(action, Method::POST, endpoint(api).into())
        .with_body(body)
        .needing(needs);
    let (response, credential) = api.send_keeping_credential(&call).await?;
    let parsed: GraphqlResponse = api.sender.parse(&call, &response)?;
    let Some(error) = parsed.errors.first() else {
        return Ok(parsed.data);
    };

    let message = credential.quote(&error.message);
    let cause = match error.kind.as_deref() {
        Some("RATE_LIMITED" | "RATE_LIMIT") => {
            let wait = status::requested_wait(&response).unwrap_or(DEFAULT_RATE_LIMIT_WAIT);
            api.sender.pause(wait);
            Cause::RateLimited(wait)
        }
        Some("FORBIDDEN" | "INSUFFICIENT_SCOPES") => api.denied(message, needs),
        // 422 is the status with which the REST API would refuse.
        _ => Cause::Refused {
            status: 422,
            message,
        },
    };
    Err(api.error(action, cause))
}

/// The path of the GraphQL API from the root of the REST API. Enterprise Server has it at
/// `/api/graphql`, which is beside `/api/v3` and not below it.
fn endpoint(api: &Api) -> &'static str {
    let is_enterprise_server = api.sender.address.root_path().ends_with("/v3");
    if is_enterprise_server {
        "/../graphql"
    } else {
        "/graphql"
    }
}
