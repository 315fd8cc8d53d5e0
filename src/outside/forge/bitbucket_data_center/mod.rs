//! Pull requests on Bitbucket Data Center.
//!
//! This file implements [`Forge`], and leaves its longest methods to `auto_merge`. `conventions`
//! tells the shared code how to call the API, and `models` reads the API's JSON.

mod auto_merge;
mod conventions;
mod models;

use std::sync::Arc;

use percent_encoding::percent_decode_str;
use reqwest::Method;
use serde_json::{Value, json};

pub use self::conventions::DataCenterConventions;
use self::models::{Activity, PullRequest, Repository};
use super::api::Api;
use super::call::ApiCall;
use super::error::Cause;
use super::json::{User, parse_commit};
use super::probe::RepositoryAccess;
use super::pull_cache::{ListedPull, PullCache};
use super::reviewers::warning;
use super::{AutoMerge, Error, Forge, ForgeFuture, NewPull, Probe, Pull, State, link_marker};
use crate::config::forge::Kind;
use crate::history::ObjectId;

/// How often a write is made with a fresh version. Bitbucket itself changes a pull request some
/// moments after each push.
const MOST_TRIES: usize = 3;
/// For how many of the latest pull requests the commit of a merge is looked up singly.
const MOST_MERGES_READ: usize = 100;

/// One repository on a Bitbucket Data Center. The rest of tagpin knows it only as a [`Forge`].
struct DataCenter {
    api: Api,
    cache: PullCache,
}

impl DataCenter {
    /// No call returns the present user, but each answer names them in a header.
    async fn our_user(&self) -> Result<User, Error> {
        let call = ApiCall::get(
            "identify tagpin's user",
            "/api/1.0/application-properties".into(),
        );
        let response = self.api.send(&call).await?;
        let Some(name) = response.header("x-ausername") else {
            let message = "the answer names no user".into();
            return Err(self
                .api
                .error(call.action, Cause::BadCredential { message }));
        };
        let login = percent_decode_str(name).decode_utf8_lossy().into_owned();
        Ok(User { login })
    }

    /// A listing need not name the commit of a merge. The pull request's activities do.
    async fn list(&self, base: &str) -> Result<Vec<Arc<Pull>>, Error> {
        let user = self.our_user().await?;
        let mut update = self.cache.begin_update(base, user).await;
        let known = update.snapshot.pulls.clone();
        update.snapshot.update::<PullRequest>(&self.api).await?;
        let newest_first = update.snapshot.pulls.values_mut().rev();
        for (position, pull) in newest_first.enumerate() {
            if pull.state != State::Merged || pull.merge_commit.is_some() {
                continue;
            }
            let earlier = known.get(&pull.number);
            let mut commit = earlier.and_then(|earlier| earlier.merge_commit);
            let is_unchanged = earlier.is_some_and(|earlier| Arc::ptr_eq(earlier, pull));
            if commit.is_none() && !is_unchanged && position < MOST_MERGES_READ {
                commit = self.merge_commit(pull).await?;
            }
            if commit.is_some() {
                Arc::make_mut(pull).merge_commit = commit;
            }
        }
        Ok(update.finish())
    }

    async fn merge_commit(&self, pull: &Pull) -> Result<Option<ObjectId>, Error> {
        let mut activities = self.activities(pull).await?.into_iter();
        let merge = activities.find(|activity| activity.action == "MERGED");
        let commit = merge.and_then(|merge| merge.commit);
        Ok(parse_commit(
            commit.as_ref().map(|commit| commit.id.as_str()),
        ))
    }

    async fn activities(&self, pull: &Pull) -> Result<Vec<Activity>, Error> {
        let path = self.pull_path(pull, "/activities");
        let call = ApiCall::get("read the activity of a pull request", path);
        self.api.fetch_all(call).await
    }

    async fn read(&self, pull: &Pull) -> Result<PullRequest, Error> {
        let call = ApiCall::get("read a pull request", self.pull_path(pull, ""));
        self.api.fetch(call).await
    }

    /// Sets the title and the body. An edit removes the reviewers that it does not name, and fails
    /// if it names one whose account is switched off.
    async fn edit(&self, pull: &Pull, title: &str, body: &str) -> Result<(), Error> {
        const ACTION: &str = "update a pull request";
        let mut tries = 0;
        loop {
            let present = self.read(pull).await?;
            if present.state() != State::Open {
                return Err(self.api.error(ACTION, Cause::ChangedMeanwhile));
            }
            let mut reviewers: Vec<Value> = Vec::new();
            for reviewer in &present.reviewers {
                if reviewer.user.active != Some(false) {
                    reviewers.push(json!({"user": {"name": reviewer.user.name}}));
                }
            }
            let mut fields = json!({
                "version": present.version,
                "title": title,
                "description": link_marker::to_stored(body),
                "reviewers": reviewers,
            });
            if present.draft {
                fields["draft"] = true.into();
            }
            let call = ApiCall::idempotent(ACTION, Method::PUT, self.pull_path(pull, ""));
            tries += 1;
            match self.api.execute(call.with_body(fields)).await {
                Err(error) if error.has_status(409) && tries < MOST_TRIES => {}
                result => return result,
            }
        }
    }

    async fn decline(&self, pull: &Pull) -> Result<(), Error> {
        let mut tries = 0;
        loop {
            let present = self.read(pull).await?;
            if present.state() == State::Closed {
                return Ok(());
            }
            let path = self.pull_path(pull, "/decline");
            let call = ApiCall::idempotent("decline a pull request", Method::POST, path)
                .with_query("version", present.version)
                .with_body(json!({}));
            tries += 1;
            match self.api.execute(call).await {
                Err(error) if error.has_status(409) && tries < MOST_TRIES => {}
                result => return result,
            }
        }
    }

    fn pull_path(&self, pull: &Pull, suffix: &str) -> String {
        self.api
            .path(&format!("/pull-requests/{}{suffix}", pull.number))
    }
}

impl Forge for DataCenter {
    fn kind(&self) -> Kind {
        Kind::BitbucketDataCenter
    }

    fn pulls<'a>(&'a self, base: &'a str) -> ForgeFuture<'a, Vec<Arc<Pull>>> {
        Box::pin(self.list(base))
    }

    fn reread<'a>(&'a self, pull: &'a Pull) -> ForgeFuture<'a, Option<Pull>> {
        let path = self.pull_path(pull, "");
        Box::pin(self.cache.reread::<PullRequest>(&self.api, path))
    }

    fn create_once<'a>(&'a self, new: &'a NewPull) -> ForgeFuture<'a, Pull> {
        Box::pin(async move {
            let mut fields = json!({
                "title": new.title,
                "description": link_marker::to_stored(&new.body),
                "fromRef": {"id": format!("refs/heads/{}", new.branch)},
                "toRef": {"id": format!("refs/heads/{}", new.base)},
            });
            // A server before 8.18 does not know this field.
            if new.draft {
                fields["draft"] = true.into();
            }
            let call = ApiCall::post_once("open a pull request", self.api.path("/pull-requests"));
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
            self.decline(pull).await
        })
    }

    fn comment_once<'a>(&'a self, pull: &'a Pull, text: &'a str) -> ForgeFuture<'a, ()> {
        let call = ApiCall::post_once("comment", self.pull_path(pull, "/comments"));
        Box::pin(self.api.execute(call.with_body(json!({"text": text}))))
    }

    fn comments<'a>(&'a self, pull: &'a Pull) -> ForgeFuture<'a, Vec<String>> {
        Box::pin(async move {
            let activities = self.activities(pull).await?.into_iter();
            Ok(activities.filter_map(|one| one.comment?.text).collect())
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
                let user = json!({"name": name.trim_start_matches('@')});
                let path = self.pull_path(pull, "/participants");
                let call = ApiCall::idempotent("ask for a review", Method::POST, path)
                    .with_body(json!({"user": user, "role": "REVIEWER"}));
                if let Err(error) = self.api.execute(call).await {
                    let Some(reason) = error.refusal() else {
                        return Err(error);
                    };
                    warnings.push(warning(name, reason));
                }
            }
            Ok(warnings)
        })
    }

    fn is_approved<'a>(&'a self, pull: &'a Pull) -> ForgeFuture<'a, bool> {
        Box::pin(async move {
            let present = self.read(pull).await?;
            let mut people = present.reviewers.iter().chain(&present.participants);
            Ok(people.any(|person| person.approved))
        })
    }

    fn arm_auto_merge<'a>(&'a self, pull: &'a Pull, head: ObjectId) -> ForgeFuture<'a, AutoMerge> {
        Box::pin(auto_merge::arm(self, pull, head))
    }

    fn disarm_auto_merge<'a>(&'a self, pull: &'a Pull) -> ForgeFuture<'a, bool> {
        Box::pin(auto_merge::disarm(self, pull))
    }

    fn probe(&self) -> ForgeFuture<'_, Probe> {
        Box::pin(async move {
            let user = self.our_user().await?;
            let call = ApiCall::get("read the repository", self.api.path(""));
            let repository: Repository = self.api.fetch(call).await?;
            // Whoever may push a branch may open a pull request, and `doctor` tries a push.
            let access = RepositoryAccess {
                is_archived: repository.archived,
                has_pulls_turned_on: true,
                may_write: true,
            };
            access.check(&self.api)?;
            let list = ApiCall::get("list pull requests", self.api.path("/pull-requests"));
            self.api.execute(list.with_query("limit", 1)).await?;
            let has_auto_merge = auto_merge::is_turned_on(self).await?;
            Ok(Probe {
                user: user.login,
                no_auto_merge: (!has_auto_merge).then(|| auto_merge::TURNED_OFF.into()),
            })
        })
    }
}
