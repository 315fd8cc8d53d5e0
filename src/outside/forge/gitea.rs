//! Gitea and Forgejo.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use reqwest::Method;
use reqwest::header::{AUTHORIZATION, HeaderName, HeaderValue};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::api::Api;
use super::call::{Call, Permission};
use super::dialect::{self, Dialect};
use super::error::Cause;
use super::ledger::{Ledger, Listed, User};
use super::place::{ClonePath, encoded};
use super::shapes::{self, Access};
use super::wire::Credential;
use super::{Answer, AutoMerge, Error, Forge, NewPull, Probe, Pull, tidy};
use crate::config::forge::Kind;
use crate::history::ObjectId;
use crate::outside::http::basic_authorization;

/// A draft is a title that starts with one of these, unless the server is set up otherwise.
const DRAFT_PREFIXES: [&str; 2] = ["WIP:", "[WIP]"];
const LABEL_COLOUR: &str = "#ededed";

pub struct GiteaDialect;

struct Gitea {
    api: Api,
    ledger: Ledger,
}

#[derive(Deserialize)]
struct PullRequest {
    number: u64,
    html_url: String,
    user: Option<User>,
    state: String,
    merged: bool,
    title: String,
    body: Option<String>,
    base: End,
    head: End,
    merge_commit_sha: Option<String>,
    updated_at: DateTime<Utc>,
}

#[derive(Deserialize)]
struct End {
    /// The branch. `ref` loses it when the branch is deleted.
    label: String,
    repo_id: i64,
}

#[derive(Deserialize)]
struct Repository {
    archived: bool,
    has_pull_requests: bool,
    permissions: Access,
    default_merge_style: Option<String>,
}

#[derive(Deserialize)]
struct Branch {
    enable_status_check: bool,
    required_approvals: u64,
}

#[derive(Deserialize)]
struct Checks {
    state: String,
    total_count: u64,
}

#[derive(Deserialize)]
struct Label {
    name: String,
}

#[derive(Deserialize)]
struct Event {
    #[serde(rename = "type")]
    kind: String,
}

impl Dialect for GiteaDialect {
    fn name(&self) -> &'static str {
        "Gitea"
    }

    fn connect(&self, api: Api) -> Arc<dyn Forge> {
        Arc::new(Gitea {
            api,
            ledger: Ledger::default(),
        })
    }

    fn move_to_api(&self, site: &mut Url, path: &ClonePath) {
        site.set_path(&[path.folders, &["api/v1"]].concat().join("/"));
    }

    fn permission(&self, needs: Permission) -> &'static str {
        match needs {
            Permission::Identity => "the `read:user` scope",
            Permission::Discuss => "the `write:issue` scope, and write access for its user",
            Permission::Merge => {
                "the `write:repository` scope, and a user who may merge into the base branch"
            }
            _ => "the `write:repository` scope, and write access for its user",
        }
    }

    fn login(&self, credential: &Credential) -> Option<(HeaderName, HeaderValue)> {
        let Some(user) = &credential.user else {
            return dialect::bearer(credential);
        };
        Some((
            AUTHORIZATION,
            basic_authorization(user, credential.secret.expose_secret())?,
        ))
    }

    fn page_size(&self) -> (&'static str, usize) {
        ("limit", 50)
    }
}

impl Listed for PullRequest {
    fn listing(api: &Api, base: &str, user: &User, only_open: bool) -> Call {
        let call = Call::get("list pull requests", api.path("/pulls")).with("sort", "recentupdate");
        call.with("state", if only_open { "open" } else { "all" })
            .with("base_branch", base)
            .with("poster", &user.login)
    }

    fn author(&self) -> Option<&str> {
        self.user
            .as_ref()
            .filter(|_| self.head.repo_id == self.base.repo_id)
            .map(|user| user.login.as_str())
    }

    fn into_pull(self) -> Pull {
        let title = shapes::without_prefix(&self.title, &DRAFT_PREFIXES);
        Pull {
            number: self.number,
            url: self.html_url,
            base: self.base.label,
            branch: self.head.label,
            state: shapes::state(self.state == "closed", self.merged),
            draft: title != self.title.trim(),
            title,
            body: tidy(&self.body.unwrap_or_default()),
            auto_merge: None,
            merge_commit: shapes::commit(self.merge_commit_sha).filter(|_| self.merged),
            updated: self.updated_at,
        }
    }
}

fn names(labels: Option<Vec<Label>>) -> Vec<String> {
    labels
        .into_iter()
        .flatten()
        .map(|label| label.name)
        .collect()
}

fn titled(title: &str, is_draft: bool) -> String {
    if is_draft {
        format!("WIP: {title}")
    } else {
        title.into()
    }
}

impl Gitea {
    async fn user(&self) -> Result<User, Error> {
        self.api
            .ask(Call::get("learn who we are", "/user".into()).needing(Permission::Identity))
            .await
    }

    async fn repository(&self) -> Result<Repository, Error> {
        self.api
            .ask(Call::get("read the repository", self.api.path("")))
            .await
    }

    fn path(&self, pull: &Pull, below: &str) -> String {
        self.api.path(format_args!("/pulls/{}{below}", pull.number))
    }

    fn issue_path(&self, pull: &Pull, below: &str) -> String {
        self.api
            .path(format_args!("/issues/{}{below}", pull.number))
    }

    /// Gives those that it dropped, which it does in silence to any that it does not know.
    async fn attach(&self, pull: &Pull, labels: &[String]) -> Result<Vec<String>, Error> {
        let call = Call::set(
            "add labels",
            Method::POST,
            self.issue_path(pull, "/labels"),
            json!({"labels": labels}),
        );
        let attached = names(self.api.ask(call.needing(Permission::Discuss)).await?);
        Ok(labels
            .iter()
            .filter(|label| !attached.contains(label))
            .cloned()
            .collect())
    }

    /// Only the timeline tells.
    async fn is_armed(&self, pull: &Pull) -> Result<bool, Error> {
        let call = Call::get(
            "see whether auto-merge is armed",
            self.issue_path(pull, "/timeline"),
        );
        let events: Vec<Event> = self.api.all(call.needing(Permission::Discuss)).await?;
        let last = events
            .iter()
            .rev()
            .find(|event| event.kind.ends_with("scheduled_merge"));
        Ok(last.is_some_and(|event| event.kind == "pull_scheduled_merge"))
    }

    /// Gitea waits only for what the base's protection requires. With none, it merges at once, even over a failure.
    async fn would_skip_checks(&self, pull: &Pull, head: ObjectId) -> Result<bool, Error> {
        let path = self
            .api
            .path(format_args!("/branches/{}", encoded(&pull.base)));
        let base: Branch = self
            .api
            .ask(Call::get("read the base branch's protection", path))
            .await?;
        if base.enable_status_check || base.required_approvals > 0 {
            return Ok(false);
        }
        let path = self.api.path(format_args!("/commits/{head}/status"));
        let checks: Checks = self.api.ask(Call::get("read status checks", path)).await?;
        Ok(checks.total_count == 0 || checks.state != "success")
    }
}

impl Forge for Gitea {
    fn kind(&self) -> Kind {
        Kind::Gitea
    }

    fn notices_deletion_late(&self) -> bool {
        true
    }

    /// Gitea has no limit of its own. This is the one that nginx puts on a request, less room for JSON's escapes.
    fn body_limit(&self) -> usize {
        500_000
    }

    fn pulls<'a>(&'a self, base: &'a str) -> Answer<'a, Vec<Arc<Pull>>> {
        Box::pin(async move {
            self.ledger
                .list::<PullRequest>(&self.api, base, self.user().await?)
                .await
        })
    }

    fn reread<'a>(&'a self, pull: &'a Pull) -> Answer<'a, Option<Pull>> {
        Box::pin(
            self.ledger
                .reread::<PullRequest>(&self.api, self.path(pull, "")),
        )
    }

    fn create_once<'a>(&'a self, new: &'a NewPull) -> Answer<'a, Pull> {
        let body = json!({"base": new.base, "head": new.branch, "title": titled(&new.title, new.draft), "body": new.body});
        let call = Call::make("open a pull request", self.api.path("/pulls"), body);
        Box::pin(async move { self.api.ask(call).await.map(PullRequest::into_pull) })
    }

    fn update<'a>(&'a self, pull: &'a Pull, title: &'a str, body: &'a str) -> Answer<'a, ()> {
        let fields = json!({"title": titled(title, pull.draft), "body": body});
        Box::pin(self.api.tell(Call::set(
            "update a pull request",
            Method::PATCH,
            self.path(pull, ""),
            fields,
        )))
    }

    fn close_silently<'a>(&'a self, pull: &'a Pull, body: &'a str) -> Answer<'a, ()> {
        let fields = json!({"state": "closed", "body": body});
        Box::pin(self.api.tell(Call::set(
            "close a pull request",
            Method::PATCH,
            self.path(pull, ""),
            fields,
        )))
    }

    fn comment_once<'a>(&'a self, pull: &'a Pull, text: &'a str) -> Answer<'a, ()> {
        let call = Call::make(
            "comment",
            self.issue_path(pull, "/comments"),
            json!({"body": text}),
        );
        Box::pin(self.api.tell(call.needing(Permission::Discuss)))
    }

    fn comments<'a>(&'a self, pull: &'a Pull) -> Answer<'a, Vec<String>> {
        let call = Call::get("read comments", self.issue_path(pull, "/comments"))
            .needing(Permission::Discuss);
        Box::pin(async move { self.api.all(call).await.map(shapes::texts) })
    }

    fn add_labels<'a>(&'a self, pull: &'a Pull, labels: &'a [String]) -> Answer<'a, ()> {
        Box::pin(async move {
            let mut missing = if labels.is_empty() {
                Vec::new()
            } else {
                self.attach(pull, labels).await?
            };
            missing.sort();
            missing.dedup();
            if missing.is_empty() {
                return Ok(());
            }
            // Gitea allows two labels of one name, so one that is there but did not stick is not made again.
            let call =
                Call::get("list labels", self.api.path("/labels")).needing(Permission::Discuss);
            let known = names(Some(self.api.all(call).await?));
            for name in missing.iter().filter(|name| !known.contains(name)) {
                let call = Call::make(
                    "create a label",
                    self.api.path("/labels"),
                    json!({"name": name, "color": LABEL_COLOUR}),
                );
                match self.api.tell(call.needing(Permission::Discuss)).await {
                    Err(error) if !error.is_unanswered() => return Err(error),
                    _ => {}
                }
            }
            self.attach(pull, &missing)
                .await?
                .first()
                .map_or(Ok(()), |label| {
                    let words = format!(
                        "it dropped {label:?}; check that no other in `labels` excludes it"
                    );
                    Err(self.api.wire.error("add labels", Cause::Other(words)))
                })
        })
    }

    fn request_reviewers<'a>(
        &'a self,
        pull: &'a Pull,
        reviewers: &'a [String],
    ) -> Answer<'a, Vec<String>> {
        Box::pin(
            self.api
                .request_each(self.path(pull, "/requested_reviewers"), reviewers),
        )
    }

    fn arm_auto_merge<'a>(&'a self, pull: &'a Pull, head: ObjectId) -> Answer<'a, AutoMerge> {
        Box::pin(async move {
            if self.is_armed(pull).await? {
                return Ok(AutoMerge::Armed);
            }
            if self.would_skip_checks(pull, head).await? {
                return Ok(AutoMerge::Declined(format!(
                    "Gitea would merge with no check passed; protect {} with a required status check or approval",
                    pull.base
                )));
            }
            let fields = json!({
                "Do": self.repository().await?.default_merge_style.as_deref().unwrap_or("merge"),
                "head_commit_id": head,
                "merge_when_checks_succeed": true,
                "delete_branch_after_merge": true,
            });
            let call = Call::set(
                "arm auto-merge",
                Method::POST,
                self.path(pull, "/merge"),
                fields,
            );
            match self.api.tell(call.needing(Permission::Merge)).await {
                Err(error)
                    if error
                        .refusal()
                        .is_some_and(|words| words.contains("try again later")) =>
                {
                    Ok(AutoMerge::PutOff(
                        "Gitea is still testing it for conflicts; the next pass asks again".into(),
                    ))
                }
                Err(error) if error.has_status(409) && self.is_armed(pull).await? => {
                    Ok(AutoMerge::Armed)
                }
                armed => AutoMerge::from_answer(armed),
            }
        })
    }

    fn disarm_auto_merge<'a>(&'a self, pull: &'a Pull) -> Answer<'a, bool> {
        Box::pin(async move {
            if !self.is_armed(pull).await? {
                return Ok(false);
            }
            let call = Call::set(
                "withdraw auto-merge",
                Method::DELETE,
                self.path(pull, "/merge"),
                Value::Null,
            );
            match self.api.tell(call.needing(Permission::Merge)).await {
                Err(error) if error.has_status(404) => Ok(true),
                withdrawn => withdrawn.map(|()| true),
            }
        })
    }

    fn probe(&self) -> Answer<'_, Probe> {
        Box::pin(async move {
            let (user, repository) = (self.user().await?, self.repository().await?);
            self.api.expect_usable(
                repository.archived,
                repository.has_pull_requests,
                repository.permissions.push,
            )?;
            self.api
                .tell(Call::get("list pull requests", self.api.path("/pulls")).with("limit", 1))
                .await?;
            let labels = Call::get("list labels", self.api.path("/labels")).with("limit", 1);
            self.api.tell(labels.needing(Permission::Discuss)).await?;
            Ok(Probe {
                user: user.login,
                no_auto_merge: None,
            })
        })
    }
}
