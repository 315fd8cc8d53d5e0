use std::str::FromStr;

use super::{Crontab, Duration};

/// When a repository's passes begin.
#[derive(Debug, Clone)]
pub enum Schedule {
    Every(Duration),
    At(Crontab),
}

parsed_from_text!(
    Schedule,
    "A duration such as `5m`, or a crontab of five fields (UTC unless `CRON_TZ=` leads)."
);

impl Default for Schedule {
    fn default() -> Self {
        Self::Every(Duration::from_secs(5 * 60))
    }
}

impl FromStr for Schedule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse::<Duration>() {
            Ok(period) if period < Duration::from_secs(1) => {
                Err(format!("{text:?} is too often; use `1s` or more"))
            }
            Ok(period) => Ok(Self::Every(period)),
            Err(_) if text.contains([' ', '\t', '@', '*']) => text.parse().map(Self::At),
            Err(mistake) => Err(format!("{mistake}, or as a crontab such as `*/5 * * * *`")),
        }
    }
}
