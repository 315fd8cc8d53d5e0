//! GitLab, where a pull request is a merge request.

use std::sync::Arc;

use chrono::{DateTime, Utc};
use reqwest::Method;
use reqwest::header::{HeaderName, HeaderValue};
use secrecy::ExposeSecret;
use serde::Deserialize;
use serde_json::{Value, json};
use url::Url;

use super::api::{Api, not_asked};
use super::call::{Call, Permission};
use super::dialect::Dialect;
use super::error::Cause;
use super::ledger::{Ledger, Listed, User};
use super::place::{ClonePath, encoded};
use super::shapes::{self, Numbered};
use super::wire::Credential;
use super::{Answer, AutoMerge, Error, Forge, NewPull, Probe, Pull, State, tidy};
use crate::config::forge::Kind;
use crate::history::ObjectId;
use crate::outside::http::quotable;

const DRAFT_PREFIXES: [&str; 3] = ["Draft:", "[Draft]", "(Draft)"];
const DEVELOPER: u8 = 30;

pub struct GitLabDialect;

struct GitLab {
    api: Api,
    ledger: Ledger,
}

#[derive(Deserialize)]
struct MergeRequest {
    iid: u64,
    web_url: String,
    author: Option<Account>,
    state: String,
    title: String,
    description: Option<String>,
    target_branch: String,
    source_branch: String,
    target_project_id: u64,
    source_project_id: Option<u64>,
    sha: Option<String>,
    merge_commit_sha: Option<String>,
    squash_commit_sha: Option<String>,
    merge_when_pipeline_succeeds: Option<bool>,
    updated_at: DateTime<Utc>,
    reviewers: Option<Vec<Numbered>>,
    /// Not in listings.
    head_pipeline: Option<Pipeline>,
}

#[derive(Deserialize)]
struct Pipeline {
    sha: String,
    status: String,
    #[serde(rename = "ref")]
    reference: Option<String>,
}

#[derive(Deserialize)]
struct Commit {
    parent_ids: Vec<String>,
}

#[derive(Deserialize)]
struct Account {
    id: u64,
    username: String,
}

#[derive(Deserialize)]
struct Project {
    archived: Option<bool>,
    merge_requests_access_level: Option<String>,
    permissions: Option<Memberships>,
}

#[derive(Deserialize)]
struct Memberships {
    project_access: Option<Membership>,
    group_access: Option<Membership>,
}

#[derive(Deserialize)]
struct Membership {
    access_level: u8,
}

#[derive(Deserialize)]
struct Token {
    scopes: Vec<String>,
}

impl Dialect for GitLabDialect {
    fn name(&self) -> &'static str {
        "GitLab"
    }

    fn connect(&self, api: Api) -> Arc<dyn Forge> {
        Arc::new(GitLab {
            api,
            ledger: Ledger::default(),
        })
    }

    fn move_to_api(&self, site: &mut Url, _: &ClonePath) {
        if site.host_str() == Some("altssh.gitlab.com") {
            let _ = site.set_host(Some("gitlab.com"));
        }
        site.set_path("/api/v4");
    }

    fn permission(&self, needs: Permission) -> &'static str {
        match needs {
            Permission::Merge => "the `api` scope, and a role that may merge into the base branch",
            _ => "the `api` scope, and the Developer role in this project",
        }
    }

    /// Groups nest, so only `api` can tell which folders are the place where GitLab itself is served.
    fn repository(&self, api: &Url, path: &ClonePath) -> String {
        let served_at = api
            .path()
            .trim_end_matches('/')
            .strip_suffix("/api/v4")
            .unwrap_or_default();
        let served_at: Vec<_> = served_at
            .split('/')
            .filter(|part| !part.is_empty())
            .collect();
        let groups = path
            .folders
            .strip_prefix(served_at.as_slice())
            .filter(|_| path.is_http)
            .unwrap_or(path.folders);
        format!(
            "/projects/{}",
            encoded(&[groups, &[path.owner, path.name]].concat().join("/"))
        )
    }

    fn login(&self, credential: &Credential) -> Option<(HeaderName, HeaderValue)> {
        Some((
            HeaderName::from_static("private-token"),
            credential.secret.expose_secret().trim().parse().ok()?,
        ))
    }

    /// GitLab says 401 to a user who may not merge.
    fn unusual_cause(&self, status: u16, words: &str, needs: Permission) -> Option<Cause> {
        let is_denial = matches!((status, needs), (401, Permission::Merge));
        is_denial.then(|| Cause::Denied {
            words: words.into(),
            permission: self.permission(needs),
        })
    }
}

impl Listed for MergeRequest {
    fn listing(api: &Api, base: &str, user: &User, only_open: bool) -> Call {
        let call = Call::get("list merge requests", api.path("/merge_requests"));
        let call = call.with("order_by", "updated_at").with("sort", "desc");
        call.with("state", if only_open { "opened" } else { "all" })
            .with("target_branch", base)
            .with("author_username", &user.login)
    }

    fn author(&self) -> Option<&str> {
        self.author
            .as_ref()
            .filter(|_| self.source_project_id == Some(self.target_project_id))
            .map(|it| it.username.as_str())
    }

    fn into_pull(self) -> Pull {
        let (title, head) = (
            shapes::without_prefix(&self.title, &DRAFT_PREFIXES),
            shapes::commit(self.sha),
        );
        // `locked` is an open one that is being merged.
        let state = shapes::state(self.state == "closed", self.state == "merged");
        // A fast-forward makes no merge commit.
        let merge_commit = shapes::commit(self.merge_commit_sha)
            .or(shapes::commit(self.squash_commit_sha))
            .or(head);
        Pull {
            number: self.iid,
            url: self.web_url,
            base: self.target_branch,
            branch: self.source_branch,
            state,
            draft: title != self.title.trim(),
            title,
            body: tidy(&self.description.unwrap_or_default()),
            auto_merge: self.merge_when_pipeline_succeeds,
            merge_commit: merge_commit.filter(|_| state == State::Merged),
            updated: self.updated_at,
        }
    }
}

fn titled(title: &str, is_draft: bool) -> String {
    if is_draft {
        format!("Draft: {title}")
    } else {
        title.into()
    }
}

impl GitLab {
    async fn user(&self) -> Result<User, Error> {
        let account: Account = self
            .api
            .ask(Call::get("learn who we are", "/user".into()))
            .await?;
        Ok(User {
            login: account.username,
        })
    }

    fn path(&self, pull: &Pull, below: &str) -> String {
        self.api
            .path(format_args!("/merge_requests/{}{below}", pull.number))
    }

    async fn read(&self, pull: &Pull) -> Result<MergeRequest, Error> {
        self.api
            .ask(Call::get("read a merge request", self.path(pull, "")))
            .await
    }

    /// Why asking for auto-merge now is unsafe: with no pipeline to wait for, GitLab merges at once.
    async fn unchecked(
        &self,
        request: &MergeRequest,
        head: &str,
    ) -> Result<Option<&'static str>, Error> {
        Ok(match &request.head_pipeline {
            Some(pipeline)
                if request.sha.as_deref() == Some(head) && self.tests(pipeline, head).await? =>
            {
                let has_failed = matches!(
                    &*pipeline.status,
                    "failed" | "canceled" | "canceling" | "skipped"
                );
                has_failed.then_some("its pipeline did not pass; run that again")
            }
            _ => Some(
                "GitLab has started no pipeline for it, and would merge it unchecked; the next pass looks again",
            ),
        })
    }

    /// After a push, GitLab shows the earlier head's pipeline until it has made the next.
    async fn tests(&self, pipeline: &Pipeline, head: &str) -> Result<bool, Error> {
        if !pipeline
            .reference
            .as_ref()
            .is_some_and(|name| name.ends_with("/merge"))
            || pipeline.sha == head
        {
            return Ok(pipeline.sha == head);
        }
        // A merged-results pipeline runs on a trial merge.
        let path = self.api.path(format_args!(
            "/repository/commits/{}",
            encoded(&pipeline.sha)
        ));
        let trial: Commit = self
            .api
            .ask(Call::get("read a pipeline's commit", path))
            .await?;
        Ok(trial.parent_ids.iter().any(|parent| parent == head))
    }

    fn edit(&self, action: &'static str, pull: &Pull, fields: Value) -> Call {
        Call::set(action, Method::PUT, self.path(pull, ""), fields)
    }
}

impl Forge for GitLab {
    fn kind(&self) -> Kind {
        Kind::Gitlab
    }

    fn body_limit(&self) -> usize {
        1_000_000
    }

    fn pulls<'a>(&'a self, base: &'a str) -> Answer<'a, Vec<Arc<Pull>>> {
        Box::pin(async move {
            self.ledger
                .list::<MergeRequest>(&self.api, base, self.user().await?)
                .await
        })
    }

    fn reread<'a>(&'a self, pull: &'a Pull) -> Answer<'a, Option<Pull>> {
        Box::pin(
            self.ledger
                .reread::<MergeRequest>(&self.api, self.path(pull, "")),
        )
    }

    fn create_once<'a>(&'a self, new: &'a NewPull) -> Answer<'a, Pull> {
        let fields = json!({
            "target_branch": new.base,
            "source_branch": new.branch,
            "title": titled(&new.title, new.draft),
            "description": new.body,
            "remove_source_branch": true,
        });
        let call = Call::make(
            "open a merge request",
            self.api.path("/merge_requests"),
            fields,
        );
        Box::pin(async move { self.api.ask(call).await.map(MergeRequest::into_pull) })
    }

    fn update<'a>(&'a self, pull: &'a Pull, title: &'a str, body: &'a str) -> Answer<'a, ()> {
        let fields = json!({"title": titled(title, pull.draft), "description": body});
        Box::pin(
            self.api
                .tell(self.edit("update a merge request", pull, fields)),
        )
    }

    fn close_silently<'a>(&'a self, pull: &'a Pull, body: &'a str) -> Answer<'a, ()> {
        let fields = json!({"state_event": "close", "description": body});
        Box::pin(
            self.api
                .tell(self.edit("close a merge request", pull, fields)),
        )
    }

    fn comment_once<'a>(&'a self, pull: &'a Pull, text: &'a str) -> Answer<'a, ()> {
        Box::pin(self.api.tell(Call::make(
            "comment",
            self.path(pull, "/notes"),
            json!({"body": text}),
        )))
    }

    fn comments<'a>(&'a self, pull: &'a Pull) -> Answer<'a, Vec<String>> {
        Box::pin(async move {
            self.api
                .all(Call::get("read comments", self.path(pull, "/notes")))
                .await
                .map(shapes::texts)
        })
    }

    fn add_labels<'a>(&'a self, pull: &'a Pull, labels: &'a [String]) -> Answer<'a, ()> {
        Box::pin(async move {
            if let Some(label) = labels.iter().find(|label| label.contains(',')) {
                let words =
                    format!("{label:?} has a comma, which no label there can; change `labels`");
                return Err(self.api.wire.error("add labels", Cause::Other(words)));
            }
            if labels.is_empty() {
                return Ok(());
            }
            self.api
                .tell(self.edit("add labels", pull, json!({"add_labels": labels.join(",")})))
                .await
        })
    }

    fn request_reviewers<'a>(
        &'a self,
        pull: &'a Pull,
        reviewers: &'a [String],
    ) -> Answer<'a, Vec<String>> {
        Box::pin(async move {
            let (mut found, mut warnings) = (Vec::new(), Vec::new());
            for reviewer in reviewers {
                let name = reviewer.trim_start_matches('@');
                let call = Call::get("look a reviewer up", "/users".into()).with("username", name);
                let accounts: Vec<Account> = self.api.ask(call).await?;
                match accounts
                    .iter()
                    .find(|account| account.username.eq_ignore_ascii_case(name))
                {
                    Some(account) => found.push((reviewer, account.id)),
                    None => warnings.push(not_asked(reviewer, "GitLab has no such user")),
                }
            }
            if found.is_empty() {
                return Ok(warnings);
            }
            // The list is set whole, so it starts with those whom a person has asked.
            let ids = |request: MergeRequest| {
                Vec::from_iter(request.reviewers.into_iter().flatten().map(|user| user.id))
            };
            let mut wanted = ids(self.read(pull).await?);
            wanted.extend(Vec::from_iter(
                found
                    .iter()
                    .map(|(_, id)| *id)
                    .filter(|id| !wanted.contains(id)),
            ));
            let asked = ids(self
                .api
                .ask(self.edit("ask for a review", pull, json!({"reviewer_ids": wanted})))
                .await?);
            let dropped = found.iter().filter(|(_, id)| !asked.contains(id));
            warnings.extend(dropped.map(|(name, _)| {
                not_asked(name, "GitLab dropped them; its free tier keeps only one")
            }));
            Ok(warnings)
        })
    }

    fn arm_auto_merge<'a>(&'a self, pull: &'a Pull, head: ObjectId) -> Answer<'a, AutoMerge> {
        Box::pin(async move {
            let request = self.read(pull).await?;
            if request.merge_when_pipeline_succeeds == Some(true) {
                return Ok(AutoMerge::Armed);
            }
            if let Some(reason) = self.unchecked(&request, &head.to_string()).await? {
                return Ok(AutoMerge::Declined(reason.into()));
            }
            // A server before 17.11 ignores `auto_merge`, and with only that would merge at once.
            let fields =
                json!({"auto_merge": true, "merge_when_pipeline_succeeds": true, "sha": head});
            let call = Call::set(
                "arm auto-merge",
                Method::PUT,
                self.path(pull, "/merge"),
                fields,
            );
            AutoMerge::from_answer(self.api.tell(call.needing(Permission::Merge)).await)
        })
    }

    fn disarm_auto_merge<'a>(&'a self, pull: &'a Pull) -> Answer<'a, bool> {
        Box::pin(async move {
            let is_armed = async || {
                self.read(pull)
                    .await
                    .map(|it| it.merge_when_pipeline_succeeds == Some(true))
            };
            if !is_armed().await? {
                return Ok(false);
            }
            let path = self.path(pull, "/cancel_merge_when_pipeline_succeeds");
            let call = Call::set("withdraw auto-merge", Method::POST, path, json!({}))
                .needing(Permission::Merge);
            // A failure comes with the status of a success.
            let answer: Value = self.api.ask(call).await?;
            if answer["status"] == "error" && is_armed().await? {
                let words = quotable(answer["message"].as_str().unwrap_or_default(), &[]);
                return Err(self
                    .api
                    .wire
                    .error("withdraw auto-merge", Cause::Refused { status: 406, words }));
            }
            Ok(true)
        })
    }

    fn probe(&self) -> Answer<'_, Probe> {
        Box::pin(async move {
            let user = self.user().await?;
            let project: Project = self
                .api
                .ask(Call::get("read the project", self.api.path("")))
                .await?;
            // An administrator, or a member by way of a shared group, has no level here.
            let levels = project
                .permissions
                .into_iter()
                .flat_map(|of| [of.project_access, of.group_access])
                .flatten();
            let has_role = levels
                .map(|membership| membership.access_level)
                .max()
                .is_none_or(|level| level >= DEVELOPER);
            // Only some kinds of token can describe themselves.
            let token = self
                .api
                .ask::<Token>(Call::get(
                    "read the token",
                    "/personal_access_tokens/self".into(),
                ))
                .await;
            let is_read_only = token.is_ok_and(|token| {
                token.scopes.iter().any(|scope| scope == "read_api")
                    && token.scopes.iter().all(|scope| scope != "api")
            });
            let has_pulls = project.merge_requests_access_level.as_deref() != Some("disabled");
            self.api.expect_usable(
                project.archived == Some(true),
                has_pulls,
                has_role && !is_read_only,
            )?;
            self.api
                .tell(
                    Call::get("list merge requests", self.api.path("/merge_requests"))
                        .with("per_page", 1),
                )
                .await?;
            Ok(Probe {
                user: user.login,
                no_auto_merge: None,
            })
        })
    }
}
