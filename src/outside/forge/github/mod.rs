//! GitHub and GitHub Enterprise Server.

mod app;
mod graphql;
mod transport;

use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, Utc};
use reqwest::Method;
use serde::Deserialize;
use serde::de::IgnoredAny;
use serde_json::json;
use url::Url;

pub use self::app::App;
use super::api::{Api, Login};
use super::call::{Call, Permission};
use super::dialect::{Dialect, Sending};
use super::error::Cause;
use super::ledger::{Ledger, Listed, User};
use super::place::ClonePath;
use super::shapes::{self, Access, Numbered};
use super::{Answer, AutoMerge, Error, Forge, NewPull, Probe, Pull, tidy};
use crate::config::forge::Kind;
use crate::history::ObjectId;
use crate::outside::http::{Client, Request};

/// GitHub asks for this much when it names no time.
const UNNAMED_WAIT: Duration = Duration::from_secs(61);
const NO_AUTO_MERGE: &str =
    "the repository does not allow auto-merge; turn on `Allow auto-merge` in its settings";

pub struct GitHubDialect;

struct GitHub {
    api: Api,
    ledger: Ledger,
}

#[derive(Deserialize)]
struct PullRequest {
    number: u64,
    node_id: String,
    html_url: String,
    user: Option<User>,
    state: String,
    title: String,
    body: Option<String>,
    draft: Option<bool>,
    base: End,
    head: End,
    auto_merge: Option<IgnoredAny>,
    merged_at: Option<IgnoredAny>,
    merge_commit_sha: Option<String>,
    updated_at: DateTime<Utc>,
}

#[derive(Deserialize)]
struct End {
    #[serde(rename = "ref")]
    branch: String,
    /// None if it was a fork that is gone.
    repo: Option<Numbered>,
}

/// The merge settings are shown only to some credentials.
#[derive(Deserialize)]
struct Repository {
    archived: Option<bool>,
    has_pull_requests: Option<bool>,
    permissions: Option<Access>,
    allow_auto_merge: Option<bool>,
    allow_squash_merge: Option<bool>,
    allow_merge_commit: Option<bool>,
}

impl Dialect for GitHubDialect {
    fn name(&self) -> &'static str {
        "GitHub"
    }

    fn connect(&self, api: Api) -> Arc<dyn Forge> {
        Arc::new(GitHub {
            api,
            ledger: Ledger::default(),
        })
    }

    fn move_to_api(&self, site: &mut Url, _: &ClonePath) {
        let api_host = match site.host_str().unwrap_or_default() {
            "github.com" | "www.github.com" | "ssh.github.com" => Some("api.github.com".into()),
            host => host.ends_with(".ghe.com").then(|| format!("api.{host}")),
        };
        let has_own_host = api_host.is_some_and(|host: String| site.set_host(Some(&host)).is_ok());
        site.set_path(if has_own_host { "" } else { "/api/v3" });
    }

    fn permission(&self, needs: Permission) -> &'static str {
        match needs {
            Permission::Installation => {
                "the App installed on this repository, and `appId` must be its App ID"
            }
            Permission::Identity => "to belong to a user or an App",
            Permission::Read => {
                "`Pull requests: read` on this repository (a classic token: `repo`)"
            }
            Permission::Write | Permission::Discuss => {
                "`Pull requests: write` on this repository (a classic token: `repo`)"
            }
            Permission::Merge => {
                "`Contents: write` and `Pull requests: write` on this repository (a classic token: `repo`)"
            }
        }
    }

    fn unusual_cause(&self, status: u16, words: &str, _: Permission) -> Option<Cause> {
        let is_limit = matches!(status, 403 | 429) && words.to_lowercase().contains("rate limit");
        is_limit.then_some(Cause::RateLimited(UNNAMED_WAIT))
    }

    fn send<'a>(&self, client: &'a Client, request: &'a Request) -> Sending<'a> {
        Box::pin(transport::send(client, request))
    }
}

impl Listed for PullRequest {
    fn listing(api: &Api, base: &str, _: &User, only_open: bool) -> Call {
        let call = Call::get("list pull requests", api.path("/pulls"))
            .with("sort", "updated")
            .with("direction", "desc");
        call.with("state", if only_open { "open" } else { "all" })
            .with("base", base)
    }

    fn author(&self) -> Option<&str> {
        let (head, base) = (self.head.repo.as_ref()?, self.base.repo.as_ref()?);
        self.user
            .as_ref()
            .filter(|_| head.id == base.id)
            .map(|user| user.login.as_str())
    }

    fn into_pull(self) -> Pull {
        Pull {
            number: self.number,
            url: self.html_url,
            base: self.base.branch,
            branch: self.head.branch,
            state: shapes::state(self.state == "closed", self.merged_at.is_some()),
            title: self.title,
            body: tidy(&self.body.unwrap_or_default()),
            draft: self.draft == Some(true),
            auto_merge: Some(self.auto_merge.is_some()),
            // Before the merge, this names a trial commit.
            merge_commit: shapes::commit(self.merged_at.and(self.merge_commit_sha)),
            updated: self.updated_at,
        }
    }
}

impl Repository {
    /// A squash comes first: it also suits a branch that requires linear history or signed commits.
    fn merge_method(&self) -> &'static str {
        match (self.allow_squash_merge, self.allow_merge_commit) {
            (Some(false), Some(false)) => "REBASE",
            (Some(false), _) => "MERGE",
            _ => "SQUASH",
        }
    }
}

impl GitHub {
    async fn user(&self) -> Result<User, Error> {
        if let Login::App(app) = &self.api.login {
            return app.login().await.map(|login| User { login });
        }
        match self
            .api
            .ask(Call::get("learn who we are", "/user".into()).needing(Permission::Identity))
            .await
        {
            // An installation's token, such as that of a workflow, is no user's.
            Err(error) if error.has_status(403) => {
                graphql::viewer(&self.api).await.map(|login| User { login })
            }
            user => user,
        }
    }

    async fn repository(&self) -> Result<Repository, Error> {
        self.api
            .ask(Call::get("read the repository", self.api.path("")))
            .await
    }

    async fn read(&self, pull: &Pull) -> Result<PullRequest, Error> {
        self.api
            .ask(Call::get("read a pull request", self.path(pull, "")))
            .await
    }

    fn path(&self, pull: &Pull, below: &str) -> String {
        self.api.path(format_args!("/pulls/{}{below}", pull.number))
    }

    fn issue_path(&self, pull: &Pull, below: &str) -> String {
        self.api
            .path(format_args!("/issues/{}{below}", pull.number))
    }
}

impl Forge for GitHub {
    fn kind(&self) -> Kind {
        Kind::Github
    }

    fn body_limit(&self) -> usize {
        65_536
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
        let fields = json!({"base": new.base, "head": new.branch, "title": new.title, "body": new.body, "draft": new.draft});
        let call = Call::make("open a pull request", self.api.path("/pulls"), fields);
        Box::pin(async move { self.api.ask(call).await.map(PullRequest::into_pull) })
    }

    fn update<'a>(&'a self, pull: &'a Pull, title: &'a str, body: &'a str) -> Answer<'a, ()> {
        let fields = json!({"title": title, "body": body});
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
        Box::pin(self.api.tell(Call::make(
            "comment",
            self.issue_path(pull, "/comments"),
            json!({"body": text}),
        )))
    }

    fn comments<'a>(&'a self, pull: &'a Pull) -> Answer<'a, Vec<String>> {
        let call = Call::get("read comments", self.issue_path(pull, "/comments"));
        Box::pin(async move { self.api.all(call).await.map(shapes::texts) })
    }

    /// GitHub creates those that it lacks.
    fn add_labels<'a>(&'a self, pull: &'a Pull, labels: &'a [String]) -> Answer<'a, ()> {
        let call = Call::set(
            "add labels",
            Method::POST,
            self.issue_path(pull, "/labels"),
            json!({"labels": labels}),
        );
        // An empty list would remove them all.
        Box::pin(async move {
            if labels.is_empty() {
                Ok(())
            } else {
                self.api.tell(call).await
            }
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
            let request = self.read(pull).await?;
            if request.auto_merge.is_some() {
                return Ok(AutoMerge::Armed);
            }
            let repository = self.repository().await?;
            if repository.allow_auto_merge == Some(false) {
                return Ok(AutoMerge::Declined(NO_AUTO_MERGE.into()));
            }
            match graphql::enable_auto_merge(
                &self.api,
                &request.node_id,
                repository.merge_method(),
                head,
            )
            .await
            {
                Err(error) if error.refusal().is_some_and(has_nothing_to_wait_for) => {
                    Ok(AutoMerge::Declined(format!(
                        "GitHub has nothing to wait for; merge it by hand, and protect {} with a required check or review",
                        pull.base
                    )))
                }
                armed => AutoMerge::from_answer(armed),
            }
        })
    }

    fn disarm_auto_merge<'a>(&'a self, pull: &'a Pull) -> Answer<'a, bool> {
        Box::pin(async move {
            let request = self.read(pull).await?;
            if request.auto_merge.is_none() {
                return Ok(false);
            }
            match graphql::disable_auto_merge(&self.api, &request.node_id).await {
                Err(error)
                    if error.refusal().is_some() && self.read(pull).await?.auto_merge.is_none() =>
                {
                    Ok(true)
                }
                withdrawn => withdrawn.map(|()| true),
            }
        })
    }

    fn probe(&self) -> Answer<'_, Probe> {
        Box::pin(async move {
            let (user, repository) = (self.user().await?, self.repository().await?);
            // For an installation, `permissions` is all false, whatever it may do.
            let may_write = match &self.api.login {
                Login::App(app) => app.may_write_pulls().await?,
                Login::Token { .. } => {
                    user.login.ends_with("[bot]")
                        || repository.permissions.is_none_or(|may| may.push)
                }
            };
            let has_pulls = repository.has_pull_requests != Some(false);
            self.api
                .expect_usable(repository.archived == Some(true), has_pulls, may_write)?;
            self.api
                .tell(Call::get("list pull requests", self.api.path("/pulls")).with("per_page", 1))
                .await?;
            let no_auto_merge =
                (repository.allow_auto_merge == Some(false)).then(|| NO_AUTO_MERGE.into());
            Ok(Probe {
                user: user.login,
                no_auto_merge,
            })
        })
    }
}

fn has_nothing_to_wait_for(words: &str) -> bool {
    ["clean status", "unstable status", "rules not configured"]
        .iter()
        .any(|sign| words.contains(sign))
}
