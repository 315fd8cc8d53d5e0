//! The JSON of Azure DevOps for a pull request, with only the fields that tagpin reads.

use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde::de::IgnoredAny;

use super::description;
use crate::history::Closing;
use crate::outside::forge::api::Api;
use crate::outside::forge::call::ApiCall;
use crate::outside::forge::json::{User, parse_commit};
use crate::outside::forge::pull_cache::{ListedPull, StateFilter};
use crate::outside::forge::{BRANCH_PREFIX, Pull, State};

/// The identity that means nobody.
pub const NOBODY: &str = "00000000-0000-0000-0000-000000000000";
/// The lowest vote that approves: "approved with suggestions".
const LOWEST_APPROVAL: i32 = 5;

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PullRequest {
    pub pull_request_id: u64,
    status: String,
    title: String,
    /// A listing cuts this short.
    pub description: Option<String>,
    #[serde(default)]
    is_draft: bool,
    created_by: Identity,
    closed_by: Option<Identity>,
    auto_complete_set_by: Option<Identity>,
    source_ref_name: String,
    target_ref_name: String,
    fork_source: Option<IgnoredAny>,
    /// A trial merge while the pull request is active, and the real one once it is completed.
    last_merge_commit: Option<Commit>,
    /// The head, as far as Azure has noticed pushes.
    pub last_merge_source_commit: Option<Commit>,
    creation_date: DateTime<Utc>,
    /// While it is active, this is missing or is the year 1 without a zone.
    closed_date: Option<String>,
    #[serde(default)]
    pub reviewers: Vec<Reviewer>,
    pub repository: Repository,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Identity {
    pub id: String,
    #[serde(alias = "providerDisplayName")]
    pub display_name: Option<String>,
    /// A person's email address.
    pub unique_name: Option<String>,
}

#[derive(Deserialize)]
pub struct Reviewer {
    pub id: String,
    #[serde(default)]
    vote: i32,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Commit {
    pub commit_id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Repository {
    pub project: Project,
    #[serde(default)]
    pub is_disabled: bool,
}

#[derive(Deserialize)]
pub struct Project {
    pub id: String,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct ConnectionData {
    pub authenticated_user: Identity,
}

#[derive(Deserialize)]
pub struct Thread {
    #[serde(default)]
    pub comments: Vec<Comment>,
}

#[derive(Deserialize)]
pub struct Comment {
    pub content: Option<String>,
}

impl PullRequest {
    pub fn state(&self) -> State {
        match self.status.as_str() {
            "completed" => State::Merged,
            "abandoned" => State::Closed,
            _ => State::Open,
        }
    }

    /// `None` while it is active.
    pub fn closed(&self) -> Option<DateTime<Utc>> {
        if self.state() == State::Open {
            return None;
        }
        self.closed_date.as_ref()?.parse().ok()
    }

    pub fn has_auto_complete(&self) -> bool {
        let set_by = self.auto_complete_set_by.as_ref();
        set_by.is_some_and(|identity| identity.id != NOBODY)
    }

    pub fn is_approved(&self) -> bool {
        let mut reviewers = self.reviewers.iter();
        reviewers.any(|reviewer| reviewer.vote >= LOWEST_APPROVAL)
    }

    pub fn is_from_our_branch(&self) -> bool {
        branch_of(&self.source_ref_name).starts_with(BRANCH_PREFIX)
    }

    pub fn creator_id(&self) -> &str {
        &self.created_by.id
    }
}

/// The call that lists the pull requests of `user` into `base` that have this status.
pub fn status_list_call(api: &Api, base: &str, user: &User, status: &str) -> ApiCall {
    ApiCall::get("list pull requests", api.path("/pullrequests"))
        .with_query("searchCriteria.status", status)
        .with_query("searchCriteria.creatorId", &user.login)
        .with_query("searchCriteria.targetRefName", format!("refs/heads/{base}"))
}

fn branch_of(git_ref: &str) -> String {
    git_ref
        .strip_prefix("refs/heads/")
        .unwrap_or(git_ref)
        .into()
}

impl ListedPull for PullRequest {
    fn list_call(api: &Api, base: &str, user: &User, states: StateFilter) -> ApiCall {
        match states {
            StateFilter::Open => status_list_call(api, base, user, "active"),
            StateFilter::All => status_list_call(api, base, user, "all"),
        }
    }

    fn author(&self) -> Option<&str> {
        match self.fork_source {
            Some(_) => None,
            None => Some(self.creator_id()),
        }
    }

    /// Azure names no web page, so [`super::Azure`] adds the `url`.
    fn into_pull(self) -> Pull {
        let state = self.state();
        let closed = self.closed();
        let auto_merge = Some(self.has_auto_complete());
        let merge_commit = match (state, &self.last_merge_commit) {
            (State::Merged, Some(commit)) => parse_commit(Some(&commit.commit_id)),
            _ => None,
        };
        Pull {
            number: self.pull_request_id,
            url: String::new(),
            base: branch_of(&self.target_ref_name),
            branch: branch_of(&self.source_ref_name),
            state,
            title: self.title,
            body: description::from_stored(&self.description.unwrap_or_default()),
            draft: self.is_draft,
            auto_merge,
            merge_commit,
            // Azure keeps no time of the last change.
            updated: closed.unwrap_or(self.creation_date),
            opened: Some(self.creation_date),
            closing: Closing {
                time: closed,
                by: self
                    .closed_by
                    .and_then(|by| by.unique_name.or(by.display_name)),
                ..Closing::default()
            },
        }
    }
}
