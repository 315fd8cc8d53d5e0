//! A repository's `schedule`.

use std::str::FromStr;

use super::crontab::{Crontab, CrontabError};
use super::duration::{Duration, DurationError};

const DEFAULT_PERIOD: Duration = Duration::from_secs(5 * 60);
const SHORTEST_PERIOD: Duration = Duration::from_secs(1);

/// When the daemon begins a repository's passes: at a fixed period, or at a crontab's times.
#[derive(Debug, Clone)]
pub enum Schedule {
    Every(Duration),
    At(Crontab),
}

parsed_from_text!(
    Schedule,
    "A duration such as `5m`, or a crontab of five fields (UTC unless `CRON_TZ=` leads)."
);

/// Why text is not a [`Schedule`].
#[derive(Debug, thiserror::Error)]
pub enum ScheduleError {
    #[error("{text:?} is too often; use `1s` or more")]
    TooOften { text: String },
    #[error(transparent)]
    Crontab(#[from] CrontabError),
    #[error("{source}, or as a crontab such as `*/5 * * * *`")]
    Period { source: DurationError },
}

impl Default for Schedule {
    fn default() -> Self {
        Self::Every(DEFAULT_PERIOD)
    }
}

impl FromStr for Schedule {
    type Err = ScheduleError;

    fn from_str(text: &str) -> Result<Self, ScheduleError> {
        let looks_like_crontab = text.contains([' ', '\t', '@', '*']);
        // A duration is tried first, because `1h 30m` has a space too.
        match text.parse::<Duration>() {
            Ok(period) if period < SHORTEST_PERIOD => {
                Err(ScheduleError::TooOften { text: text.into() })
            }
            Ok(period) => Ok(Self::Every(period)),
            Err(_) if looks_like_crontab => Ok(Self::At(text.parse()?)),
            Err(source) => Err(ScheduleError::Period { source }),
        }
    }
}
