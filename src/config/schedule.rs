use std::str::FromStr;

use chrono::{DateTime, Utc};

use super::{Crontab, Duration};

/// When a repository's passes begin.
#[derive(Debug, Clone)]
pub enum Schedule {
    Every(Duration),
    At(Crontab),
}

parsed_from_text!(Schedule, "A duration such as `5m`, or a crontab of five fields (UTC unless `CRON_TZ=` leads).");

impl Schedule {
    /// The wait from `now` to the next pass, when the last scheduled one began `elapsed` ago.
    pub fn wait(&self, now: DateTime<Utc>, elapsed: std::time::Duration) -> std::time::Duration {
        const A_YEAR: std::time::Duration = std::time::Duration::from_secs(365 * 24 * 3600);
        match self {
            Self::Every(period) => period.get().saturating_sub(elapsed),
            Self::At(crontab) => crontab.next_after(now).and_then(|next| (next - now).to_std().ok()).unwrap_or(A_YEAR),
        }
    }
}

impl Default for Schedule {
    fn default() -> Self {
        Self::Every(Duration::from_secs(5 * 60))
    }
}

impl FromStr for Schedule {
    type Err = String;

    fn from_str(text: &str) -> Result<Self, String> {
        match text.parse::<Duration>() {
            Ok(period) if period < Duration::from_secs(1) => Err(format!("{text:?} is too often; use `1s` or more")),
            Ok(period) => Ok(Self::Every(period)),
            Err(_) if text.contains([' ', '\t', '@', '*']) => text.parse().map(Self::At),
            Err(mistake) => Err(format!("{mistake}, or as a crontab such as `*/5 * * * *`")),
        }
    }
}
