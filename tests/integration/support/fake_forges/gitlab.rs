//! GitLab's free tier, after the parameters and entities that its API declares.

use serde_json::{Value, json};

use super::front::Reply;
use super::model::{Model, Record, Unopened, page, text};
use super::{Pull, STRANGER, State};
use crate::support::git_server::Request;

const STRANGER_ID: u64 = 2;

pub fn answer(model: &mut Model, request: &Request) -> Reply {
    let fields: Value = serde_json::from_slice(&request.body).unwrap_or_default();
    let path: Vec<_> = request
        .path
        .strip_prefix("/api/v4/")
        .unwrap_or_default()
        .split('/')
        .collect();
    match (request.method.as_str(), path.as_slice()) {
        _ if request.header("private-token") != model.token => {
            Reply::error(401, "401 Unauthorized")
        }
        ("GET", ["user"]) => Reply::new(200, account(&model.user)),
        ("GET", ["users"]) => page(
            request,
            20,
            request
                .parameter("username")
                .filter(|name| name == STRANGER)
                .iter()
                .map(|name| account(name)),
        ),
        ("GET", ["personal_access_tokens", "self"]) => Reply::new(200, json!({"scopes": ["api"]})),
        ("GET", ["projects", "acme%2Ffleet"]) => {
            let permissions = json!({"project_access": {"access_level": 30}, "group_access": null});
            Reply::new(
                200,
                json!({"archived": false, "merge_requests_access_level": "enabled", "permissions": permissions}),
            )
        }
        ("GET", ["projects", "acme%2Ffleet", "repository", "commits", id]) => Reply::new(
            200,
            json!({"parent_ids": [model.branches()["main"], id.trim_start_matches("trial-")]}),
        ),
        ("GET", ["projects", "acme%2Ffleet", "merge_requests"]) => list(model, request),
        ("POST", ["projects", "acme%2Ffleet", "merge_requests"]) => create(model, &fields),
        (
            _,
            [
                "projects",
                "acme%2Ffleet",
                "merge_requests",
                number,
                rest @ ..,
            ],
        ) => match model.find(number) {
            Some(record) => one(model, request, record, rest, &fields),
            None => Reply::error(404, "404 Not found"),
        },
        _ => Reply::new(404, json!({"error": "404 Not Found"})),
    }
}

fn list(model: &Model, request: &Request) -> Reply {
    let mut records = model.sorted(
        request
            .parameter("order_by")
            .is_some_and(|order| order == "updated_at"),
    );
    if request.parameter("sort").is_some_and(|sort| sort == "asc") {
        records.reverse();
    }
    let fits = |name, value: &Value| {
        request
            .parameter(name)
            .is_none_or(|wanted| wanted == "all" || *value == wanted)
    };
    let listed = records.into_iter().map(shown).filter(|it| {
        fits("state", &it["state"])
            && fits("target_branch", &it["target_branch"])
            && fits("author_username", &it["author"]["username"])
    });
    page(request, 20, listed)
}

fn create(model: &mut Model, fields: &Value) -> Reply {
    let pull = Pull {
        branch: text(fields, "source_branch").unwrap(),
        ..Pull::default()
    };
    let base = text(fields, "target_branch").unwrap();
    match model.open(Record {
        pull,
        base,
        author: model.user.clone(),
        ..Record::default()
    }) {
        Ok(record) => Reply::new(201, update(model, record.pull.number, fields)),
        Err(Unopened::NoBranch) => Reply::new(
            400,
            json!({"message": {"source_branch": ["does not exist"]}}),
        ),
        Err(Unopened::Duplicate) => Reply::new(
            409,
            json!({"message": ["Another open merge request already exists"]}),
        ),
    }
}

fn one(
    model: &mut Model,
    request: &Request,
    record: Record,
    path: &[&str],
    fields: &Value,
) -> Reply {
    let number = record.pull.number;
    let has_passed = model.passed.contains(&record.head);
    match (request.method.as_str(), path) {
        ("GET", []) => {
            let status = if has_passed { "success" } else { "running" };
            let mut whole = shown(&record);
            whole["head_pipeline"] = json!(
                model
                    .requires_check
                    .then(|| json!({"sha": record.head, "status": status}))
            );
            if let Some(head) = &record.tried {
                let name = format!("refs/merge-requests/{number}/merge");
                whole["head_pipeline"] =
                    json!({"sha": format!("trial-{head}"), "ref": name, "status": "success"});
            }
            Reply::new(200, whole)
        }
        ("PUT", []) => Reply::new(200, update(model, number, fields)),
        ("GET", ["notes"]) => page(
            request,
            20,
            record
                .pull
                .comments
                .iter()
                .rev()
                .map(|body| json!({"body": body})),
        ),
        ("POST", ["notes"]) => {
            model
                .edit(number)
                .pull
                .comments
                .extend(text(fields, "body").map(|body| without_actions(&body)));
            Reply::new(201, fields.clone())
        }
        ("PUT", ["merge"]) if record.pull.state != State::Open || record.pull.draft => {
            Reply::error(405, "405 Method Not Allowed")
        }
        ("PUT", ["merge"]) if text(fields, "sha").is_some_and(|sha| sha != record.head) => {
            Reply::error(409, "SHA does not match HEAD of source branch")
        }
        ("PUT", ["merge"]) => {
            let asks_to_wait =
                fields["auto_merge"] == true || fields["merge_when_pipeline_succeeds"] == true;
            if asks_to_wait && model.requires_check && !has_passed {
                model.edit(number).pull.auto_merge = true;
            } else {
                model.merge(number);
            }
            Reply::new(200, shown(model.edit(number)))
        }
        ("POST", ["cancel_merge_when_pipeline_succeeds"]) => {
            model.edit(number).pull.auto_merge = false;
            Reply::new(
                201,
                json!({"status": if record.pull.auto_merge { "success" } else { "error" }}),
            )
        }
        _ => Reply::new(404, json!({"error": "404 Not Found"})),
    }
}

fn update(model: &mut Model, number: u64, fields: &Value) -> Value {
    if fields["state_event"] == "close" {
        model.close(number);
    }
    model.add_labels(
        number,
        fields["add_labels"]
            .as_str()
            .into_iter()
            .flat_map(|labels| labels.split(',')),
    );
    let record = model.edit(number);
    if let Some(title) = text(fields, "title") {
        (record.pull.draft, record.pull.title) = (title.starts_with("Draft:"), title);
    }
    if let Some(description) = text(fields, "description") {
        record.pull.body = without_actions(&description);
    }
    if let Some(ids) = fields["reviewer_ids"].as_array() {
        record.pull.reviewers = ids
            .iter()
            .take(1)
            .filter(|id| **id == STRANGER_ID)
            .map(|_| STRANGER.into())
            .collect();
    }
    shown(record)
}

/// GitLab runs a line that starts with a slash, and keeps neither it nor space at the end.
fn without_actions(text: &str) -> String {
    Vec::from_iter(text.lines().filter(|line| !line.starts_with('/')))
        .join("\n")
        .trim_end()
        .into()
}

fn account(name: &str) -> Value {
    json!({"id": if name == STRANGER { STRANGER_ID } else { 1 }, "username": name})
}

fn shown(record: &Record) -> Value {
    let pull = &record.pull;
    let state = match pull.state {
        State::Open => "opened",
        State::Closed => "closed",
        State::Merged => "merged",
    };
    json!({
        "iid": pull.number,
        "web_url": format!("https://gitlab.invalid/acme/fleet/-/merge_requests/{}", pull.number),
        "author": account(&record.author),
        "reviewers": Vec::from_iter(pull.reviewers.iter().map(|name| account(name))),
        "state": state,
        "title": pull.title,
        "description": Some(&pull.body).filter(|body| !body.is_empty()),
        "labels": pull.labels,
        "draft": pull.draft,
        "target_branch": record.base,
        "source_branch": pull.branch,
        "target_project_id": 1,
        "source_project_id": 1 + u8::from(record.is_from_fork),
        "sha": record.head,
        "merge_commit_sha": null,
        "squash_commit_sha": record.merge_commit,
        "merge_when_pipeline_succeeds": pull.auto_merge,
        "updated_at": record.updated,
    })
}
