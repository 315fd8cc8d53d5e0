//! Works out when a repository's next pass is due. The time is always passed in.

use std::time::{Duration, Instant};

use chrono::{DateTime, TimeDelta, Utc};

use crate::config::Schedule;
use crate::failure::{Backoff, Failure};
use crate::outside::{forge, git};
use crate::pass::Expiry;
use crate::report::Report;

/// The waits between passes that meet a failure which may end by itself.
const RETRY: Backoff = Backoff::starting_at(Duration::from_secs(1));
/// The wait for a gate whose time has already passed, which keeps the loop from spinning.
const OVERDUE_GATE_WAIT: TimeDelta = TimeDelta::seconds(1);
/// How far back a crontab's tick is dated at most. After a suspend or a step of the clock, the tick
/// is long past, and says nothing about which cached answers are fresh.
const MAX_CRONTAB_TICK_AGE: Duration = Duration::from_secs(1);
/// The wait for a crontab that has no next time.
const ONE_YEAR: Duration = Duration::from_secs(365 * 24 * 3600);

/// One moment on both clocks. A period follows the monotonic clock and a crontab follows the wall
/// clock, and the two drift apart.
#[derive(Debug, Clone, Copy)]
pub struct Now {
    pub monotonic: Instant,
    pub wall: DateTime<Utc>,
}

/// Keeps the three times that call for a pass: the schedule's next tick, the opening of a gate, and
/// the retry of a failure. A repository's loop tells it of each pass, and asks how long to sleep.
pub struct PassScheduler {
    schedule: Schedule,
    next_tick: DueTime,
    /// When a gate's wait ends or its window opens. `None` if no update waits for a time.
    gate_opens: Option<DueTime>,
    /// `None` unless the last pass met a failure that may end by itself.
    retry: Option<DueTime>,
    /// True while the git remote has an outage. Only `retry` says when to try it again then.
    is_remote_down: bool,
    /// How many passes in a row have called for a retry.
    retries: u32,
}

/// A time on one of the two clocks.
#[derive(Debug, Clone, Copy)]
enum DueTime {
    Monotonic(Instant),
    Wall(DateTime<Utc>),
}

impl Now {
    pub fn read() -> Self {
        Self {
            monotonic: Instant::now(),
            wall: Utc::now(),
        }
    }
}

impl DueTime {
    /// Zero once the time has come.
    fn remaining(self, now: Now) -> Duration {
        match self {
            Self::Monotonic(time) => time.saturating_duration_since(now.monotonic),
            Self::Wall(time) => (time - now.wall).to_std().unwrap_or_default(),
        }
    }

    fn has_come(self, now: Now) -> bool {
        self.remaining(now).is_zero()
    }
}

impl PassScheduler {
    /// For a loop whose first pass begins at `start`.
    pub fn new(schedule: Schedule, start: Now) -> Self {
        Self {
            next_tick: tick_after(&schedule, start.monotonic, start.wall),
            schedule,
            gate_opens: None,
            retry: None,
            is_remote_down: false,
            retries: 0,
        }
    }

    /// Plans the retry and the gate's time that a pass which has just ended calls for.
    pub fn record_pass(&mut self, report: &Report, has_passing_registry_failures: bool, now: Now) {
        // Every pass logs in to git and the forge, so a retry for any cause would repeat a wrong
        // login, and that locks accounts.
        let may_retry = !report.causes().any(is_wrong_login);
        self.is_remote_down = may_retry && report.failure.as_ref().is_some_and(Failure::is_passing);

        // A lasting failure waits for the schedule or a webhook.
        let may_pass = has_passing_registry_failures || report.causes().any(Failure::is_passing);
        if may_retry && may_pass {
            let wait = RETRY.wait_with_jitter(self.retries);
            self.retry = Some(DueTime::Monotonic(now.monotonic + wait));
            self.retries = self.retries.saturating_add(1);
        } else {
            self.retry = None;
            self.retries = 0;
        }

        match report.wake {
            Some(time) if time > now.wall => self.gate_opens = Some(DueTime::Wall(time)),
            Some(_) => self.gate_opens = Some(DueTime::Wall(now.wall + OVERDUE_GATE_WAIT)),
            // A pass that failed may not have seen the gates, so the time known before it stands.
            None if report.failure.is_some() => {}
            None => self.gate_opens = None,
        }
    }

    /// How long to sleep. The clocks may drift meanwhile, so only [`Self::take_due`] says whether a
    /// pass is due afterwards.
    pub fn time_until_due(&self, now: Now) -> Duration {
        let mut times = Vec::from_iter(self.retry);
        if !self.is_remote_down {
            times.push(self.next_tick);
            times.extend(self.gate_opens);
        }
        let waits = times.iter().map(|time| time.remaining(now));
        waits.min().unwrap_or_default()
    }

    /// When the next pass is due on the wall clock. `None` if that is too far away to express.
    pub fn next_pass_time(&self, now: Now) -> Option<DateTime<Utc>> {
        let wait = TimeDelta::from_std(self.time_until_due(now)).ok()?;
        now.wall.checked_add_signed(wait)
    }

    /// Which cached answers the pass that is due must ask for again. It is empty if no pass is due.
    /// Each time that has come is used up, so it causes only one pass.
    pub fn take_due(&mut self, now: Now) -> Vec<Expiry> {
        if !self.time_until_due(now).is_zero() {
            return Vec::new();
        }
        let mut expire_all_before = None;
        if self.next_tick.has_come(now) {
            let tick = self.latest_tick(now);
            self.next_tick = tick_after(&self.schedule, tick, now.wall);
            expire_all_before = Some(tick);
        }
        if self.gate_opens.is_some_and(|time| time.has_come(now)) {
            self.gate_opens = None;
            expire_all_before = Some(now.monotonic);
        }
        let mut expiries = Vec::from_iter(expire_all_before.map(Expiry::All));
        if self.retry.is_some_and(|time| time.has_come(now)) {
            self.retry = None;
            expiries.push(Expiry::PassingFailures);
        }
        expiries
    }

    /// The instant of the schedule's latest tick. Repositories on one schedule agree on it though
    /// they wake at different times, and so they can share the registries' answers.
    fn latest_tick(&self, now: Now) -> Instant {
        let age = match (self.next_tick, &self.schedule) {
            (DueTime::Monotonic(tick), Schedule::Every(period)) => {
                // Whole periods that were missed are skipped.
                let overdue = (now.monotonic - tick).as_nanos();
                let period = period.get().as_nanos().max(1);
                Duration::from_nanos_u128(overdue % period)
            }
            (DueTime::Wall(tick), _) => {
                let overdue = (now.wall - tick).to_std().unwrap_or_default();
                overdue.min(MAX_CRONTAB_TICK_AGE)
            }
            (DueTime::Monotonic(_), Schedule::At(_)) => Duration::ZERO,
        };
        now.monotonic.checked_sub(age).unwrap_or(now.monotonic)
    }
}

fn is_wrong_login(failure: &Failure) -> bool {
    failure.find().is_some_and(git::Error::is_wrong_login)
        || failure.find().is_some_and(forge::Error::is_wrong_login)
}

/// The schedule's next tick: a period after `last_tick`, or the crontab's first time after `wall`.
fn tick_after(schedule: &Schedule, last_tick: Instant, wall: DateTime<Utc>) -> DueTime {
    match schedule {
        Schedule::Every(period) => DueTime::Monotonic(last_tick + period.get()),
        Schedule::At(crontab) => match crontab.next_after(wall) {
            Some(time) => DueTime::Wall(time),
            None => DueTime::Monotonic(last_tick + ONE_YEAR),
        },
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::failure::ErrorKind;
    use crate::testing::outage;

    /// Two clocks that a test sets independently.
    struct Clocks {
        start: Now,
    }

    impl Clocks {
        fn new() -> Self {
            let start = Now {
                monotonic: Instant::now(),
                wall: "2026-01-01T00:00:00Z".parse().unwrap(),
            };
            Self { start }
        }

        fn scheduler(&self, schedule: &str) -> PassScheduler {
            PassScheduler::new(schedule.parse().unwrap(), self.start)
        }

        /// The moment when each clock is this many milliseconds past the start.
        fn at(&self, monotonic: u64, wall: i64) -> Now {
            Now {
                monotonic: self.start.monotonic + Duration::from_millis(monotonic),
                wall: self.start.wall + TimeDelta::milliseconds(wall),
            }
        }
    }

    #[test]
    fn a_crontab_fires_once_whichever_clock_is_ahead() {
        let clocks = Clocks::new();
        let mut scheduler = clocks.scheduler("* * * * *");
        let early = clocks.at(60_000, 59_990);
        assert!(scheduler.take_due(early).is_empty());
        assert_eq!(scheduler.time_until_due(early), Duration::from_millis(10));
        let due = scheduler.take_due(clocks.at(60_010, 60_000));
        assert!(matches!(due[..], [Expiry::All(_)]));

        for stepped_back in [clocks.at(60_020, 59_000), clocks.at(61_020, 60_000)] {
            scheduler.record_pass(&Report::default(), false, stepped_back);
            assert!(scheduler.take_due(stepped_back).is_empty());
        }
        assert_eq!(scheduler.take_due(clocks.at(119_000, 120_000)).len(), 1);
    }

    #[test]
    fn missed_ticks_make_one_pass_and_the_period_keeps_its_phase() {
        let clocks = Clocks::new();
        let mut scheduler = clocks.scheduler("10s");
        let third_tick = clocks.at(30_000, 0).monotonic;
        let now = clocks.at(34_000, 0);
        let due = scheduler.take_due(now);
        assert!(matches!(due[..], [Expiry::All(tick)] if tick == third_tick));
        assert_eq!(scheduler.time_until_due(now), Duration::from_secs(6));
    }

    #[test]
    fn a_gate_opens_before_the_schedule_and_outlasts_a_failed_fetch() {
        let clocks = Clocks::new();
        let mut scheduler = clocks.scheduler("1h");
        let gate_opens = clocks.at(5000, 5000);
        let gated = Report {
            wake: Some(gate_opens.wall),
            ..Report::default()
        };
        scheduler.record_pass(&gated, false, clocks.start);
        assert_eq!(
            scheduler.time_until_due(clocks.start),
            Duration::from_secs(5)
        );

        let failed = Report {
            failure: Some(outage("down")),
            ..Report::default()
        };
        scheduler.record_pass(&failed, false, clocks.at(4900, 4900));
        assert!(scheduler.take_due(gate_opens).is_empty());
        let due = scheduler.take_due(clocks.at(5900, 5900));
        assert!(matches!(due[..], [Expiry::All(_), Expiry::PassingFailures]));

        let overdue = clocks.at(6000, 6000);
        scheduler.record_pass(&gated, false, overdue);
        assert_eq!(scheduler.time_until_due(overdue), Duration::from_secs(1));
    }

    #[test]
    fn a_lasting_failure_waits_for_the_schedule() {
        let clocks = Clocks::new();
        let mut scheduler = clocks.scheduler("5m");
        let denied = Failure::new(ErrorKind::Lasting, "denied");
        let report = Report {
            failure: Some(denied.clone()),
            other_failures: vec![denied],
            ..Report::default()
        };
        scheduler.record_pass(&report, false, clocks.start);
        assert!(scheduler.time_until_due(clocks.start) > Duration::from_secs(299));
    }

    #[test]
    fn a_registry_error_is_retried_early_and_never_holds_up_the_schedule() {
        let clocks = Clocks::new();
        let mut scheduler = clocks.scheduler("10s");
        scheduler.record_pass(&Report::default(), true, clocks.start);
        let now = clocks.at(1000, 1000);
        assert!(matches!(
            scheduler.take_due(now)[..],
            [Expiry::PassingFailures]
        ));
        for _ in 0..9 {
            scheduler.record_pass(&Report::default(), true, now);
        }
        assert_eq!(scheduler.time_until_due(now), Duration::from_secs(9));
    }
}
