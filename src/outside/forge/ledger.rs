//! Our pull requests as last listed, so that the next listing reads only what has changed since.

use std::cmp::Reverse;
use std::collections::BTreeMap;
use std::ops::ControlFlow;
use std::sync::Arc;
use std::time::Duration;

use chrono::{DateTime, TimeDelta, Utc};
use serde::de::DeserializeOwned;
use tokio::sync::Mutex;
use tokio::time::Instant;

use super::api::Api;
use super::call::Call;
use super::{BRANCH_PREFIX, Error, Pull, State, split_at_marker};

/// A change can show in a listing a little after the time that it bears.
const OVERLAP: Duration = Duration::from_secs(2 * 60);
/// How often the open ones are read afresh. Nothing else shows that one was deleted, or given another base.
const REVIEW: Duration = Duration::from_secs(15 * 60);
const MOST_ROUNDS: usize = 3;
/// How many of the last to change are kept. Merges matter only as far back as history is read, which is half as far.
const MOST_KEPT: [(State, usize); 2] = [(State::Merged, 2_000), (State::Closed, 10_000)];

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
    pulls: BTreeMap<u64, Arc<Pull>>,
    /// The latest change of any pull request that was listed, by the forge's clock.
    latest: Option<DateTime<Utc>>,
    /// When all that changed up to `latest` will have shown, unless a listing has begun since then.
    settles: Option<Instant>,
    review_due: Instant,
}

impl Ledger {
    /// A listing that fails half way changes nothing.
    pub async fn list<T: Listed>(
        &self,
        api: &Api,
        base: &str,
        user: User,
    ) -> Result<Vec<Arc<Pull>>, Error> {
        let mut kept = self.0.lock().await;
        let book = kept
            .clone()
            .filter(|book| book.base == base && book.user == user);
        let mut book = book.unwrap_or_else(|| Book::new(base, user));
        if book.review_due <= Instant::now() {
            book.review::<T>(api).await?;
        }
        // One that changes while we page jumps to a page that we have read, so look at the front again.
        for round in 0..MOST_ROUNDS {
            let before = book.latest;
            let since = if round == 0 {
                book.begin(Instant::now())
            } else {
                before
            };
            if book.catch_up::<T>(api, since).await? == 1
                || (since == before && book.latest == before)
            {
                break;
            }
        }
        book.forget_the_oldest();
        Ok(kept.insert(book).pulls.values().rev().cloned().collect())
    }

    /// Reads the one at `path` and corrects the last listing by it. Gives it if it is ours and open.
    pub async fn reread<T: Listed>(&self, api: &Api, path: String) -> Result<Option<Pull>, Error> {
        let mut kept = self.0.lock().await;
        let Some(book) = kept.as_mut() else {
            return Ok(None);
        };
        let read = api.ask::<T>(Call::get("read a pull request", path)).await;
        if read.as_ref().is_err_and(|error| error.has_status(404)) {
            book.review_due = Instant::now();
        }
        let pull = book.enter(read?);
        Ok(
            (pull.state == State::Open && book.pulls.contains_key(&pull.number))
                .then(|| Arc::unwrap_or_clone(pull)),
        )
    }
}

impl Book {
    fn new(base: &str, user: User) -> Self {
        let (base, pulls) = (base.into(), BTreeMap::new());
        Self {
            base,
            user,
            pulls,
            latest: None,
            settles: None,
            review_due: Instant::now() + REVIEW,
        }
    }

    /// How far back a listing that begins `now` must read. Were there always an overlap, every idle pass would read
    /// the last burst of changes again.
    fn begin(&mut self, now: Instant) -> Option<DateTime<Utc>> {
        let Some(settles) = self.settles else {
            return self.latest;
        };
        self.settles = Some(settles).filter(|settles| now < *settles);
        self.latest?
            .checked_sub_signed(TimeDelta::from_std(OVERLAP).ok()?)
    }

    fn saw_change(&mut self, updated: DateTime<Utc>, now: Instant) {
        if Some(updated) > self.latest {
            (self.latest, self.settles) = (Some(updated), Some(now + OVERLAP));
        }
    }

    async fn catch_up<T: Listed>(
        &mut self,
        api: &Api,
        since: Option<DateTime<Utc>>,
    ) -> Result<usize, Error> {
        let listing = T::listing(api, &self.base, &self.user, false);
        let take = |page: Vec<T>| {
            let mut flow = ControlFlow::Continue(());
            for listed in page {
                let updated = self.enter(listed).updated;
                self.saw_change(updated, Instant::now());
                if Some(updated) < since {
                    flow = ControlFlow::Break(());
                }
            }
            flow
        };
        api.pages(listing, take).await
    }

    async fn review<T: Listed>(&mut self, api: &Api) -> Result<(), Error> {
        let open: Vec<T> = api
            .all(T::listing(api, &self.base, &self.user, true))
            .await?;
        self.pulls.retain(|_, pull| pull.state != State::Open);
        for listed in open {
            self.enter(listed);
        }
        self.review_due = Instant::now() + REVIEW;
        Ok(())
    }

    /// Keeps it if it is ours.
    fn enter(&mut self, listed: impl Listed) -> Arc<Pull> {
        let is_ours = listed
            .author()
            .is_some_and(|author| author.eq_ignore_ascii_case(&self.user.login));
        let mut pull = listed.into_pull();
        if pull.state != State::Open {
            pull.body = split_at_marker(&pull.body)
                .map_or("", |(_, marker, _)| marker)
                .into();
        }
        let pull = Arc::new(pull);
        if is_ours && pull.base == self.base && pull.branch.starts_with(BRANCH_PREFIX) {
            self.pulls.insert(pull.number, Arc::clone(&pull));
        } else {
            self.pulls.remove(&pull.number);
        }
        pull
    }

    fn forget_the_oldest(&mut self) {
        for (state, most) in MOST_KEPT {
            let ended = self.pulls.values().filter(|pull| pull.state == state);
            let mut ended: Vec<_> = ended
                .map(|pull| Reverse((pull.updated, pull.number)))
                .collect();
            ended.sort_unstable();
            for Reverse((_, number)) in ended.into_iter().skip(most) {
                self.pulls.remove(&number);
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    /// Ours with this number, which is also the second of its last change, and merged or else closed if it has ended.
    #[derive(serde::Deserialize)]
    struct Sample(u64, Option<bool>);

    impl Listed for Sample {
        fn listing(_: &Api, _: &str, _: &User, _: bool) -> Call {
            Call::get("list", String::new())
        }

        fn author(&self) -> Option<&str> {
            Some("us")
        }

        fn into_pull(self) -> Pull {
            Pull {
                number: self.0,
                url: String::new(),
                base: "main".into(),
                branch: "tagpin/main/app".into(),
                state: crate::outside::forge::shapes::state(self.1.is_some(), self.1 == Some(true)),
                title: String::new(),
                body: "Text.\n<!-- tagpin:1 {} -->\nA note.".into(),
                draft: false,
                auto_merge: None,
                merge_commit: None,
                updated: at(self.0),
            }
        }
    }

    fn at(second: u64) -> DateTime<Utc> {
        DateTime::UNIX_EPOCH + Duration::from_secs(second)
    }

    fn book() -> Book {
        Book::new("main", User { login: "us".into() })
    }

    #[test]
    fn of_those_that_ended_only_the_markers_of_the_latest_are_kept() {
        let mut book = book();
        book.enter(Sample(0, None));
        for number in 1..=30_000 {
            book.enter(Sample(number, Some(number % 2 == 0)));
        }
        book.forget_the_oldest();
        let oldest = |state| {
            book.pulls
                .values()
                .find(|pull| pull.state == state)
                .unwrap()
        };
        assert_eq!(
            [State::Open, State::Closed, State::Merged].map(|state| oldest(state).number),
            [0, 10_001, 26_002]
        );
        assert_eq!(
            (book.pulls.len(), &*oldest(State::Closed).body),
            (12_001, "<!-- tagpin:1 {} -->")
        );
        assert!(oldest(State::Open).body.starts_with("Text."));
    }

    #[test]
    fn listings_overlap_until_one_has_begun_after_late_changes_showed() {
        let (mut book, now) = (book(), Instant::now());
        assert_eq!(book.begin(now), None);
        book.saw_change(at(1000), now);
        let since = [OVERLAP / 2, OVERLAP, OVERLAP].map(|later| book.begin(now + later));
        assert_eq!(since, [880, 880, 1000].map(|second| Some(at(second))));
        book.saw_change(at(1000), now + OVERLAP);
        assert_eq!(book.begin(now + OVERLAP), Some(at(1000)));
        book.saw_change(at(1001), now + OVERLAP);
        assert_eq!(book.begin(now + OVERLAP), Some(at(881)));
    }
}
