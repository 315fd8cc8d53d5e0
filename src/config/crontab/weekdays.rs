//! Translates a crontab's weekday field into names. Crontab counts Sunday as 0 or 7, but the `cron`
//! crate counts it as 1, so only names mean the same to both.

use std::collections::BTreeSet;
use std::ops::RangeInclusive;

/// The names, each at the position of its number in a crontab.
const NAMES: [&str; 7] = ["sun", "mon", "tue", "wed", "thu", "fri", "sat"];
const FIRST_SUNDAY: usize = 0;
const SATURDAY: usize = 6;
const LAST_SUNDAY: usize = 7;

/// The days of `field` as a list of names: `1-3` gives `mon,tue,wed`. `None` if it is malformed.
pub fn to_names(field: &str) -> Option<String> {
    let mut names = BTreeSet::new();
    for item in field.split(',') {
        for day in days_of_item(item)? {
            names.insert(NAMES[day % NAMES.len()]);
        }
    }
    Some(Vec::from_iter(names).join(","))
}

/// The days of one item of the list: a range, and an optional `/step`.
fn days_of_item(item: &str) -> Option<impl Iterator<Item = usize>> {
    let Some((range, step)) = item.split_once('/') else {
        return Some(parse_range(item)?.step_by(1));
    };
    let step: usize = step.parse().ok()?;
    if step == 0 {
        return None;
    }
    let days = match parse_day(range) {
        // A single day with a step, such as `mon/2`, runs to the end of the week.
        Some(first) => first..=LAST_SUNDAY,
        None => parse_range(range)?,
    };
    Some(days.step_by(step))
}

/// Reads `*`, `?`, one day, or `first-last`.
fn parse_range(text: &str) -> Option<RangeInclusive<usize>> {
    if text == "*" || text == "?" {
        return Some(FIRST_SUNDAY..=SATURDAY);
    }
    let (first, last) = text.split_once('-').unwrap_or((text, text));
    let first = parse_day(first)?;
    let mut last = parse_day(last)?;
    // `fri-sun` ends on the Sunday that is 7.
    if last == FIRST_SUNDAY && first > FIRST_SUNDAY {
        last = LAST_SUNDAY;
    }
    if first > last {
        return None;
    }
    Some(first..=last)
}

/// Reads a day's name in any case, or its number.
fn parse_day(word: &str) -> Option<usize> {
    let named = NAMES
        .iter()
        .position(|name| name.eq_ignore_ascii_case(word));
    if named.is_some() {
        return named;
    }
    word.parse().ok().filter(|day| *day <= LAST_SUNDAY)
}
