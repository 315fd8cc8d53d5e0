//! Crontabs, for a repository's `schedule` and a policy's `window`.
//!
//! The `cron` crate finds the matching times, but its dialect is not the one that people write.
//! `parse` translates a crontab for it, with `weekdays` for the last field. This file applies the
//! result in the crontab's time zone. The crate is only ever given wall-clock times, labelled as
//! UTC, so that the changes to and from summer time are dealt with here.

mod parse;
#[cfg(test)]
mod tests;
mod weekdays;

use std::fmt;

use chrono::{DateTime, LocalResult, NaiveDateTime, Offset, TimeDelta, TimeZone, Timelike, Utc};
use chrono_tz::Tz;

pub use self::parse::CrontabError;

const MINUTES_PER_WEEK: i64 = 7 * 24 * 60;

/// How far to either side of a time a change of the clocks is looked for.
const CLOCK_CHANGE_REACH: TimeDelta = TimeDelta::hours(3);

/// A set of minutes, written as five fields and read in UTC unless `CRON_TZ=` leads. The daemon
/// asks it when the next pass begins, and the `window` gate asks whether it matches now.
#[derive(Debug, Clone)]
pub struct Crontab {
    text: String,
    zone: Tz,
    /// A minute matches if any of these includes it. There are two when both day fields are set,
    /// because crontab joins those fields with "or", and the crate joins them with "and".
    alternatives: Vec<cron::Schedule>,
    /// True if the hour field is `*`. Only then does the crontab fire again in the hour that
    /// repeats when summer time ends.
    fires_every_hour: bool,
}

parsed_from_text!(
    Crontab,
    "A crontab of five fields, read in UTC unless `CRON_TZ=` leads."
);
serialized_as_text!(Crontab);

impl Crontab {
    /// Whether the minute that holds `time` is one of this crontab's.
    pub fn matches(&self, time: DateTime<Utc>) -> bool {
        let Some(minute) = start_of_minute(self.wall_time(time).and_utc()) else {
            return false;
        };
        self.alternatives
            .iter()
            .any(|schedule| schedule.includes(minute))
    }

    /// When the crontab next fires after `time`, or `None` if it never does.
    ///
    /// A time that a change of the clocks skips fires when the gap ends. One that a change repeats
    /// fires once.
    pub fn next_after(&self, time: DateTime<Utc>) -> Option<DateTime<Utc>> {
        // Near a change of the clocks, a later wall time can be an earlier instant. So the search
        // covers the wall times on both sides of `time`, as far as the clocks move.
        let margin = self.clock_change_near(time);
        let wall_now = self.wall_time(time);
        let mut earliest: Option<DateTime<Utc>> = None;
        let mut searched_to = wall_now - margin;
        while let Some(wall_time) = self.next_wall_time(searched_to) {
            for instant in self.firing_instants(wall_time) {
                if instant > time && earliest.is_none_or(|earliest| instant < earliest) {
                    earliest = Some(instant);
                }
            }
            if earliest.is_some() && wall_time >= wall_now + margin {
                break;
            }
            searched_to = wall_time;
        }
        earliest
    }

    /// When [`matches`](Self::matches) next changes its answer, or `None` if it never does. A match
    /// that lasts more than a week is taken to last for ever.
    pub fn next_change(&self, time: DateTime<Utc>) -> Option<DateTime<Utc>> {
        if !self.matches(time) {
            return self.next_after(time);
        }
        let minute = start_of_minute(time)?;
        (1..=MINUTES_PER_WEEK)
            .map(|minutes| minute + TimeDelta::minutes(minutes))
            .find(|later| !self.matches(*later))
    }

    /// What a clock in the crontab's zone shows at `time`.
    fn wall_time(&self, time: DateTime<Utc>) -> NaiveDateTime {
        time.with_timezone(&self.zone).naive_local()
    }

    /// How far the clocks move, either way, in the hours around `time`. It is usually zero.
    fn clock_change_near(&self, time: DateTime<Utc>) -> TimeDelta {
        let before = self.utc_offset(time - CLOCK_CHANGE_REACH);
        let after = self.utc_offset(time + CLOCK_CHANGE_REACH);
        (before - after).abs()
    }

    fn utc_offset(&self, time: DateTime<Utc>) -> TimeDelta {
        let offset = self.zone.offset_from_utc_datetime(&time.naive_utc());
        TimeDelta::seconds(offset.fix().local_minus_utc().into())
    }

    /// The first wall time after `after` that the fields match.
    fn next_wall_time(&self, after: NaiveDateTime) -> Option<NaiveDateTime> {
        let after = after.with_nanosecond(0)?.and_utc();
        let next = self
            .alternatives
            .iter()
            .filter_map(|schedule| schedule.after(&after).next())
            .min()?;
        Some(next.naive_utc())
    }

    /// The one or two instants at which the crontab fires for a wall time that its fields match.
    fn firing_instants(&self, wall_time: NaiveDateTime) -> Vec<DateTime<Utc>> {
        match self.zone.from_local_datetime(&wall_time) {
            LocalResult::Single(only) => vec![only.to_utc()],
            LocalResult::Ambiguous(first, second) if self.fires_every_hour => {
                vec![first.to_utc(), second.to_utc()]
            }
            LocalResult::Ambiguous(first, _) => vec![first.to_utc()],
            // The clocks skip this time, so look for the end of the gap.
            LocalResult::None => self.firing_instants(wall_time + TimeDelta::minutes(1)),
        }
    }
}

fn start_of_minute(time: DateTime<Utc>) -> Option<DateTime<Utc>> {
    time.with_second(0)?.with_nanosecond(0)
}

impl fmt::Display for Crontab {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}
