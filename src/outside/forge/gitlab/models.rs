//! GitLab's JSON for a merge request and a user, with only the fields that tagpin reads.

use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde::de::IgnoredAny;

use crate::history::{Closing, ObjectId};
use crate::outside::forge::api::Api;
use crate::outside::forge::call::ApiCall;
use crate::outside::forge::json::{Title, User, WithId, parse_commit};
use crate::outside::forge::pull_cache::{ListedPull, StateFilter};
use crate::outside::forge::{Pull, State, normalize_body};

/// A title that starts with one of these makes a draft.
const DRAFT_PREFIXES: [&str; 3] = ["Draft:", "[Draft]", "(Draft)"];

#[derive(Deserialize)]
pub struct MergeRequest {
    /// Its number within the project.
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
    /// The head commit.
    pub sha: Option<String>,
    merge_commit_sha: Option<String>,
    squash_commit_sha: Option<String>,
    merge_when_pipeline_succeeds: Option<bool>,
    /// What keeps it from being merged, such as `need_rebase`, or else `mergeable`.
    pub detailed_merge_status: Option<String>,
    /// True if the merge request or its project asks for a squash.
    pub squash_on_merge: Option<bool>,
    created_at: Option<DateTime<Utc>>,
    updated_at: DateTime<Utc>,
    closed_at: Option<DateTime<Utc>>,
    closed_by: Option<Account>,
    reviewers: Option<Vec<WithId>>,
    /// Listings leave this out.
    pub head_pipeline: Option<Pipeline>,
}

#[derive(Deserialize)]
pub struct Pipeline {
    /// The commit that the pipeline runs on.
    pub sha: String,
    pub status: String,
    #[serde(rename = "ref")]
    pub git_ref: Option<String>,
}

#[derive(Deserialize)]
pub struct Account {
    pub id: u64,
    pub username: String,
}

/// The field `approved` is of no use: it is also true where no approval is required.
#[derive(Deserialize)]
pub struct Approvals {
    pub approved_by: Vec<IgnoredAny>,
}

impl MergeRequest {
    /// This is also true while it is on a merge train.
    pub fn has_auto_merge(&self) -> bool {
        self.merge_when_pipeline_succeeds == Some(true)
    }

    /// `locked` means that it is being merged.
    pub fn is_merged_or_merging(&self) -> bool {
        matches!(self.state.as_str(), "merged" | "locked")
    }

    pub fn reviewer_ids(&self) -> Vec<u64> {
        let reviewers = self.reviewers.as_deref().unwrap_or_default();
        reviewers.iter().map(|reviewer| reviewer.id).collect()
    }

    /// The commit that a merge left at the tip of the base. A fast-forward makes no merge commit,
    /// and leaves the squashed commit or the head there.
    fn merged_as(&self) -> Option<ObjectId> {
        parse_commit(self.merge_commit_sha.as_deref())
            .or(parse_commit(self.squash_commit_sha.as_deref()))
            .or(parse_commit(self.sha.as_deref()))
    }
}

impl ListedPull for MergeRequest {
    fn list_call(api: &Api, base: &str, user: &User, states: StateFilter) -> ApiCall {
        let state = match states {
            StateFilter::Open => "opened",
            StateFilter::All => "all",
        };
        ApiCall::get("list merge requests", api.path("/merge_requests"))
            .with_query("order_by", "updated_at")
            .with_query("sort", "desc")
            .with_query("state", state)
            .with_query("target_branch", base)
            .with_query("author_username", &user.login)
    }

    fn author(&self) -> Option<&str> {
        let is_from_fork = self.source_project_id != Some(self.target_project_id);
        if is_from_fork {
            return None;
        }
        Some(&self.author.as_ref()?.username)
    }

    fn into_pull(self) -> Pull {
        let state = match self.state.as_str() {
            "merged" => State::Merged,
            "closed" => State::Closed,
            // This includes `locked`, which is an open one that is being merged.
            _ => State::Open,
        };
        let merge_commit = match state {
            State::Merged => self.merged_as(),
            State::Open | State::Closed => None,
        };
        let title = Title::parse(&self.title, &DRAFT_PREFIXES);
        Pull {
            number: self.iid,
            url: self.web_url,
            base: self.target_branch,
            branch: self.source_branch,
            state,
            title: title.text,
            body: normalize_body(&self.description.unwrap_or_default()),
            draft: title.is_draft,
            auto_merge: self.merge_when_pipeline_succeeds,
            merge_commit,
            updated: self.updated_at,
            opened: self.created_at,
            closing: Closing {
                time: self.closed_at,
                by: self.closed_by.map(|account| account.username),
                ..Closing::default()
            },
        }
    }
}

/// The title to send to GitLab: with a prefix, if the merge request is to be a draft.
pub fn full_title(title: &str, is_draft: bool) -> String {
    if is_draft {
        format!("Draft: {title}")
    } else {
        title.into()
    }
}
