//! GitHub Enterprise Server, after GitHub's OpenAPI description and GraphQL schema. Neither of those gives the
//! words of errors, which follow what other clients match on.

use chrono::Utc;
use jsonwebtoken::{Algorithm, DecodingKey, Validation};
use serde_json::{Value, json};

use super::front::Reply;
use super::model::{Model, Record, Unopened, page, text};
use super::{Pull, STRANGER, State};
use crate::support::git_server::Request;

pub const APP_ID: u64 = 7;
const LONGEST_BODY: usize = 65_536;

pub fn answer(model: &mut Model, request: &Request) -> Reply {
    let fields: Value = serde_json::from_slice(&request.body).unwrap_or_default();
    let path: Vec<_> = request.path.split('/').skip(1).collect();
    let token = request
        .header("authorization")
        .strip_prefix("Bearer ")
        .unwrap_or_default();
    match (request.method.as_str(), path.as_slice()) {
        _ if request.header("user-agent").is_empty() => {
            Reply::error(403, "A User-Agent header is required")
        }
        (_, ["api", "v3", "app", ..] | ["api", "v3", "repos", _, _, "installation"]) => {
            as_app(model, &path[2..], token)
        }
        _ if token != model.token => Reply::error(401, "Bad credentials"),
        ("POST", ["api", "graphql"]) => graphql(model, &fields),
        ("GET", ["api", "v3", "user"]) if model.user.ends_with("[bot]") => {
            Reply::error(403, "Resource not accessible by integration")
        }
        ("GET", ["api", "v3", "user"]) => Reply::new(200, json!({"id": 1, "login": model.user})),
        _ if fields["body"]
            .as_str()
            .is_some_and(|body| body.chars().count() > LONGEST_BODY) =>
        {
            invalid("body is too long")
        }
        (_, ["api", "v3", "repos", "acme", "fleet", rest @ ..]) => {
            repository(model, request, rest, &fields)
        }
        _ => Reply::error(404, "Not Found"),
    }
}

fn as_app(model: &mut Model, path: &[&str], jwt: &str) -> Reply {
    let Some(app) = &mut model.app else {
        return Reply::error(404, "Not Found");
    };
    let (key, rules) = (
        DecodingKey::from_rsa_pem(&app.public_key).unwrap(),
        Validation::new(Algorithm::RS256),
    );
    let is_ours =
        |claims: &Value| claims["iss"].to_string().trim_matches('"') == APP_ID.to_string();
    if !jsonwebtoken::decode::<Value>(jwt, &key, &rules).is_ok_and(|token| is_ours(&token.claims)) {
        return Reply::error(401, "A JSON web token could not be decoded");
    }
    match path {
        ["app"] => Reply::new(
            200,
            json!({"id": APP_ID, "slug": model.user.trim_end_matches("[bot]")}),
        ),
        ["repos", "acme", "fleet", "installation"] => Reply::new(200, json!({"id": 42})),
        ["app", "installations", "42", "access_tokens"] => {
            app.tokens_issued += 1;
            model.token = format!("ghs_s3cret{}", app.tokens_issued);
            model.remote.set_token(&model.token);
            let (expires, permissions) = (
                Utc::now() + app.token_life,
                json!({"contents": "write", "pull_requests": "write"}),
            );
            Reply::new(
                201,
                json!({"token": model.token, "expires_at": expires, "permissions": permissions}),
            )
        }
        _ => Reply::error(404, "Not Found"),
    }
}

fn repository(model: &mut Model, request: &Request, path: &[&str], fields: &Value) -> Reply {
    let record = path.get(1).and_then(|number| model.find(number));
    let number = record.as_ref().map_or(0, |record| record.pull.number);
    let strings = |name: &str| {
        fields[name]
            .as_array()
            .into_iter()
            .flatten()
            .filter_map(Value::as_str)
    };
    match (request.method.as_str(), path, record) {
        ("GET", [], _) => {
            let permissions =
                json!({"pull": true, "push": !model.user.ends_with("[bot]"), "admin": false});
            Reply::new(
                200,
                json!({"id": 1, "archived": false, "permissions": permissions, "allow_auto_merge": true}),
            )
        }
        ("GET", ["pulls"], _) => list(model, request),
        ("POST", ["pulls"], _) => create(model, fields),
        ("GET", ["pulls", _], Some(record)) => Reply::new(200, shown(&record)),
        ("PATCH", ["pulls", _], Some(Record { pull, .. })) => {
            if fields["state"] == "closed" {
                model.close(number);
            }
            let record = model.edit(number);
            record.pull.title = text(fields, "title").unwrap_or(pull.title);
            record.pull.body = text(fields, "body").unwrap_or(pull.body);
            Reply::new(200, shown(record))
        }
        ("POST", ["pulls", _, "requested_reviewers"], Some(_)) => {
            if strings("reviewers").any(|name| name != STRANGER)
                || strings("team_reviewers").next().is_some()
            {
                return Reply::error(422, "Reviews may only be requested from collaborators.");
            }
            let record = model.edit(number);
            record.pull.reviewers = vec![STRANGER.into()];
            Reply::new(201, shown(record))
        }
        ("POST", ["issues", _, "labels"], Some(_)) => {
            model.add_labels(number, strings("labels"));
            Reply::new(200, shown(model.edit(number))["labels"].clone())
        }
        ("GET", ["issues", _, "comments"], Some(record)) => page(
            request,
            30,
            record
                .pull
                .comments
                .iter()
                .map(|body| json!({"body": body})),
        ),
        ("POST", ["issues", _, "comments"], Some(_)) => {
            model
                .edit(number)
                .pull
                .comments
                .extend(text(fields, "body"));
            Reply::new(201, fields.clone())
        }
        _ => Reply::error(404, "Not Found"),
    }
}

fn list(model: &Model, request: &Request) -> Reply {
    let (state, base) = (
        request.parameter("state").unwrap_or("open".into()),
        request.parameter("base"),
    );
    let by_change = request
        .parameter("sort")
        .is_some_and(|sort| sort == "updated");
    let mut records = model.sorted(by_change);
    if request
        .parameter("direction")
        .map_or(by_change, |direction| direction == "asc")
    {
        records.reverse();
    }
    let listed = records
        .into_iter()
        .filter(|record| base.as_ref().is_none_or(|base| *base == record.base))
        .map(shown);
    page(
        request,
        30,
        listed.filter(|pull| state == "all" || pull["state"] == state),
    )
}

fn create(model: &mut Model, fields: &Value) -> Reply {
    let [branch, base, title, body] =
        ["head", "base", "title", "body"].map(|name| text(fields, name).unwrap_or_default());
    let pull = Pull {
        branch,
        title,
        body,
        draft: fields["draft"] == true,
        ..Pull::default()
    };
    match model.open(Record {
        pull,
        base,
        author: model.user.clone(),
        ..Record::default()
    }) {
        Ok(record) => Reply::new(201, shown(&record)),
        Err(Unopened::NoBranch) => invalid("head is invalid"),
        Err(Unopened::Duplicate) => invalid("A pull request already exists for this branch."),
    }
}

fn graphql(model: &mut Model, fields: &Value) -> Reply {
    let (query, input) = (
        fields["query"].as_str().unwrap(),
        &fields["variables"]["input"],
    );
    let refuse = |words| {
        Reply::new(
            200,
            json!({"data": null, "errors": [{"type": "UNPROCESSABLE", "message": words}]}),
        )
    };
    if query.contains("viewer") {
        return Reply::new(200, json!({"data": {"viewer": {"login": model.user}}}));
    }
    let node = input["pullRequestId"]
        .as_str()
        .and_then(|id| id.strip_prefix("PR_"));
    let Some(Record { pull, head, .. }) = node.and_then(|number| model.find(number)) else {
        return refuse("no such node");
    };
    let arms = query.contains("enablePullRequestAutoMerge(");
    if !arms && !query.contains("disablePullRequestAutoMerge(") {
        return refuse("no such field");
    } else if pull.state != State::Open
        || pull.draft
        || input["expectedHeadOid"]
            .as_str()
            .is_some_and(|id| id != head)
    {
        return refuse("Pull request is not in the expected state");
    } else if arms && (!model.requires_check || model.passed.contains(&head)) {
        return refuse("Pull request is in clean status");
    }
    model.edit(pull.number).pull.auto_merge = arms;
    Reply::new(200, json!({"data": {}}))
}

fn invalid(words: &str) -> Reply {
    let error = json!({"resource": "PullRequest", "code": "custom", "message": words});
    Reply::new(
        422,
        json!({"message": "Validation Failed", "errors": [error]}),
    )
}

fn shown(record: &Record) -> Value {
    let pull = &record.pull;
    json!({
        "number": pull.number,
        "node_id": format!("PR_{}", pull.number),
        "html_url": format!("https://github.invalid/acme/fleet/pull/{}", pull.number),
        "user": {"login": record.author},
        "state": if pull.state == State::Open { "open" } else { "closed" },
        "title": pull.title,
        "body": Some(&pull.body).filter(|body| !body.is_empty()),
        "labels": Vec::from_iter(pull.labels.iter().map(|name| json!({"name": name}))),
        "draft": pull.draft,
        "base": {"ref": record.base, "sha": "0".repeat(40), "repo": {"id": 1}},
        "head": {"ref": pull.branch, "sha": record.head, "repo": {"id": 1 + u8::from(record.is_from_fork)}},
        "auto_merge": pull.auto_merge.then(|| json!({"merge_method": "squash"})),
        "merged_at": (pull.state == State::Merged).then_some(record.updated),
        // One that is not merged has a trial commit here.
        "merge_commit_sha": record.merge_commit.clone().unwrap_or("1".repeat(40)),
        "updated_at": record.updated,
    })
}
