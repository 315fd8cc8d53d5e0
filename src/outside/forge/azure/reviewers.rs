//! Asks for reviews on Azure DevOps, which takes a reviewer only by their ID.
//!
//! Its search for identities is on another host, which is not sent the token. So a name is looked
//! for among the project's teams and their members.

use reqwest::Method;
use serde::Deserialize;
use serde_json::json;

use super::Azure;
use super::models::Identity;
use crate::config::abilities::is_uuid;
use crate::outside::forge::address::encode_segment;
use crate::outside::forge::call::ApiCall;
use crate::outside::forge::reviewers::warning;
use crate::outside::forge::{Error, Pull};

const NOT_FOUND: &str = "the project has no such team, and no team with such a member";
const NO_SCOPE: &str = "looking up a name needs the scope `Project and team (Read)`";

#[derive(Deserialize)]
struct Team {
    id: String,
    name: String,
}

#[derive(Deserialize)]
struct Member {
    identity: Identity,
}

/// Adds these reviewers. Returns a warning for each that was not added.
pub async fn request(azure: &Azure, pull: &Pull, names: &[String]) -> Result<Vec<String>, Error> {
    let already_asked = azure.read(pull.number).await?.reviewers;
    let mut warnings = Vec::new();
    for name in names {
        let id = match look_up_id(azure, name.trim_start_matches('@')).await {
            Ok(Some(id)) => id,
            Ok(None) => {
                warnings.push(warning(name, NOT_FOUND));
                continue;
            }
            // Azure answers 401 to a token that lacks a scope.
            Err(error) if error.has_status(401) || error.has_status(403) => {
                warnings.push(warning(name, NO_SCOPE));
                continue;
            }
            Err(error) => return Err(error),
        };
        // Adding a reviewer again could reset their vote, or make a required one optional.
        if already_asked
            .iter()
            .any(|one| one.id.eq_ignore_ascii_case(&id))
        {
            continue;
        }
        let path = azure.pull_path(pull.number, &format!("/reviewers/{}", encode_segment(&id)));
        let call = ApiCall::idempotent("ask for a review", Method::PUT, path);
        if let Err(error) = azure.api.execute(call.with_body(json!({"vote": 0}))).await {
            let Some(reason) = error.refusal() else {
                return Err(error);
            };
            warnings.push(warning(name, reason));
        }
    }
    Ok(warnings)
}

/// The ID for an email address, for `project/team`, or for an ID.
async fn look_up_id(azure: &Azure, name: &str) -> Result<Option<String>, Error> {
    if is_uuid(name) {
        return Ok(Some(name.into()));
    }
    if let Some((project, team_name)) = name.split_once('/') {
        let mut teams = teams_of(azure, &encode_segment(project)).await?.into_iter();
        let team = teams.find(|team| team.name.eq_ignore_ascii_case(team_name));
        return Ok(team.map(|team| team.id));
    }
    let project = azure.project();
    for team in teams_of(azure, &project).await? {
        let team_id = encode_segment(&team.id);
        let path = format!("/_apis/projects/{project}/teams/{team_id}/members");
        let call = ApiCall::get("look a reviewer up", path);
        for Member { identity } in azure.api.fetch_all::<Member>(call).await? {
            let email = identity.unique_name.unwrap_or_default();
            if email.eq_ignore_ascii_case(name) {
                return Ok(Some(identity.id));
            }
        }
    }
    Ok(None)
}

/// `project` is percent-encoded. One that does not exist has no teams.
async fn teams_of(azure: &Azure, project: &str) -> Result<Vec<Team>, Error> {
    let call = ApiCall::get(
        "look a reviewer up",
        format!("/_apis/projects/{project}/teams"),
    );
    match azure.api.fetch_all(call).await {
        Err(error) if error.has_status(404) => Ok(Vec::new()),
        result => result,
    }
}
