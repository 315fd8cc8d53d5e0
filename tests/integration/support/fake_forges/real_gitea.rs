//! Real Gitea, with its API behind a front that can be made to fail.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::rest::ApiReply;
use super::{Forge, Front, Outsider, Pull, STRANGER, State};
use crate::support::git_server::Person;
use crate::support::gitea::{Project, USER, client};
use crate::support::process::until;
use crate::support::raw_http::RawRequest;
use crate::support::world::World;

/// A repository on the shared Gitea. tagpin reaches the API through the front, while the person
/// calls it directly and so meets no fault.
pub struct RealGitea {
    project: Project,
    front: Front,
    token_file: PathBuf,
}

impl RealGitea {
    pub fn start(world: &World, files: &[(&str, &str)]) -> Self {
        let project = Project::new(world, files);
        let collaborator = format!("/collaborators/{STRANGER}");
        project.api("PUT", &collaborator, json!({"permission": "write"}));
        let url = project.gitea.url.clone();
        let front = Front::start(move |request| forward(&url, request));
        let token_file = world.file("token", &project.gitea.token);
        Self {
            project,
            front,
            token_file,
        }
    }

    fn list(&self, path: &str) -> Vec<Value> {
        let listed = self.project.api("GET", path, Value::Null);
        listed.as_array().cloned().unwrap_or_default()
    }

    /// Reads a pull request from Gitea's JSON and from its timeline.
    fn read_pull(&self, pull: &Value) -> Pull {
        let state = if pull["merged"] == true {
            State::Merged
        } else if pull["state"] == "open" {
            State::Open
        } else {
            State::Closed
        };
        let events = self.list(&format!("/issues/{}/timeline?limit=50", pull["number"]));
        let comments = events
            .iter()
            .filter(|event| event["type"] == "comment")
            .map(|comment| text(&comment["body"]));
        Pull {
            number: pull["number"].as_u64().unwrap(),
            branch: text(&pull["head"]["label"]),
            state,
            title: text(&pull["title"]),
            body: text(&pull["body"]),
            draft: pull["draft"] == true,
            labels: text_of_each(&pull["labels"], "name"),
            reviewers: text_of_each(&pull["requested_reviewers"], "login"),
            comments: comments.collect(),
            auto_merge: state != State::Merged && is_merge_scheduled(&events),
        }
    }

    /// Repeats a POST until it succeeds. After a push, Gitea refuses until it has looked at the
    /// branch.
    fn post_until_accepted(&self, path: &str, fields: &Value) -> Value {
        let path = format!("/repos/{USER}/{}{path}", self.project.name);
        let mut answer = client::Answer::default();
        until(&format!("Gitea takes {path}"), || {
            answer = self.project.gitea.try_api("POST", &path, fields);
            answer.is_success()
        });
        answer.body
    }

    /// Forks the repository into a new organization, and gives that organization's name.
    fn fork(&self) -> String {
        let project = &self.project;
        let organization = format!("fork-of-{}", project.name);
        project
            .gitea
            .api("POST", "/orgs", json!({"username": organization}));
        project.api("POST", "/forks", json!({"organization": organization}));
        organization
    }
}

/// Passes one of tagpin's requests on to the Gitea at `url`.
fn forward(url: &str, request: &RawRequest) -> ApiReply {
    let target = format!("{url}{}?{}", request.path, request.query);
    let fields = serde_json::from_slice(&request.body).unwrap_or_default();
    let authorization = request.header("authorization");
    let answer = client::send(&request.method, &target, authorization, &fields);
    ApiReply {
        status: answer.status,
        link: answer.link,
        header: None,
        body: answer.body,
    }
}

/// Whether the last event about auto-merge turned it on, and did not cancel it.
fn is_merge_scheduled(events: &[Value]) -> bool {
    let last = events
        .iter()
        .rfind(|event| text(&event["type"]).ends_with("scheduled_merge"));
    last.is_some_and(|event| event["type"] == "pull_scheduled_merge")
}

fn text(value: &Value) -> String {
    value.as_str().unwrap_or_default().to_owned()
}

/// The text under `key` in each object of a list, which may be `null`.
fn text_of_each(list: &Value, key: &str) -> Vec<String> {
    let objects = list.as_array().into_iter().flatten();
    objects.map(|object| text(&object[key])).collect()
}

impl Forge for RealGitea {
    fn entry(&self) -> Value {
        json!({
            "name": "fleet",
            "url": self.project.url,
            "auth": {"token": {"file": self.token_file}},
            "forge": {"kind": "gitea", "api": format!("{}/api/v1", self.front.url)},
        })
    }

    fn person(&self) -> &Person {
        &self.project
    }

    fn front(&self) -> &Front {
        &self.front
    }

    fn pulls(&self) -> Vec<Pull> {
        let mut pulls = Vec::new();
        for number in 1.. {
            let page = self.list(&format!("/pulls?state=all&limit=50&page={number}"));
            if page.is_empty() {
                break;
            }
            pulls.extend(page.iter().map(|pull| self.read_pull(pull)));
        }
        pulls.sort_by_key(|pull| pull.number);
        pulls
    }

    fn close(&self, number: u64) {
        self.project.api(
            "PATCH",
            &format!("/pulls/{number}"),
            json!({"state": "closed"}),
        );
    }

    fn replace_body(&self, number: u64, body: &str) {
        let path = format!("/pulls/{number}");
        self.project.api("PATCH", &path, json!({"body": body}));
    }

    fn reopen(&self, number: u64) {
        self.project.api(
            "PATCH",
            &format!("/pulls/{number}"),
            json!({"state": "open"}),
        );
    }

    fn cancel_auto_merge(&self, number: u64) {
        self.project
            .api("DELETE", &format!("/pulls/{number}/merge"), Value::Null);
    }

    fn approve(&self, number: u64) {
        let path = format!("/pulls/{number}/reviews?sudo={STRANGER}");
        self.post_until_accepted(&path, &json!({"event": "APPROVED", "body": "Fine."}));
    }

    fn dismiss_approval(&self, number: u64) {
        let reviews = self.list(&format!("/pulls/{number}/reviews"));
        let approval = reviews.iter().rfind(|review| review["state"] == "APPROVED");
        let id = &approval.unwrap()["id"];
        let path = format!("/pulls/{number}/reviews/{id}/dismissals");
        self.project.api("POST", &path, json!({"message": "No."}));
    }

    fn merge(&self, number: u64) {
        let fields = json!({
            "Do": "squash",
            "MergeTitleField": format!("Merge #{number}"),
            "MergeMessageField": "By hand",
        });
        self.post_until_accepted(&format!("/pulls/{number}/merge"), &fields);
    }

    fn open_as(&self, who: Outsider, branch: &str, body: &str) -> u64 {
        let (user, head) = match who {
            Outsider::Stranger => (STRANGER, branch.into()),
            Outsider::Fork => {
                let organization = self.fork();
                (USER, format!("{organization}:{branch}"))
            }
        };
        let fields = json!({"base": "main", "head": head, "title": "By hand", "body": body});
        let opened = self.post_until_accepted(&format!("/pulls?sudo={user}"), &fields);
        opened["number"].as_u64().unwrap()
    }

    fn add_closed(&self, count: usize) {
        let branch = "tagpin/main/old";
        let project = &self.project;
        project.git(&["commit", "-q", "--allow-empty", "-m", "Old"]);
        project.git(&["push", "-q", "origin", &format!("HEAD:refs/heads/{branch}")]);
        for _ in 0..count {
            let fields = json!({"base": "main", "head": branch, "title": "Old"});
            let opened = self.post_until_accepted("/pulls", &fields);
            self.close(opened["number"].as_u64().unwrap());
        }
    }

    fn require_check(&self) {
        let rule = json!({
            "rule_name": "main",
            "enable_push": true,
            "enable_status_check": true,
            "status_check_contexts": ["ci"],
        });
        self.project.api("POST", "/branch_protections", rule);
    }

    fn require_check_on_latest_base(&self) {
        self.require_check();
        let rule = json!({"block_on_outdated_branch": true});
        self.project.api("PATCH", "/branch_protections/main", rule);
    }

    /// Only the web page shows this.
    fn await_outdated(&self, number: u64) {
        let project = &self.project;
        project.api("PATCH", "", json!({"private": false}));
        let url = format!(
            "{}/{USER}/{}/pulls/{number}",
            project.gitea.url, project.name
        );
        until("Gitea sees that the branch is outdated", || {
            let page = client::send("GET", &url, "", &Value::Null);
            page.text.contains("blocked because it")
        });
    }

    fn pass_check(&self, branch: &str) {
        self.project.checkout(branch);
        let head = self.project.git(&["rev-parse", "HEAD"]);
        let path = format!("/statuses/{}", head.trim());
        let status = json!({"context": "ci", "state": "success"});
        self.project.api("POST", &path, status);
    }
}
