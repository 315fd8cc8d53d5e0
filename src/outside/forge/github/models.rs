//! GitHub's JSON for a pull request and a repository, with only the fields that tagpin reads.
//!
//! octocrab has types for these, but they require many fields that tagpin does not need, and one
//! that is missing would fail a whole listing.

use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::history::Closing;
use crate::outside::forge::api::Api;
use crate::outside::forge::call::ApiCall;
use crate::outside::forge::json::{RepositoryPermissions, User, WithId, parse_commit};
use crate::outside::forge::pull_cache::{ListedPull, StateFilter};
use crate::outside::forge::{Pull, State, normalize_body};

#[derive(Deserialize)]
pub struct PullRequest {
    number: u64,
    /// Its id in the GraphQL API.
    pub node_id: String,
    html_url: String,
    user: Option<User>,
    state: String,
    title: String,
    body: Option<String>,
    draft: Option<bool>,
    base: PullBranch,
    head: PullBranch,
    auto_merge: Option<IgnoredAny>,
    merged_at: Option<IgnoredAny>,
    /// This may be `null` but not missing, so that an API version without it is noticed.
    #[serde(deserialize_with = "Option::deserialize")]
    merge_commit_sha: Option<String>,
    /// Such as `behind`, or `unknown` while GitHub works it out. Listings leave this out.
    pub mergeable_state: Option<String>,
    created_at: Option<DateTime<Utc>>,
    updated_at: DateTime<Utc>,
    closed_at: Option<DateTime<Utc>>,
}

/// The base or the head of a pull request.
#[derive(Deserialize)]
struct PullBranch {
    #[serde(rename = "ref")]
    name: String,
    /// `None` if the branch was in a fork that has been deleted.
    repo: Option<WithId>,
}

/// GitHub shows the `allow_…` settings only to some credentials.
#[derive(Deserialize)]
pub struct Repository {
    pub archived: Option<bool>,
    pub has_pull_requests: Option<bool>,
    pub permissions: Option<RepositoryPermissions>,
    pub allow_auto_merge: Option<bool>,
    pub allow_squash_merge: Option<bool>,
    pub allow_merge_commit: Option<bool>,
    pub allow_rebase_merge: Option<bool>,
}

impl PullRequest {
    /// This is false again once the pull request has entered a merge queue.
    pub fn has_auto_merge(&self) -> bool {
        self.auto_merge.is_some()
    }
}

impl ListedPull for PullRequest {
    /// GitHub cannot filter this list by author.
    fn list_call(api: &Api, base: &str, _: &User, states: StateFilter) -> ApiCall {
        let state = match states {
            StateFilter::Open => "open",
            StateFilter::All => "all",
        };
        ApiCall::get("list pull requests", api.path("/pulls"))
            .with_query("sort", "updated")
            .with_query("direction", "desc")
            .with_query("state", state)
            .with_query("base", base)
    }

    fn author(&self) -> Option<&str> {
        let head_repository = self.head.repo.as_ref()?;
        let base_repository = self.base.repo.as_ref()?;
        if head_repository.id != base_repository.id {
            return None;
        }
        Some(&self.user.as_ref()?.login)
    }

    fn into_pull(self) -> Pull {
        let state = if self.merged_at.is_some() {
            State::Merged
        } else if self.state == "closed" {
            State::Closed
        } else {
            State::Open
        };
        // Before the merge, `merge_commit_sha` names a trial commit.
        let merge_commit = match state {
            State::Merged => parse_commit(self.merge_commit_sha.as_deref()),
            State::Open | State::Closed => None,
        };
        let auto_merge = Some(self.has_auto_merge());
        Pull {
            number: self.number,
            url: self.html_url,
            base: self.base.name,
            branch: self.head.name,
            state,
            title: self.title,
            body: normalize_body(&self.body.unwrap_or_default()),
            draft: self.draft == Some(true),
            auto_merge,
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
