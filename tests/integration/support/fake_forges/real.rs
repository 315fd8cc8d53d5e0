//! Real Gitea, with its API behind a front that can be made to fail.

use std::path::PathBuf;

use serde_json::{Value, json};

use super::front::Reply;
use super::{Forge, Front, Outsider, Pull, STRANGER, State};
use crate::support::git_server::Person;
use crate::support::gitea::{Project, USER, exchange};
use crate::support::process::until;
use crate::support::world::World;

pub struct Real {
    project: Project,
    front: Front,
    token_file: PathBuf,
}

impl Real {
    pub fn start(world: &World, files: &[(&str, &str)]) -> Self {
        let project = Project::new(world, files);
        project.api(
            "PUT",
            &format!("/collaborators/{STRANGER}"),
            json!({"permission": "write"}),
        );
        let url = project.gitea.url.clone();
        let front = Front::start(move |request| {
            let target = format!("{url}{}?{}", request.path, request.query);
            let fields = serde_json::from_slice(&request.body).unwrap_or_default();
            let (status, link, body) = exchange(
                &request.method,
                &target,
                request.header("authorization"),
                &fields,
            );
            Reply { status, link, body }
        });
        let token_file = world
            .folder(&[("token", &project.gitea.token)])
            .join("token");
        Self {
            project,
            front,
            token_file,
        }
    }

    fn list(&self, path: &str) -> Vec<Value> {
        self.project
            .api("GET", path, Value::Null)
            .as_array()
            .cloned()
            .unwrap_or_default()
    }

    fn shown(&self, pull: &Value) -> Pull {
        let text = |value: &Value| value.as_str().unwrap_or_default().to_owned();
        let each = |list: &str, key: &str| {
            pull[list]
                .as_array()
                .into_iter()
                .flatten()
                .map(|it| text(&it[key]))
                .collect()
        };
        let events = self.list(&format!("/issues/{}/timeline?limit=50", pull["number"]));
        let schedule = events
            .iter()
            .rfind(|event| text(&event["type"]).ends_with("scheduled_merge"));
        let state = match (pull["merged"] == true, pull["state"] == "open") {
            (true, _) => State::Merged,
            (_, true) => State::Open,
            _ => State::Closed,
        };
        Pull {
            number: pull["number"].as_u64().unwrap(),
            branch: text(&pull["head"]["label"]),
            state,
            title: text(&pull["title"]),
            body: text(&pull["body"]),
            draft: pull["draft"] == true,
            labels: each("labels", "name"),
            reviewers: each("requested_reviewers", "login"),
            comments: events
                .iter()
                .filter(|event| event["type"] == "comment")
                .map(|it| text(&it["body"]))
                .collect(),
            auto_merge: state != State::Merged
                && schedule.is_some_and(|event| event["type"] == "pull_scheduled_merge"),
        }
    }

    /// Gitea refuses for a while after a push, until it has looked at the branch.
    fn insist(&self, path: &str, fields: &Value) -> Value {
        let (path, mut answer) = (
            format!("/repos/{USER}/{}{path}", self.project.name),
            (0, Value::Null),
        );
        until(&format!("Gitea takes {path}"), || {
            answer = self.project.gitea.ask("POST", &path, fields.clone());
            (200..300).contains(&answer.0)
        });
        answer.1
    }
}

impl Forge for Real {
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
        let pages = (1..).map(|page| self.list(&format!("/pulls?state=all&limit=50&page={page}")));
        let mut pulls: Vec<_> = pages
            .take_while(|page| !page.is_empty())
            .flatten()
            .map(|it| self.shown(&it))
            .collect();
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

    fn merge(&self, number: u64) {
        let fields = json!({"Do": "squash", "MergeTitleField": format!("Merge #{number}"), "MergeMessageField": "By hand"});
        self.insist(&format!("/pulls/{number}/merge"), &fields);
    }

    fn open_as(&self, who: Outsider, branch: &str, body: &str) -> u64 {
        let (user, head) = match who {
            Outsider::Stranger => (STRANGER, branch.into()),
            Outsider::Fork => {
                let organization = format!("fork-of-{}", self.project.name);
                self.project
                    .gitea
                    .api("POST", "/orgs", json!({"username": organization}));
                self.project
                    .api("POST", "/forks", json!({"organization": organization}));
                (USER, format!("{organization}:{branch}"))
            }
        };
        let fields = json!({"base": "main", "head": head, "title": "By hand", "body": body});
        self.insist(&format!("/pulls?sudo={user}"), &fields)["number"]
            .as_u64()
            .unwrap()
    }

    fn require_check(&self) {
        let rule = json!({"rule_name": "main", "enable_push": true, "enable_status_check": true, "status_check_contexts": ["ci"]});
        self.project.api("POST", "/branch_protections", rule);
    }

    fn pass_check(&self, branch: &str) {
        self.project.checkout(branch);
        let head = self.project.git(&["rev-parse", "HEAD"]);
        self.project.api(
            "POST",
            &format!("/statuses/{}", head.trim()),
            json!({"context": "ci", "state": "success"}),
        );
    }
}
