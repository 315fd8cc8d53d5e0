//! The API of Bitbucket Data Center 9.4, after Atlassian's OpenAPI description, for the repository
//! `acme/fleet` and one of its own tokens.

use serde_json::{Value, json};

use super::model::{Approval, Model, OpenError, PullRecord, SortBy};
use super::rest::{ApiReply, number_parameter, text_field};
use super::{Pull, STRANGER, State};
use crate::support::raw_http::RawRequest;

/// An administrator can make pages smaller than a client asks.
const LARGEST_PAGE: usize = 40;
const LONGEST_DESCRIPTION: usize = 32_768;

pub fn answer(model: &mut Model, request: &RawRequest) -> ApiReply {
    if request.header("authorization") != format!("Bearer {}", model.token) {
        return error(401, "Authentication failed");
    }
    let path: Vec<_> = request.path.split('/').skip(1).collect();
    let mut reply = match path.as_slice() {
        ["rest", "api", "1.0", "application-properties"] => {
            ApiReply::new(200, json!({"version": "9.4.0"}))
        }
        [
            "rest",
            "api",
            "1.0",
            "projects",
            "acme",
            "repos",
            "fleet",
            rest @ ..,
        ] => answer_repository(model, request, rest),
        ["rest", "build-status", "1.0", "commits", "stats", commit] => {
            let successful = u8::from(model.passed_commits.contains(*commit));
            ApiReply::new(
                200,
                json!({"successful": successful, "inProgress": 0, "failed": 0}),
            )
        }
        _ => not_found(),
    };
    reply.header = Some(format!("X-AUSERNAME: {}", model.user));
    reply
}

fn answer_repository(model: &mut Model, request: &RawRequest, path: &[&str]) -> ApiReply {
    let fields: Value = serde_json::from_slice(&request.body).unwrap_or_default();
    match (request.method.as_str(), path) {
        ("GET", []) => ApiReply::new(200, json!({"slug": "fleet", "archived": false})),
        ("GET", ["settings", "auto-merge"]) => ApiReply::new(200, json!({"enabled": true})),
        ("GET", ["pull-requests"]) => list(model, request),
        ("POST", ["pull-requests"]) => create(model, &fields),
        (method, ["pull-requests", number, rest @ ..]) => match model.find(number) {
            Some(record) if method == "GET" => read(model, request, &record, rest),
            Some(record) => write(model, request, &record, rest, &fields),
            None => not_found(),
        },
        _ => not_found(),
    }
}

fn list(model: &Model, request: &RawRequest) -> ApiReply {
    let state = request.parameter("state").unwrap_or("OPEN".into());
    let passes = |filter, value: &Value| {
        request
            .parameter(filter)
            .is_none_or(|wanted| *value == wanted)
    };
    let all = model
        .newest_first(SortBy::LastChange)
        .into_iter()
        .map(pull_json);
    let listed = all.filter(|pull| {
        (state == "ALL" || pull["state"] == state)
            && passes("at", &pull["toRef"]["id"])
            && passes("username.1", &pull["author"]["user"]["name"])
    });
    page(request, listed.collect())
}

fn create(model: &mut Model, fields: &Value) -> ApiReply {
    let branch = |end: &str| {
        let id = fields[end]["id"].as_str().unwrap();
        id.strip_prefix("refs/heads/").unwrap().to_owned()
    };
    let pull = Pull {
        branch: branch("fromRef"),
        ..Pull::default()
    };
    let record = PullRecord {
        pull,
        base: branch("toRef"),
        author: model.user.clone(),
        ..PullRecord::default()
    };
    match model.open(record) {
        Ok(record) => edit(model, record.pull.number, fields, 201),
        Err(OpenError::NoBranch) => error(404, "The branch does not exist"),
        Err(OpenError::Duplicate) => error(
            409,
            "Only one pull request may be open for a given source and target branch",
        ),
    }
}

fn read(model: &Model, request: &RawRequest, record: &PullRecord, path: &[&str]) -> ApiReply {
    match path {
        [] => ApiReply::new(200, pull_json(record)),
        ["activities"] => {
            let comment = |text: &String| json!({"action": "COMMENTED", "comment": {"text": text}});
            let merge = |id: &String| json!({"action": "MERGED", "commit": {"id": id}});
            let comments = record.pull.comments.iter().rev().map(comment);
            page(
                request,
                record
                    .merge_commit
                    .iter()
                    .map(merge)
                    .chain(comments)
                    .collect(),
            )
        }
        ["merge"] => {
            let mut vetoes = Vec::new();
            if !model.is_ready(record) {
                vetoes
                    .push(json!({"summaryMessage": "Not all required builds are successful yet"}));
            }
            ApiReply::new(
                200,
                json!({"conflicted": false, "outcome": "CLEAN", "vetoes": vetoes}),
            )
        }
        ["auto-merge"] if record.pull.auto_merge => {
            ApiReply::new(200, json!({"fromHash": record.head}))
        }
        _ => not_found(),
    }
}

fn write(
    model: &mut Model,
    request: &RawRequest,
    record: &PullRecord,
    path: &[&str],
    fields: &Value,
) -> ApiReply {
    let number = record.pull.number;
    let given_version = request.parameter("version");
    let given_version = given_version.unwrap_or_else(|| fields["version"].to_string());
    match (request.method.as_str(), path) {
        ("POST", ["comments"]) => {
            let text = text_field(fields, "text").unwrap();
            model.edit(number).pull.comments.push(text);
            ApiReply::new(201, fields.clone())
        }
        _ if record.pull.state != State::Open => error(409, "The pull request is not open"),
        ("POST", ["participants"])
            if fields["user"]["name"] == STRANGER && fields["role"] == "REVIEWER" =>
        {
            model.edit(number).pull.reviewers = vec![STRANGER.into()];
            ApiReply::new(200, fields.clone())
        }
        ("POST", ["participants"]) => error(404, "No such user"),
        ("DELETE", ["auto-merge"]) => {
            model.edit(number).pull.auto_merge = false;
            ApiReply::new(204, Value::Null)
        }
        _ if given_version != version(record).to_string() => {
            error(409, "The pull request is out-of-date")
        }
        ("PUT", []) => edit(model, number, fields, 200),
        ("POST", ["decline"]) => {
            model.close(number);
            ApiReply::new(200, pull_json(model.edit(number)))
        }
        ("POST", ["merge"]) if model.is_ready(record) => {
            model.merge(number);
            ApiReply::new(200, pull_json(model.edit(number)))
        }
        ("POST", ["merge"]) if fields["autoMerge"] == true => {
            model.edit(number).pull.auto_merge = true;
            ApiReply::new(200, pull_json(record))
        }
        ("POST", ["merge"]) => error(409, "Merging the pull request has been vetoed"),
        _ => not_found(),
    }
}

/// An edit sets the whole pull request, so it removes the reviewers that it does not name.
fn edit(model: &mut Model, number: u64, fields: &Value, status: u16) -> ApiReply {
    let description = text_field(fields, "description").unwrap_or_default();
    if description.chars().count() > LONGEST_DESCRIPTION {
        return error(400, "The description is too long");
    }
    let reviewers = fields["reviewers"].as_array().cloned().unwrap_or_default();
    let names = reviewers
        .iter()
        .map(|one| text_field(&one["user"], "name").unwrap());
    let record = model.edit(number);
    record.pull.title = text_field(fields, "title").unwrap();
    record.pull.body = description;
    record.pull.draft = fields["draft"] == true;
    record.pull.reviewers = names.collect();
    ApiReply::new(status, pull_json(record))
}

fn page(request: &RawRequest, items: Vec<Value>) -> ApiReply {
    let size = number_parameter(request, "limit")
        .unwrap_or(25)
        .min(LARGEST_PAGE);
    let start = number_parameter(request, "start").unwrap_or(0);
    let values: Vec<_> = items.iter().skip(start).take(size).collect();
    let is_last = start + size >= items.len();
    let mut body = json!({"values": values, "start": start, "isLastPage": is_last});
    if !is_last {
        body["nextPageStart"] = (start + size).into();
    }
    ApiReply::new(200, body)
}

fn error(status: u16, message: &str) -> ApiReply {
    ApiReply::new(
        status,
        json!({"errors": [{"context": null, "message": message}]}),
    )
}

fn not_found() -> ApiReply {
    error(404, "Not found")
}

/// Each change of a pull request has a later time than the one before.
fn version(record: &PullRecord) -> i64 {
    record.updated.timestamp()
}

/// The description of the API promises no commit of a merge here, so there is none.
fn pull_json(record: &PullRecord) -> Value {
    let pull = &record.pull;
    let state = match pull.state {
        State::Open => "OPEN",
        State::Closed => "DECLINED",
        State::Merged => "MERGED",
    };
    let person = |name: &str, approved: bool| json!({"user": {"name": name, "active": true}, "approved": approved});
    let has_approved = record.approval == Some(Approval::Standing);
    let reviewers: Vec<_> = pull
        .reviewers
        .iter()
        .map(|name| person(name, has_approved))
        .collect();
    let mut participants = Vec::new();
    if reviewers.is_empty() && record.approval.is_some() {
        participants.push(person(STRANGER, has_approved));
    }
    let page = format!(
        "https://bitbucket.invalid/projects/ACME/repos/fleet/pull-requests/{}",
        pull.number
    );
    json!({
        "id": pull.number,
        "version": version(record),
        "state": state,
        "title": pull.title,
        "description": record.description(),
        "draft": pull.draft,
        "author": person(&record.author, false),
        "reviewers": reviewers,
        "participants": participants,
        "fromRef": {
            "id": format!("refs/heads/{}", pull.branch),
            "latestCommit": record.head,
            "repository": {"id": record.source_repository_id()},
        },
        "toRef": {"id": format!("refs/heads/{}", record.base), "repository": {"id": 1}},
        "createdDate": record.created.timestamp_millis(),
        "updatedDate": record.updated.timestamp_millis(),
        "closedDate": record.closed.map(|time| time.timestamp_millis()),
        "links": {"self": [{"href": page}]},
    })
}
