//! The few things that only GitHub's GraphQL API does.

use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use super::BOT_SUFFIX;
use super::conventions::DEFAULT_RATE_LIMIT_WAIT;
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

/// The login of the App whose installation token we use, spelled as the REST API spells it.
pub async fn bot_login(api: &Api) -> Result<String, Error> {
    const ACTION: &str = "learn who we are";
    let body = json!({"query": "query { viewer { login } }"});
    let data = send(api, ACTION, Permission::Identity, body).await?;
    let Some(login) = data["viewer"]["login"].as_str() else {
        return Err(api.error(ACTION, Cause::Malformed(MalformedBody::NoViewer)));
    };
    let name = login.trim_end_matches(BOT_SUFFIX);
    Ok(format!("{name}{BOT_SUFFIX}"))
}

/// Arms auto-merge for the pull request with this `node_id`, if its head is still `head`.
pub async fn enable_auto_merge(
    api: &Api,
    node_id: &str,
    method: &str,
    head: ObjectId,
) -> Result<(), Error> {
    let query = "mutation($input: EnablePullRequestAutoMergeInput!) { \
                 enablePullRequestAutoMerge(input: $input) { clientMutationId } }";
    let input = json!({"pullRequestId": node_id, "mergeMethod": method, "expectedHeadOid": head});
    let body = json!({"query": query, "variables": {"input": input}});
    send(api, "arm auto-merge", Permission::Merge, body).await?;
    Ok(())
}

pub async fn disable_auto_merge(api: &Api, node_id: &str) -> Result<(), Error> {
    let query = "mutation($input: DisablePullRequestAutoMergeInput!) { \
                 disablePullRequestAutoMerge(input: $input) { clientMutationId } }";
    let body = json!({"query": query, "variables": {"input": {"pullRequestId": node_id}}});
    send(api, "withdraw auto-merge", Permission::Merge, body).await?;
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
