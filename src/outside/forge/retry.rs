//! Retries the two writes that must not be done twice: opening a pull request, and commenting.
//!
//! A write that got no answer may have been done all the same. So before each retry, these
//! functions look on the forge for what the last try would have made.

use std::sync::Arc;

use super::{Error, Forge, NewPull, Pull, State, normalize_body};
use crate::failure::Backoff;

/// Opens a pull request, or returns the one of ours that is already open from its branch.
pub async fn create(forge: &(impl Forge + ?Sized), new: &NewPull) -> Result<Pull, Error> {
    let mut waits = Backoff::within_a_pass();
    loop {
        let error = match forge.create_once(new).await {
            Ok(pull) => return Ok(pull),
            Err(error) => error,
        };
        // A forge refuses a second pull request from the same branch.
        let may_exist = error.is_unanswered() || error.refusal().is_some();
        if !may_exist {
            return Err(error);
        }

        let wait = waits.next();
        tokio::time::sleep(wait.unwrap_or_default()).await;
        if let Some(pull) = find_open(forge, new).await? {
            return Ok(pull);
        }

        // Just after a push, Gitea may not know the branch yet, and answers 404.
        let is_worth_retrying = error.is_unanswered() || error.has_status(404);
        let was_last_try = wait.is_none();
        if was_last_try || !is_worth_retrying {
            return Err(error);
        }
    }
}

async fn find_open(forge: &(impl Forge + ?Sized), new: &NewPull) -> Result<Option<Pull>, Error> {
    let pulls = forge.pulls(&new.base).await?;
    let found = pulls
        .into_iter()
        .find(|pull| pull.state == State::Open && pull.branch == new.branch);
    Ok(found.map(Arc::unwrap_or_clone))
}

/// Adds a comment to a pull request.
pub async fn comment(forge: &(impl Forge + ?Sized), pull: &Pull, text: &str) -> Result<(), Error> {
    for wait in Backoff::within_a_pass() {
        match forge.comment_once(pull, text).await {
            Err(error) if error.is_unanswered() => tokio::time::sleep(wait).await,
            result => return result,
        }
        let comments = forge.comments(pull).await?;
        if comments
            .iter()
            .any(|comment| normalize_body(comment) == normalize_body(text))
        {
            return Ok(());
        }
    }
    forge.comment_once(pull, text).await
}
