//! Pull requests on Gitea and Forgejo.
//!
//! This file implements [`Forge`], and leaves its longer methods to `auto_merge` and `labels`.
//! `conventions` tells the shared code how to call the API, and `models` reads the API's JSON.
//! `protection` reads what a base branch demands before a merge.

mod auto_merge;
mod conventions;
mod labels;
mod models;
mod protection;

use std::sync::Arc;

use reqwest::Method;
use serde_json::{Value, json};

pub use self::conventions::GiteaConventions;
use self::models::{PullRequest, Repository, full_title};
use super::api::Api;
use super::call::{ApiCall, Permission};
use super::error::Cause;
use super::json::{User, comment_texts};
use super::probe::RepositoryAccess;
use super::pull_cache::{ListedPull, PullCache};
use super::{AutoMerge, Error, Forge, ForgeFuture, NewPull, Probe, Pull, reviewers, reviews};
use crate::config::forge::Kind;
use crate::history::ObjectId;

/// One repository on a Gitea or Forgejo server. The rest of tagpin knows it only as a [`Forge`].
struct Gitea {
    api: Api,
    cache: PullCache,
}

impl Gitea {
    async fn our_user(&self) -> Result<User, Error> {
        let call =
            ApiCall::get("identify tagpin's user", "/user".into()).needing(Permission::Identity);
        self.api.fetch(call).await
    }

    async fn repository(&self) -> Result<Repository, Error> {
        let call = ApiCall::get("read the repository", self.api.path(""));
        self.api.fetch(call).await
    }

    /// Gitea answers 404 for the pull requests of a repository that cannot have any. This gives the
    /// real cause in place of such an `error`.
    async fn explain_failed_listing(&self, error: Error) -> Error {
        if !error.has_status(404) {
            return error;
        }
        let cause = match self.repository().await {
            Ok(repository) if !repository.has_pull_requests => Cause::PullsTurnedOff,
            Ok(repository) if repository.empty => Cause::EmptyRepository,
            _ => return error,
        };
        Error { cause, ..error }
    }

    /// Sets some fields of a pull request.
    async fn edit(&self, action: &'static str, pull: &Pull, fields: Value) -> Result<(), Error> {
        let call = ApiCall::idempotent(action, Method::PATCH, self.pull_path(pull, ""));
        self.api.execute(call.with_body(fields)).await
    }

    fn pull_path(&self, pull: &Pull, suffix: &str) -> String {
        self.api.path(&format!("/pulls/{}{suffix}", pull.number))
    }

    /// A pull request's comments, labels and timeline belong to the issue with the same number.
    fn issue_path(&self, pull: &Pull, suffix: &str) -> String {
        self.api.path(&format!("/issues/{}{suffix}", pull.number))
    }
}

impl Forge for Gitea {
    fn kind(&self) -> Kind {
        Kind::Gitea
    }

    fn pulls<'a>(&'a self, base: &'a str) -> ForgeFuture<'a, Vec<Arc<Pull>>> {
        Box::pin(async move {
            let user = self.our_user().await?;
            match self.cache.list::<PullRequest>(&self.api, base, user).await {
                Ok(pulls) => Ok(pulls),
                Err(error) => Err(self.explain_failed_listing(error).await),
            }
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
                "title": full_title(&new.title, new.draft),
                "body": new.body,
            });
            let call = ApiCall::post_once("open a pull request", self.api.path("/pulls"));
            let created: PullRequest = self.api.fetch(call.with_body(fields)).await?;
            Ok(created.into_pull())
        })
    }

    fn update<'a>(&'a self, pull: &'a Pull, title: &'a str, body: &'a str) -> ForgeFuture<'a, ()> {
        let fields = json!({"title": full_title(title, pull.draft), "body": body});
        Box::pin(self.edit("update a pull request", pull, fields))
    }

    fn close_silently<'a>(&'a self, pull: &'a Pull, body: &'a str) -> ForgeFuture<'a, ()> {
        let fields = json!({"state": "closed", "body": body});
        Box::pin(self.edit("close a pull request", pull, fields))
    }

    fn comment_once<'a>(&'a self, pull: &'a Pull, text: &'a str) -> ForgeFuture<'a, ()> {
        let call = ApiCall::post_once("comment", self.issue_path(pull, "/comments"))
            .with_body(json!({"body": text}))
            .needing(Permission::Discuss);
        Box::pin(self.api.execute(call))
    }

    fn comments<'a>(&'a self, pull: &'a Pull) -> ForgeFuture<'a, Vec<String>> {
        Box::pin(async move {
            let path = self.issue_path(pull, "/comments");
            let call = ApiCall::get("read comments", path).needing(Permission::Discuss);
            let comments = self.api.fetch_all(call).await?;
            Ok(comment_texts(comments))
        })
    }

    fn add_labels<'a>(&'a self, pull: &'a Pull, labels: &'a [String]) -> ForgeFuture<'a, ()> {
        Box::pin(labels::add(self, pull, labels))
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
            let access = RepositoryAccess {
                is_archived: repository.archived,
                has_pulls_turned_on: repository.has_pull_requests,
                may_write: repository.permissions.push,
            };
            access.check(&self.api)?;

            // Pull requests and labels need different scopes, so try to read one of each.
            let list_pulls = ApiCall::get("list pull requests", self.api.path("/pulls"));
            if let Err(error) = self.api.execute(list_pulls.with_query("limit", 1)).await {
                return Err(self.explain_failed_listing(error).await);
            }
            let list_labels = ApiCall::get("list labels", self.api.path("/labels"))
                .with_query("limit", 1)
                .needing(Permission::Discuss);
            self.api.execute(list_labels).await?;
            Ok(Probe {
                user: user.login,
                no_auto_merge: None,
            })
        })
    }
}
