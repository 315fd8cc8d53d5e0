//! Crontab as people write it, translated for the `cron` crate, whose own dialect differs.

use std::collections::BTreeSet;
use std::fmt;
use std::str::FromStr;

use chrono::{DateTime, LocalResult, NaiveDateTime, Offset, TimeDelta, TimeZone, Timelike, Utc};
use chrono_tz::Tz;

const WEEKDAYS: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
const FIELDS: [&str; 4] = [
    "minute (0-59)",
    "hour (0-23)",
    "day of the month (1-31)",
    "month (1-12)",
];

/// Five fields, read in UTC unless `CRON_TZ=` leads.
#[derive(Debug, Clone)]
pub struct Crontab {
    text: String,
    zone: Tz,
    /// Two when both day fields are set: crontab joins them with "or", and the crate with "and".
    alternatives: Vec<cron::Schedule>,
    /// Whether it also fires in the hour that repeats when summer time ends.
    every_hour: bool,
}

parsed_from_text!(
    Crontab,
    "A crontab of five fields, read in UTC unless `CRON_TZ=` leads."
);
serialized_as_text!(Crontab);

impl Crontab {
    /// Whether the minute that holds `time` is one of this crontab's.
    pub fn matches(&self, time: DateTime<Utc>) -> bool {
        let minute = self
            .wall_clock(time)
            .with_second(0)
            .and_then(|time| time.with_nanosecond(0));
        minute.is_some_and(|minute| {
            self.alternatives
                .iter()
                .any(|schedule| schedule.includes(minute.and_utc()))
        })
    }

    /// A time that a change of the clocks skips fires when the gap ends; one that it repeats fires once.
    pub fn next_after(&self, time: DateTime<Utc>) -> Option<DateTime<Utc>> {
        // Near such a change, wall-clock order is not real order, so look that much to either side.
        let offset = |hours| {
            let nearby = (time + TimeDelta::hours(hours)).naive_utc();
            self.zone
                .offset_from_utc_datetime(&nearby)
                .fix()
                .local_minus_utc()
        };
        let margin = TimeDelta::seconds((offset(-3) - offset(3)).abs().into());
        let here = self.wall_clock(time);
        let mut next: Option<DateTime<Utc>> = None;
        for wall in
            std::iter::successors(self.next_wall(here - margin), |wall| self.next_wall(*wall))
        {
            next = self
                .instants(wall)
                .into_iter()
                .filter(|instant| *instant > time)
                .chain(next)
                .min();
            if next.is_some() && wall >= here + margin {
                break;
            }
        }
        next
    }

    /// When `matches` next changes its answer. A match that lasts more than a week is taken to last.
    pub fn next_change(&self, time: DateTime<Utc>) -> Option<DateTime<Utc>> {
        if !self.matches(time) {
            return self.next_after(time);
        }
        let minute = time.with_second(0)?.with_nanosecond(0)?;
        (1..=7 * 24 * 60)
            .map(|minutes| minute + TimeDelta::minutes(minutes))
            .find(|later| !self.matches(*later))
    }

    fn wall_clock(&self, time: DateTime<Utc>) -> NaiveDateTime {
        time.with_timezone(&self.zone).naive_local()
    }

    fn next_wall(&self, after: NaiveDateTime) -> Option<NaiveDateTime> {
        let after = after.with_nanosecond(0)?.and_utc();
        self.alternatives
            .iter()
            .filter_map(|schedule| schedule.after(&after).next())
            .min()
            .map(|next| next.naive_utc())
    }

    fn instants(&self, wall: NaiveDateTime) -> Vec<DateTime<Utc>> {
        match self.zone.from_local_datetime(&wall) {
            LocalResult::Single(only) => vec![only.to_utc()],
            LocalResult::Ambiguous(first, second) if self.every_hour => {
                vec![first.to_utc(), second.to_utc()]
            }
            LocalResult::Ambiguous(first, _) => vec![first.to_utc()],
            LocalResult::None => self.instants(wall + TimeDelta::minutes(1)),
        }
    }
}

impl FromStr for Crontab {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        let wrong = |cause: String| format!("{text:?} is not a crontab: {cause}");
        let mut fields: Vec<&str> = text.split_whitespace().collect();
        let mut zone = Tz::UTC;
        if let Some(name) = fields
            .first()
            .and_then(|first| first.strip_prefix("CRON_TZ=").or(first.strip_prefix("TZ=")))
        {
            zone = name.parse().map_err(|_| {
                wrong(format!(
                    "{name:?} is no time zone; use one like `Europe/Berlin`"
                ))
            })?;
            fields.remove(0);
        }
        if let Some(expanded) = shorthand(&fields) {
            fields = expanded.split(' ').collect();
        }
        let [minute, hour, day, month, weekday] = fields[..] else {
            return Err(wrong(
                "write five fields: minute, hour, day of the month, month and weekday".into(),
            ));
        };
        for (place, (name, field)) in FIELDS.iter().zip(&fields).enumerate() {
            let mut alone = ["*"; 4];
            alone[place] = field;
            schedule(alone, "*").ok_or_else(|| {
                wrong(format!("{field:?} is no valid {name}; correct that field"))
            })?;
        }
        let weekdays = weekday_names(weekday).ok_or_else(|| {
            wrong(format!(
                "{weekday:?} is no valid weekday (0-7 or sun-sat); correct that field"
            ))
        })?;
        let is_set = |field: &str| !field.starts_with(['*', '?']);
        let days = if is_set(day) && is_set(weekday) {
            vec![(day, "*"), ("*", &weekdays)]
        } else {
            vec![(day, &*weekdays)]
        };
        let alternatives = days
            .iter()
            .filter_map(|(day, weekdays)| schedule([minute, hour, day, month], weekdays))
            .collect();
        let crontab = Self {
            text: text.into(),
            zone,
            alternatives,
            every_hour: hour == "*",
        };
        match crontab.next_wall(NaiveDateTime::default()) {
            Some(_) => Ok(crontab),
            None => Err(wrong(
                "that day never comes; correct the day or the month".into(),
            )),
        }
    }
}

impl fmt::Display for Crontab {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

fn shorthand(fields: &[&str]) -> Option<&'static str> {
    match fields {
        ["@hourly"] => Some("0 * * * *"),
        ["@daily" | "@midnight"] => Some("0 0 * * *"),
        ["@weekly"] => Some("0 0 * * 0"),
        ["@monthly"] => Some("0 0 1 * *"),
        ["@yearly" | "@annually"] => Some("0 0 1 1 *"),
        _ => None,
    }
}

fn schedule(fields: [&str; 4], weekdays: &str) -> Option<cron::Schedule> {
    format!("0 {} {weekdays}", fields.join(" ")).parse().ok()
}

/// The crate counts weekdays from Sunday = 1, so it is given names.
fn weekday_names(field: &str) -> Option<String> {
    let number = |word: &str| {
        let named = WEEKDAYS
            .iter()
            .position(|name| name.eq_ignore_ascii_case(word));
        named.or_else(|| word.parse().ok()).filter(|day| *day <= 7)
    };
    let mut days = BTreeSet::new();
    for item in field.split(',') {
        let (range, step) = match item.split_once('/') {
            Some((range, step)) => (
                range,
                Some(step.parse::<usize>().ok().filter(|step| *step > 0)?),
            ),
            None => (item, None),
        };
        let (first, last) = match range.split_once('-') {
            Some((first, last)) => (number(first)?, number(last)?),
            None if range == "*" || range == "?" => (0, 6),
            None if step.is_some() => (number(range)?, 7),
            None => (number(range)?, number(range)?),
        };
        // `fri-sun` ends on the Sunday that is 7.
        let last = if last == 0 && first > 0 { 7 } else { last };
        if first > last {
            return None;
        }
        days.extend(
            (first..=last)
                .step_by(step.unwrap_or(1))
                .map(|day| WEEKDAYS[day % 7]),
        );
    }
    Some(Vec::from_iter(days).join(","))
}

#[cfg(test)]
mod tests {
    use chrono::Datelike;
    use proptest::prelude::*;

    use super::*;

    fn next(crontab: &str, after: &str) -> String {
        let after = format!("{after}:00Z").parse().unwrap();
        crontab
            .parse::<Crontab>()
            .unwrap()
            .next_after(after)
            .unwrap()
            .format("%FT%R")
            .to_string()
    }

    #[test]
    fn sunday_is_0_or_7_and_the_day_fields_are_alternatives() {
        // 2026-01-01 is a Thursday.
        for (crontab, expected) in [
            ("0 0 * * 0", "2026-01-04T00:00"),
            ("0 0 * * 7", "2026-01-04T00:00"),
            ("0 0 * * 1", "2026-01-05T00:00"),
            ("0 0 * * SAT-sun", "2026-01-03T00:00"),
            ("0 0 20 * 1", "2026-01-05T00:00"),
            ("0 0 2 * 1", "2026-01-02T00:00"),
            ("0 0 30 2 1", "2026-02-02T00:00"),
            ("0 0 29 feb *", "2028-02-29T00:00"),
            ("@hourly", "2026-01-01T13:00"),
            ("CRON_TZ=Asia/Tokyo 0 9 * * *", "2026-01-02T00:00"),
        ] {
            assert_eq!(next(crontab, "2026-01-01T12:00"), expected, "{crontab}");
        }
    }

    #[test]
    fn a_change_of_the_clocks_neither_skips_nor_doubles_a_run() {
        let nightly = "CRON_TZ=Europe/Berlin 30 2 * * *";
        assert_eq!(next(nightly, "2026-03-28T12:00"), "2026-03-29T01:00");
        assert_eq!(next(nightly, "2026-03-29T01:00"), "2026-03-30T00:30");
        assert_eq!(next(nightly, "2026-10-24T12:00"), "2026-10-25T00:30");
        assert_eq!(next(nightly, "2026-10-25T00:30"), "2026-10-26T01:30");
        assert_eq!(
            next("CRON_TZ=Europe/Berlin */5 * * * *", "2026-10-25T00:55"),
            "2026-10-25T01:00"
        );
    }

    #[test]
    fn mistakes_name_the_field() {
        for (crontab, cause) in [
            ("61 * * * *", "minute"),
            ("*/0 * * * *", "minute"),
            ("* 24 * * *", "hour"),
            ("* * * * 8", "weekday"),
            ("0 0 30 2 *", "never comes"),
            ("0 * * * * *", "five fields"),
            ("CRON_TZ=Mars/Base * * * * *", "time zone"),
        ] {
            let mistake = crontab.parse::<Crontab>().unwrap_err();
            assert!(mistake.contains(cause), "{mistake}");
        }
    }

    /// A field's text, and the values that it stands for.
    fn field(low: u32, high: u32) -> impl Strategy<Value = (String, Vec<u32>)> {
        prop_oneof![
            Just(("*".to_owned(), (low..=high).collect())),
            (low..=high, low..=high).prop_map(|(a, b)| (format!("{a},{b}"), vec![a, b])),
            (low..=high, low..=high, 1..4usize).prop_map(|(a, b, step)| {
                let (a, b) = (a.min(b), a.max(b));
                (format!("{a}-{b}/{step}"), (a..=b).step_by(step).collect())
            }),
        ]
    }

    proptest! {
        #![proptest_config(crate::testing::seeded(100))]

        #[test]
        fn the_next_run_is_the_first_minute_that_fits(
            minute in field(0, 59), hour in field(0, 23), day in field(1, 28), weekday in field(0, 7),
            start in 1_700_000_000..1_900_000_000i64,
        ) {
            let crontab: Crontab = format!("{} {} {} * {}", minute.0, hour.0, day.0, weekday.0).parse().unwrap();
            let fits = |time: &DateTime<Utc>| {
                let on_day = day.0 == "*" || day.1.contains(&time.day());
                let on_weekday = weekday.1.iter().any(|n| n % 7 == time.weekday().num_days_from_sunday());
                let either = day.0 != "*" && weekday.0 != "*";
                minute.1.contains(&time.minute())
                    && hour.1.contains(&time.hour())
                    && if either { on_day || on_weekday } else { on_day && on_weekday }
            };
            let at = |seconds| DateTime::from_timestamp(seconds, 0).unwrap();
            let expected = (start / 60 + 1..).map(|minutes| at(minutes * 60)).find(fits);
            prop_assert_eq!(crontab.next_after(at(start)), expected);
            prop_assert_eq!(crontab.matches(at(start)), fits(&at(start)));
        }
    }
}
