//! Bitbucket Data Center's JSON for a pull request, with only the fields that tagpin reads.

use chrono::{DateTime, Utc};
use serde::Deserialize;

use crate::history::Closing;
use crate::outside::forge::api::Api;
use crate::outside::forge::call::ApiCall;
use crate::outside::forge::json::{User, WithId, parse_commit};
use crate::outside::forge::pull_cache::{ListedPull, StateFilter};
use crate::outside::forge::{Pull, State, link_marker};

/// Its times are in milliseconds since 1970.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct PullRequest {
    id: u64,
    /// This grows with each change, and every write must name the present one.
    pub version: u64,
    state: String,
    title: String,
    description: Option<String>,
    #[serde(default)]
    pub draft: bool,
    author: Option<Participant>,
    #[serde(default)]
    pub reviewers: Vec<Participant>,
    /// The people who took part without being asked. They can approve too.
    #[serde(default)]
    pub participants: Vec<Participant>,
    pub from_ref: Ref,
    to_ref: Ref,
    created_date: i64,
    updated_date: i64,
    closed_date: Option<i64>,
    properties: Option<Properties>,
    links: Links,
}

#[derive(Deserialize)]
pub struct Participant {
    pub user: Account,
    #[serde(default)]
    pub approved: bool,
}

#[derive(Deserialize)]
pub struct Account {
    pub name: String,
    pub active: Option<bool>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub struct Ref {
    /// The whole name, such as `refs/heads/main`.
    id: String,
    pub latest_commit: Option<String>,
    repository: Option<WithId>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Properties {
    merge_commit: Option<Commit>,
}

#[derive(Deserialize)]
pub struct Commit {
    pub id: String,
}

#[derive(Deserialize)]
struct Links {
    #[serde(rename = "self")]
    own: Vec<Link>,
}

#[derive(Deserialize)]
struct Link {
    href: String,
}

/// One event in the life of a pull request.
#[derive(Deserialize)]
pub struct Activity {
    pub action: String,
    pub comment: Option<Comment>,
    /// The commit that a merge made.
    pub commit: Option<Commit>,
}

#[derive(Deserialize)]
pub struct Comment {
    pub text: Option<String>,
}

#[derive(Deserialize)]
pub struct Repository {
    #[serde(default)]
    pub archived: bool,
}

impl PullRequest {
    pub fn state(&self) -> State {
        match self.state.as_str() {
            "MERGED" => State::Merged,
            "DECLINED" => State::Closed,
            _ => State::Open,
        }
    }
}

impl Ref {
    fn branch(&self) -> String {
        self.id
            .strip_prefix("refs/heads/")
            .unwrap_or(&self.id)
            .into()
    }

    fn repository_id(&self) -> Option<u64> {
        self.repository.as_ref().map(|repository| repository.id)
    }
}

impl ListedPull for PullRequest {
    /// `NEWEST` sorts by the last change.
    fn list_call(api: &Api, base: &str, user: &User, states: StateFilter) -> ApiCall {
        let state = match states {
            StateFilter::Open => "OPEN",
            StateFilter::All => "ALL",
        };
        ApiCall::get("list pull requests", api.path("/pull-requests"))
            .with_query("order", "NEWEST")
            .with_query("state", state)
            .with_query("at", format!("refs/heads/{base}"))
            .with_query("role.1", "AUTHOR")
            .with_query("username.1", &user.login)
    }

    fn author(&self) -> Option<&str> {
        if self.from_ref.repository_id() != self.to_ref.repository_id() {
            return None;
        }
        Some(&self.author.as_ref()?.user.name)
    }

    fn into_pull(self) -> Pull {
        let time = DateTime::<Utc>::from_timestamp_millis;
        let state = self.state();
        let merge = self.properties.and_then(|all| all.merge_commit);
        let merge_commit = match state {
            State::Merged => parse_commit(merge.as_ref().map(|commit| commit.id.as_str())),
            State::Open | State::Closed => None,
        };
        let link = self.links.own.into_iter().next();
        Pull {
            number: self.id,
            url: link.map(|link| link.href).unwrap_or_default(),
            base: self.to_ref.branch(),
            branch: self.from_ref.branch(),
            state,
            title: self.title,
            body: link_marker::from_stored(&self.description.unwrap_or_default()),
            draft: self.draft,
            auto_merge: None,
            merge_commit,
            updated: time(self.updated_date).unwrap_or_default(),
            opened: time(self.created_date),
            closing: Closing {
                time: self.closed_date.and_then(time),
                ..Closing::default()
            },
        }
    }
}
