//! Our pull requests as last listed, so that the next listing reads only what has changed since.

use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::api::Api;
use super::call::Call;
use super::{BRANCH_PREFIX, Error, Pull, State};

/// A change can show in a listing a little after the time that it bears.
const OVERLAP: TimeDelta = TimeDelta::minutes(2);
/// How often the open ones are read afresh. Nothing else shows that one was deleted, or given another base.
const REVIEW: Duration = Duration::from_secs(15 * 60);
const MOST_ROUNDS: usize = 3;

/// A pull request by anybody, as one forge lists it.
pub trait Listed: DeserializeOwned {
    /// The listing of those into `base`, most recently changed first. It may hold others too.
    fn listing(api: &Api, base: &str, user: &User, only_open: bool) -> Call;

    /// The login of its author, unless it comes from a fork.
    fn author(&self) -> Option<&str>;

    fn into_pull(self) -> Pull;
}

/// Who we are on the forge.
#[derive(Debug, Clone, PartialEq, Eq, serde::Deserialize)]
pub struct User {
    pub login: String,
}

#[derive(Default)]
pub struct Ledger(Mutex<Option<Book>>);

#[derive(Clone)]
struct Book {
    base: String,
    user: User,
    pulls: BTreeMap<u64, Pull>,
    /// The latest change of any pull request that was listed, by the forge's clock.
    latest: Option<DateTime<Utc>>,
    reviewed: Instant,
}

impl Ledger {
    /// A listing that fails half way changes nothing.
    pub async fn list<T: Listed>(&self, api: &Api, base: &str, user: User) -> Result<Vec<Pull>, Error> {
        let mut kept = self.0.lock().await;
        let mut book = kept.clone().filter(|book| book.base == base && book.user == user).unwrap_or_else(|| Book {
            base: base.into(),
            user,
            pulls: BTreeMap::new(),
            latest: None,
            reviewed: Instant::now(),
        });
        if book.reviewed.elapsed() > REVIEW {
            book.review::<T>(api).await?;
        }
        // One that changes while we page jumps to a page that we have read, so look at the front again.
        for overlap in std::iter::once(OVERLAP).chain([TimeDelta::zero(); MOST_ROUNDS - 1]) {
            let before = book.latest;
            let since = before.and_then(|latest| latest.checked_sub_signed(overlap));
            if book.catch_up::<T>(api, since).await? == 1 || (overlap.is_zero() && book.latest == before) {
                break;
            }
        }
        Ok(kept.insert(book).pulls.values().rev().cloned().collect())
    }
}

impl Book {
    async fn catch_up<T: Listed>(&mut self, api: &Api, since: Option<DateTime<Utc>>) -> Result<usize, Error> {
        let listing = T::listing(api, &self.base, &self.user, false);
        let take = |page: Vec<T>| {
            let mut flow = ControlFlow::Continue(());
            for listed in page {
                let updated = Some(self.enter(listed));
                self.latest = self.latest.max(updated);
                if updated < since {
                    flow = ControlFlow::Break(());
                }
            }
            flow
        };
        api.pages(listing, take).await
    }

    async fn review<T: Listed>(&mut self, api: &Api) -> Result<(), Error> {
        let open: Vec<T> = api.all(T::listing(api, &self.base, &self.user, true)).await?;
        self.pulls.retain(|_, pull| pull.state != State::Open);
        for listed in open {
            self.enter(listed);
        }
        self.reviewed = Instant::now();
        Ok(())
    }

    /// Keeps it if it is ours, and says when it last changed.
    fn enter(&mut self, listed: impl Listed) -> DateTime<Utc> {
        let is_ours = listed.author().is_some_and(|author| author.eq_ignore_ascii_case(&self.user.login));
        let pull = listed.into_pull();
        let updated = pull.updated;
        if is_ours && pull.base == self.base && pull.branch.starts_with(BRANCH_PREFIX) {
            self.pulls.insert(pull.number, pull);
        } else {
            self.pulls.remove(&pull.number);
        }
        updated
    }
}
