//! What a pass calls to fetch from one repository, commit to it and push.
//!
//! This file has the operations. `call` runs each with a deadline and retries, on a thread that
//! `thread` starts. `history` fetches more than the tip, and `depth` works out how much is missing.
//! `app_signing` has GitHub sign commits before they are pushed.

mod app_signing;
mod call;
mod depth;
mod history;
#[cfg(test)]
mod tests;
mod thread;

use std::sync::Arc;

use tokio::sync::Mutex;

pub use self::app_signing::SignedCopies;
use self::call::RemoteCall;
use super::cache::{CacheManager, upkeep};
use super::error::InternalError;
use super::settings::RemoteSettings;
use super::transport::deadline::TimeLimits;
use super::transport::http::HttpClient;
use super::transport::{RefListing, RefSwap};
use super::{Error, PushOutcome, RefUpdate, Store, Tip, is_own_ref, setup};
use crate::config::Config;
use crate::config::repository::Repository;
use crate::history::ObjectId;
use crate::outside::forge::App;

/// One configured repository, with its cache. Each repository's worker keeps one from pass to pass,
/// and calls to it run one at a time.
pub struct Remote {
    settings: Arc<RemoteSettings>,
    client: Arc<HttpClient>,
    limits: TimeLimits,
    /// Each call moves this to its thread, and brings it back. A call that is given up keeps it
    /// until its thread ends, and the next call claims another cache, so two never share one.
    cache_manager: Mutex<CacheManager>,
    /// The server's rejection of our login, which stands in for every call until the next fetch.
    wrong_login: Mutex<Option<Error>>,
}

impl Remote {
    pub fn of(repository: &Repository, config: &Config) -> Self {
        Self::new(RemoteSettings::of(repository, config))
    }

    /// For the repository named `reader`, which is promoted from `source`. Each reader has a cache
    /// of its own, since passes run side by side.
    pub fn of_source(source: &Repository, reader: &str, config: &Config) -> Self {
        let mut settings = RemoteSettings::of(source, config);
        settings.reader = Some(reader.into());
        Self::new(settings)
    }

    fn new(settings: RemoteSettings) -> Self {
        Self {
            client: Arc::new(HttpClient::new(&settings)),
            settings: Arc::new(settings),
            limits: TimeLimits::default(),
            cache_manager: Mutex::default(),
            wrong_login: Mutex::default(),
        }
    }

    /// The GitHub App that this remote logs in as. The forge shares its token.
    pub fn app(&self) -> Option<&Arc<App>> {
        self.settings.app.as_ref()
    }

    /// Asks to push and sends nothing. Hooks and branch protection judge only a real push.
    pub async fn check_push(&self) -> Result<(), Error> {
        self.retry_with_cache(|call, cache| call.transport()?.check_push(cache))
            .await
    }

    /// Fails if there are push options that the server does not take. It asks to move the branch
    /// to where it is, so nothing is sent.
    pub async fn check_push_options(&self, tip: &Tip) -> Result<(), Error> {
        if self.settings.push_options.is_empty() {
            return Ok(());
        }
        let update = RefUpdate {
            name: format!("refs/heads/{}", tip.branch),
            expected: Some(tip.commit),
            new: tip.commit,
        };
        self.push(update).await?;
        Ok(())
    }

    /// Reads where the branch stands, and downloads that one commit if the cache lacks it.
    pub async fn fetch(&self) -> Result<Tip, Error> {
        *self.wrong_login.lock().await = None;
        let first_try = self.retry(fetch_tip).await;
        if !first_try.as_ref().is_err_and(Error::is_damaged_cache) {
            return first_try;
        }
        // The damaged cache has been discarded, so this try starts with an empty one.
        let second_try = self.retry(fetch_tip).await;
        if !second_try.as_ref().is_err_and(Error::is_damaged_cache) {
            return second_try;
        }
        // A new cache failed as well, so the disk is to blame.
        self.cache_manager.lock().await.avoid_state_dir();
        self.retry(fetch_tip).await
    }

    /// Lets `work` read or commit, on a blocking thread and with no deadline. Its commits can then
    /// be pushed, until the next fetch.
    pub async fn with_store<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store<'_>) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let settings = Arc::clone(&self.settings);
        let mut manager = self.cache_manager.lock().await;
        call::run_on_thread(&mut manager, move |manager| {
            manager.with_cache(&settings, |cache| {
                upkeep::merge_if_crowded(cache)?;
                cache.write(settings.signing_key.clone(), work)
            })
        })
        .await
    }

    /// Moves a ref forward, as a compare-and-swap. That makes it safe to send again, which also
    /// finds a push whose answer was lost.
    pub async fn push(&self, update: RefUpdate) -> Result<PushOutcome, Error> {
        let swap = RefSwap {
            name: update.name,
            expected: update.expected,
            new: Some(update.new),
            is_forced: false,
        };
        self.swap(swap).await
    }

    /// A compare-and-swap that may rewrite one of tagpin's own refs, or with no `new`, delete it.
    pub async fn replace(
        &self,
        name: &str,
        expected: Option<ObjectId>,
        new: Option<ObjectId>,
    ) -> Result<PushOutcome, Error> {
        setup::ready()?;
        if !self.may_replace(name) {
            return Err(InternalError::NotOwnRef(name.into()).into());
        }
        let swap = RefSwap {
            name: name.into(),
            expected,
            new,
            is_forced: true,
        };
        self.swap(swap).await
    }

    /// The tracked branch may never be replaced, even if its name looks like one of tagpin's own.
    fn may_replace(&self, name: &str) -> bool {
        let is_valid = !name.contains('\0') && git2::Reference::is_valid_name(name);
        let is_tracked = match &self.settings.branch {
            Some(branch) => name.strip_prefix("refs/heads/") == Some(branch.as_str()),
            None => false,
        };
        is_valid && is_own_ref(name) && !is_tracked
    }

    async fn swap(&self, swap: RefSwap) -> Result<PushOutcome, Error> {
        let sent = swap.clone();
        let pushed = self
            .retry(move |call, manager| push_swap(call, manager, &sent))
            .await?;
        if !matches!(pushed, PushOutcome::Refused(_)) {
            return Ok(pushed);
        }
        // A ref that moved during the upload comes back as a refusal, and so does a name that
        // another branch blocks. Each server has its own words for those, so look at the refs.
        let Ok(listing) = self.list_for_push().await else {
            return Ok(pushed);
        };
        let present = listing.ids.get(&swap.name).copied();
        if let Some(outcome) = swap.outcome_if_settled(present) {
            return Ok(outcome);
        }
        if let Some(branch) = swap.branch()
            && let Some(other) = listing.branch_in_the_way_of(branch)
        {
            return Err(Error::BranchInTheWay {
                url: self.settings.url.to_string(),
                branch: branch.into(),
                other: other.into(),
            });
        }
        Ok(pushed)
    }

    /// The remote's refs as they stand now. This is tried only once.
    async fn list_for_push(&self) -> Result<RefListing, Error> {
        self.call_once(|call, manager| {
            manager.with_cache(&call.settings, |cache| {
                call.transport()?.list_for_push(cache)
            })
        })
        .await
    }
}

fn fetch_tip(call: &RemoteCall, manager: &mut CacheManager) -> Result<Tip, Error> {
    manager.tidy(&call.settings)?;
    manager.with_cache(&call.settings, |cache| call.transport()?.fetch_tip(cache))
}

fn push_swap(
    call: &RemoteCall,
    manager: &mut CacheManager,
    swap: &RefSwap,
) -> Result<PushOutcome, Error> {
    let pushed = manager.with_cache(&call.settings, |cache| call.transport()?.push(cache, swap))?;
    if pushed == PushOutcome::Done
        && !swap.is_forced
        && let Some(old) = swap.expected
        && let Some(new) = swap.new
    {
        // This only saves the next pass a download, so a failure here does not undo the push.
        let _ = manager.with_cache(&call.settings, |cache| cache.advance_tip(old, new));
    }
    Ok(pushed)
}
