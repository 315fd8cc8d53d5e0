//! A login that is costly to get: fetched once for all who wait, and again before it runs out.

use std::time::{Duration, Instant};

use tokio::sync::Mutex;

use super::credentials::Login;
use super::error::Fault;
use super::health::BACKOFF;

/// A refusal may only mean that one image is out of reach, so it renews the login at most this often.
const BETWEEN_FORCED_RENEWALS: Duration = Duration::from_secs(10);
const LONGEST_LIFE: Duration = Duration::from_secs(86_400);

pub struct Fetched {
    pub login: Login,
    pub life: Duration,
}

#[derive(Default)]
pub struct Renewal(Mutex<State>);

#[derive(Default)]
struct State {
    held: Option<Held>,
    failure: Option<Failure>,
    last_forced: Option<Instant>,
}

struct Held {
    login: Login,
    renew_at: Instant,
    ends_at: Instant,
}

struct Failure {
    fault: Fault,
    in_a_row: u32,
    at: Instant,
    retry_at: Instant,
}

impl Renewal {
    /// The login in hand, unless it is old or the one that was just `refused`.
    pub async fn get<F>(
        &self,
        refused: Option<&Login>,
        fetch: impl FnOnce() -> F,
    ) -> Result<Login, Fault>
    where
        F: Future<Output = Result<Fetched, Fault>>,
    {
        let asked = Instant::now();
        let mut state = self.0.lock().await;
        let began = Instant::now();
        if let Some(refused) = refused {
            state.refuse(refused, began);
        }
        if let Some(known) = state.known(asked, began) {
            return known;
        }
        let outcome = Box::pin(fetch()).await;
        state.record(outcome, began, Instant::now())
    }
}

impl State {
    fn refuse(&mut self, refused: &Login, now: Instant) {
        let is_held = self
            .held
            .as_ref()
            .is_some_and(|held| held.login.fingerprint() == refused.fingerprint());
        if is_held
            && self
                .last_forced
                .is_none_or(|last| now >= last + BETWEEN_FORCED_RENEWALS)
        {
            (self.held, self.last_forced) = (None, Some(now));
        }
    }

    /// The answer for one who has waited since `asked`, if no fetch is due.
    fn known(&self, asked: Instant, now: Instant) -> Option<Result<Login, Fault>> {
        let backing_off = self
            .failure
            .as_ref()
            .filter(|failure| now < failure.retry_at);
        if let Some(held) = self.held.as_ref().filter(|held| now < held.ends_at) {
            return (now < held.renew_at || backing_off.is_some()).then(|| Ok(held.login.clone()));
        }
        // A passing fault is retried as the registry's own are, and shared only with those who waited for it.
        let shared = backing_off
            .filter(|failure| matches!(failure.fault, Fault::Lasting(_)) || asked < failure.at);
        shared.map(|failure| Err(failure.fault.clone()))
    }

    fn record(
        &mut self,
        outcome: Result<Fetched, Fault>,
        began: Instant,
        now: Instant,
    ) -> Result<Login, Fault> {
        let fault = match outcome {
            Ok(Fetched { login, life }) => {
                let life = life.min(LONGEST_LIFE);
                let held = Held {
                    login: login.clone(),
                    renew_at: now + life * 3 / 4,
                    ends_at: now + life,
                };
                (self.held, self.failure) = (Some(held), None);
                return Ok(login);
            }
            Err(fault) => fault,
        };
        let in_a_row = self
            .failure
            .as_ref()
            .map_or(1, |failure| failure.in_a_row.saturating_add(1));
        // What hangs is left alone for as long again, so that the queued questions fail together.
        let retry_at = now + BACKOFF.wait(in_a_row).max(now - began);
        self.failure = Some(Failure {
            fault: fault.clone(),
            in_a_row,
            at: now,
            retry_at,
        });
        let Some(held) = self.held.as_ref().filter(|held| now < held.ends_at) else {
            return Err(fault);
        };
        tracing::warn!(
            "{}; the present login is used until it runs out",
            fault.into_error()
        );
        Ok(held.login.clone())
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::outside::registry::Error;

    const SECOND: Duration = Duration::from_secs(1);

    fn login(password: &str) -> Login {
        Login::with_password("user", password, "a test".into())
    }

    fn holding(password: &str, now: Instant) -> State {
        let mut state = State::default();
        state
            .record(
                Ok(Fetched {
                    login: login(password),
                    life: 100 * SECOND,
                }),
                now,
                now,
            )
            .unwrap();
        state
    }

    /// The password, `failed`, or `due` if it must be fetched.
    fn at(state: &State, now: Instant) -> String {
        state.known(now, now).map_or("due".into(), |known| {
            known.map_or("failed".into(), |login| login.secret().into())
        })
    }

    #[test]
    fn a_login_is_renewed_early_and_outlives_a_failed_renewal() {
        let start = Instant::now();
        let (mut state, after) = (holding("old", start), |seconds: u32| {
            start + seconds * SECOND
        });
        assert_eq!(
            [74, 75].map(|seconds| at(&state, after(seconds))),
            ["old", "due"]
        );
        let failure = || Err(Error::Denied("no".into()).into());
        assert_eq!(
            state
                .record(failure(), after(75), after(80))
                .unwrap()
                .secret(),
            "old"
        );
        assert_eq!(
            [84, 85].map(|seconds| at(&state, after(seconds))),
            ["old", "due"]
        );
        assert!(state.record(failure(), after(100), after(100)).is_err());
        assert_eq!(
            [101, 102].map(|seconds| at(&state, after(seconds))),
            ["failed", "due"]
        );
    }

    #[test]
    fn a_passing_fault_is_shared_only_with_those_who_waited() {
        let (mut state, asked) = (State::default(), Instant::now());
        let now = asked + SECOND;
        state
            .record(
                Err(Fault::Silent(Error::Unreachable("down".into()))),
                asked,
                now,
            )
            .unwrap_err();
        assert!(state.known(asked, now).is_some_and(|known| known.is_err()));
        assert_eq!(at(&state, now), "due");
    }

    #[test]
    fn a_refusal_drops_that_very_login_and_not_again_at_once() {
        let now = Instant::now();
        let mut state = holding("a", now);
        state.refuse(&login("older"), now);
        assert_eq!(at(&state, now), "a");
        state.refuse(&login("a"), now);
        assert_eq!(at(&state, now), "due");
        state.held = holding("b", now).held;
        state.refuse(&login("b"), now + 9 * SECOND);
        assert_eq!(at(&state, now), "b");
        state.refuse(&login("b"), now + 10 * SECOND);
        assert_eq!(at(&state, now), "due");
    }
}
