//! Pull requests on GitHub and GitHub Enterprise Server.
//!
//! This file implements [`Forge`], and leaves auto-merge to `auto_merge`, which needs `graphql` and
//! the base branch's `rules`. `conventions` tells the shared code how to call the API, and `models`
//! reads the API's JSON.
//! `app` logs in as a GitHub App, and `transport` sends every request with octocrab.
//! `commits` has GitHub sign a commit for that App.

mod app;
mod auto_merge;
mod commits;
mod conventions;
mod graphql;
mod models;
mod rules;
mod transport;

use std::sync::Arc;

use reqwest::Method;
use serde_json::{Value, json};

pub use self::app::App;
pub use self::commits::{AppCommitter, ChangedFile, CreatedCommit};
pub use self::conventions::GitHubConventions;
use self::models::{PullRequest, Repository};
use super::api::{Api, Login};
use super::call::{ApiCall, Permission};
use super::json::{User, comment_texts};
use super::probe::RepositoryAccess;
use super::pull_cache::{ListedPull, PullCache};
use super::{AutoMerge, Error, Forge, ForgeFuture, NewPull, Probe, Pull, reviewers, reviews};
use crate::config::forge::Kind;
use crate::history::ObjectId;

/// How the login of an App ends.
const BOT_SUFFIX: &str = "[bot]";

/// One repository on GitHub. The rest of tagpin knows it only as a [`Forge`].
struct GitHub {
    api: Api,
    cache: PullCache,
}

impl GitHub {
    async fn our_user(&self) -> Result<User, Error> {
        if let Login::App(app) = &self.api.login {
            let login = app.bot_login().await?;
            return Ok(User { login });
        }
        let call =
            ApiCall::get("identify tagpin's user", "/user".into()).needing(Permission::Identity);
        match self.api.fetch(call).await {
            // An installation's token, such as that of a workflow, belongs to no user.
            Err(error) if error.has_status(403) => {
                let login = graphql::bot_login(&self.api).await?;
                Ok(User { login })
            }
            result => result,
        }
    }

    async fn repository(&self) -> Result<Repository, Error> {
        let call = ApiCall::get("read the repository", self.api.path(""));
        self.api.fetch(call).await
    }

    async fn read(&self, pull: &Pull) -> Result<PullRequest, Error> {
        let call = ApiCall::get("read a pull request", self.pull_path(pull, ""));
        self.api.fetch(call).await
    }

    /// Sets some fields of a pull request.
    async fn edit(&self, action: &'static str, pull: &Pull, fields: Value) -> Result<(), Error> {
        let call = ApiCall::idempotent(action, Method::PATCH, self.pull_path(pull, ""));
        self.api.execute(call.with_body(fields)).await
    }

    /// False only if our credential is known to be read-only.
    async fn may_write(&self, user: &User, repository: &Repository) -> Result<bool, Error> {
        // For an installation's token, the repository's `permissions` are all false, whatever the
        // token may do.
        if let Login::App(app) = &self.api.login {
            return app.may_write_pulls().await;
        }
        if user.login.ends_with(BOT_SUFFIX) {
            return Ok(true);
        }
        let permissions = repository.permissions.as_ref();
        Ok(permissions.is_none_or(|permissions| permissions.push))
    }

    fn pull_path(&self, pull: &Pull, suffix: &str) -> String {
        self.api.path(&format!("/pulls/{}{suffix}", pull.number))
    }

    /// A pull request's comments and labels belong to the issue with the same number.
    fn issue_path(&self, pull: &Pull, suffix: &str) -> String {
        self.api.path(&format!("/issues/{}{suffix}", pull.number))
    }
}

impl Forge for GitHub {
    fn kind(&self) -> Kind {
        Kind::Github
    }

    fn pulls<'a>(&'a self, base: &'a str) -> ForgeFuture<'a, Vec<Arc<Pull>>> {
        Box::pin(async move {
            let user = self.our_user().await?;
            self.cache.list::<PullRequest>(&self.api, base, user).await
        })
    }

    fn reread<'a>(&'a self, pull: &'a Pull) -> ForgeFuture<'a, Option<Pull>> {
        let path = self.pull_path(pull, "");
        Box::pin(self.cache.reread::<PullRequest>(&self.api, path))
    }

    fn create_once<'a>(&'a self, new: &'a NewPull) -> ForgeFuture<'a, Pull> {
        Box::pin(async move {
            let fields = json!({
                "base": new.base,
                "head": new.branch,
                "title": new.title,
                "body": new.body,
                "draft": new.draft,
            });
            let call = ApiCall::post_once("open a pull request", self.api.path("/pulls"));
            let created: PullRequest = self.api.fetch(call.with_body(fields)).await?;
            Ok(created.into_pull())
        })
    }

    fn update<'a>(&'a self, pull: &'a Pull, title: &'a str, body: &'a str) -> ForgeFuture<'a, ()> {
        let fields = json!({"title": title, "body": body});
        Box::pin(self.edit("update a pull request", pull, fields))
    }

    fn close_silently<'a>(&'a self, pull: &'a Pull, body: &'a str) -> ForgeFuture<'a, ()> {
        let fields = json!({"state": "closed", "body": body});
        Box::pin(self.edit("close a pull request", pull, fields))
    }

    fn comment_once<'a>(&'a self, pull: &'a Pull, text: &'a str) -> ForgeFuture<'a, ()> {
        let call = ApiCall::post_once("comment", self.issue_path(pull, "/comments"));
        Box::pin(self.api.execute(call.with_body(json!({"body": text}))))
    }

    fn comments<'a>(&'a self, pull: &'a Pull) -> ForgeFuture<'a, Vec<String>> {
        Box::pin(async move {
            let call = ApiCall::get("read comments", self.issue_path(pull, "/comments"));
            let comments = self.api.fetch_all(call).await?;
            Ok(comment_texts(comments))
        })
    }

    /// GitHub itself creates the labels that the repository lacks.
    fn add_labels<'a>(&'a self, pull: &'a Pull, labels: &'a [String]) -> ForgeFuture<'a, ()> {
        Box::pin(async move {
            // An empty list would remove every label.
            if labels.is_empty() {
                return Ok(());
            }
            let path = self.issue_path(pull, "/labels");
            let call = ApiCall::idempotent("add labels", Method::POST, path)
                .with_body(json!({"labels": labels}));
            self.api.execute(call).await
        })
    }

    fn request_reviewers<'a>(
        &'a self,
        pull: &'a Pull,
        reviewers: &'a [String],
    ) -> ForgeFuture<'a, Vec<String>> {
        let path = self.pull_path(pull, "/requested_reviewers");
        Box::pin(reviewers::request_one_by_one(&self.api, path, reviewers))
    }

    fn is_approved<'a>(&'a self, pull: &'a Pull) -> ForgeFuture<'a, bool> {
        let path = self.pull_path(pull, "/reviews");
        Box::pin(reviews::is_approved(&self.api, path))
    }

    fn arm_auto_merge<'a>(&'a self, pull: &'a Pull, head: ObjectId) -> ForgeFuture<'a, AutoMerge> {
        Box::pin(auto_merge::arm(self, pull, head))
    }

    fn disarm_auto_merge<'a>(&'a self, pull: &'a Pull) -> ForgeFuture<'a, bool> {
        Box::pin(auto_merge::disarm(self, pull))
    }

    fn is_stalled_behind_base<'a>(&'a self, pull: &'a Pull) -> ForgeFuture<'a, bool> {
        Box::pin(auto_merge::is_stalled_behind_base(self, pull))
    }

    fn probe(&self) -> ForgeFuture<'_, Probe> {
        Box::pin(async move {
            let user = self.our_user().await?;
            let repository = self.repository().await?;
            let may_write = self.may_write(&user, &repository).await?;
            let access = RepositoryAccess {
                is_archived: repository.archived == Some(true),
                has_pulls_turned_on: repository.has_pull_requests != Some(false),
                may_write,
            };
            access.check(&self.api)?;

            let list = ApiCall::get("list pull requests", self.api.path("/pulls"));
            self.api.execute(list.with_query("per_page", 1)).await?;
            Ok(Probe {
                user: user.login,
                no_auto_merge: auto_merge::why_not_allowed(&repository),
            })
        })
    }
}
