//! Arms and cancels auto-merge on GitHub, with or without a merge queue.

use std::time::Duration;

use serde::Deserialize;

use super::models::Repository;
use super::rules::{BaseRules, MergeMethod};
use super::{GitHub, graphql};
use crate::history::ObjectId;
use crate::outside::forge::call::ApiCall;
use crate::outside::forge::error::Cause;
use crate::outside::forge::{AutoMerge, Error, Pull};

const NOT_ALLOWED: &str =
    "the repository does not allow auto-merge; turn on `Allow auto-merge` in its settings";
/// GitHub refuses with one of these phrases if no required check or review is outstanding.
const NOTHING_TO_WAIT_FOR: [&str; 3] = ["clean status", "unstable status", "rules not configured"];
/// The values of `mergeable_state` with which a pull request meets all that its base requires.
const READY_STATES: [&str; 3] = ["clean", "unstable", "has_hooks"];
/// How often, and at what interval, a pull request is read while its state is `unknown`.
const POLLS_FOR_STATE: usize = 3;
const POLL_INTERVAL: Duration = Duration::from_secs(1);

#[derive(Deserialize)]
struct Commit {
    verification: Verification,
}

#[derive(Deserialize)]
struct Verification {
    verified: bool,
}

/// Implements [`Forge::arm_auto_merge`](crate::outside::forge::Forge::arm_auto_merge).
pub async fn arm(github: &GitHub, pull: &Pull, head: ObjectId) -> Result<AutoMerge, Error> {
    let api = &github.api;
    let node_id = &github.read(pull).await?.node_id;
    let status = graphql::merge_status(api, node_id).await?;
    if status.is_armed_or_queued() {
        return Ok(AutoMerge::Armed);
    }
    let repository = github.repository().await?;
    if let Some(reason) = why_not_allowed(&repository) {
        return Ok(AutoMerge::Declined(reason));
    }
    let base = &pull.base;
    let rules = BaseRules::read(github, base, node_id).await?;
    let method = match rules.merge_method(&repository) {
        Some(method) => method,
        // A merge queue has a method of its own, and ignores this one.
        None if status.is_merge_queue_enabled => MergeMethod::Merge,
        None => {
            return Ok(AutoMerge::Declined(format!(
                "no merge method suits both the repository's settings and the rules of {base}; \
                 allow squash merging in both"
            )));
        }
    };
    // It is armed all the same, because our user may be allowed to bypass the rule.
    if rules.require_signatures() && !is_verified(github, head).await? {
        tracing::warn!(
            "{} may never merge: {base} takes only signed commits, and GitHub has not verified \
             tagpin's; set `commit.signingKey`, and add its public key to the account of \
             `commit.author`, or as an App set `commit.signWithApp`",
            pull.url
        );
    }

    match graphql::enable_auto_merge(api, node_id, method, head).await {
        Ok(()) => return Ok(AutoMerge::Armed),
        Err(error) if has_nothing_to_wait_for(&error) => {}
        Err(error) => return AutoMerge::after_error(error),
    }
    if !rules.require_check_or_review() {
        return Ok(AutoMerge::Declined(format!(
            "GitHub has nothing to wait for; merge it by hand, and protect {base} with a required \
             check or review"
        )));
    }

    // What the base requires has passed already, as during a pause. GitHub arms no such pull
    // request, so this does what auto-merge would have done. Our user may be able to bypass the
    // rules, so GitHub must first confirm that they are met.
    let state = github.read(pull).await?.mergeable_state;
    if !READY_STATES.contains(&state.as_deref().unwrap_or_default()) {
        let reason = "GitHub is still working out whether it can merge; the next pass asks again";
        return Ok(AutoMerge::NotReadyYet(reason.into()));
    }
    let merged = if status.is_merge_queue_enabled {
        graphql::enqueue(api, node_id, head).await
    } else {
        graphql::merge(api, node_id, method, head).await
    };
    match merged {
        Ok(()) => Ok(AutoMerge::Armed),
        Err(error) => AutoMerge::after_error(error),
    }
}

/// Cancels auto-merge, or takes the pull request out of the merge queue. Returns true if it was
/// armed or queued.
pub async fn disarm(github: &GitHub, pull: &Pull) -> Result<bool, Error> {
    let api = &github.api;
    let node_id = &github.read(pull).await?.node_id;
    let mut status = graphql::merge_status(api, node_id).await?;
    if !status.is_armed_or_queued() {
        return Ok(false);
    }
    // The pull request may enter the queue meanwhile, and GitHub sometimes reports a failure for a
    // cancel that worked. So only a new look tells the outcome, and there is a second try.
    let mut failure = api.error("withdraw auto-merge", Cause::StillArmed);
    for _ in 0..2 {
        let cancelled = if status.is_in_merge_queue {
            graphql::dequeue(api, node_id).await
        } else {
            graphql::disable_auto_merge(api, node_id).await
        };
        match cancelled {
            Ok(()) => {}
            Err(error) if error.refusal().is_some() => failure = error,
            Err(error) => return Err(error),
        }
        status = graphql::merge_status(api, node_id).await?;
        if !status.is_armed_or_queued() {
            return Ok(true);
        }
    }
    Err(failure)
}

/// Implements [`Forge::is_stalled_behind_base`](crate::outside::forge::Forge::is_stalled_behind_base).
///
/// After the base has moved, GitHub works out the new state only once somebody asks for it.
pub async fn is_stalled_behind_base(github: &GitHub, pull: &Pull) -> Result<bool, Error> {
    for _ in 0..POLLS_FOR_STATE {
        let request = github.read(pull).await?;
        if !request.has_auto_merge() {
            return Ok(false);
        }
        match request.mergeable_state.as_deref() {
            Some("unknown") => tokio::time::sleep(POLL_INTERVAL).await,
            state => return Ok(state == Some("behind")),
        }
    }
    Ok(false)
}

/// The advice for the user, if the repository's settings are known to forbid auto-merge.
pub fn why_not_allowed(repository: &Repository) -> Option<String> {
    match repository.allow_auto_merge {
        Some(false) => Some(NOT_ALLOWED.into()),
        Some(true) | None => None,
    }
}

/// Whether GitHub accepts the commit's signature.
async fn is_verified(github: &GitHub, commit: ObjectId) -> Result<bool, Error> {
    let path = github.api.path(&format!("/git/commits/{commit}"));
    let call = ApiCall::get("read a commit's signature", path);
    let commit: Commit = github.api.fetch(call).await?;
    Ok(commit.verification.verified)
}

fn has_nothing_to_wait_for(error: &Error) -> bool {
    let Some(message) = error.refusal() else {
        return false;
    };
    NOTHING_TO_WAIT_FOR
        .iter()
        .any(|phrase| message.contains(phrase))
}
