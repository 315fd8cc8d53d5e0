//! The API of Bitbucket Cloud, after Atlassian's OpenAPI description, for `acme/fleet`.

use chrono::DateTime;
use serde_json::{Value, json};

use super::model::{Approval, Model, OpenError, PullRecord, SortBy};
use super::rest::{ApiReply, number_parameter, text_field};
use super::{Pull, STRANGER, State};
use crate::support::raw_http::RawRequest;

/// The address of the account that tagpin's API token belongs to.
pub const EMAIL: &str = "tagpin@acme.example";
pub const STRANGER_UUID: &str = "{22222222-2222-2222-2222-222222222222}";
const TAGPIN_UUID: &str = "{11111111-1111-1111-1111-111111111111}";
/// The account that Bitbucket makes for an access token.
const TOKEN_USER: &str = "access-token";
const LARGEST_PAGE: usize = 50;

/// Takes the token as an API token if it comes with the email address, and as an access token if it
/// comes alone.
pub fn answer(model: &mut Model, request: &RawRequest) -> ApiReply {
    let user = if request.has_login(EMAIL, &model.token) {
        model.user.clone()
    } else if request.header("authorization") == format!("Bearer {}", model.token) {
        TOKEN_USER.into()
    } else {
        return error(401, "Token is invalid");
    };
    let fields: Value = serde_json::from_slice(&request.body).unwrap_or_default();
    let path: Vec<_> = request.path.split('/').skip(1).collect();
    let below_repository = match path.as_slice() {
        ["2.0", "user"] if user == TOKEN_USER => {
            return error(
                403,
                "This API is not accessible by this authentication mechanism",
            );
        }
        ["2.0", "user"] => return ApiReply::new(200, account(&user)),
        ["2.0", "repositories", "acme", "fleet", rest @ ..] => rest,
        _ => return error(404, "Resource not found"),
    };
    match (request.method.as_str(), below_repository) {
        ("GET", []) => ApiReply::new(200, json!({"is_private": !model.is_public})),
        ("GET", ["commits"]) => {
            let branch = request.parameter("include").unwrap();
            let hashes = model.remote.git(&["rev-list", &branch]);
            page(
                request,
                hashes.lines().map(|hash| json!({"hash": hash})).collect(),
            )
        }
        ("GET", ["pullrequests"]) => list(model, request),
        ("POST", ["pullrequests"]) => create(model, user, &fields),
        (method, ["pullrequests", number, rest @ ..]) => match model.find(number) {
            Some(record) => match (method, rest) {
                ("GET", []) => ApiReply::new(200, whole_json(&record)),
                ("GET", ["comments"]) => page(request, comments(&record)),
                _ => write(model, &record, method, rest, &fields),
            },
            None => error(404, "No such pull request"),
        },
        _ => error(404, "Resource not found"),
    }
}

fn list(model: &Model, request: &RawRequest) -> ApiReply {
    let mut records = model.newest_first(SortBy::LastChange);
    if request.parameter("sort").is_some_and(|sort| sort == "id") {
        records.sort_by_key(|record| record.pull.number);
    }
    let filter = request.parameter("q");
    let filter = filter.as_deref().unwrap_or("state = \"OPEN\"");
    let listed = records.into_iter().map(listed_json).filter(|pull| {
        let meets = |condition: &str| meets(pull, condition.trim_matches(['(', ')']));
        let mut conditions = filter.split(" AND ");
        conditions.all(|alternatives| alternatives.split(" OR ").any(meets))
    });
    page(request, listed.collect())
}

/// Whether a pull request meets one condition of a filter, such as `author.uuid = "…"`.
fn meets(pull: &Value, condition: &str) -> bool {
    let words: Vec<_> = condition.splitn(3, ' ').collect();
    let pointer = format!("/{}", words[0].replace('.', "/"));
    let field = pull.pointer(&pointer).unwrap().as_str().unwrap();
    let text = || serde_json::from_str::<String>(words[2]).unwrap();
    let time = |text| DateTime::parse_from_rfc3339(text).unwrap();
    match words[1] {
        "=" => field == text(),
        "~" => field.contains(&text()),
        ">=" => time(field) >= time(words[2]),
        operator => panic!("the fake has no operator {operator}"),
    }
}

/// A second pull request between the same branches edits the first.
fn create(model: &mut Model, author: String, fields: &Value) -> ApiReply {
    let branch = text_field(&fields["source"]["branch"], "name").unwrap();
    let pull = Pull {
        branch: branch.clone(),
        draft: fields["draft"] == true,
        ..Pull::default()
    };
    let record = PullRecord {
        pull,
        base: text_field(&fields["destination"]["branch"], "name").unwrap(),
        author,
        ..PullRecord::default()
    };
    let number = match model.open(record) {
        Ok(record) => record.pull.number,
        Err(OpenError::NoBranch) => return error(400, "branch not found"),
        Err(OpenError::Duplicate) => {
            let mut pulls = model.records.iter().map(|record| &record.pull);
            let first = pulls.find(|pull| pull.state == State::Open && pull.branch == branch);
            first.unwrap().number
        }
    };
    let mut reply = edit(model, number, fields);
    reply.status = 201;
    reply
}

fn write(
    model: &mut Model,
    record: &PullRecord,
    method: &str,
    path: &[&str],
    fields: &Value,
) -> ApiReply {
    let number = record.pull.number;
    match (method, path) {
        ("POST", ["comments"]) => {
            let text = text_field(&fields["content"], "raw").unwrap();
            model.edit(number).pull.comments.push(text);
            ApiReply::new(201, fields.clone())
        }
        _ if record.pull.state != State::Open => {
            error(400, "Can only update an open pull request.")
        }
        ("PUT", []) => edit(model, number, fields),
        ("POST", ["decline"]) => {
            model.close(number);
            ApiReply::new(200, whole_json(model.edit(number)))
        }
        _ => error(404, "Resource not found"),
    }
}

/// An edit needs a title, and removes the reviewers that it does not name.
fn edit(model: &mut Model, number: u64, fields: &Value) -> ApiReply {
    let Some(title) = text_field(fields, "title") else {
        return error(400, "title: This field is required.");
    };
    let reviewers = fields["reviewers"].as_array().cloned().unwrap_or_default();
    if reviewers.iter().any(|one| one["uuid"] != STRANGER_UUID) {
        return error(400, "reviewers: Malformed reviewers list");
    }
    let record = model.edit(number);
    record.pull.title = title;
    record.pull.body = text_field(fields, "description").unwrap_or_default();
    record.pull.reviewers = vec![STRANGER.into(); reviewers.len()];
    ApiReply::new(200, whole_json(record))
}

/// The link to the next page names a host that does not exist, and its position is no page number.
fn page(request: &RawRequest, items: Vec<Value>) -> ApiReply {
    let size = number_parameter(request, "pagelen").unwrap_or(10);
    if size > LARGEST_PAGE {
        return error(400, "Invalid pagelen");
    }
    let start: usize = match request.parameter("page") {
        Some(position) => position.strip_prefix("at").unwrap().parse().unwrap(),
        None => 0,
    };
    let values: Vec<_> = items.iter().skip(start).take(size).collect();
    let mut body = json!({"pagelen": size, "values": values});
    if start + size < items.len() {
        body["next"] = format!("https://elsewhere.invalid/?page=at{}", start + size).into();
    }
    ApiReply::new(200, body)
}

fn comments(record: &PullRecord) -> Vec<Value> {
    let comment = |text: &String| {
        let is_tagpins = text.starts_with("**tagpin");
        let author = if is_tagpins {
            record.author.as_str()
        } else {
            STRANGER
        };
        json!({"content": {"raw": text}, "user": account(author), "deleted": false})
    };
    record.pull.comments.iter().map(comment).collect()
}

fn error(status: u16, message: &str) -> ApiReply {
    ApiReply::new(
        status,
        json!({"type": "error", "error": {"message": message}}),
    )
}

fn account(name: &str) -> Value {
    let (kind, uuid) = match name {
        STRANGER => ("user", STRANGER_UUID),
        TOKEN_USER => ("app_user", "{33333333-3333-3333-3333-333333333333}"),
        _ => ("user", TAGPIN_UUID),
    };
    json!({"type": kind, "uuid": uuid, "display_name": name})
}

/// A pull request as it is read singly.
fn whole_json(record: &PullRecord) -> Value {
    let mut pull = listed_json(record);
    pull["reviewers"] = record
        .pull
        .reviewers
        .iter()
        .map(|name| account(name))
        .collect();
    let participant =
        |approval| json!({"user": account(STRANGER), "approved": approval == Approval::Standing});
    pull["participants"] = record.approval.into_iter().map(participant).collect();
    pull
}

fn listed_json(record: &PullRecord) -> Value {
    let pull = &record.pull;
    let state = match pull.state {
        State::Open => "OPEN",
        State::Closed => "DECLINED",
        State::Merged => "MERGED",
    };
    let endpoint = |branch: &str, repository: u8| json!({"branch": {"name": branch}, "repository": {"uuid": format!("{{{repository}}}")}});
    let merge_commit = record
        .merge_commit
        .as_ref()
        .map(|hash| json!({"hash": &hash[..12]}));
    let page = format!(
        "https://bitbucket.invalid/acme/fleet/pull-requests/{}",
        pull.number
    );
    json!({
        "id": pull.number,
        "state": state,
        "title": pull.title,
        "summary": {"raw": pull.body},
        "draft": pull.draft,
        "author": account(&record.author),
        "source": endpoint(&pull.branch, record.source_repository_id()),
        "destination": endpoint(&record.base, 1),
        "merge_commit": merge_commit,
        "closed_by": record.closed_by.map(account),
        "comment_count": pull.comments.len(),
        "created_on": record.created,
        "updated_on": record.updated,
        "links": {"html": {"href": page}},
    })
}
