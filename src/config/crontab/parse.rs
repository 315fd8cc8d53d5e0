//! Reads a crontab as people write it, and translates it for the `cron` crate.

use std::str::FromStr;

use chrono::NaiveDateTime;
use chrono_tz::Tz;

use super::{Crontab, weekdays};

/// What an error calls each field before the weekday.
const FIELD_NAMES: [&str; 4] = [
    "minute (0-59)",
    "hour (0-23)",
    "day of the month (1-31)",
    "month (1-12)",
];

/// Text that is not a [`Crontab`].
#[derive(Debug, thiserror::Error)]
#[error("{text:?} is not a crontab: {source}")]
pub struct CrontabError {
    text: String,
    source: FieldError,
}

/// What is wrong within the text of a crontab.
#[derive(Debug, thiserror::Error)]
enum FieldError {
    #[error("{name:?} is no time zone; use one like `Europe/Berlin`")]
    UnknownZone {
        name: String,
        source: chrono_tz::ParseError,
    },
    #[error("write five fields: minute, hour, day of the month, month and weekday")]
    NotFiveFields,
    #[error("{field:?} is no valid {name}; correct that field")]
    InvalidField {
        field: String,
        name: &'static str,
        source: Box<cron::error::Error>,
    },
    #[error("{field:?} is no valid weekday (0-7 or sun-sat); correct that field")]
    InvalidWeekday { field: String },
    #[error("that day never comes; correct the day or the month")]
    ImpossibleDate,
}

impl FromStr for Crontab {
    type Err = CrontabError;

    fn from_str(text: &str) -> Result<Self, CrontabError> {
        parse(text).map_err(|source| CrontabError {
            text: text.into(),
            source,
        })
    }
}

fn parse(text: &str) -> Result<Crontab, FieldError> {
    let mut words: Vec<&str> = text.split_whitespace().collect();
    let zone = take_zone(&mut words)?;
    let [minute, hour, day, month, weekday] = five_fields(&words)?;
    check_each_alone([minute, hour, day, month])?;
    let Some(weekday_names) = weekdays::to_names(weekday) else {
        return Err(FieldError::InvalidWeekday {
            field: weekday.into(),
        });
    };

    let schedules = if is_restricted(day) && is_restricted(weekday) {
        vec![
            cron_schedule([minute, hour, day, month], "*"),
            cron_schedule([minute, hour, "*", month], &weekday_names),
        ]
    } else {
        vec![cron_schedule([minute, hour, day, month], &weekday_names)]
    };
    let crontab = Crontab {
        text: text.into(),
        zone,
        alternatives: schedules.into_iter().filter_map(Result::ok).collect(),
        fires_every_hour: hour == "*",
    };

    let unix_epoch = NaiveDateTime::default();
    if crontab.next_wall_time(unix_epoch).is_none() {
        return Err(FieldError::ImpossibleDate);
    }
    Ok(crontab)
}

/// Removes a leading `CRON_TZ=…` or `TZ=…` from `words`, and returns its zone, or else UTC.
fn take_zone(words: &mut Vec<&str>) -> Result<Tz, FieldError> {
    let first = words.first().copied().unwrap_or_default();
    let Some(name) = first.strip_prefix("CRON_TZ=").or(first.strip_prefix("TZ=")) else {
        return Ok(Tz::UTC);
    };
    words.remove(0);
    name.parse().map_err(|source| FieldError::UnknownZone {
        name: name.into(),
        source,
    })
}

/// The five fields that `words` are, or that a shorthand such as `@daily` stands for.
fn five_fields<'a>(words: &[&'a str]) -> Result<[&'a str; 5], FieldError> {
    match *words {
        ["@hourly"] => Ok(["0", "*", "*", "*", "*"]),
        ["@daily" | "@midnight"] => Ok(["0", "0", "*", "*", "*"]),
        ["@weekly"] => Ok(["0", "0", "*", "*", "0"]),
        ["@monthly"] => Ok(["0", "0", "1", "*", "*"]),
        ["@yearly" | "@annually"] => Ok(["0", "0", "1", "1", "*"]),
        [minute, hour, day, month, weekday] => Ok([minute, hour, day, month, weekday]),
        _ => Err(FieldError::NotFiveFields),
    }
}

/// Tries each field with `*` in all the others, so that an error can name the field at fault.
fn check_each_alone(fields: [&str; 4]) -> Result<(), FieldError> {
    for (position, field) in fields.into_iter().enumerate() {
        let mut alone = ["*"; 4];
        alone[position] = field;
        if let Err(source) = cron_schedule(alone, "*") {
            return Err(FieldError::InvalidField {
                field: field.into(),
                name: FIELD_NAMES[position],
                source: Box::new(source),
            });
        }
    }
    Ok(())
}

/// Whether a day field names particular days. As in crontab, one that starts with `*` does not.
fn is_restricted(field: &str) -> bool {
    !field.starts_with(['*', '?'])
}

/// The crate's schedule for these fields. The crate wants a field for seconds before them.
fn cron_schedule(
    [minute, hour, day, month]: [&str; 4],
    weekdays: &str,
) -> Result<cron::Schedule, cron::error::Error> {
    format!("0 {minute} {hour} {day} {month} {weekdays}").parse()
}
