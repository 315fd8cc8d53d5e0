//! Bitbucket Cloud's JSON for a pull request, with only the fields that tagpin reads.

use chrono::{DateTime, Utc};
use serde::Deserialize;
use serde_json::Value;

use crate::config::forge::Kind;
use crate::history::Closing;
use crate::outside::forge::api::Api;
use crate::outside::forge::call::ApiCall;
use crate::outside::forge::json::{User, parse_commit};
use crate::outside::forge::pull_cache::{ListedPull, StateFilter};
use crate::outside::forge::{BRANCH_PREFIX, Pull, State, link_marker};

/// The login that stands for every access token. Bitbucket does not tell such a token who it is,
/// and gives each new one a new account, so the pull requests of any of them count as ours.
pub const ACCESS_TOKEN: &str = "an access token";
/// The `type` of the account behind an access token.
const APP_USER: &str = "app_user";

#[derive(Deserialize)]
pub struct PullRequest {
    pub id: u64,
    state: String,
    title: String,
    /// The description.
    summary: Option<Text>,
    #[serde(default)]
    draft: bool,
    author: Option<Account>,
    source: Endpoint,
    destination: Endpoint,
    /// Bitbucket gives only the first 12 digits of its hash.
    pub merge_commit: Option<Commit>,
    pub closed_by: Option<Account>,
    #[serde(default)]
    pub comment_count: u64,
    created_on: DateTime<Utc>,
    pub updated_on: DateTime<Utc>,
    links: Links,
    /// Listings leave this out, and the next.
    #[serde(default)]
    pub reviewers: Vec<Account>,
    #[serde(default)]
    pub participants: Vec<Participant>,
}

#[derive(Deserialize)]
pub struct Account {
    /// A deleted account has none.
    pub uuid: Option<String>,
    pub account_id: Option<String>,
    pub display_name: Option<String>,
    #[serde(rename = "type")]
    kind: Option<String>,
}

#[derive(Deserialize)]
pub struct Participant {
    pub approved: bool,
}

#[derive(Deserialize)]
pub struct Commit {
    pub hash: String,
}

#[derive(Deserialize)]
pub struct Comment {
    pub content: Text,
    pub user: Option<Account>,
    #[serde(default)]
    pub deleted: bool,
}

#[derive(Deserialize)]
pub struct Text {
    pub raw: Option<String>,
}

#[derive(Deserialize)]
pub struct Repository {
    pub is_private: bool,
}

/// One of the two ends of a pull request.
#[derive(Deserialize)]
struct Endpoint {
    branch: Branch,
    /// `None` for a fork that has been deleted.
    repository: Option<RepositoryId>,
}

#[derive(Deserialize)]
struct Branch {
    name: String,
}

#[derive(Deserialize, PartialEq)]
struct RepositoryId {
    uuid: String,
}

#[derive(Deserialize)]
struct Links {
    html: Link,
}

#[derive(Deserialize)]
struct Link {
    href: String,
}

impl Account {
    /// What tells this account from others: its UUID, or [`ACCESS_TOKEN`].
    pub fn login(&self) -> Option<&str> {
        if self.kind.as_deref() == Some(APP_USER) {
            return Some(ACCESS_TOKEN);
        }
        self.uuid.as_deref()
    }
}

impl PullRequest {
    pub fn state(&self) -> State {
        match self.state.as_str() {
            "MERGED" => State::Merged,
            "DECLINED" | "SUPERSEDED" => State::Closed,
            _ => State::Open,
        }
    }

    /// The description as Bitbucket stores it.
    pub fn description(&self) -> &str {
        let raw = self.summary.as_ref().and_then(|text| text.raw.as_deref());
        raw.unwrap_or_default()
    }

    pub fn title(&self) -> &str {
        &self.title
    }
}

/// Text as a string in Bitbucket's language of filters, which escapes as JSON does.
pub fn quoted(text: &str) -> String {
    Value::from(text).to_string()
}

/// The call that lists the pull requests of `user` into `base` that also meet these `conditions`.
/// They come by number, so that a change between two pages moves none of them.
pub fn filtered_list_call(
    api: &Api,
    base: &str,
    user: &User,
    states: StateFilter,
    mut conditions: Vec<String>,
) -> ApiCall {
    conditions.push(format!("destination.branch.name = {}", quoted(base)));
    if user.login != ACCESS_TOKEN {
        conditions.push(format!("author.uuid = {}", quoted(&user.login)));
    }
    conditions.push(format!("source.branch.name ~ {}", quoted(BRANCH_PREFIX)));
    let states: &[&str] = match states {
        StateFilter::Open => &["OPEN"],
        StateFilter::All => &["OPEN", "MERGED", "DECLINED", "SUPERSEDED"],
    };
    // The states are in the filter too, because a filter can override the parameter `state`.
    let any_state: Vec<String> = states
        .iter()
        .map(|state| format!("state = \"{state}\""))
        .collect();
    conditions.push(format!("({})", any_state.join(" OR ")));

    let mut call = ApiCall::get("list pull requests", api.path("/pullrequests"))
        .with_query("q", conditions.join(" AND "))
        .with_query("sort", "id");
    for state in states {
        call = call.with_query("state", state);
    }
    call
}

impl ListedPull for PullRequest {
    fn list_call(api: &Api, base: &str, user: &User, states: StateFilter) -> ApiCall {
        filtered_list_call(api, base, user, states, Vec::new())
    }

    fn author(&self) -> Option<&str> {
        if self.source.repository != self.destination.repository {
            return None;
        }
        self.author.as_ref()?.login()
    }

    fn into_pull(self) -> Pull {
        let state = self.state();
        let body = link_marker::from_stored(self.description());
        let merge_hash = self
            .merge_commit
            .as_ref()
            .map(|commit| commit.hash.as_str());
        Pull {
            number: self.id,
            url: self.links.html.href,
            base: self.destination.branch.name,
            branch: self.source.branch.name,
            state,
            title: self.title,
            body,
            draft: self.draft,
            auto_merge: Some(false),
            merge_commit: parse_commit(merge_hash),
            updated: self.updated_on,
            opened: Some(self.created_on),
            closing: Closing {
                // The API has no time of closing. This is later only if somebody commented since.
                time: (state != State::Open).then_some(self.updated_on),
                by: self.closed_by.and_then(|account| account.display_name),
                reopen_comment: Kind::BitbucketCloud.abilities().reopen_comment,
            },
        }
    }
}
