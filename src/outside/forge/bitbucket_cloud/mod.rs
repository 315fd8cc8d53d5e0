//! Pull requests on Bitbucket Cloud.
//!
//! This file implements [`Forge`], and leaves the list of pull requests to `listing`.
//! `conventions` tells the shared code how to call the API, and `models` reads the API's JSON.

mod conventions;
mod listing;
mod models;

use std::sync::Arc;

use reqwest::Method;
use serde::de::IgnoredAny;
use serde_json::{Value, json};

pub use self::conventions::CloudConventions;
use self::models::{ACCESS_TOKEN, Account, Comment, PullRequest, quoted};
use super::api::Api;
use super::call::{ApiCall, Permission};
use super::error::{Cause, MalformedBody};
use super::json::User;
use super::pull_cache::{ListedPull, PullCache};
use super::reviewers::warning;
use super::{AutoMerge, Error, Forge, ForgeFuture, NewPull, Probe, Pull, State, link_marker};
use crate::config::forge::Kind;
use crate::history::ObjectId;

/// What Bitbucket answers when an access token asks who it is.
const NOT_A_USER: &str = "not accessible by this authentication mechanism";
/// The scope that opens pull requests, as an access token and as an API token has it.
const WRITE_SCOPES: [&str; 2] = ["pullrequest:write", "write:pullrequest:bitbucket"];

/// One repository on Bitbucket Cloud. The rest of tagpin knows it only as a [`Forge`].
struct BitbucketCloud {
    api: Api,
    cache: PullCache,
}

impl BitbucketCloud {
    /// `None` for an access token.
    async fn our_account(&self) -> Result<Option<Account>, Error> {
        let call =
            ApiCall::get("identify tagpin's user", "/user".into()).needing(Permission::Identity);
        match self.api.fetch(call).await {
            Ok(account) => Ok(Some(account)),
            Err(error) => match &error.cause {
                Cause::Denied { message, .. } if message.contains(NOT_A_USER) => Ok(None),
                _ => Err(error),
            },
        }
    }

    async fn our_user(&self) -> Result<User, Error> {
        let account = self.our_account().await?;
        let login = account.as_ref().map_or(Some(ACCESS_TOKEN), Account::login);
        let Some(login) = login else {
            let cause = Cause::Malformed(MalformedBody::NoViewer);
            return Err(self.api.error("identify tagpin's user", cause));
        };
        let login = login.into();
        Ok(User { login })
    }

    async fn read(&self, pull: &Pull) -> Result<PullRequest, Error> {
        let call = ApiCall::get("read a pull request", self.pull_path(pull.number, ""));
        self.api.fetch(call).await
    }

    async fn read_comments(&self, number: u64) -> Result<Vec<Comment>, Error> {
        let call = ApiCall::get("read comments", self.pull_path(number, "/comments"));
        self.api.fetch_all(call).await
    }

    /// Sets the title and the body. An edit removes the reviewers that it does not name.
    async fn edit(&self, pull: &Pull, title: &str, body: &str) -> Result<(), Error> {
        const ACTION: &str = "update a pull request";
        let present = self.read(pull).await?;
        if present.state() != State::Open {
            return Err(self.api.error(ACTION, Cause::ChangedMeanwhile));
        }
        let fields = json!({
            "title": title,
            "description": link_marker::to_stored(body),
            "reviewers": reviewers_of(&present),
        });
        let call = ApiCall::idempotent(ACTION, Method::PUT, self.pull_path(pull.number, ""));
        self.api.execute(call.with_body(fields)).await
    }

    /// Adds one reviewer, since one unknown name fails a whole request. Returns a warning if
    /// Bitbucket does not take them.
    async fn add_reviewer(&self, pull: &Pull, name: &str) -> Result<Option<String>, Error> {
        let names = self.abilities().reviewer_names;
        if !names.allow(name) {
            return Ok(Some(warning(name, &format!("write {}", names.form()))));
        }
        let present = self.read(pull).await?;
        let is_named = |id: &Option<String>| id.as_deref() == Some(name);
        let mut asked = present.reviewers.iter();
        if asked.any(|account| is_named(&account.uuid) || is_named(&account.account_id)) {
            return Ok(None);
        }
        let mut reviewers = reviewers_of(&present);
        if name.starts_with('{') {
            reviewers.push(json!({"uuid": name}));
        } else {
            reviewers.push(json!({"account_id": name}));
        }
        let fields = json!({
            "title": present.title(),
            "description": present.description(),
            "reviewers": reviewers,
        });
        let path = self.pull_path(pull.number, "");
        let call = ApiCall::idempotent("ask for a review", Method::PUT, path);
        let Err(error) = self.api.execute(call.with_body(fields)).await else {
            return Ok(None);
        };
        match error.refusal() {
            Some(reason) => Ok(Some(warning(name, reason))),
            None => Err(error),
        }
    }

    /// Bitbucket answers a second pull request from a branch by editing the first, whoever's that
    /// is. This refuses it, as other forges do.
    async fn check_branch_is_free(&self, new: &NewPull) -> Result<(), Error> {
        let filter = format!(
            "source.branch.name = {} AND destination.branch.name = {} AND state = \"OPEN\"",
            quoted(&new.branch),
            quoted(&new.base)
        );
        let call = ApiCall::get("list pull requests", self.api.path("/pullrequests"));
        let open: Vec<PullRequest> = self.api.fetch_all(call.with_query("q", filter)).await?;
        let Some(other) = open.iter().find(|other| other.author().is_some()) else {
            return Ok(());
        };
        let cause = Cause::Refused {
            status: 409,
            message: format!("pull request #{} is open from that branch", other.id),
        };
        Err(self.api.error("open a pull request", cause))
    }

    fn pull_path(&self, number: u64, suffix: &str) -> String {
        self.api.path(&format!("/pullrequests/{number}{suffix}"))
    }
}

fn reviewers_of(pull: &PullRequest) -> Vec<Value> {
    let uuids = pull.reviewers.iter().filter_map(|one| one.uuid.as_ref());
    uuids.map(|uuid| json!({"uuid": uuid})).collect()
}

impl Forge for BitbucketCloud {
    fn kind(&self) -> Kind {
        Kind::BitbucketCloud
    }

    fn pulls<'a>(&'a self, base: &'a str) -> ForgeFuture<'a, Vec<Arc<Pull>>> {
        Box::pin(listing::list(self, base))
    }

    fn reread<'a>(&'a self, pull: &'a Pull) -> ForgeFuture<'a, Option<Pull>> {
        let path = self.pull_path(pull.number, "");
        Box::pin(self.cache.reread::<PullRequest>(&self.api, path))
    }

    fn create_once<'a>(&'a self, new: &'a NewPull) -> ForgeFuture<'a, Pull> {
        Box::pin(async move {
            self.check_branch_is_free(new).await?;
            let fields = json!({
                "title": new.title,
                "description": link_marker::to_stored(&new.body),
                "source": {"branch": {"name": new.branch}},
                "destination": {"branch": {"name": new.base}},
                "draft": new.draft,
                "close_source_branch": true,
            });
            let call = ApiCall::post_once("open a pull request", self.api.path("/pullrequests"));
            let created: PullRequest = self.api.fetch(call.with_body(fields)).await?;
            Ok(created.into_pull())
        })
    }

    fn update<'a>(&'a self, pull: &'a Pull, title: &'a str, body: &'a str) -> ForgeFuture<'a, ()> {
        Box::pin(self.edit(pull, title, body))
    }

    fn close_silently<'a>(&'a self, pull: &'a Pull, body: &'a str) -> ForgeFuture<'a, ()> {
        Box::pin(async move {
            self.edit(pull, &pull.title, body).await?;
            let path = self.pull_path(pull.number, "/decline");
            let call = ApiCall::idempotent("decline a pull request", Method::POST, path);
            let result = self.api.execute(call.with_body(json!({}))).await;
            // Bitbucket refuses the repeat of a request whose answer was lost.
            if result
                .as_ref()
                .is_err_and(|error| error.refusal().is_some())
                && self.read(pull).await?.state() == State::Closed
            {
                return Ok(());
            }
            result
        })
    }

    fn comment_once<'a>(&'a self, pull: &'a Pull, text: &'a str) -> ForgeFuture<'a, ()> {
        let call = ApiCall::post_once("comment", self.pull_path(pull.number, "/comments"));
        let fields = json!({"content": {"raw": text}});
        Box::pin(self.api.execute(call.with_body(fields)))
    }

    fn comments<'a>(&'a self, pull: &'a Pull) -> ForgeFuture<'a, Vec<String>> {
        Box::pin(async move {
            let comments = self.read_comments(pull.number).await?.into_iter();
            Ok(comments.filter_map(|comment| comment.content.raw).collect())
        })
    }

    fn add_labels<'a>(&'a self, _: &'a Pull, _: &'a [String]) -> ForgeFuture<'a, ()> {
        Box::pin(async move { Err(self.api.error("add labels", Cause::NoLabels)) })
    }

    fn request_reviewers<'a>(
        &'a self,
        pull: &'a Pull,
        reviewers: &'a [String],
    ) -> ForgeFuture<'a, Vec<String>> {
        Box::pin(async move {
            let mut warnings = Vec::new();
            for name in reviewers {
                warnings.extend(self.add_reviewer(pull, name).await?);
            }
            Ok(warnings)
        })
    }

    fn is_approved<'a>(&'a self, pull: &'a Pull) -> ForgeFuture<'a, bool> {
        Box::pin(async move {
            let participants = self.read(pull).await?.participants;
            Ok(participants.iter().any(|participant| participant.approved))
        })
    }

    fn arm_auto_merge<'a>(&'a self, _: &'a Pull, _: ObjectId) -> ForgeFuture<'a, AutoMerge> {
        let reason = "the API of Bitbucket Cloud has no auto-merge; remove `autoMerge`";
        Box::pin(async move { Ok(AutoMerge::Declined(reason.into())) })
    }

    fn disarm_auto_merge<'a>(&'a self, _: &'a Pull) -> ForgeFuture<'a, bool> {
        Box::pin(async { Ok(false) })
    }

    fn probe(&self) -> ForgeFuture<'_, Probe> {
        Box::pin(async move {
            let account = self.our_account().await?;
            let list = ApiCall::get("list pull requests", self.api.path("/pullrequests"))
                .with_query("pagelen", 1);
            let response = self.api.send(&list).await?;
            let _: IgnoredAny = self.api.sender.parse(&list, &response)?;
            if let Some(scopes) = response.header("x-oauth-scopes")
                && !WRITE_SCOPES.iter().any(|scope| scopes.contains(scope))
            {
                let cause = self
                    .api
                    .denied("it may only read".into(), Permission::Write);
                return Err(self.api.error("open pull requests", cause));
            }
            let name = account.and_then(|account| account.display_name);
            Ok(Probe {
                user: name.unwrap_or_else(|| ACCESS_TOKEN.into()),
                no_auto_merge: None,
            })
        })
    }
}
