//! When a repository's next pass is due. Both clocks are passed in.

use std::time::{Duration, Instant};

use chrono::{DateTime, TimeDelta, Utc};

use crate::config::Schedule;
use crate::failure::{Backoff, Failure};
use crate::pass::Expiry;
use crate::report::Report;

const RETRY: Backoff = Backoff::starting_at(Duration::from_secs(1));
/// The pause after a pass that a webhook caused. It doubles while events keep coming.
const REST: Backoff =
    Backoff::starting_at(Duration::from_millis(250)).up_to(Duration::from_secs(2));
const A_YEAR: Duration = Duration::from_secs(365 * 24 * 3600);

/// One moment on both clocks. Sleep follows the steady one and a crontab the wall, and the two drift apart.
#[derive(Debug, Clone, Copy)]
pub struct Now {
    pub steady: Instant,
    pub wall: DateTime<Utc>,
}

pub struct Timetable {
    schedule: Schedule,
    tick: Time,
    /// When a gate's wait ends or its window opens.
    wake: Option<Time>,
    retry: Option<Time>,
    /// While the remote has an outage, only the backoff says when to try it again.
    failing: bool,
    /// How many passes in a row have asked for a retry.
    retries: u32,
}

#[derive(Debug, Clone, Copy)]
enum Time {
    Steady(Instant),
    Wall(DateTime<Utc>),
}

impl Now {
    pub fn read() -> Self {
        Self {
            steady: Instant::now(),
            wall: Utc::now(),
        }
    }
}

impl Time {
    fn wait(self, now: Now) -> Duration {
        match self {
            Self::Steady(time) => time.saturating_duration_since(now.steady),
            Self::Wall(time) => (time - now.wall).to_std().unwrap_or_default(),
        }
    }

    fn has_come(self, now: Now) -> bool {
        self.wait(now).is_zero()
    }
}

impl Timetable {
    /// For a loop whose first pass begins at `start`.
    pub fn new(schedule: Schedule, start: Now) -> Self {
        let tick = next_tick(&schedule, start.steady, start.wall);
        Self {
            schedule,
            tick,
            wake: None,
            retry: None,
            failing: false,
            retries: 0,
        }
    }

    pub fn passed(&mut self, report: &Report, has_passing_registry_failures: bool, now: Now) {
        self.failing = report.failure.as_ref().is_some_and(Failure::is_passing);
        // A lasting failure, such as a denied login, waits for the schedule or a webhook.
        let wants_retry = has_passing_registry_failures || report.causes().any(Failure::is_passing);
        self.retry = if wants_retry {
            let wait = RETRY.wait_with_jitter(self.retries);
            self.retries = self.retries.saturating_add(1);
            Some(Time::Steady(now.steady + wait))
        } else {
            self.retries = 0;
            None
        };
        if report.wake.is_some() || report.failure.is_none() {
            // A time that is already past must not make the loop spin.
            let soon = now.wall + TimeDelta::seconds(1);
            self.wake = report
                .wake
                .map(|wake| Time::Wall(if wake > now.wall { wake } else { soon }));
        }
    }

    /// The time until the next pass. Only [`Self::due`] says that it has come.
    pub fn wait(&self, now: Now) -> Duration {
        let planned = [Some(self.tick), self.wake]
            .into_iter()
            .filter(|_| !self.failing);
        planned
            .chain([self.retry])
            .flatten()
            .map(|time| time.wait(now))
            .min()
            .unwrap_or_default()
    }

    /// What the pass that is due must ask again. Each time is given out once.
    pub fn due(&mut self, now: Now) -> Vec<Expiry> {
        if !self.wait(now).is_zero() {
            return Vec::new();
        }
        let tick = self.tick.has_come(now).then(|| self.last_tick(now));
        if let Some(tick) = tick {
            self.tick = next_tick(&self.schedule, tick, now.wall);
        }
        let wake = self
            .wake
            .take_if(|wake| wake.has_come(now))
            .map(|_| now.steady);
        let retry = self
            .retry
            .take_if(|retry| retry.has_come(now))
            .map(|_| Expiry::PassingFailures);
        wake.or(tick)
            .map(Expiry::All)
            .into_iter()
            .chain(retry)
            .collect()
    }

    /// Repositories on one schedule agree on this instant, and so share their answers.
    fn last_tick(&self, now: Now) -> Instant {
        let late = match (self.tick, &self.schedule) {
            (Time::Steady(tick), Schedule::Every(period)) => Duration::from_nanos_u128(
                (now.steady - tick).as_nanos() % period.get().as_nanos().max(1),
            ),
            // After a suspend or a step of the clock, the tick is long past and says nothing of what is fresh.
            (Time::Wall(tick), _) => (now.wall - tick)
                .to_std()
                .unwrap_or_default()
                .min(Duration::from_secs(1)),
            (Time::Steady(_), Schedule::At(_)) => Duration::ZERO,
        };
        now.steady.checked_sub(late).unwrap_or(now.steady)
    }
}

fn next_tick(schedule: &Schedule, last: Instant, wall: DateTime<Utc>) -> Time {
    match schedule {
        Schedule::Every(period) => Time::Steady(last + period.get()),
        Schedule::At(crontab) => crontab
            .next_after(wall)
            .map_or(Time::Steady(last + A_YEAR), Time::Wall),
    }
}

/// Lets the first event act at once, and spaces out the passes of a burst behind it.
pub struct Pace {
    /// How many passes in a row were for events that came during a rest.
    burst: u32,
    rested: Instant,
}

impl Pace {
    pub fn new(now: Instant) -> Self {
        Self {
            burst: 0,
            rested: now,
        }
    }

    /// When the next event may act.
    pub fn rested(&self) -> Instant {
        self.rested
    }

    /// Notes the end of a pass for events of which the first came at `first_event`.
    pub fn passed(&mut self, first_event: Instant, now: Instant) {
        self.burst = if first_event < self.rested {
            self.burst.saturating_add(1)
        } else {
            0
        };
        self.rested = now + REST.wait(self.burst);
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn start(schedule: &str) -> (Timetable, impl Fn(u64, i64) -> Now) {
        let start = Now {
            steady: Instant::now(),
            wall: "2026-01-01T00:00:00Z".parse().unwrap(),
        };
        let at = move |steady, wall| Now {
            steady: start.steady + Duration::from_millis(steady),
            wall: start.wall + TimeDelta::milliseconds(wall),
        };
        (Timetable::new(schedule.parse().unwrap(), start), at)
    }

    #[test]
    fn a_crontab_fires_once_whichever_clock_is_ahead() {
        let (mut table, at) = start("* * * * *");
        assert!(table.due(at(60_000, 59_990)).is_empty());
        assert_eq!(table.wait(at(60_000, 59_990)), Duration::from_millis(10));
        assert!(matches!(
            table.due(at(60_010, 60_000))[..],
            [Expiry::All(_)]
        ));
        for stepped_back in [at(60_020, 59_000), at(61_020, 60_000)] {
            table.passed(&Report::default(), false, stepped_back);
            assert!(table.due(stepped_back).is_empty());
        }
        assert_eq!(table.due(at(119_000, 120_000)).len(), 1);
    }

    #[test]
    fn missed_ticks_make_one_pass_and_the_period_keeps_its_phase() {
        let (mut table, at) = start("10s");
        assert!(
            matches!(table.due(at(34_000, 0))[..], [Expiry::All(tick)] if tick == at(30_000, 0).steady)
        );
        assert_eq!(table.wait(at(34_000, 0)), Duration::from_secs(6));
    }

    #[test]
    fn the_end_of_a_wait_comes_before_the_schedule_and_outlasts_a_failed_fetch() {
        let (mut table, at) = start("1h");
        table.passed(
            &Report {
                wake: Some(at(0, 5000).wall),
                ..Report::default()
            },
            false,
            at(0, 0),
        );
        assert_eq!(table.wait(at(0, 0)), Duration::from_secs(5));
        table.passed(
            &Report {
                failure: Some(crate::testing::outage("down")),
                ..Report::default()
            },
            false,
            at(4900, 4900),
        );
        assert!(table.due(at(5000, 5000)).is_empty());
        assert!(matches!(
            table.due(at(5900, 5900))[..],
            [Expiry::All(_), Expiry::PassingFailures]
        ));
        table.passed(
            &Report {
                wake: Some(at(0, 5000).wall),
                ..Report::default()
            },
            false,
            at(6000, 6000),
        );
        assert_eq!(table.wait(at(6000, 6000)), Duration::from_secs(1));
    }

    #[test]
    fn a_lasting_failure_waits_for_the_schedule() {
        let denied = Failure::new(crate::failure::ErrorKind::Lasting, "denied");
        let (mut table, at) = start("5m");
        let report = Report {
            failure: Some(denied.clone()),
            other_failures: vec![denied],
            ..Report::default()
        };
        table.passed(&report, false, at(0, 0));
        assert!(table.wait(at(0, 0)) > Duration::from_secs(299));
    }

    #[test]
    fn a_registry_error_is_retried_early_and_never_holds_up_the_schedule() {
        let (mut table, at) = start("10s");
        table.passed(&Report::default(), true, at(0, 0));
        assert!(matches!(
            table.due(at(1000, 1000))[..],
            [Expiry::PassingFailures]
        ));
        (0..9).for_each(|_| table.passed(&Report::default(), true, at(1000, 1000)));
        assert_eq!(table.wait(at(1000, 1000)), Duration::from_secs(9));
    }

    #[test]
    fn the_rest_grows_in_a_burst_and_shrinks_after_it() {
        let mut now = Instant::now();
        let mut pace = Pace::new(now);
        assert_eq!(pace.rested(), now);
        for (in_burst, rest) in [
            (false, 250),
            (true, 500),
            (true, 1000),
            (true, 2000),
            (true, 2000),
            (false, 250),
        ] {
            let first_event = if in_burst { now } else { pace.rested() };
            now = pace.rested();
            pace.passed(first_event, now);
            assert_eq!(pace.rested() - now, Duration::from_millis(rest));
        }
    }
}
