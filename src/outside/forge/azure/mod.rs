//! Pull requests on Azure DevOps.
//!
//! This file implements [`Forge`], and leaves its longer methods to `listing`, `auto_merge` and
//! `reviewers`. `conventions` tells the shared code how to call the API, `models` reads the API's
//! JSON, and `description` stores a body so that listings show its marker.

mod auto_merge;
mod conventions;
mod description;
mod listing;
mod models;
mod reviewers;

use std::sync::Arc;

use reqwest::Method;
use serde_json::{Value, json};

pub use self::conventions::AzureConventions;
use self::conventions::PREVIEW_VERSION;
use self::models::{ConnectionData, Identity, PullRequest, Repository, Thread};
use super::address::encode_segment;
use super::api::Api;
use super::call::ApiCall;
use super::pages::WrappedPage;
use super::probe::RepositoryAccess;
use super::pull_cache::{ListedPull, PullCache};
use super::{AutoMerge, Error, Forge, ForgeFuture, NewPull, Probe, Pull, State};
use crate::config::forge::Kind;
use crate::history::ObjectId;

/// One repository on Azure DevOps. The rest of tagpin knows it only as a [`Forge`].
struct Azure {
    api: Api,
    cache: PullCache,
}

impl Azure {
    async fn our_identity(&self) -> Result<Identity, Error> {
        let call = ApiCall::get("identify tagpin's user", "/_apis/connectionData".into())
            .with_query("api-version", PREVIEW_VERSION);
        let connection: ConnectionData = self.api.fetch(call).await?;
        Ok(connection.authenticated_user)
    }

    async fn read(&self, number: u64) -> Result<PullRequest, Error> {
        let call = ApiCall::get("read a pull request", self.pull_path(number, ""));
        self.api.fetch(call).await
    }

    /// The call that sets some fields of a pull request.
    fn edit_call(&self, action: &'static str, pull: &Pull, fields: Value) -> ApiCall {
        let path = self.pull_path(pull.number, "");
        ApiCall::idempotent(action, Method::PATCH, path).with_body(fields)
    }

    fn pull_path(&self, number: u64, suffix: &str) -> String {
        self.api.path(&format!("/pullrequests/{number}{suffix}"))
    }

    /// The name of the repository's project, as one segment of a path.
    fn project(&self) -> String {
        encode_segment(&self.api.sender.address.owner)
    }

    fn web_page(&self, number: u64) -> String {
        let address = &self.api.sender.address;
        let organization = address.root.as_str().trim_end_matches('/');
        let project = self.project();
        let name = encode_segment(&address.repository_name);
        format!("{organization}/{project}/_git/{name}/pullrequest/{number}")
    }

    fn with_web_page(&self, mut pull: Pull) -> Pull {
        pull.url = self.web_page(pull.number);
        pull
    }
}

impl Forge for Azure {
    fn kind(&self) -> Kind {
        Kind::AzureDevOps
    }

    fn pulls<'a>(&'a self, base: &'a str) -> ForgeFuture<'a, Vec<Arc<Pull>>> {
        Box::pin(listing::list(self, base))
    }

    fn reread<'a>(&'a self, pull: &'a Pull) -> ForgeFuture<'a, Option<Pull>> {
        Box::pin(async move {
            let path = self.pull_path(pull.number, "");
            let open = self.cache.reread::<PullRequest>(&self.api, path).await?;
            Ok(open.map(|pull| self.with_web_page(pull)))
        })
    }

    fn create_once<'a>(&'a self, new: &'a NewPull) -> ForgeFuture<'a, Pull> {
        Box::pin(async move {
            let fields = json!({
                "sourceRefName": format!("refs/heads/{}", new.branch),
                "targetRefName": format!("refs/heads/{}", new.base),
                "title": new.title,
                "description": description::to_stored(&new.body),
                "isDraft": new.draft,
            });
            let call = ApiCall::post_once("open a pull request", self.api.path("/pullrequests"));
            let created: PullRequest = self.api.fetch(call.with_body(fields)).await?;
            Ok(self.with_web_page(created.into_pull()))
        })
    }

    fn update<'a>(&'a self, pull: &'a Pull, title: &'a str, body: &'a str) -> ForgeFuture<'a, ()> {
        let fields = json!({"title": title, "description": description::to_stored(body)});
        let call = self.edit_call("update a pull request", pull, fields);
        Box::pin(self.api.execute(call))
    }

    fn close_silently<'a>(&'a self, pull: &'a Pull, body: &'a str) -> ForgeFuture<'a, ()> {
        Box::pin(async move {
            // Azure does not promise to take a description together with a new status.
            self.update(pull, &pull.title, body).await?;
            let fields = json!({"status": "abandoned"});
            let call = self.edit_call("abandon a pull request", pull, fields);
            let result = self.api.execute(call).await;
            // It refuses the repeat of a request whose answer was lost.
            if result
                .as_ref()
                .is_err_and(|error| error.refusal().is_some())
                && self.read(pull.number).await?.state() == State::Closed
            {
                return Ok(());
            }
            result
        })
    }

    /// The thread is closed from the start, because a policy may wait for every active one.
    fn comment_once<'a>(&'a self, pull: &'a Pull, text: &'a str) -> ForgeFuture<'a, ()> {
        let comment = json!({"content": text, "commentType": "text"});
        let call = ApiCall::post_once("comment", self.pull_path(pull.number, "/threads"))
            .with_body(json!({"comments": [comment], "status": "closed"}));
        Box::pin(self.api.execute(call))
    }

    fn comments<'a>(&'a self, pull: &'a Pull) -> ForgeFuture<'a, Vec<String>> {
        Box::pin(async move {
            // This list comes whole.
            let call = ApiCall::get("read comments", self.pull_path(pull.number, "/threads"));
            let threads: WrappedPage<Thread> = self.api.fetch(call).await?;
            let comments = threads.values.into_iter().flat_map(|one| one.comments);
            Ok(comments.filter_map(|comment| comment.content).collect())
        })
    }

    fn add_labels<'a>(&'a self, pull: &'a Pull, labels: &'a [String]) -> ForgeFuture<'a, ()> {
        Box::pin(async move {
            for label in labels {
                let path = self.pull_path(pull.number, "/labels");
                let call = ApiCall::idempotent("add labels", Method::POST, path);
                self.api
                    .execute(call.with_body(json!({"name": label})))
                    .await?;
            }
            Ok(())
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
        Box::pin(async move { Ok(self.read(pull.number).await?.is_approved()) })
    }

    fn arm_auto_merge<'a>(&'a self, pull: &'a Pull, head: ObjectId) -> ForgeFuture<'a, AutoMerge> {
        Box::pin(auto_merge::arm(self, pull, head))
    }

    fn disarm_auto_merge<'a>(&'a self, pull: &'a Pull) -> ForgeFuture<'a, bool> {
        Box::pin(auto_merge::disarm(self, pull))
    }

    fn probe(&self) -> ForgeFuture<'_, Probe> {
        Box::pin(async move {
            let identity = self.our_identity().await?;
            let call = ApiCall::get("read the repository", self.api.path(""));
            let repository: Repository = self.api.fetch(call).await?;
            // The scope that pushes also opens pull requests, and `doctor` tries a push.
            let access = RepositoryAccess {
                is_archived: repository.is_disabled,
                has_pulls_turned_on: true,
                may_write: true,
            };
            access.check(&self.api)?;
            let list = ApiCall::get("list pull requests", self.api.path("/pullrequests"));
            self.api.execute(list.with_query("$top", 1)).await?;
            Ok(Probe {
                user: identity.display_name.unwrap_or(identity.id),
                no_auto_merge: None,
            })
        })
    }
}
