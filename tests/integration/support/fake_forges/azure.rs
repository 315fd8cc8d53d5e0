//! The API of Azure DevOps 7.1, after Microsoft's OpenAPI description, for the repository `fleet`
//! in the project `acme` of the organization `org`.

use chrono::{DateTime, Utc};
use serde_json::{Value, json};

use super::model::{Approval, Model, OpenError, PullRecord, SortBy};
use super::rest::{ApiReply, number_parameter, text_field};
use super::{Pull, STRANGER, State};
use crate::support::raw_http::RawRequest;

pub const STRANGER_EMAIL: &str = "stranger@acme.example";
const TAGPIN_ID: &str = "11111111-1111-1111-1111-111111111111";
const STRANGER_ID: &str = "22222222-2222-2222-2222-222222222222";
const NOBODY: &str = "00000000-0000-0000-0000-000000000000";
const PROJECT_ID: &str = "33333333-3333-3333-3333-333333333333";
const BUILD_POLICY: &str = "0609b952-1397-4640-95ec-e00a01b2c241";
const STRATEGY_POLICY: &str = "fa4e907d-c16b-4a4c-9dfa-4916e5d171ab";
const LONGEST_DESCRIPTION: usize = 4000;
const LISTED_DESCRIPTION: usize = 400;

pub fn answer(model: &mut Model, request: &RawRequest) -> ApiReply {
    if !request.has_password(&model.token) {
        return match request.header("x-tfs-fedauthredirect") {
            "Suppress" => ApiReply::error(401, "TF400813: The user is not authorized"),
            _ => ApiReply::new(203, "Sign in".into()),
        };
    }
    let version = request.parameter("api-version").unwrap_or_default();
    let path: Vec<_> = request.path.split('/').skip(1).collect();
    let is_preview = matches!(path.last(), Some(&("connectionData" | "evaluations")));
    if !version.starts_with("7.1") || is_preview != version.contains("-preview") {
        return ApiReply::error(400, "The api-version is missing or wrong for this resource");
    }
    match path.as_slice() {
        ["org", "_apis", "connectionData"] => {
            let user = json!({"id": TAGPIN_ID, "providerDisplayName": model.user});
            ApiReply::new(200, json!({"authenticatedUser": user}))
        }
        ["org", "_apis", "projects", "acme", "teams"] => {
            page(request, vec![json!({"id": "team-1", "name": "Ops"})])
        }
        [
            "org",
            "_apis",
            "projects",
            "acme",
            "teams",
            "team-1",
            "members",
        ] => page(request, vec![json!({"identity": identity(STRANGER)})]),
        ["org", "acme", "_apis", "policy", "evaluations"] => evaluations(model, request),
        [
            "org",
            "acme",
            "_apis",
            "git",
            "repositories",
            "fleet",
            rest @ ..,
        ] => answer_repository(model, request, rest),
        _ => not_found(),
    }
}

/// The base always forbids a squash. That policy blocks, but checks nothing.
fn evaluations(model: &Model, request: &RawRequest) -> ApiReply {
    let artifact = request.parameter("artifactId").unwrap();
    if !artifact.starts_with(&format!("vstfs:///CodeReview/CodeReviewId/{PROJECT_ID}/")) {
        return not_found();
    }
    let evaluation = |kind: &str, is_blocking: bool, settings: Value| {
        let policy = json!({"type": {"id": kind}, "isEnabled": true, "isBlocking": is_blocking, "settings": settings});
        json!({"configuration": policy})
    };
    let strategy = evaluation(STRATEGY_POLICY, true, json!({"allowNoFastForward": true}));
    let build = evaluation(BUILD_POLICY, model.requires_check, json!({}));
    page(request, vec![strategy, build])
}

fn answer_repository(model: &mut Model, request: &RawRequest, path: &[&str]) -> ApiReply {
    let fields: Value = serde_json::from_slice(&request.body).unwrap_or_default();
    let description = fields["description"].as_str().unwrap_or_default();
    if description.encode_utf16().count() > LONGEST_DESCRIPTION {
        return ApiReply::error(400, "A description must not be longer than 4000 characters");
    }
    match (request.method.as_str(), path) {
        ("GET", []) => ApiReply::new(200, repository_json()),
        ("GET", ["pullrequests"]) => list(model, request),
        ("POST", ["pullrequests"]) => create(model, &fields),
        (method, ["pullrequests", number, rest @ ..]) => match model.find(number) {
            Some(record) => answer_pull(model, method, &record, rest, &fields),
            None => not_found(),
        },
        _ => not_found(),
    }
}

fn list(model: &Model, request: &RawRequest) -> ApiReply {
    let criterion = |name: &str| request.parameter(&format!("searchCriteria.{name}"));
    let status = criterion("status").unwrap_or("active".into());
    let earliest = criterion("minTime").map(|time| time.parse::<DateTime<Utc>>().unwrap());
    let is_by_closing = criterion("queryTimeRangeType").is_some_and(|kind| kind == "closed");
    let mut listed = Vec::new();
    for record in model.newest_first(SortBy::Creation) {
        let mut pull = pull_json(record);
        let time = if is_by_closing {
            closed(record)
        } else {
            Some(record.created)
        };
        let is_wanted = (status == "all" || pull["status"] == status)
            && criterion("creatorId").is_none_or(|id| pull["createdBy"]["id"] == id)
            && criterion("targetRefName").is_none_or(|name| pull["targetRefName"] == name)
            && time >= earliest;
        if is_wanted {
            let cut: String = record.pull.body.chars().take(LISTED_DESCRIPTION).collect();
            pull["description"] = cut.into();
            listed.push(pull);
        }
    }
    page(request, listed)
}

fn create(model: &mut Model, fields: &Value) -> ApiReply {
    let branch = |key: &str| {
        let name = fields[key].as_str().unwrap();
        name.strip_prefix("refs/heads/").unwrap().to_owned()
    };
    let pull = Pull {
        branch: branch("sourceRefName"),
        title: text_field(fields, "title").unwrap(),
        body: text_field(fields, "description").unwrap(),
        draft: fields["isDraft"] == true,
        ..Pull::default()
    };
    let record = PullRecord {
        pull,
        base: branch("targetRefName"),
        author: model.user.clone(),
        ..PullRecord::default()
    };
    match model.open(record) {
        Ok(record) => ApiReply::new(201, pull_json(&record)),
        Err(OpenError::NoBranch) => ApiReply::error(400, "TF401398: The branch no longer exists"),
        Err(OpenError::Duplicate) => {
            ApiReply::error(409, "TF401179: An active pull request already exists")
        }
    }
}

fn answer_pull(
    model: &mut Model,
    method: &str,
    record: &PullRecord,
    path: &[&str],
    fields: &Value,
) -> ApiReply {
    let number = record.pull.number;
    match (method, path) {
        ("GET", []) => ApiReply::new(200, pull_json(record)),
        ("GET", ["threads"]) => {
            let thread = |text: &String| json!({"comments": [{"content": text}]});
            let threads: Vec<_> = record.pull.comments.iter().map(thread).collect();
            ApiReply::new(200, json!({"count": threads.len(), "value": threads}))
        }
        ("POST", ["threads"]) => {
            let text = text_field(&fields["comments"][0], "content").unwrap();
            model.edit(number).pull.comments.push(text);
            ApiReply::new(200, fields.clone())
        }
        ("POST", ["labels"]) => {
            model.add_labels(number, fields["name"].as_str());
            ApiReply::new(200, fields.clone())
        }
        _ if record.pull.state != State::Open => ApiReply::error(
            400,
            "TF401181: The pull request cannot be edited due to its state",
        ),
        ("PUT", ["reviewers", STRANGER_ID]) => {
            model.edit(number).pull.reviewers = vec![STRANGER.into()];
            ApiReply::new(200, identity(STRANGER))
        }
        ("PATCH", []) => edit(model, record, fields),
        _ => not_found(),
    }
}

fn edit(model: &mut Model, record: &PullRecord, fields: &Value) -> ApiReply {
    let number = record.pull.number;
    match fields["autoCompleteSetBy"]["id"].as_str() {
        None => {}
        Some(NOBODY) => model.edit(number).pull.auto_merge = false,
        Some(TAGPIN_ID) if fields["completionOptions"]["mergeStrategy"] != "noFastForward" => {
            return ApiReply::error(400, "The merge strategy is not allowed by policy");
        }
        Some(TAGPIN_ID) if model.is_ready(record) => model.merge(number),
        Some(TAGPIN_ID) => model.edit(number).pull.auto_merge = true,
        Some(_) => return ApiReply::error(400, "Auto-complete must be set by the caller"),
    }
    if fields["status"] == "abandoned" {
        model.close(number);
    }
    let edited = model.edit(number);
    if let Some(title) = text_field(fields, "title") {
        edited.pull.title = title;
    }
    if let Some(description) = text_field(fields, "description") {
        edited.pull.body = description;
    }
    ApiReply::new(200, pull_json(edited))
}

/// Nothing in a page says whether there is another.
fn page(request: &RawRequest, items: Vec<Value>) -> ApiReply {
    let size = number_parameter(request, "$top").unwrap_or(101);
    let start = number_parameter(request, "$skip").unwrap_or(0);
    let values: Vec<_> = items.into_iter().skip(start).take(size).collect();
    ApiReply::new(200, json!({"count": values.len(), "value": values}))
}

fn not_found() -> ApiReply {
    ApiReply::error(404, "TF401180: The resource was not found")
}

fn identity(name: &str) -> Value {
    match name {
        STRANGER => json!({"id": STRANGER_ID, "displayName": name, "uniqueName": STRANGER_EMAIL}),
        _ => json!({"id": TAGPIN_ID, "displayName": name}),
    }
}

fn repository_json() -> Value {
    json!({"name": "fleet", "project": {"id": PROJECT_ID}, "isDisabled": false})
}

fn closed(record: &PullRecord) -> Option<DateTime<Utc>> {
    match record.pull.state {
        State::Open => None,
        State::Closed => Some(record.closed.unwrap_or(record.updated)),
        State::Merged => Some(record.updated),
    }
}

fn pull_json(record: &PullRecord) -> Value {
    let pull = &record.pull;
    let status = match pull.state {
        State::Open => "active",
        State::Closed => "abandoned",
        State::Merged => "completed",
    };
    // Whoever votes becomes a reviewer.
    let mut reviewers = Vec::new();
    if !pull.reviewers.is_empty() || record.approval.is_some() {
        let vote = if record.approval == Some(Approval::Standing) {
            10
        } else {
            0
        };
        reviewers.push(json!({"id": STRANGER_ID, "vote": vote}));
    }
    let trial_merge = "f".repeat(40);
    json!({
        "pullRequestId": pull.number,
        "repository": repository_json(),
        "status": status,
        "title": pull.title,
        "description": record.description(),
        "isDraft": pull.draft,
        "createdBy": identity(&record.author),
        "closedBy": record.closed_by.map(identity),
        "autoCompleteSetBy": pull.auto_merge.then(|| identity(&record.author)),
        "sourceRefName": format!("refs/heads/{}", pull.branch),
        "targetRefName": format!("refs/heads/{}", record.base),
        "forkSource": record.is_from_fork.then(|| json!({"name": pull.branch})),
        "lastMergeSourceCommit": {"commitId": record.head},
        "lastMergeCommit": {"commitId": record.merge_commit.as_ref().unwrap_or(&trial_merge)},
        "creationDate": record.created,
        "closedDate": closed(record).map_or(json!("0001-01-01T00:00:00"), |time| json!(time)),
        "reviewers": reviewers,
    })
}
