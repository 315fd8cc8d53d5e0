//! Tests of when a crontab fires, and of how its mistakes are named.

use chrono::Datelike;
use proptest::prelude::*;

use super::*;

/// When the crontab next fires. Both times are in UTC, and written to the minute.
fn next(crontab: &str, after: &str) -> String {
    let crontab: Crontab = crontab.parse().unwrap();
    let after = format!("{after}:00Z").parse().unwrap();
    let next = crontab.next_after(after).unwrap();
    next.format("%FT%R").to_string()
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
        let mistake = crontab.parse::<Crontab>().unwrap_err().to_string();
        assert!(mistake.contains(cause), "{mistake}");
    }
}

/// A generated field: its text, and the values that the text stands for.
#[derive(Debug, Clone)]
struct Field {
    text: String,
    values: Vec<u32>,
}

/// Generates `*`, a list of two values, or a range with a step, all from `low` to `high`.
fn field(low: u32, high: u32) -> impl Strategy<Value = Field> {
    let star = Just(Field {
        text: "*".into(),
        values: (low..=high).collect(),
    });
    let list = (low..=high, low..=high).prop_map(|(one, another)| Field {
        text: format!("{one},{another}"),
        values: vec![one, another],
    });
    let range = (low..=high, low..=high, 1..4usize).prop_map(|(one, another, step)| {
        let first = one.min(another);
        let last = one.max(another);
        Field {
            text: format!("{first}-{last}/{step}"),
            values: (first..=last).step_by(step).collect(),
        }
    });
    prop_oneof![star, list, range]
}

/// Crontab's rule for the two day fields: if both are set, either may match.
fn is_matching_day(day: &Field, weekday: &Field, time: &DateTime<Utc>) -> bool {
    let is_on_day = day.text == "*" || day.values.contains(&time.day());
    let today = time.weekday().num_days_from_sunday();
    let is_on_weekday = weekday.values.iter().any(|number| number % 7 == today);
    if day.text != "*" && weekday.text != "*" {
        is_on_day || is_on_weekday
    } else {
        is_on_day && is_on_weekday
    }
}

proptest! {
    #![proptest_config(crate::testing::seeded(100))]

    #[test]
    fn the_next_run_is_the_first_minute_that_fits(
        minute in field(0, 59),
        hour in field(0, 23),
        day in field(1, 28),
        weekday in field(0, 7),
        start in 1_700_000_000..1_900_000_000i64,
    ) {
        let text = format!("{} {} {} * {}", minute.text, hour.text, day.text, weekday.text);
        let crontab: Crontab = text.parse().unwrap();
        let fits = |time: &DateTime<Utc>| {
            minute.values.contains(&time.minute())
                && hour.values.contains(&time.hour())
                && is_matching_day(&day, &weekday, time)
        };
        let at = |seconds| DateTime::from_timestamp(seconds, 0).unwrap();
        let mut later_minutes = (start / 60 + 1..).map(|minutes| at(minutes * 60));
        prop_assert_eq!(crontab.next_after(at(start)), later_minutes.find(fits));
        prop_assert_eq!(crontab.matches(at(start)), fits(&at(start)));
    }
}
