//! The API of GitHub Enterprise Server, after GitHub's OpenAPI description.
//! [`github_graphql`] has the other API.
//!
//! The description does not give the words of errors, so these follow what other clients match on.

use chrono::Utc;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde_json::{Value, json};

use super::model::{Approval, GitHubApp, Model, OpenError, PullRecord, QueueState, SortBy};
use super::rest::{ApiReply, text_field};
use super::{Pull, STRANGER, State, github_graphql, github_objects};
use crate::support::raw_http::RawRequest;

/// The id of the one GitHub App that the fake knows.
pub const APP_ID: u64 = 7;
/// The most characters that a description or a comment may have.
const LONGEST_BODY: usize = 65_536;
const DEFAULT_PAGE_SIZE: usize = 30;

/// Answers one request as GitHub would, for the repository `acme/fleet`.
pub fn answer(model: &mut Model, request: &RawRequest) -> ApiReply {
    if request.header("user-agent").is_empty() {
        return ApiReply::error(403, "A User-Agent header is required");
    }
    let path: Vec<_> = request.path.split('/').skip(1).collect();
    let authorization = request.header("authorization");
    let token = authorization.strip_prefix("Bearer ").unwrap_or_default();
    if let ["api", "v3", rest @ ..] = path.as_slice()
        && matches!(rest, ["app", ..] | ["repos", _, _, "installation"])
    {
        return answer_app(model, rest, token);
    }
    if token != model.token {
        return ApiReply::error(401, "Bad credentials");
    }

    let fields: Value = serde_json::from_slice(&request.body).unwrap_or_default();
    let body = fields["body"].as_str().unwrap_or_default();
    match (request.method.as_str(), path.as_slice()) {
        ("POST", ["api", "graphql"]) => github_graphql::answer(model, &fields),
        ("GET", ["api", "v3", "user"]) if is_app_user(model) => {
            ApiReply::error(403, "Resource not accessible by integration")
        }
        ("GET", ["api", "v3", "user"]) => ApiReply::new(200, json!({"id": 1, "login": model.user})),
        _ if body.chars().count() > LONGEST_BODY => validation_failed("body is too long"),
        (_, ["api", "v3", "repos", "acme", "fleet", rest @ ..]) => {
            let mut reply = answer_repository(model, request, rest, &fields);
            if request.header("x-github-api-version") > "2022-11-28" {
                remove_retired_fields(&mut reply.body);
            }
            reply
        }
        _ => not_found(),
    }
}

fn is_app_user(model: &Model) -> bool {
    model.user.ends_with("[bot]")
}

/// Answers the requests that a GitHub App makes with its JWT, before it has a token.
fn answer_app(model: &mut Model, path: &[&str], jwt: &str) -> ApiReply {
    let Some(app) = &mut model.app else {
        return not_found();
    };
    if !is_signed_by(app, jwt) {
        return ApiReply::error(401, "A JSON web token could not be decoded");
    }
    match path {
        ["app"] => {
            let slug = model.user.trim_end_matches("[bot]");
            ApiReply::new(200, json!({"id": APP_ID, "slug": slug}))
        }
        ["repos", "acme", "fleet", "installation"] => ApiReply::new(200, json!({"id": 42})),
        ["app", "installations", "42", "access_tokens"] => {
            app.tokens_issued += 1;
            model.token = format!("ghs_s3cret{}", app.tokens_issued);
            model.remote.set_token(&model.token);
            let issued = json!({
                "token": model.token,
                "expires_at": Utc::now() + app.token_life,
                "permissions": {"contents": "write", "pull_requests": "write"},
            });
            ApiReply::new(201, issued)
        }
        _ => not_found(),
    }
}

fn is_signed_by(app: &GitHubApp, jwt: &str) -> bool {
    let key = DecodingKey::from_rsa_pem(&app.public_key).unwrap();
    let rules = Validation::new(Algorithm::RS256);
    let Ok(token) = jsonwebtoken::decode::<Value>(jwt, &key, &rules) else {
        return false;
    };
    // The issuer may be written as a number or as a string.
    let issuer = token.claims["iss"].to_string();
    issuer.trim_matches('"') == APP_ID.to_string()
}

/// Answers for a `path` below `/repos/acme/fleet`.
fn answer_repository(
    model: &mut Model,
    request: &RawRequest,
    path: &[&str],
    fields: &Value,
) -> ApiReply {
    let record = path.get(1).and_then(|number| model.find(number));
    match (request.method.as_str(), path, record) {
        ("GET", [], _) => {
            let repository = json!({
                "id": 1,
                "archived": false,
                "permissions": {"pull": true, "push": !is_app_user(model), "admin": false},
                "allow_auto_merge": true,
            });
            ApiReply::new(200, repository)
        }
        ("GET", ["pulls"], _) => list_pulls(model, request),
        ("POST", ["pulls"], _) => create_pull(model, fields),
        ("GET", ["pulls", _], Some(record)) => {
            let mut pull = pull_json(&record);
            pull["mergeable_state"] = mergeable_state(model, &record).into();
            ApiReply::new(200, pull)
        }
        ("GET", ["rules", "branches", "main"], _) => {
            ApiReply::page(request, DEFAULT_PAGE_SIZE, model.rules.clone())
        }
        ("POST", ["git", kind], _) => github_objects::create(model, kind, fields),
        ("GET", ["git", "commits", id], _) => {
            let commit = model.remote.git(&["cat-file", "commit", id]);
            let verification = json!({"verified": commit.contains("\ngpgsig ")});
            ApiReply::new(200, json!({"sha": id, "verification": verification}))
        }
        ("PATCH", ["pulls", _], Some(record)) => update_pull(model, record.pull.number, fields),
        ("GET", ["pulls", _, "reviews"], Some(record)) => {
            let reviews = record.approval.map(|approval| {
                let state = match approval {
                    Approval::Standing => "APPROVED",
                    Approval::Dismissed => "DISMISSED",
                };
                json!({"id": 1, "user": {"login": STRANGER}, "state": state})
            });
            ApiReply::page(request, DEFAULT_PAGE_SIZE, reviews)
        }
        ("POST", ["pulls", _, "requested_reviewers"], Some(record)) => {
            request_reviewers(model, record.pull.number, fields)
        }
        ("POST", ["issues", _, "labels"], Some(record)) => {
            model.add_labels(record.pull.number, strings_in(&fields["labels"]));
            let pull = pull_json(model.edit(record.pull.number));
            ApiReply::new(200, pull["labels"].clone())
        }
        ("GET", ["issues", _, "comments"], Some(record)) => {
            let comments = record.pull.comments.iter();
            let comments = comments.map(|body| json!({"body": body}));
            ApiReply::page(request, DEFAULT_PAGE_SIZE, comments)
        }
        ("POST", ["issues", _, "comments"], Some(record)) => {
            let pull = &mut model.edit(record.pull.number).pull;
            if let Some(body) = text_field(fields, "body") {
                pull.comments.push(body);
            }
            ApiReply::new(201, fields.clone())
        }
        _ => not_found(),
    }
}

fn list_pulls(model: &Model, request: &RawRequest) -> ApiReply {
    let sort_by = match request.parameter("sort").as_deref() {
        Some("updated") => SortBy::LastChange,
        _ => SortBy::Creation,
    };
    let is_ascending = match request.parameter("direction") {
        Some(direction) => direction == "asc",
        // GitHub's default direction depends on the sort.
        None => sort_by == SortBy::LastChange,
    };
    let mut records = model.newest_first(sort_by);
    if is_ascending {
        records.reverse();
    }
    if let Some(base) = request.parameter("base") {
        records.retain(|record| record.base == base);
    }
    let state = request.parameter("state").unwrap_or("open".into());
    let pulls = records
        .into_iter()
        .map(pull_json)
        .filter(|pull| state == "all" || pull["state"] == state);
    ApiReply::page(request, DEFAULT_PAGE_SIZE, pulls)
}

fn create_pull(model: &mut Model, fields: &Value) -> ApiReply {
    let text = |name| text_field(fields, name).unwrap_or_default();
    let pull = Pull {
        branch: text("head"),
        title: text("title"),
        body: text("body"),
        draft: fields["draft"] == true,
        ..Pull::default()
    };
    let record = PullRecord {
        pull,
        base: text("base"),
        author: model.user.clone(),
        ..PullRecord::default()
    };
    match model.open(record) {
        Ok(record) => ApiReply::new(201, pull_json(&record)),
        Err(OpenError::NoBranch) => validation_failed("head is invalid"),
        Err(OpenError::Duplicate) => {
            validation_failed("A pull request already exists for this branch.")
        }
    }
}

fn update_pull(model: &mut Model, number: u64, fields: &Value) -> ApiReply {
    if fields["state"] == "closed" {
        model.close(number);
    }
    let record = model.edit(number);
    if let Some(title) = text_field(fields, "title") {
        record.pull.title = title;
    }
    if let Some(body) = text_field(fields, "body") {
        record.pull.body = body;
    }
    ApiReply::new(200, pull_json(record))
}

/// [`STRANGER`] is the only collaborator, and there are no teams.
fn request_reviewers(model: &mut Model, number: u64, fields: &Value) -> ApiReply {
    let names_unknown_user = strings_in(&fields["reviewers"]).any(|name| name != STRANGER);
    let names_team = strings_in(&fields["team_reviewers"]).next().is_some();
    if names_unknown_user || names_team {
        return ApiReply::error(422, "Reviews may only be requested from collaborators.");
    }
    let record = model.edit(number);
    record.pull.reviewers = vec![STRANGER.into()];
    ApiReply::new(201, pull_json(record))
}

/// GitHub works the state out in the background, so the first read after the base has moved gets
/// `unknown`.
fn mergeable_state(model: &mut Model, record: &PullRecord) -> &'static str {
    let base = model.branches().remove(&record.base).unwrap();
    let tested = &mut model.records[record.pull.number as usize - 1].tested_base;
    let tested_before = tested.replace(base.clone());
    if tested_before.is_some_and(|tested| tested != base) {
        "unknown"
    } else if model.must_catch_up(record) {
        "behind"
    } else if model.is_ready(record) {
        "clean"
    } else {
        "blocked"
    }
}

/// Takes out what the API versions after 2022-11-28 no longer have.
fn remove_retired_fields(body: &mut Value) {
    match body {
        Value::Array(items) => items.iter_mut().for_each(remove_retired_fields),
        Value::Object(fields) => fields.retain(|name, _| name != "merge_commit_sha"),
        _ => {}
    }
}

fn validation_failed(message: &str) -> ApiReply {
    let error = json!({"resource": "PullRequest", "code": "custom", "message": message});
    ApiReply::new(
        422,
        json!({"message": "Validation Failed", "errors": [error]}),
    )
}

fn not_found() -> ApiReply {
    ApiReply::error(404, "Not Found")
}

/// The strings in a JSON list, which may be absent.
fn strings_in(list: &Value) -> impl Iterator<Item = &str> {
    list.as_array()
        .into_iter()
        .flatten()
        .filter_map(Value::as_str)
}

/// A pull request as the REST API shows it.
fn pull_json(record: &PullRecord) -> Value {
    let pull = &record.pull;
    let labels: Vec<_> = pull
        .labels
        .iter()
        .map(|name| json!({"name": name}))
        .collect();
    let is_armed = pull.auto_merge && record.queue_state != QueueState::Queued;
    let source_repository = json!({"id": record.source_repository_id()});
    json!({
        "number": pull.number,
        "node_id": format!("PR_{}", pull.number),
        "html_url": format!("https://github.invalid/acme/fleet/pull/{}", pull.number),
        "user": {"login": record.author},
        "state": if pull.state == State::Open { "open" } else { "closed" },
        "title": pull.title,
        "body": record.description(),
        "labels": labels,
        "draft": pull.draft,
        "base": {"ref": record.base, "sha": "0".repeat(40), "repo": {"id": 1}},
        "head": {"ref": pull.branch, "sha": record.head, "repo": source_repository},
        "auto_merge": is_armed.then(|| json!({"merge_method": "squash"})),
        "merged_at": (pull.state == State::Merged).then_some(record.updated),
        // A pull request that is not merged has a trial commit here.
        "merge_commit_sha": record.merge_commit.clone().unwrap_or("1".repeat(40)),
        "created_at": record.created,
        "updated_at": record.updated,
        "closed_at": record.closed,
    })
}
