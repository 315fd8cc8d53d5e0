//! When to ask a host, when to ask again, and when to leave it alone. The time is passed in.

use std::time::{Duration, Instant};

use super::error::{Error, Fault};
use crate::failure::Backoff;

const ATTEMPTS: u32 = 3;
/// A server that names a short wait is pacing us, not failing.
const PACED_ATTEMPTS: u32 = 6;
const SHORT_WAIT: Duration = Duration::from_secs(2);
pub const BACKOFF: Backoff = Backoff::starting_at(Duration::from_millis(500));
/// Nobody waits for longer than this within a pass.
const LONGEST_WAIT: Duration = Duration::from_secs(60);
/// A mistaken `Retry-After` must not silence a registry for days.
const LONGEST_REST: Duration = Duration::from_secs(3600);
/// After this many questions in a row have failed in spite of retries, new ones get no retries.
const DOUBT_AFTER: usize = 3;
/// How many failures beyond those that were under way together it takes to start a rest.
const MORE_EVIDENCE: usize = 4;

pub struct Health {
    rest_after: usize,
    paused_until: Option<Instant>,
    rest: Option<Rest>,
    streak: Option<Streak>,
}

/// A time in which questions fail at once.
struct Rest {
    until: Instant,
    /// The repositories that it covers, as the start of their path. Empty covers the host.
    under: String,
    cause: Error,
}

/// The questions that have failed since the host last answered one.
struct Streak {
    failures: usize,
    /// What their paths share. Only that rests, so one broken image or project leaves the others alone.
    under: String,
    rests: u32,
}

impl Health {
    pub fn new(concurrency: usize) -> Self {
        Self {
            rest_after: concurrency + MORE_EVIDENCE,
            paused_until: None,
            rest: None,
            streak: None,
        }
    }

    /// How long a request must wait before it goes, or why it does not go at all.
    pub fn admit(&self, repository: &str, now: Instant) -> Result<Duration, Error> {
        match &self.rest {
            Some(rest) if now < rest.until && covers(&rest.under, repository) => {
                Err(rest.error(now))
            }
            _ => Ok(self
                .paused_until
                .map_or(Duration::ZERO, |until| until.saturating_duration_since(now))),
        }
    }

    pub fn is_in_doubt(&self) -> bool {
        self.streak
            .as_ref()
            .is_some_and(|streak| streak.failures >= DOUBT_AFTER)
    }

    pub fn answered(&mut self) {
        self.streak = None;
    }

    /// Notes that attempt number `attempt` failed. Gives the time to wait before the next, or the final error.
    /// A question that `began_in_doubt` is retried only if the host has answered another since.
    pub fn failed(
        &mut self,
        repository: &str,
        fault: Fault,
        attempt: u32,
        began_in_doubt: bool,
        now: Instant,
    ) -> Result<Duration, Error> {
        let (error, asked) = match fault {
            Fault::Lasting(error) => return Err(error),
            Fault::WrongLogin(error) => {
                self.gave_up(repository, &error, now);
                return Err(error);
            }
            Fault::Silent(error) => (error, None),
            Fault::Busy(error, asked) => (error, asked),
        };
        if let Some(asked) = asked.filter(|asked| *asked > LONGEST_WAIT) {
            let rest = Rest {
                until: now + asked.min(LONGEST_REST),
                under: String::new(),
                cause: error,
            };
            return Err(self.rest.insert(rest).error(now));
        }
        let backoff = BACKOFF.wait(attempt - 1);
        if asked.is_some() || matches!(error, Error::RateLimited(_)) {
            self.paused_until = self.paused_until.max(Some(now + asked.unwrap_or(backoff)));
        }
        let is_paced = asked.is_some_and(|asked| !asked.is_zero() && asked <= SHORT_WAIT);
        let may_retry = !(began_in_doubt && self.is_in_doubt());
        if may_retry && attempt < if is_paced { PACED_ATTEMPTS } else { ATTEMPTS } {
            return Ok(asked.filter(|asked| !asked.is_zero()).unwrap_or(backoff));
        }
        self.gave_up(repository, &error, now);
        Err(error)
    }

    fn gave_up(&mut self, repository: &str, cause: &Error, now: Instant) {
        // Requests that were under way when the rest began say nothing new.
        if self.admit(repository, now).is_err() {
            return;
        }
        let streak = self.streak.get_or_insert_with(|| Streak {
            failures: 0,
            under: repository.into(),
            rests: 0,
        });
        let shared = streak
            .under
            .split('/')
            .zip(repository.split('/'))
            .take_while(|(ours, theirs)| ours == theirs);
        streak.under = shared
            .map(|(component, _)| component)
            .collect::<Vec<_>>()
            .join("/");
        streak.failures += 1;
        if streak.failures.is_multiple_of(self.rest_after) {
            streak.rests += 1;
            let until = now + BACKOFF.wait(streak.rests);
            self.rest = Some(Rest {
                until,
                under: streak.under.clone(),
                cause: cause.clone(),
            });
        }
    }
}

impl Rest {
    fn error(&self, now: Instant) -> Error {
        let left = Duration::from_secs(
            self.until
                .saturating_duration_since(now)
                .as_secs_f64()
                .ceil() as u64,
        );
        self.cause.clone().noting(&format!(
            "not asked again for {}",
            humantime::format_duration(left)
        ))
    }
}

fn covers(under: &str, repository: &str) -> bool {
    under.is_empty()
        || repository
            .strip_prefix(under)
            .is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

#[cfg(test)]
mod tests {
    use super::*;

    const SECOND: Duration = Duration::from_secs(1);

    fn silence() -> Fault {
        Fault::Silent(Error::Unreachable("down".into()))
    }

    fn limit(seconds: u64) -> Fault {
        Fault::Busy(
            Error::RateLimited("rate limit".into()),
            Some(Duration::from_secs(seconds)),
        )
    }

    /// Enough failures for a rest at a concurrency of 1.
    fn fail_five(health: &mut Health, repositories: &[&str], now: Instant) {
        for repository in repositories.iter().cycle().take(5) {
            health
                .failed(repository, silence(), ATTEMPTS, false, now)
                .unwrap_err();
        }
    }

    #[test]
    fn a_passing_fault_is_retried_twice_and_delays_nobody_else() {
        let (mut health, now) = (Health::new(1), Instant::now());
        let waits =
            [1, 2, 3].map(|attempt| health.failed("a", silence(), attempt, false, now).ok());
        assert_eq!(waits, [Some(SECOND / 2), Some(SECOND), None]);
        assert_eq!(health.admit("b", now), Ok(Duration::ZERO));
    }

    #[test]
    fn a_short_retry_after_pauses_the_host_and_a_long_one_fails_its_questions() {
        let (mut health, now) = (Health::new(1), Instant::now());
        assert_eq!(
            health.failed("a", limit(60), 1, false, now),
            Ok(60 * SECOND)
        );
        assert_eq!(health.admit("b", now + SECOND), Ok(59 * SECOND));
        health.failed("a", limit(600), 1, false, now).unwrap_err();
        health.answered();
        let refusal = health.admit("b", now + 540 * SECOND).unwrap_err();
        assert_eq!(
            refusal,
            Error::RateLimited("rate limit (not asked again for 1m)".into())
        );
        assert_eq!(health.admit("b", now + 600 * SECOND), Ok(Duration::ZERO));
    }

    #[test]
    fn only_what_the_failures_share_is_rested() {
        let (mut health, now) = (Health::new(1), Instant::now());
        let open = |health: &Health| {
            ["hub/a", "hub/ab", "own/a"].map(|path| health.admit(path, now).is_ok())
        };
        fail_five(&mut health, &["hub/a"], now);
        assert_eq!(open(&health), [false, true, true]);
        fail_five(&mut health, &["hub/b"], now);
        assert_eq!(open(&health), [false, false, true]);
        fail_five(&mut health, &["third/a"], now);
        assert_eq!(open(&health), [false, false, false]);
    }

    #[test]
    fn rests_double_up_to_five_minutes_until_the_host_answers() {
        let (mut health, mut now) = (Health::new(1), Instant::now());
        for seconds in [1, 2, 4, 8, 16, 32, 64, 128, 256, 300, 300] {
            fail_five(&mut health, &["a", "b"], now);
            now += seconds * SECOND;
            assert!(
                health.admit("c", now - SECOND / 10).is_err() && health.admit("c", now).is_ok(),
                "{seconds}"
            );
        }
        assert!(
            health.failed("a", silence(), 1, true, now).is_err(),
            "a host in doubt gets no retries"
        );
        health.answered();
        assert!(health.failed("a", silence(), 1, true, now).is_ok());
        fail_five(&mut health, &["a", "b"], now);
        assert!(health.admit("c", now + SECOND).is_ok());
    }
}
