//! The cached pull requests, and how far back a listing must read to bring them up to date.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use tokio::time::Instant;

use super::{ListedPull, StateFilter};
use crate::outside::forge::api::Api;
use crate::outside::forge::json::User;
use crate::outside::forge::{BRANCH_PREFIX, Error, Pull, State, split_at_marker};

/// A change can appear in a listing up to this long after the time that it bears. So a listing
/// reads this much further back than the latest change that it knows.
pub const OVERLAP: Duration = Duration::from_secs(2 * 60);
/// How often the open pull requests are all read again. Nothing else shows that one was deleted,
/// or given another base.
const RELOAD_INTERVAL: Duration = Duration::from_secs(15 * 60);
/// How often one update may go through the list, if the list keeps changing while it is read.
const MOST_ROUNDS: usize = 3;
/// A merge matters only as far back as history is read, which is half as far as this.
const MOST_MERGED_KEPT: usize = 2_000;
const MOST_CLOSED_KEPT: usize = 10_000;

/// The pull requests of one user into one base branch, as far as the listings so far have shown
/// them. [`PullCache`](super::PullCache) keeps one between passes.
#[derive(Clone)]
pub struct Snapshot {
    base: String,
    user: User,
    /// Our pull requests by number.
    pub pulls: BTreeMap<u64, Arc<Pull>>,
    /// The latest change of any pull request that was listed, by the forge's clock.
    latest_change: Option<DateTime<Utc>>,
    /// When every change up to `latest_change` will have appeared in the forge's list. `None` once
    /// a listing has begun after that.
    overlap_until: Option<Instant>,
    reload_due: Instant,
}

impl Snapshot {
    pub fn new(base: &str, user: User) -> Self {
        Self {
            base: base.into(),
            user,
            pulls: BTreeMap::new(),
            latest_change: None,
            overlap_until: None,
            reload_due: Instant::now() + RELOAD_INTERVAL,
        }
    }

    pub fn is_for(&self, base: &str, user: &User) -> bool {
        self.base == base && self.user == *user
    }

    pub fn reload_open_next_time(&mut self) {
        self.reload_due = Instant::now();
    }

    /// Reads from the forge what has changed since the last update.
    pub async fn update<T: ListedPull>(&mut self, api: &Api) -> Result<(), Error> {
        self.reload_open_if_due::<T>(api).await?;
        // A pull request that changes while we page jumps to a page that we have already read. So
        // after reading several pages, look at the front of the list again.
        let mut since = self.begin_listing(Instant::now());
        for _ in 0..MOST_ROUNDS {
            let known_before = self.latest_change;
            let pages = self.read_changes::<T>(api, since).await?;
            let had_no_overlap = since == known_before;
            let found_nothing_newer = self.latest_change == known_before;
            if pages == 1 || (had_no_overlap && found_nothing_newer) {
                break;
            }
            since = self.latest_change;
        }
        Ok(())
    }

    /// How far back a listing that begins `now` must read. `None` means the whole list.
    ///
    /// The overlap ends once it has done its job. Otherwise every idle pass would read the last
    /// burst of changes again.
    pub fn begin_listing(&mut self, now: Instant) -> Option<DateTime<Utc>> {
        let Some(overlap_until) = self.overlap_until else {
            return self.latest_change;
        };
        if now >= overlap_until {
            self.overlap_until = None;
        }
        let overlap = TimeDelta::from_std(OVERLAP).ok()?;
        self.latest_change?.checked_sub_signed(overlap)
    }

    /// Notes that a listing has `now` shown a pull request that last changed at `updated`.
    pub fn note_change(&mut self, updated: DateTime<Utc>, now: Instant) {
        if self.latest_change.is_none_or(|latest| updated > latest) {
            self.latest_change = Some(updated);
            self.overlap_until = Some(now + OVERLAP);
        }
    }

    /// Reads the list up to the first page that reaches back before `since`. Returns the number of
    /// pages that were requested.
    async fn read_changes<T: ListedPull>(
        &mut self,
        api: &Api,
        since: Option<DateTime<Utc>>,
    ) -> Result<usize, Error> {
        let call = T::list_call(api, &self.base, &self.user, StateFilter::All);
        api.for_each_page(call, |page: Vec<T>| self.record_page(page, since))
            .await
    }

    /// Records the whole page, and breaks if it reaches back before `since`.
    fn record_page(
        &mut self,
        page: Vec<impl ListedPull>,
        since: Option<DateTime<Utc>>,
    ) -> ControlFlow<()> {
        let mut flow = ControlFlow::Continue(());
        for listed in page {
            let pull = self.record(listed);
            self.note_change(pull.updated, Instant::now());
            if since.is_some_and(|since| pull.updated < since) {
                flow = ControlFlow::Break(());
            }
        }
        flow
    }

    /// From time to time, replaces the open pull requests with those that the forge lists as open.
    pub async fn reload_open_if_due<T: ListedPull>(&mut self, api: &Api) -> Result<(), Error> {
        if self.reload_due > Instant::now() {
            return Ok(());
        }
        let call = T::list_call(api, &self.base, &self.user, StateFilter::Open);
        let open: Vec<T> = api.fetch_all(call).await?;
        self.pulls.retain(|_, pull| pull.state != State::Open);
        for listed in open {
            self.record(listed);
        }
        self.reload_due = Instant::now() + RELOAD_INTERVAL;
        Ok(())
    }

    /// Keeps the pull request if it is ours, and otherwise forgets it. Returns it either way.
    pub fn record(&mut self, listed: impl ListedPull) -> Arc<Pull> {
        let is_by_us = listed
            .author()
            .is_some_and(|author| author.eq_ignore_ascii_case(&self.user.login));
        let mut pull = listed.into_pull();
        // Thousands of ended pull requests are kept, and only their markers are ever read.
        if pull.state != State::Open {
            pull.body = match split_at_marker(&pull.body) {
                Some((_, marker, _)) => marker.into(),
                None => String::new(),
            };
        }
        let pull = Arc::new(pull);
        if is_by_us && pull.base == self.base && pull.branch.starts_with(BRANCH_PREFIX) {
            self.pulls.insert(pull.number, Arc::clone(&pull));
        } else {
            self.pulls.remove(&pull.number);
        }
        pull
    }

    /// Limits how many merged and closed pull requests are kept.
    pub fn forget_oldest(&mut self) {
        self.keep_latest(State::Merged, MOST_MERGED_KEPT);
        self.keep_latest(State::Closed, MOST_CLOSED_KEPT);
    }

    /// Of the pull requests in `state`, keeps the `most` that changed last.
    fn keep_latest(&mut self, state: State, most: usize) {
        let mut latest_first: Vec<Arc<Pull>> = self
            .pulls
            .values()
            .filter(|pull| pull.state == state)
            .cloned()
            .collect();
        latest_first.sort_unstable_by_key(|pull| Reverse((pull.updated, pull.number)));
        for pull in latest_first.iter().skip(most) {
            self.pulls.remove(&pull.number);
        }
    }
}
