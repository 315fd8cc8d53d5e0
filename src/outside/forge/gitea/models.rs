//! Gitea's JSON for a pull request and a repository, with only the fields that tagpin reads.

use chrono::{DateTime, Utc};
use serde::Deserialize;

use crate::history::{Closing, ObjectId};
use crate::outside::forge::api::Api;
use crate::outside::forge::call::ApiCall;
use crate::outside::forge::json::{RepositoryPermissions, Title, User, parse_commit};
use crate::outside::forge::pull_cache::{ListedPull, StateFilter};
use crate::outside::forge::{Pull, State, normalize_body};

/// A title that starts with one of these makes a draft, unless the server is set up otherwise.
const DRAFT_PREFIXES: [&str; 2] = ["WIP:", "[WIP]"];

#[derive(Deserialize)]
pub struct PullRequest {
    number: u64,
    html_url: String,
    user: Option<User>,
    state: String,
    merged: bool,
    title: String,
    body: Option<String>,
    base: PullBranch,
    head: PullBranch,
    /// The last commit that the head shares with the base.
    merge_base: Option<String>,
    merge_commit_sha: Option<String>,
    created_at: Option<DateTime<Utc>>,
    updated_at: DateTime<Utc>,
    closed_at: Option<DateTime<Utc>>,
}

/// The base or the head of a pull request.
#[derive(Deserialize)]
struct PullBranch {
    /// The branch's name. The field `ref` loses the name when the branch is deleted.
    label: String,
    repo_id: i64,
    /// The commit at its tip.
    sha: Option<String>,
}

#[derive(Deserialize)]
pub struct Repository {
    pub archived: bool,
    pub empty: bool,
    pub has_pull_requests: bool,
    pub permissions: RepositoryPermissions,
    pub default_merge_style: Option<String>,
}

impl PullRequest {
    pub fn head_commit(&self) -> Option<ObjectId> {
        parse_commit(self.head.sha.as_deref())
    }

    /// Whether the base has commits that the head lacks.
    pub fn is_behind_base(&self) -> bool {
        self.merge_base != self.base.sha
    }
}

impl ListedPull for PullRequest {
    fn list_call(api: &Api, base: &str, user: &User, states: StateFilter) -> ApiCall {
        let state = match states {
            StateFilter::Open => "open",
            StateFilter::All => "all",
        };
        ApiCall::get("list pull requests", api.path("/pulls"))
            .with_query("sort", "recentupdate")
            .with_query("state", state)
            .with_query("base_branch", base)
            .with_query("poster", &user.login)
    }

    fn author(&self) -> Option<&str> {
        let is_from_fork = self.head.repo_id != self.base.repo_id;
        if is_from_fork {
            return None;
        }
        Some(&self.user.as_ref()?.login)
    }

    fn into_pull(self) -> Pull {
        let state = if self.merged {
            State::Merged
        } else if self.state == "closed" {
            State::Closed
        } else {
            State::Open
        };
        let merge_commit = match state {
            State::Merged => parse_commit(self.merge_commit_sha.as_deref()),
            State::Open | State::Closed => None,
        };
        let title = Title::parse(&self.title, &DRAFT_PREFIXES);
        Pull {
            number: self.number,
            url: self.html_url,
            base: self.base.label,
            branch: self.head.label,
            state,
            title: title.text,
            body: normalize_body(&self.body.unwrap_or_default()),
            draft: title.is_draft,
            auto_merge: None,
            merge_commit,
            updated: self.updated_at,
            opened: self.created_at,
            closing: Closing {
                time: self.closed_at,
                ..Closing::default()
            },
        }
    }
}

/// The title to send to Gitea: with a prefix, if the pull request is to be a draft.
pub fn full_title(title: &str, is_draft: bool) -> String {
    if is_draft {
        format!("WIP: {title}")
    } else {
        title.into()
    }
}
