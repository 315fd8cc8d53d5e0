//! The few things that only GitHub's GraphQL API does.

use reqwest::Method;
use serde::Deserialize;
use serde_json::{Value, json};

use crate::history::ObjectId;
use crate::outside::forge::Error;
use crate::outside::forge::api::Api;
use crate::outside::forge::call::{self, Call, Permission};
use crate::outside::forge::error::Cause;
use crate::outside::http::quotable;

#[derive(Deserialize)]
struct Reply {
    #[serde(default)]
    data: Value,
    #[serde(default)]
    errors: Vec<Complaint>,
}

#[derive(Deserialize)]
struct Complaint {
    #[serde(rename = "type")]
    kind: Option<String>,
    message: String,
}

pub async fn viewer(api: &Api) -> Result<String, Error> {
    const ACTION: &str = "learn who we are";
    let data = ask(
        api,
        ACTION,
        Permission::Identity,
        json!({"query": "query { viewer { login } }"}),
    )
    .await?;
    let login = data.pointer("/viewer/login").and_then(Value::as_str);
    let login = login.ok_or_else(|| {
        api.wire
            .error(ACTION, Cause::Malformed("it names no viewer".into()))
    })?;
    Ok(format!("{}[bot]", login.trim_end_matches("[bot]")))
}

pub async fn enable_auto_merge(
    api: &Api,
    node: &str,
    method: &str,
    head: ObjectId,
) -> Result<(), Error> {
    let query = "mutation($input: EnablePullRequestAutoMergeInput!) { \
                 enablePullRequestAutoMerge(input: $input) { clientMutationId } }";
    let input = json!({"pullRequestId": node, "mergeMethod": method, "expectedHeadOid": head});
    ask(
        api,
        "arm auto-merge",
        Permission::Merge,
        json!({"query": query, "variables": {"input": input}}),
    )
    .await
    .map(drop)
}

pub async fn disable_auto_merge(api: &Api, node: &str) -> Result<(), Error> {
    let query = "mutation($input: DisablePullRequestAutoMergeInput!) { \
                 disablePullRequestAutoMerge(input: $input) { clientMutationId } }";
    let body = json!({"query": query, "variables": {"input": {"pullRequestId": node}}});
    ask(api, "withdraw auto-merge", Permission::Merge, body)
        .await
        .map(drop)
}

/// A failure comes with the status of a success.
async fn ask(
    api: &Api,
    action: &'static str,
    needs: Permission,
    body: Value,
) -> Result<Value, Error> {
    // Enterprise Server has it beside `/api/v3`, not below.
    let is_enterprise = api
        .wire
        .place
        .api
        .path()
        .trim_end_matches('/')
        .ends_with("/v3");
    let path = if is_enterprise {
        "/../graphql"
    } else {
        "/graphql"
    };
    let call = Call::set(action, Method::POST, path.into(), body).needing(needs);
    let response = api.send(&call).await?;
    let reply: Reply = api.wire.parse(&call, &response)?;
    let Some(complaint) = reply.errors.first() else {
        return Ok(reply.data);
    };
    let words = quotable(&complaint.message, &[]);
    let cause = match complaint.kind.as_deref() {
        Some("RATE_LIMITED" | "RATE_LIMIT") => {
            let wait = call::asked_wait(&response).unwrap_or(super::UNNAMED_WAIT);
            api.wire.pause(wait);
            Cause::RateLimited(wait)
        }
        Some("FORBIDDEN" | "INSUFFICIENT_SCOPES") => api.denial(words, needs),
        _ => Cause::Refused { status: 422, words },
    };
    Err(api.wire.error(action, cause))
}
