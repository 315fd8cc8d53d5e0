//! Caches a login that is costly to get, and renews it before it expires.

use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use super::Login;
use crate::outside::registry::error::AttemptError;
use crate::outside::registry::health::BACKOFF;

/// A rejection may only mean that one image is out of reach, so it forces a renewal at most this
/// often.
const BETWEEN_FORCED_RENEWALS: Duration = Duration::from_secs(10);
const MAX_LIFETIME: Duration = Duration::from_secs(86_400);

/// A login that a cloud or a credential helper has just issued, and how long it lasts.
pub struct TemporaryLogin {
    pub login: Login,
    pub lifetime: Duration,
}

/// Holds one login from a cloud or a credential helper for a `LoginSource`. It is locked during a
/// fetch, so one fetch serves all the requests that wait.
#[derive(Default)]
pub struct LoginCache(Mutex<CacheState>);

#[derive(Default)]
struct CacheState {
    cached: Option<CachedLogin>,
    /// `None` if the last fetch succeeded.
    last_failure: Option<FailedFetch>,
    last_forced_renewal: Option<Instant>,
}

struct CachedLogin {
    login: Login,
    renew_at: Instant,
    expires_at: Instant,
}

struct FailedFetch {
    error: AttemptError,
    failures_in_a_row: u32,
    failed_at: Instant,
    retry_at: Instant,
}

/// What the cache has for a caller.
enum CacheLookup {
    Login(Login),
    /// A fetch has just failed, and the caller shares its error.
    Failed(AttemptError),
    FetchIsDue,
}

impl LoginCache {
    /// The cached login, or one from `fetch` if the cached one is due for renewal or is the one
    /// that the registry has just `rejected`.
    pub async fn get<F>(
        &self,
        rejected: Option<&Login>,
        fetch: impl FnOnce() -> F,
    ) -> Result<Login, AttemptError>
    where
        F: Future<Output = Result<TemporaryLogin, AttemptError>>,
    {
        let waiting_since = Instant::now();
        let mut state = self.0.lock().await;
        let began = Instant::now();
        if let Some(rejected) = rejected {
            state.discard_rejected(rejected, began);
        }
        match state.look_up(waiting_since, began) {
            CacheLookup::Login(login) => return Ok(login),
            CacheLookup::Failed(error) => return Err(error),
            CacheLookup::FetchIsDue => {}
        }
        // A fetch is rare and its future is large. The box keeps it out of every request's future.
        match Box::pin(fetch()).await {
            Ok(fetched) => Ok(state.record_login(fetched, Instant::now())),
            Err(error) => state.record_failure(error, began, Instant::now()),
        }
    }
}

impl CacheState {
    /// Drops the cached login if it is the rejected one, unless another was dropped only recently.
    fn discard_rejected(&mut self, rejected: &Login, now: Instant) {
        let Some(cached) = &self.cached else {
            return;
        };
        let is_too_soon = self
            .last_forced_renewal
            .is_some_and(|last| now < last + BETWEEN_FORCED_RENEWALS);
        if cached.login.fingerprint() == rejected.fingerprint() && !is_too_soon {
            self.cached = None;
            self.last_forced_renewal = Some(now);
        }
    }

    fn look_up(&self, waiting_since: Instant, now: Instant) -> CacheLookup {
        let recent_failure = self
            .last_failure
            .as_ref()
            .filter(|failure| now < failure.retry_at);
        if let Some(cached) = self.unexpired(now) {
            if now < cached.renew_at || recent_failure.is_some() {
                return CacheLookup::Login(cached.login.clone());
            }
            return CacheLookup::FetchIsDue;
        }
        let Some(failure) = recent_failure else {
            return CacheLookup::FetchIsDue;
        };
        // The host retries an outage as it retries the registry's own, and each retry must fetch
        // again. So such an error is shared only with the callers that waited for that fetch.
        let is_final = matches!(failure.error, AttemptError::Final(_));
        let has_waited_for_fetch = waiting_since < failure.failed_at;
        if is_final || has_waited_for_fetch {
            CacheLookup::Failed(failure.error.clone())
        } else {
            CacheLookup::FetchIsDue
        }
    }

    /// Caches a new login, to be renewed after three quarters of its lifetime.
    fn record_login(&mut self, fetched: TemporaryLogin, now: Instant) -> Login {
        let lifetime = fetched.lifetime.min(MAX_LIFETIME);
        self.cached = Some(CachedLogin {
            login: fetched.login.clone(),
            renew_at: now + lifetime * 3 / 4,
            expires_at: now + lifetime,
        });
        self.last_failure = None;
        fetched.login
    }

    /// Records a failed fetch. Gives the cached login if it has not expired, or else the error.
    fn record_failure(
        &mut self,
        error: AttemptError,
        began: Instant,
        now: Instant,
    ) -> Result<Login, AttemptError> {
        let failures_in_a_row = match &self.last_failure {
            Some(last) => last.failures_in_a_row.saturating_add(1),
            None => 1,
        };
        // A source that hangs is left alone for as long again, so queued lookups fail together.
        let wait = BACKOFF.wait(failures_in_a_row).max(now - began);
        self.last_failure = Some(FailedFetch {
            error: error.clone(),
            failures_in_a_row,
            failed_at: now,
            retry_at: now + wait,
        });
        let Some(cached) = self.unexpired(now) else {
            return Err(error);
        };
        tracing::warn!(
            "{}; the present login is used until it runs out",
            error.into_error()
        );
        Ok(cached.login.clone())
    }

    fn unexpired(&self, now: Instant) -> Option<&CachedLogin> {
        self.cached
            .as_ref()
            .filter(|cached| now < cached.expires_at)
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::outside::registry::fixtures::busy_error;

    const SECOND: Duration = Duration::from_secs(1);

    fn login(password: &str) -> Login {
        Login::with_password("user", password, "a test".into())
    }

    /// A cache whose login lasts for 100 seconds.
    fn holding(password: &str, now: Instant) -> CacheState {
        let fetched = TemporaryLogin {
            login: login(password),
            lifetime: 100 * SECOND,
        };
        let mut state = CacheState::default();
        state.record_login(fetched, now);
        state
    }

    /// What a caller gets who has not waited: the password, `failed` or `due`.
    fn looked_up(state: &CacheState, now: Instant) -> String {
        match state.look_up(now, now) {
            CacheLookup::Login(login) => login.secret().into(),
            CacheLookup::Failed(_) => "failed".into(),
            CacheLookup::FetchIsDue => "due".into(),
        }
    }

    #[test]
    fn a_login_is_renewed_early_and_outlives_a_failed_renewal() {
        let start = Instant::now();
        let after = |seconds: u32| start + seconds * SECOND;
        let failure = || AttemptError::Final(busy_error(503));
        let mut state = holding("old", start);
        assert_eq!(looked_up(&state, after(74)), "old");
        assert_eq!(looked_up(&state, after(75)), "due");

        let outcome = state.record_failure(failure(), after(75), after(80));
        assert_eq!(outcome.unwrap().secret(), "old");
        assert_eq!(looked_up(&state, after(84)), "old");
        assert_eq!(looked_up(&state, after(85)), "due");

        let outcome = state.record_failure(failure(), after(100), after(100));
        assert!(outcome.is_err());
        assert_eq!(looked_up(&state, after(101)), "failed");
        assert_eq!(looked_up(&state, after(102)), "due");
    }

    #[test]
    fn an_outage_is_shared_only_with_the_callers_that_waited() {
        let mut state = CacheState::default();
        let began = Instant::now();
        let now = began + SECOND;
        let outage = AttemptError::NoResponse(busy_error(503));
        state.record_failure(outage, began, now).unwrap_err();
        assert!(matches!(state.look_up(began, now), CacheLookup::Failed(_)));
        assert_eq!(looked_up(&state, now), "due");
    }

    #[test]
    fn a_rejection_drops_that_very_login_and_not_again_at_once() {
        let now = Instant::now();
        let mut state = holding("a", now);
        state.discard_rejected(&login("older"), now);
        assert_eq!(looked_up(&state, now), "a");
        state.discard_rejected(&login("a"), now);
        assert_eq!(looked_up(&state, now), "due");

        state.cached = holding("b", now).cached;
        state.discard_rejected(&login("b"), now + 9 * SECOND);
        assert_eq!(looked_up(&state, now), "b");
        state.discard_rejected(&login("b"), now + 10 * SECOND);
        assert_eq!(looked_up(&state, now), "due");
    }
}
