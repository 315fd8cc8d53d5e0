//! One repository and its cache: deadlines, retries and recovery around the blocking work.

mod history;
#[cfg(test)]
mod tests;

use std::path::Path;
use std::sync::Arc;

use tokio::runtime::Handle;
use tokio::sync::Mutex;

use super::cache::Cache;
use super::deadline::{Deadline, EndOnDrop, Limits};
use super::http::{self, Http};
use super::network::{Link, Session};
use super::settings::RemoteSettings;
use super::shelf::Shelf;
use super::ssh::Ssh;
use super::{Error, Pushed, RefUpdate, Store, Swap, Tip, is_own_ref, local, setup, thread, upkeep};
use crate::config::Config;
use crate::config::remote::{Address, Branch};
use crate::config::repository::Repository;
use crate::failure::Backoff;
use crate::history::ObjectId;
use crate::outside::forge::App;

/// A repository to read and push to. Calls take turns.
pub struct Remote {
    shared: Arc<Shared>,
    limits: Limits,
    /// A call takes the cache away and brings it back. One that is given up keeps it until its thread ends, and
    /// the next call claims another, so two never share one.
    shelf: Mutex<Shelf>,
}

struct Shared {
    settings: RemoteSettings,
    client: Arc<crate::outside::http::Client>,
}

/// What the thread of one fetch or push works with.
struct Call {
    shared: Arc<Shared>,
    runtime: Handle,
    deadline: Deadline,
}

impl Remote {
    pub fn of(repository: &Repository, config: &Config) -> Self {
        Self::new(RemoteSettings::of(repository, config))
    }

    fn new(settings: RemoteSettings) -> Self {
        let shared = Arc::new(Shared {
            settings,
            client: Arc::new(http::client()),
        });
        Self {
            shared,
            limits: Limits::default(),
            shelf: Mutex::default(),
        }
    }

    /// The GitHub App that it logs in as. The forge shares its token.
    pub fn app(&self) -> Option<&Arc<App>> {
        self.shared.settings.app.as_ref()
    }

    /// Asks to push and sends nothing. Hooks and branch protection judge only a real push.
    pub async fn check_push(&self) -> Result<(), Error> {
        self.retrying(|call, shelf| {
            shelf.using(&call.shared.settings, |cache| match call.reach()? {
                Reach::Local(path) => local::check_push(path, &call.shared.settings),
                Reach::Network(session) => session.look_up(cache, "HEAD").map(drop),
            })
        })
        .await
    }

    /// Reads where the branch stands, and downloads that one commit if the cache lacks it.
    pub async fn fetch(&self) -> Result<Tip, Error> {
        let fetch = || {
            self.retrying(|call, shelf| {
                shelf.trim(&call.shared.settings)?;
                shelf.using(&call.shared.settings, |cache| call.fetch(cache))
            })
        };
        // The first failure drops the cache. If a new one fails as well, the disk is to blame.
        for blames_disk in [false, true] {
            match fetch().await {
                Err(error) if error.is_damaged_cache() => {
                    self.shelf.lock().await.avoid_state_dir |= blames_disk
                }
                result => return result,
            }
        }
        fetch().await
    }

    /// Reads or commits on a blocking thread. The commits can then be pushed, until the next fetch.
    pub async fn with_store<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Store<'_>) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let mut place = self.shelf.lock().await;
        let (mut shelf, shared) = (std::mem::take(&mut *place), self.shared.clone());
        let done = thread::run(move || {
            let result = shelf.using(&shared.settings, |cache| {
                upkeep::merge_if_crowded(cache)?;
                let repository = cache.open()?;
                Store::new(
                    repository.odb().map_err(Error::damaged)?,
                    shared.settings.signing_key.clone(),
                )
                .saving(work)
            });
            (shelf, result)
        });
        let result;
        (*place, result) = done.await?;
        result
    }

    /// A compare-and-swap. That makes it safe to send again, which also finds a push whose answer was lost.
    pub async fn push(&self, update: RefUpdate) -> Result<Pushed, Error> {
        let RefUpdate {
            name,
            expected,
            new,
        } = update;
        self.swap(Swap {
            name,
            expected,
            new: Some(new),
            forced: false,
        })
        .await
    }

    /// A compare-and-swap that may rewrite one of tagpin's own refs, or with no `new`, delete it.
    pub async fn replace(
        &self,
        name: &str,
        expected: Option<ObjectId>,
        new: Option<ObjectId>,
    ) -> Result<Pushed, Error> {
        setup::ready()?;
        let is_tracked =
            |branch: &Branch| name.strip_prefix("refs/heads/") == Some(branch.as_str());
        let is_valid = !name.contains('\0') && git2::Reference::is_valid_name(name);
        if !is_own_ref(name)
            || !is_valid
            || self.shared.settings.branch.as_ref().is_some_and(is_tracked)
        {
            return Err(Error::Stopped(format!(
                "{name:?} is not a ref that tagpin may replace"
            )));
        }
        self.swap(Swap {
            name: name.into(),
            expected,
            new,
            forced: true,
        })
        .await
    }

    async fn swap(&self, swap: Swap) -> Result<Pushed, Error> {
        let sent = swap.clone();
        let pushed = self
            .retrying(move |call, shelf| call.push(shelf, &sent))
            .await?;
        if !matches!(pushed, Pushed::Refused(_)) {
            return Ok(pushed);
        }
        // Each server has its own words for a ref that moved during the upload, so look at the ref itself.
        let name = swap.name.clone();
        let present = self.call(move |call, shelf| {
            shelf.using(&call.shared.settings, |cache| call.look_up(cache, &name))
        });
        Ok(present
            .await
            .ok()
            .and_then(|present| swap.settled_by(present))
            .unwrap_or(pushed))
    }

    async fn retrying<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Call, &mut Shelf) -> Result<T, Error> + Clone + Send + 'static,
    ) -> Result<T, Error> {
        let mut app = self.app();
        for wait in Backoff::within_a_pass() {
            match self.call(work.clone()).await {
                Err(error @ Error::Connection { .. }) => tracing::debug!(%error, "trying again"),
                // A token can be revoked before its time, and a new one has any permission granted since.
                Err(error @ Error::Denied { .. }) => app.take().ok_or(error)?.forget_token().await,
                result => return result,
            }
            tokio::time::sleep(wait).await;
        }
        self.call(work).await
    }

    /// Runs `work` until its deadline.
    async fn call<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Call, &mut Shelf) -> Result<T, Error> + Send + 'static,
    ) -> Result<T, Error> {
        let mut place = self.shelf.lock().await;
        let mut shelf = std::mem::take(&mut *place);
        let EndOnDrop(deadline) = &EndOnDrop(Deadline::start(self.limits));
        let call = Call {
            shared: self.shared.clone(),
            runtime: Handle::current(),
            deadline: deadline.clone(),
        };
        let done = thread::run(move || {
            let result = work(&call, &mut shelf);
            (shelf, result)
        });
        let late = || Error::TimedOut {
            url: self.shared.settings.url.to_string(),
            after: deadline.allowed(),
        };
        let result;
        (*place, result) = deadline.limit(done).await.ok_or_else(late)??;
        result
    }
}

impl Call {
    fn fetch(&self, cache: &Cache) -> Result<Tip, Error> {
        match self.reach()? {
            Reach::Local(path) => local::fetch(path, &self.shared.settings, cache),
            Reach::Network(session) => session.fetch(cache),
        }
    }

    fn look_up(&self, cache: &Cache, name: &str) -> Result<Option<ObjectId>, Error> {
        match self.reach()? {
            Reach::Local(path) => local::look_up(path, name),
            Reach::Network(session) => session.look_up(cache, name),
        }
    }

    fn push(&self, shelf: &mut Shelf, swap: &Swap) -> Result<Pushed, Error> {
        let settings = &self.shared.settings;
        let pushed = shelf.using(settings, |cache| match self.reach()? {
            Reach::Local(path) => local::push(path, swap, cache, &self.deadline),
            Reach::Network(session) => session.push(cache, swap),
        })?;
        if pushed == Pushed::Done {
            // This only saves the next pass a download, so a failure here does not undo the push.
            let _ = shelf.using(settings, |cache| cache.advance_tip(swap));
        }
        Ok(pushed)
    }

    fn reach(&self) -> Result<Reach<'_>, Error> {
        let Shared { settings, client } = &*self.shared;
        let link = match settings.url.address() {
            Address::Local(path) => return Ok(Reach::Local(path)),
            Address::Ssh(address) => Link::Ssh(Ssh::new(settings, address)?),
            Address::Http(url) => Link::Http(Http::begin(
                settings,
                url,
                client.clone(),
                self.runtime.clone(),
                self.deadline.clone(),
            )?),
        };
        Ok(Reach::Network(Box::new(Session::new(
            settings,
            &self.deadline,
            link,
        ))))
    }
}

enum Reach<'a> {
    Local(&'a Path),
    Network(Box<Session<'a>>),
}
