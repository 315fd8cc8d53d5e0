//! Lists our pull requests on Bitbucket Cloud, and reads what its list leaves out: the whole hash
//! of each merge, and whether somebody has asked for a declined one again.

use std::cmp::Reverse;
use std::collections::HashSet;
use std::ops::ControlFlow;
use std::sync::Arc;

use chrono::SecondsFormat;
use tokio::time::Instant;

use super::BitbucketCloud;
use super::models::{Commit, PullRequest, Repository, filtered_list_call};
use crate::outside::forge::call::ApiCall;
use crate::outside::forge::pull_cache::{ListedPull, StateFilter};
use crate::outside::forge::{Error, Forge, Pull, State};

/// How far down the base a merge is looked for. History is read no further.
const MOST_COMMITS: usize = 1_000;
/// Of how many declined pull requests a listing reads the comments. Bitbucket allows about 1,000
/// requests an hour, and a new comment puts its pull request among the latest.
const MOST_DECLINED_READ: usize = 20;
/// A marker with this refuses nothing, so the comments of its pull request do not matter.
const WITHDRAWN: &str = "\"withdrawn\":true";

/// Implements [`Forge::pulls`].
pub async fn list(cloud: &BitbucketCloud, base: &str) -> Result<Vec<Arc<Pull>>, Error> {
    let api = &cloud.api;
    let user = cloud.our_user().await?;
    let mut update = cloud.cache.begin_update(base, user.clone()).await;
    let snapshot = &mut update.snapshot;
    snapshot.reload_open_if_due::<PullRequest>(api).await?;

    let mut conditions = Vec::new();
    if let Some(since) = snapshot.begin_listing(Instant::now()) {
        let since = since.to_rfc3339_opts(SecondsFormat::Secs, false);
        conditions.push(format!("updated_on >= {since}"));
    }
    let call = filtered_list_call(api, base, &user, StateFilter::All, conditions);
    let mut changed: Vec<PullRequest> = api.fetch_all(call).await?;
    for listed in &changed {
        snapshot.note_change(listed.updated_on, Instant::now());
    }
    changed.retain(|listed| {
        let known = snapshot.pulls.get(&listed.id);
        let is_ours = listed.author() == Some(user.login.as_str());
        is_ours && !known.is_some_and(|known| has_ended_as_listed(known, listed))
    });
    changed.sort_by_key(|listed| Reverse(listed.updated_on));
    expand_merge_hashes(cloud, base, &mut changed).await?;

    let mut declined_read = 0;
    for listed in changed {
        if may_be_asked_for_again(&listed) && declined_read < MOST_DECLINED_READ {
            declined_read += 1;
            // One that was asked for again is forgotten, so that it refuses nothing.
            if is_asked_for_again(cloud, &listed).await? {
                snapshot.pulls.remove(&listed.id);
                continue;
            }
        }
        snapshot.record(listed);
    }
    Ok(update.finish())
}

/// Whether the cache has all that there is to know of a pull request that has ended.
fn has_ended_as_listed(known: &Pull, listed: &PullRequest) -> bool {
    // One that was read singly is cached without the whole hash of its merge.
    let lacks_merge = listed.merge_commit.is_some() && known.merge_commit.is_none();
    known.state != State::Open && known.updated == listed.updated_on && !lacks_merge
}

/// Replaces each short hash with the whole one, from the latest commits of the base. That takes a
/// few requests however many merges there are.
async fn expand_merge_hashes(
    cloud: &BitbucketCloud,
    base: &str,
    pulls: &mut [PullRequest],
) -> Result<(), Error> {
    let merges = pulls.iter().filter_map(|pull| pull.merge_commit.as_ref());
    let mut missing: HashSet<String> = merges.map(|commit| commit.hash.clone()).collect();
    if missing.is_empty() {
        return Ok(());
    }
    let call = ApiCall::get("list commits", cloud.api.path("/commits"))
        .with_query("include", base)
        .with_query("fields", "next,values.hash");
    let mut hashes = Vec::new();
    let keep_page = |page: Vec<Commit>| {
        for commit in page {
            missing.retain(|short| !commit.hash.starts_with(short.as_str()));
            hashes.push(commit.hash);
        }
        if missing.is_empty() || hashes.len() >= MOST_COMMITS {
            ControlFlow::Break(())
        } else {
            ControlFlow::Continue(())
        }
    };
    cloud.api.for_each_page(call, keep_page).await?;
    for merge in pulls
        .iter_mut()
        .filter_map(|pull| pull.merge_commit.as_mut())
    {
        if let Some(whole) = hashes.iter().find(|whole| whole.starts_with(&merge.hash)) {
            merge.hash = whole.clone();
        }
    }
    Ok(())
}

fn may_be_asked_for_again(listed: &PullRequest) -> bool {
    listed.state() == State::Closed
        && listed.comment_count > 0
        && !listed.description().contains(WITHDRAWN)
}

/// Whether a comment undoes the refusal. Anybody may comment in a public repository, so there only
/// the person who declined the pull request counts.
async fn is_asked_for_again(cloud: &BitbucketCloud, declined: &PullRequest) -> Result<bool, Error> {
    let Some(request) = cloud.abilities().reopen_comment else {
        return Ok(false);
    };
    let mut comments = cloud.read_comments(declined.id).await?;
    comments.retain(|comment| {
        let text = comment.content.raw.as_deref().unwrap_or_default();
        // Bitbucket's editor can add an invisible character, and people paste the backticks.
        let text = text.trim_matches(|c: char| !c.is_ascii_alphanumeric());
        !comment.deleted && text.eq_ignore_ascii_case(request)
    });
    if comments.is_empty() {
        return Ok(false);
    }
    let decliner = declined.closed_by.as_ref().and_then(|by| by.uuid.as_ref());
    let mut authors = comments.iter().filter_map(|comment| comment.user.as_ref());
    if decliner.is_some() && authors.any(|author| author.uuid.as_ref() == decliner) {
        return Ok(true);
    }
    let call = ApiCall::get("read the repository", cloud.api.path(""));
    let repository: Repository = cloud.api.fetch(call).await?;
    Ok(repository.is_private)
}
