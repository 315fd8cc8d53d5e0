//! Lists our pull requests on Azure DevOps, which cannot sort them by their last change.
//!
//! The first listing reads them all. A later one reads those that are active, and those that have
//! ended since the last that it knows of.

use std::collections::{BTreeMap, BTreeSet};
use std::sync::Arc;

use chrono::SecondsFormat;

use super::models::{PullRequest, status_list_call};
use super::{Azure, description};
use crate::outside::forge::json::User;
use crate::outside::forge::pull_cache::{ListedPull, OVERLAP, Snapshot, StateFilter};
use crate::outside::forge::{Error, Pull, State};

/// Implements [`Forge::pulls`](crate::outside::forge::Forge::pulls).
pub async fn list(azure: &Azure, base: &str) -> Result<Vec<Arc<Pull>>, Error> {
    let user = User {
        login: azure.our_identity().await?.id,
    };
    let mut update = azure.cache.begin_update(base, user.clone()).await;
    let snapshot = &mut update.snapshot;
    let listed = read_lists(azure, base, &user, snapshot).await?;

    // One that was open is read again even if no list has it, as a shifting page can skip one.
    let open = snapshot
        .pulls
        .values()
        .filter(|pull| pull.state == State::Open);
    let mut to_read: BTreeSet<u64> = open.map(|pull| pull.number).collect();
    for (number, pull_request) in listed {
        let text = pull_request.description.as_deref().unwrap_or_default();
        let known = snapshot.pulls.get(&number);
        if pull_request.state() == State::Open {
            // The notice and the text of an open one matter too.
            to_read.insert(number);
        } else if known.is_some_and(|known| has_ended_as_listed(known, &pull_request)) {
            continue;
        } else if description::may_lack_marker(text) {
            to_read.insert(number);
        } else {
            to_read.remove(&number);
            snapshot.record(pull_request);
        }
    }
    for number in to_read {
        let pull_request = azure.read(number).await?;
        snapshot.record(pull_request);
    }

    for pull in snapshot.pulls.values_mut() {
        if pull.url.is_empty() {
            Arc::make_mut(pull).url = azure.web_page(pull.number);
        }
    }
    Ok(update.finish())
}

fn has_ended_as_listed(known: &Pull, listed: &PullRequest) -> bool {
    known.state == listed.state() && known.closing.time == listed.closed()
}

/// The pull requests from tagpin's branches that may have changed, by number.
async fn read_lists(
    azure: &Azure,
    base: &str,
    user: &User,
    snapshot: &Snapshot,
) -> Result<BTreeMap<u64, PullRequest>, Error> {
    let api = &azure.api;
    let closings = snapshot.pulls.values().filter_map(|pull| pull.closing.time);
    let mut calls = Vec::new();
    match closings.max() {
        None => calls.push(PullRequest::list_call(api, base, user, StateFilter::All)),
        Some(latest) => {
            // The active ones come first, so that one that ends between the lists is in a later one.
            calls.push(PullRequest::list_call(api, base, user, StateFilter::Open));
            let since = (latest - OVERLAP).to_rfc3339_opts(SecondsFormat::Secs, true);
            for status in ["abandoned", "completed"] {
                let call = status_list_call(api, base, user, status)
                    .with_query("searchCriteria.queryTimeRangeType", "closed")
                    .with_query("searchCriteria.minTime", &since);
                calls.push(call);
            }
        }
    }
    let mut by_number = BTreeMap::new();
    for call in calls {
        for listed in api.fetch_all::<PullRequest>(call).await? {
            if listed.is_from_our_branch() {
                by_number.insert(listed.pull_request_id, listed);
            }
        }
    }
    Ok(by_number)
}
