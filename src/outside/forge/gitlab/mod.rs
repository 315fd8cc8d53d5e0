//! Pull requests on GitLab, which calls them merge requests.
//!
//! This file implements [`Forge`], and leaves its longer methods to `auto_merge`, `probe` and
//! `reviewers`. `conventions` tells the shared code how to call the API, and `models` reads the
//! API's JSON.

mod auto_merge;
mod conventions;
mod models;
mod probe;
mod reviewers;

use std::sync::Arc;

use reqwest::Method;
use serde_json::{Value, json};

pub use self::conventions::GitLabConventions;
use self::models::{Account, Approvals, MergeRequest, full_title};
use super::api::Api;
use super::call::ApiCall;
use super::error::Cause;
use super::json::{User, comment_texts};
use super::pull_cache::{ListedPull, PullCache};
use super::{AutoMerge, Error, Forge, ForgeFuture, NewPull, Probe, Pull};
use crate::config::forge::Kind;
use crate::history::ObjectId;

/// One project on a GitLab server. The rest of tagpin knows it only as a [`Forge`].
struct GitLab {
    api: Api,
    cache: PullCache,
}

impl GitLab {
    async fn our_user(&self) -> Result<User, Error> {
        let call = ApiCall::get("identify tagpin's user", "/user".into());
        let account: Account = self.api.fetch(call).await?;
        Ok(User {
            login: account.username,
        })
    }

    async fn read(&self, pull: &Pull) -> Result<MergeRequest, Error> {
        let call = ApiCall::get("read a merge request", self.pull_path(pull, ""));
        self.api.fetch(call).await
    }

    /// The call that sets some fields of a merge request.
    fn edit_call(&self, action: &'static str, pull: &Pull, fields: Value) -> ApiCall {
        ApiCall::idempotent(action, Method::PUT, self.pull_path(pull, "")).with_body(fields)
    }

    fn pull_path(&self, pull: &Pull, suffix: &str) -> String {
        self.api
            .path(&format!("/merge_requests/{}{suffix}", pull.number))
    }
}

impl Forge for GitLab {
    fn kind(&self) -> Kind {
        Kind::Gitlab
    }

    fn pulls<'a>(&'a self, base: &'a str) -> ForgeFuture<'a, Vec<Arc<Pull>>> {
        Box::pin(async move {
            let user = self.our_user().await?;
            self.cache.list::<MergeRequest>(&self.api, base, user).await
        })
    }

    fn reread<'a>(&'a self, pull: &'a Pull) -> ForgeFuture<'a, Option<Pull>> {
        let path = self.pull_path(pull, "");
        Box::pin(self.cache.reread::<MergeRequest>(&self.api, path))
    }

    fn create_once<'a>(&'a self, new: &'a NewPull) -> ForgeFuture<'a, Pull> {
        Box::pin(async move {
            let fields = json!({
                "target_branch": new.base,
                "source_branch": new.branch,
                "title": full_title(&new.title, new.draft),
                "description": new.body,
                "remove_source_branch": true,
            });
            let call = ApiCall::post_once("open a merge request", self.api.path("/merge_requests"));
            let created: MergeRequest = self.api.fetch(call.with_body(fields)).await?;
            Ok(created.into_pull())
        })
    }

    fn update<'a>(&'a self, pull: &'a Pull, title: &'a str, body: &'a str) -> ForgeFuture<'a, ()> {
        let fields = json!({"title": full_title(title, pull.draft), "description": body});
        let call = self.edit_call("update a merge request", pull, fields);
        Box::pin(self.api.execute(call))
    }

    fn close_silently<'a>(&'a self, pull: &'a Pull, body: &'a str) -> ForgeFuture<'a, ()> {
        let fields = json!({"state_event": "close", "description": body});
        let call = self.edit_call("close a merge request", pull, fields);
        Box::pin(self.api.execute(call))
    }

    fn comment_once<'a>(&'a self, pull: &'a Pull, text: &'a str) -> ForgeFuture<'a, ()> {
        let call = ApiCall::post_once("comment", self.pull_path(pull, "/notes"));
        Box::pin(self.api.execute(call.with_body(json!({"body": text}))))
    }

    fn comments<'a>(&'a self, pull: &'a Pull) -> ForgeFuture<'a, Vec<String>> {
        Box::pin(async move {
            let call = ApiCall::get("read comments", self.pull_path(pull, "/notes"));
            let comments = self.api.fetch_all(call).await?;
            Ok(comment_texts(comments))
        })
    }

    /// GitLab takes the labels as one text, separated by commas.
    fn add_labels<'a>(&'a self, pull: &'a Pull, labels: &'a [String]) -> ForgeFuture<'a, ()> {
        Box::pin(async move {
            if labels.is_empty() {
                return Ok(());
            }
            if let Some(label) = labels.iter().find(|label| label.contains(',')).cloned() {
                return Err(self.api.error("add labels", Cause::CommaInLabel { label }));
            }
            let fields = json!({"add_labels": labels.join(",")});
            let call = self.edit_call("add labels", pull, fields);
            self.api.execute(call).await
        })
    }

    fn request_reviewers<'a>(
        &'a self,
        pull: &'a Pull,
        reviewers: &'a [String],
    ) -> ForgeFuture<'a, Vec<String>> {
        Box::pin(reviewers::request(self, pull, reviewers))
    }

    fn is_approved<'a>(&'a self, pull: &'a Pull) -> ForgeFuture<'a, bool> {
        Box::pin(async move {
            let path = self.pull_path(pull, "/approvals");
            let call = ApiCall::get("read the approvals of a merge request", path);
            let approvals: Approvals = self.api.fetch(call).await?;
            Ok(!approvals.approved_by.is_empty())
        })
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
        Box::pin(probe::probe(self))
    }
}
