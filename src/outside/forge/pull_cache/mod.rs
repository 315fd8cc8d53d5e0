//! Keeps our pull requests as last listed, so that the next listing reads only what has changed.
//!
//! A forge lists the most recently changed pull requests first, so a listing can stop at the first
//! one that is older than the last change that it already knows. This file holds what a forge uses
//! and implements, and `snapshot` holds the cached data and the rules for bringing it up to date.

mod snapshot;
#[cfg(test)]
mod tests;

use std::sync::Arc;

use serde::de::DeserializeOwned;
use tokio::sync::{Mutex, MutexGuard};

pub use self::snapshot::{OVERLAP, Snapshot};
use super::api::Api;
use super::call::ApiCall;
use super::json::User;
use super::{Error, Pull, State};

/// A forge's JSON for a pull request by anybody. Implementing this is all that a forge needs in
/// order to use a [`PullCache`].
pub trait ListedPull: DeserializeOwned {
    /// The call that lists the pull requests of `user` into `base`. The list may hold others too.
    /// For [`PullCache::list`], it must give the most recently changed first.
    fn list_call(api: &Api, base: &str, user: &User, states: StateFilter) -> ApiCall;

    /// The login of its author, or `None` if it comes from a fork.
    fn author(&self) -> Option<&str>;

    fn into_pull(self) -> Pull;
}

/// Which pull requests a listing asks for.
#[derive(Clone, Copy)]
pub enum StateFilter {
    Open,
    All,
}

/// Our pull requests in one repository, as last listed. Each forge holds one, and implements
/// [`Forge::pulls`](super::Forge::pulls) and [`Forge::reread`](super::Forge::reread) with it.
#[derive(Default)]
pub struct PullCache {
    /// `None` until the first listing has succeeded.
    snapshot: Mutex<Option<Snapshot>>,
}

/// A listing that is under way. It works on a copy, so that one that fails half way changes nothing.
pub struct CacheUpdate<'a> {
    cached: MutexGuard<'a, Option<Snapshot>>,
    pub snapshot: Snapshot,
}

impl CacheUpdate<'_> {
    /// Keeps the copy, and gives its pull requests, newest first.
    pub fn finish(mut self) -> Vec<Arc<Pull>> {
        self.snapshot.forget_oldest();
        let pulls = self.snapshot.pulls.values().rev().cloned().collect();
        *self.cached = Some(self.snapshot);
        pulls
    }
}

impl PullCache {
    /// The pull requests of `user` into `base`, newest first.
    pub async fn list<T: ListedPull>(
        &self,
        api: &Api,
        base: &str,
        user: User,
    ) -> Result<Vec<Arc<Pull>>, Error> {
        let mut update = self.begin_update(base, user).await;
        update.snapshot.update::<T>(api).await?;
        Ok(update.finish())
    }

    /// Starts a listing. A forge that must read more than its list tells uses this in place of
    /// [`Self::list`].
    pub async fn begin_update(&self, base: &str, user: User) -> CacheUpdate<'_> {
        let cached = self.snapshot.lock().await;
        let snapshot = match &*cached {
            Some(snapshot) if snapshot.is_for(base, &user) => snapshot.clone(),
            _ => Snapshot::new(base, user),
        };
        CacheUpdate { cached, snapshot }
    }

    /// Reads the pull request at `path`, and corrects the cache by it. Returns it only if it is
    /// still ours and open.
    pub async fn reread<T: ListedPull>(
        &self,
        api: &Api,
        path: String,
    ) -> Result<Option<Pull>, Error> {
        let mut cached = self.snapshot.lock().await;
        let Some(snapshot) = cached.as_mut() else {
            return Ok(None);
        };
        let listed: T = match api.fetch(ApiCall::get("read a pull request", path)).await {
            Ok(listed) => listed,
            Err(error) => {
                // It may have been deleted, which only a reload of the open ones would show.
                if error.has_status(404) {
                    snapshot.reload_open_next_time();
                }
                return Err(error);
            }
        };
        let pull = snapshot.record(listed);
        let is_ours = snapshot.pulls.contains_key(&pull.number);
        if is_ours && pull.state == State::Open {
            Ok(Some(Arc::unwrap_or_clone(pull)))
        } else {
            Ok(None)
        }
    }
}
